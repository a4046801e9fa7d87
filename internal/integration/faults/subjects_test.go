package faults

import (
	_ "embed" // for kernelSource
	"errors"
	"fmt"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/plugins/amdgpu"
	"github.com/omptarget-go/omptarget/plugins/cuda"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

//go:embed testdata/kernels.c
var kernelSource []byte

// onStandIns calls test in a subtest for each GPU plugin, in a process that has its stand-in driver.
func onStandIns(t *testing.T, test func(*testing.T, rtl.Provider, *kernels)) {
	runOnStandIns(t, false, test)
}

// onCollectingStandIns is onStandIns with forced garbage collections: see [standin.ROCr.Collect].
func onCollectingStandIns(t *testing.T, test func(*testing.T, rtl.Provider, *kernels)) {
	runOnStandIns(t, true, test)
}

func runOnStandIns(t *testing.T, collect bool, test func(*testing.T, rtl.Provider, *kernels)) {
	t.Run("amdgpu", func(t *testing.T) {
		image := abi.Image{Arch: "gfx942", Bytes: standin.AMDGCN(t, kernelSource, "gfx942")}
		standin.ROCr{GPUs: 2, Collect: collect, Kernels: standin.HostKernels(t, kernelSource)}.Run(t, func(*standin.HSA) { test(t, amdgpu.Provider(), newKernels(image)) })
	})
	t.Run("cuda", func(t *testing.T) {
		image := abi.Image{Arch: "sm_70", Bytes: standin.PTX(t, kernelSource, "sm_70")}
		standin.CUDA{GPUs: 2, Collect: collect, Kernels: standin.HostKernels(t, kernelSource)}.Run(t, func(*standin.CU) { test(t, cuda.Provider(), newKernels(image)) })
	})
}

// A machine is a runtime with two devices of one plugin.
type machine struct {
	*target.Runtime
	dev, peer *target.Device
}

func newMachine(t *testing.T, p rtl.Provider, cfg envcfg.Config) machine {
	t.Helper()
	cfg.GenericDevices = 2
	r, err := target.New(target.Config{Config: cfg, Providers: []rtl.Provider{p}})
	harness.Must(t, err)
	if r.NumDevices() != 2 {
		t.Fatalf("the plugins have found %+v, want two devices", r.Plugins())
	}
	return machine{r, r.Plugins()[0].Devices[0], r.Plugins()[0].Devices[1]}
}

// A usage is what one device holds for the program.
type usage struct {
	Entries []target.Mapping
	Pins    []rtl.Pinned
	Blocks  [3]int
}

func usageOf(d *target.Device) usage {
	u := usage{Entries: d.Mappings(), Pins: d.Pinned()}
	for kind := range u.Blocks {
		u.Blocks[kind] = d.PoolStats(target.Kind(kind)).Blocks
	}
	return u
}

// leftovers returns an error if the program has left anything on the devices.
func (m machine) leftovers() (err error) {
	for _, d := range []*target.Device{m.dev, m.peer} {
		if u := usageOf(d); len(u.Entries)+len(u.Pins) != 0 || u.Blocks != [3]int{} {
			err = errors.Join(err, fmt.Errorf("left on device %d: %+v", d.Num(), u))
		}
	}
	return err
}
