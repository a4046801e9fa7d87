package check

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A state says how the host's and the device's copies of one byte relate. States are bit flags, so
// that those of many bytes can be ORed together. The type is byte, so that package bytes can search
// them.
type state = byte

const (
	// current means that the device has the latest value. The host has it too, unless a kernel has
	// changed it.
	current state = 0
	// stale means that the host has written the byte since it was copied to the device.
	stale state = 1 << (iota - 1)
	// unset means that nothing has written the byte on the device. garbage means that it has been
	// copied back in that state.
	unset
	garbage
	// unknown means that code which is not instrumented may have written the byte.
	unknown
	// foreign means that the two copies were never equal, because the byte is part of a reference
	// or of a field that stays on the host. moved means that the host has changed such a byte
	// since.
	foreign
	moved
	// lost means that a kernel wrote the byte, which was then unmapped without a copy back.
	lost
)

// poison is the pattern that fills new device memory. It is a NaN as a float32 and as a float64.
var poison = [4]byte{0xc3, 0xa5, 0xf7, 0x7f}

// A shadow is the checker's record of one entry. It may outlive the entry as a ghost, which has
// only the host's side, and as a tombstone, which has only the device's.
type shadow struct {
	*observe.Entry
	on        *observe.Device
	host, dev []byte  // host is nil for an allocation; dev is nil once the entry is removed
	seen      []byte  // the host's bytes when they were last looked at
	states    []state // nil for a tombstone, and for an entry that is not tracked
	kinds     state   // a superset of the states that occur in states

	made, ended  place
	createdAt    uint64 // checker.kernelsBegun when the entry was made
	mapping      *mappingLine
	writer       atomic.Pointer[watcher] // the last kernel known to have written it
	fetcher      *watcher                // the last construct that copied garbage back
	skippedCopy  report.Line             // a clause that skipped its copy though the host had changed the data
	copying      int                     // transfers under way
	unknownSince uintptr                 // one more than the epoch of the last markUnknown
}

// A place is the kind and the source line of a construct that has made or removed an entry.
type place struct {
	operation observe.Operation
	line      report.Line
}

// A mappingLine is shared by all entries that one source line has made.
type mappingLine struct {
	// slowChecks counts harmless accesses to lines in which other accesses would matter. Up to
	// maxSlowChecks of them are examined one by one. After that, only the first access to each line
	// in each kernel is. Index 1 is a separate count for stale data, so that a program's scratch
	// data cannot use up its budget.
	slowChecks [2]int
}

const (
	maxSlowChecks = 1 << 18
	// neighbourCost is how much an access counts if it is not to the entry, but only near it.
	neighbourCost = 64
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

// startTracking initialises the shadow of a new entry, and fills its device memory with poison.
//
//go:norace
func (s *shadow) startTracking() {
	s.dev = raw.Bytes(s.Device, s.Size)
	s.states = make([]state, s.Size)
	s.kinds = unset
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

// union returns the OR of the states of the bytes r.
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

// allAre reports whether all the bytes r have the state st.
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

func (s *shadow) setByte(i uintptr, st state) {
	s.states[i] = st
	s.kinds |= st
}

// blocks splits r at the line boundaries of the device's memory. Most blocks can be handled as a
// whole.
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

// refresh updates the states of the bytes r for writes that have gone unseen. It takes the device's
// writes first. A kernel refreshes what it is about to write, so a host write that is still
// unnoticed must be the later one.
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

// noticeDevice finds the poison that kernels have overwritten. It compares whole 4-byte words,
// because a single byte may well be written with the value of its poison.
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

// noticeHost finds the bytes that the host has changed since they were last seen.
//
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

// hostWrites records a write by the host to the bytes r.
func (s *shadow) hostWrites(r span) {
	if s.union(r)&(unset|garbage|foreign|moved) == 0 {
		s.set(r, stale)
		return
	}
	for i := r.begin; i < r.end; i++ {
		s.setByte(i, afterHostWrite(s.states[i]))
	}
}

// deviceWrites records a write on the device to the bytes r.
func (s *shadow) deviceWrites(r span) { s.replace(r, stale|unset|garbage|unknown, current) }

// replace sets the state of the bytes in r that have one of states to by.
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

// doubtDevice marks as unknown the bytes whose state an unseen write by a kernel would change.
func (s *shadow) doubtDevice(r span) { s.replace(r, stale|unset|garbage, unknown) }

// doubtHost is like doubtDevice, for an unseen write by the host.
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

// mattersOnDevice reports whether a kernel's access to r could be a mistake, or change a state.
func (c *checker) mattersOnDevice(a *access, s *shadow, r span) bool {
	if s.states == nil {
		return s.isTombstone()
	}
	matters := stale | unset | garbage | moved
	if a.isWide() {
		matters = stale | garbage
	}
	if s.copying != 0 || s.union(r)&matters != 0 {
		return true
	}
	return s.host != nil && !(a.use == Reading && c.trusts(s)) && !same(s.host, s.seen, r)
}

// mattersOnHost is like mattersOnDevice, for an access by the host.
//
//go:norace
func (s *shadow) mattersOnHost(r span) bool {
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

func (s *shadow) isTombstone() bool { return s.states == nil && s.ended.operation != "" }
