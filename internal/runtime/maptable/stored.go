package maptable

import (
	"fmt"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A copy back never writes a reference, so a kernel's store to one would vanish. A directive must
// give Go's result or fail. Its copy back therefore compares the device's references with the
// entry's links, and with nil where there is no link.
//
// A kernel that was written against the API may change the references in its copy on purpose, as when
// it swaps two resident buffers. The table does not know which resident data a kernel has reached. So
// once the device has run such a kernel, only the data that a directive's own launch removes is checked.

// The kinds of kernel, as bits of Table.kernels.
const (
	directiveKernel uint32 = 1 << iota
	apiKernel
)

// NoteKernel records that a kernel is about to run on t's device, with this construct or on a fast
// path, and whether a directive has generated the kernel.
func (c *Construct) NoteKernel(t *Table, ofDirective bool) {
	kind := apiKernel
	if ofDirective {
		kind, c.ofDirective = directiveKernel, true
	}
	if t.kernels.Load()&kind == 0 {
		t.kernels.Or(kind)
	}
}

// A checkScope says which of a construct's copies check their references.
type checkScope uint8

const (
	checkNone checkScope = iota
	checkRemoved
	checkAll
)

func (c *Construct) checkedCopies(dir layout.Moves) checkScope {
	switch {
	case dir != layout.Out || !c.needs(needsWalk):
	case c.table.kernels.Load() == directiveKernel:
		return checkAll
	case c.ofDirective:
		return checkRemoved
	}
	return checkNone
}

// includes reports whether p is checked. The links say nothing about storage that the program has
// supplied, or that was filled as plain bytes.
func (s checkScope) includes(p *plannedCopy) bool {
	return (s == checkAll || s == checkRemoved && p.removing) && p.entry.block != noBlock && !p.entry.layout.IsPlain()
}

// beginRelinking announces that the construct may change the links of existing entries. Until
// endRelinking, the device's references may lag behind those links.
func (c *Construct) beginRelinking() {
	c.relinking = true
	c.table.relinksBegun.Add(1)
}

func (c *Construct) endRelinking() {
	if c.relinking {
		c.relinking = false
		c.table.relinksEnded.Add(1)
	}
}

// checkReferences returns an error if a reference in a download is not what the table has uploaded.
// It may overwrite the references in the buffer.
func (c *Construct) checkReferences(d *bufferedDownload) error {
	g := guard{table: c.table}
	if !d.removing {
		g.lockPrimary(d.entry)
	}
	offset, changed := d.clearLinks()
	g.unlock()
	if !changed {
		offset, changed = d.layout.FindReference(d.buffer[:d.size])
	}
	// Another construct may have changed the links of an entry that this one does not own.
	if !changed || !d.removing && c.table.relinksBegun.Load() != c.relinks {
		return nil
	}
	what := "a " + d.layout.Type.String()
	if path := d.layout.Path(offset % d.layout.Size); path != "" {
		what = d.layout.Type.String() + path
	}
	cl := Clause{Begin: d.host, Size: d.size, Name: d.entry.name, Layout: d.layout}
	return c.Fail(&cl, fmt.Errorf("a kernel has changed %s at offset %d of the device's copy, and a reference cannot be copied back", what, offset))
}

// clearLinks sets to nil each reference in the buffer that equals its link. It returns the offset of
// the first that does not.
func (d *bufferedDownload) clearLinks() (offset uintptr, changed bool) {
	if d.entry.links == nil {
		return 0, false
	}
	begin, end := d.begin(), d.end()
	for l := range d.entry.links.Overlapping(begin, end) {
		if l.Begin < begin || l.End > end {
			continue
		}
		// The buffer is aligned: see scratchBytes.
		words := unsafe.Slice((*uintptr)(unsafe.Pointer(&d.buffer[l.Begin-begin])), (l.End-l.Begin)/raw.Word)
		length := uintptr(l.Value.len)
		same := words[0] == uintptr(l.Value.device)
		switch kind := layout.Kind(len(words)); {
		case l.Value.dynamic != nil && l.Value.dynamic.Func == nil:
			same = words[0] == l.Value.dynamic.Word && words[1] == uintptr(l.Value.device)
			words[1] = 0
		case kind == layout.String: // Empty strings are equal, wherever they point.
			same = words[1] == length && (same || length == 0)
			words[1] = 0
		case kind == layout.Slice:
			same = same && words[1] == length && words[2] == length
		}
		if !same {
			return l.Begin - begin, true
		}
		words[0] = 0
	}
	return 0, false
}
