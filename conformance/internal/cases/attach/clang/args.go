// Package clang spells map clauses as the arguments that clang passes for them, so that
// a case can assert C's behaviour where Go's typed form decides otherwise. Pointers are
// attached by ATTACH arguments, in mappers too.
//
// It uses unsafe because a [target.Arg] is untyped.
package clang

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/target"
)

const (
	ptrAndObj   target.MapType = 0x10
	attach      target.MapType = 0x4000
	memberShift                = 48
)

// Args are the arguments for some list items. MEMBER_OF counts from the first of them.
type Args []target.Arg

// Join puts lists one after the other.
func Join(lists ...Args) (all Args) {
	for _, list := range lists {
		before := target.MapType(len(all))
		for _, a := range list {
			if a.Type>>memberShift != 0 {
				a.Type += before << memberShift
			}
			all = append(all, a)
		}
	}
	return all
}

// Var is the storage of *p, and nothing that it points to.
func Var[T any](t target.MapType, p *T) Args { return Section(t, p, 0, 1) }

// Section is C's p[lo:n], without an attachment.
func Section[T any](t target.MapType, p *T, lo, n uintptr) Args {
	base, size := unsafe.Pointer(p), unsafe.Sizeof(*p)
	return Args{{Base: base, Begin: unsafe.Add(base, lo*size), Size: n * size, Type: t}}
}

// Attach is the attachment of *pointer, by its element lo.
func Attach[T any](pointer **T, lo uintptr) Args {
	first := Section(0, *pointer, lo, 0)[0].Begin
	return Args{{Base: unsafe.Pointer(pointer), Begin: first, Size: unsafe.Sizeof(*pointer), Type: attach}}
}

// Pointee is C's (*pointer)[lo:n]: the section, and then its attachment.
func Pointee[T any](t target.MapType, pointer **T, lo, n uintptr) Args {
	return Join(Section(t, *pointer, lo, n), Attach(pointer, lo))
}

// PtrAndObj is the older form of Pointee, which maps the pointer too.
func PtrAndObj[T any](t target.MapType, pointer **T, n uintptr) Args {
	args := Section(t|ptrAndObj, *pointer, 0, n)
	args[0].Base = unsafe.Pointer(pointer)
	return args
}

// Strided is the pieces of an update that start at *first.
func Strided[T any](t target.MapType, first *T, dims ...target.Dimension) Args {
	args := Var(t, first)
	args[0].Dims = dims
	return args
}

// Within is whole, which is one argument, and then the parts. Those that lie in it are
// its members.
func Within(whole Args, parts ...Args) Args {
	all := Join(whole, Join(parts...))
	for i := 1; i < len(all); i++ {
		at := all[i].Begin
		if all[i].Type&ptrAndObj != 0 {
			at = all[i].Base
		}
		if all[i].Type&attach == 0 && uintptr(at)-uintptr(whole[0].Begin) < whole[0].Size {
			all[i].Type = all[i].Type&(1<<memberShift-1) | 1<<memberShift
		}
	}
	return all
}

// Members is fields of *s, in ascending order, after the argument that spans them.
func Members[S any](s *S, fields ...Args) Args {
	all := Join(fields...)
	first, last := all[0], all[len(all)-1]
	span := target.Arg{Base: unsafe.Pointer(s), Begin: first.Begin, Size: uintptr(last.Begin) + last.Size - uintptr(first.Begin)}
	return Within(Args{span}, all)
}

// Mapped is *p under a mapper, which makes its components.
func Mapped[T any](t target.MapType, p *T, mapper func(*T) Args) Args {
	args := Var(t, p)
	args[0].Components = mapper(p)
	return args
}

// MappedArray is Mapped for each element of s, after a component that allocates them all.
func MappedArray[T any](t target.MapType, s []T, mapper func(*T) Args) Args {
	var parts Args
	for i := range s {
		parts = Join(parts, mapper(&s[i]))
	}
	args := Section(t, &s[0], 0, uintptr(len(s)))
	args[0].Components = Within(Section(target.Implicit, &s[0], 0, uintptr(len(s))), parts)
	return args
}
