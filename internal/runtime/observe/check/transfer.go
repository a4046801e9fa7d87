package check

import (
	"bytes"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
)

// eachRow calls f with the device addresses of each row of a copy, and the host's side of it.
func eachRow(e *observe.Event, f func(addresses span, host []byte)) {
	for i := range e.Rect.Rows {
		begin := uintptr(e.Device) + i*e.Rect.DevicePitch
		f(span{begin, begin + e.Rect.RowBytes}, e.Bytes[i*e.Rect.HostPitch:][:e.Rect.RowBytes])
	}
}

// upload comes before the copy. That may reach beyond the entry, or be an image of the host's
// bytes in which the references are the device's.
func (w *watcher) upload(e *observe.Event) {
	eachRow(e, func(addresses span, src []byte) {
		the.eachOnDevice(addresses, func(s *shadow, r span) {
			if s.states == nil {
				return
			}
			src := src[uintptr(s.Device)+r.begin-addresses.begin:][:r.end-r.begin]
			if s.host == nil || w.verb == observe.Copy {
				s.refresh(r)
				s.deviceWrites(r)
				s.writer.Store(w)
			} else {
				w.noteUndone(s, r)
				s.receive(r, src)
			}
			if !slices.Contains(w.filling, s) {
				s.copying, w.filling = s.copying+1, append(w.filling, s)
			}
		})
	})
}

// noteUndone finds the writes of kernels that an upload to r is about to replace by older data.
// A program may do that on purpose, to start afresh.
func (w *watcher) noteUndone(s *shadow, r span) {
	if s.writer.Load() == nil || s.copying != 0 || same(s.dev, s.seen, r) {
		return
	}
	var undone span
	s.refresh(r)
	s.eachNewer(r, func(i uintptr) {
		// The host may have changed a number and left some of its bytes as they were.
		if s.union(s.offsets(around(uintptr(s.Host)+i, raw.Word), uintptr(s.Host)))&stale == 0 {
			undone = undone.join(span{i, i + 1})
		}
	})
	the.record(undoneWrite, w, s, undone)
}

// receive records that src is about to replace the device's bytes at r.
func (s *shadow) receive(r span, src []byte) {
	s.idle = nowhere
	if bytes.Equal(src, part(s.host, r)) { // Mostly they are the same memory, and then this is quick.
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
		case s.Lasting && s.At(i).Layout.IsPlain(): // It starts from its declared value.
			s.set(word, stale)
		case s.union(word)&(moved|stale) != 0 && bytes.Equal(sent, part(s.dev, word)) && s.isReference(i): // An update keeps the old one.
		default:
			s.set(word, foreign)
		}
		i = word.end
	}
}

// A fetch is a copy back that may not have reached the host yet. If it goes through an image,
// only some of its bytes ever will.
type fetch struct {
	from *shadow
	span
	isDirect bool
}

// download comes before the copy. s is the shadow of its source, or nil.
func (w *watcher) download(e *observe.Event, s *shadow) {
	c := &the
	eachRow(e, func(addresses span, dst []byte) {
		// To all but the entry that it comes from, this is a write of the host's.
		written := span{raw.Address(dst), raw.Address(dst) + uintptr(len(dst))}
		isDirect := s != nil && written.begin-uintptr(s.Host) == addresses.begin-uintptr(s.Device)
		isOwn := s != nil && s.host != nil && (w.verb != observe.Copy || isDirect)
		c.eachOnHost(written, func(other *shadow, r span) {
			if (other != s || !isOwn) && other.copying == 0 {
				other.refresh(r)
				other.hostWrites(r)
			}
		})
		if s == nil {
			return
		}
		r := s.offsets(addresses, uintptr(s.Device))
		if s.copying == 0 || len(w.fetches) != 0 {
			s.refresh(r)
		}
		if isOwn {
			s.copying++
			w.fetches = append(w.fetches, fetch{s, r, isDirect})
		} else if s.union(r)&unset != 0 {
			c.record(unwrittenCopy, w, s, s.fields(r, func(i uintptr) bool { return s.states[i] == unset }))
		}
	})
}

// settle finds out what the copies back have done to the host: all of them, or those that have
// gone straight there. The sooner the better, as another kernel may be waiting for the entry.
func (w *watcher) settle(all bool) {
	first := len(w.fetches)
	for first > 0 && (all || w.fetches[first-1].isDirect) {
		first--
	}
	for _, f := range w.fetches[first:] {
		s := f.from
		var overwritten, unwritten span
		for b := range s.blocks(f.span) {
			o, u := s.arrive(b)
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
		the.record(overwrittenWrite, w, s, overwritten)
		if !unwritten.isEmpty() {
			s.fetcher = w
			the.record(unwrittenCopy, w, s, unwritten)
		}
	}
	if first < len(w.fetches) {
		w.fetches = slices.Delete(w.fetches, first, len(w.fetches))
		flush()
	}
}

// arrive is settle for one block. It returns where the host's own changes have been undone,
// and where it has been given what nobody wrote.
//
//go:norace
func (s *shadow) arrive(r span) (overwritten, unwritten span) {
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
		s.seen[i], s.states[i] = s.dev[i], current
		if st&(unset|garbage) != 0 && !s.isPadding(i) {
			s.setByte(i, garbage)
			unwritten = unwritten.join(span{i, i + 1})
		}
	}
	return overwritten, unwritten
}

func (s *shadow) isPadding(i uintptr) bool   { return s.At(i).IsPadding(s.Origin() + i) }
func (s *shadow) isReference(i uintptr) bool { return s.At(i).IsReference(s.Origin() + i) }

// fields returns the offsets from the first to the last byte in r that is chosen, and no padding.
func (s *shadow) fields(r span, chosen func(i uintptr) bool) span {
	for r.begin < r.end && (!chosen(r.begin) || s.isPadding(r.begin)) {
		r.begin++
	}
	for r.begin < r.end && (!chosen(r.end-1) || s.isPadding(r.end-1)) {
		r.end--
	}
	return r
}
