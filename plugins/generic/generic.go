// Package generic is the plugin that runs kernels on the host's own cores.
//
// Its devices have memory of their own, outside the Go heap, so a wrong
// map clause goes wrong here as it would on a GPU. Package target
// imports it, so every program has it. generic.go has the devices and their memory, and
// queue.go the copies and launches, which have ended when their call returns.
package generic

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

func init() { rtl.Register(Provider()) }

// Provider returns the plugin, for runtimes that are given a list of their own.
func Provider() rtl.Provider {
	return rtl.Provider{Name: "generic", Fallback: true, New: func(cfg envcfg.Config) rtl.Plugin {
		p := plugin{count: cfg.GenericDevices, memory: cfg.GenericMemory}
		if p.memory == 0 {
			p.memory = cmp.Or(envcfg.Bytes(osmem.Physical()), envcfg.Unlimited)
		}
		return p
	}}
}

type plugin struct {
	count  int
	memory envcfg.Bytes
}

func (p plugin) Devices() ([]rtl.Info, error) {
	if p.count <= 0 {
		return nil, errors.New("OMPGO_GENERIC_DEVICES is 0")
	}
	devices := make([]rtl.Info, p.count)
	for i := range devices {
		d := rtl.HostInfo()
		d.Name, d.UID, d.Memory = "CPU", fmt.Sprintf("%s-%d", d.Arch, i), p.memory
		devices[i] = d
	}
	return devices, nil
}

func (p plugin) Open(index int) (rtl.Driver, error) {
	if index < 0 || index >= p.count {
		return nil, fmt.Errorf("there is no generic device %d", index)
	}
	return &device{capacity: p.memory}, nil
}

type device struct {
	capacity envcfg.Bytes
	used     atomic.Uint64
}

func (d *device) Alloc(_ rtl.Kind, size uintptr) (rtl.Ptr, error) {
	for {
		used := d.used.Load()
		if envcfg.Bytes(size) > d.capacity-envcfg.Bytes(used) {
			return 0, fmt.Errorf("%w: the device has %v (OMPGO_GENERIC_MEMORY)", rtl.ErrOutOfMemory, d.capacity)
		}
		if d.used.CompareAndSwap(used, used+uint64(size)) {
			break
		}
	}
	p, err := osmem.Map(size)
	if err != nil {
		d.used.Add(-uint64(size))
		if errors.Is(err, osmem.ErrNoMemory) {
			err = fmt.Errorf("%w: %w", rtl.ErrOutOfMemory, err)
		}
	}
	return rtl.Ptr(p), err
}

func (d *device) Free(_ rtl.Kind, p rtl.Ptr, size uintptr) error {
	d.used.Add(-uint64(size))
	return osmem.Unmap(raw.Pointer(p), size)
}

func (d *device) Lock(host []byte) (rtl.Ptr, error) {
	return rtl.Ptr(raw.Address(host)), osmem.Lock(host)
}

func (d *device) Unlock(host []byte) error     { return osmem.Unlock(host) }
func (d *device) NewQueue() (rtl.Queue, error) { return &queue{}, nil }
func (d *device) SharedQueue() rtl.Queue       { return &queue{} }
func (d *device) Close() error                 { return nil }
