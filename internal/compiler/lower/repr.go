package lower

import (
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// Every target has the layout of 64-bit Go.
var sizes = types.SizesFor("gc", "amd64")

// Sizeof returns the bytes that a value of type t takes.
func Sizeof(t types.Type) int64 { return sizes.Sizeof(types.Default(t)) }

// A value is a lowered Go value: the list of its scalar parts. A slice, for example, is an address, a length
// and a capacity. A large value, one with more than maxParts parts, is instead the address of a copy that never
// changes.
type value []*ir.Value

// A repr is the representation of the values of one Go type.
type repr struct {
	size     int64
	large    bool // the values are kept in memory, and parts does not describe them
	pointers bool // some part is an address
	parts    []part
}

// A part is one scalar of a Go value, and its place in the value's memory.
type part struct {
	offset int64
	typ    ir.Type
}

const maxParts = 32

func (s *repr) types() (list []ir.Type) {
	if s.large {
		return []ir.Type{ir.Ptr}
	}
	for _, p := range s.parts {
		list = append(list, p.typ)
	}
	return list
}

// add appends the parts of a field or element that lies at offset.
func (s *repr) add(offset int64, inner *repr) {
	s.large = s.large || inner.large || len(s.parts)+len(inner.parts) > maxParts
	s.pointers = s.pointers || inner.pointers
	for _, p := range inner.parts {
		s.parts = append(s.parts, part{offset + p.offset, p.typ})
	}
}

// sequence sets the parts to consecutive scalars of equal size.
func (s *repr) sequence(list ...ir.Type) {
	for i, t := range list {
		s.parts = append(s.parts, part{offset: int64(i) * t.Size(), typ: t})
	}
	s.pointers = slices.Contains(list, ir.Ptr)
}

func (p *Program) reprOf(t types.Type) *repr {
	if t == types.Typ[types.UntypedNil] { // Package ssa leaves both sides of (*T)(nil) == nil so.
		t = types.Typ[types.UnsafePointer]
	}
	if s := p.reprs.At(t); s != nil {
		return s.(*repr)
	}
	s := &repr{size: Sizeof(t)}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		s.sequence(basicParts(u)...)
	case *types.Slice:
		s.sequence(ir.Ptr, ir.I64, ir.I64)
	case *types.Interface:
		s.sequence(ir.I64, ir.Ptr)
	case *types.Struct:
		for i := range u.NumFields() {
			s.add(offsetOf(u, i), p.reprOf(u.Field(i).Type()))
		}
	case *types.Array:
		for i, elem := int64(0), p.reprOf(u.Elem()); i < u.Len() && !s.large && elem.size != 0; i++ {
			s.add(i*elem.size, elem)
		}
	default:
		s.sequence(ir.Ptr)
	}
	p.reprs.Set(t, s)
	return s
}

func basicParts(t *types.Basic) []ir.Type {
	switch info := t.Info(); {
	case info&types.IsBoolean != 0:
		return []ir.Type{ir.Bool}
	case info&types.IsString != 0:
		return []ir.Type{ir.Ptr, ir.I64}
	case info&types.IsInteger != 0:
		return []ir.Type{map[int64]ir.Type{1: ir.I8, 2: ir.I16, 4: ir.I32, 8: ir.I64}[sizes.Sizeof(t)]}
	case t.Kind() == types.Float32:
		return []ir.Type{ir.F32}
	case t.Kind() == types.Float64:
		return []ir.Type{ir.F64}
	case t.Kind() == types.Complex64:
		return []ir.Type{ir.F32, ir.F32}
	case t.Kind() == types.Complex128:
		return []ir.Type{ir.F64, ir.F64}
	}
	return []ir.Type{ir.Ptr}
}

func offsetOf(s *types.Struct, field int) int64 {
	return sizes.Offsetsof(slices.Collect(s.Fields()))[field]
}

// is reports whether t is a basic type with any of the properties in info.
func is(t types.Type, info types.BasicInfo) bool {
	b, ok := t.Underlying().(*types.Basic)
	return ok && b.Info()&info != 0
}

func isPointer(t types.Type) bool {
	_, ok := t.Underlying().(*types.Pointer)
	return ok
}

// elementOf returns the element type of a pointer, slice or array type.
func elementOf(t types.Type) types.Type {
	return t.Underlying().(interface{ Elem() types.Type }).Elem()
}
