package cu

import (
	"bytes"
	"fmt"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// Library is the driver's name. The one without a number is a link that only the toolkit has.
const Library = "libcuda.so.1"

// An API is the loaded driver.
type API struct {
	init, driverGetVersion, getErrorName, getErrorString dynlib.Func

	deviceGetCount, deviceGet, deviceGetName, deviceGetUUID, deviceTotalMem, deviceGetAttribute dynlib.Func

	primaryCtxRetain, primaryCtxRelease, ctxGetCurrent, ctxSetCurrent, ctxPush, ctxPop dynlib.Func
	deviceCanAccessPeer, ctxEnablePeerAccess, ctxGetLimit, ctxSetLimit                 dynlib.Func

	memAlloc, memAllocManaged, memFree, memHostAlloc, memFreeHost                     dynlib.Func
	memHostRegister, memHostUnregister, memHostGetDevicePointer, pointerGetAttributes dynlib.Func

	copyToDevice, copyToHost, copyOnDevice, copy2D, copyPeer, memset dynlib.Func

	streamCreate, streamDestroy, streamQuery, streamSynchronize, streamWaitEvent dynlib.Func
	eventCreate, eventDestroy, eventRecord, eventQuery, eventSynchronize         dynlib.Func

	moduleLoad, moduleUnload, moduleGetFunction, moduleGetGlobal dynlib.Func
	funcGetAttribute, funcSetAttribute, launchKernel             dynlib.Func

	funcGetParamInfo dynlib.Func // 0 before CUDA 12.4
}

const paramInfoSymbol = "cuFuncGetParamInfo"

// symbols lists the required functions by the names that cuda.h substitutes. The library also
// exports those names without their suffix, with an older ABI, and suffixes that cuda.h does not use.
func (a *API) symbols() map[string]*dynlib.Func {
	return map[string]*dynlib.Func{
		"cuInit":                       &a.init,
		"cuDriverGetVersion":           &a.driverGetVersion,
		"cuGetErrorName":               &a.getErrorName,
		"cuGetErrorString":             &a.getErrorString,
		"cuDeviceGetCount":             &a.deviceGetCount,
		"cuDeviceGet":                  &a.deviceGet,
		"cuDeviceGetName":              &a.deviceGetName,
		"cuDeviceGetUuid_v2":           &a.deviceGetUUID,
		"cuDeviceTotalMem_v2":          &a.deviceTotalMem,
		"cuDeviceGetAttribute":         &a.deviceGetAttribute,
		"cuDevicePrimaryCtxRetain":     &a.primaryCtxRetain,
		"cuDevicePrimaryCtxRelease_v2": &a.primaryCtxRelease,
		"cuCtxGetCurrent":              &a.ctxGetCurrent,
		"cuCtxSetCurrent":              &a.ctxSetCurrent,
		"cuCtxPushCurrent_v2":          &a.ctxPush,
		"cuCtxPopCurrent_v2":           &a.ctxPop,
		"cuDeviceCanAccessPeer":        &a.deviceCanAccessPeer,
		"cuCtxEnablePeerAccess":        &a.ctxEnablePeerAccess,
		"cuCtxGetLimit":                &a.ctxGetLimit,
		"cuCtxSetLimit":                &a.ctxSetLimit,
		"cuMemAlloc_v2":                &a.memAlloc,
		"cuMemAllocManaged":            &a.memAllocManaged,
		"cuMemFree_v2":                 &a.memFree,
		"cuMemHostAlloc":               &a.memHostAlloc,
		"cuMemFreeHost":                &a.memFreeHost,
		"cuMemHostRegister_v2":         &a.memHostRegister,
		"cuMemHostUnregister":          &a.memHostUnregister,
		"cuMemHostGetDevicePointer_v2": &a.memHostGetDevicePointer,
		"cuPointerGetAttributes":       &a.pointerGetAttributes,
		"cuMemcpyHtoDAsync_v2":         &a.copyToDevice,
		"cuMemcpyDtoHAsync_v2":         &a.copyToHost,
		"cuMemcpyDtoDAsync_v2":         &a.copyOnDevice,
		"cuMemcpy2DAsync_v2":           &a.copy2D,
		"cuMemcpyPeerAsync":            &a.copyPeer,
		"cuMemsetD8Async":              &a.memset,
		"cuStreamCreate":               &a.streamCreate,
		"cuStreamDestroy_v2":           &a.streamDestroy,
		"cuStreamQuery":                &a.streamQuery,
		"cuStreamSynchronize":          &a.streamSynchronize,
		"cuStreamWaitEvent":            &a.streamWaitEvent,
		"cuEventCreate":                &a.eventCreate,
		"cuEventDestroy_v2":            &a.eventDestroy,
		"cuEventRecord":                &a.eventRecord,
		"cuEventQuery":                 &a.eventQuery,
		"cuEventSynchronize":           &a.eventSynchronize,
		"cuModuleLoadDataEx":           &a.moduleLoad,
		"cuModuleUnload":               &a.moduleUnload,
		"cuModuleGetFunction":          &a.moduleGetFunction,
		"cuModuleGetGlobal_v2":         &a.moduleGetGlobal,
		"cuFuncGetAttribute":           &a.funcGetAttribute,
		"cuFuncSetAttribute":           &a.funcSetAttribute,
		"cuLaunchKernel":               &a.launchKernel,
	}
}

// Load opens the library at a path, or by a name, and finds its functions. It calls none.
func Load(name string) (*API, error) {
	lib, err := dynlib.Open(name)
	if err != nil {
		return nil, err
	}
	a := &API{funcGetParamInfo: lib.Func(paramInfoSymbol)}
	if err := lib.Bind(a.symbols()); err != nil {
		return nil, fmt.Errorf("%w; the driver must be for CUDA 11.4 or later", err)
	}
	return a, nil
}

// A scratch is heap memory that the driver reads or writes during one call. A local
// variable would have to be allocated each time, as stacks move.
type scratch struct {
	word       uintptr
	extra      launchExtra
	copy       Copy2D
	attributes [5]uint32
	values     [5]uint64
	pointers   [5]*uint64
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// address returns the address of a field of a scratch, which is on the heap and so does not move.
func address[T any](field *T) uintptr { return uintptr(unsafe.Pointer(field)) }

// get calls a function whose first parameter points to its result, which is at most one word long.
func get[T ~uintptr | ~int32](f dynlib.Func, a, b, c uintptr) (T, Result) {
	s := scratches.Get().(*scratch)
	s.word = 0
	r := Result(f.CallRaw(address(&s.word), a, b, c))
	value := T(s.word)
	scratches.Put(s)
	return value, r
}

// Init starts the driver. It may be called again, and needs no context.
func (a *API) Init() Result { return Result(a.init.CallRaw(0)) }

// Version returns 1000 × major + 10 × minor. It needs no context.
func (a *API) Version() (int32, Result) { return get[int32](a.driverGetVersion, 0, 0, 0) }

// Describe returns the driver's own text and name for r. It needs neither a context nor Init.
func (a *API) Describe(r Result) string {
	words := func(f dynlib.Func) string {
		var p uintptr
		if Result(f.Call(uintptr(r), uintptr(unsafe.Pointer(&p)))) != Success {
			return ""
		}
		return dynlib.String(p)
	}
	name, text := words(a.getErrorName), words(a.getErrorString)
	if name == "" || text == "" {
		return fmt.Sprintf("CUDA error %d", r)
	}
	return fmt.Sprintf("%s (%s, %d)", text, name, r)
}

// text returns the C string at the start of b.
func text(b []byte) string {
	s, _, _ := bytes.Cut(b, []byte{0})
	return string(s)
}
