package osmem

import (
	"errors"
	"os"
	"structs"
	"unsafe"

	"golang.org/x/sys/windows"
)

func sysMap(size uintptr) (unsafe.Pointer, error) {
	addr, err := windows.VirtualAlloc(0, size, windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		// The other arguments are fixed, so the size exceeds the address space.
		err = windows.ERROR_NOT_ENOUGH_MEMORY
	}
	if err != nil {
		return nil, os.NewSyscallError("VirtualAlloc", err)
	}
	// The address lies outside the Go heap, so it may become a pointer.
	return unsafe.Add(nil, addr), nil
}

func sysUnmap(p unsafe.Pointer, _ uintptr) error {
	// MEM_RELEASE frees the whole block and requires a size of zero.
	return os.NewSyscallError("VirtualFree", windows.VirtualFree(uintptr(p), 0, windows.MEM_RELEASE))
}

func isNoMemory(err error) bool {
	return errors.Is(err, windows.ERROR_NOT_ENOUGH_MEMORY) ||
		errors.Is(err, windows.ERROR_OUTOFMEMORY) ||
		errors.Is(err, windows.ERROR_COMMITMENT_LIMIT)
}

// memoryStatusEx is MEMORYSTATUSEX of sysinfoapi.h.
type memoryStatusEx struct {
	_         structs.HostLayout
	length    uint32
	_         uint32
	totalPhys uint64
	_         [6]uint64
}

func sysPhysicalMemory() uint64 {
	proc := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if proc.Find() != nil {
		return 0
	}
	status := memoryStatusEx{length: uint32(unsafe.Sizeof(memoryStatusEx{}))}
	if ok, _, _ := proc.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return 0
	}
	return status.totalPhys
}
