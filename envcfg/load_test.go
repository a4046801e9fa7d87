package envcfg_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/omptarget-go/omptarget/envcfg"
)

// childMarker makes the test binary run loadRepeatedly instead of the tests.
const childMarker = "ENVCFG_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childMarker) != "" {
		loadRepeatedly()
		return
	}
	m.Run()
}

// loadRepeatedly does what it can to disturb Load, then prints its result.
func loadRepeatedly() {
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { clear(envcfg.Load().Plugins) })
	}
	wg.Wait()
	os.Setenv("OMPGO_GENERIC_DEVICES", "1")
	fmt.Printf("%#v", envcfg.Load())
}

// runChild runs loadRepeatedly in a process whose only settings are env.
func runChild(t *testing.T, env ...string) (stdout, stderr string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self)
	// Without GOCOVERDIR, a child built with -cover adds a warning of its own.
	cmd.Env = append(os.Environ(), childMarker+"=1", "GOCOVERDIR="+t.TempDir())
	for _, name := range variableNames() {
		cmd.Env = append(cmd.Env, name+"=")
	}
	cmd.Env = append(cmd.Env, env...)
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v\n%s", err, &errOut)
	}
	return out.String(), errOut.String()
}

func TestLoadIsQuietByDefault(t *testing.T) {
	stdout, stderr := runChild(t)
	if want := fmt.Sprintf("%#v", envcfg.Default()); stdout != want || stderr != "" {
		t.Errorf("stdout %q, stderr %q; want %q and nothing", stdout, stderr, want)
	}
}

func TestLoadParsesAndWarnsOnce(t *testing.T) {
	stdout, stderr := runChild(t, "OMPGO_PLUGINS=cuda,generic", "OMP_NUM_TEAMS=0", "LIBOMPTARGET_INFO=verbose")

	want := envcfg.Default()
	want.Plugins = []string{"cuda", "generic"}
	if diff := cmp.Diff(fmt.Sprintf("%#v", want), stdout); diff != "" {
		t.Errorf("configuration (-want +got):\n%s", diff)
	}
	const warnings = `omptarget warning: ignoring LIBOMPTARGET_INFO="verbose": want a 32-bit mask such as 0x30, or all (-1); using 0
omptarget warning: ignoring OMP_NUM_TEAMS="0": want a number from 1 to 2147483647, or auto; using auto
`
	if diff := cmp.Diff(warnings, stderr); diff != "" {
		t.Errorf("standard error (-want +got):\n%s", diff)
	}
}

func TestNoWorkAtInit(t *testing.T) {
	if testing.CoverMode() != "" || flag.Lookup("test.fuzz").Value.String() != "" {
		t.Skip("instrumentation may add initialization of its own")
	}
	_, trace := runChild(t, "GODEBUG=inittrace=1")
	if !strings.Contains(trace, "init os @") {
		t.Fatalf("no initialization trace in:\n%s", trace)
	}
	for line := range strings.Lines(trace) {
		if strings.HasPrefix(line, "init "+reflect.TypeFor[envcfg.Config]().PkgPath()+" @") {
			t.Errorf("the package runs code at start-up: %s", line)
		}
	}
}
