package pluginlayer

import (
	"cmp"
	"context"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A transfer costs a GPU some microseconds whatever its size, which is as long as it takes to copy
// tens of kilobytes on the host. So small copies are batched: they go through pinned staging
// memory, where copies to or from neighbouring device addresses become one transfer.
const (
	maxBatched  = 16 << 10  // larger copies go to the driver as they are
	maxGap      = 4 << 10   // two copies join only if at most this many bytes lie between them
	stagingSize = 256 << 10 // the size of one staging block
	maxStaging  = 64        // the most staging blocks that one stream holds before it waits
)

type direction uint8

const (
	toDevice direction = iota
	toHost
)

// A batcher holds a stream's staged copies, and all host memory that the stream's pending
// operations use.
type batcher struct {
	blocks []Block // staging memory, held until the stream has been waited for
	spare  []byte  // the unused end of the last block, which starts where run ends

	// These three describe the open run: a transfer that is not enqueued yet, so that later copies can join it.
	direction direction
	device    rtl.Ptr
	run       []byte

	// lent is the caller's memory that the driver has been given directly. A driver may keep only
	// the address, so this list keeps the memory reachable until the wait: see [rtl.Queue].
	lent       [][]byte
	deliveries []delivery
	failure    error // the first failure to enqueue a run, which Stream.Wait reports
}

// A delivery is a download that the host has yet to copy from staging memory to the caller's
// memory.
type delivery struct{ to, from []byte }

// stage returns the staging memory for a copy of size bytes at a device address. slack is as for
// [Stream.Upload]. If stage returns neither memory nor an error, the caller must enqueue the copy on
// s.queue itself.
func (s *Stream) stage(dir direction, device rtl.Ptr, size int, slack uintptr) ([]byte, error) {
	b := &s.batch
	end := b.device + rtl.Ptr(len(b.run))
	if follows := b.run != nil && dir == b.direction && device >= end; follows && size <= maxBatched {
		gap := uintptr(device - end)
		fits := gap <= min(slack, maxGap) && int(gap)+size <= len(b.spare)
		if fits && !startsSpan(device, slack) {
			return b.extend(int(gap), size), nil
		}
	}
	limit := maxBatched
	if s.guard != nil {
		limit = stagingSize // After Stream.Guard, a direct download needs a wait of its own, which costs more than staging.
	}
	if _, err := s.flushedQueue(); err != nil || size > limit {
		return nil, err
	}
	if size > len(b.spare) {
		if len(b.blocks) == maxStaging {
			if err := s.drain(context.Background()); err != nil {
				return nil, err
			}
			return s.stage(dir, device, size, slack)
		}
		block, err := s.device.pools[rtl.HostMemory].alloc(stagingSize, 1, 0)
		if err != nil {
			return nil, nil // The driver can copy the caller's memory directly.
		}
		b.blocks = append(b.blocks, block)
		b.spare = raw.Bytes(block.Ptr(), stagingSize)
	}
	b.direction, b.device, b.run = dir, device, b.spare[:0]
	return b.extend(0, size), nil
}

// startsSpan reports whether p may be the first byte of a span. A transfer must not cross from one
// span into the next, so a copy at such an address cannot join the open run. slack is as for
// [Stream.Upload].
func startsSpan(p rtl.Ptr, slack uintptr) bool {
	if slack != 0 || p%256 != 0 {
		return false
	}
	span := spans.find(p)
	return span == nil || span.base == p
}

// extend adds a gap and then size bytes to the open run, and returns those size bytes.
func (b *batcher) extend(gap, size int) []byte {
	start := len(b.run) + gap
	b.run = b.run[:start+size]
	b.spare = b.spare[gap+size:]
	return b.run[start:]
}

// flush enqueues the open run.
func (b *batcher) flush(q rtl.Queue) (err error) {
	if b.run == nil {
		return nil
	}
	staged := rtl.HostBuffer{Bytes: b.run, Pinned: rtl.Ptr(raw.Address(b.run))}
	b.run = nil
	if b.direction == toDevice {
		err = q.Upload(b.device, staged)
	} else {
		err = q.Download(staged, b.device)
	}
	b.failure = cmp.Or(b.failure, err)
	return err
}

// finish ends the staged copies, after the queue's Wait has returned err. It copies the downloads
// to the callers' memory only if deliver is set and nothing has failed.
func (b *batcher) finish(err error, deliver bool) error {
	err = cmp.Or(b.failure, err)
	if err == nil && deliver {
		for _, d := range b.deliveries {
			copy(d.to, d.from)
		}
	}
	for _, block := range b.blocks {
		err = cmp.Or(err, block.release(1))
	}
	clear(b.deliveries)
	clear(b.blocks)
	clear(b.lent)
	*b = batcher{blocks: b.blocks[:0], lent: b.lent[:0], deliveries: b.deliveries[:0]}
	return err
}
