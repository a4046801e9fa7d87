//go:build linux

package oracle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// A pair is two device addresses that stand for the same thing.
type pair struct{ ours, llvm uintptr }

func (p pair) plus(n int) pair { return pair{p.ours + uintptr(n), p.llvm + uintptr(n)} }

// An entry is a mapping on which the runtimes have agreed.
type entry struct {
	span
	base          int
	dynamic, hold int
	device        pair
	attached      map[int]pair // the values of the pointers that LLVM has attached, by offset
	fresh         bool         // the current operation makes it
}

func (e *entry) at(offset int) pair { return e.device.plus(offset - e.lo) }

// bytes returns the device's copies of a part of e.
func (e *entry) bytes(s span) (ours, llvm []byte) {
	p := e.at(s.lo)
	return raw.Bytes(p.ours, uintptr(s.size())), raw.Bytes(p.llvm, uintptr(s.size()))
}

func (e *entry) attachedIn(s span) bool {
	for slot := range e.attached {
		if s.overlaps(span{slot, slot + word}) {
			return true
		}
	}
	return false
}

// translates reports whether p is where the runtimes put one host address, going by e.
func (e *entry) translates(p pair) bool { return p.ours-e.device.ours == p.llvm-e.device.llvm }

// A table is a device's entries, in order.
type table []*entry

// meeting returns the lowest entry that overlaps s. An empty s also meets the next
// entry up if it lies at or above that one's base.
func (t table) meeting(s span) *entry {
	for _, e := range t {
		if e.hi > s.lo {
			if e.lo < s.hi || s.size() == 0 && e.base <= s.lo {
				return e
			}
			break
		}
	}
	return nil
}

// holding is meeting for an entry that s fits into.
func (t table) holding(s span) *entry {
	if e := t.meeting(s); e != nil && (s.size() == 0 || e.contains(s)) {
		return e
	}
	return nil
}

// compare checks that both runtimes have the same tables and the same bytes on the
// devices, and notes the tables.
func (m *match) compare() error {
	for d, r := range m.llvm.report() {
		var ours []row
		for _, e := range m.ours[d].Mappings() {
			row := row{e.Host, uintptr(e.Device), e.Size, int(e.Dynamic), int(e.Hold)}
			if e.Infinite {
				row.dynamic = infinite
			}
			ours = append(ours, row)
		}
		if !slices.EqualFunc(ours, r.table, func(a, b row) bool { a.device = b.device; return a == b }) {
			return differ("tables", "%s has here %s, and in LLVM %s", sideNames[d], m.describe(ours), m.describe(r.table))
		}
		if err := m.noteTable(side(d), ours, r); err != nil {
			return err
		}
		for _, e := range m.tables[d] {
			if err := m.compareBytes(side(d), e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *match) describe(rows []row) string {
	var parts []string
	for _, r := range rows {
		lo := m.mem.offset(r.host)
		text := fmt.Sprintf("(%v dynamic=%d hold=%d)", span{lo, lo + int(r.size)}, r.dynamic, r.hold)
		parts = append(parts, strings.Replace(text, "=-1", "=INF", 1))
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, " ")
}

func (m *match) noteTable(d side, ours []row, r report) error {
	var next table
	for i, row := range r.table {
		lo, device := m.mem.offset(row.host), pair{ours[i].device, row.device}
		e := m.tables[d].meeting(span{lo, lo + 1})
		if e == nil {
			e = &entry{span: span{lo, lo + int(row.size)}, base: lo, device: device, attached: map[int]pair{}, fresh: true}
			if base, ok := r.bases[row.host]; ok {
				e.base = m.mem.offset(base)
			}
		} else {
			e.fresh = false
			if e.device != device {
				return differ("addresses", "the copy of %v on %s has moved", e.span, sideNames[d])
			}
		}
		e.dynamic, e.hold = row.dynamic, row.hold
		m.noteUploads(e, r.uploads)
		next = append(next, e)
	}
	m.tables[d] = next
	return nil
}

// noteUploads finds the pointers that LLVM has attached, whose values do not come from
// the arena. The bytes of a new entry that nothing has written are undefined, so they
// are given the same values in both runtimes.
func (m *match) noteUploads(e *entry, uploads []upload) {
	var written []span
	for _, a := range m.defined {
		written = append(written, a.span)
	}
	for _, u := range uploads {
		lo := e.lo + int(u.device-e.device.llvm)
		s := span{lo, lo + int(u.size)}
		if !e.overlaps(s) {
			continue
		}
		written = append(written, s)
		if _, known := e.attached[lo]; !known && uintptr(m.mem.offset(u.host)) >= uintptr(len(m.mem)) {
			e.attached[lo] = pair{}
		}
	}
	if e.fresh {
		m.scribble(e, e.span, written)
	}
}

// scribble writes the same random bytes to both copies of s, around the spared ranges.
func (m *match) scribble(e *entry, s span, spared []span) {
	slices.SortFunc(spared, func(a, b span) int { return a.lo - b.lo })
	for _, next := range append(spared, span{s.hi, s.hi}) {
		if gap := (span{s.lo, min(next.lo, s.hi)}); gap.size() > 0 {
			ours, llvm := e.bytes(gap)
			m.noise.Read(ours)
			copy(llvm, ours)
		}
		s.lo = max(s.lo, next.hi)
	}
}

func (m *match) compareBytes(d side, e *entry) error {
	ours, llvm := e.bytes(e.span)
	if len(e.attached) != 0 {
		ours = bytes.Clone(ours)
	}
	for slot, old := range e.attached {
		i := slot - e.lo
		now := pair{uintptr(binary.NativeEndian.Uint64(ours[i:])), uintptr(binary.NativeEndian.Uint64(llvm[i:]))}
		if now != old && now != (pair{}) && !slices.ContainsFunc(m.tables[d], func(e *entry) bool { return e.translates(now) }) {
			return differ("attached pointers", "the one at %d on %s points at different things", slot, sideNames[d])
		}
		e.attached[slot] = now
		copy(ours[i:i+word], llvm[i:])
	}
	if s, same := mismatch(ours, llvm); !same {
		return differ("device bytes", "they differ within %v on %s", span{e.lo + s.lo, e.lo + s.hi}, sideNames[d])
	}
	return nil
}

// mismatch returns the words from the first in which a and b differ to the last.
func mismatch(a, b []byte) (s span, same bool) {
	if bytes.Equal(a, b) {
		return s, true
	}
	s.hi = len(a)
	for a[s.lo] == b[s.lo] {
		s.lo++
	}
	for a[s.hi-1] == b[s.hi-1] {
		s.hi--
	}
	return span{s.lo &^ (word - 1), min(len(a), (s.hi+word-1)&^(word-1))}, false
}
