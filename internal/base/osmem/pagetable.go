package osmem

import "iter"

// A pageTable counts the Locks that cover each page. Counts come in chunks,
// which exist only while one of their pages is counted: a large buffer costs a
// little over four bytes a page, and one map operation a chunk.
type pageTable struct {
	chunks map[chunkID]*chunk
}

const chunkPages = 64

// A chunkID is a page divided by chunkPages.
type chunkID uintptr

type chunk struct {
	count  [chunkPages]uint32
	theirs uint64 // a bit for each counted page that the application had locked
}

// byChunk cuts r at chunk boundaries.
func byChunk(r run) iter.Seq2[chunkID, run] {
	return func(yield func(chunkID, run) bool) {
		for p := r.first; p < r.end; {
			id := p / chunkPages
			end := min((id+1)*chunkPages, r.end)
			if !yield(chunkID(id), run{p, end}) {
				return
			}
			p = end
		}
	}
}

// uncounted returns the longest runs within r that no Lock covers.
func (t *pageTable) uncounted(r run) []run {
	var runs []run
	for id, part := range byChunk(r) {
		c := t.chunks[id]
		if c == nil {
			runs = appendRun(runs, part)
			continue
		}
		for p := part.first; p < part.end; p++ {
			if c.count[p%chunkPages] == 0 {
				runs = appendRun(runs, run{p, p + 1})
			}
		}
	}
	return runs
}

// retain adds one to the count of each page of r.
func (t *pageTable) retain(r run) {
	if t.chunks == nil {
		t.chunks = make(map[chunkID]*chunk)
	}
	for id, part := range byChunk(r) {
		c := t.chunks[id]
		if c == nil {
			c = new(chunk)
			t.chunks[id] = c
		}
		for p := part.first; p < part.end; p++ {
			c.count[p%chunkPages]++
		}
	}
}

// markTheirs records that the application locked the counted pages of r. The
// mark lasts until a page's count returns to zero.
func (t *pageTable) markTheirs(r run) {
	for id, part := range byChunk(r) {
		c := t.chunks[id]
		for p := part.first; p < part.end; p++ {
			c.theirs |= 1 << (p % chunkPages)
		}
	}
}

// release undoes a retain of r, and returns the longest runs of pages that are
// now ours to unlock.
func (t *pageTable) release(r run) []run {
	var freed []run
	for id, part := range byChunk(r) {
		c := t.chunks[id]
		for p := part.first; p < part.end; p++ {
			i := p % chunkPages
			c.count[i]--
			switch {
			case c.count[i] > 0:
			case c.theirs&(1<<i) != 0:
				c.theirs &^= 1 << i
			default:
				freed = appendRun(freed, run{p, p + 1})
			}
		}
		if *c == (chunk{}) {
			delete(t.chunks, id)
		}
	}
	return freed
}
