package cuda_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
	"github.com/omptarget-go/omptarget/plugins/cuda"
	"github.com/omptarget-go/omptarget/rtl"
)

func wantNoDevices(t testing.TB, why ...string) {
	t.Helper()
	plugin := cuda.Provider().New(envcfg.Default())
	devices, err := plugin.Devices()
	fails(t, err, nil, why...)
	if len(devices) != 0 {
		t.Errorf("there are the devices %+v", devices)
	}
	_, err = plugin.Open(0)
	fails(t, err, nil, why...)
}

func TestImportRegistersThePlugin(t *testing.T) {
	if !slices.ContainsFunc(rtl.Registered(), func(p rtl.Provider) bool { return p.Name == "cuda" && !p.Fallback }) {
		t.Error("the plugin is not registered")
	}
}

func TestWithoutTheLibrary(t *testing.T) {
	if _, err := dynlib.Open("libcuda.so.1"); err == nil {
		t.Skip("this machine has a CUDA driver")
	}
	wantNoDevices(t, "cannot load libcuda.so.1")
}

func TestOnNVIDIAsStub(t *testing.T) {
	const child = "OMPGO_TEST_ON_STUB"
	if os.Getenv(child) != "" {
		wantNoDevices(t, "libcuda.so.1 is the CUDA toolkit's stub")
		return
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("NVIDIA's files are installed for linux/amd64 only")
	}
	dir := t.TempDir()
	if err := os.Symlink(tools.File(t, "cuda/targets/x86_64-linux/lib/stubs/libcuda.so"), filepath.Join(dir, "libcuda.so.1")); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1", "LD_LIBRARY_PATH="+dir)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestDriverThatCannotWorkSaysWhy(t *testing.T) {
	for why, machine := range map[string]standin.CUDA{
		"finds no GPU":                    {InitError: 100},
		"CUDA_ERROR_UNKNOWN, 999":         {InitError: unknownError},
		"lacks cuDeviceGetUuid_v2; the d": {Omit: []string{"cuDeviceGetUuid_v2"}},
	} {
		t.Run(why, func(t *testing.T) { on(t, machine, func(r *rig) { wantNoDevices(r, why) }) })
	}
}

func TestVisibleDevices(t *testing.T) {
	t.Run("some", func(t *testing.T) {
		t.Setenv("CUDA_VISIBLE_DEVICES", "2,0")
		on(t, standin.CUDA{GPUs: 3}, func(r *rig) {
			if devices, err := r.plugin().Devices(); len(devices) != 2 {
				r.Errorf("got %+v, %v", devices, err)
			}
			r.roundTrip(r.queue(r.open(1)), r.alloc(r.open(1), rtl.DeviceMemory, page), pages(1))
			_, err := r.plugin().Open(2)
			fails(r, err, nil, "no CUDA device 2")
		})
	})
	t.Run("none", func(t *testing.T) {
		t.Setenv("CUDA_VISIBLE_DEVICES", "-1")
		on(t, standin.CUDA{}, func(r *rig) { wantNoDevices(r, `CUDA_VISIBLE_DEVICES="-1"`) })
	})
}

func TestListingOpensNoContext(t *testing.T) {
	on(t, standin.CUDA{GPUs: 2, Arch: 90, Version: 12040, Memory: 64 * mib}, func(r *rig) {
		devices, err := r.plugin().Devices()
		r.ok(err)
		d, uuid := devices[1], regexp.MustCompile(`^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
		if d.Arch != "sm_90" || d.Driver != "CUDA driver 12.4" || d.Memory != 64*mib || !strings.Contains(d.Name, "stand-in") ||
			!uuid.MatchString(d.UID) || d.UID == devices[0].UID || d.Teams < d.Cores || d.MaxThreads != 1024 || d.UnifiedMemory || d.RunsGo {
			r.Errorf("the devices are %+v", devices)
		}
		if n := r.cu.Calls("cuDevicePrimaryCtxRetain"); n != 0 {
			r.Errorf("%d contexts were made", n)
		}
	})
}

func TestUnifiedMemoryNeedsPageableAccess(t *testing.T) {
	on(t, standin.CUDA{PageableAccess: true}, func(r *rig) {
		if devices, err := r.plugin().Devices(); err != nil || !devices[0].UnifiedMemory {
			r.Errorf("got %+v, %v", devices, err)
		}
	})
}

func TestSharedMemoryIsManagedWhereItCanBe(t *testing.T) {
	for _, none := range []bool{false, true} {
		t.Run(fmt.Sprint("NoManaged=", none), func(t *testing.T) {
			on(t, standin.CUDA{NoManaged: none}, func(r *rig) {
				d := r.open(0)
				q, p := r.queue(d), r.alloc(d, rtl.SharedMemory, 2)
				r.ok(q.Fill(p, 'x', 2))
				r.wait(q)
				if string(raw.Bytes(p, 2)) != "xx" {
					r.Errorf("the host sees %q", raw.Bytes(p, 2))
				}
				if managed := r.cu.Calls("cuMemAllocManaged") > 0; managed == none {
					r.Errorf("managed memory was used: %v", managed)
				}
			})
		})
	}
}

func TestOutOfMemoryIsToldFromOtherFailures(t *testing.T) {
	on(t, standin.CUDA{Memory: 4 * mib}, func(r *rig) {
		d := r.open(0)
		_, err := d.Alloc(rtl.DeviceMemory, 5*mib)
		fails(r, err, rtl.ErrOutOfMemory, "cuMemAlloc")
		r.cu.Fail("cuMemAlloc_v2", 1, unknownError)
		if _, err := d.Alloc(rtl.DeviceMemory, 1); err == nil || errors.Is(err, rtl.ErrOutOfMemory) {
			r.Errorf("an unknown error gives %v", err)
		}
		r.alloc(d, rtl.DeviceMemory, mib)
	})
}
