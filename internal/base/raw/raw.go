// Package raw turns addresses into Go values and back. The runtime moves bytes
// without knowing their types, and this is where it steps outside the type system.
package raw

import "unsafe"

// Word is the size of a pointer.
const Word = unsafe.Sizeof(uintptr(0))

// Pointer makes a pointer from the address of memory outside the Go heap, such as
// a device's. The collector ignores such pointers. The address of a Go object
// must never come back through here: as an integer it kept nothing alive.
func Pointer[A ~uintptr](address A) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// Bytes views size bytes of memory outside the Go heap.
func Bytes[A ~uintptr](address A, size uintptr) []byte { return View(Pointer(address), size) }

// View views size bytes at p. Storing through the result bypasses the collector,
// so it must not be used to overwrite a Go pointer.
func View(p unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(p), size) }

// Address returns where s starts. The caller keeps s alive, and off the stack.
func Address[T any](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }

// AppendWord appends an address to b, after the padding that aligns it within b.
func AppendWord(b []byte, word uintptr) []byte {
	for uintptr(len(b))%Word != 0 {
		b = append(b, 0)
	}
	b = append(b, make([]byte, Word)...)
	*(*[Word]byte)(b[uintptr(len(b))-Word:]) = *(*[Word]byte)(unsafe.Pointer(&word))
	return b
}

// A Header is the layout of a slice. A string is its first two words, and a
// pointer its first.
type Header struct {
	Data     unsafe.Pointer
	Len, Cap int
}

var nothing [2]uint64

// Nowhere returns the address that an empty, non-nil slice has on a device. The memory there is
// never read.
func Nowhere() uintptr { return uintptr(unsafe.Pointer(&nothing)) }

// Fill sets every byte of b to value.
func Fill(b []byte, value byte) {
	if value == 0 || len(b) == 0 {
		clear(b)
		return
	}
	b[0] = value
	for done := 1; done < len(b); {
		done += copy(b[done:], b[:min(done, 32<<10)]) // The source stays in the cache.
	}
}

// TextBytes views the bytes of s, which must not be written.
func TextBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// CopyUnseen is like copy, but hidden from the race detector. It is for a tool that looks at bytes
// which the program may be writing, and that tolerates any value of them.
//
//go:norace
func CopyUnseen(dst, src []byte) {
	const step = 64
	for ; len(src) >= step; dst, src = dst[step:], src[step:] {
		*(*[step]byte)(dst) = *(*[step]byte)(src)
	}
	//lint:ignore S1001 The runtime may report a call of copy to the race detector.
	for i, b := range src {
		dst[i] = b
	}
}

// EqualUnseen is like bytes.Equal, but hidden from the race detector. It uses unsafe.String,
// because the runtime reports an ordinary conversion to a string even in a go:norace function.
//
//go:norace
func EqualUnseen(a, b []byte) bool {
	return unsafe.String(unsafe.SliceData(a), len(a)) == unsafe.String(unsafe.SliceData(b), len(b))
}
