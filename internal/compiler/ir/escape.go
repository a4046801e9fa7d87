package ir

import (
	"maps"
	"slices"
)

// This file is the escape analysis. A kernel has no heap, so each Alloca gets one fixed place in its function's
// frame. That is correct unless the address is still in use when the Alloca runs again, or after its function
// has returned. Here, for example, every node would have the same address, so the kernel is refused:
//
//	for range n { list = &node{next: list} }

// objects is a set of Allocas. The key nil stands for all other memory.
type objects map[*Value]bool

// pointsTo is the state of a flow-insensitive points-to analysis. values has the objects that each value may
// point into, and contents the objects that the pointers stored in each object may point into.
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
			sets[to][o] = true
			p.changed = true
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

// visit adds the facts that follow from one value.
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
	case Call: // The set of a call is every object that the callee can reach.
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

// Escapes returns an Alloca that would need a heap, or nil. The function's blocks must be sorted. isRoot says
// that f is an entry point, whose frame lasts as long as the thread. storesPointers reports whether a callee
// may store an address in its caller's memory.
func (f *Func) Escapes(isRoot bool, storesPointers func(*Func) bool) *Value {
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
			if o != nil && (holder == nil && !isRoot || loops.outlives(holder, o, reducible)) {
				escaped[o] = true
			}
		}
	}
	for _, b := range f.Blocks {
		for _, phi := range b.Phis() {
			for o := range p.values[phi] {
				if o != nil && b.Dominates(o.Block) { // The address has come round a cycle, so it may be live when o runs again.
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

// outlives reports whether holder, an object or nil for other memory, may still exist when the Alloca o runs
// again.
func (ls Loops) outlives(holder, o *Value, reducible bool) bool {
	loop := ls[o.Block.Index]
	if loop != nil && (holder == nil || !ls.Contains(loop, holder.Block)) {
		return true
	} else if reducible {
		return false
	}
	// A goto may have made a cycle that is not a natural loop, so search for a path from o back to itself.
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
