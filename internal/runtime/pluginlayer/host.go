package pluginlayer

import (
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// KindOf reports whether p lies in a memory pool of any device of any runtime in the process, and
// returns the kind of that memory. [Device.Owns] asks the same of one device.
func KindOf(p rtl.Ptr) (rtl.Kind, bool) {
	if s := spans.find(p); s != nil {
		return s.pool.kind, true
	}
	return 0, false
}

// CheckHost returns an error if the host must not touch the size bytes at p, because they are
// DeviceMemory, or pool memory that has been freed. It takes no lock for an address in the Go heap.
func CheckHost(p, size uintptr) error {
	if !spans.mayHold(p) {
		return nil
	}
	return checkHost(rtl.Ptr(p), size)
}

func checkHost(p rtl.Ptr, size uintptr) error {
	switch s, wasFreed := spans.search(p); {
	case size == 0:
	case s != nil && s.pool.kind == rtl.DeviceMemory:
		return rtl.ErrNotHostMemory
	case s != nil:
		return s.pool.device.CheckRange(p, size)
	case wasFreed && !isReadable(p): // A freed address that is readable again has been reused by the system.
		return fmt.Errorf("%#x has been freed, and is %w", p, rtl.ErrNotAllocated)
	}
	return nil
}

// isReadable reports whether the host can read the byte at p without a fault.
func isReadable(p rtl.Ptr) bool {
	return !raw.Faults(func() { readByte(raw.Bytes(p, 1)) })
}

// readByte is a read that the compiler cannot drop, and that races with nothing.
//
//go:noinline
//go:norace
func readByte(b []byte) byte { return b[0] }
