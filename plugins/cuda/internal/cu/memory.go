package cu

// Host memory is given by its address, because the driver uses it after the call. The caller
// keeps it alive, and off the stack.

// Alloc is cuMemAlloc.
func (a *API) Alloc(size uintptr) (DevicePtr, Result) { return get[DevicePtr](a.memAlloc, size, 0, 0) }

// AllocManaged is cuMemAllocManaged, for all streams.
func (a *API) AllocManaged(size uintptr) (DevicePtr, Result) {
	return get[DevicePtr](a.memAllocManaged, size, memAttachGlobal, 0)
}

// Free is cuMemFree.
func (a *API) Free(p DevicePtr) Result { return Result(a.memFree.CallRaw(uintptr(p))) }

// AllocHost is cuMemHostAlloc, for all devices.
func (a *API) AllocHost(size uintptr) (DevicePtr, Result) {
	return get[DevicePtr](a.memHostAlloc, size, hostAllocPortable|hostAllocDeviceMap, 0)
}

// FreeHost is cuMemFreeHost.
func (a *API) FreeHost(p DevicePtr) Result { return Result(a.memFreeHost.CallRaw(uintptr(p))) }

// Register is cuMemHostRegister, for all devices.
func (a *API) Register(host, size uintptr, readOnly bool) Result {
	flags := uintptr(hostRegisterPortable | hostRegisterDeviceMap)
	if readOnly {
		flags |= hostRegisterReadOnly
	}
	return Result(a.memHostRegister.CallRaw(host, size, flags))
}

// Unregister is cuMemHostUnregister.
func (a *API) Unregister(host uintptr) Result { return Result(a.memHostUnregister.CallRaw(host)) }

// DevicePointer is cuMemHostGetDevicePointer.
func (a *API) DevicePointer(host uintptr) (DevicePtr, Result) {
	return get[DevicePtr](a.memHostGetDevicePointer, host, 0, 0)
}

// PointerInfo is what the driver knows of an address. It is zero for ordinary memory.
type PointerInfo struct {
	Type        MemoryType
	Managed     bool
	Device      DevicePtr // the device's address for it
	Start, Size uintptr   // of its allocation or registration
}

// PointerInfo is cuPointerGetAttributes.
func (a *API) PointerInfo(p uintptr) (PointerInfo, Result) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.attributes = [...]uint32{pointerMemoryType, pointerIsManaged, pointerDevicePointer, pointerRangeStart, pointerRangeSize}
	for i := range s.values {
		s.values[i], s.pointers[i] = 0, &s.values[i] // Narrower values land in the low bytes.
	}
	r := Result(a.pointerGetAttributes.CallRaw(uintptr(len(s.attributes)), address(&s.attributes), address(&s.pointers), p))
	v := &s.values
	return PointerInfo{MemoryType(v[0]), v[1] != 0, DevicePtr(v[2]), uintptr(v[3]), uintptr(v[4])}, r
}

// CopyToDevice is cuMemcpyHtoDAsync.
func (a *API) CopyToDevice(dst DevicePtr, src, size uintptr, s Stream) Result {
	return Result(a.copyToDevice.CallRaw(uintptr(dst), src, size, uintptr(s)))
}

// CopyToHost is cuMemcpyDtoHAsync.
func (a *API) CopyToHost(dst uintptr, src DevicePtr, size uintptr, s Stream) Result {
	return Result(a.copyToHost.CallRaw(dst, uintptr(src), size, uintptr(s)))
}

// CopyOnDevice is cuMemcpyDtoDAsync.
func (a *API) CopyOnDevice(dst, src DevicePtr, size uintptr, s Stream) Result {
	return Result(a.copyOnDevice.CallRaw(uintptr(dst), uintptr(src), size, uintptr(s)))
}

// CopyPeer is cuMemcpyPeerAsync.
func (a *API) CopyPeer(dst DevicePtr, to Context, src DevicePtr, from Context, size uintptr, s Stream) Result {
	return Result(a.copyPeer.CallRaw(uintptr(dst), uintptr(to), uintptr(src), uintptr(from), size, uintptr(s)))
}

// Copy2D is cuMemcpy2DAsync.
func (a *API) Copy2D(c Copy2D, stream Stream) Result {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.copy = c
	return Result(a.copy2D.CallRaw(address(&s.copy), uintptr(stream)))
}

// Fill is cuMemsetD8Async.
func (a *API) Fill(dst DevicePtr, value byte, size uintptr, s Stream) Result {
	return Result(a.memset.CallRaw(uintptr(dst), uintptr(value), size, uintptr(s)))
}
