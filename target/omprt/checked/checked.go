// Package checked turns on the checker (internal/runtime/observe/check). Under -check, ompgo wraps
// the program's reads and writes in the functions of this package. Do not call it yourself.
//
// This package is outside the module's promise of compatibility, and may change with every
// version: the code that uses it is never stored. It can be imported only because that code
// lies in the user's packages.
//
// The wrappers return their first argument, so that x[i] can become *Read(&x[i]). They pass
// addresses to the checker as integers, so that no variable escapes to the heap.
package checked

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/observe/check"
)

func init() { check.Install() }

// Linked gives a file that wraps no access something to use this import for.
const Linked = true

// probe calls miss unless the line that holds address is in the cache c.
//
// The wrappers must be inlined into the program. miss is a parameter because the inliner counts a
// call of a parameter as cheap. For the same reason probe lies in this package, which the program
// imports directly.
//
//go:norace
func probe(c *check.Cache, address, shape uintptr, miss func(address, shape uintptr)) {
	if c[address>>check.LineBits%uintptr(len(c))] != address>>check.LineBits {
		miss(address, shape)
	}
}

// Read checks a read of *p, which has at most check.Small bytes.
func Read[T any](p *T) *T {
	probe(&check.Readable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Read)
	return p
}

// ReadPart checks a read of the field at offset in *p. shape is the field's size<<8 | alignment.
func ReadPart[T any](p *T, offset, shape uintptr) *T {
	probe(&check.Readable, uintptr(unsafe.Pointer(p))+offset, shape, check.Read)
	return p
}

// Write checks a write of *p, which has at most check.Small bytes and is aligned to at least 4.
func Write[T any](p *T) *T {
	probe(&check.Writable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Write)
	return p
}

// WriteNarrow is Write for a type that is aligned to fewer than 4 bytes.
func WriteNarrow[T any](p *T) *T {
	probe(&check.Changeable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Write)
	return p
}

// Update checks a read of *p followed by a write.
func Update[T any](p *T) *T {
	probe(&check.Changeable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Update)
	return p
}

// ReadAny, WriteAny and UpdateAny take a type of any size.
func ReadAny[T any](p *T) *T   { span(p, 1, check.Reading); return p }
func WriteAny[T any](p *T) *T  { span(p, 1, check.Writing); return p }
func UpdateAny[T any](p *T) *T { span(p, 1, check.Reading|check.Writing); return p }

// ReadAll, WriteAll and UpdateAll check an access to every element of a slice.
func ReadAll[S ~[]E, E any](s S) S  { span(unsafe.SliceData(s), len(s), check.Reading); return s }
func WriteAll[S ~[]E, E any](s S) S { span(unsafe.SliceData(s), len(s), check.Writing); return s }
func UpdateAll[S ~[]E, E any](s S) S {
	span(unsafe.SliceData(s), len(s), check.Reading|check.Writing)
	return s
}

// ReadEach is ReadAll for an array of numbers, each of the given size.
func ReadEach[T any](p *T, size uintptr) *T {
	check.Span(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)/size, size, 0, check.Reading)
	return p
}

// Bounds gives the bounds of a loop the type int.
func Bounds(lo, hi int) (int, int) { return lo, hi }

// ReadRange is ReadAll for s[lo:hi], clipped to the length of s. Such a range is often short, so it
// tries the cache first.
func ReadRange[S ~[]E, E any](s S, lo, hi int) {
	if uint(lo) >= uint(len(s)) {
		return
	}
	p, n := &s[lo], min(hi, len(s))-lo
	if uintptr(n)*unsafe.Sizeof(*p) > check.Small || !isReadable(uintptr(unsafe.Pointer(p))) {
		span(p, n, check.Reading)
	}
}

//go:norace
func isReadable(address uintptr) bool {
	return check.Readable[address>>check.LineBits%uintptr(len(check.Readable))] == address>>check.LineBits
}

func span[T any](p *T, n int, how check.Use) {
	check.Span(uintptr(unsafe.Pointer(p)), uintptr(n), unsafe.Sizeof(*p), unsafe.Alignof(*p), how)
}

// Copy replaces the built-in function copy, and checks its reads and writes.
func Copy[E any](dst, src []E) int {
	n := min(len(dst), len(src))
	src = ReadAll(src[:n])
	return copy(WriteAll(dst[:n]), src)
}

// Append checks the writes of appending n elements to s. The built-in append is called next.
func Append[S ~[]E, E any](s S, n int) S {
	if n <= cap(s)-len(s) {
		WriteAll(s[len(s):][:n])
	}
	return s
}

// Lend marks *p as passed to a function that is not instrumented, and so may write it unseen.
func Lend[P ~*T, T any](p P) P {
	check.Lend(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p), false)
	return p
}

// LendDeep is Lend for a value that holds references, which the callee may follow.
func LendDeep[P ~*T, T any](p P) P {
	check.Lend(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p), true)
	return p
}

// LendAll is Lend for the elements of a slice, up to its capacity.
func LendAll[S ~[]E, E any](s S) S {
	p := unsafe.SliceData(s)
	check.Lend(uintptr(unsafe.Pointer(p)), uintptr(cap(s))*unsafe.Sizeof(*p), false)
	return s
}

// LendAllDeep is LendAll for elements that hold references.
func LendAllDeep[S ~[]E, E any](s S) S {
	p := unsafe.SliceData(s)
	check.Lend(uintptr(unsafe.Pointer(p)), uintptr(cap(s))*unsafe.Sizeof(*p), true)
	return s
}

// Field checks a struct's slice field whose attached slice is about to be passed to a kernel.
func Field[S any](field *S) *S {
	check.Field(uintptr(unsafe.Pointer(field)))
	return field
}
