package maptable

import (
	"cmp"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A move is a planned copy of a part of an entry that is already on the device.
type move struct {
	handle
	reach       reach
	own         bool  // the construct is removing the entry
	first, last int32 // Construct.words[first:last] are the links in it
	host        unsafe.Pointer
	size        uintptr // 0 if the move has been dropped
	layout      *layout.Layout
}

func (m *move) begin() uintptr { return uintptr(m.host) }
func (m *move) end() uintptr   { return uintptr(m.host) + m.size }
func (m *move) direct() bool   { return m.first == m.last && m.layout.IsPlain() }

// A delivery is a download of which only some bytes may reach the host.
type delivery struct {
	move
	image []byte
}

// addMove plans to copy the part of an item that lies in the claim's entry.
func (c *Construct) addMove(cl *claim, it *item) *move {
	host, size := cl.clip(it)
	if size == 0 {
		return nil
	}
	c.moves = append(c.moves, move{handle: cl.handle, host: host, size: size, layout: it.Layout})
	return &c.moves[len(c.moves)-1]
}

// notePatches copies the links in a move's range. The entry's home is locked.
func (c *Construct) notePatches(m *move) {
	if m.entry.links == nil {
		return
	}
	c.usedExtra = true
	m.first = int32(len(c.words))
	for l := range m.entry.links.Overlapping(m.begin(), m.end()) {
		c.words = append(c.words, patchOf(l))
	}
	m.last = int32(len(c.words))
}

// A reach says in which case a move is made.
type reach uint8

const (
	// ifPresent is for updates, and clauses with Always.
	ifPresent reach = iota
	// ifLeaving is when neither a count nor an edge keeps the entry. Mostly the
	// construct is then removing it; else another is about to, and will not copy.
	ifLeaving
	// ifUncounted is when no count keeps it, though an edge may. Without it
	//
	//	enter data map(to: s)      // reaches s.p
	//	exit data map(from: s.p)
	//	exit data map(delete: s)
	//
	// would lose the results.
	ifUncounted
)

// plan checks the moves from the given one on, and adds moves for all that their
// ranges have reached. It follows the links, not the host's references, which may
// have changed since. The removal of an entry waits for the moves that stay.
func (c *Construct) plan(from int, dir layout.Moves, r reach) {
	for i := from; i < len(c.moves); i++ {
		c.moves[i].reach = r
	}
	g := guard{table: c.table}
	for i := from; i < len(c.moves); i++ {
		m := &c.moves[i]
		e := m.entry
		g.holdHome(e)
		switch {
		case m.valid() && e.owner == c:
			m.reach, m.own = min(m.reach, ifLeaving), true
		case !m.valid() || e.owner != nil || m.reach != ifPresent && e.isCounted() || m.reach == ifLeaving && e.strong+e.weak != 0:
			if m.valid() {
				c.pass(m)
			}
			m.size = 0
			continue
		default:
			if m.reach == ifLeaving {
				m.reach = ifUncounted // Its edges will outlast this construct, but not by long.
			}
			e.transfers++
			if m.reach != ifPresent {
				e.leaving, c.leaves = true, true
				c.pass(m) // Others may write it again before this construct has let go.
			}
			c.copying = append(c.copying, e)
		}
		if e.links != nil {
			c.follow(i, dir)
		}
	}
	g.release()
	if len(c.visited) != 0 {
		c.forgetVisits()
	}
}

// pass notes the copy of an entry that survives for now, if the construct may yet remove it.
func (c *Construct) pass(m *move) {
	if c.undoable || len(c.held) != 0 {
		c.usedExtra, c.passed = true, append(c.passed, *m)
	}
}

// follow deals with the links in the range of move i, whose entry's home is locked.
func (c *Construct) follow(i int, dir layout.Moves) {
	m := &c.moves[i]
	if m.layout.IsPlain() || dir == layout.In && m.layout.HasPlain() && !m.layout.HasMapper() {
		c.notePatches(m) // Elsewhere the layout keeps the copy off the references.
	}
	if m.layout.IsPlain() {
		return
	}
	links, r, seen := m.entry.links, m.reach, true
	_ = c.visit(m.layout, Type(r), m.begin(), m.end(), func(begin, end uintptr) error {
		seen = false
		for it := range links.Overlapping(begin, end) {
			if l := &it.Value; l.moves&dir != 0 {
				c.moves = roomy(c.moves, 1)[:len(c.moves)+1] // Filled in place, as a copy would stall on its stores.
				next := &c.moves[len(c.moves)-1]
				next.entry, next.generation, next.reach, next.own, next.first, next.last = l.target, l.generation, r, false, 0, 0
				next.host, next.size, next.layout = l.host, l.size, l.layout
			}
		}
		return nil
	})
	m = &c.moves[i]
	if seen || !m.layout.HasPlain() {
		m.size = 0
	}
}

// transfer enqueues the planned moves, and forgets them.
func (c *Construct) transfer(dir layout.Moves) (err error) {
	if len(c.moves) == 0 {
		return nil
	}
	if c.tracing() {
		c.traceMoves(dir)
	}
	// Address order lets the device pack the copies, and brings aliases together.
	c.order.reset()
	for i := range c.moves {
		if m := &c.moves[i]; m.size != 0 {
			c.order.add(m.begin(), m.end(), itemID(i))
		}
	}
	for keys := c.order.sorted(); len(keys) > 0 && err == nil; {
		m := &c.moves[keys[0].item]
		for keys = keys[1:]; len(keys) > 0 && keys[0].begin < m.end() && m.absorbs(&c.moves[keys[0].item]); {
			keys = keys[1:]
		}
		if dir == layout.In {
			err = c.upload(m)
		} else {
			err = c.download(m)
		}
		if err != nil {
			err = c.Fail(&Clause{Begin: m.host, Size: m.size, Name: m.entry.name, Layout: m.layout}, err)
		}
	}
	c.moves = emptied(c.moves)
	return err
}

// absorbs widens m by a move that begins inside it, if both are of the same sort.
func (m *move) absorbs(next *move) bool {
	if m.direct() && next.direct() {
		m.size = max(m.end(), next.end()) - m.begin()
		return true
	}
	return m.layout == next.layout && next.end() <= m.end()
}

// upload copies to an entry whose other bytes, and whose links, must stay as they are.
func (c *Construct) upload(m *move) error {
	dst := m.entry.translate(m.begin())
	if m.direct() {
		return c.device.Upload(dst, raw.View(m.host, m.size), 0)
	}
	if m.layout.HasMapper() {
		return c.uploadParts(m)
	}
	image := c.borrow(m.size)
	clear(image)
	if err := c.gather(image, m.layout, m.host, m.size); err != nil {
		return err
	}
	for _, p := range c.words[m.first:m.last] {
		p.apply(image, m.begin())
	}
	return c.device.Upload(dst, image, 0)
}

// uploadParts copies only what a mapper sends to the device.
func (c *Construct) uploadParts(m *move) (err error) {
	walked := c.walker.Runs(m.layout, m.host, m.size, layout.In, func(p unsafe.Pointer, size uintptr) {
		if err == nil && size != 0 {
			err = c.device.Upload(m.entry.translate(uintptr(p)), raw.View(p, size), 0)
		}
	})
	err = cmp.Or(err, walked)
	for _, p := range c.words[m.first:m.last] {
		if err == nil {
			image := c.borrow(p.size)
			p.apply(image, p.host)
			err = c.device.Upload(m.entry.translate(p.host), image, 0)
		}
	}
	return err
}

// gather copies the plain bytes that go to the device into their places in image.
func (c *Construct) gather(image []byte, l *layout.Layout, from unsafe.Pointer, size uintptr) error {
	if !l.HasMapper() {
		l.CopyRuns(unsafe.Pointer(unsafe.SliceData(image[:size])), from, size, layout.In)
		return nil
	}
	return c.walker.Runs(l, from, size, layout.In, func(p unsafe.Pointer, size uintptr) {
		copy(image[uintptr(p)-uintptr(from):], raw.View(p, size))
	})
}

func (c *Construct) download(m *move) error {
	e := m.entry
	src, slack := e.translate(m.begin()), m.begin()-e.begin()
	if e.block != noBlock {
		slack = uintptr(src - e.block.Ptr())
	}
	if m.direct() {
		return c.device.Download(raw.View(m.host, m.size), src, slack)
	}
	if !m.layout.HasPlain() {
		return nil
	}
	image := c.borrow(m.size)
	c.deliveries = append(c.deliveries, delivery{*m, image})
	return c.device.Download(image, src, slack)
}

// deliver finishes the downloads once the device has been waited for with result
// err, and takes back the scratch memory.
func (c *Construct) deliver(err error) error {
	for i := 0; i < len(c.deliveries) && err == nil; i++ {
		d := &c.deliveries[i]
		if failed := c.scatter(d); failed != nil {
			err = c.failOn(d.entry, failed)
		}
	}
	c.deliveries, c.words, c.scratch = emptied(c.deliveries), emptied(c.words), c.scratch[:0]
	return err
}

// scatter copies the bytes that may reach the host: never a reference, which the
// collector reads and the host may have changed.
func (c *Construct) scatter(d *delivery) error {
	if !d.layout.IsPlain() && !d.layout.HasMapper() {
		d.layout.CopyRuns(d.host, unsafe.Pointer(unsafe.SliceData(d.image[:d.size])), d.size, layout.Out)
		return nil
	}
	if !d.layout.IsPlain() {
		return c.walker.Runs(d.layout, d.host, d.size, layout.Out, func(p unsafe.Pointer, size uintptr) {
			copy(raw.View(p, size), d.image[uintptr(p)-d.begin():])
		})
	}
	host, next := raw.View(d.host, d.size), uintptr(0)
	for _, p := range c.words[d.first:d.last] {
		if p.host > d.begin() {
			copy(host[next:p.host-d.begin()], d.image[next:])
		}
		next = min(p.host+p.size-d.begin(), d.size)
	}
	copy(host[next:], d.image[next:])
	return nil
}

// maxScratch is the most scratch memory that a construct keeps for the next.
const maxScratch = 256 << 10

// borrow returns memory that stays as it is until the next call of deliver.
func (c *Construct) borrow(size uintptr) []byte {
	c.usedExtra = true
	if size > maxScratch {
		return make([]byte, size)
	}
	if size > uintptr(cap(c.scratch)-len(c.scratch)) {
		c.scratch = make([]byte, 0, min(max(2*uintptr(cap(c.scratch)), size, 1<<10), maxScratch))
	}
	used := len(c.scratch)
	c.scratch = c.scratch[:used+int(size)]
	return c.scratch[used:]
}

// endTransfers lets the removal of the entries that were being copied go on.
func (c *Construct) endTransfers() {
	if len(c.copying) == 0 {
		return
	}
	g := guard{table: c.table}
	for _, e := range c.copying {
		g.holdHome(e)
		e.transfers--
		if e.transfers == 0 {
			e.leaving = false
			g.home(e).signal()
		}
	}
	g.release()
	c.copying = emptied(c.copying)
}
