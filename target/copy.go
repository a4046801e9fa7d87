package target

import (
	"context"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// Copy copies src, which is memory of device from, to the start of dst on device to:
// omp_target_memcpy. Either may be the host. With [NoWait] and dependences it is
// omp_target_memcpy_async. T must hold no pointers.
//
//go:noinline
func Copy[T any](to *Device, dst []T, from *Device, src []T, clauses ...Clause) error {
	at := site.Caller()
	if len(dst) < len(src) {
		return to.fail(at, memoryOf(dst), invalid("%d elements do not fit into %d", len(src), len(dst)))
	}
	x := copyEnds{to: to, from: from, dst: memoryOf(dst[:len(src)]), src: memoryOf(src)}
	return x.start(at, clauses, func(s copier) error {
		return x.rect(s, 0, 0, rows{count: 1, size: x.src.Size})
	})
}

// An Array is a row-major array on a device, and a position in that array.
type Array[T any] struct {
	Device *Device
	Data   []T
	Shape  []int // the length of each dimension, outermost first
	Offset []int // the position's index in each dimension; nil is the origin
}

// CopyRect copies a block from the position src to the position dst: omp_target_memcpy_rect. volume
// is the block's length in each dimension. It takes the same clauses as [Copy].
//
//go:noinline
func CopyRect[T any](dst, src Array[T], volume []int, clauses ...Clause) error {
	at := site.Caller()
	dstFirst, dstPitches, err := dst.locate(volume)
	if err != nil {
		return dst.Device.fail(at, memoryOf(dst.Data), err)
	}
	srcFirst, srcPitches, err := src.locate(volume)
	if err != nil {
		return src.Device.fail(at, memoryOf(src.Data), err)
	}
	// A dimension of 1 in front makes every block at least a rectangle.
	counts := append([]int{1}, volume...)
	x := copyEnds{to: dst.Device, from: src.Device, dst: memoryOf(dst.Data), src: memoryOf(src.Data)}
	var block func(s copier, dim int, dst, src uintptr) error
	block = func(s copier, dim int, dst, src uintptr) (err error) {
		if dim == len(counts)-2 {
			return x.rect(s, dst, src, rows{uintptr(counts[dim]), uintptr(counts[dim+1]) * dstPitches[dim+1], dstPitches[dim], srcPitches[dim]})
		}
		for i := uintptr(0); i < uintptr(counts[dim]) && err == nil; i++ {
			err = block(s, dim+1, dst+i*dstPitches[dim], src+i*srcPitches[dim])
		}
		return err
	}
	if slices.Contains(volume, 0) { // The other dimensions may be of any length.
		return x.start(at, clauses, func(copier) error { return nil })
	}
	return x.start(at, clauses, func(s copier) error { return block(s, 0, dstFirst, srcFirst) })
}

// locate checks that a block of the given volume fits into a, and returns the byte offset of a's
// position. pitches[0] is the size of the whole array in bytes, and pitches[i+1] is the number of
// bytes from one index to the next in dimension i.
func (a Array[T]) locate(volume []int) (first uintptr, pitches []uintptr, err error) {
	n := len(volume)
	if n == 0 || len(a.Shape) != n || a.Offset != nil && len(a.Offset) != n {
		return 0, nil, invalid("the volume %v, shape %v and offset %v need the same dimensions, and at least one", volume, a.Shape, a.Offset)
	}
	elemSize, elements := unsafe.Sizeof(a.Data[0]), 1
	pitches = make([]uintptr, n+1)
	for i := n - 1; i >= 0; i-- {
		offset := 0
		if a.Offset != nil {
			offset = a.Offset[i]
		}
		if offset < 0 || volume[i] < 0 || offset > a.Shape[i] || volume[i] > a.Shape[i]-offset {
			return 0, nil, invalid("the volume %v at offset %v is not within the shape %v", volume, a.Offset, a.Shape)
		}
		if elements != 0 && a.Shape[i] > len(a.Data)/elements {
			return 0, nil, invalid("the shape %v has more than the %d elements of its data", a.Shape, len(a.Data))
		}
		pitches[i+1] = uintptr(elements) * elemSize
		first += uintptr(offset) * pitches[i+1]
		elements *= a.Shape[i]
	}
	pitches[0] = uintptr(elements) * elemSize
	return first, pitches, nil
}

// Memset sets every byte of s, which is memory of d, to value: omp_target_memset. It
// takes the same clauses as [Copy].
//
//go:noinline
func Memset[T any](d *Device, s []T, value byte, clauses ...Clause) error {
	m := memoryOf(s)
	x := copyEnds{to: d, from: d, dst: m, src: m}
	return x.start(site.Caller(), clauses, func(s copier) error {
		if d.IsHost() {
			raw.Fill(raw.View(m.Begin, m.Size), value)
			return nil
		}
		return s.Fill(rtl.Ptr(m.Begin), value, m.Size)
	})
}

// A copyEnds is the destination and the source of a copy.
type copyEnds struct {
	to, from *Device
	dst, src *maptable.Clause
}

// start carries out a copy, now or as a task. It checks both ends, calls enqueue, and waits. The
// stream is that of the destination's device, or of the source's if the destination is the host.
func (x *copyEnds) start(at site.Site, clauses []Clause, enqueue func(copier) error) error {
	check := func(at site.Site) error {
		if err := join(checkPlain(x.dst.Layout), x.to.checkMemory(x.dst)); err != nil {
			return x.to.fail(at, x.dst, err)
		}
		if err := x.from.checkMemory(x.src); err != nil {
			return x.from.fail(at, x.src, err)
		}
		return nil
	}
	d := x.to
	if d.IsHost() {
		d = x.from
	}
	return doRoutine(d, at, clauses, func(o *op) error {
		if err := check(o.site); err != nil || x.src.Size == 0 {
			return err
		}
		o.stream.Bind(d.plugin)
		var s copier = &o.stream
		if d.watched != nil {
			w := d.watched.Watch(observe.Copy, o.site, false)
			w.Begin(&o.stream)
			defer w.End()
			x.from.expose(rtl.Ptr(x.src.Begin))
			s = w
		}
		if err := join(enqueue(s), s.Wait(context.Background())); err != nil {
			return o.fail(x.dst, err)
		}
		return nil
	})
}

// rows describes a rectangle: count rows of size bytes each. A pitch is the number of bytes from
// the start of one row to the start of the next.
type rows struct{ count, size, dstPitch, srcPitch uintptr }

// rect copies rows that start at the given byte offsets.
func (x *copyEnds) rect(s copier, dstOffset, srcOffset uintptr, r rows) error {
	if r.count == 0 || r.size == 0 {
		return nil
	}
	if r.dstPitch == r.size && r.srcPitch == r.size {
		r.count, r.size = 1, r.count*r.size
	}
	dst, src := unsafe.Add(x.dst.Begin, dstOffset), unsafe.Add(x.src.Begin, srcOffset)
	dstSize, srcSize := (r.count-1)*r.dstPitch+r.size, (r.count-1)*r.srcPitch+r.size
	up := x.from.IsHost() && !x.to.IsHost()
	down := x.to.IsHost() && !x.from.IsHost()
	switch {
	case up && r.count == 1:
		return s.Upload(rtl.Ptr(dst), raw.View(src, r.size), 0)
	case up:
		return s.UploadRect(rtl.Ptr(dst), raw.View(src, srcSize), rtl.Rect{Rows: r.count, RowBytes: r.size, HostPitch: r.srcPitch, DevicePitch: r.dstPitch})
	case down && r.count == 1:
		return s.Download(raw.View(dst, r.size), rtl.Ptr(src), 0)
	case down:
		return s.DownloadRect(raw.View(dst, dstSize), rtl.Ptr(src), rtl.Rect{Rows: r.count, RowBytes: r.size, HostPitch: r.dstPitch, DevicePitch: r.srcPitch})
	}
	for i := range r.count {
		dst, src := unsafe.Add(dst, i*r.dstPitch), unsafe.Add(src, i*r.srcPitch)
		if x.to.IsHost() {
			copy(raw.View(dst, r.size), raw.View(src, r.size))
		} else if x.to == x.from && uintptr(dst) < uintptr(src)+r.size && uintptr(src) < uintptr(dst)+r.size {
			return invalid("the source and the destination overlap")
		} else if err := s.Copy(rtl.Ptr(dst), x.from.plugin, rtl.Ptr(src), r.size); err != nil {
			return err
		}
	}
	return nil
}
