package tools

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/target"
)

type traceEvent struct {
	Ph, Name, Cat string
	Pid, Tid      int
	Ts, Dur       float64
	Args          struct {
		Name, Line, Variable string
		Bytes                int
	}
}

// newTraced returns a runtime with two devices, and the name of its trace.
func newTraced(t *testing.T) (*target.Runtime, string) {
	cfg := target.Config{Config: envcfg.Default()}
	dir, err := os.MkdirTemp(scratch, "trace") // Not t.TempDir, as the trace file stays open.
	if err != nil {
		t.Fatal(err)
	}
	cfg.Plugins, cfg.GenericDevices, cfg.TraceFile = []string{"generic"}, 2, filepath.Join(dir, "trace-%p.json")
	r, err := target.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { harness.Must(t, r.Close()) })
	return r, filepath.Join(dir, fmt.Sprintf("trace-%d.json", os.Getpid()))
}

func TestTraceNestsEachStep(t *testing.T) {
	r, name := newTraced(t)
	d, _ := r.Device(1)
	x := make([]int32, 100)
	kernel := target.NewKernel("say \"hi\"\n", func(*target.Thread, *[]int32) {})
	harness.Must(t, kernel.Launch(d, x, target.Slice(target.ToFrom, x).Named("x"), target.At(&target.Source{File: `a\b.go`, Line: 7, Column: 2})))

	events := readJSON[[]traceEvent](t, name)
	var got []string
	for _, e := range events {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(e.Ph, e.Name, e.Args.Name, e.Args.Line, e.Args.Variable, e.Args.Bytes)), " "))
		if whole := events[len(events)-1]; e.Ph == "X" && (e.Tid != whole.Tid || e.Ts < whole.Ts || e.Ts+e.Dur > whole.Ts+whole.Dur+0.001) {
			t.Errorf("%+v does not lie in %+v", e, whole)
		}
	}
	want := []string{"M process_name device 1: CPU 0", "M thread_name stream 0 0", `X allocate a\b.go:7 400`, `X to device a\b.go:7 x 400`,
		`X say "hi" a\b.go:7 0`, `X from device a\b.go:7 x 400`, `X free a\b.go:7 0`, `X target a\b.go:7 0`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTraceHasATrackForEachDeviceAndStream(t *testing.T) {
	r, name := newTraced(t)
	var all sync.WaitGroup
	all.Add(4)
	kernel := target.NewKernel("meet", func(*target.Thread, *int) { all.Done(); all.Wait() })
	var tasks target.Group
	for i := range 4 {
		d, _ := r.Device(i % 2)
		harness.Must(t, kernel.Launch(d, 0, target.NoWait(&tasks)))
	}
	harness.Must(t, tasks.Wait(context.Background()))
	devices, streams := map[int]bool{}, map[int]bool{}
	for _, e := range readJSON[[]traceEvent](t, name) {
		if e.Cat == "kernel" {
			devices[e.Pid], streams[e.Tid] = true, true
		}
	}
	if len(devices) != 2 || len(streams) != 4 {
		t.Errorf("four kernels at once are on the devices %v and the streams %v", devices, streams)
	}
}

func TestTraceIsWholeAsItGrows(t *testing.T) {
	r, name := newTraced(t)
	d, _ := r.Device(0)
	x := make([]byte, 8)
	harness.Must(t, d.Enter(target.Slice(target.To, x)))
	for _, total := range []int{300, 900, 2700} { // The first outgrows the file's first size.
		before := len(readJSON[[]traceEvent](t, name))
		for range total {
			harness.Must(t, d.Update(target.Slice(target.To, x)))
		}
		if added := len(readJSON[[]traceEvent](t, name)) - before; added != 2*total {
			t.Fatalf("%d updates have added %d events", total, added)
		}
	}
	// A kill may end a write at any page.
	text, err := os.ReadFile(name)
	harness.Must(t, err)
	for end := 4096; end < len(text); end += 4096 {
		if last := bytes.TrimRight(text[:end], " "); !bytes.HasSuffix(last, []byte("}}")) {
			t.Fatalf("the page that ends at %d ends in %q", end, last[len(last)-50:])
		}
	}
}

func TestTraceSurvivesAKill(t *testing.T) {
	name := filepath.Join(t.TempDir(), "trace.json")
	if r := run(t, []string{"LIBOMPTARGET_PROFILE=" + name, "END=kill"}, buildCases(t), "mappedInLoop"); r.Status == 0 {
		t.Fatal("the program was not killed")
	}
	kernels := slices.DeleteFunc(readJSON[[]traceEvent](t, name), func(e traceEvent) bool { return e.Cat != "kernel" })
	if len(kernels) != 4 {
		t.Errorf("the trace has the kernels %+v, want 4", kernels)
	}
}

func TestTraceThatCannotBeWrittenIsAWarning(t *testing.T) {
	name := filepath.Join(t.TempDir(), "missing", "trace.json")
	r := run(t, []string{"LIBOMPTARGET_PROFILE=" + name}, buildCases(t), "mappedInLoop")
	if r.Status != 0 || strings.Count(r.Stderr, "warning") != 1 || !strings.Contains(r.Stderr, "LIBOMPTARGET_PROFILE: open "+name) {
		t.Errorf("status %d\n%s", r.Status, r.Stderr)
	}
}
