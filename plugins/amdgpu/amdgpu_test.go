package amdgpu_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

func TestImportRegisters(t *testing.T) {
	if !slices.ContainsFunc(rtl.Registered(), func(p rtl.Provider) bool { return p.Name == "amdgpu" && !p.Fallback }) {
		t.Error("the plugin is not registered")
	}
}

// noDevices checks that a plugin has none, and says why each time that it is asked.
func noDevices(t testing.TB, why string) error {
	t.Helper()
	p := amdgpu.Provider().New(envcfg.Default())
	devices, err := p.Devices()
	if len(devices) != 0 || err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v and %v, want no devices because of %q", devices, err, why)
	}
	if _, again := p.Open(0); again == nil || again.Error() != err.Error() {
		t.Errorf("Open gives %v, want %v", again, err)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestWithoutTheLibrary(t *testing.T) {
	if runtime.GOOS != "linux" {
		noDevices(t, "ROCr runs on Linux")
	} else if hsa.Load() == nil {
		t.Skip("this machine has ROCr")
	} else {
		noDevices(t, "cannot load libhsa-runtime64.so.1")
	}
}

func TestRealLibraryWithoutADriver(t *testing.T) {
	if runtime.GOOS != "linux" || exists("/dev/kfd") {
		t.Skip("it needs Linux without AMD's kernel driver")
	}
	const inChild = "OMPGO_TEST_REAL_ROCR"
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0",
			"LD_LIBRARY_PATH="+filepath.Dir(tools.File(t, "rocr/lib/"+hsa.Library)))
		var stderr strings.Builder
		child.Stderr = &stderr
		if out, err := child.Output(); err != nil || !strings.HasPrefix(string(out), "PASS\n") || stderr.Len() != 0 {
			t.Fatalf("%v; it should pass in silence:\n%s%s", err, out, &stderr)
		}
		return
	}
	if err := hsa.Load(); err != nil || !hsa.HasSVM() {
		t.Fatalf("a symbol is missing: %v", err)
	}
	err := noDevices(t, "there is no /dev/kfd")
	if !errors.Is(err, hsa.OutOfResources) || !strings.Contains(err.Error(), "hsa_init: HSA_STATUS_ERROR_OUT_OF_RESOURCES") {
		t.Errorf("got %v, want the library's own status", err)
	}
}

func TestMissingSymbolIsNamed(t *testing.T) {
	on(t, standin.ROCr{Omit: []string{lockCall}}, func(r *rig) { noDevices(r, "lacks "+lockCall) })
}

func TestDevices(t *testing.T) {
	on(t, standin.ROCr{GPUs: 2, Arch: "gfx90a", Memory: 256 * mib}, func(r *rig) {
		r.cfg.AMDGPUTeamsPerCU = 3
		devices, err := r.source().Devices()
		r.ok(err)
		same(r, "devices", len(devices), 2)
		for _, d := range devices {
			same(r, "the device", d, rtl.Info{Name: d.Name, UID: d.UID, Arch: "gfx90a", Driver: d.Driver, Memory: 256 * mib, Cores: d.Cores,
				Teams: 3 * d.Cores, Threads: 256, MaxTeams: 1<<22 - 1, MaxThreads: 1024})
			if !strings.Contains(d.Name, "stand-in") || !strings.HasPrefix(d.UID, "GPU-") || !strings.HasPrefix(d.Driver, "ROCr ") || d.Cores == 0 {
				r.Errorf("got %+v", d)
			}
		}
		if devices[0].UID == devices[1].UID {
			r.Errorf("both are %s", devices[0].UID)
		}
		same(r, "what listing leaves", len(r.Live()), 0)
		for _, index := range []int{-1, 2} {
			_, err := r.source().Open(index)
			r.fails(err, nil, "there is no AMD GPU", "only 2")
		}
	})
}

func TestUnifiedMemoryNeedsXNACKAndSVM(t *testing.T) {
	for name, rocr := range map[string]standin.ROCr{"both": {XNACK: true}, "no XNACK": {}, "no SVM": {XNACK: true, NoSVM: true}} {
		t.Run(name, func(t *testing.T) {
			on(t, rocr, func(r *rig) {
				devices, err := r.source().Devices()
				r.ok(err)
				same(r, "UnifiedMemory", devices[0].UnifiedMemory, name == "both")
			})
		})
	}
}

func TestLibraryRunsUntilTheLastDeviceCloses(t *testing.T) {
	on(t, standin.ROCr{GPUs: 2}, func(r *rig) {
		for round := 1; round <= 2; round++ {
			_, err := r.source().Devices()
			r.ok(err)
			first, err := r.source().Open(0)
			r.ok(err)
			second, err := r.source().Open(1)
			r.ok(err)
			r.ok(first.Close())
			same(r, "starts and ends", []int{r.Calls("hsa_init"), r.Calls("hsa_shut_down")}, []int{round, round - 1})
			r.ok(second.Close())
			same(r, "ends", r.Calls("hsa_shut_down"), round)
		}
	})
}
