package osmem

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"testing"
	"unsafe"
)

var onePage = os.Getpagesize()

// mapped returns a block from Map that lasts as long as the test.
func mapped(t *testing.T, size int) []byte {
	t.Helper()
	p, err := Map(uintptr(size))
	must(t, err)
	t.Cleanup(func() { must(t, Unmap(p, uintptr(size))) })
	return unsafe.Slice((*byte)(p), size)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMap(t *testing.T) {
	for _, size := range []int{1, onePage, onePage + 1, 2<<20 - 1, 2 << 20, 3<<20 + 1} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			b := mapped(t, size)
			if address(b)%pageSize() != 0 {
				t.Errorf("address %#x is not page aligned", address(b))
			}
			if n := bytes.Count(b, []byte{0}); n != size {
				t.Errorf("%d of %d bytes are zero", n, size)
			}
			b[0], b[size-1] = 1, 1 // faults unless both ends are writable
		})
	}
}

func TestMapBadSize(t *testing.T) {
	if p, err := Map(0); p != nil || err == nil || errors.Is(err, ErrNoMemory) {
		t.Errorf("Map(0) = %p, %v; want an error other than ErrNoMemory", p, err)
	}
	sizes := []uintptr{math.MaxUint, math.MaxUint - 1<<20, math.MaxInt + 1}
	if bits.UintSize == 64 {
		sizes = append(sizes, math.MaxInt, math.MaxInt/2) // the system refuses these
	}
	for _, size := range sizes {
		if p, err := Map(size); p != nil || !errors.Is(err, ErrNoMemory) {
			t.Errorf("Map(%#x) = %p, %v; want ErrNoMemory", size, p, err)
		}
	}
}

func TestUnmapBadBlock(t *testing.T) {
	b := mapped(t, onePage)
	for _, c := range []struct {
		p    unsafe.Pointer
		size uintptr
	}{
		{nil, 1},
		{unsafe.Pointer(&b[1]), 1},
		{unsafe.Pointer(&b[0]), 0},
		{unsafe.Pointer(&b[0]), math.MaxUint},
	} {
		wantError(t, Unmap(c.p, c.size), "not a block from Map")
	}
}

func TestPhysical(t *testing.T) {
	if got := Physical(); got < 16<<20 {
		t.Errorf("Physical() = %d, too little to be running this test", got)
	}
}
