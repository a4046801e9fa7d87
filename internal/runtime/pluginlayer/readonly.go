package pluginlayer

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/base/workers"
	"github.com/omptarget-go/omptarget/rtl"
)

// The destination of a download may be read-only, as when a program maps a file's pages tofrom and
// its kernel writes nothing. A synchronous driver copies before it returns, so the stream lets it try,
// and recovers from the fault. An asynchronous driver may write later, from C or from the device,
// where nothing can recover, so the stream tests the memory first. Either way, read-only memory is
// then compared with the device's bytes.

// downloadUntested is Download for memory that is not known to be writable.
func (s *Stream) downloadUntested(dst []byte, src rtl.Ptr, slack uintptr) (err error) {
	if q := s.device.shared; q != nil {
		if !raw.Faults(func() { err = q.Download(rtl.HostBuffer{Bytes: dst}, src) }) {
			return err
		}
	} else if isWritable(dst) {
		return s.enqueueDownload(dst, src, slack)
	}
	return s.downloadChanges(dst, src)
}

// downloadChanges is Download for memory of which some is read-only. It waits for the stream.
func (s *Stream) downloadChanges(dst []byte, src rtl.Ptr) error {
	relay := make([]byte, min(len(dst), relayChunk))
	for len(dst) != 0 {
		chunk := relay[:min(len(dst), len(relay))]
		var err error
		if q := s.device.shared; q != nil {
			err = q.Download(rtl.HostBuffer{Bytes: chunk}, src)
		} else {
			err = s.enqueueDownload(chunk, src, 0)
		}
		if s.queue != nil {
			err = cmp.Or(err, s.drain(context.Background()))
		}
		if err != nil || s.guard != nil { // With a guard left, the kernel has panicked.
			return err
		}
		if err := raw.CopyChanges(dst[:len(chunk)], chunk); err != nil {
			return err
		}
		dst, src = dst[len(chunk):], src+rtl.Ptr(len(chunk))
	}
	return nil
}

// downloadChangedRows is DownloadRect for memory of which some is read-only.
func (s *Stream) downloadChangedRows(dst []byte, src rtl.Ptr, r rtl.Rect) error {
	for i := range r.Rows {
		if err := s.downloadChanges(dst[i*r.HostPitch:][:r.RowBytes], src+rtl.Ptr(i*r.DevicePitch)); err != nil {
			return err
		}
	}
	return nil
}

// isWritable reports whether the host can write all of dst, which a download is about to overwrite.
func isWritable(dst []byte) bool {
	if len(dst) <= probePart {
		return !raw.Faults(func() { rewritePages(dst) })
	}
	if kind, ok := KindOf(rtl.Ptr(raw.Address(dst))); ok && kind != rtl.DeviceMemory {
		return true // A pool's memory is never read-only.
	}
	p := &probe{memory: dst}
	workers.Each((len(dst)+probePart-1)/probePart, p)
	return !p.faulted.Load()
}

// rowsAreWritable is isWritable for the rows of r. It does not touch the bytes between them.
func rowsAreWritable(dst []byte, r rtl.Rect) bool {
	return !raw.Faults(func() {
		tested := uintptr(0) // the page in which the last tested row ends
		for i := range r.Rows {
			row := dst[i*r.HostPitch:][:r.RowBytes]
			if last := (raw.Address(row) + r.RowBytes - 1) / raw.MinPage; last != tested {
				rewritePages(row)
				tested = last
			}
		}
	})
}

// A probe is the worker pool's task of testing a large destination, in parts of probePart bytes.
// The cores share that work because it takes the page faults of memory that is new.
type probe struct {
	memory  []byte
	faulted atomic.Bool
}

const probePart = 2 << 20

func (p *probe) Do(i int) {
	part := p.memory[i*probePart : min((i+1)*probePart, len(p.memory))]
	if raw.Faults(func() { rewritePages(part) }) {
		p.faulted.Store(true)
	}
}

// rewritePages stores to one byte in each page of b the value that the byte has.
func rewritePages(b []byte) {
	for i := 0; i < len(b); i += int(raw.MinPage - raw.Address(b[i:])%raw.MinPage) {
		writeByte(b[i:], readByte(b[i:]))
	}
}

// writeByte is a write that the compiler cannot drop. It is hidden from the race detector, because
// the device may still be reading the byte for an upload.
//
//go:noinline
//go:norace
func writeByte(b []byte, value byte) { b[0] = value }
