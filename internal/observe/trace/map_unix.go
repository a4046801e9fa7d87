//go:build unix

package trace

import (
	"os"
	"syscall"
)

// remap gives up a window, and returns one onto size bytes of the file, or nil.
func remap(old []byte, f *os.File, offset int64, size int) []byte {
	if old != nil {
		_ = syscall.Munmap(old) // At worst its addresses stay taken.
	}
	window, _ := syscall.Mmap(int(f.Fd()), offset, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	return window
}
