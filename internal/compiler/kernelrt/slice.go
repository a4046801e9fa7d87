package kernelrt

import (
	"unicode/utf8"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// The compiler calls these functions for append, and for the conversions of strings. They give a slice the capacity
// that gc gives one on the heap, because that decides which later appends share its memory.

// sizeClasses are the sizes of the small blocks in Go's heap. A larger block is a whole number of pages.
var sizeClasses = [...]uint16{8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352, 384,
	416, 448, 480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096, 4864,
	5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480, 21760, 24576,
	27264, 28672, 32768}

// blockSize returns the usable bytes of the block that Go's heap has for size bytes.
func blockSize(size uint, hasPointers bool) uint {
	const page, largestClass, typeWord, largestWithoutType = 8 << 10, 32 << 10, 8, 512
	if size > largestClass-typeWord {
		return (size + page - 1) &^ (page - 1)
	}
	header := uint(0)
	if hasPointers && size > largestWithoutType {
		header = typeWord
	}
	size += header
	i := min(size/16, 17) // The first 18 classes are at most 16 bytes apart.
	for uint(sizeClasses[i]) < size {
		i++
	}
	return uint(sizeClasses[i]) - header
}

// GrowCapacity returns the capacity of a slice that append has moved, because it needs n elements and had room for old.
func GrowCapacity(n, old, elemSize uint, hasPointers bool) uint {
	role(intrinsic.GrowCapacity)
	const doublesBelow = 256
	switch {
	case n > 2*old:
	case old < doublesBelow:
		n = 2 * old
	default:
		for old < n {
			old += (old + 3*doublesBelow) / 4
		}
		n = old
	}
	return blockSize(n*elemSize, hasPointers) / elemSize
}

// converted returns the n zero elements for the result of a conversion.
func converted[E byte | rune](n int) []E {
	room := uint(0)
	if n > 0 {
		room = GrowCapacity(uint(n), 0, uint(unsafe.Sizeof(E(0))), false)
	}
	return make([]E, n, room)
}

// BytesOfString is []byte(s).
func BytesOfString(s string) []byte {
	role(intrinsic.BytesOfString)
	bytes := converted[byte](len(s))
	copy(bytes, s)
	return bytes
}

// RunesOfString is []rune(s).
func RunesOfString(s string) []rune {
	role(intrinsic.RunesOfString)
	n := 0
	for range s {
		n++
	}
	runes := converted[rune](n)
	n = 0
	for _, r := range s {
		runes[n] = r
		n++
	}
	return runes
}

// StringOfRunes is string(runes).
func StringOfRunes(runes []rune) string {
	role(intrinsic.StringOfRunes)
	n := 0
	for _, r := range runes {
		size := utf8.RuneLen(r)
		if size < 0 {
			size = utf8.RuneLen(utf8.RuneError)
		}
		n += size
	}
	text, used := make([]byte, n), 0
	for _, r := range runes {
		used += utf8.EncodeRune(text[used:], r)
	}
	return unsafe.String(unsafe.SliceData(text), n)
}

// StringOfRune is the conversion of an integer to a string.
func StringOfRune(r int64) string {
	role(intrinsic.StringOfRune)
	if r != int64(rune(r)) {
		r = utf8.RuneError
	}
	text := new([utf8.UTFMax]byte)
	return unsafe.String(&text[0], utf8.EncodeRune(text[:], rune(r)))
}
