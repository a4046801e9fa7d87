package target

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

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
// omp_target_is_accessible. They can reach the host and shared memory that d has allocated, and
// under [UnifiedSharedMemory] all host memory.
func IsAccessible[T any](d *Device, s []T) bool {
	if s == nil || d.ready() != nil {
		return false
	}
	m := memoryOf(s)
	owner, _ := d.runtime.ownerOf(rtl.Ptr(m.Begin))
	return pluginlayer.CheckHost(uintptr(m.Begin), max(m.Size, 1)) == nil && (d.IsHost() || d.runtime.unified.Load() || owner == d)
}

// onTable calls f like apply, after checking that d is not the host and that m is host memory which
// is not empty.
func (d *Device) onTable(at site.Site, m *maptable.Clause, f func(*maptable.Construct) error) error {
	err := d.ready()
	if err == nil && (d.IsHost() || m.Size == 0) {
		err = invalid("this needs a device other than the host, and memory that is not empty")
	}
	if err != nil {
		return d.fail(at, m, err)
	}
	if err := pluginlayer.CheckHost(uintptr(m.Begin), m.Size); err != nil {
		return d.explain(d.fail(at, m, err), DeviceMemory)
	}
	return d.apply(at, f)
}

// Associate maps the slice host onto device memory that the program has allocated, until
// [Disassociate]: omp_target_associate_ptr. Constructs find the data present, so only [Always] and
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
