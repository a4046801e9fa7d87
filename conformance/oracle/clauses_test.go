//go:build linux

package oracle

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

// A wording is a construct's arguments as clauses of ours.
type wording struct {
	clauses []target.Clause
	typed   bool
	result  func(i int) uintptr // of an argument with RETURN_PARAM
}

func rawWording(mem arena, args []arg) wording {
	list := make([]target.Arg, len(args))
	for i, a := range args {
		base, begin, size := mem.wire(a)
		list[i] = target.Arg{Base: raw.Pointer(base), Begin: raw.Pointer(begin), Size: size, Type: target.MapType(wireType(args, i))}
		if a.pieces != 0 {
			list[i].Dims = []target.Dimension{{Count: uintptr(a.pieces), Stride: uintptr(a.stride)}}
		}
	}
	return wording{clauses: []target.Clause{target.Raw(list)}, result: func(i int) uintptr { return uintptr(list[i].Device) }}
}

// Member and AttachVar take their sizes from types.
type (
	typedStruct  [64]byte
	typedPointee [16]byte
)

// typedWording says the arguments with typed clauses, if they can.
func typedWording(v verb, mem arena, mapped table, args []arg) (w wording, ok bool) {
	pointers, structs := make([]*byte, len(args)), map[int]bool{}
	w = wording{typed: true, result: func(i int) uintptr { return uintptr(unsafe.Pointer(pointers[i])) }}
	for i := 0; i < len(args); i++ {
		a, rest := args[i], args[i+1:]
		switch {
		case v == data && a.typ == returnParam && a.size() == 0 && a.base == a.lo && mapped.holding(span{a.lo, a.lo + 1}) != nil:
			pointers[i] = &mem[a.lo]
			w.clauses = append(w.clauses, target.UseDeviceVar(&pointers[i]))
		case len(rest) != 0 && rest[0].typ.any(member):
			members, ok := typedMembers(v, mem, a, rest)
			if !ok || structs[a.base] { // Member would take two parents for one.
				return w, false
			}
			structs[a.base] = true
			w.clauses, i = append(w.clauses, members...), i+len(members)
		case !allowed(v, a.typ):
			return w, false
		case a.pieces != 0 && a.size() == 1:
			w.clauses = append(w.clauses, strided[byte](mem, a))
		case a.pieces != 0 && a.size() == word:
			w.clauses = append(w.clauses, strided[[word]byte](mem, a))
		case a.pieces != 0:
			return w, false
		case len(rest) != 0 && v.begins() && a.size() == len(typedPointee{}) && a.base == a.lo &&
			rest[0] == attachment(a, a.typ&always, rest[0].pointer):
			field := (**typedPointee)(unsafe.Pointer(&mem[rest[0].pointer]))
			w.clauses, i = append(w.clauses, target.AttachVar(target.MapType(a.typ), field)), i+1
		default:
			w.clauses = append(w.clauses, section(mem, a))
		}
	}
	return w, true
}

func section(mem arena, a arg) target.Clause {
	t := target.MapType(a.typ &^ member)
	if a.base == a.lo && a.size() != 0 {
		return target.Slice(t, mem.of(a.span))
	}
	return target.Section(t, mem[a.base:], a.lo-a.base, a.size()+a.lo-a.base)
}

// strided needs a T of the size of a piece.
func strided[T any](mem arena, a arg) target.Clause {
	step := a.stride / a.size()
	s := unsafe.Slice((*T)(unsafe.Pointer(&mem[a.lo])), (a.pieces-1)*step+1)
	return target.Strided(target.MapType(a.typ), s, target.Range{Hi: len(s), Step: step})
}

// typedMembers returns a clause for each member at the start of args, if together they
// imply the parent.
func typedMembers(v verb, mem arena, parent arg, args []arg) (clauses []target.Clause, ok bool) {
	whole := span{parent.base, parent.base + len(typedStruct{})}
	implied := arg{span: args[0].span, base: parent.base}
	for _, a := range args {
		if !a.typ.any(member) {
			break
		}
		if !allowed(v, a.typ&^member) || a.size() == 0 || a.base != parent.base || !whole.contains(a.span) || whole.hi > len(mem) {
			return nil, false
		}
		implied.span, implied.typ = implied.hull(a.span), implied.typ|a.typ&(hold|closeBit)
		clauses = append(clauses, target.Member((*typedStruct)(mem.of(whole)), section(mem, a)))
	}
	return clauses, implied == parent
}

// allowed reports whether a typed clause of type t may stand in a construct.
func allowed(v verb, t bits) bool {
	switch kind := t &^ (always | present | closeBit | implicit); v {
	case enter:
		return kind == 0 || kind == to || kind == to|from
	case exit:
		return kind&^(from|del) == 0 || kind == to|from
	case update:
		return t&^present == to || t&^present == from
	default:
		return kind&^(to|from|hold) == 0
	}
}
