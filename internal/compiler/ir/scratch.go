package ir

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Scratch memory is a stack. A scope sets a mark when it starts, and releases all above the mark when it ends. Where it
// allocates something that may survive it, it first moves the mark past that. So this loop keeps only the iterations in
// which buf has grown, and the order of the calls is:
//
//	                            set mark
//	for ... {                   release to mark
//		s := a + b              allocate
//		buf = append(buf, s...) if buf is full { allocate; set mark }
//	}

// AllocatedSize returns the bytes that an Alloca or an Allocate asks for.
func (v *Value) AllocatedSize() *Value {
	if v.Op == Alloca {
		return Word(v.Int)
	}
	return v.Args[0]
}

// PlaceScratch replaces the values in l.Scratch by calls of the kernel runtime, whose functions withRole finds, and adds
// the calls that release the memory.
func (l *Lifetimes) PlaceScratch(withRole func(intrinsic.Role) *Func) {
	var placers []*placer
	for _, f := range l.funcs {
		p := &placer{Lifetimes: l, f: f, withRole: withRole, survives: map[*Value]int{}, marks: map[*scope]*Value{}}
		p.chooseScopes()
		placers = append(placers, p)
	}
	for _, p := range placers {
		if len(p.survives) != 0 {
			p.placeAllocations()
			p.placeReleases()
			p.f.SortBlocks()
			p.f.after(PassScratch)
		}
	}
}

// A placer is the state of [Lifetimes.PlaceScratch] in one function.
type placer struct {
	*Lifetimes
	f        *Func
	withRole func(intrinsic.Role) *Func
	// survives has each value that may allocate, with the number of scopes around it that must keep the memory.
	survives map[*Value]int
	// releasing has the scopes that may have something to release, and marks the variable that holds the mark of each.
	releasing []*scope
	marks     map[*scope]*Value
	site      *Site // for the calls that cannot panic
}

func (p *placer) chooseScopes() {
	for v := range p.f.Values {
		made := p.allocatedBy(v)
		if len(made) == 0 {
			continue
		}
		p.survives[v], p.site = p.survived(v.Block, made), v.Site
		for _, s := range p.scopes[v.Block][p.survives[v]:] {
			if p.marks[s] == nil {
				p.releasing, p.marks[s] = append(p.releasing, s), newMark()
			}
		}
	}
}

func newMark() *Value { return &Value{Op: Alloca, Type: Ptr, Int: intrinsic.MarkSize} }

// call returns a call of the kernel runtime that belongs to b, but is not yet among its values.
func (p *placer) call(b *Block, role intrinsic.Role, args ...*Value) *Value {
	return &Value{Op: Call, Args: append([]*Value{Int(Ptr, 0)}, args...), Aux: p.withRole(role), Block: b, Site: p.site}
}

// placeAllocations rewrites the values that may allocate, and moves the marks that they survive.
func (p *placer) placeAllocations() {
	for _, b := range slices.Clone(p.f.Blocks) {
		values := b.Values
		b.Values = nil
		for _, v := range values {
			n, allocates := p.survives[v]
			var marks []*Value
			for _, s := range p.scopes[b][:n] {
				if p.marks[s] != nil {
					marks = append(marks, p.marks[s])
				}
			}
			switch {
			case allocates && v.Op != Call:
				p.allocate(v, marks)
			case marks != nil:
				p.keepAfterCall(v, marks)
			default:
				b.Append(v)
			}
		}
	}
}

// allocate appends to the block of an Alloca or an Allocate the code that takes its place.
func (p *placer) allocate(v *Value, marks []*Value) {
	b, size, zeroes := v.Block, v.AllocatedSize(), v.Op == Alloca || v.Int != Uninitialised
	call := b.Append(p.call(b, intrinsic.Allocate, size))
	call.Site = v.Site
	v.Op, v.Args, v.Int, v.Aux = Result, []*Value{call}, 0, nil
	b.Append(v)
	if zeroes {
		b.Append(&Value{Op: Clear, Args: []*Value{v, size}})
	}
	for _, mark := range marks {
		b.Append(p.call(b, intrinsic.SetMark, mark))
	}
}

// keepAfterCall appends a call to its block, and moves the marks past what the call leaves allocated, even by a panic.
func (p *placer) keepAfterCall(call *Value, marks []*Value) {
	b := call.Block
	before := b.Append(newMark())
	b.Append(p.call(b, intrinsic.SetMark, before))
	b.Append(call)
	after := []*Block{b}
	if call.IsCaught() {
		after = []*Block{p.f.splitEdge(b, 0), p.f.splitEdge(b, 1)}
	}
	for _, b := range after {
		for _, mark := range marks {
			b.Append(p.call(b, intrinsic.SetMarkIfMoved, mark, before))
		}
	}
}

// splitEdge puts an empty block on the edge to successor i of b, and returns it. The block has the Index of b.
func (f *Func) splitEdge(b *Block, i int) *Block {
	middle, to := f.NewBlock(), b.Succs[i]
	middle.Preds, middle.Succs, middle.Index = []*Block{b}, []*Block{to}, b.Index
	b.Succs[i], to.Preds[slices.Index(to.Preds, b)] = middle, middle
	return middle
}

// placeReleases sets the mark of each scope, and releases to it. A loop does that at the start of an iteration.
func (p *placer) placeReleases() {
	entry := p.f.Blocks[0]
	for _, s := range p.releasing {
		mark := p.marks[s]
		mark.Block = entry
		start := []*Value{mark}
		if s.loop == nil {
			start = append(start, p.call(entry, intrinsic.SetMark, mark))
			for _, b := range p.f.Blocks {
				if len(b.Succs) == 0 && !b.NoReturn {
					b.Append(p.call(b, intrinsic.Release, mark))
				}
			}
		} else {
			header := s.loop.Header
			for _, from := range header.Preds {
				if !s.loops.Contains(s.loop, from) {
					b := p.f.splitEdge(from, slices.Index(from.Succs, header))
					b.Append(p.call(b, intrinsic.SetMark, mark))
				}
			}
			header.Values = slices.Insert(header.Values, len(header.Phis()), p.call(header, intrinsic.Release, mark))
		}
		entry.Values = append(start, entry.Values...)
	}
}
