package ir

import (
	"maps"
	"slices"
)

// A kernel has no heap: each Alloca gets one place in its function's frame. That is right
// unless its address is still in use when it is executed again, or its function has returned.

// objects are Allocas. The key nil stands for all other memory.
type objects map[*Value]bool

// pointsTo says what each value may point into, and what each object may hold pointers to.
type pointsTo struct {
	values, contents map[*Value]objects
	changed          bool
}

func (p *pointsTo) add(sets map[*Value]objects, to *Value, more objects) {
	for o := range more {
		if !sets[to][o] {
			if sets[to] == nil {
				sets[to] = objects{}
			}
			sets[to][o], p.changed = true, true
		}
	}
}

var otherMemory = objects{nil: true}

// loadedFrom returns what the memory at an address may point to.
func (p *pointsTo) loadedFrom(address *Value) objects {
	all := objects{}
	for o := range p.values[address] {
		maps.Copy(all, p.contents[o])
	}
	return all
}

func (p *pointsTo) store(address *Value, what objects) {
	for o := range p.values[address] {
		p.add(p.contents, o, what)
	}
}

func (p *pointsTo) visit(v *Value, storesPointers func(*Func) bool) {
	switch v.Op {
	case Alloca:
		p.add(p.values, v, objects{v: true})
	case Load:
		if v.Type == Ptr {
			p.add(p.values, v, p.loadedFrom(v.Args[0]))
		}
	case Store:
		if v.Args[1].Type == Ptr && (v.Int != Trusted || !p.values[v.Args[0]][nil]) {
			p.store(v.Args[0], p.values[v.Args[1]])
		}
	case Move:
		if v.Int == HoldsPointers {
			p.store(v.Args[0], p.loadedFrom(v.Args[1]))
		}
	case Call: // Its value is all that it can reach.
		p.add(p.values, v, otherMemory)
		for _, a := range v.Args {
			p.add(p.values, v, p.values[a])
		}
		p.add(p.values, v, p.loadedFrom(v))
		if storesPointers(v.Aux.(*Func)) {
			for o := range p.values[v] {
				if o != nil || slices.ContainsFunc(v.Args, func(a *Value) bool { return p.values[a][nil] }) {
					p.add(p.contents, o, p.values[v])
				}
			}
		}
	case Add, Sub, And, Or: // A uintptr may become a pointer again.
		for _, a := range v.Args {
			p.add(p.values, v, p.values[a])
		}
	case PtrAdd, Phi, Select, Bitcast, Result:
		if v.Type == Ptr || v.Op == Bitcast {
			for _, a := range v.Args {
				p.add(p.values, v, p.values[a])
			}
		}
		if v.Op == Bitcast && v.Type == Ptr {
			p.add(p.values, v, otherMemory)
		}
	default:
		if v.Type == Ptr {
			p.add(p.values, v, otherMemory)
		}
	}
}

// Escapes returns an Alloca of an ordered function that needs a heap, or nil. The allocas
// of a kernel's root last as long as the thread. storesPointers says whether a function that
// it calls may store one in memory of its callers.
func (f *Func) Escapes(root bool, storesPointers func(*Func) bool) *Value {
	p := pointsTo{values: map[*Value]objects{}, contents: map[*Value]objects{nil: {nil: true}}, changed: true}
	for p.changed {
		p.changed = false
		for v := range f.Values {
			p.visit(v, storesPointers)
		}
	}
	loops, reducible := f.Loops()
	escaped := objects{}
	for holder, held := range p.contents {
		for o := range held {
			if o != nil && (holder == nil && !root || loops.outlives(holder, o, reducible)) {
				escaped[o] = true
			}
		}
	}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis() {
			for o := range p.values[phi] {
				if o != nil && b.Dominates(o.Block) { // It has come round a cycle, and may be in use there.
					escaped[o] = true
				}
			}
		}
		if len(b.Succs) == 0 {
			for _, result := range b.Controls {
				maps.Copy(escaped, p.values[result])
			}
		}
	}
	for v := range f.Values {
		if escaped[v] {
			return v
		}
	}
	return nil
}

// outlives reports whether holder, an object or nil, may still be there when o is executed again.
func (ls Loops) outlives(holder, o *Value, reducible bool) bool {
	loop := ls[o.Block.Index]
	if loop != nil && (holder == nil || !ls.Contains(loop, holder.Block)) {
		return true
	} else if reducible {
		return false
	}
	// A goto may have made a cycle that is no loop.
	seen := map[*Block]bool{}
	if loop != nil {
		seen[loop.Header] = true
	}
	if holder != nil {
		seen[holder.Block] = true
	}
	var returns func(*Block) bool
	returns = func(b *Block) bool {
		if seen[b] {
			return false
		}
		seen[b] = true
		return b == o.Block || slices.ContainsFunc(b.Succs, returns)
	}
	return slices.ContainsFunc(o.Block.Succs, returns)
}
