package runner

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

func isBrief() bool { return harness.Race || testing.Short() }

func testedModes() []string {
	if isBrief() {
		return []string{"on"}
	}
	return lockModes
}

func runnable() []*suite.Case {
	return slices.DeleteFunc(suite.All(), func(c *suite.Case) bool { return c.Run == nil })
}

func testWorkers(t *testing.T, lock string, env ...string) *workers {
	w := newWorkers(env, lock, patience, io.Discard)
	t.Cleanup(func() {
		if res, failed := w.close(); failed {
			t.Errorf("%s: %s", res.title(), res.Message)
		}
	})
	return w
}

// latest has what TestCases has found, by lock mode and name, which the page need not run again.
var latest = map[[2]string]result{}

// The generic plugin has all that a case can need, so none may be skipped.
func TestCases(t *testing.T) {
	for _, lock := range testedModes() {
		t.Run(lock, func(t *testing.T) {
			w := testWorkers(t, lock)
			for _, c := range runnable() {
				t.Run(c.Name(), func(t *testing.T) {
					res := w.run(c)
					latest[[2]string{lock, c.Name()}] = res
					if res.Status != passed {
						t.Errorf("%s: %s", res.Status, res.Message)
					}
				})
			}
		})
	}
}

// On a device without Go kernels, exactly the cases that declare them fail. So this also
// shows that the others pass on a plugin with no optional interface.
func TestKernelsAreDeclaredExactly(t *testing.T) {
	if isBrief() {
		t.Skip("each case that fails takes a new process")
	}
	w := testWorkers(t, "off", "OMPGO_PLUGINS=bare", forceKernels+"=1")
	for _, c := range runnable() {
		res, declared := w.run(c), c.Needs&suite.Kernels != 0
		switch {
		case res.Status == skipped && c.Needs&suite.Locks != 0:
		case declared && !strings.Contains(res.Message, "no code for this device"):
			t.Errorf("%s declares Kernels, but without them it has %s: %s", c.Name(), res.Status, res.Message)
		case !declared && res.Status != passed:
			t.Errorf("%s does not declare Kernels, but without them it has %s: %s", c.Name(), res.Status, res.Message)
		}
	}
}

func TestGeneratedCodeIsCurrent(t *testing.T) {
	harness.SkipIfRace(t)
	harness.DependOnFiles(t, "../internal/cases")
	if r := harness.Run(t, "", nil, harness.Ompgo(t), "gen", "-check", "../internal/cases/..."); r.Status != 0 {
		t.Errorf("%v\nrun: go generate ./conformance/internal/cases", r)
	}
}
