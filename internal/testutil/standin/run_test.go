//go:build linux

package standin_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// Everything else rests on this: a test that misbehaves on a stand-in fails.
func TestRunFails(t *testing.T) {
	misbehave := map[string]func(api){
		"VIOLATION: cuMemAlloc:":    func(a api) { a.call("cuMemAlloc") },
		"VIOLATION: on the device:": func(a api) { c := newCUDA(a); c.launch(c.function("orphan"), 0, 0, 0); a.settle() },
		"leaked:":                   func(a api) { newCUDA(a) },
		"an error of its own":       func(a api) { a.Error("an error of its own") },
	}
	if how := os.Getenv("MISBEHAVE"); how != "" {
		standin.CUDA{}.Run(t, func(d *standin.CU) { misbehave[how](api{t, d.Driver}) })
		return
	}
	standin.Env(t, standin.CUDA{}) // Without the tools, this skips.
	standin.PTX(t, kernels, "sm_70")
	for how := range misbehave {
		cmd := exec.Command(os.Args[0], "-test.run=^TestRunFails$")
		cmd.Env = append(os.Environ(), "MISBEHAVE="+how)
		if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), how) {
			t.Errorf("want a failure with %q, got %v:\n%s", how, err, output)
		}
	}
}

func TestFailuresAndCounts(t *testing.T) {
	standin.CUDA{Fail: standin.Failure{Function: "cuInit", N: 2, Status: 999}}.Run(t, func(d *standin.CU) {
		a := api{t, d.Driver}
		a.ok("cuInit", 0)
		a.ok("cuDeviceGetCount", out)
		equal(t, "the failure", d.Failed(), "")
		a.gives(999, "cuInit", 0)
		a.ok("cuInit", 0)

		d.Fail("", 2, 2)
		d.AppFree(d.AppAlloc(1)) // The application's calls do not count.
		a.ok("cuInit", 0)
		equal(t, "the result of a failed call", word(a.gives(2, "cuDeviceGetCount", out)), ^uintptr(0))
		equal(t, "the failure", d.Failed(), "cuDeviceGetCount")
		equal(t, "the counts", d.CallCounts(), map[string]int{"cuInit": 4, "cuDeviceGetCount": 2})
		equal(t, "the total", d.Calls(""), 6)

		c := newCUDA(a)
		p := c.alloc(8)
		a.live("context", "memory")
		d.Fail("cuMemFree_v2", 1, 999)
		a.gives(999, "cuMemFree_v2", p)
		a.ok("cuDevicePrimaryCtxRelease_v2", 0) // What could not be freed is no leak.
	})
}

func TestOmit(t *testing.T) {
	standin.ROCr{Old: true, Omit: []string{"hsa_amd_svm_attributes_set"}}.Run(t, func(d *standin.HSA) {
		for name, want := range map[string]bool{"hsa_init": true, "hsa_amd_svm_attributes_set": false, "hsa_amd_memory_async_copy_on_engine": false} {
			equal(t, name, d.Symbol(name) != 0, want)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	standin.CUDA{}.Run(b, func(d *standin.CU) {
		f := dynlib.Func(d.Symbol("cuInit"))
		for b.Loop() {
			f.CallRaw(0)
		}
	})
}
