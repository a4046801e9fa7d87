package amdgpu

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// mapAligned maps size bytes at a multiple of align. Both are whole pages. It reserves enough
// addresses to hold such a block, which takes no memory, and gives back those around it.
func mapAligned(size, align uintptr) (uintptr, error) {
	slack := align - uintptr(os.Getpagesize())
	reserved, err := unix.MmapPtr(-1, 0, nil, size+slack, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0, mapError("mmap", err)
	}
	begin, end := uintptr(reserved), uintptr(reserved)+size+slack
	p := (begin + align - 1) &^ (align - 1)
	if err := unix.Mprotect(raw.Bytes(p, size), unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return 0, errors.Join(mapError("mprotect", err), unmap(begin, end-begin))
	}
	// Each end is a mapping of its own by now, so removing it cannot fail.
	_, _ = unmap(begin, p-begin), unmap(p+size, end-p-size)
	return p, nil
}

// isReadOnly reports whether the page of p can be read and not written. Asking changes no
// byte. Before Linux 5.14 the answer is always no.
func isReadOnly(p uintptr) bool {
	size := uintptr(os.Getpagesize())
	advise := func(advice uintptr) unix.Errno { // The page's start may be no place for a Go pointer.
		_, _, errno := unix.Syscall(unix.SYS_MADVISE, p&^(size-1), size, advice)
		return errno
	}
	return advise(unix.MADV_POPULATE_READ) == 0 && advise(unix.MADV_POPULATE_WRITE) == unix.EINVAL
}

func mapError(call string, err error) error {
	if errors.Is(err, unix.ENOMEM) {
		return fmt.Errorf("%w: %w", rtl.ErrOutOfMemory, os.NewSyscallError(call, err))
	}
	return os.NewSyscallError(call, err)
}

func unmap(p, size uintptr) error {
	if size == 0 {
		return nil
	}
	return os.NewSyscallError("munmap", unix.MunmapPtr(raw.Pointer(p), size))
}
