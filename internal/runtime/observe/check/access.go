package check

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Use says whether an access reads, writes, or does both.
type Use uint8

const (
	Reading Use = 1 << iota
	Writing
)

// An access is a read or write by the program, of consecutive values of one type.
type access struct {
	span
	size, align uintptr // of the type; with an alignment of 0, each byte counts on its own
	use         Use
}

// isWide reports whether a only writes, and does so in whole 4-byte words. See [Writable].
func (a *access) isWide() bool { return a.use == Writing && a.align >= 4 }

// cache returns the cache for this kind of access.
func (a *access) cache() *Cache {
	switch {
	case a.use == Reading:
		return &Readable
	case a.isWide():
		return &Writable
	}
	return &Changeable
}

// Read, Write and Update check an access to one value whose line was not in the cache. shape is the
// value's size<<8 | alignment.
func Read(address, shape uintptr)   { miss(address, shape, Reading) }
func Write(address, shape uintptr)  { miss(address, shape, Writing) }
func Update(address, shape uintptr) { miss(address, shape, Reading|Writing) }

func miss(address, shape uintptr, use Use) {
	a := access{span{address, address + shape>>8}, shape >> 8, shape & 0xff, use}
	if !a.isEmpty() && !global.tryCache(&a) {
		global.examine(&a)
	}
}

// Span checks an access to n consecutive values of any size.
func Span(address, n, size, align uintptr, use Use) {
	a := access{span{address, address + n*size}, size, align, use}
	if a.isEmpty() || a.cache().holds(a.begin, a.end) {
		return
	}
	if !global.tryCache(&a) {
		global.examine(&a)
	}
}

// tryCache adds the lines of an access to its cache if no such access within them could matter, and
// reports whether it did. Otherwise the access must be examined.
func (c *checker) tryCache(a *access) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.cacheAround(a)
}

// cacheAround is tryCache with the lock held. After a success it also tries the whole surrounding
// chunk.
func (c *checker) cacheAround(a *access) bool {
	lines := around(a.begin, lineSize).join(around(a.end-1, lineSize))
	if !c.cacheLines(a, lines) {
		return false
	}
	c.cacheLines(a, lines.join(around(a.begin, chunkSize)))
	return true
}

// cacheLines adds the given lines to a's cache if no access like a within them could matter, and
// reports whether it did.
func (c *checker) cacheLines(a *access, lines span) bool {
	reach := span{lines.begin, lines.end + Small}
	shadowed, matters := false, false
	c.eachOnDevice(reach, func(s *shadow, r span) {
		shadowed = true
		matters = matters || c.mattersOnDevice(a, s, r)
		if !matters && a.use&Writing != 0 && s.deviceSpan().overlaps(a.span) {
			c.noteWriter(s)
		}
	})
	onHost := false
	c.eachOnHost(reach, func(s *shadow, r span) {
		onHost = true
		matters = matters || s.mattersOnHost(r)
	})
	if matters {
		return false
	}
	if shadowed || onHost {
		noteShadowed(lines)
	}
	if onHost && a.use&Writing != 0 {
		markDirty(reach)
	}
	a.cache().fill(lines)
	return true
}

// noteWriter records the running kernel as the latest writer of s.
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
		} else if w.Device == s.on && (found == nil || w.reachesAny && !found.reachesAny) {
			found = w
		}
	}
	return found
}

// examine checks an access byte by byte, and records what it does.
func (c *checker) examine(a *access) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isFirst := false
	c.eachOnDevice(a.span, func(s *shadow, r span) { isFirst = c.examineDevice(a, s, r) || isFirst })
	c.eachOnHost(a.span, func(s *shadow, r span) { isFirst = c.examineHost(a, s, r) || isFirst })
	if !isFirst && a.end-a.begin <= Small {
		c.cacheAfterExamine(a)
	}
}

// cacheAfterExamine tries to cache the line of an access that has been examined, so that later
// accesses to the line take the fast path. If the line still holds bytes that matter, it charges
// the access to a budget of slow checks (see mappingLine), and caches the line anyway once that is
// spent.
func (c *checker) cacheAfterExamine(a *access) {
	line := around(a.begin, lineSize)
	reach := span{line.begin, line.end + Small}
	withinBudget, live := false, false
	spend := func(s *shadow, r span) {
		spent := &s.mapping.slowChecks[0]
		switch {
		case s.states != nil && s.kinds&stale != 0 && s.union(r)&stale != 0:
			spent = &s.mapping.slowChecks[1]
		case !s.deviceSpan().overlaps(a.span) && !s.hostSpan().overlaps(a.span):
			*spent += neighbourCost - 1
		}
		*spent++
		withinBudget = withinBudget || *spent < maxSlowChecks || s.copying != 0
	}
	// Ghosts are not refreshed: the host memory beside the access may have been freed.
	refresh := func(s *shadow, r span) {
		if s.dev != nil && s.copying == 0 {
			s.refresh(r)
			live = true
		}
	}
	c.eachOnDevice(reach, refresh)
	c.eachOnHost(reach, refresh)
	if live && c.cacheLines(a, line) {
		chunk := around(a.begin, chunkSize)
		chunk.end += Small
		c.eachOnDevice(chunk, refresh)
		c.eachOnHost(chunk, refresh)
		c.cacheAround(a)
		return
	}
	c.eachOnDevice(reach, func(s *shadow, r span) {
		if c.mattersOnDevice(a, s, r) {
			spend(s, r)
		}
	})
	c.eachOnHost(reach, func(s *shadow, r span) {
		if s.mattersOnHost(r) {
			spend(s, r)
		}
	})
	if withinBudget {
		return
	}
	// From now on writes to the line go unseen, so the state of what they may touch is unknown.
	if a.use&Writing != 0 {
		c.eachOnDevice(reach, func(s *shadow, r span) {
			if s.states != nil {
				s.doubtDevice(r)
			}
		})
		c.eachOnHost(reach, (*shadow).doubtHost)
		markDirty(reach)
	}
	noteShadowed(line)
	a.cache().fill(line)
}

// examineDevice examines the part of an access that falls on the offsets r of a shadow's device
// memory. It reports whether the access belongs to the first occurrence of a finding.
//
//go:norace
func (c *checker) examineDevice(a *access, s *shadow, r span) (isFirst bool) {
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
		if found&moved != 0 && w.seesHostChanges(s) {
			isFirst = c.recordAccess(swappedReference, w, s, c.wrongReferences(s, r, a))
		}
		if found&stale != 0 && w.seesHostChanges(s) {
			k, wrong := staleRead, a.wrong(r, origin, s.isStale)
			// The host has changed a length, or changed a pointer to or from nil.
			if a.size <= 2*raw.Word && !wrong.isEmpty() && s.isReference(wrong.begin) {
				k = swappedReference
			}
			isFirst = c.recordAccess(k, w, s, wrong) || isFirst
		}
		if found&(unset|garbage) != 0 {
			isFirst = c.recordAccess(unwrittenRead, w, s, a.wrong(r, origin, func(i uintptr) bool { return s.states[i]&(unset|garbage) != 0 })) || isFirst
		}
	}
	if a.use&Writing != 0 {
		s.deviceWrites(r)
		c.noteWriter(s)
	}
	return isFirst
}

// isStale reports whether the host has given byte i a value that the device lacks.
//
//go:norace
func (s *shadow) isStale(i uintptr) bool { return s.states[i] == stale && s.seen[i] != s.dev[i] }

// isNewer reports whether a kernel has given byte i a value that the host lacks.
//
//go:norace
func (s *shadow) isNewer(i uintptr) bool {
	return s.states[i] == lost || s.dev != nil && s.states[i] == current && s.seen[i] != s.dev[i]
}

// examineHost is like examineDevice, for a shadow's host memory.
func (c *checker) examineHost(a *access, s *shadow, r span) (isFirst bool) {
	if s.copying != 0 {
		return false
	}
	s.refresh(r)
	if origin := uintptr(s.Host); a.use&Reading != 0 && s.mattersOnHost(r) {
		isFirst = c.recordAccess(staleHostRead, s.writer.Load(), s, a.wrong(r, origin, s.isNewer))
		isFirst = c.recordAccess(garbageRead, s.fetcher, s, a.wrong(r, origin, func(i uintptr) bool { return s.states[i] == garbage })) || isFirst
	}
	if a.use&Writing != 0 {
		s.hostWrites(r)
	}
	return isFirst
}

// wrong returns the offsets from the first to the last wrong value in r. A value is wrong only if
// each of its words has a byte for which bad is true. The rule is that strict because a struct is
// often copied whole for the sake of one field, and has padding.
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

// wrongReferences returns the offsets of the references in r that point to other data on the device
// than on the host. It ignores reads of whole structs, where the reference may not be the field
// that the program wants.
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

// leadsElsewhere reports whether the word at an offset is a reference that the host has reassigned,
// while on the device it still points to the copy of the old data.
func (c *checker) leadsElsewhere(s *shadow, offset uintptr) bool {
	word := span{offset, offset + raw.Word}
	if word.end > s.Size || s.union(word)&moved == 0 {
		return false
	}
	there := wordAt(s.dev, offset)
	to := c.at(rtl.Ptr(there))
	return to != nil && to.host != nil && uintptr(to.Host)+there-uintptr(to.Device) != wordAt(s.seen, offset)
}

// isReassigned reports whether the slice header at an offset means another slice on the host than
// on the device.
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

// lent holds hashes of the calls of Lend in this epoch, so that a repeated call is cheap.
var lent [1 << 10]atomic.Uintptr

// Lend records that memory has been passed to code that is not instrumented, which may write it
// unseen. deep says that the memory holds references, which that code may follow.
func Lend(address, size uintptr, deep bool) {
	const mix = 0x9e3779b1
	key := (address+size*mix)*mix + epoch.Load()
	if known := &lent[key>>12%uintptr(len(lent))]; known.Load() != key && size != 0 {
		global.lend(span{address, address + size}, deep)
		known.Store(key)
	}
}

func (c *checker) lend(addresses span, deep bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var reached *shadow
	c.eachOnDevice(addresses, func(s *shadow, _ span) {
		c.markUnknown(s)
		reached = s
	})
	if reached != nil && deep {
		c.markAllUnknown(reached)
	}
	c.eachOnHost(addresses, func(s *shadow, r span) {
		if s.copying == 0 {
			s.refresh(r)
			s.doubtHost(r)
		}
		markDirty(addresses)
	})
}

// markUnknown stops trusting the states of all of an entry's device memory. It takes the whole
// entry, so that it runs only once in each epoch.
func (c *checker) markUnknown(s *shadow) {
	if now := epoch.Load() + 1; s.states != nil && s.unknownSince != now {
		s.unknownSince = now
		if s.copying == 0 {
			s.refresh(s.whole())
		}
		s.doubtDevice(s.whole())
	}
}

// markAllUnknown calls markUnknown for every entry on the same device as like.
func (c *checker) markAllUnknown(like *shadow) {
	for it := range c.onDevice.All() {
		if it.Value.on == like.on {
			c.markUnknown(it.Value)
		}
	}
}

// A reassignedField is a mapped slice field that the host has changed, and whose slice a kernel is
// about to be given.
type reassignedField struct {
	in     *shadow
	offset uintptr
}

// Field is called with the host address of a slice field whose attached slice a kernel is about to
// be given. If the host has reassigned the field, the launch will report that.
func Field(address uintptr) {
	const maxSwaps = 64
	c := &global
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eachOnHost(span{address, address + 2*raw.Word}, func(s *shadow, r span) {
		if s.dev == nil || s.copying != 0 {
			return
		}
		s.refresh(r)
		if c.isReassigned(s, r.begin) && len(c.reassigned) < maxSwaps && !slices.Contains(c.reassigned, reassignedField{s, r.begin}) {
			c.reassigned = append(c.reassigned, reassignedField{s, r.begin})
		}
	})
}
