package maptable

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// A stridedItem describes an item of which only some pieces are copied. The range of the item
// itself runs from the first piece to the end of the last.
type stridedItem struct {
	item  itemID
	piece uintptr
	dims  []mapping.Dimension
}

// AddStrided adds a clause for Update that names pieces of cl.Size bytes each. The first lies at
// cl.Begin, and dims give the strides to the others, outermost dimension first. The caller must not
// change dims until Clear.
func (c *Construct) AddStrided(cl Clause, dims []mapping.Dimension) {
	piece := cl.Size
	for _, d := range dims {
		if d.Count == 0 {
			return // Unlike a zero-length section, such a clause names no address that could be absent.
		}
		if piece == 0 {
			cl.Size = 0
			break
		}
		cl.Size += (d.Count - 1) * d.Stride
	}
	// Inner dimensions without gaps are one larger piece.
	for n := len(dims) - 1; n >= 0 && (dims[n].Stride == piece || dims[n].Count == 1); n-- {
		piece *= dims[n].Count
		dims = dims[:n]
	}
	if cl.Size == 0 || len(dims) == 0 {
		c.Add(&cl)
		return
	}
	c.work |= needsClearExtra
	if cl.Layout.IsPlain() && c.isContiguousOnDevice(&cl) {
		cl.Type |= strided
		c.strided = append(c.strided, stridedItem{itemID(c.Add(&cl)), piece, dims})
		return
	}
	// Each piece is an update of its own, which may find another entry or none.
	first := cl.Begin
	_ = eachOffset(dims, 0, func(offset uintptr) error {
		cl.Begin, cl.Size = unsafe.Add(first, offset), piece
		c.Add(&cl)
		return nil
	})
}

// isContiguousOnDevice reports whether cl lies in one entry, and holds no attached pointer.
func (c *Construct) isContiguousOnDevice(cl *Clause) bool {
	g := guard{table: c.table}
	defer g.unlock()
	e := g.findVisible(cl, nil)
	return e != nil && e.contains(cl) && (e.links == nil || e.links.First(cl.begin(), cl.end()) == nil)
}

// eachOffset calls f with the offset of each piece that dims describe, counted from offset.
func eachOffset(dims []mapping.Dimension, offset uintptr, f func(offset uintptr) error) error {
	if len(dims) == 0 {
		return f(offset)
	}
	for i := range dims[0].Count {
		if err := eachOffset(dims[1:], offset+i*dims[0].Stride, f); err != nil {
			return err
		}
	}
	return nil
}

// Update copies the clauses that are present, for `target update`.
func (c *Construct) Update() (err error) {
	c.setState(constructFinishing)
	g := guard{table: c.table}
	if c.types&Present != 0 {
		for i := range c.items {
			if it := &c.items[i]; it.Size == 0 { // Present applies to the elements of an update, and this item has none.
				it.Type &^= Present
			}
		}
		err = c.checkPresent(&g)
	}
	for i := 0; i < len(c.items) && err == nil; i++ {
		if cl := c.match(&g, i); cl != nil && c.items[i].Type&strided != 0 {
			c.beginTransfer(cl.entry)
		}
	}
	g.unlock()
	if err != nil {
		return err
	}
	if c.tracing() {
		c.traceUpdate()
	}
	if c.table.observed {
		c.observeAbsent()
	}
	if c.types&To != 0 {
		err = c.updateOneWay(To, layout.In)
	}
	if c.types&From != 0 && err == nil {
		err = c.updateOneWay(From, layout.Out)
	}
	c.endTransfers()
	return err
}

// updateOneWay makes the copies for the clauses that have the type t, which is To or From, and
// waits for them.
func (c *Construct) updateOneWay(t Type, dir layout.Moves) error {
	for i := range c.items {
		if it := &c.items[i]; it.claim != noClaim && it.Type&(t|strided) == t {
			c.addCopy(&c.claims[it.claim], it)
		}
	}
	c.plan(0, dir, ifPresent)
	err := c.transfer(dir)
	for _, s := range c.strided {
		if it := &c.items[s.item]; err == nil && it.claim != noClaim && it.Type&t != 0 {
			err = c.copyPieces(s, dir)
			if err != nil {
				err = c.Fail(&it.Clause, err)
			}
		}
	}
	return c.wait(err)
}

// copyPieces copies a strided item, with one rectangle for each run of its innermost dimension.
func (c *Construct) copyPieces(s stridedItem, dir layout.Moves) error {
	it := &c.items[s.item]
	e := c.claims[it.claim].entry
	outer, inner := s.dims[:len(s.dims)-1], s.dims[len(s.dims)-1]
	r := rtl.Rect{Rows: inner.Count, RowBytes: s.piece, HostPitch: inner.Stride, DevicePitch: inner.Stride}
	return eachOffset(outer, 0, func(offset uintptr) error {
		host := raw.View(unsafe.Add(it.Begin, offset), (r.Rows-1)*r.HostPitch+r.RowBytes)
		begin := it.begin() + offset
		for row := uintptr(0); row < r.Rows && c.tracing(); row++ {
			c.traceCopy(dir, e, begin+row*r.HostPitch, r.RowBytes)
		}
		if dir == layout.In {
			return c.device.UploadRect(e.translate(begin), host, r)
		}
		return c.device.DownloadRect(host, e.translate(begin), r)
	})
}
