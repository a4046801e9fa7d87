package faults

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/rtl"
)

var errInjected = errors.New("injected fault")

// An injector wraps a plugin. It fails one call, and counts what the runtime holds.
type injector struct {
	t    *testing.T
	call fakegpu.Call // the kind of call to fail
	nth  int          // which call of that kind fails, counted from 1
	late bool         // The plugin itself calls ask, at the time when it runs a queued operation.

	// postpone, if set, receives each free and close instead of the plugin, and must call release later.
	// memory is the pages being freed, if the host can touch them.
	postpone func(memory []byte, release func() error)

	mu       sync.Mutex // guards the rest
	calls    map[fakegpu.Call]int
	optional bool // The call that failed was one that the runtime may do without.
	held     map[resource]int
}

type resource string

const (
	allocations resource = "allocations"
	locks       resource = "locks"
	queues      resource = "queues"
	markers     resource = "markers"
	mappings    resource = "mappings" // that have had DataMapped, and not yet DataUnmapped
)

// The calls of [rtl.MapListener], which the injector adds to every plugin.
const (
	dataMapped   fakegpu.Call = "data mapped"
	dataUnmapped fakegpu.Call = "data unmapped"
)

// ask returns the fault if this call is the one to fail.
func (f *injector) ask(call fakegpu.Call, optional bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[call]++
	if call != f.call || f.calls[call] != f.nth {
		return nil
	}
	f.optional = optional
	return errInjected
}

// injected reports whether the fault has happened, and whether it may go unreported.
func (f *injector) injected() (injected, optional bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[f.call] >= f.nth, f.optional
}

// count notes that a call which ended with err has taken or given back a resource.
func (f *injector) count(r resource, change int, err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held == nil {
		f.held = map[resource]int{}
	}
	if err == nil {
		f.held[r] += change
		if f.held[r] == 0 {
			delete(f.held, r)
		}
	}
	return err
}

func (f *injector) holdings() map[resource]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.held)
}

func (f *injector) wrap(p rtl.Provider) rtl.Provider {
	newPlugin := p.New
	p.New = func(cfg envcfg.Config) rtl.Plugin { return plugin{newPlugin(cfg), f} }
	return p
}

func is[I, V any](v V) bool {
	_, ok := any(v).(I)
	return ok
}

// keepsInterfaces fails the test unless the runtime finds the same optional interfaces on both.
func keepsInterfaces[V any](t *testing.T, wrapper, wrapped V) V {
	for i, has := range []func(V) bool{is[rtl.Synchronous, V], is[rtl.Locker, V], is[rtl.PinFinder, V], is[rtl.Loader, V],
		is[rtl.RectCopier, V], is[rtl.PeerCopier, V], is[rtl.Filler, V], is[rtl.Recorder, V], is[rtl.Interoper, V]} {
		if has(wrapper) != has(wrapped) {
			t.Errorf("%T and %T differ in optional interface %d", wrapper, wrapped, i)
		}
	}
	return wrapper
}

type plugin struct {
	rtl.Plugin
	*injector
}

func (p plugin) Open(index int) (rtl.Driver, error) {
	inner, err := p.Plugin.Open(index)
	if err != nil {
		return nil, err
	}
	d := &driver{inner, p.injector}
	var wrapper rtl.Driver = bareDriver{d, d}
	if is[rtl.Synchronous](inner) {
		wrapper = synchronousDriver{d}
	} else if finder, ok := inner.(rtl.PinFinder); ok {
		wrapper = gpuDriver{d, finder}
	}
	return keepsInterfaces(p.t, wrapper, inner), nil
}

type driver struct {
	rtl.Driver
	*injector
}

func (d *driver) unwrap() rtl.Driver { return d.Driver }

func (d *driver) Alloc(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	if err := d.ask(fakegpu.Alloc, kind == rtl.HostMemory); err != nil { // The runtime can do without a staging buffer.
		return 0, err
	}
	p, err := d.Driver.Alloc(kind, size)
	return p, d.count(allocations, 1, err)
}

func (d *driver) Free(kind rtl.Kind, p rtl.Ptr, size uintptr) error {
	free := func() error { return d.count(allocations, -1, d.Driver.Free(kind, p, size)) }
	switch {
	case d.postpone == nil:
		return free()
	case kind != rtl.DeviceMemory || is[rtl.Synchronous](d.Driver):
		lead := uintptr(p) % uintptr(os.Getpagesize()) // No plugin here puts two allocations on a page.
		d.postpone(raw.Bytes(uintptr(p)-lead, lead+size), free)
	default:
		d.postpone(nil, free)
	}
	return nil
}

func (d *driver) Close() error {
	if d.postpone == nil {
		return d.Driver.Close()
	}
	d.postpone(nil, d.Driver.Close)
	return nil
}

func (d *driver) Lock(host []byte) (rtl.Ptr, error) {
	if err := d.ask(fakegpu.Lock, false); err != nil {
		return 0, err
	}
	p, err := d.Driver.(rtl.Locker).Lock(host)
	return p, d.count(locks, 1, err)
}

func (d *driver) Unlock(host []byte) error {
	return d.count(locks, -1, d.Driver.(rtl.Locker).Unlock(host))
}

func (d *driver) DataMapped([]byte) error { return d.count(mappings, 1, d.ask(dataMapped, false)) }

// DataUnmapped ends the mapping even when it fails, as the runtime does not call it again.
func (d *driver) DataUnmapped([]byte) error {
	return cmp.Or(d.ask(dataUnmapped, false), d.count(mappings, -1, nil))
}

func (d *driver) NewQueue() (rtl.Queue, error) {
	if err := d.ask(fakegpu.NewQueue, false); err != nil {
		return nil, err
	}
	q, err := d.Driver.NewQueue()
	if d.count(queues, 1, err) != nil {
		return nil, err
	}
	return d.wrapQueue(q), nil
}

type bareDriver struct {
	rtl.Driver
	rtl.MapListener
}

type synchronousDriver struct{ *driver }

func (d synchronousDriver) SharedQueue() rtl.Queue {
	return d.wrapQueue(d.Driver.(rtl.Synchronous).SharedQueue())
}

type gpuDriver struct {
	*driver
	rtl.PinFinder
}

func (d gpuDriver) Load(image []byte) (rtl.Module, error) {
	if err := d.ask(fakegpu.Load, false); err != nil {
		return nil, err
	}
	return d.Driver.(rtl.Loader).Load(image)
}

func (f *injector) wrapQueue(inner rtl.Queue) rtl.Queue {
	q := &queue{inner, f}
	var wrapper rtl.Queue = struct{ rtl.Queue }{q}
	if interoper, ok := inner.(rtl.Interoper); ok {
		wrapper = interopQueue{recordingQueue{q}, interoper}
	} else if is[rtl.Recorder](inner) {
		wrapper = recordingQueue{q}
	} else if is[rtl.Filler](inner) {
		wrapper = q
	}
	return keepsInterfaces(f.t, wrapper, inner)
}

type queue struct {
	inner rtl.Queue
	*injector
}

func (q *queue) enqueue(call fakegpu.Call, op func() error) error {
	if !q.late {
		if err := q.ask(call, false); err != nil {
			return err
		}
	}
	return op()
}

func (q *queue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	return q.enqueue(fakegpu.Upload, func() error { return q.inner.Upload(dst, src) })
}

func (q *queue) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	return q.enqueue(fakegpu.Download, func() error { return q.inner.Download(dst, src) })
}

func (q *queue) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	return q.enqueue(fakegpu.Upload, func() error { return q.inner.(rtl.RectCopier).UploadRect(dst, src, r) })
}

func (q *queue) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	return q.enqueue(fakegpu.Download, func() error { return q.inner.(rtl.RectCopier).DownloadRect(dst, src, r) })
}

func (q *queue) Copy(dst, src rtl.Ptr, size uintptr) error {
	return q.enqueue(fakegpu.Copy, func() error { return q.inner.Copy(dst, src, size) })
}

func (q *queue) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	peer = peer.(interface{ unwrap() rtl.Driver }).unwrap()
	return q.enqueue(fakegpu.Copy, func() error { return q.inner.(rtl.PeerCopier).CopyFromPeer(dst, peer, src, size) })
}

func (q *queue) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	return q.enqueue(fakegpu.Fill, func() error { return q.inner.(rtl.Filler).Fill(dst, value, size) })
}

func (q *queue) Launch(l *rtl.Launch) error {
	return q.enqueue(fakegpu.Launch, func() error { return q.inner.Launch(l) })
}

func (q *queue) Wait(ctx context.Context) error { return q.inner.Wait(ctx) }
func (q *queue) Close() error                   { return q.count(queues, -1, q.inner.Close()) }

type recordingQueue struct{ *queue }

func (q recordingQueue) Record() (rtl.Marker, error) {
	if err := q.ask(fakegpu.Record, true); err != nil { // The host can wait instead.
		return nil, err
	}
	m, err := q.inner.(rtl.Recorder).Record()
	if q.count(markers, 1, err) != nil {
		return nil, err
	}
	return marker{m, q.injector}, nil
}

func (q recordingQueue) After(m rtl.Marker) error {
	return q.enqueue(fakegpu.After, func() error { return q.inner.(rtl.Recorder).After(m.(marker).Marker) })
}

type marker struct {
	rtl.Marker
	*injector
}

func (m marker) Release() {
	m.Marker.Release()
	_ = m.count(markers, -1, nil) // It returns what it is given.
}

type interopQueue struct {
	recordingQueue
	rtl.Interoper
}
