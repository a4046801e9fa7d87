package check

import (
	"sync"
	"sync/atomic"
)

const (
	// A line is an aligned block of 1<<LineBits bytes, the unit of the caches.
	LineBits = 9
	lineSize = 1 << LineBits
	// Small is the size of the largest access that is looked up by its first byte alone. To make
	// that safe, a line is cached only if the Small bytes after it could be cached too.
	Small = 64
	// A chunk is the larger block that a miss tries to compare and cache at once.
	chunkSize = 16 * lineSize
	// cacheSize lines cover 512 MiB. The pages of a cache that are never touched take no memory.
	cacheSize = 1 << 20
)

// A Cache is a direct-mapped set of lines. A line's number is stored at the index of its low bits.
type Cache [cacheSize]uintptr

var (
	// Readable holds the lines in which no read needs a check, and Changeable those in which no
	// access of any kind does.
	Readable, Changeable Cache
	// Writable holds the lines in which no write of whole 4-byte words needs a check. They may
	// include memory that has never been written, because such a write is noticed later when it has
	// replaced the poison.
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

// evict removes from all caches every line from which an access could touch s.
//
//go:norace
func evict(s span) {
	first, last := (s.begin-min(s.begin, Small))>>LineBits, (s.end-1)>>LineBits
	for line := first; line <= min(last, first+cacheSize); line++ {
		// Read before writing, so that the untouched pages of the caches stay unallocated.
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

// join returns the smallest span that covers both. s may be empty.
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

// shadowedLines lists the cached lines that overlap a shadow, which flush must evict. Other cached
// lines stay valid until a shadow is made for their memory.
var shadowedLines struct {
	sync.Mutex
	spans []span
}

// epoch counts the calls of flush.
var epoch atomic.Uintptr

// noteShadowed adds lines to shadowedLines.
func noteShadowed(s span) {
	shadowedLines.Lock()
	defer shadowedLines.Unlock()
	if len(shadowedLines.spans) == cacheSize/4 {
		evictShadowed()
	}
	shadowedLines.spans = append(shadowedLines.spans, s)
}

// flush evicts all lines that overlap a shadow, because their states may have changed. The caller
// holds the checker's lock for writing.
func flush() {
	shadowedLines.Lock()
	defer shadowedLines.Unlock()
	evictShadowed()
	epoch.Add(1)
}

func evictShadowed() {
	for _, s := range shadowedLines.spans {
		evict(s)
	}
	shadowedLines.spans = shadowedLines.spans[:0]
}
