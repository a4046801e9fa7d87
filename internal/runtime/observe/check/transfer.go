package check

import (
	"bytes"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
)

// eachRow calls f for each row of a copy, with the row's device addresses and its bytes on the
// host.
func eachRow(e *observe.Event, f func(addresses span, host []byte)) {
	for i := range e.Rect.Rows {
		begin := uintptr(e.Device) + i*e.Rect.DevicePitch
		f(span{begin, begin + e.Rect.RowBytes}, e.Bytes[i*e.Rect.HostPitch:][:e.Rect.RowBytes])
	}
}

// upload is called before a copy to the device. The copy may cover several entries, and its source
// may be a scratch buffer in which the references have been replaced by device addresses.
func (w *watcher) upload(e *observe.Event) {
	eachRow(e, func(addresses span, src []byte) {
		global.eachOnDevice(addresses, func(s *shadow, r span) {
			if s.states == nil {
				return
			}
			src := src[uintptr(s.Device)+r.begin-addresses.begin:][:r.end-r.begin]
			if s.host == nil || w.operation == observe.Copy {
				s.refresh(r)
				s.deviceWrites(r)
				s.writer.Store(w)
			} else {
				w.noteUndone(s, r)
				s.receive(r, src)
			}
			if !slices.Contains(w.filling, s) {
				s.copying++
				w.filling = append(w.filling, s)
			}
		})
	})
}

// noteUndone records an undoneWrite finding if an upload to r is about to replace what kernels have
// written by older data from the host. A program may do that on purpose, to start afresh.
func (w *watcher) noteUndone(s *shadow, r span) {
	if s.writer.Load() == nil || s.copying != 0 || same(s.dev, s.seen, r) {
		return
	}
	var undone span
	s.refresh(r)
	s.eachNewer(r, func(i uintptr) {
		// Look at the whole word around the byte. The host may have stored a new number in which
		// this byte happens to be the same, and then the upload brings newer data.
		if s.union(s.offsets(around(uintptr(s.Host)+i, raw.Word), uintptr(s.Host)))&stale == 0 {
			undone = undone.join(span{i, i + 1})
		}
	})
	global.record(undoneWrite, w, s, undone)
}

// receive records that src is about to replace the device's bytes at r.
func (s *shadow) receive(r span, src []byte) {
	s.skippedCopy = nowhere
	// Usually src is the host's variable itself, and bytes.Equal is quick for identical slices.
	if bytes.Equal(src, part(s.host, r)) {
		raw.CopyUnseen(part(s.seen, r), src)
		s.set(r, current)
		return
	}
	s.refresh(r)
	for i := r.begin; i < r.end; {
		word := s.offsets(around(uintptr(s.Host)+i, raw.Word), uintptr(s.Host)).clip(r)
		sent := src[word.begin-r.begin : word.end-r.begin]
		switch {
		case bytes.Equal(sent, part(s.seen, word)):
			s.set(word, current)
		// A `declare target` variable starts from its declared value, not the host's current one.
		case s.Declared && s.At(i).Layout.IsPlain():
			s.set(word, stale)
		// An update leaves the device's old reference in place.
		case s.union(word)&(moved|stale) != 0 && bytes.Equal(sent, part(s.dev, word)) && s.isReference(i):
		default:
			s.set(word, foreign)
		}
		i = word.end
	}
}

// A pendingDownload is a copy back that may not have reached the host yet. A direct copy goes
// straight to the variable. Any other goes through a scratch buffer, from which only some bytes are
// copied to the variable.
type pendingDownload struct {
	from *shadow
	span
	isDirect bool
}

// download is called before a copy to the host. s is the shadow of its source, or nil.
func (w *watcher) download(e *observe.Event, s *shadow) {
	c := &global
	eachRow(e, func(addresses span, dst []byte) {
		// For every entry except the source, the copy is a write by the host.
		written := span{raw.Address(dst), raw.Address(dst) + uintptr(len(dst))}
		isDirect := s != nil && written.begin-uintptr(s.Host) == addresses.begin-uintptr(s.Device)
		// A copy back goes to the entry's own host memory. A device routine may copy anywhere else.
		isCopyBack := s != nil && s.host != nil && (w.operation != observe.Copy || isDirect)
		c.eachOnHost(written, func(other *shadow, r span) {
			if (other != s || !isCopyBack) && other.copying == 0 {
				other.refresh(r)
				other.hostWrites(r)
			}
		})
		if s == nil {
			return
		}
		r := s.offsets(addresses, uintptr(s.Device))
		// Do not refresh if the transfers under way can only be those of another construct.
		if s.copying == 0 || len(w.downloads) != 0 {
			s.refresh(r)
		}
		if isCopyBack {
			s.copying++
			w.downloads = append(w.downloads, pendingDownload{s, r, isDirect})
		} else if s.union(r)&unset != 0 {
			c.record(unwrittenCopy, w, s, s.trim(r, func(i uintptr) bool { return s.states[i] == unset }))
		}
	})
}

// finishDownloads updates the shadows for pending copies back: all of them, or only the direct
// ones. It is called as early as possible, because another kernel may be waiting for the entry.
func (w *watcher) finishDownloads(all bool) {
	first := len(w.downloads)
	for first > 0 && (all || w.downloads[first-1].isDirect) {
		first--
	}
	for _, f := range w.downloads[first:] {
		s := f.from
		var overwritten, unwritten span
		for b := range s.blocks(f.span) {
			o, u := s.finishBlock(b)
			if !o.isEmpty() {
				overwritten = overwritten.join(o)
			}
			if !u.isEmpty() {
				unwritten = unwritten.join(u)
			}
		}
		s.copying--
		if f.span == s.whole() {
			s.kinds = s.union(f.span)
		}
		global.record(overwrittenWrite, w, s, overwritten)
		if !unwritten.isEmpty() {
			s.fetcher = w
			global.record(unwrittenCopy, w, s, unwritten)
		}
	}
	if first < len(w.downloads) {
		w.downloads = slices.Delete(w.downloads, first, len(w.downloads))
		flush()
	}
}

// finishBlock does the work of finishDownloads for one of the ranges that shadow.blocks yields. It
// returns where the copy has overwritten the host's own changes, and where it has brought back
// bytes that nothing had written.
//
//go:norace
func (s *shadow) finishBlock(r span) (overwritten, unwritten span) {
	if s.union(r)&^unknown == current && same(s.host, s.dev, r) {
		raw.CopyUnseen(part(s.seen, r), part(s.dev, r))
		s.set(r, current)
		return span{}, span{}
	}
	for i := r.begin; i < r.end; i++ {
		st := s.states[i]
		if st&(foreign|moved) != 0 {
			continue
		}
		if b := s.host[i]; b != s.dev[i] {
			if b != s.seen[i] { // A kernel has gone on writing, or the host has.
				s.seen[i] = b
				s.setByte(i, unknown)
			}
			continue
		}
		if st == stale && s.seen[i] != s.dev[i] && !s.isPadding(i) {
			overwritten = overwritten.join(span{i, i + 1})
		}
		s.seen[i] = s.dev[i]
		s.states[i] = current
		if st&(unset|garbage) != 0 && !s.isPadding(i) {
			s.setByte(i, garbage)
			unwritten = unwritten.join(span{i, i + 1})
		}
	}
	return overwritten, unwritten
}

func (s *shadow) isPadding(i uintptr) bool   { return s.At(i).IsPadding(s.Origin() + i) }
func (s *shadow) isReference(i uintptr) bool { return s.At(i).IsReference(s.Origin() + i) }

// trim trims r to the first and last bytes for which chosen is true and which are not padding.
func (s *shadow) trim(r span, chosen func(i uintptr) bool) span {
	for r.begin < r.end && (!chosen(r.begin) || s.isPadding(r.begin)) {
		r.begin++
	}
	for r.begin < r.end && (!chosen(r.end-1) || s.isPadding(r.end-1)) {
		r.end--
	}
	return r
}
