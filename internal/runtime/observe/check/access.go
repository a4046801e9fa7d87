package check

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Use is what an access does.
type Use uint8

const (
	Reading Use = 1 << iota
	Writing
)

// An access is to values of one type, which lie side by side.
type access struct {
	span
	size, align uintptr // of the type; with an alignment of 0, each byte counts on its own
	use         Use
}

// isWide reports whether it belongs in [Writable].
func (a *access) isWide() bool { return a.use == Writing && a.align >= 4 }

func (a *access) cache() *Cache {
	switch {
	case a.use == Reading:
		return &Readable
	case a.isWide():
		return &Writable
	}
	return &Changeable
}

// Read, Write and Update are for a value that has missed a cache. Its shape is size<<8 | alignment.
func Read(address, shape uintptr)   { miss(address, shape, Reading) }
func Write(address, shape uintptr)  { miss(address, shape, Writing) }
func Update(address, shape uintptr) { miss(address, shape, Reading|Writing) }

func miss(address, shape uintptr, use Use) {
	a := access{span{address, address + shape>>8}, shape >> 8, shape & 0xff, use}
	if !a.isEmpty() && !the.admit(&a) {
		the.examine(&a)
	}
}

// Span is for n values of any size.
func Span(address, n, size, align uintptr, use Use) {
	a := access{span{address, address + n*size}, size, align, use}
	if a.isEmpty() || a.cache().holds(a.begin, a.end) {
		return
	}
	if !the.admit(&a) {
		the.examine(&a)
	}
}

// admit caches the lines of an access, and reports true, if nothing in them needs a closer look.
func (c *checker) admit(a *access) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.cacheAround(a)
}

// cacheAround is admit, with the lock held.
func (c *checker) cacheAround(a *access) bool {
	lines := around(a.begin, lineSize).join(around(a.end-1, lineSize))
	if !c.cache(a, lines) {
		return false
	}
	c.cache(a, lines.join(around(a.begin, chunkSize)))
	return true
}

func (c *checker) cache(a *access, lines span) bool {
	reach, shadowed, troubled := span{lines.begin, lines.end + Small}, false, false
	c.eachOnDevice(reach, func(s *shadow, r span) {
		shadowed = true
		troubled = troubled || c.troublesDevice(a, s, r)
		if !troubled && a.use&Writing != 0 && s.deviceSpan().overlaps(a.span) {
			c.noteWriter(s)
		}
	})
	onHost := false
	c.eachOnHost(reach, func(s *shadow, r span) { onHost, troubled = true, troubled || s.troublesHost(r) })
	if troubled {
		return false
	}
	if shadowed || onHost {
		vouch(lines)
	}
	if onHost && a.use&Writing != 0 {
		stir(reach)
	}
	a.cache().fill(lines)
	return true
}

func (c *checker) noteWriter(s *shadow) {
	if w := c.kernelOn(s); w != nil && s.writer.Load() != w {
		s.writer.Store(w)
	}
}

// kernelOn returns the running kernel that is most likely to be using s, or nil.
func (c *checker) kernelOn(s *shadow) (found *watcher) {
	for _, w := range slices.Backward(c.running) {
		if w.Device == s.on && slices.Contains(w.given, s) {
			return w
		} else if w.Device == s.on && (found == nil || w.roams && !found.roams) {
			found = w
		}
	}
	return found
}

// examine checks an access byte by byte, and records what it does.
func (c *checker) examine(a *access) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isNews := false
	c.eachOnDevice(a.span, func(s *shadow, r span) { isNews = c.onDeviceSide(a, s, r) || isNews })
	c.eachOnHost(a.span, func(s *shadow, r span) { isNews = c.onHostSide(a, s, r) || isNews })
	if !isNews && a.end-a.begin <= Small {
		c.hasten(a)
	}
}

// hasten tries to spare the next access to the same line the slow way.
func (c *checker) hasten(a *access) {
	line := around(a.begin, lineSize)
	reach, patient, live := span{line.begin, line.end + Small}, false, false
	spend := func(s *shadow, r span) {
		spent := &s.mapping.spent[0]
		switch {
		case s.states != nil && s.kinds&stale != 0 && s.union(r)&stale != 0:
			spent = &s.mapping.spent[1]
		case !s.deviceSpan().overlaps(a.span) && !s.hostSpan().overlaps(a.span):
			*spent += neighbourly - 1
		}
		*spent++
		patient = patient || *spent < patience || s.copying != 0
	}
	// Ghosts are left as they are: the memory beside an access may be theirs no more.
	refresh := func(s *shadow, r span) {
		if s.dev != nil && s.copying == 0 {
			s.refresh(r)
			live = true
		}
	}
	c.eachOnDevice(reach, refresh)
	c.eachOnHost(reach, refresh)
	if live && c.cache(a, line) {
		chunk := around(a.begin, chunkSize)
		chunk.end += Small
		c.eachOnDevice(chunk, refresh)
		c.eachOnHost(chunk, refresh)
		c.cacheAround(a)
		return
	}
	c.eachOnDevice(reach, func(s *shadow, r span) {
		if c.troublesDevice(a, s, r) {
			spend(s, r)
		}
	})
	c.eachOnHost(reach, func(s *shadow, r span) {
		if s.troublesHost(r) {
			spend(s, r)
		}
	})
	if patient {
		return
	}
	if a.use&Writing != 0 { // From here on writes go unseen, so nothing can be said of what they may touch.
		c.eachOnDevice(reach, func(s *shadow, r span) {
			if s.states != nil {
				s.doubtDevice(r)
			}
		})
		c.eachOnHost(reach, (*shadow).doubtHost)
		stir(reach)
	}
	vouch(line)
	a.cache().fill(line)
}

// onDeviceSide is examine for the offsets r of one shadow. It reports whether it has found
// something for the first time.
//
//go:norace
func (c *checker) onDeviceSide(a *access, s *shadow, r span) (isNews bool) {
	switch {
	case s.isTombstone():
		return c.foundFreed(s, r)
	case s.states == nil:
		return false
	case s.copying != 0:
		if a.use&Writing != 0 {
			s.doubtDevice(r)
		}
		return false
	}
	s.refresh(r)
	if found := s.union(r); a.use&Reading != 0 && found&(stale|unset|garbage|moved) != 0 {
		origin, w := uintptr(s.Device), c.kernelOn(s)
		if found&moved != 0 && w.minds(s) {
			isNews = c.found(swappedReference, w, s, c.wrongReferences(s, r, a))
		}
		if found&stale != 0 && w.minds(s) {
			k, wrong := staleRead, a.wrong(r, origin, s.isStale)
			if a.size <= 2*raw.Word && !wrong.isEmpty() && s.isReference(wrong.begin) { // A length has changed, or a nil.
				k = swappedReference
			}
			isNews = c.found(k, w, s, wrong) || isNews
		}
		if found&(unset|garbage) != 0 {
			isNews = c.found(unwrittenRead, w, s, a.wrong(r, origin, func(i uintptr) bool { return s.states[i]&(unset|garbage) != 0 })) || isNews
		}
	}
	if a.use&Writing != 0 {
		s.deviceWrites(r)
		c.noteWriter(s)
	}
	return isNews
}

//go:norace
func (s *shadow) isStale(i uintptr) bool { return s.states[i] == stale && s.seen[i] != s.dev[i] }

//go:norace
func (s *shadow) isNewer(i uintptr) bool {
	return s.states[i] == lost || s.dev != nil && s.states[i] == current && s.seen[i] != s.dev[i]
}

func (c *checker) onHostSide(a *access, s *shadow, r span) (isNews bool) {
	if s.copying != 0 {
		return false
	}
	s.refresh(r)
	if origin := uintptr(s.Host); a.use&Reading != 0 && s.troublesHost(r) {
		isNews = c.found(staleHostRead, s.writer.Load(), s, a.wrong(r, origin, s.isNewer))
		isNews = c.found(garbageRead, s.fetcher, s, a.wrong(r, origin, func(i uintptr) bool { return s.states[i] == garbage })) || isNews
	}
	if a.use&Writing != 0 {
		s.hostWrites(r)
	}
	return isNews
}

// wrong returns the offsets from the first to the last value in r that is wrong. A struct is
// often copied for the sake of one field, and has padding. So a value counts only if each of
// its words has a bad byte.
func (a *access) wrong(r span, origin uintptr, bad func(offset uintptr) bool) (all span) {
	word := a.align
	if word == 0 {
		word = a.size
	}
	first := r.begin + (a.size-(origin+r.begin-a.begin)%a.size)%a.size
	for value := first; value+a.size <= r.end; value += a.size {
		isWrong := true
		for w := value; isWrong && w < value+a.size; w += word {
			isWrong = false
			for i := w; !isWrong && i < w+word; i++ {
				isWrong = bad(i)
			}
		}
		if isWrong {
			all = all.join(span{value, value + a.size})
		}
	}
	return all
}

// wrongReferences returns the offsets of the references in r that lead elsewhere than the host's.
// Of a struct, nobody can say whether the reference is what it is read for.
func (c *checker) wrongReferences(s *shadow, r span, a *access) (all span) {
	if a.size > 2*raw.Word || a.size == 2*raw.Word && a.align != 0 {
		return span{}
	}
	for i := r.begin; i+raw.Word <= r.end; i += a.size {
		if c.leadsElsewhere(s, i) {
			all = all.join(span{i, i + raw.Word})
		}
	}
	return all
}

// leadsElsewhere reports whether the word at an offset is a reference that the host has
// changed, and that still leads to the device's copy of other memory.
func (c *checker) leadsElsewhere(s *shadow, offset uintptr) bool {
	word := span{offset, offset + raw.Word}
	if word.end > s.Size || s.union(word)&moved == 0 {
		return false
	}
	there := wordAt(s.dev, offset)
	to := c.at(rtl.Ptr(there))
	return to != nil && to.host != nil && uintptr(to.Host)+there-uintptr(to.Device) != wordAt(s.seen, offset)
}

// isReassigned reports whether the host's slice at an offset is no longer the device's.
func (c *checker) isReassigned(s *shadow, offset uintptr) bool {
	for i := offset; i < min(offset+2*raw.Word, s.Size); i++ {
		if s.isStale(i) {
			return true
		}
	}
	return c.leadsElsewhere(s, offset)
}

func wordAt(b []byte, offset uintptr) (word uintptr) {
	raw.CopyUnseen(raw.View(unsafe.Pointer(&word), raw.Word), b[offset:][:raw.Word])
	return word
}

// lent remembers the calls of Lend in this era, by a hash.
var lent [1 << 10]atomic.Uintptr

// Lend is for memory that code without checks may write. deep says that it holds references.
func Lend(address, size uintptr, deep bool) {
	const mix = 0x9e3779b1
	key := (address+size*mix)*mix + era.Load()
	if known := &lent[key>>12%uintptr(len(lent))]; known.Load() != key && size != 0 {
		the.lend(span{address, address + size}, deep)
		known.Store(key)
	}
}

func (c *checker) lend(addresses span, deep bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var reached *shadow
	c.eachOnDevice(addresses, func(s *shadow, _ span) {
		c.giveUp(s)
		reached = s
	})
	if reached != nil && deep {
		c.giveUpAll(reached)
	}
	c.eachOnHost(addresses, func(s *shadow, r span) {
		if s.copying == 0 {
			s.refresh(r)
			s.doubtHost(r)
		}
		stir(addresses)
	})
}

// giveUp doubts all of an entry, so that it need be done only once for a kernel.
func (c *checker) giveUp(s *shadow) {
	if now := era.Load() + 1; s.states != nil && s.lentIn != now {
		s.lentIn = now
		if s.copying == 0 {
			s.refresh(s.whole())
		}
		s.doubtDevice(s.whole())
	}
}

// giveUpAll is giveUp for every entry on the device of one.
func (c *checker) giveUpAll(like *shadow) {
	for it := range c.onDevice.All() {
		if it.Value.on == like.on {
			c.giveUp(it.Value)
		}
	}
}

// A swap is a mapped field whose slice a kernel is about to get, and that the host has changed.
type swap struct {
	in     *shadow
	offset uintptr
}

// Field is for the host's address of such a field, changed or not.
func Field(address uintptr) {
	const maxSwaps = 64
	c := &the
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eachOnHost(span{address, address + 2*raw.Word}, func(s *shadow, r span) {
		if s.dev == nil || s.copying != 0 {
			return
		}
		s.refresh(r)
		if c.isReassigned(s, r.begin) && len(c.swapped) < maxSwaps && !slices.Contains(c.swapped, swap{s, r.begin}) {
			c.swapped = append(c.swapped, swap{s, r.begin})
		}
	})
}
