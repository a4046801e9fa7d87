//go:build unix

package cases

import (
	"os"
	"syscall"
	"testing"
)

func countZeros(b []byte, replace bool) (zeros int) {
	//omp:target teams distribute parallel for reduction(+: zeros)
	for i := range b {
		if b[i] == 0 {
			zeros++
			if replace {
				b[i] = ' '
			}
		}
	}
	return zeros
}

func TestReadOnlyMemoryThatIsNotWritten(t *testing.T) {
	size := os.Getpagesize()
	b, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Munmap(b)
	repeat(t, func() { same(t, "zeros", countZeros(b, false), size) })
}
