package check

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A state says how a byte's two copies stand to each other. States are bits, so that those
// of many bytes can be joined, and bytes, so that package bytes can search them.
type state = byte

const (
	// current is the device's value, which the host has unless a kernel has changed it.
	current state = 0
	// stale has been written by the host since.
	stale state = 1 << (iota - 1)
	// unset has never been written on the device, and garbage has been copied back like that.
	unset
	garbage
	// unknown may have been written by code that has no checks.
	unknown
	// foreign was never the same on both sides, being a reference or staying on the host.
	// moved has been changed by the host since.
	foreign
	moved
	// lost was written by a kernel, and unmapped without a copy back.
	lost
)

// poison is what device memory starts as. It is a NaN as a float32 and as a float64.
var poison = [4]byte{0xc3, 0xa5, 0xf7, 0x7f}

// A shadow is what is known of one entry. It may outlive that as a ghost, which has only the
// host's side, and as a tombstone, which has only the device's.
type shadow struct {
	*observe.Entry
	on        *observe.Device
	host, dev []byte  // host is nil for an allocation, and dev once the entry has gone
	seen      []byte  // the host's bytes when they were last looked at
	states    []state // nil for a tombstone, and for an entry that is not followed
	kinds     state   // every state that a byte may have

	made, ended place
	born        uint64 // after so many kernels
	mapping     *mappingLine
	writer      atomic.Pointer[watcher] // the last kernel known to have written it
	fetcher     *watcher                // the last construct that copied garbage back
	idle        report.Line             // of a clause that copied nothing, though the host had changed it
	copying     int                     // transfers under way
	lentIn      uintptr                 // the era in which it was last given up on
}

// A place is a construct that has made or ended an entry.
type place struct {
	verb observe.Verb
	line report.Line
}

// A mappingLine is what the entries from one line share.
type mappingLine struct {
	// Accesses that are harmless, in lines where others would not be, are looked at one by one
	// until there have been this many. Then only the first in each line and kernel is. Stale
	// data has its own count, which a program's scratch cannot use up.
	spent [2]int
}

const (
	patience = 1 << 18
	// neighbourly is what an access counts for that is not even to the entry.
	neighbourly = 64
)

func (s *shadow) hostSpan() span   { return span{uintptr(s.Host), uintptr(s.Host) + s.Size} }
func (s *shadow) deviceSpan() span { return span{uintptr(s.Device), uintptr(s.Device) + s.Size} }
func (s *shadow) whole() span      { return span{0, s.Size} }

// offsets returns the part of the addresses that lies in the entry, which starts at origin.
func (s *shadow) offsets(addresses span, origin uintptr) span {
	in := addresses.clip(span{origin, origin + s.Size})
	if in.isEmpty() {
		return span{}
	}
	return span{in.begin - origin, in.end - origin}
}

func part(b []byte, s span) []byte { return b[s.begin:s.end] }

func same(a, b []byte, s span) bool { return raw.EqualUnseen(part(a, s), part(b, s)) }

// follow starts the shadow of an entry whose memory holds nothing yet.
//
//go:norace
func (s *shadow) follow() {
	s.dev, s.states, s.kinds = raw.Bytes(s.Device, s.Size), make([]state, s.Size), unset
	raw.Fill(s.states, unset)
	done := min(len(s.dev), len(poison))
	for i := range done {
		s.dev[i] = s.poisonAt(uintptr(i))
	}
	for done < len(s.dev) {
		done += copy(s.dev[done:], s.dev[:done])
	}
	if s.Host != nil {
		s.host = raw.View(s.Host, s.Size)
		s.seen = make([]byte, s.Size)
		raw.CopyUnseen(s.seen, s.host)
	}
}

func (s *shadow) poisonAt(i uintptr) byte { return poison[(uintptr(s.Device)+i)%4] }

// union returns the states of some bytes, joined.
func (s *shadow) union(r span) state {
	states := part(s.states, r)
	if s.kinds == current || len(states) == 0 {
		return current
	}
	if bytes.Equal(states[1:], states[:len(states)-1]) {
		return states[0]
	}
	var all uint64
	for ; len(states) >= 8; states = states[8:] {
		all |= binary.LittleEndian.Uint64(states)
	}
	for _, st := range states {
		all |= uint64(st)
	}
	all |= all >> 32
	all |= all >> 16
	return state(all | all>>8)
}

// allAre reports whether some bytes have the one state.
func (s *shadow) allAre(r span, st state) bool {
	return bytes.Count(part(s.states, r), []byte{st}) == int(r.end-r.begin)
}

func (s *shadow) set(r span, st state) {
	raw.Fill(part(s.states, r), st)
	s.kinds |= st
	if r == s.whole() {
		s.kinds = st
	}
}

func (s *shadow) setByte(i uintptr, st state) { s.states[i], s.kinds = st, s.kinds|st }

// blocks yields r in pieces, most of which can be dealt with as a whole. They end where the
// device's lines do.
func (s *shadow) blocks(r span) func(yield func(span) bool) {
	return func(yield func(span) bool) {
		for r.begin < r.end {
			end := min(r.end, r.begin+lineSize-(uintptr(s.Device)+r.begin)%lineSize)
			if !yield(span{r.begin, end}) {
				return
			}
			r.begin = end
		}
	}
}

// refresh takes note of the writes that have gone unseen. The device's come first: a kernel
// refreshes what it is about to write, so a change of the host's that is still unnoticed is later.
func (s *shadow) refresh(r span) {
	if s.dev != nil && s.kinds&(unset|garbage) != 0 {
		for b := range s.blocks(r) {
			s.noticeDevice(b)
		}
	}
	if s.host != nil && !same(s.host, s.seen, r) {
		for b := range s.blocks(r) {
			if !same(s.host, s.seen, b) {
				s.noticeHost(b)
			}
		}
	}
}

// noticeDevice finds the poison that has been overwritten. A single byte may be written with
// the value that it had, so it goes by words.
//
//go:norace
func (s *shadow) noticeDevice(r span) {
	const blank = unset | garbage
	if s.union(r)&blank == 0 {
		return
	}
	if r.end-r.begin == lineSize && s.allAre(r, unset) {
		if dev := part(s.dev, r); !bytes.Contains(dev, poison[:]) {
			s.set(r, current)
			return
		} else if bytes.HasPrefix(dev, poison[:]) && bytes.Equal(dev[4:], dev[:len(dev)-4]) {
			return
		}
	}
	for i := r.begin; i < r.end; {
		if (uintptr(s.Device)+i)%4 == 0 && i+4 <= r.end {
			if states := [4]state(s.states[i:]); states == [4]state{} || [4]byte(s.dev[i:]) == poison {
				i += 4
				continue
			}
		}
		word := s.offsets(around(uintptr(s.Device)+i, 4), uintptr(s.Device))
		written := false
		for j := word.begin; j < word.end; j++ {
			written = written || s.states[j]&blank != 0 && s.dev[j] != s.poisonAt(j)
		}
		for j := word.begin; written && j < word.end; j++ {
			if s.states[j]&blank != 0 {
				s.states[j] = current
			}
		}
		i = word.end
	}
}

//go:norace
func (s *shadow) noticeHost(r span) {
	for i := r.begin; i < r.end; i++ {
		if b := s.host[i]; b != s.seen[i] {
			s.seen[i] = b
			s.setByte(i, afterHostWrite(s.states[i]))
		}
	}
}

func afterHostWrite(st state) state {
	switch st {
	case unset, garbage:
		return unset
	case foreign, moved:
		return moved
	}
	return stale
}

func (s *shadow) hostWrites(r span) {
	if s.union(r)&(unset|garbage|foreign|moved) == 0 {
		s.set(r, stale)
		return
	}
	for i := r.begin; i < r.end; i++ {
		s.setByte(i, afterHostWrite(s.states[i]))
	}
}

func (s *shadow) deviceWrites(r span) { s.replace(r, stale|unset|garbage|unknown, current) }

// replace gives the bytes that have one of some states another.
func (s *shadow) replace(r span, states, by state) {
	if s.kinds&states == 0 {
		return
	}
	for b := range s.blocks(r) {
		switch found := s.union(b); {
		case found&states == 0:
		case s.allAre(b, found):
			s.set(b, by)
		default:
			for i := b.begin; i < b.end; i++ {
				if s.states[i]&states != 0 {
					s.setByte(i, by)
				}
			}
		}
	}
}

// doubtDevice gives up on what a kernel may write unseen, and doubtHost on what the host may.
func (s *shadow) doubtDevice(r span) { s.replace(r, stale|unset|garbage, unknown) }

func (s *shadow) doubtHost(r span) {
	s.replace(r, lost, unknown)
	s.replace(r, garbage, unset)
	s.eachNewer(r, func(i uintptr) { s.setByte(i, unknown) })
}

// eachNewer calls f for the bytes that a kernel has changed since the host had them.
//
//go:norace
func (s *shadow) eachNewer(r span, f func(i uintptr)) {
	if s.dev == nil || same(s.dev, s.seen, r) {
		return
	}
	for b := range s.blocks(r) {
		if same(s.dev, s.seen, b) || bytes.IndexByte(part(s.states, b), current) < 0 {
			continue
		}
		for i := b.begin; i < b.end; i++ {
			if s.states[i] == current && s.dev[i] != s.seen[i] {
				f(i)
			}
		}
	}
}

// troublesDevice reports whether a kernel's access to r could matter.
func (c *checker) troublesDevice(a *access, s *shadow, r span) bool {
	if s.states == nil {
		return s.isTombstone()
	}
	matters := stale | unset | garbage | moved
	if a.isWide() {
		matters = stale | garbage
	}
	return s.copying != 0 || s.union(r)&matters != 0 || s.host != nil && !(a.use == Reading && c.trusts(s)) && !same(s.host, s.seen, r)
}

// troublesHost is the same for the host's accesses.
//
//go:norace
func (s *shadow) troublesHost(r span) bool {
	found := s.union(r)
	if s.copying != 0 || found&(garbage|lost) != 0 {
		return true
	}
	if s.dev == nil || same(s.dev, s.seen, r) || found&unset == 0 && bytes.IndexByte(part(s.states, r), current) < 0 {
		return false
	}
	for i := r.begin; i < r.end; i++ {
		if st := s.states[i]; st == current && s.dev[i] != s.seen[i] || st == unset && s.dev[i] != s.poisonAt(i) {
			return true
		}
	}
	return false
}

func (s *shadow) isTombstone() bool { return s.states == nil && s.ended.verb != "" }
