package omprt

import (
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/target"
)

// Int is the conversion to int.
func Int[T constraints.Integer](n T) int { return int(n) }

// Index gives an untyped expression the type int.
func Index(n int) int { return n }

// Bool is the conversion to bool.
func Bool[T ~bool](b T) bool { return bool(b) }

// String is [target.String] for any string type.
func String[S ~string](t target.MapType, s S) target.Clause { return target.String(t, string(s)) }

// Len is len.
func Len[S ~[]E, E any](s S) int { return len(s) }

// NotNil is p != nil.
func NotNil[P ~*T, T any](p P) bool { return p != nil }

// Threads returns the number of threads of a parallel region with an if clause.
func Threads(parallel bool, n int) int {
	if parallel {
		return n
	}
	return 1
}

// plain lets a named slice type be used where a pointer to []E is wanted. The two
// have one underlying type.
func plain[S ~[]E, E any](s *S) *[]E { return (*[]E)(unsafe.Pointer(s)) }

// Attach is [target.Attach] for any slice type.
func Attach[S ~[]E, E any](t target.MapType, field *S, lo, hi int) target.Clause {
	return target.Attach(t, plain(field), lo, hi)
}

// AttachAll is Attach for the whole slice, which needs no mapping if it is empty.
func AttachAll[S ~[]E, E any](t target.MapType, field *S) target.Clause {
	if len(*field) == 0 {
		return target.Clause{}
	}
	return Attach(t, field, 0, len(*field))
}

// Attached is [target.Attached] for any slice type.
func Attached[S ~[]E, E any](d *target.Device, field *S) S { return target.Attached(d, plain(field)) }

// UseDevice is [target.UseDevice] for any slice type.
func UseDevice[S ~[]E, E any](s *S) target.Clause { return target.UseDevice(plain(s)) }

// IsWhole reports whether all of a view is mapped.
func IsWhole[E any](v *target.View[E]) bool {
	part, _ := v.Mapped()
	return len(part) == v.Len()
}

// Whole returns all of a view, which must be mapped.
func Whole[E any](v *target.View[E]) []E { return Part(v, 0, v.Len()) }

// Part returns the elements [lo:hi] of a view, which must be mapped.
func Part[E any](v *target.View[E], lo, hi int) []E {
	part, first := v.Mapped()
	switch {
	case len(part) == v.Len():
		return part[lo:hi]
	case lo == hi && 0 <= lo && hi <= v.Len():
		return part[:0]
	case lo < first || hi < lo || hi > first+len(part):
		panic(fmt.Sprintf("the elements [%d:%d] are outside the mapped section [%d:%d] of a slice with length %d",
			lo, hi, first, first+len(part), v.Len()))
	}
	return part[lo-first : hi-first]
}

// CappedPart is Part for [lo:hi:limit].
func CappedPart[E any](v *target.View[E], lo, hi, limit int) []E {
	return Part(v, lo, limit)[: hi-lo : limit-lo]
}

// Fresh returns a private slice of n zero elements.
func Fresh[S ~[]E, E any](n int) S { return make(S, n) }

// Clone returns a firstprivate copy of s.
func Clone[S ~[]E, E any](s S) S { return append(make(S, 0, cap(s)), s...) }

// Fill sets every element of s.
func Fill[S ~[]E, E any](s S, v E) {
	for i := range s {
		s[i] = v
	}
}

// Initialise sets each element of dst from that of original.
func Initialise[E any](dst, original []E, initializer func(E) E) {
	for i := range dst {
		dst[i] = initializer(original[i])
	}
}

// Flatten returns the innermost elements of a slice of arrays, which lie one after the
// other. Generics cannot say that A is an array of E; the generated code knows.
func Flatten[E any, S ~[]A, A any](s S) []E {
	var e E
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0])/max(unsafe.Sizeof(e), 1))
}

// The identities of reductions, as initializers.

type ordered interface {
	constraints.Integer | constraints.Float
}

// Highest is that of min.
func Highest[T ordered](T) T {
	one := T(1)
	if one/2 != 0 {
		return T(math.Inf(1))
	}
	if -one > 0 {
		return -one
	}
	return T(uint64(1)<<(8*unsafe.Sizeof(one)-1) - 1)
}

// Lowest is that of max.
func Lowest[T ordered](v T) T {
	if one := T(1); one/2 != 0 {
		return T(math.Inf(-1))
	}
	return Highest(v) + 1
}

// Same serves min and max where there is no identity.
func Same[T any](original T) T { return original }

// AllBits is that of &.
func AllBits[T constraints.Integer](T) T { return ^T(0) }

// True is that of &&.
func True[T ~bool](T) T { return true }

// The reduction operators that package target lacks.

// And is &.
func And[T constraints.Integer](a, b T) T { return a & b }

// Or is |.
func Or[T constraints.Integer](a, b T) T { return a | b }

// Xor is ^.
func Xor[T constraints.Integer](a, b T) T { return a ^ b }

// Both is &&.
func Both[T ~bool](a, b T) T { return a && b }

// Either is ||.
func Either[T ~bool](a, b T) T { return a || b }

// Last is lastprivate, as an operator that only one thread hands a result to.
func Last[T any](_, b T) T { return b }

// CheckReadable panics if a generic kernel is to use values that stay on the host.
func CheckReadable[T any](s *Site, d *target.Device, name string) {
	if l := layout.For[T](); !l.PointerFree() && layout.KindOf(l.Type) == layout.HostOnly && !d.IsHost() {
		s.refuse(d, "%s is of type %v, which stays on the host, so a kernel cannot use it", name, l.Type)
	}
}

// CheckStorable panics if a generic kernel is to store what would not be copied back.
func CheckStorable[T any](s *Site, d *target.Device, name string) {
	if l := layout.For[T](); !l.PointerFree() && !d.IsHost() {
		s.refuse(d, "a kernel cannot store a value of type %v into %s: the store would not be copied back", l.Type, name)
	}
}

func (s *Site) refuse(d *target.Device, format string, args ...any) {
	s.Check(&target.Error{Device: d.Num(), Err: fmt.Errorf("%w: %s", target.ErrInvalid, fmt.Sprintf(format, args...))})
}
