package cuda_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/cuda"
)

// withProbes lets a stand-in run the probe kernels, and returns it with their PTX.
func withProbes(t testing.TB, machine standin.CUDA) (standin.CUDA, []byte) {
	source := []byte(conformance.ProbeSource)
	machine.Kernels = standin.HostKernels(t, source)
	return machine, standin.PTX(t, source, "sm_70")
}

func TestContract(t *testing.T) {
	// An old driver, with the worse answer to each question that the manual leaves open.
	awkward := standin.CUDA{GPUs: 2, Version: 11040, Omit: []string{"cuFuncGetParamInfo"}, Pageable: standin.PageableBlocking,
		RefuseSharedPages: true, AliasRegistered: true, RoundRanges: true, NoManaged: true, NoPeers: true, Eager: true}
	for name, c := range map[string]struct {
		machine standin.CUDA
		mode    envcfg.LockMode
	}{
		"off":        {standin.CUDA{GPUs: 2}, envcfg.LockOff},
		"on":         {standin.CUDA{GPUs: 2, RoundRanges: true}, envcfg.LockOn},
		"mandatory":  {standin.CUDA{GPUs: 2}, envcfg.LockMandatory},
		"collecting": {standin.CUDA{GPUs: 2, Collect: true}, envcfg.LockOff},
		"awkward":    {awkward, envcfg.LockMandatory},
	} {
		t.Run(name, func(t *testing.T) {
			machine, ptx := withProbes(t, c.machine)
			on(t, machine, func(r *rig) {
				r.settings.LockMapped = c.mode
				r.ok(conformance.CheckPlugin(cuda.Provider(), r.settings, ptx))
			})
		})
	}
}

func TestConformanceSuite(t *testing.T) {
	env, results := standin.Env(t, standin.CUDA{GPUs: 2}), filepath.Join(t.TempDir(), "results.json")
	lock := "all"
	if testing.Short() {
		lock = "on"
	}
	harness.MustRun(t, "", env, harness.Build(t, "cmd/ompconform", harness.OwnBuildFlags()...), "-plugin", "cuda", "-lock", lock, "-json", results)
	text, err := os.ReadFile(results)
	var report struct {
		Device          struct{ Arch string }
		Passed, Skipped int
	}
	if err != nil || json.Unmarshal(text, &report) != nil || report.Device.Arch != "sm_80" {
		t.Fatalf("the suite has not run on the stand-in: %v\n%.500s", err, text)
	}
	t.Logf("%d cases have passed and %d were skipped, with -lock %s", report.Passed, report.Skipped, lock)
}
