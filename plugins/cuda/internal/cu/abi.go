// Package cu is the part of the CUDA driver API that the plugin uses, as in cuda.h.
//
// Unless its comment says otherwise, a call needs a current context, which belongs to the
// thread. Those on the path of a copy, a launch or a wait allocate nothing.
package cu

// The comment after each constant is its name in cuda.h, which a test compares it with.

import (
	"structs"
	"unsafe"
)

// The driver's handles. All are opaque, except that a Device is a small number.
type (
	Device    int32
	DevicePtr uintptr
	Context   uintptr
	Stream    uintptr
	Event     uintptr
	Module    uintptr
	Function  uintptr
)

// A Result is a CUresult.
type Result uint32

// The results that the plugin tells apart.
const (
	Success                    Result = 0   // CUDA_SUCCESS
	ErrInvalidValue            Result = 1   // CUDA_ERROR_INVALID_VALUE
	ErrOutOfMemory             Result = 2   // CUDA_ERROR_OUT_OF_MEMORY
	ErrStubLibrary             Result = 34  // CUDA_ERROR_STUB_LIBRARY
	ErrNoDevice                Result = 100 // CUDA_ERROR_NO_DEVICE
	ErrNoBinaryForGPU          Result = 209 // CUDA_ERROR_NO_BINARY_FOR_GPU
	ErrUnsupportedPTXVersion   Result = 222 // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	ErrContained               Result = 226 // CUDA_ERROR_CONTAINED
	ErrNotFound                Result = 500 // CUDA_ERROR_NOT_FOUND
	ErrNotReady                Result = 600 // CUDA_ERROR_NOT_READY
	ErrIllegalAddress          Result = 700 // CUDA_ERROR_ILLEGAL_ADDRESS
	ErrLaunchOutOfResources    Result = 701 // CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
	ErrLaunchTimeout           Result = 702 // CUDA_ERROR_LAUNCH_TIMEOUT
	ErrAssert                  Result = 710 // CUDA_ERROR_ASSERT
	ErrHostMemoryAlreadyPinned Result = 712 // CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
	ErrHardwareStack           Result = 714 // CUDA_ERROR_HARDWARE_STACK_ERROR
	ErrIllegalInstruction      Result = 715 // CUDA_ERROR_ILLEGAL_INSTRUCTION
	ErrMisalignedAddress       Result = 716 // CUDA_ERROR_MISALIGNED_ADDRESS
	ErrInvalidAddressSpace     Result = 717 // CUDA_ERROR_INVALID_ADDRESS_SPACE
	ErrInvalidPC               Result = 718 // CUDA_ERROR_INVALID_PC
	ErrLaunchFailed            Result = 719 // CUDA_ERROR_LAUNCH_FAILED
	ErrTensorMemoryLeak        Result = 721 // CUDA_ERROR_TENSOR_MEMORY_LEAK
	ErrMPSClientTerminated     Result = 810 // CUDA_ERROR_MPS_CLIENT_TERMINATED
	ErrExternalDevice          Result = 911 // CUDA_ERROR_EXTERNAL_DEVICE
)

// Sticky reports whether r ruins the context, so that all further work fails with it.
func (r Result) Sticky() bool {
	switch r {
	case ErrContained, ErrIllegalAddress, ErrLaunchTimeout, ErrAssert, ErrHardwareStack, ErrIllegalInstruction,
		ErrMisalignedAddress, ErrInvalidAddressSpace, ErrInvalidPC, ErrLaunchFailed, ErrTensorMemoryLeak,
		ErrMPSClientTerminated, ErrExternalDevice:
		return true
	}
	return false
}

// A DeviceAttribute is a CUdevice_attribute.
type DeviceAttribute uint32

// The attributes of a device.
const (
	MaxThreadsPerBlock          DeviceAttribute = 1  // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	MaxGridDimX                 DeviceAttribute = 5  // CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X
	MaxPitch                    DeviceAttribute = 11 // CU_DEVICE_ATTRIBUTE_MAX_PITCH
	MultiprocessorCount         DeviceAttribute = 16 // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	MaxThreadsPerMultiprocessor DeviceAttribute = 39 // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR
	ComputeCapabilityMajor      DeviceAttribute = 75 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	ComputeCapabilityMinor      DeviceAttribute = 76 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	ManagedMemory               DeviceAttribute = 83 // CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
	PageableMemoryAccess        DeviceAttribute = 88 // CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS
	ConcurrentManagedAccess     DeviceAttribute = 89 // CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
	MaxSharedMemoryOptIn        DeviceAttribute = 97 // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
)

// A FunctionAttribute is a CUfunction_attribute.
type FunctionAttribute uint32

// The attributes of a kernel.
const (
	FunctionMaxThreads       FunctionAttribute = 0 // CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	FunctionStaticShared     FunctionAttribute = 1 // CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
	FunctionMaxDynamicShared FunctionAttribute = 8 // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
)

// CUpointer_attribute.
const (
	pointerMemoryType    = 2  // CU_POINTER_ATTRIBUTE_MEMORY_TYPE
	pointerDevicePointer = 3  // CU_POINTER_ATTRIBUTE_DEVICE_POINTER
	pointerIsManaged     = 8  // CU_POINTER_ATTRIBUTE_IS_MANAGED
	pointerRangeStart    = 11 // CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
	pointerRangeSize     = 12 // CU_POINTER_ATTRIBUTE_RANGE_SIZE
)

// A MemoryType is a CUmemorytype. It is 0 for memory that the driver does not know.
type MemoryType uint32

// The types of memory.
const (
	MemoryHost   MemoryType = 1 // CU_MEMORYTYPE_HOST
	MemoryDevice MemoryType = 2 // CU_MEMORYTYPE_DEVICE
)

// Flags and keys.
const (
	hostAllocPortable     = 1 // CU_MEMHOSTALLOC_PORTABLE
	hostAllocDeviceMap    = 2 // CU_MEMHOSTALLOC_DEVICEMAP
	hostRegisterPortable  = 1 // CU_MEMHOSTREGISTER_PORTABLE
	hostRegisterDeviceMap = 2 // CU_MEMHOSTREGISTER_DEVICEMAP
	hostRegisterReadOnly  = 8 // CU_MEMHOSTREGISTER_READ_ONLY
	memAttachGlobal       = 1 // CU_MEM_ATTACH_GLOBAL
	streamNonBlocking     = 1 // CU_STREAM_NON_BLOCKING
	eventDisableTiming    = 2 // CU_EVENT_DISABLE_TIMING
	limitStackSize        = 0 // CU_LIMIT_STACK_SIZE
	jitErrorLogBuffer     = 5 // CU_JIT_ERROR_LOG_BUFFER
	jitErrorLogBufferSize = 6 // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
	launchParamEnd        = 0 // CU_LAUNCH_PARAM_END
	launchParamBuffer     = 1 // CU_LAUNCH_PARAM_BUFFER_POINTER
	launchParamBufferSize = 2 // CU_LAUNCH_PARAM_BUFFER_SIZE
)

// A Side describes the source or the destination of a [Copy2D].
type Side struct {
	_      structs.HostLayout
	X, Y   uintptr
	Type   MemoryType
	_      uint32
	Host   uintptr
	Device DevicePtr
	Array  uintptr
	Pitch  uintptr
}

// A Copy2D is a CUDA_MEMCPY2D.
type Copy2D struct {
	_             structs.HostLayout
	Src, Dst      Side
	Width, Height uintptr
}

// launchExtra is the list that gives cuLaunchKernel its arguments in one buffer.
type launchExtra struct {
	_         structs.HostLayout
	bufferKey uintptr
	buffer    unsafe.Pointer
	sizeKey   uintptr
	size      *uintptr
	end       uintptr
}
