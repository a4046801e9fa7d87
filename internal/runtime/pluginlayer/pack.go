package pluginlayer

import (
	"cmp"
	"context"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A transfer costs a GPU some microseconds whatever its size, which is the time
// of copying tens of kilobytes on the host. So small copies go through pinned
// staging memory, where those to neighbouring device addresses become one.
const (
	maxPacked   = 16 << 10  // larger copies go to the driver as they are
	maxGap      = 4 << 10   // the most bytes between two copies that are moved along
	stagingSize = 256 << 10 // of one staging block
	maxStaging  = 64        // blocks that one stream holds before it waits
)

type direction uint8

const (
	toDevice direction = iota
	toHost
)

// A packer holds a stream's staged copies.
type packer struct {
	blocks []Block // staging memory, held until the stream has been waited for
	spare  []byte  // the rest of the last block; the open run lies just before it

	// The open run: one transfer that later copies may still join.
	direction direction
	device    rtl.Ptr
	run       []byte

	lent       [][]byte // host memory that the driver has been given as it is
	deliveries []delivery
	failure    error // of a transfer that was enqueued for earlier callers
}

// A delivery is a download that has yet to leave staging memory.
type delivery struct{ to, from []byte }

// stage returns staging memory that stands for size bytes at the device address.
// If it returns neither memory nor an error, the caller must use s.queue itself.
func (s *Stream) stage(dir direction, device rtl.Ptr, size int, slack uintptr) ([]byte, error) {
	p := &s.pack
	if end := p.device + rtl.Ptr(len(p.run)); p.run != nil && dir == p.direction && device >= end && size <= maxPacked {
		if gap := uintptr(device - end); gap <= min(slack, maxGap) && int(gap)+size <= len(p.spare) && !startsSpan(device, slack) {
			return p.extend(int(gap), size), nil
		}
	}
	limit := maxPacked
	if s.guard != nil {
		limit = stagingSize // Copying once more costs less than waiting once more.
	}
	if _, err := s.ready(); err != nil || size > limit {
		return nil, err
	}
	if size > len(p.spare) {
		if len(p.blocks) == maxStaging {
			if err := s.drain(context.Background()); err != nil {
				return nil, err
			}
			return s.stage(dir, device, size, slack)
		}
		block, err := s.device.pools[rtl.HostMemory].alloc(stagingSize, 1, 0)
		if err != nil {
			return nil, nil // Staging is only a short cut.
		}
		p.blocks = append(p.blocks, block)
		p.spare = raw.Bytes(block.Ptr(), stagingSize)
	}
	p.direction, p.device, p.run = dir, device, p.spare[:0]
	return p.extend(0, size), nil
}

// startsSpan reports whether p is the start of an allocation of the driver, which no
// transfer may reach across.
func startsSpan(p rtl.Ptr, slack uintptr) bool {
	if slack != 0 || p%256 != 0 {
		return false
	}
	span := spans.find(p)
	return span == nil || span.base == p
}

func (p *packer) extend(gap, size int) []byte {
	start := len(p.run) + gap
	p.run, p.spare = p.run[:start+size], p.spare[gap+size:]
	return p.run[start:]
}

// flush enqueues the open run.
func (p *packer) flush(q rtl.Queue) (err error) {
	if p.run == nil {
		return nil
	}
	staged := rtl.HostBuffer{Bytes: p.run, Pinned: rtl.Ptr(raw.Address(p.run))}
	p.run = nil
	if p.direction == toDevice {
		err = q.Upload(p.device, staged)
	} else {
		err = q.Download(staged, p.device)
	}
	p.failure = cmp.Or(p.failure, err)
	return err
}

// finish ends the staged copies of a queue that has drained with err.
func (p *packer) finish(err error, deliver bool) error {
	err = cmp.Or(p.failure, err)
	if err == nil && deliver {
		for _, d := range p.deliveries {
			copy(d.to, d.from)
		}
	}
	for _, b := range p.blocks {
		err = cmp.Or(err, b.release(1))
	}
	clear(p.deliveries)
	clear(p.blocks)
	clear(p.lent)
	*p = packer{blocks: p.blocks[:0], lent: p.lent[:0], deliveries: p.deliveries[:0]}
	return err
}
