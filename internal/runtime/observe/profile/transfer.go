package profile

import (
	"hash/maphash"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
	"github.com/omptarget-go/omptarget/rtl"
)

// An extent identifies the bytes of a copy by their address in the variable, not in a staging
// buffer.
type extent struct {
	address uintptr
	rect    rtl.Rect
}

// A content records the latest copy of an extent. It outlives the entry, so that a copy into a
// later entry for the same data can be compared with it.
type content struct {
	extent
	hash      uint64
	direction observe.Kind
	line      report.Line

	// in is the entry that holds the bytes, and version is its version after the copy. Once the
	// entry is removed, in is nil, and changed says whether a kernel had changed the bytes.
	in      *entry
	version int
	changed bool
}

// A pendingCopy is a copy that is in progress.
type pendingCopy struct {
	entry *entry
	extent
	last content // the previous copy of the extent; its direction is 0 if there is none
	hash uint64  // of the host's bytes before the copy
	// isNeedless says that the destination still has the bytes of the previous copy, or would have
	// them if they had stayed on the device.
	isNeedless bool
}

func (p *profile) hash(b []byte, r rtl.Rect) uint64 {
	if r.Rows == 1 {
		return maphash.Bytes(p.seed, b[:r.RowBytes])
	}
	var h maphash.Hash
	h.SetSeed(p.seed)
	for i := range r.Rows {
		_, _ = h.Write(b[i*r.HostPitch:][:r.RowBytes]) // It never fails.
	}
	return h.Sum64()
}

// holds reports whether the device's bytes in e still match the content c.
func (w *watcher) holds(e *entry, c *content) bool {
	r, at := c.rect, e.Device+rtl.Ptr(c.address-e.Origin())
	r.HostPitch = r.DevicePitch
	size := (r.Rows-1)*r.DevicePitch + r.RowBytes
	if w.construct.Device.IsInProcess() {
		return w.hash(raw.Bytes(at, size), r) == c.hash
	}
	copied := make([]byte, size)
	return w.construct.Peek(copied, at) == nil && w.hash(copied, r) == c.hash
}

// beforeCopy sets w.copying, and finds out whether the copy's destination has changed since the
// previous copy.
func (w *watcher) beforeCopy(e *observe.Event) {
	w.copying = pendingCopy{}
	w.mu.Lock()
	d := w.device()
	p := pendingCopy{entry: d.entries[e.Entry]}
	if p.entry == nil {
		w.mu.Unlock()
		return
	}
	p.extent = extent{p.entry.Origin() + uintptr(e.Device-p.entry.Device), e.Rect}
	if last, ok := d.copied.get(p.extent); ok && e.Size >= minSize {
		p.last = *last
	}
	version := p.entry.version()
	w.mu.Unlock()

	if e.Kind == observe.Upload || p.last.direction != 0 {
		p.hash = w.hash(e.Bytes, e.Rect)
	}
	switch last := &p.last; {
	case last.direction == 0:
	// The old contents of a staging buffer say nothing about the host's variable.
	case e.Kind == observe.Download:
		p.isNeedless = p.hash == last.hash || raw.Address(e.Bytes) != p.address && p.entry.Host != nil && w.construct.Operation != observe.Copy
	case p.hash != last.hash:
	case last.in == nil:
		p.isNeedless = !last.changed
	case last.in == p.entry:
		p.isNeedless = last.version == version || w.holds(p.entry, last)
	}
	w.copying = p
}

// afterCopy counts the copy as waste if it has changed nothing, and records it for the next
// comparison.
func (w *watcher) afterCopy(e *observe.Event) {
	if w.copying.entry == nil || e.Failed {
		return
	}
	p := &w.copying
	in := p.entry
	if e.Kind == observe.Download {
		p.hash = w.hash(e.Bytes, e.Rect)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	isWaste := p.isNeedless && p.hash == p.last.hash
	if isWaste {
		k := duplicateTransfer
		if e.Kind != p.last.direction {
			k = roundTrip
		}
		row := w.add(wasteKey{kind: k, line: w.line, direction: e.Kind}, in, e.Size, e.Took)
		row.Earlier = p.last.line
		row.isUpdate = w.construct.Operation == observe.Update || w.construct.Operation == observe.Copy
	}
	if e.Kind == observe.Upload {
		in.edits++
		w.noteUpload(in, p.address-in.Origin(), e, isWaste)
	} else if w.construct.Operation == observe.Copy {
		in.own++
	}
	if e.Size < minSize {
		return
	}
	c, ok := in.on.copied.get(p.extent)
	if !ok || c.in != in {
		if len(in.contents) == maxKept {
			in.contents[0].in, in.contents[0].changed = nil, true
			in.contents = slices.Delete(in.contents, 0, 1)
		}
		c = new(content)
		in.contents = append(in.contents, c)
	}
	*c = content{extent: p.extent, hash: p.hash, direction: e.Kind, line: w.line, in: in, version: in.version()}
	in.on.copied.put(p.extent, c)
}

// noteUpload records an upload as unused so far. Earlier unused uploads that it overwrites are
// counted as waste. isCounted says that the new upload has been counted as waste already.
func (w *watcher) noteUpload(in *entry, offset uintptr, e *observe.Event, isCounted bool) {
	next := upload{offset, offset + e.Size, in.uses(), w.line, e.Took}
	in.unread = slices.DeleteFunc(in.unread, func(u upload) bool {
		isCovered := !isCounted && e.Rect.Rows == 1 && next.begin <= u.begin && u.end <= next.end
		if isCovered && u.uses == next.uses && !in.exposed {
			w.add(wasteKey{kind: unusedTransfer, line: u.line}, in, u.end-u.begin, u.took)
		}
		return isCovered || u.uses != next.uses
	})
	if !isCounted && e.Size >= minSize && e.Rect.Rows == 1 && len(in.unread) < maxKept && !(in.Declared && w.construct.Operation == observe.Other) {
		in.unread = append(in.unread, next)
	}
}

// leaveContents detaches the contents of an entry that is being removed, and records whether
// kernels have changed them. No construct uses the entry any more.
func (w *watcher) leaveContents(e *entry) {
	w.mu.Lock()
	contents, version := e.contents, e.version()
	w.mu.Unlock()
	for _, c := range contents {
		changed := c.version != version && !w.holds(e, c)
		w.mu.Lock()
		c.in, c.changed = nil, changed
		w.mu.Unlock()
	}
}
