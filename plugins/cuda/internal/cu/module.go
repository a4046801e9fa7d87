package cu

import (
	"strings"
	"structs"
	"unsafe"
)

// LoadModule is cuModuleLoadDataEx, with the compiler's log of errors. The driver is
// not told the image's length, so PTX must end in NUL.
func (a *API) LoadModule(image []byte) (m Module, log string, r Result) {
	var buffer [16 << 10]byte
	keys := [...]uint32{jitErrorLogBuffer, jitErrorLogBufferSize}
	values := struct {
		_      structs.HostLayout
		buffer *byte
		size   uintptr
	}{buffer: &buffer[0], size: uintptr(len(buffer) - 1)}
	r = Result(a.moduleLoad.Call(uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(&image[0])),
		uintptr(len(keys)), uintptr(unsafe.Pointer(&keys)), uintptr(unsafe.Pointer(&values))))
	return m, strings.TrimSpace(text(buffer[:])), r
}

// UnloadModule is cuModuleUnload.
func (a *API) UnloadModule(m Module) Result { return Result(a.moduleUnload.CallRaw(uintptr(m))) }

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

// Function is cuModuleGetFunction.
func (a *API) Function(m Module, name string) (f Function, r Result) {
	if strings.ContainsRune(name, 0) {
		return 0, ErrNotFound
	}
	r = Result(a.moduleGetFunction.Call(uintptr(unsafe.Pointer(&f)), uintptr(m), uintptr(unsafe.Pointer(cString(name)))))
	return f, r
}

// Global is cuModuleGetGlobal.
func (a *API) Global(m Module, name string) (p DevicePtr, size uintptr, r Result) {
	if strings.ContainsRune(name, 0) {
		return 0, 0, ErrNotFound
	}
	r = Result(a.moduleGetGlobal.Call(uintptr(unsafe.Pointer(&p)), uintptr(unsafe.Pointer(&size)),
		uintptr(m), uintptr(unsafe.Pointer(cString(name)))))
	return p, size, r
}

// FunctionAttribute is cuFuncGetAttribute.
func (a *API) FunctionAttribute(f Function, attribute FunctionAttribute) (int32, Result) {
	return get[int32](a.funcGetAttribute, uintptr(attribute), uintptr(f), 0)
}

// SetFunctionAttribute is cuFuncSetAttribute.
func (a *API) SetFunctionAttribute(f Function, attribute FunctionAttribute, value int32) Result {
	return Result(a.funcSetAttribute.CallRaw(uintptr(f), uintptr(attribute), uintptr(value)))
}

// HasParameterInfo reports whether [API.Parameter] may be called.
func (a *API) HasParameterInfo() bool { return a.funcGetParamInfo != 0 }

// Parameter is cuFuncGetParamInfo. An index past the last gives [ErrInvalidValue].
func (a *API) Parameter(f Function, index int) (offset, size uintptr, r Result) {
	r = Result(a.funcGetParamInfo.Call(uintptr(f), uintptr(index), uintptr(unsafe.Pointer(&offset)), uintptr(unsafe.Pointer(&size))))
	return offset, size, r
}

// Launch is cuLaunchKernel in one dimension. The driver copies args.
func (a *API) Launch(f Function, blocks, threads, shared uint32, stream Stream, args []byte) Result {
	s := scratches.Get().(*scratch)
	var extra uintptr
	if len(args) > 0 {
		s.word = uintptr(len(args))
		s.extra = launchExtra{bufferKey: launchParamBuffer, buffer: unsafe.Pointer(&args[0]),
			sizeKey: launchParamBufferSize, size: &s.word, end: launchParamEnd}
		extra = address(&s.extra)
	}
	r := Result(a.launchKernel.CallRaw(uintptr(f), uintptr(blocks), 1, 1, uintptr(threads), 1, 1, uintptr(shared), uintptr(stream), 0, extra))
	s.extra.buffer = nil
	scratches.Put(s)
	return r
}
