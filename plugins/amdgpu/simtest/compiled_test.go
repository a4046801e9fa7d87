package simtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// keptVariable is set where ompgo has compiled the tests' directives, to the directory of their image.
const keptVariable = "SIMTEST_KEPT"

// beyond names the kernels that the simulator cannot run, and the first instruction that it lacks.
var beyond = map[string]string{"quotient": "v_div_scale_f64"}

// TestDirectives has ompgo build and run itself again. There it compares what each kernel's machine
// code computes with what its Go code does, bit for bit.
func TestDirectives(t *testing.T) {
	kept, objdump := os.Getenv(keptVariable), tools.Program(t, "llvm-objdump-22")
	if kept == "" {
		standin.Env(t, standin.ROCr{}) // It skips where there is no stand-in.
		tools.Program(t, "clang-22")
		tools.Program(t, "ld.lld-22")
		kept = t.TempDir()
		out := harness.MustRun(t, "", []string{keptVariable + "=" + kept}, harness.Ompgo(t),
			"test", "-offload-arch=gfx942", "-offload-keep="+kept, "-count=1", "-v", "-run", "^TestDirectives$", ".").Stdout
		if passed := strings.Count(out, "\n    --- PASS: TestDirectives/"); passed != len(loops) {
			t.Fatalf("%d of %d kernels were tried:\n%s", passed, len(loops), out)
		}
		t.Logf("%d of %d kernels run exactly. The others need %v", len(loops)-len(beyond), len(loops), beyond)
		return
	}
	images, err := filepath.Glob(filepath.Join(kept, "*.hsaco"))
	if err != nil || len(images) != 1 {
		t.Fatalf("the images are %q: %v", images, err)
	}
	for name, kernel := range loops {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OMPGO_PLUGINS", "amdgpu")
			standin.ROCr{}.Run(t, func(hsa *standin.HSA) {
				hsa.IgnoreLeaks() // The default runtime is never closed.
				compare(t, &gpu{memory: hsa, listing: parseListing(harness.MustRun(t, "", nil, objdump, "-d", images[0]).Stdout)}, kernel, beyond[name])
			})
		})
	}
}

func compare(t *testing.T, g *gpu, kernel loop, lacking string) {
	var launches int
	var failure error
	g.memory.OnDispatch(func(d standin.Dispatch) error {
		launches++
		if failure == nil {
			failure = g.execute(d.Packet)
		}
		return nil
	})
	want, got := kernel(false), kernel(true)
	switch {
	case launches == 0 || len(want) == 0:
		t.Errorf("%d launches, and %d results", launches, len(want))
	case lacking != "" && (failure == nil || !strings.Contains(failure.Error(), lacking)):
		t.Errorf("the simulator should lack %s, and says %v", lacking, failure)
	case lacking == "" && failure != nil:
		t.Error(failure)
	case lacking == "":
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-Go +gfx942):\n%s", diff)
		}
	}
}
