// Package cuda is the plugin for NVIDIA GPUs. A program gets their devices by importing it:
//
//	import _ "github.com/omptarget-go/omptarget/plugins/cuda"
//
// It needs the driver's libcuda.so.1 when it runs, and neither cgo nor the CUDA toolkit.
// Where there is no driver it has no devices, and says why. It works in each GPU's primary
// context, which it shares with the CUDA runtime and the libraries built on that.
//
// To read the code, start with device.go and queue.go. Every call to the driver goes through
// primary.go, which makes the context current. A context is lost after a sticky error, which is
// CUDA's term for a failure, such as an illegal address, that makes all later calls fail too.
package cuda

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

func init() { rtl.Register(Provider()) }

// Provider returns the plugin, for runtimes that are given a list of their own.
func Provider() rtl.Provider {
	return rtl.Provider{Name: "cuda", New: func(cfg envcfg.Config) rtl.Plugin { return plugin{stageFrom: cfg.CUDAStageFrom} }}
}

type plugin struct{ stageFrom envcfg.Bytes }

var library = sync.OnceValues(func() (*cu.API, error) { return cu.Load(cu.Library) })

// start returns the running driver and its number of GPUs, which is not 0.
func start() (*cu.API, int, error) {
	api, err := library()
	if err != nil {
		return nil, 0, err
	}
	var count int32
	call, r := "cuInit", api.Init()
	if r == cu.Success {
		call = "cuDeviceGetCount"
		count, r = api.DeviceCount()
	}
	switch {
	case r == cu.ErrStubLibrary:
		return nil, 0, fmt.Errorf("%s is the CUDA toolkit's stub, not the driver", cu.Library)
	case r != cu.Success && r != cu.ErrNoDevice:
		return nil, 0, failure(api, call, r)
	case count > 0:
		return api, int(count), nil
	}
	// The driver reads this variable itself. The error only names it, as the likely cause.
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return nil, 0, fmt.Errorf("the CUDA driver finds no GPU, with CUDA_VISIBLE_DEVICES=%q", visible)
	}
	return nil, 0, errors.New("the CUDA driver finds no GPU")
}

// failure returns the error for a driver call that has returned r.
func failure(api *cu.API, call string, r cu.Result) error {
	return fmt.Errorf("%s: %s", call, api.Describe(r))
}

func (plugin) Devices() ([]rtl.Info, error) {
	api, count, err := start()
	if err != nil {
		return nil, err
	}
	devices := make([]rtl.Info, count)
	for i := range devices {
		c, err := describe(api, i)
		if err != nil {
			return nil, err
		}
		devices[i] = c.Info
	}
	return devices, nil
}

func (p plugin) Open(index int) (rtl.Driver, error) {
	api, count, err := start()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= count {
		return nil, fmt.Errorf("there is no CUDA device %d", index)
	}
	c, err := describe(api, index)
	if err != nil {
		return nil, err
	}
	return open(api, c, p.stageFrom)
}
