package implicit

import (
	"runtime"
	"runtime/debug"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
)

// This file reads host memory that other goroutines may be writing.

func isHostMemory(p unsafe.Pointer, size uintptr) bool {
	return pluginlayer.CheckHost(uintptr(p), size) == nil
}

// loadReference reads a pointer, string or slice. A pointer gets the length 1.
//
// If another goroutine is assigning to it, the kernel does not use it, but its words may not belong
// together. The words are read until they stay the same, which leaves only the case of a writer that
// is descheduled between two of its stores. For that case, callers must tolerate a wrong length.
//
//go:norace
func loadReference(slot unsafe.Pointer, kind layout.Kind) (h raw.Header) {
	if kind == layout.Pointer {
		return raw.Header{Data: *(*unsafe.Pointer)(slot), Len: 1, Cap: 1}
	}
	for range 4 {
		h = loadWords(slot, kind)
		if h == loadWords(slot, kind) && 0 <= h.Len && h.Len <= h.Cap {
			return h
		}
	}
	return raw.Header{Data: h.Data}
}

//go:norace
//go:noinline
func loadWords(slot unsafe.Pointer, kind layout.Kind) raw.Header {
	h := raw.Header{Data: *(*unsafe.Pointer)(slot), Len: *(*int)(unsafe.Add(slot, raw.Word))}
	h.Cap = h.Len
	if kind == layout.Slice {
		h.Cap = *(*int)(unsafe.Add(slot, 2*raw.Word))
	}
	return h
}

// storeReference writes as many words of h as a reference of that kind has.
func storeReference(slot unsafe.Pointer, kind layout.Kind, h raw.Header) {
	*(*unsafe.Pointer)(slot) = h.Data
	if kind != layout.Pointer {
		*(*int)(unsafe.Add(slot, raw.Word)) = h.Len
	}
	if kind == layout.Slice {
		*(*int)(unsafe.Add(slot, 2*raw.Word)) = h.Cap
	}
}

// storeInterface copies the interface value at from to slot.
func storeInterface(slot, from unsafe.Pointer) {
	*(*uintptr)(slot), *(*unsafe.Pointer)(unsafe.Add(slot, raw.Word)) = layout.LoadInterface(from)
}

// hostBytes views the host's memory. Unlike unsafe.Slice it has no check that the range lies in one
// allocation, which a wrong length would fail.
func hostBytes(p unsafe.Pointer, size uintptr) []byte {
	return *(*[]byte)(unsafe.Pointer(&raw.Header{Data: p, Len: int(size), Cap: int(size)}))
}

// probe faults unless both ends of a range can be read.
//
//go:norace
//go:noinline
func probe(b []byte) byte { return b[0] ^ b[len(b)-1] }

// survive calls f, and reports whether it ran to its end without a memory fault.
func survive(f func()) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if value := recover(); value != nil {
			_, isFault := value.(interface {
				runtime.Error
				Addr() uintptr
			})
			if !isFault {
				panic(value)
			}
		}
	}()
	f()
	return true
}

// snapshot copies the host's memory, unseen by the race detector. If whole is set, no number is
// torn by an atomic store of another goroutine.
func snapshot(dst, src []byte, whole bool) {
	if whole || raw.RaceDetector {
		copyNumbers(dst, src)
	} else {
		copy(dst, src)
	}
}

// copyNumbers copies src with the widest aligned loads, so each aligned number is read at once.
//
//go:norace
//go:nocheckptr
func copyNumbers(dst, src []byte) {
	for len(src) > 0 {
		from, to, n := unsafe.Pointer(&src[0]), unsafe.Pointer(&dst[0]), 1
		switch address := uintptr(from); {
		case address%8 == 0 && len(src) >= 8:
			n = len(src) &^ 7
			for i := 0; i < n; i += 8 {
				word := *(*uint64)(unsafe.Add(from, i))
				*(*[8]byte)(unsafe.Add(to, i)) = *(*[8]byte)(unsafe.Pointer(&word))
			}
		case address%4 == 0 && len(src) >= 4:
			n = 4
			*(*[4]byte)(to) = *(*[4]byte)(from)
		case address%2 == 0 && len(src) >= 2:
			n = 2
			*(*[2]byte)(to) = *(*[2]byte)(from)
		default:
			dst[0] = src[0]
		}
		dst, src = dst[n:], src[n:]
	}
}
