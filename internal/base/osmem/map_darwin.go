package osmem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func sysMap(size uintptr) (unsafe.Pointer, error) { return mapAnonymous(size) }

func sysPhysicalMemory() uint64 {
	size, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return 0
	}
	return size
}
