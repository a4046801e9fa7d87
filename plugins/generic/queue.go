package generic

import (
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/base/workers"
	"github.com/omptarget-go/omptarget/rtl"
)

// A queue does each operation at once, on the calling goroutine and the worker pool.
type queue struct{}

func (*queue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	move(raw.Bytes(dst, uintptr(len(src.Bytes))), src.Bytes)
	return nil
}

func (*queue) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	move(dst.Bytes, raw.Bytes(src, uintptr(len(dst.Bytes))))
	return nil
}

func (*queue) Copy(dst, src rtl.Ptr, size uintptr) error {
	move(raw.Bytes(dst, size), raw.Bytes(src, size))
	return nil
}

func (q *queue) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	if _, ok := peer.(*device); !ok {
		return errors.ErrUnsupported
	}
	return q.Copy(dst, src, size)
}

func (*queue) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	moveRows(deviceRows(dst, r), r.DevicePitch, src.Bytes, r.HostPitch, r)
	return nil
}

func (*queue) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	moveRows(dst.Bytes, r.HostPitch, deviceRows(src, r), r.DevicePitch, r)
	return nil
}

func (*queue) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	inPieces(size, func(begin, end uintptr) { raw.Fill(raw.Bytes(dst+rtl.Ptr(begin), end-begin), value) })
	return nil
}

func (*queue) Launch(l *rtl.Launch) error {
	l.RunOnHost()
	return nil
}

func (*queue) Wait(context.Context) error { return nil }
func (*queue) Close() error               { return nil }

// A copy of more than one piece is shared among the cores. A piece is one huge
// page, so that no two cores wait for the same page fault.
const piece = 2 << 20

func move(dst, src []byte) {
	if len(src) <= piece {
		copy(dst, src)
		return
	}
	inPieces(uintptr(len(src)), func(begin, end uintptr) { copy(dst[begin:end], src[begin:end]) })
}

// pieces is the worker pool's task for an operation on size bytes. It calls do for each piece.
type pieces struct {
	size uintptr
	do   func(begin, end uintptr)

	panicOnFault bool                // the caller's setting, which holds for the workers too
	fault        atomic.Pointer[any] // what a piece has panicked with
}

func (p *pieces) Do(i int) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(p.panicOnFault))
	defer func() {
		if value := recover(); value != nil {
			kept := value // Only a fault allocates.
			p.fault.CompareAndSwap(nil, &kept)
		}
	}()
	p.do(uintptr(i)*piece, min(uintptr(i+1)*piece, p.size))
}

// inPieces calls do for each piece of size bytes, on several cores. A fault on a worker has the same
// effect as on the caller: under [debug.SetPanicOnFault] it becomes a panic of the calling goroutine.
func inPieces(size uintptr, do func(begin, end uintptr)) {
	p := &pieces{size: size, do: do, panicOnFault: debug.SetPanicOnFault(false)}
	debug.SetPanicOnFault(p.panicOnFault)
	workers.Each(int((size+piece-1)/piece), p)
	if value := p.fault.Load(); value != nil {
		panic(*value)
	}
}

func deviceRows(p rtl.Ptr, r rtl.Rect) []byte {
	return raw.Bytes(p, (r.Rows-1)*r.DevicePitch+r.RowBytes)
}

// moveRows copies the rows of r. Rows of 4 and 8 bytes, as in a column of numbers, have loops of their
// own, because a call of copy would cost more than the copying.
func moveRows(dst []byte, dstPitch uintptr, src []byte, srcPitch uintptr, r rtl.Rect) {
	switch r.RowBytes {
	case 4:
		for i := range r.Rows {
			*(*[4]byte)(dst[i*dstPitch:]) = [4]byte(src[i*srcPitch:])
		}
	case 8:
		for i := range r.Rows {
			*(*[8]byte)(dst[i*dstPitch:]) = [8]byte(src[i*srcPitch:])
		}
	default:
		for i := range r.Rows {
			move(dst[i*dstPitch:][:r.RowBytes], src[i*srcPitch:][:r.RowBytes])
		}
	}
}
