package amdgpu_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
)

func checkContract(t *testing.T, rocr standin.ROCr, set func(*envcfg.Config)) {
	image := standin.AMDGCN(t, []byte(conformance.ProbeSource), arch, "-mcode-object-version=5")
	on(t, withProbes(t, rocr), func(r *rig) {
		set(&r.cfg)
		r.ok(conformance.CheckPlugin(amdgpu.Provider(), r.cfg, image))
	})
}

func TestContract(t *testing.T) {
	for _, implementation := range standin.LockModes {
		for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
			t.Run(fmt.Sprintf("%v/%v", implementation, mode), func(t *testing.T) {
				checkContract(t, standin.ROCr{GPUs: 2, Lock: implementation, Seed: uint64(mode)}, func(c *envcfg.Config) { c.LockMapped = mode })
			})
		}
	}
	t.Run("collecting", func(t *testing.T) {
		checkContract(t, standin.ROCr{GPUs: 2, Collect: true}, func(*envcfg.Config) {})
	})
	t.Run("old release", func(t *testing.T) {
		checkContract(t, standin.ROCr{GPUs: 2, Old: true, NoPeers: true, Omit: []string{"hsa_amd_svm_attributes_set"}}, func(*envcfg.Config) {})
	})
	t.Run("least of everything", func(t *testing.T) {
		checkContract(t, standin.ROCr{XNACK: true, Eager: true}, func(c *envcfg.Config) {
			c.AMDGPUQueues, c.AMDGPUQueueSize, c.AMDGPUBusyTracking = 1, 1, false
			c.AMDGPUSignals, c.AMDGPUBusyWait, c.AMDGPULockFrom = 0, 0, 0
		})
	})
}

func TestConformanceCases(t *testing.T) {
	standin.Env(t, standin.ROCr{}) // It skips before the build, where there is no stand-in.
	program := harness.Build(t, "cmd/ompconform", harness.OwnBuildFlags()...)
	implementations, lock := standin.LockModes, "all"
	if testing.Short() {
		implementations, lock = implementations[:1], "on"
	}
	for _, implementation := range implementations {
		t.Run(fmt.Sprint(implementation), func(t *testing.T) {
			file, env := filepath.Join(t.TempDir(), "report.json"), standin.Env(t, standin.ROCr{GPUs: 2, Lock: implementation})
			out := harness.MustRun(t, "", env, program, "-plugin", "amdgpu", "-lock", lock, "-json", file).Stdout
			var report struct {
				Device struct{ Plugin string }
				Passed int
			}
			text, _ := os.ReadFile(file) // No file is no JSON.
			if err := json.Unmarshal(text, &report); err != nil || report.Device.Plugin != "amdgpu" || report.Passed == 0 {
				t.Errorf("the report has %+v, %v", report, err)
			}
			t.Logf("%s", out)
		})
	}
}

// This is the test for a machine that has a card.
func TestContractOnACard(t *testing.T) {
	devices, why := amdgpu.Provider().New(envcfg.Load()).Devices()
	if len(devices) == 0 {
		t.Skipf("there is no AMD GPU: %v", why)
	}
	var probes [][]byte
	for _, d := range devices {
		t.Logf("%+v", d)
		probes = append(probes, standin.AMDGCN(t, []byte(conformance.ProbeSource), d.Arch, "-mcode-object-version=5"))
	}
	for _, mode := range []envcfg.LockMode{envcfg.LockOff, envcfg.LockOn, envcfg.LockMandatory} {
		cfg := envcfg.Load()
		cfg.LockMapped = mode
		if err := conformance.CheckPlugin(amdgpu.Provider(), cfg, probes...); err != nil {
			t.Errorf("with the lock mode %v: %v", mode, err)
		}
	}
}
