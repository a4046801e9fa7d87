// Package osmem makes the operating system's memory calls for the generic device: it maps memory
// outside the Go heap (map.go) and locks host buffers into RAM (lock.go).
//
// It supports Linux, macOS and Windows, and is safe for concurrent use.
package osmem

import (
	"errors"
	"fmt"
	"math"
	"os"
	"unsafe"
)

// ErrNoMemory reports that the system cannot supply a block of the size asked.
var ErrNoMemory = errors.New("out of memory")

// Map returns size bytes of zeroed, writable, page-aligned memory outside the
// Go heap. On Linux a block of 2 MiB or more is aligned to 2 MiB and asks for
// transparent huge pages.
//
// Lack of memory, or a size that no address space could hold, gives an error
// that wraps [ErrNoMemory].
func Map(size uintptr) (unsafe.Pointer, error) {
	if size == 0 {
		return nil, errors.New("cannot map 0 bytes: the size must be positive")
	}
	// This bound also leaves room to round up and over-map without overflow.
	if size > math.MaxInt {
		return nil, fmt.Errorf("cannot map %d bytes: %w: the size overflows the address space", size, ErrNoMemory)
	}
	p, err := sysMap(roundUp(size, pageSize()))
	switch {
	case err == nil:
		return p, nil
	case isNoMemory(err):
		return nil, fmt.Errorf("cannot map %d bytes: %w: %w", size, ErrNoMemory, err)
	default:
		return nil, fmt.Errorf("cannot map %d bytes: %w", size, err)
	}
}

// Unmap releases a block. The size must be the one given to [Map], and every
// [Lock] of bytes in the block must have been undone.
func Unmap(p unsafe.Pointer, size uintptr) error {
	if p == nil || uintptr(p)%pageSize() != 0 || size == 0 || size > math.MaxInt {
		return fmt.Errorf("cannot unmap %d bytes at %p: not a block from Map", size, p)
	}
	if err := sysUnmap(p, roundUp(size, pageSize())); err != nil {
		return fmt.Errorf("cannot unmap %d bytes at %p: %w", size, p, err)
	}
	return nil
}

// Physical returns the size of the machine's memory in bytes, or 0 if the
// system does not tell. It takes no account of a container's limit.
func Physical() uint64 { return sysPhysicalMemory() }

func pageSize() uintptr { return uintptr(os.Getpagesize()) }

// roundUp rounds n up to a multiple of align, which is a power of two.
func roundUp(n, align uintptr) uintptr { return (n + align - 1) &^ (align - 1) }
