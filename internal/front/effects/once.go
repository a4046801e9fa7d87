package effects

import (
	"go/types"
	"slices"
)

// Go evaluates a range loop's operand and a for loop's first value once, before
// the first iteration. This file finds out whether it would matter if a thread
// evaluated such an expression again, while other threads run iterations.

// A trace is the memory, other than the kernel's own, that one expression uses.
type trace struct {
	loaded []*location
	stores bool
}

// noteLoads and noteStore add to the trace, if one is being made.
func (a *analysis) noteLoads(places ...*location) {
	for _, l := range places {
		if a.trace != nil && !l.isOwn() {
			addNew(&a.trace.loaded, l)
		}
	}
}

func (a *analysis) noteStore(l *location) {
	if a.trace != nil && !l.isOwn() {
		a.trace.stores = true
	}
}

// findUnrepeatable fills in the kernel's Unrepeatable. The analysis has ended.
func (f *frame) findUnrepeatable() {
	for _, e := range f.kernel.Once {
		t := new(trace)
		f.trace = t
		f.round++ // Callees are analysed once in each round.
		unknown := f.kernel.Unknown
		f.kernel.Unknown = UnknownCalls{}
		f.value(e)
		t.stores = t.stores || len(f.kernel.Unknown.Methods)+len(f.kernel.Unknown.Signatures) > 0
		f.trace, f.kernel.Unknown = nil, unknown
		if t.stores || slices.ContainsFunc(t.loaded, f.mayChange) {
			f.kernel.Unrepeatable = append(f.kernel.Unrepeatable, e)
		}
	}
}

// mayChange reports whether the kernel may write l, under any name.
func (a *analysis) mayChange(l *location) bool {
	if l.unknown {
		return l.global == nil && l.owner == nil || l.owner != nil && l.owner.mayBeWritten() ||
			l.global != nil && (l.global.Written || a.mayWriteThroughRoots(l.global.Var.Type()))
	}
	for above := l; above != nil; above = above.parent {
		if above.written {
			return true
		}
	}
	for _, g := range a.kernel.Globals {
		if g.Written && MayOverlap(g.Var.Type(), types.NewPointer(l.typ)) && l.mayBeReferredTo() {
			return true
		}
	}
	return a.someWritten(func(w *location) bool {
		for part := l; ; part = part.parent {
			if types.Identical(part.typ, w.typ) && mayCoincide(part, w) {
				return true
			} else if part.field == "" {
				return false
			}
		}
	})
}

// mayWriteThroughRoots reports whether a write through a root may reach a
// package variable of type t.
func (a *analysis) mayWriteThroughRoots(t types.Type) bool {
	_, isNumber := Core(t).(*types.Basic)
	return a.someWritten(func(w *location) bool {
		return w.field == "" && w.parent != nil && !(isNumber && w.isElement()) && isPartOf(w.typ, t)
	})
}

// someWritten reports whether any written location of the roots passes a test.
func (a *analysis) someWritten(test func(*location) bool) bool {
	var search func(l *location) bool
	search = func(l *location) bool { return l.written && test(l) || slices.ContainsFunc(l.children, search) }
	return slices.ContainsFunc(a.roots, func(r *Root) bool {
		return r.host != nil && !r.Private && (search(r.host) || slices.ContainsFunc(r.boxes, search))
	})
}

// mayBeReferredTo reports whether programs commonly have a second reference to l.
func (l *location) mayBeReferredTo() bool { return l.inArray || l.field == "" && l.parent != nil }

// mayCoincide reports whether two locations of one type may be the same memory.
// The elements of a slice can only be those of another slice or of an array.
func mayCoincide(a, b *location) bool {
	isPointee := func(l *location) bool { return l.field == "" && l.parent != nil && !l.isElement() }
	isInArray := func(l *location) bool { return l.inArray || l.isElement() }
	return a.field != "" && a.field == b.field || isPointee(a) || isPointee(b) || isInArray(a) && isInArray(b)
}
