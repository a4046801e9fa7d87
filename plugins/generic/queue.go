package generic

import (
	"context"
	"errors"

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
	workers.InPieces(size, piece, func(begin, end uintptr) { raw.Fill(raw.Bytes(dst+rtl.Ptr(begin), end-begin), value) })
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
	workers.InPieces(uintptr(len(src)), piece, func(begin, end uintptr) { copy(dst[begin:end], src[begin:end]) })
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
