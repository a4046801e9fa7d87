//go:build linux

package main

// #include <stdlib.h>
// #include "abi.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"os"
	"unsafe"

	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

var errArguments = errors.New("a pointer is null, or a size is out of range")

// bytesAt views size bytes of the program's memory at p+offset. It returns nil if p is null or the
// range overflows.
func bytesAt(p unsafe.Pointer, offset, size C.size_t) []byte {
	first := uintptr(p) + uintptr(offset)
	if p == nil || size > math.MaxInt || first+uintptr(size) < first {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), size)
}

// status prints err, if it is not nil, and returns the routine's result: 0 or -1.
func status(routine string, err error) C.int {
	if err == nil {
		return 0
	}
	reportError(routine, err)
	return -1
}

var kinds = [...]target.Kind{C.DEVICE_MEMORY: target.DeviceMemory, C.HOST_MEMORY: target.HostMemory, C.SHARED_MEMORY: target.SharedMemory}

// goAllocate returns null without a message if memory runs out, because programs probe for the
// largest size.
//
//export goAllocate
func goAllocate(kind C.memory_kind, size C.size_t, num C.int) unsafe.Pointer {
	if size == 0 || size > math.MaxInt {
		return nil
	}
	d := deviceOf(num)
	if d == host {
		return C.realloc(nil, size) // cgo's own malloc ends the process instead of failing.
	}
	memory, err := target.Allocate[byte](d.Device, kinds[kind], int(size))
	if err != nil && !errors.Is(err, target.ErrOutOfMemory) {
		reportError("omp_target_alloc", err)
	}
	return unsafe.Pointer(unsafe.SliceData(memory))
}

var kindNames = [...]string{target.DeviceMemory: "device memory", target.HostMemory: "pinned host memory", target.SharedMemory: "managed memory"}

// goFree returns memory to the device that it came from, whatever num says. libomp's allocators
// pass the default device, which may have changed since the allocation.
//
//export goFree
func goFree(kind C.memory_kind, p unsafe.Pointer, num C.int) {
	if p == nil {
		return
	}
	d := deviceOf(num)
	owner, actual := hooks.Owner(rt, rtl.Ptr(p))
	switch {
	case owner == nil && d == host:
		C.free(p)
		return
	case owner == nil:
		fmt.Fprintf(os.Stderr, "OFFLOAD ERROR: deallocation of non-allocated device memory: %p\n", p)
	case settings.CheckFreeKind && actual != kinds[kind]:
		fmt.Fprintf(os.Stderr, "OFFLOAD ERROR: deallocation requires %s but allocation was %s: %p\n", kindNames[kinds[kind]], kindNames[actual], p)
	case status("omp_target_free", target.Free(owner, bytesAt(p, 0, 1))) == 0:
		return
	}
	abort(int(num), "Failed to deallocate device ptr.")
}

//export goLock
func goLock(p unsafe.Pointer, size C.size_t, num C.int) unsafe.Pointer {
	memory := bytesAt(p, 0, size)
	if len(memory) == 0 {
		return nil
	}
	locked, err := target.Lock(deviceOf(num).Device, memory)
	status("llvm_omp_target_lock_mem", err)
	return unsafe.Pointer(unsafe.SliceData(locked))
}

//export goUnlock
func goUnlock(p unsafe.Pointer, num C.int) {
	status("llvm_omp_target_unlock_mem", target.Unlock(deviceOf(num).Device, bytesAt(p, 0, 1)))
}

//export goIsPresent
func goIsPresent(p unsafe.Pointer, num C.int) C.bool {
	return C.bool(p != nil && target.IsPresent(loadedDevice(num).Device, (*byte)(p)))
}

//export goIsAccessible
func goIsAccessible(p unsafe.Pointer, size C.size_t, num C.int) C.bool {
	return C.bool(p != nil && target.IsAccessible(deviceOf(num).Device, bytesAt(p, 0, size)))
}

//export goMappedPointer
func goMappedPointer(p unsafe.Pointer, num C.int) unsafe.Pointer {
	if p == nil || num > goCountDevices() {
		return nil
	}
	return unsafe.Pointer(target.MappedPtr(loadedDevice(num).Device, (*byte)(p)))
}

//export goAssociate
func goAssociate(p, storage unsafe.Pointer, size, offset C.size_t, num C.int) C.int {
	memory, there, err := bytesAt(p, 0, size), bytesAt(storage, offset, size), errArguments
	if memory != nil && there != nil {
		err = target.Associate(loadedDevice(num).Device, memory, there)
	}
	return status("omp_target_associate_ptr", err)
}

//export goDisassociate
func goDisassociate(p unsafe.Pointer, num C.int) C.int {
	return status("omp_target_disassociate_ptr", target.Disassociate(loadedDevice(num).Device, bytesAt(p, 0, 1)))
}

//export goMemset
func goMemset(p unsafe.Pointer, value C.int, size C.size_t, num C.int) unsafe.Pointer {
	defer explainFault(nil)
	if memory := bytesAt(p, 0, size); len(memory) != 0 {
		status("omp_target_memset", target.Memset(deviceOf(num).Device, memory, byte(value)))
	}
	return p
}

//export goCopy
func goCopy(dst, src unsafe.Pointer, size, dstOffset, srcOffset C.size_t, to, from C.int) C.int {
	defer explainFault(nil)
	if size == 0 {
		return 0
	}
	into, source, err := bytesAt(dst, dstOffset, size), bytesAt(src, srcOffset, size), errArguments
	if into != nil && source != nil {
		err = target.Copy(deviceOf(to).Device, into, deviceOf(from).Device, source)
	}
	return status("omp_target_memcpy", err)
}

//export goCopyRect
func goCopyRect(dst, src *C.array_place, element C.size_t, rank C.int, volume *C.size_t) C.int {
	defer explainFault(nil)
	const routine = "omp_target_memcpy_rect"
	if element == 0 || rank < 1 || volume == nil {
		return status(routine, errArguments)
	}
	// inBytes converts a C array of lengths, and scales the innermost from elements to bytes.
	inBytes := func(lengths *C.size_t) (list []int) {
		for _, n := range unsafe.Slice(lengths, rank) {
			list = append(list, int(n))
		}
		list[rank-1] *= int(element)
		return list
	}
	block := inBytes(volume)
	var arrays [2]target.Array[byte]
	for i, place := range []*C.array_place{dst, src} {
		if place.offsets == nil || place.shape == nil {
			return status(routine, errArguments)
		}
		a, size := target.Array[byte]{Shape: inBytes(place.shape), Offset: inBytes(place.offsets)}, 1
		// No address depends on the outermost length, so programs often pass a wrong one. Ignore
		// it.
		a.Shape[0] = a.Offset[0] + block[0]
		for _, n := range a.Shape {
			size *= n
		}
		a.Data = bytesAt(place.data, 0, C.size_t(size))
		if a.Data == nil {
			return status(routine, errArguments)
		}
		a.Device = deviceOf(place.device).Device
		arrays[i] = a
	}
	return status(routine, target.CopyRect(arrays[0], arrays[1], block))
}
