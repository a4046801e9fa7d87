package target

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Kind is a kind of memory. It says whether the host, the device or both can reach the memory.
type Kind = rtl.Kind

// The kinds of memory.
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

// checkPlain returns an error for a type with pointers. Memory that the collector does not scan
// must not hold such a type.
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

// nameOwner names the owner of p for a message. p lies in the pools of some device.
func (r *Runtime) nameOwner(p rtl.Ptr) string {
	if owner, _ := r.ownerOf(p); owner != nil {
		return fmt.Sprint("device ", owner.num)
	}
	return "another runtime"
}

// notOwn is the error for memory in the pools of a device other than the one that needs it.
func (r *Runtime) notOwn(p rtl.Ptr) error {
	return fmt.Errorf("is memory of %s, and %w", r.nameOwner(p), ErrNotAllocated)
}

// checkMemory returns an error unless m is live memory of d. If d is the host, m must be memory
// that the host may touch.
func (d *Device) checkMemory(m *maptable.Clause) error {
	if err := d.ready(); err != nil || m.Size == 0 {
		return err
	}
	r, p := d.runtime, rtl.Ptr(m.Begin)
	owner, _ := r.ownerOf(p)
	switch kind, pooled := pluginlayer.KindOf(p); {
	case r.trustPointers && owner == nil:
	case r.trustPointers || owner == d:
		return owner.plugin.CheckRange(p, m.Size)
	case pooled && (kind == DeviceMemory || !d.IsHost()):
		return r.notOwn(p)
	case d.IsHost():
		return pluginlayer.CheckHost(uintptr(p), m.Size)
	case !d.code.holds(p, m.Size):
		return d.plugin.CheckRange(p, m.Size) // This fails, with a message that mentions a recent free.
	}
	return nil
}

// Allocate returns n elements of uninitialised memory outside the Go heap, which stay valid until
// [Free]: omp_target_alloc, and LLVM's variants of it for host and shared memory. T must hold no
// pointers. On the host it calls make.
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

// Free frees a result of [Allocate], of any kind: omp_target_free. The memory must no longer be
// associated, mapped or locked.
//
//go:noinline
func Free[T any](d *Device, s []T) error {
	at, m := site.Caller(), memoryOf(s[:cap(s)])
	err := d.checkMemory(m)
	if err == nil && m.Size != 0 {
		if !d.IsHost() {
			if !d.runtime.trustPointers {
				err = d.table.CheckUnassociated(rtl.Ptr(m.Begin), m.Size)
			}
			if err == nil {
				err = d.free(rtl.Ptr(m.Begin), at)
			}
		} else if _, pooled := pluginlayer.KindOf(rtl.Ptr(m.Begin)); pooled {
			err = d.runtime.notOwn(rtl.Ptr(m.Begin))
		}
	}
	if err != nil {
		return d.failIn(observe.Free, at, m, err)
	}
	return nil
}

// Lock pins the memory of the slice host until [Unlock], and returns it as the device addresses it:
// llvm_omp_target_lock_mem. Locks nest, and one may lie inside another. If the memory partly
// overlaps another device's lock it may have no single address, and then locked is nil.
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
