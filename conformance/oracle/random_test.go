//go:build linux

package oracle

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

var (
	operations  = flag.Int("ops", 20000, "how many `operations` TestRandom compares")
	seed        = flag.Uint64("seed", 1, "the seed of TestRandom's programs")
	programFile = flag.String("program", "", "the `file` that TestProgram runs")
	patience    = flag.Duration("patience", time.Minute, "how long a program may take before it counts as hung")
)

// settings are those of the random programs, each with its eighths of the operations.
var settings = []struct {
	setting
	eighths int
}{
	{setting{lock: "off"}, 3},
	{setting{lock: "on"}, 1},
	{setting{lock: "mandatory"}, 1},
	{setting{lock: "off", attachAlways: true}, 1},
	{setting{lock: "off", unified: true}, 1},
	{setting{lock: "on", unified: true}, 1},
}

// operationsPerAbort sets how many failed constructs are confirmed, the rarest shapes first.
// Each costs a process.
const operationsPerAbort = 600

func newReferee(t *testing.T, s setting) *referee {
	library := tools.File(t, "/usr/lib/llvm-22/lib/libomptarget.so.22.1")
	r := &referee{library: library, setting: s, patience: *patience}
	t.Cleanup(func() { r.stop() })
	return r
}

// A census is what a run has compared.
type census struct {
	operations tally[string]
	departures tally[departure]
	aborts     tally[string] // of LLVM, by our cause
}

func newCensus() census { return census{tally[string]{}, tally[departure]{}, tally[string]{}} }

func TestRandom(t *testing.T) {
	var parts []census
	for i, s := range settings {
		c := newCensus()
		parts = append(parts, c)
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			c.explore(t, newReferee(t, s.setting), uint64(i)<<32, (*operations*s.eighths+7)/8)
		})
	}
	t.Cleanup(func() {
		sum := newCensus()
		for _, c := range parts {
			sum.operations.add(c.operations)
			sum.departures.add(c.departures)
			sum.aborts.add(c.aborts)
		}
		t.Logf("compared operations:%s\noperations under each departure:%s\nfailures at which LLVM was seen to abort:%s",
			listing(sum.operations), listing(sum.departures), listing(sum.aborts))
	})
}

// explore runs the programs of a series, until it has compared enough operations.
func (c census) explore(t *testing.T, r *referee, series uint64, want int) {
	shapes := tally[string]{} // of the confirmed failures
	for n, compared, confirmed := uint64(0), 0, 0; compared < want; n++ {
		p := generate(r.setting, *seed, series+n)
		o, err := r.run(job{Program: p.String()})
		compared += c.operations.add(o.Operations)
		c.departures.add(o.Departures)
		sample := slices.DeleteFunc(slices.Clone(o.Refusals), func(f refusal) bool { return !f.Odd })
		if len(sample) == 0 && len(o.Refusals) != 0 && confirmed*operationsPerAbort < compared {
			sample = append(sample, slices.MinFunc(o.Refusals, func(a, b refusal) int { return shapes[a.Shape] - shapes[b.Shape] }))
		}
		for _, f := range sample {
			if err == nil && o.Difference == nil {
				o, err = r.confirm(p, f, "")
				shapes[f.Shape]++
				c.aborts[causes[f.Cause].err.Error()]++
				confirmed++
			}
		}
		if err != nil {
			t.Fatalf("-seed %d, program %d: %v", *seed, n, err)
		}
		if o.Difference != nil {
			t.Fatalf("-seed %d, program %d, step %d: %s", *seed, n, o.Step, r.explain(p, o))
		}
	}
}

// explain describes a difference by a shrunken program.
func (r *referee) explain(p program, o outcome) string {
	p.ops = p.ops[:o.Step+1]
	p = shrink(p, time.Now().Add(time.Minute), func(q program) bool {
		next, err := r.judge(q, "")
		if err != nil || next.Difference == nil || next.Difference.Subject != o.Difference.Subject || next.Step != len(q.ops)-1 {
			return false
		}
		o = next
		return true
	})
	return fmt.Sprintf("%v\nat the end of this program, which -run TestProgram -program FILE runs again:\n%v", o.Difference, p)
}

func listing[K ~string](t tally[K]) string {
	var b strings.Builder
	for _, k := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&b, "\n%9d  %s", t[k], k)
	}
	fmt.Fprintf(&b, "\n%9d  in all", tally[K]{}.add(t))
	return b.String()
}

func TestProgram(t *testing.T) {
	if *programFile == "" {
		t.Skip("it needs -program")
	}
	text, err := os.ReadFile(*programFile)
	if err != nil {
		t.Fatal(err)
	}
	p := mustParse(t, string(text))
	if o := mustJudge(t, newReferee(t, p.setting), p, ""); o.Difference != nil {
		t.Fatalf("%v: %v", p.ops[o.Step], o.Difference)
	}
}

func mustParse(t *testing.T, text string) program {
	t.Helper()
	p, err := parseProgram(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustJudge(t *testing.T, r *referee, p program, forbidden departure) outcome {
	t.Helper()
	o, err := r.judge(p, forbidden)
	if err != nil {
		t.Fatal(err)
	}
	return o
}
