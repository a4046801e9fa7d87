package check

import (
	"sync"
	"sync/atomic"
)

const (
	// LineBits is how many bits of an address its line leaves out.
	LineBits = 9
	lineSize = 1 << LineBits
	// Small is the most bytes of an access that is looked up by its first alone. A line is
	// only cached if so many bytes after it could be too.
	Small = 64
	// chunkSize is how much is compared at a time.
	chunkSize = 16 * lineSize
	// cacheSize lines are 512 MiB. What a program never touches of a cache takes no memory.
	cacheSize = 1 << 20
)

// A Cache holds the numbers of lines, each in the place that its low bits say.
type Cache [cacheSize]uintptr

var (
	// Readable are the lines in which no read matters, and Changeable those in which no access does.
	Readable, Changeable Cache
	// Writable are those in which no write of whole words does. Such a write to memory that
	// has never been written shows by its value.
	Writable Cache
)

//go:norace
func (c *Cache) holds(begin, end uintptr) bool {
	for line := begin >> LineBits; line <= (end-1)>>LineBits; line++ {
		if c[line%cacheSize] != line {
			return false
		}
	}
	return true
}

//go:norace
func (c *Cache) fill(s span) {
	for line := s.begin >> LineBits; line < s.end>>LineBits; line++ {
		c[line%cacheSize] = line
	}
}

// evict takes out every line in which an access could touch s.
//
//go:norace
func evict(s span) {
	first, last := (s.begin-min(s.begin, Small))>>LineBits, (s.end-1)>>LineBits
	for line := first; line <= min(last, first+cacheSize); line++ {
		// Reading first leaves the untouched parts of the caches without memory.
		if i := line % cacheSize; Readable[i]|Changeable[i]|Writable[i] != 0 {
			Readable[i], Changeable[i], Writable[i] = 0, 0, 0
		}
	}
}

// A span is the addresses, or the offsets into an entry, from begin up to end.
type span struct{ begin, end uintptr }

func (s span) isEmpty() bool        { return s.begin >= s.end }
func (s span) clip(to span) span    { return span{max(s.begin, to.begin), min(s.end, to.end)} }
func (s span) overlaps(o span) bool { return !s.clip(o).isEmpty() }

func (s span) join(o span) span {
	if s.isEmpty() {
		return o
	}
	return span{min(s.begin, o.begin), max(s.end, o.end)}
}

// around returns the aligned block of a size that holds an address.
func around(address, size uintptr) span {
	begin := address &^ (size - 1)
	return span{begin, begin + size}
}

// vouched lists the cached lines that have a shadow. The others stay true until one is made.
var vouched struct {
	sync.Mutex
	spans []span
}

// era counts the times that the caches were emptied.
var era atomic.Uintptr

func vouch(s span) {
	vouched.Lock()
	defer vouched.Unlock()
	if len(vouched.spans) == cacheSize/4 {
		evictVouched()
	}
	vouched.spans = append(vouched.spans, s)
}

// flush needs the checker's lock, exclusively.
func flush() {
	vouched.Lock()
	defer vouched.Unlock()
	evictVouched()
	era.Add(1)
}

func evictVouched() {
	for _, s := range vouched.spans {
		evict(s)
	}
	vouched.spans = vouched.spans[:0]
}
