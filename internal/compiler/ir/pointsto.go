package ir

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// This file is Andersen's points-to analysis, for all functions of a kernel at once. It ignores the order of
// statements and the context of a call, but tells fields apart. An object is an Alloca or an Allocate, and stands for
// all the memory that the value has ever returned. The object nil stands for all other memory that can be written.

// A place is a set of offsets in an object: offset plus any multiple of stride.
type place struct{ offset, stride int64 }

var anywhere = place{0, 1}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// plus returns the sums of the offsets of two places.
func (a place) plus(b place) place {
	sum := place{a.offset + b.offset, gcd(a.stride, b.stride)}
	if sum.stride != 0 {
		sum.offset = (sum.offset%sum.stride + sum.stride) % sum.stride
	}
	return sum
}

func (a place) minus(b place) place { return a.plus(place{-b.offset, b.stride}) }

// join returns a place that contains both.
func (a place) join(b place) place { return a.plus(place{0, gcd(b.stride, a.offset-b.offset)}) }

// placeOf returns the values that an integer may have.
func placeOf(n *Value) place {
	const maxStride = 1 << 32 // which keeps sums from overflowing
	switch {
	case n.Op == Const && -maxStride < n.Int && n.Int < maxStride:
		return place{n.Int, 0}
	case n.Op == Mul && n.Args[1].Op == Const && 0 < n.Args[1].Int && n.Args[1].Int < maxStride:
		return place{0, n.Args[1].Int}
	}
	return anywhere
}

// pointers is a points-to set: the objects that an address may point into, and where.
type pointers map[*Value]place

var otherMemory = pointers{nil: anywhere}

// pointsTo is the state of the analysis.
type pointsTo struct {
	values   map[*Value]pointers
	contents map[*Value]map[place]pointers // what the addresses that are stored in each object may point to
	params   map[*Func][]pointers
	results  map[*Func][]pointers
	// regions has the closures that native code asks the host to run in other threads.
	regions pointers
	// handedOver has what the kernel runtime passes to other threads or the host, as part of a reduction.
	handedOver pointers
	changed    bool
}

func analysePointers(funcs []*Func) *pointsTo {
	p := &pointsTo{values: map[*Value]pointers{}, contents: map[*Value]map[place]pointers{nil: {anywhere: {nil: anywhere}}},
		params: map[*Func][]pointers{}, results: map[*Func][]pointers{}, changed: true}
	for _, f := range funcs {
		p.params[f], p.results[f] = make([]pointers, len(f.Params)), make([]pointers, len(f.Results))
	}
	for p.changed {
		p.changed = false
		for _, f := range funcs {
			for _, b := range f.Blocks {
				for _, v := range b.Values {
					p.visit(f, v)
				}
				for i, result := range b.returned() {
					p.results[f][i] = p.union(p.results[f][i], p.values[result], place{})
				}
			}
		}
	}
	return p
}

// FindSharedMemory returns a function that reports whether an address in a kernel's functions may point to memory
// other than its own objects and constant data.
func FindSharedMemory(funcs []*Func) (mayBeShared func(address *Value) bool) {
	p := analysePointers(funcs)
	return func(address *Value) bool {
		set := p.values[address]
		_, isShared := set[nil]
		return isShared || len(set) == 0 && address.Root().Op != Static
	}
}

// returned returns the function's results if the block returns.
func (b *Block) returned() []*Value {
	if len(b.Succs) != 0 {
		return nil
	}
	return b.Controls
}

// union adds more, moved by shift, to a set that may be nil, and returns the set.
func (p *pointsTo) union(set, more pointers, shift place) pointers {
	for o, at := range more {
		old, has := set[o]
		at = at.plus(shift)
		if has {
			at = old.join(at)
		}
		if !has || at != old {
			if set == nil {
				set = pointers{}
			}
			set[o], p.changed = at, true
		}
	}
	return set
}

func (p *pointsTo) add(v *Value, more pointers, shift place) {
	if len(more) != 0 {
		p.values[v] = p.union(p.values[v], more, shift)
	}
}

// eachCell calls do for the addresses that may be stored in the size bytes at an address, with their distance from it.
func (p *pointsTo) eachCell(address, size *Value, do func(distance place, held pointers)) {
	for o, at := range p.values[address] {
		for cell, held := range p.contents[o] {
			if distance := cell.minus(at); size.Op != Const {
				do(distance.plus(placeOf(size)), held)
			} else if 0 <= distance.offset && distance.offset < size.Int {
				do(distance, held)
			}
		}
	}
}

// store records a store at some distance from the addresses in to.
func (p *pointsTo) store(to pointers, distance place, what pointers, isTrusted bool) {
	if len(what) == 0 {
		return
	}
	for o, at := range to {
		if o == nil && isTrusted {
			continue
		} else if p.contents[o] == nil {
			p.contents[o] = map[place]pointers{}
		}
		cell := at.plus(distance)
		p.contents[o][cell] = p.union(p.contents[o][cell], what, place{})
	}
}

// storesPointers reports whether v may write addresses to the memory at its first argument.
func (v *Value) storesPointers() bool {
	return v.Op == Store && v.Args[1].Type == Ptr || v.Op == Move && v.Int == HoldsPointers
}

// startsThreads reports whether v asks the host to run the closure that is its last argument in a team of threads.
func (v *Value) startsThreads() bool {
	return v.IsIntrinsic(intrinsic.CallHost) && v.Args[0].Is(int64(abi.Parallel))
}

// loadsRegion reports whether v is where such a thread receives the closure.
func (v *Value) loadsRegion() bool {
	if v.Op != Load {
		return false
	}
	base, offset := v.Args[0].Base()
	return base.IsIntrinsic(intrinsic.Host) && offset == int64(unsafe.Offsetof(abi.Host{}.Region))
}

// visit adds the facts that follow from one value of f.
func (p *pointsTo) visit(f *Func, v *Value) {
	switch v.Op {
	case Alloca, Allocate:
		p.add(v, pointers{v: {}}, place{})
	case Param:
		p.add(v, p.params[f][v.Int], place{})
	case Call:
		params := p.params[v.Aux.(*Func)]
		for i, a := range v.Args {
			params[i] = p.union(params[i], p.values[a], place{})
		}
	case Result:
		p.add(v, p.results[v.Args[0].Aux.(*Func)][v.Int], place{})
	case Load:
		if v.loadsRegion() {
			p.add(v, p.regions, place{})
		} else if v.Type == Ptr {
			p.eachCell(v.Args[0], Word(1), func(_ place, held pointers) { p.add(v, held, place{}) })
		}
	case Store, Move:
		p.visitWrite(f, v)
	case PtrAdd:
		p.add(v, p.values[v.Args[0]], placeOf(v.Args[1]))
		p.add(v, p.values[v.Args[1]], anywhere)
	case Add, Sub, And, Or, Xor: // A uintptr may become a pointer again.
		for _, a := range v.Args {
			p.add(v, p.values[a], anywhere)
		}
	case Phi, Select, Bitcast:
		for _, a := range v.Args {
			p.add(v, p.values[a], place{})
		}
		if v.Op == Bitcast && v.Type == Ptr {
			p.add(v, otherMemory, place{})
		}
	default:
		if v.startsThreads() {
			p.regions = p.union(p.regions, p.values[v.Args[2]], place{})
		} else if v.Type == Ptr {
			p.add(v, otherMemory, place{})
		}
	}
}

// visitWrite is visit for a Store or a Move.
func (p *pointsTo) visitWrite(f *Func, v *Value) {
	to := p.values[v.Args[0]]
	_, isOutside := to[nil]
	isLog := f.Role == intrinsic.PerLane // It copies the parts of a native reduction, as bytes, beside their destination.
	switch {
	case isLog && v.Op == Move:
		p.eachCell(v.Args[1], v.Args[2], func(_ place, held pointers) { p.handedOver = p.union(p.handedOver, held, place{}) })
	case !v.storesPointers():
	case isLog:
		p.store(p.values[v.Args[1]], anywhere, p.handedOver, true)
	case v.Op == Move:
		p.eachCell(v.Args[1], v.Args[2], func(distance place, held pointers) { p.store(to, distance, held, false) })
	default:
		p.store(to, place{}, p.values[v.Args[1]], v.Int == Trusted)
		// The first word of a GPU team's memory has the closure of a region, during which the thread waits.
		if v.Int == Trusted && isOutside && !v.Args[0].IsIntrinsic(intrinsic.TeamMemory) {
			p.handedOver = p.union(p.handedOver, p.values[v.Args[1]], place{})
		}
	}
}

// objects is a set of objects.
type objects map[*Value]bool

// reach adds to a set the objects that from points to, and all that can be reached from those.
func (p *pointsTo) reach(set objects, from pointers) {
	for o := range from {
		if !set[o] {
			set[o] = true
			for _, held := range p.contents[o] {
				p.reach(set, held)
			}
		}
	}
}

// hasAny reports whether a set has one of the values in list.
func (set objects) hasAny(list []*Value) bool {
	return slices.ContainsFunc(list, func(v *Value) bool { return set[v] })
}
