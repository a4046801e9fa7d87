package implicit

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

func TestCopyNumbersAtEveryAlignment(t *testing.T) {
	src := []byte("the quick brown fox jumps over the lazy dog")
	for begin := range 9 {
		for end := begin; end <= len(src); end++ {
			dst := make([]byte, end-begin+1)
			copyNumbers(dst, src[begin:end])
			if want := append(bytes.Clone(src[begin:end]), 0); !bytes.Equal(dst, want) {
				t.Fatalf("[%d:%d]: got %q, want %q", begin, end, dst, want)
			}
		}
	}
}

func TestMergeLeavesTheHostsOwnChanges(t *testing.T) {
	for _, granule := range []uintptr{1, 2, 4, 8} {
		const n = 1200
		words := make([]uint64, n/8) // for the alignment
		host, sent, result, want := raw.View(unsafe.Pointer(&words[0]), n), make([]byte, n), make([]byte, n), make([]byte, n)
		for i := uintptr(0); i < n; i += granule {
			switch i / granule % 3 {
			case 0:
				result[i+granule-1], want[i+granule-1] = 'k', 'k'
			case 1:
				host[i], want[i] = 'h', 'h'
			}
		}
		mergeNumbers(host, sent, result, granule)
		if !bytes.Equal(host, want) {
			t.Errorf("granule %d: got %q, want %q", granule, host, want)
		}
	}
}

func TestMergeWritesExactlyTheChangedNumbers(t *testing.T) {
	const n = 16 + 7 // two words, and a tail
	for _, granule := range []int{1, 2, 4, 8} {
		size := n / granule * granule
		for pattern := range 256 { // which numbers change
			for bit := range 8 * granule {
				var words [3]uint64 // for the alignment
				host := raw.View(unsafe.Pointer(&words), uintptr(size))
				copy(host, bytes.Repeat([]byte{'h'}, size))
				sent := bytes.Repeat([]byte{0xa5}, size)
				result, want := bytes.Clone(sent), bytes.Clone(host)
				for i := 0; i < size; i += granule {
					if pattern>>(i/granule%8)&1 != 0 {
						result[i+bit/8] ^= 1 << (bit % 8)
						copy(want[i:], result[i:i+granule])
					}
				}
				mergeNumbers(host, sent, result, uintptr(granule))
				if !bytes.Equal(host, want) {
					t.Fatalf("granule %d, pattern %08b, bit %d: got %x, want %x", granule, pattern, bit, host, want)
				}
			}
		}
	}
}

func TestAHeaderThatCannotBeRightIsEmpty(t *testing.T) {
	data := make([]byte, 8)
	torn := raw.Header{Data: unsafe.Pointer(&data[0]), Len: 1 << 30, Cap: 8}
	if h := loadReference(unsafe.Pointer(&torn), layout.Slice); h.Len != 0 || h.Cap != 0 {
		t.Errorf("got the length %d and the capacity %d", h.Len, h.Cap)
	}
}
