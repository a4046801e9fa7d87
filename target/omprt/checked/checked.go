// Package checked turns the checker on, and is what ompgo wraps reads and writes in when it
// builds with -check. Do not call it yourself.
//
// This package is outside the module's promise of compatibility, and may change with every
// version: the code that uses it is never stored. It can be imported only because that code
// lies in the user's packages.
//
// Each function returns its first argument. Addresses go on as integers, which are only
// compared, so that nothing moves to the heap.
package checked

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/observe/check"
)

func init() { check.Install() }

// Linked is a use of this package for a file that has no other.
const Linked = true

// probe calls miss unless the line of an address is cached. That is a parameter, as a call of
// one is cheap enough in the compiler's eyes for the callers to be inlined too. For the same
// end probe is here, in a package that the program imports itself.
//
//go:norace
func probe(c *check.Cache, address, shape uintptr, miss func(address, shape uintptr)) {
	if c[address>>check.LineBits%uintptr(len(c))] != address>>check.LineBits {
		miss(address, shape)
	}
}

// Read comes before a read of *p, which has at most check.Small bytes.
func Read[T any](p *T) *T {
	probe(&check.Readable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Read)
	return p
}

// ReadPart comes before a read of a field of *p. Its shape is size<<8 | alignment.
func ReadPart[T any](p *T, offset, shape uintptr) *T {
	probe(&check.Readable, uintptr(unsafe.Pointer(p))+offset, shape, check.Read)
	return p
}

// Write is Read for a write, of a type that is aligned to at least 4 bytes.
func Write[T any](p *T) *T {
	probe(&check.Writable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Write)
	return p
}

// WriteNarrow is Write for the other types.
func WriteNarrow[T any](p *T) *T {
	probe(&check.Changeable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Write)
	return p
}

// Update is Read and then Write.
func Update[T any](p *T) *T {
	probe(&check.Changeable, uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)<<8|unsafe.Alignof(*p), check.Update)
	return p
}

// ReadAny, WriteAny and UpdateAny take a type of any size.
func ReadAny[T any](p *T) *T   { span(p, 1, check.Reading); return p }
func WriteAny[T any](p *T) *T  { span(p, 1, check.Writing); return p }
func UpdateAny[T any](p *T) *T { span(p, 1, check.Reading|check.Writing); return p }

// ReadAll, WriteAll and UpdateAll are about the elements of a slice.
func ReadAll[S ~[]E, E any](s S) S  { span(unsafe.SliceData(s), len(s), check.Reading); return s }
func WriteAll[S ~[]E, E any](s S) S { span(unsafe.SliceData(s), len(s), check.Writing); return s }
func UpdateAll[S ~[]E, E any](s S) S {
	span(unsafe.SliceData(s), len(s), check.Reading|check.Writing)
	return s
}

// ReadEach is ReadAll for an array of numbers of some size.
func ReadEach[T any](p *T, size uintptr) *T {
	check.Span(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)/size, size, 0, check.Reading)
	return p
}

// Bounds makes the bounds of a loop ints.
func Bounds(lo, hi int) (int, int) { return lo, hi }

// ReadRange is ReadAll for the part of s[lo:hi] that there is. That is often short.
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

// Copy stands for the built-in function.
func Copy[E any](dst, src []E) int {
	n := min(len(dst), len(src))
	src = ReadAll(src[:n])
	return copy(WriteAll(dst[:n]), src)
}

// Append comes before the built-in function appends n elements to s.
func Append[S ~[]E, E any](s S, n int) S {
	if n <= cap(s)-len(s) {
		WriteAll(s[len(s):][:n])
	}
	return s
}

// Lend comes before a call that may write *p unseen.
func Lend[P ~*T, T any](p P) P {
	check.Lend(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p), false)
	return p
}

// LendDeep is Lend for a value that holds references, which the callee may follow.
func LendDeep[P ~*T, T any](p P) P {
	check.Lend(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p), true)
	return p
}

// LendAll is Lend for the elements of a slice, and what it could grow into.
func LendAll[S ~[]E, E any](s S) S {
	p := unsafe.SliceData(s)
	check.Lend(uintptr(unsafe.Pointer(p)), uintptr(cap(s))*unsafe.Sizeof(*p), false)
	return s
}

// LendAllDeep is both.
func LendAllDeep[S ~[]E, E any](s S) S {
	p := unsafe.SliceData(s)
	check.Lend(uintptr(unsafe.Pointer(p)), uintptr(cap(s))*unsafe.Sizeof(*p), true)
	return s
}

// Field comes before a kernel is given the slice that a struct's field has on the device.
func Field[S any](field *S) *S {
	check.Field(uintptr(unsafe.Pointer(field)))
	return field
}
