package pluginlayer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Stream is one goroutine's ordered work on a device. Operations may run at any
// time up to the end of the next Wait. No operation may touch host memory that an
// earlier operation since the last Wait writes. The stream keeps the host memory of its
// copies reachable until that Wait. The caller does the same for a launch and its arguments.
//
// The zero Stream is ready for Bind. It holds a queue only from its first
// operation until Wait, so it can be dropped at any other time.
type Stream struct {
	device *Device
	stripe uint32    // selects the pool stripe for the stream's small blocks; 0 before the first Bind
	queue  rtl.Queue // set while operations are pending on an asynchronous driver
	batch  batcher
	guard  *uint64 // the word that Guard was given; nil once a wait has found it zero
}

// lastStripe is a counter that assigns stripes to streams round robin.
var lastStripe atomic.Uint32

// Bind directs the stream, which has no pending operations, to a device.
func (s *Stream) Bind(d *Device) {
	s.device = d
	if s.stripe == 0 {
		s.stripe = lastStripe.Add(1)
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

// AllocBlock allocates a block of device memory that has the given number of shares. Neither size
// nor shares may be 0.
func (s *Stream) AllocBlock(size uintptr, shares uint16) (Block, error) {
	return s.device.pools[rtl.DeviceMemory].alloc(size, shares, s.stripe)
}

// FreeBlock gives up the given number of the block's shares, and frees the block if no share is
// left.
func (s *Stream) FreeBlock(b Block, shares uint16) error { return b.release(shares) }

// flushedQueue returns the stream's queue, after enqueuing the open run of batched copies on it.
func (s *Stream) flushedQueue() (rtl.Queue, error) {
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
	return s.queue, s.batch.flush(s.queue)
}

// Upload copies src, which is not empty, to the device. The slack bytes before dst belong to the same
// block and hold nothing yet, so a batched transfer may overwrite them.
func (s *Stream) Upload(dst rtl.Ptr, src []byte, slack uintptr) error {
	if s.device.shared != nil {
		return s.device.shared.Upload(dst, rtl.HostBuffer{Bytes: src})
	}
	staged, err := s.stage(toDevice, dst, len(src), slack)
	if staged != nil || err != nil {
		copy(staged, src)
		return err
	}
	return s.queue.Upload(dst, s.lend(src))
}

// Download copies from the device to dst, which is not empty. The slack bytes before src belong to
// the same block, so a batched transfer may read them. If dst is read-only, the copy fails unless it
// would change nothing.
func (s *Stream) Download(dst []byte, src rtl.Ptr, slack uintptr) error {
	if !raw.IsSurelyWritable(dst) {
		return s.downloadUntested(dst, src, slack)
	}
	if s.device.shared != nil {
		return s.device.shared.Download(rtl.HostBuffer{Bytes: dst}, src)
	}
	return s.enqueueDownload(dst, src, slack)
}

// enqueueDownload is Download for an asynchronous driver and writable memory.
func (s *Stream) enqueueDownload(dst []byte, src rtl.Ptr, slack uintptr) error {
	staged, err := s.stage(toHost, src, len(dst), slack)
	if err == nil && staged == nil && s.guard != nil {
		// The driver will write dst itself, so the kernel must be seen to succeed first.
		err = s.drain(context.Background())
		if err != nil || s.guard != nil {
			return err
		}
		return s.enqueueDownload(dst, src, slack)
	}
	if err != nil {
		return err
	}
	if staged != nil {
		s.batch.deliveries = append(s.batch.deliveries, delivery{dst, staged})
		return nil
	}
	return s.queue.Download(s.lend(dst), src)
}

// UploadRect copies the rows of r to the device.
func (s *Stream) UploadRect(dst rtl.Ptr, src []byte, r rtl.Rect) error {
	return s.copyRect(r,
		func(q rtl.RectCopier) error { return q.UploadRect(dst, s.lend(src), r) },
		func(host, device uintptr) error { return s.Upload(dst+rtl.Ptr(device), src[host:][:r.RowBytes], 0) })
}

// DownloadRect copies the rows of r from the device. The rows must lie in one block. Read-only
// memory is treated as by Download.
func (s *Stream) DownloadRect(dst []byte, src rtl.Ptr, r rtl.Rect) error {
	return s.copyRect(r,
		func(q rtl.RectCopier) (err error) {
			if s.device.shared == nil && !rowsAreWritable(dst, r) || raw.Faults(func() { err = q.DownloadRect(s.lend(dst), src, r) }) {
				return s.downloadChangedRows(dst, src, r)
			}
			return err
		},
		func(host, device uintptr) error {
			return s.Download(dst[host:][:r.RowBytes], src+rtl.Ptr(device), device)
		})
}

// lend returns the HostBuffer with which the driver copies host, and keeps host reachable until the
// stream has been waited for.
func (s *Stream) lend(host []byte) rtl.HostBuffer {
	if s.device.shared != nil {
		return rtl.HostBuffer{Bytes: host}
	}
	s.batch.lent = append(s.batch.lent, host)
	return s.device.pins.buffer(host)
}

// copyRect calls the function whole if the queue can copy rectangles. Otherwise it calls the
// function row for each row, with the row's host and device offsets.
func (s *Stream) copyRect(r rtl.Rect, whole func(rtl.RectCopier) error, row func(host, device uintptr) error) error {
	q, err := s.flushedQueue()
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

// relayChunk is the size of the host buffer for a copy between devices or a fill that the driver cannot do itself.
const relayChunk = 4 << 20

// Copy copies size bytes to the stream's device from the device from, which may be the same device.
// The ranges do not overlap.
func (s *Stream) Copy(dst rtl.Ptr, from *Device, src rtl.Ptr, size uintptr) error {
	q, err := s.flushedQueue()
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
	q, err := s.flushedQueue()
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
	q, err := s.flushedQueue()
	if err != nil {
		return err
	}
	return q.Launch(l)
}

// Interop is [rtl.Interoper.Interop]. If the queue lacks that method, the error wraps [errors.ErrUnsupported].
func (s *Stream) Interop(use func(rtl.Native) error) error {
	q, err := s.flushedQueue()
	if err != nil {
		return err
	}
	if interoper, ok := q.(rtl.Interoper); ok {
		return interoper.Interop(use)
	}
	return fmt.Errorf("%w: the device has no vendor's library", errors.ErrUnsupported)
}

// Guard keeps the results of a kernel that has panicked from reaching the host. A GPU's queue does
// not notice a panic: the kernel only sets *failed. From now until the next Wait, each Download
// leaves the host's memory alone if *failed is not zero after the operations enqueued so far.
// The device must be asynchronous, and the stream must have no download pending.
func (s *Stream) Guard(failed *uint64) { s.guard = failed }

// Wait returns when all operations have ended, with the first failure among them. Wait must be
// called even after an operation has returned an error. If it returns ctx's error the operations
// are still pending, and Wait must be called again.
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

// drain waits for the stream's queue, returns the queue to the device, and finishes the staged copies.
func (s *Stream) drain(ctx context.Context) error {
	_ = s.batch.flush(s.queue) // batcher.finish reports a failure of flush.
	err := s.queue.Wait(ctx)
	if interrupted(ctx, err) {
		return err
	}
	s.device.returnQueue(s.queue)
	s.queue = nil
	if s.guard != nil && *s.guard == 0 {
		s.guard = nil
	}
	return s.batch.finish(err, s.guard == nil)
}

// interrupted reports whether a wait returned err because ctx ended.
func interrupted(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
}
