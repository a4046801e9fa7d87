package pluginlayer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/rtl"
)

// A Stream is one goroutine's ordered work on a device. Operations may run at any
// time up to the end of the next Wait, and none may touch host memory that an
// earlier one since the last Wait writes.
//
// The zero Stream is ready for Bind. It holds a queue only from its first
// operation until Wait, so it can be dropped at any other time.
type Stream struct {
	device *Device
	lane   uint32    // which lane of the pools it prefers; 0 before the first Bind
	queue  rtl.Queue // of an asynchronous driver, while operations are pending
	pack   packer
	guard  *uint64 // see Guard; nil once it has been found zero
}

var lanesDealt atomic.Uint32

// Bind directs the stream, which has no pending operations, to a device.
func (s *Stream) Bind(d *Device) {
	s.device = d
	if s.lane == 0 {
		s.lane = lanesDealt.Add(1)
	}
}

// Owns is [Device.Owns].
func (s *Stream) Owns(p rtl.Ptr) (rtl.Kind, bool) { return s.device.Owns(p) }

// DataMapped is [Device.DataMapped].
func (s *Stream) DataMapped(host []byte) (pinned bool, err error) { return s.device.DataMapped(host) }

// DataUnmapped is [Device.DataUnmapped].
func (s *Stream) DataUnmapped(host []byte, pinned bool) error {
	return s.device.DataUnmapped(host, pinned)
}

// AllocBlock allocates device memory that has shares owners. Neither number is 0.
func (s *Stream) AllocBlock(size uintptr, shares uint16) (Block, error) {
	return s.device.pools[rtl.DeviceMemory].alloc(size, shares, s.lane)
}

// FreeBlock gives up the shares of some of a block's owners.
func (s *Stream) FreeBlock(b Block, shares uint16) error { return b.release(shares) }

// ready returns the queue, with every earlier operation on it.
func (s *Stream) ready() (rtl.Queue, error) {
	if s.device.shared != nil {
		return s.device.shared, nil
	}
	if s.queue == nil {
		q, err := s.device.takeQueue()
		if err != nil {
			return nil, err
		}
		s.queue = q
	}
	return s.queue, s.pack.flush(s.queue)
}

// Upload copies src, which is not empty, to the device. The slack bytes before dst belong to the same
// block and hold nothing yet, so a packed transfer may overwrite them.
func (s *Stream) Upload(dst rtl.Ptr, src []byte, slack uintptr) error {
	if s.device.shared != nil {
		return s.device.shared.Upload(dst, rtl.HostBuffer{Bytes: src})
	}
	staged, err := s.stage(toDevice, dst, len(src), slack)
	if staged != nil || err != nil {
		copy(staged, src)
		return err
	}
	return s.queue.Upload(dst, s.buffer(src))
}

// Download copies from the device to dst, which is not empty. The slack bytes before src belong to
// the same block, so a packed transfer may read them.
func (s *Stream) Download(dst []byte, src rtl.Ptr, slack uintptr) error {
	if s.device.shared != nil {
		return s.device.shared.Download(rtl.HostBuffer{Bytes: dst}, src)
	}
	staged, err := s.stage(toHost, src, len(dst), slack)
	if err == nil && staged == nil && s.guard != nil {
		// The driver will write dst itself, so the kernel must be seen to succeed first.
		err = s.drain(context.Background())
		if err != nil || s.guard != nil {
			return err
		}
		return s.Download(dst, src, slack)
	}
	if err != nil {
		return err
	}
	if staged != nil {
		s.pack.deliveries = append(s.pack.deliveries, delivery{dst, staged})
		return nil
	}
	return s.queue.Download(s.buffer(dst), src)
}

// UploadRect copies the rows of r to the device.
func (s *Stream) UploadRect(dst rtl.Ptr, src []byte, r rtl.Rect) error {
	return s.copyRect(r,
		func(q rtl.RectCopier) error { return q.UploadRect(dst, s.buffer(src), r) },
		func(host, device uintptr) error { return s.Upload(dst+rtl.Ptr(device), src[host:][:r.RowBytes], 0) })
}

// DownloadRect copies the rows of r from the device. They lie in one block.
func (s *Stream) DownloadRect(dst []byte, src rtl.Ptr, r rtl.Rect) error {
	return s.copyRect(r,
		func(q rtl.RectCopier) error { return q.DownloadRect(s.buffer(dst), src, r) },
		func(host, device uintptr) error {
			return s.Download(dst[host:][:r.RowBytes], src+rtl.Ptr(device), device)
		})
}

// buffer describes host for the driver, and keeps it alive until the driver is done.
func (s *Stream) buffer(host []byte) rtl.HostBuffer {
	if s.device.shared != nil {
		return rtl.HostBuffer{Bytes: host}
	}
	s.pack.lent = append(s.pack.lent, host)
	return s.device.pins.buffer(host)
}

func (s *Stream) copyRect(r rtl.Rect, whole func(rtl.RectCopier) error, row func(host, device uintptr) error) error {
	q, err := s.ready()
	if err != nil {
		return err
	}
	if copier, ok := q.(rtl.RectCopier); ok {
		return whole(copier)
	}
	for i := range r.Rows {
		if err := row(i*r.HostPitch, i*r.DevicePitch); err != nil {
			return err
		}
	}
	return nil
}

// relayChunk is how much host memory a copy or fill without the driver's help uses.
const relayChunk = 4 << 20

// Copy copies to this device from itself or from another. The ranges do not overlap.
func (s *Stream) Copy(dst rtl.Ptr, from *Device, src rtl.Ptr, size uintptr) error {
	q, err := s.ready()
	if err != nil {
		return err
	}
	if from == s.device {
		return q.Copy(dst, src, size)
	}
	if peer, ok := q.(rtl.PeerCopier); ok {
		if err := peer.CopyFromPeer(dst, from.driver, src, size); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	var source Stream
	source.Bind(from)
	relay := make([]byte, min(size, relayChunk))
	for done := uintptr(0); done < size; done += relayChunk {
		chunk := relay[:min(size-done, relayChunk)]
		if err := cmp.Or(source.Download(chunk, src+rtl.Ptr(done), 0), source.Wait(context.Background())); err != nil {
			return err
		}
		if err := cmp.Or(s.Upload(dst+rtl.Ptr(done), chunk, 0), s.Wait(context.Background())); err != nil {
			return err
		}
	}
	return nil
}

// Fill sets size bytes of device memory to value.
func (s *Stream) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	q, err := s.ready()
	if err != nil {
		return err
	}
	if filler, ok := q.(rtl.Filler); ok {
		return filler.Fill(dst, value, size)
	}
	pattern := bytes.Repeat([]byte{value}, int(min(size, relayChunk)))
	for done := uintptr(0); done < size && err == nil; done += relayChunk {
		err = s.Upload(dst+rtl.Ptr(done), pattern[:min(size-done, relayChunk)], 0)
	}
	return err
}

// Launch enqueues a kernel.
func (s *Stream) Launch(l *rtl.Launch) error {
	q, err := s.ready()
	if err != nil {
		return err
	}
	return q.Launch(l)
}

// Interop is [rtl.Interoper.Interop]. Without that the error wraps [errors.ErrUnsupported].
func (s *Stream) Interop(use func(rtl.Native) error) error {
	q, err := s.ready()
	if err != nil {
		return err
	}
	if interoper, ok := q.(rtl.Interoper); ok {
		return interoper.Interop(use)
	}
	return fmt.Errorf("%w: the device has no vendor's library", errors.ErrUnsupported)
}

// Guard makes each Download from now to the next Wait leave the host's memory alone if
// *failed is not zero after the operations so far, which may write it. The device is
// asynchronous, and the stream has no download pending.
func (s *Stream) Guard(failed *uint64) { s.guard = failed }

// Wait returns when all operations have ended, with the first failure among them.
// It must follow even an operation that failed. If it returns ctx's error the
// operations are still pending, and Wait must be called again.
func (s *Stream) Wait(ctx context.Context) error {
	if s.queue == nil && s.guard == nil {
		return nil
	}
	return s.wait(ctx)
}

func (s *Stream) wait(ctx context.Context) (err error) {
	if s.queue != nil {
		err = s.drain(ctx)
	}
	if s.queue == nil {
		s.guard = nil
	}
	return err
}

func (s *Stream) drain(ctx context.Context) error {
	_ = s.pack.flush(s.queue) // finish reports its failure.
	err := s.queue.Wait(ctx)
	if gaveUp(ctx, err) {
		return err
	}
	s.device.returnQueue(s.queue)
	s.queue = nil
	if s.guard != nil && *s.guard == 0 {
		s.guard = nil
	}
	return s.pack.finish(err, s.guard == nil)
}

// gaveUp reports whether a wait returned err because ctx ended.
func gaveUp(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
}
