package raw

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"unsafe"
)

// MinPage is the smallest size of a page on any system. The bytes of an aligned range of that size
// all have the same protection.
const MinPage = 4 << 10

// Faults calls f, and reports whether a memory fault in Go code has ended it. Other panics pass
// through.
func Faults(f func()) (faulted bool) {
	before := debug.SetPanicOnFault(true)
	faulted = true
	defer func() {
		debug.SetPanicOnFault(before)
		if faulted {
			passUnlessFault(recover())
		}
	}()
	f()
	return false
}

// passUnlessFault panics again with a recovered value that is not a memory fault. The value is nil
// during [runtime.Goexit].
func passUnlessFault(value any) {
	if _, isFault := value.(interface{ Addr() uintptr }); !isFault && value != nil {
		panic(value)
	}
}

// Go reserves its heap in aligned arenas, in which nothing else is mapped. firstArena is the
// number of one of them.
var (
	heapObject *byte
	arenaBits  = 22
	firstArena uintptr
)

func init() {
	if runtime.GOOS == "linux" && Word == 8 {
		arenaBits = 26
	}
	heapObject = new(byte)
	firstArena = uintptr(unsafe.Pointer(heapObject)) >> arenaBits
}

// IsSurelyWritable reports whether b is known to lie in the Go heap, which is never read-only. The
// test costs a tenth of a call of Faults, but knows only the first 64 MiB of the heap on Linux, and
// 4 MiB elsewhere.
func IsSurelyWritable(b []byte) bool {
	begin, shift := Address(b), uint(arenaBits)%64
	return begin>>shift == firstArena && (begin+uintptr(len(b)))>>shift == firstArena
}

// ErrReadOnly is the cause with which [CopyChanges] fails.
var ErrReadOnly = errors.New("has changed on the device, but the host's memory is read-only")

// CopyChanges copies src to dst, which has the same length and may be read-only. It writes only to
// the pages whose contents differ, and stops with an error at the first of those that is read-only.
func CopyChanges(dst, src []byte) error {
	faulted := Faults(func() {
		for len(dst) != 0 {
			n := min(len(dst), int(MinPage-Address(dst)%MinPage))
			if !bytes.Equal(dst[:n], src[:n]) {
				copy(dst[:n], src)
			}
			dst, src = dst[n:], src[n:]
		}
	})
	if faulted {
		return fmt.Errorf("%w at %#x", ErrReadOnly, Address(dst))
	}
	return nil
}
