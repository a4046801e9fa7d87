package kernels

import (
	"path/filepath"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// TestDynamicTypes runs the language tests of the host's interface values, in place and on copies.
func TestDynamicTypes(t *testing.T) { testHostValues(t, "../language/testdata/dynamic") }

// TestFuncValues does the same for the host's func values.
func TestFuncValues(t *testing.T) { testHostValues(t, "../language/testdata/funcs") }

func testHostValues(t *testing.T, dir string) {
	harness.SkipIfShort(t)
	prepare(t)
	archs := []string{"native", "sm_90"}
	program := buildTests(t, harness.Ompgo(t), dir, archs)
	for _, arch := range archs {
		t.Run(arch, func(t *testing.T) {
			runTests(t, program, arch, "-compiled", "-test.skip=Fallback")
			env := runningOn(t, arch, filepath.Dir(program))
			mustPass(t, "", append(env, "OMPGO_GENERIC_IN_PLACE=false"), program, "-compiled", "-copies")
			if arch == "native" {
				mustPass(t, "", env, program, "-compiled", "-test.run=Fallback")
			}
		})
	}
}
