package target

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/layout"
	"github.com/omptarget-go/omptarget/internal/maptable"
	"github.com/omptarget-go/omptarget/internal/observe"
	"github.com/omptarget-go/omptarget/internal/osmem"
	"github.com/omptarget-go/omptarget/internal/raw"
	"github.com/omptarget-go/omptarget/internal/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Kind says who can reach a piece of memory.
type Kind = rtl.Kind

const (
	// DeviceMemory is for kernels and copies. The host must not touch its elements.
	DeviceMemory = rtl.DeviceMemory
	// HostMemory lies on the host and is pinned, which makes copies fast.
	HostMemory = rtl.HostMemory
	// SharedMemory is used in place by both the host and the device's kernels.
	SharedMemory = rtl.SharedMemory
)

// memoryOf describes s for the table and for errors.
func memoryOf[T any](s []T) *maptable.Clause {
	l, p := layout.For[T](), unsafe.Pointer(unsafe.SliceData(s))
	return &maptable.Clause{Begin: p, Size: uintptr(len(s)) * l.Size, Base: uintptr(p), Layout: l}
}

// sliceAt makes a slice of memory outside the Go heap.
func sliceAt[T any](p rtl.Ptr, n int) []T { return unsafe.Slice((*T)(raw.Pointer(p)), n) }

// checkPlain refuses types that the collector would have to see.
func checkPlain(l *layout.Layout) error {
	if !l.PointerFree() {
		return invalid("%v holds pointers or state of the host, so it can only be mapped", l.Type)
	}
	return nil
}

// ownerOf returns the device whose pools hold p, or nil.
func (r *Runtime) ownerOf(p rtl.Ptr) (*Device, Kind) {
	r.discover()
	for _, d := range r.devices {
		if d.opened.Load() {
			if kind, ok := d.plugin.Owns(p); ok {
				return d, kind
			}
		}
	}
	return nil, 0
}

// checkMemory returns an error unless m is live memory of d, or for the host, memory
// that it may touch.
func (d *Device) checkMemory(m *maptable.Clause) error {
	if err := d.ready(); err != nil || m.Size == 0 {
		return err
	}
	owner, kind := d.runtime.ownerOf(rtl.Ptr(m.Begin))
	switch {
	case d.runtime.trusting && owner == nil:
	case !d.runtime.trusting && owner != nil && owner != d && (kind == DeviceMemory || !d.IsHost()):
		return fmt.Errorf("is memory of device %d, and %w", owner.num, ErrNotAllocated)
	case owner != nil:
		return owner.plugin.CheckRange(rtl.Ptr(m.Begin), m.Size)
	case !d.IsHost() && !d.code.holds(rtl.Ptr(m.Begin), m.Size):
		return d.plugin.CheckRange(rtl.Ptr(m.Begin), m.Size) // It fails, and knows of recent frees.
	}
	return nil
}

// Allocate returns n elements of uninitialised memory outside the Go heap, until
// [Free]: omp_target_alloc, and LLVM's host and shared forms of it. T must hold no
// pointers. On the host it is make.
//
//go:noinline
func Allocate[T any](d *Device, kind Kind, n int) ([]T, error) {
	at, l := site.Caller(), layout.For[T]()
	if err := join(d.ready(), checkPlain(l)); err != nil {
		return nil, d.fail(at, nil, err)
	}
	switch {
	case n < 0 || l.Size != 0 && uintptr(n) > math.MaxInt/l.Size || kind > SharedMemory:
		return nil, d.fail(at, nil, invalid("cannot allocate %d elements of %v in %v memory", n, l.Type, kind))
	case d.IsHost() && uint64(n)*uint64(l.Size) > osmem.Physical(): // make would end the process.
		return nil, d.fail(at, &maptable.Clause{Size: uintptr(n) * l.Size, Layout: l}, ErrOutOfMemory)
	case n == 0 || l.Size == 0 || d.IsHost():
		return make([]T, n), nil
	}
	size := uintptr(n) * l.Size
	p, err := d.alloc(kind, maptable.Clause{Size: size, Layout: l}, at)
	if err != nil {
		return nil, d.explain(d.fail(at, &maptable.Clause{Size: size, Layout: l}, err), kind)
	}
	return sliceAt[T](p, n), nil
}

// Free frees a result of [Allocate], of any kind: omp_target_free. It must not be
// associated any more, nor mapped or locked.
//
//go:noinline
func Free[T any](d *Device, s []T) error {
	at, m := site.Caller(), memoryOf(s[:cap(s)])
	err := d.checkMemory(m)
	if err == nil && m.Size != 0 {
		if !d.IsHost() {
			if !d.runtime.trusting {
				err = d.table.CheckUnassociated(rtl.Ptr(m.Begin), m.Size)
			}
			if err == nil {
				err = d.free(rtl.Ptr(m.Begin), at)
			}
		} else if owner, _ := d.runtime.ownerOf(rtl.Ptr(m.Begin)); owner != nil {
			err = fmt.Errorf("is memory of device %d, and %w", owner.num, ErrNotAllocated)
		}
	}
	if err != nil {
		return d.failIn(observe.Free, at, m, err)
	}
	return nil
}

// find returns the device's address for size bytes at p, if one mapping holds them all.
func (d *Device) find(p unsafe.Pointer, size uintptr) (rtl.Ptr, bool) {
	if p == nil || !d.isOpen() {
		return 0, false
	}
	e, ok := d.table.Find(uintptr(p))
	if ok && d.watched != nil {
		d.expose(e.Device)
	}
	return e.Device + rtl.Ptr(uintptr(p)-e.Host), ok && uintptr(p)+size <= e.Host+e.Size
}

// IsPresent reports whether the first byte of *p is mapped on d, or d is the host:
// omp_target_is_present.
func IsPresent[T any](d *Device, p *T) bool {
	_, ok := d.find(unsafe.Pointer(p), 1)
	return ok || p != nil && d.IsHost()
}

// MappedPtr returns the device's copy of *p, or nil unless all of it is mapped:
// omp_get_mapped_ptr. On the host it returns p.
func MappedPtr[T any](d *Device, p *T) *T {
	if d.IsHost() {
		return p
	}
	if there, ok := d.find(unsafe.Pointer(p), unsafe.Sizeof(*p)); ok {
		return (*T)(raw.Pointer(there))
	}
	return nil
}

// MappedSlice is [MappedPtr] for a slice.
func MappedSlice[T any](d *Device, s []T) []T {
	if d.IsHost() {
		return s
	}
	m := memoryOf(s)
	if there, ok := d.find(m.Begin, m.Size); ok {
		return sliceAt[T](there, len(s))
	}
	return nil
}

// IsAccessible reports whether d's kernels can reach the host's s in place:
// omp_target_is_accessible. They can reach host and shared memory of d, and under
// [UnifiedSharedMemory] all.
func IsAccessible[T any](d *Device, s []T) bool {
	if s == nil || d.ready() != nil {
		return false
	}
	m := memoryOf(s)
	owner, kind := d.runtime.ownerOf(rtl.Ptr(m.Begin))
	if owner != nil && kind == DeviceMemory {
		return false
	}
	return d.IsHost() || d.runtime.unified.Load() || owner == d && d.checkMemory(m) == nil
}

// onTable carries out a routine that is about host memory m and a real device.
func (d *Device) onTable(at site.Site, m *maptable.Clause, f func(*maptable.Construct) error) error {
	err := d.ready()
	if err == nil && (d.IsHost() || m.Size == 0) {
		err = invalid("this needs a device other than the host, and memory that is not empty")
	}
	if err == nil {
		err = d.runtime.host.checkMemory(m)
	}
	if err != nil {
		return d.fail(at, m, err)
	}
	return d.apply(at, f)
}

// Associate maps host onto device memory of the program's own, until [Disassociate]:
// omp_target_associate_ptr. Constructs find it present, so only [Always] and
// [Device.Update] copy. No part of host may be mapped yet.
//
//go:noinline
func Associate[T any](d *Device, host, device []T) error {
	m := memoryOf(host)
	return d.onTable(site.Caller(), m, func(c *maptable.Construct) error {
		if len(device) < len(host) {
			return c.Fail(m, invalid("%d elements of device memory cannot hold %d", len(device), len(host)))
		}
		storage := memoryOf(device[:len(host)])
		if err := join(checkPlain(m.Layout), d.checkMemory(storage)); err != nil {
			return c.Fail(storage, err)
		}
		return c.Associate(m, rtl.Ptr(storage.Begin))
	})
}

// Disassociate ends the association that starts where host does:
// omp_target_disassociate_ptr. It copies nothing and frees nothing.
//
//go:noinline
func Disassociate[T any](d *Device, host []T) error {
	m := memoryOf(host)
	return d.onTable(site.Caller(), m, func(c *maptable.Construct) error { return c.Disassociate(m) })
}

// Lock pins host until [Unlock], and returns it as the device addresses it:
// llvm_omp_target_lock_mem. Locks nest, and one may lie inside another. If host partly
// overlaps another device's lock it may have no single address, and locked is nil.
//
//go:noinline
func Lock[T any](d *Device, host []T) (locked []T, err error) {
	m := memoryOf(host)
	err = d.onTable(site.Caller(), m, func(c *maptable.Construct) error {
		p, err := d.plugin.Lock(raw.View(m.Begin, m.Size))
		switch {
		case err != nil:
			return c.Fail(m, err)
		case p == 0:
		case uintptr(p) == uintptr(m.Begin):
			locked = host[:len(host):len(host)] // A Go pointer must not come back from an integer.
		default:
			locked = sliceAt[T](p, len(host))
		}
		return nil
	})
	return locked, err
}

// Unlock undoes one [Lock] of the range that host starts in.
//
//go:noinline
func Unlock[T any](d *Device, host []T) error {
	m := memoryOf(host)
	return d.onTable(site.Caller(), m, func(c *maptable.Construct) error {
		if err := d.plugin.Unlock(uintptr(m.Begin)); err != nil {
			return c.Fail(m, err)
		}
		return nil
	})
}
