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

// NilUnless returns p if exists is set, and otherwise nil.
func NilUnless[T any](exists bool, p *T) *T {
	if exists {
		return p
	}
	return nil
}

// Threads returns the number of threads of a parallel region with an if clause.
func Threads(parallel bool, n int) int {
	if parallel {
		return n
	}
	return 1
}

// plainSlice converts a pointer to a named slice type into a pointer to []E. That is safe because
// both have the same underlying type.
func plainSlice[S ~[]E, E any](s *S) *[]E { return (*[]E)(unsafe.Pointer(s)) }

// Attach is [target.Attach] for any slice type.
func Attach[S ~[]E, E any](t target.MapType, field *S, lo, hi int) target.Clause {
	return target.Attach(t, plainSlice(field), lo, hi)
}

// AttachAll is Attach for the whole slice, which needs no mapping if it is empty.
func AttachAll[S ~[]E, E any](t target.MapType, field *S) target.Clause {
	if len(*field) == 0 {
		return target.Clause{}
	}
	return Attach(t, field, 0, len(*field))
}

// Attached is [target.Attached] for any slice type.
func Attached[S ~[]E, E any](d *target.Device, field *S) S {
	return target.Attached(d, plainSlice(field))
}

// UseDevice is [target.UseDevice] for any slice type.
func UseDevice[S ~[]E, E any](s *S) target.Clause { return target.UseDevice(plainSlice(s)) }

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

// HostElements returns a copy of s, which is empty if s lies in a device's memory.
func HostElements[S ~[]E, E any](s S) []E {
	if !target.IsAccessible(Host(), s) {
		return nil
	}
	return append([]E(nil), s...)
}

// KnownRange returns the range of indices for which [KnownElement] has a value.
func KnownRange[E any](mapped []E, lo int, host []E) (first, n int) {
	if len(host) == 0 {
		return lo, len(mapped)
	}
	return 0, len(host)
}

// KnownElement returns element i of a slice whose mapped part starts at index lo. It takes any other
// element from host, a result of [HostElements].
func KnownElement[E any](mapped []E, lo int, host []E, i int) E {
	if uint(i-lo) < uint(len(mapped)) {
		return mapped[i-lo]
	}
	return host[i]
}

// Fresh returns a private slice of n zero elements.
func Fresh[S ~[]E, E any](n int) S { return make(S, n) }

// Clone returns a firstprivate copy of s.
func Clone[S ~[]E, E any](s S) S { return append(make(S, 0, cap(s)), s...) }

// Copy is copy.
func Copy[E any](dst, src []E) { copy(dst, src) }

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

// Flatten returns the innermost elements of a slice of arrays as one slice. A must be an array of
// E, at any depth. Generics cannot express that, so the generated code is trusted.
func Flatten[E any, S ~[]A, A any](s S) []E {
	var e E
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0])/max(unsafe.Sizeof(e), 1))
}

// The functions from Highest to True are initializers of reductions. Each takes the variable's
// original value, and returns the value that a thread's private copy starts from.

type ordered interface {
	constraints.Integer | constraints.Float
}

// Highest returns the identity of min: the greatest value of T.
func Highest[T ordered](T) T {
	one := T(1)
	if one/2 != 0 { // T is a floating-point type.
		return T(math.Inf(1))
	}
	if -one > 0 { // T is unsigned.
		return -one
	}
	return T(uint64(1)<<(8*unsafe.Sizeof(one)-1) - 1)
}

// Lowest returns the identity of max: the least value of T.
func Lowest[T ordered](v T) T {
	if one := T(1); one/2 != 0 {
		return T(math.Inf(-1))
	}
	return Highest(v) + 1
}

// Same returns the original value. It initialises min and max for types that have no identity.
func Same[T any](original T) T { return original }

// AllBits returns the identity of &.
func AllBits[T constraints.Integer](T) T { return ^T(0) }

// True returns the identity of &&.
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

// Last is the reduction operator that implements lastprivate. Only the thread that ran the last
// iteration gives it a result.
func Last[T any](_, b T) T { return b }

// CheckReadable panics if T stays on the host and d is another device. A kernel in generic code
// calls for this check, because its types are not known when it is translated.
func CheckReadable[T any](s *Site, d *target.Device, name string) {
	if l := layout.For[T](); !l.PointerFree() && layout.KindOf(l.Type) == layout.HostOnly && !d.IsHost() {
		s.refuse(d, "%s is of type %v, which stays on the host, so a kernel cannot use it", name, l.Type)
	}
}

// CheckStorable panics if a store of a T on d would not be copied back. Like CheckReadable, it
// serves kernels in generic code.
func CheckStorable[T any](s *Site, d *target.Device, name string) {
	if l := layout.For[T](); !l.PointerFree() && !d.IsHost() {
		s.refuse(d, "a kernel cannot store a value of type %v into %s: the store would not be copied back", l.Type, name)
	}
}

func (s *Site) refuse(d *target.Device, format string, args ...any) {
	s.Check(&target.Error{Device: d.Num(), Err: fmt.Errorf("%w: %s", target.ErrInvalid, fmt.Sprintf(format, args...))})
}
