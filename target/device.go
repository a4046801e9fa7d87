package target

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Device is a place where kernels run: a GPU, a CPU device (the host's cores with separate
// memory), or the host itself.
type Device struct {
	// Immutable.
	runtime *Runtime
	num     int
	info    rtl.Info
	source  rtl.Plugin // nil for the host
	index   int        // the device's number within its plugin

	// epoch is the value of Runtime.epoch when the device was last refreshed.
	epoch  atomic.Uint64
	opened atomic.Bool // plugin and table can be used
	plugin *pluginlayer.Device
	table  *maptable.Table
	code   loadedCode

	watched *observe.Device // nil unless a tool (trace, profile or checker) watches the device

	workspaces workspaces
	// critical is held while a GPU form with critical sections runs. Because such kernels run one
	// at a time, each launch can have its own lock words, and a kernel that panics inside a
	// critical section cannot block another.
	critical sync.Mutex

	mu       sync.Mutex // held while the device opens, is refreshed or closes
	declared int        // how many of Runtime.globals have been mapped or rejected
}

// Num returns the device's number. The host's is the number of devices, and that of a nil
// or zero Device is -2: omp_invalid_device.
func (d *Device) Num() int {
	if d == nil || d.runtime == nil {
		return -2
	}
	if d.IsHost() {
		return d.runtime.NumDevices()
	}
	return d.num
}

// IsHost reports whether d is the initial device.
func (d *Device) IsHost() bool { return d != nil && d.source == nil && d.runtime != nil }

// Info describes the device, without opening it.
func (d *Device) Info() rtl.Info {
	if d == nil {
		return rtl.Info{}
	}
	return d.info
}

// ready opens the device on first use, and brings it up to date with the runtime.
func (d *Device) ready() error {
	if d != nil && d.runtime != nil && d.epoch.Load() == d.runtime.epoch.Load() {
		return nil
	}
	return d.refresh()
}

// refresh is the slow path of ready. It opens the device, and applies the requirements and `declare
// target` variables that the runtime has gained since the last refresh.
func (d *Device) refresh() error {
	if d == nil || d.runtime == nil {
		return fmt.Errorf("%w: the device is nil, or did not come from a runtime", ErrNoDevice)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.runtime
	r.mu.Lock()
	epoch, closed, globals := r.epoch.Load(), r.closed, r.globals
	r.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if !d.IsHost() {
		if err := d.open(); err != nil {
			return err
		}
		for d.declared < len(globals) {
			err := d.apply(site.Site{}, func(c *maptable.Construct) error { return c.Declare(globals[d.declared]) })
			if err == nil || errors.Is(err, ErrInUse) || errors.Is(err, ErrOverlap) {
				// A conflict is reported once. After any other failure, such as a lack of memory,
				// the variable is tried again.
				d.declared++
			}
			if err != nil {
				return err
			}
		}
	}
	d.epoch.Store(epoch)
	return nil
}

// open opens the plugin's device and makes its table, unless that is done, and applies the
// program's requirements. d.mu is held.
func (d *Device) open() (err error) {
	r := d.runtime
	if r.unified.Load() && !d.info.UnifiedMemory {
		return fmt.Errorf("%w: %s has no unified shared memory, which the program requires", ErrNoDevice, d.info.Name)
	}
	if !d.opened.Load() {
		d.plugin, err = pluginlayer.Open(d.source, d.index, r.settings)
		if err != nil {
			return fmt.Errorf("%w: cannot open %s: %w", ErrNoDevice, d.info.Name, err)
		}
		d.startWatching()
		d.table = maptable.NewTable(maptable.Options{Device: d.num, Log: r.log, AttachAlways: r.settings.AttachAlways,
			Observed: d.watched != nil, Streams: &lender{device: d.plugin}})
		d.opened.Store(true)
	}
	if r.unified.Load() {
		d.table.RequireUnifiedMemory()
	}
	return nil
}

// A lender lends streams to the table's fast paths, which have no op to take a stream from.
type lender struct {
	device  *pluginlayer.Device
	streams sync.Pool
}

func (l *lender) Get() maptable.Device {
	s, _ := l.streams.Get().(*pluginlayer.Stream)
	if s == nil {
		s = new(pluginlayer.Stream)
		s.Bind(l.device)
	}
	return s
}

func (l *lender) Put(d maptable.Device) { l.streams.Put(d.(*pluginlayer.Stream)) }

// apply calls f with an empty construct that has been started on d's table. It serves the table
// operations that are not directives, such as Associate.
func (d *Device) apply(at site.Site, f func(*maptable.Construct) error) error {
	o := ops.Get().(*op)
	defer o.recycle()
	o.stream.Bind(d.plugin)
	if d.watched != nil {
		return d.watch(observe.Other, at, &o.stream, func(w *observe.Construct) error {
			o.construct.Start(d.table, w, at)
			return f(&o.construct)
		})
	}
	o.construct.Start(d.table, &o.stream, at)
	return f(&o.construct)
}

// close removes every mapping and closes the plugin's device, if d is open.
func (d *Device) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.opened.Swap(false) {
		return nil
	}
	err := d.apply(site.Site{}, (*maptable.Construct).RemoveAll)
	if d.watched != nil {
		for _, a := range d.plugin.Allocations() {
			d.watched.Watch(observe.Free, site.Site{}, false).Unmap(nil, a.Ptr)
		}
	}
	return errors.Join(err, d.plugin.Close())
}

// isOpen reports whether d has a table and pools. It opens d only if the program has `declare
// target` variables, which queries must find on every device.
func (d *Device) isOpen() bool {
	if d == nil || d.source == nil {
		return false
	}
	if !d.opened.Load() {
		d.runtime.mu.Lock()
		unused := len(d.runtime.globals) == 0
		d.runtime.mu.Unlock()
		if unused {
			return false
		}
	}
	return d.ready() == nil
}

// A Mapping is one entry of a device's table.
type Mapping = mapping.Entry

// Mappings returns the entries of the device's table, sorted by host address.
func (d *Device) Mappings() []Mapping {
	if !d.isOpen() {
		return nil
	}
	return d.table.Entries()
}

// Pinned returns the host ranges that the device can reach: those that are locked,
// and host and shared allocations.
func (d *Device) Pinned() []rtl.Pinned {
	if !d.isOpen() {
		return nil
	}
	return d.plugin.Pinned()
}

// PoolStats describes the device's pool of one kind of memory.
func (d *Device) PoolStats(kind Kind) rtl.PoolStats {
	if !d.isOpen() {
		return rtl.PoolStats{}
	}
	return d.plugin.PoolStats(kind)
}

// Trim gives the memory that the device's pools keep for reuse back to the system.
//
//go:noinline
func (d *Device) Trim() error {
	if d == nil || d.runtime == nil || d.runtime.isClosed() {
		return d.fail(site.Caller(), nil, d.ready())
	}
	if !d.isOpen() {
		return nil
	}
	if err := d.plugin.Trim(); err != nil {
		return d.fail(site.Caller(), nil, err)
	}
	return nil
}

// DumpTables writes the table of every device in LLVM's format: ompx_dump_mapping_tables.
//
//go:noinline
func (r *Runtime) DumpTables(w io.Writer) error {
	if !r.exists() {
		return noRuntime(site.Caller())
	}
	if w == nil {
		return r.host.fail(site.Caller(), nil, invalid("the writer is nil"))
	}
	_, err := io.WriteString(w, r.formatTables(site.Caller()))
	return err
}

// formatTables formats the table of every device. The headings name the site after.
func (r *Runtime) formatTables(after site.Site) (text string) {
	r.discover()
	for _, d := range r.devices {
		text += maptable.Format(d.num, d.Mappings(), after.Source())
	}
	return text
}
