//go:build linux || darwin

package osmem

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func mapAnonymous(size uintptr) (unsafe.Pointer, error) {
	p, err := unix.MmapPtr(-1, 0, nil, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return p, nil
}

func sysUnmap(p unsafe.Pointer, size uintptr) error {
	return os.NewSyscallError("munmap", unix.MunmapPtr(p, size))
}

// isNoMemory includes EAGAIN, which is how mmap reports the limit on locked
// memory to a process under mlockall(MCL_FUTURE).
func isNoMemory(err error) bool {
	return errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EAGAIN)
}
