package pluginlayer

import (
	"errors"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

// kinds is the number of kinds of memory.
const kinds = rtl.SharedMemory + 1

// A Device is an open [rtl.Driver] with its pools, its pinned allocation map and its
// queues. It is safe for concurrent use.
type Device struct {
	driver   rtl.Driver
	shared   rtl.Queue       // the one queue of a Synchronous driver, or nil
	listener rtl.MapListener // the driver, or nil if the driver is not a map listener

	pools  [kinds]pool
	allocs allocations
	pins   pinMap

	mu       sync.Mutex  // guards the fields below
	idle     []rtl.Queue // queues that no stream or event holds
	modules  modules
	reserved []Allocation // the results of Reserve
}

// Open opens one of a plugin's devices.
func Open(plugin rtl.Plugin, index int, cfg envcfg.Config) (*Device, error) {
	driver, err := plugin.Open(index)
	if err != nil {
		return nil, err
	}
	d := &Device{driver: driver}
	if s, ok := driver.(rtl.Synchronous); ok {
		d.shared = s.SharedQueue()
	}
	d.listener, _ = driver.(rtl.MapListener)
	for kind := range kinds {
		d.pools[kind].init(d, kind, cfg)
	}
	d.pins.init(driver, cfg.LockMapped)
	return d, nil
}

// IsAsynchronous reports whether the device's operations need waiting for.
func (d *Device) IsAsynchronous() bool { return d.shared == nil }

// Reserve allocates memory for the runtime's own use, outside the pools, until Close.
func (d *Device) Reserve(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	p, err := d.driver.Alloc(kind, size)
	if errors.Is(err, rtl.ErrOutOfMemory) && d.Trim() == nil {
		p, err = d.driver.Alloc(kind, size)
	}
	if err != nil {
		return 0, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reserved = append(d.reserved, Allocation{Kind: kind, Ptr: p, Size: size})
	return p, nil
}

// Close releases everything that the device holds, even if some steps fail. Nothing may be using
// the device, and no memory from it may be used afterwards.
func (d *Device) Close() error {
	var errs []error
	for _, q := range d.idle {
		errs = append(errs, q.Close())
	}
	errs = append(errs, d.modules.unload(), d.pins.close())
	for _, a := range d.reserved {
		errs = append(errs, d.driver.Free(a.Kind, a.Ptr, a.Size))
	}
	d.idle, d.modules, d.reserved = nil, nil, nil
	for _, s := range spans.all() {
		if s.pool.device == d {
			errs = append(errs, s.pool.destroy(s))
		}
	}
	return errors.Join(append(errs, d.driver.Close())...)
}

func (d *Device) takeQueue() (rtl.Queue, error) {
	d.mu.Lock()
	var q rtl.Queue
	if last := len(d.idle) - 1; last >= 0 {
		q, d.idle = d.idle[last], d.idle[:last]
	}
	d.mu.Unlock()
	if q == nil {
		return d.driver.NewQueue()
	}
	return q, nil
}

func (d *Device) returnQueue(q rtl.Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, q)
}
