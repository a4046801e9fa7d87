package effects

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
)

// A pointer is widened when code may use it to reach memory beside what it
// points to, as (*[3]float64)(unsafe.Pointer(&v.X)) reaches v.Y and v.Z. Go
// allows that within one allocated object, so the whole object escapes.

// unknownExtent is the extent of a widened pointer if that is not a constant.
const unknownExtent = -1

// sizeOf returns the size of t on the machines that run kernels, or
// unknownExtent if it depends on a type argument.
func sizeOf(t types.Type) int64 {
	if t == nil || hasOpenSize(t) {
		return unknownExtent
	}
	return types.SizesFor("gc", "amd64").Sizeof(t)
}

func hasOpenSize(t types.Type) bool {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return hasOpenSize(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return hasOpenSize(f.Type()) })
	}
	return false
}

// pointeeType returns the type that t points to, or nil if t is no pointer.
func pointeeType(t types.Type) types.Type {
	if p, ok := Core(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return nil
}

func isUnsafePointer(t types.Type) bool { return Core(t) == types.Typ[types.UnsafePointer] }

// reinterpreted returns p if e has the form (*T)(unsafe.Pointer(p)), or nil.
func (f *frame) reinterpreted(e *ast.CallExpr) ast.Expr {
	inner, ok := ast.Unparen(e.Args[0]).(*ast.CallExpr)
	if ok && pointeeType(f.info.TypeOf(e)) != nil && f.info.Types[inner.Fun].IsType() && isUnsafePointer(f.info.TypeOf(inner)) {
		return inner.Args[0]
	}
	return nil
}

// viewAs models the use of extent bytes at the pointer p, and returns the value
// of the resulting reference.
func (f *frame) viewAs(p ast.Expr, extent int64) value {
	v := f.value(p)
	if extent == unknownExtent || extent > sizeOf(pointeeType(f.info.TypeOf(p))) {
		f.widen(v)
	}
	f.overrun(v, func(t types.Type) bool { return sizeOf(t) != unknownExtent && extent > sizeOf(t) })
	f.escape(v, true)
	f.note(f.targets(v), Reinterprets)
	f.add(&f.punned, v)
	return f.unknown
}

// viewAsSlice models a call of unsafe.Slice or unsafe.String.
func (f *frame) viewAsSlice(e *ast.CallExpr) value {
	f.value(e.Args[1])
	extent, size := int64(unknownExtent), sizeOf(pointeeType(f.info.TypeOf(e.Args[0])))
	if n := f.info.Types[e.Args[1]].Value; n != nil {
		if length, _ := constant.Int64Val(constant.ToInt(n)); length <= 1 {
			extent = 0 // The slice stays inside the pointee, whatever its size.
		} else if size != unknownExtent {
			extent = length * size
		}
	}
	if extent == unknownExtent {
		elem := pointeeType(f.info.TypeOf(e.Args[0]))
		f.overrun(f.value(e.Args[0]), func(t types.Type) bool { return sizeOf(t) == size || types.Identical(t, elem) })
	}
	return f.viewAs(e.Args[0], extent)
}

// targets returns the places that the pointer v may refer to, although it may
// have passed through package unsafe.
func (a *analysis) targets(v value) []*location {
	places := a.deref(v)
	if slices.ContainsFunc(places, func(l *location) bool { return l.unknown }) {
		places = append(places, a.deref(slices.Concat(a.punned, a.kept))...)
	}
	return places
}

// overrun records that the kernel reaches beyond the pointee of v, if that is
// the whole pointee of one of the host's pointers and exceeds says so of its
// type. The types do not tell what such a pointee is a part of: after
// p := &x[0], unsafe.Slice(p, n) reaches the other elements of x.
func (a *analysis) overrun(v value, exceeds func(pointee types.Type) bool) {
	for _, l := range a.targets(v) {
		if l.isHost() && l.field == "" && l.parent != nil {
			if t := pointeeType(l.parent.typ); t != nil && !is[*types.Array](t) && exceeds(t) {
				l.overrun = true
			}
		}
	}
}

// offsetPointer records pointer arithmetic on any pointer that has lost its type.
// That leaves a number, though it may stay inside a struct.
func (a *analysis) offsetPointer() { a.overrun(a.unknown, is[*types.Basic]) }

// Overruns reports whether the kernel reaches beyond what the root points to,
// and whether it does so for a pointer inside the root's data.
func (r *Root) Overruns() (own, inner bool) {
	var search func(l *location)
	search = func(l *location) {
		for _, child := range l.children {
			isOwn := l == r.host && r.ByValue
			own = own || child.overrun && isOwn
			inner = inner || child.overrun && !isOwn
			search(child)
		}
	}
	if r.host != nil {
		search(r.host)
	}
	for _, box := range r.boxes {
		search(box)
	}
	return own, inner
}

// widen lets the whole of each object that v points into escape.
func (a *analysis) widen(v value) {
	for _, l := range a.targets(v) {
		for l.field != "" {
			l = l.parent
		}
		l.widened = true
		if l.isElement() { // The object includes the slice's spare capacity.
			a.note([]*location{l}, Grows)
		}
		a.escape(addresses([]*location{l}), true)
	}
}

// Widened reports whether the kernel may widen a pointer into the root's own
// memory. If the root is a field, the kernel then needs the whole struct.
func (r *Root) Widened() bool { return r.host != nil && r.host.widened }
