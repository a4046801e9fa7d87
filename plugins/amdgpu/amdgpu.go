// Package amdgpu is the plugin for AMD GPUs on Linux. A program opts in by importing it:
//
//	import _ "github.com/omptarget-go/omptarget/plugins/amdgpu"
//
// It loads ROCr (libhsa-runtime64.so.1) when the runtime first looks for devices, and
// needs neither cgo nor ROCm to build. Where the library, the kernel driver or a GPU is
// missing it has no devices, and says why. Its devices run code objects, not Go.
//
// To read the code, start with op.go and engine.go. ROCr has no streams, so the plugin builds them:
//
//   - An op is one copy, kernel or barrier, with a signal that tells when it has ended.
//   - An engine is a chain of ops that run in order. Its copies take only pinned memory.
//     A queue is an engine whose copies go through [rtl.Transfers], and take any memory.
//   - A ring is a hardware queue for kernels and barriers, which several engines may share.
//   - A GPU is lost after a failure that blocks its queues for good: see loss.go.
package amdgpu

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

func init() { rtl.Register(Provider()) }

// Provider returns the plugin, for runtimes that are given a list of their own.
func Provider() rtl.Provider {
	return rtl.Provider{Name: "amdgpu", New: func(cfg envcfg.Config) rtl.Plugin { return &plugin{cfg: cfg} }}
}

// A plugin holds one reference to the started library, from when it is first asked for devices until
// its last open device closes. Starting ROCr is slow, so listing and opening devices share one start.
type plugin struct {
	cfg envcfg.Config

	mu     sync.Mutex // guards the fields below
	system *system    // nil while the plugin does not use the library
	open   int        // the number of open devices
}

func (p *plugin) Devices() ([]rtl.Info, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.start(); err != nil {
		return nil, err
	}
	list := make([]rtl.Info, len(p.system.gpus))
	for i, g := range p.system.gpus {
		list[i] = g.info
	}
	return list, nil
}

func (p *plugin) Open(index int) (rtl.Driver, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.start(); err != nil {
		return nil, err
	}
	if index < 0 || index >= len(p.system.gpus) {
		return nil, fmt.Errorf("there is no AMD GPU %d, only %d", index, len(p.system.gpus))
	}
	d, err := openDevice(p, p.system.gpus[index])
	if err != nil {
		return nil, err
	}
	p.open++
	return d, nil
}

func (p *plugin) start() error {
	if p.system != nil {
		return nil
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("%w: ROCr runs on Linux, not on %s", errors.ErrUnsupported, runtime.GOOS)
	}
	if err := hsa.Load(); err != nil {
		return err
	}
	if err := hsa.Init(); err != nil {
		return explainInit(err)
	}
	s, err := discover(p.cfg)
	if err == nil {
		err = hsa.HandleEvents(handleEvent)
	}
	if err != nil {
		return errors.Join(err, shutDown())
	}
	p.system = s
	return nil
}

// closed notes that a device has closed.
func (p *plugin) closed() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open--
	if p.open > 0 {
		return nil
	}
	p.system = nil
	return shutDown()
}

func shutDown() error {
	if anyLost() {
		return nil // Shutting down would destroy the hardware queues, which may never return: see hsa.Queue.Destroy.
	}
	return hsa.ShutDown()
}
