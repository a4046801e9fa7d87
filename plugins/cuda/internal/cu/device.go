package cu

import "unsafe"

// Of the calls in this file, only EnablePeerAccess, PopContext and those about the stack need a current context.

// DeviceCount is cuDeviceGetCount.
func (a *API) DeviceCount() (int32, Result) { return get[int32](a.deviceGetCount, 0, 0, 0) }

// Device is cuDeviceGet.
func (a *API) Device(ordinal int) (Device, Result) {
	return get[Device](a.deviceGet, uintptr(ordinal), 0, 0)
}

// DeviceName is cuDeviceGetName.
func (a *API) DeviceName(d Device) (string, Result) {
	var name [256]byte
	r := Result(a.deviceGetName.Call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(d)))
	return text(name[:]), r
}

// DeviceUUID is cuDeviceGetUuid.
func (a *API) DeviceUUID(d Device) (id [16]byte, r Result) {
	r = Result(a.deviceGetUUID.Call(uintptr(unsafe.Pointer(&id)), uintptr(d)))
	return id, r
}

// DeviceMemory is cuDeviceTotalMem.
func (a *API) DeviceMemory(d Device) (uintptr, Result) {
	return get[uintptr](a.deviceTotalMem, uintptr(d), 0, 0)
}

// DeviceAttribute is cuDeviceGetAttribute.
func (a *API) DeviceAttribute(d Device, attribute DeviceAttribute) (int32, Result) {
	return get[int32](a.deviceGetAttribute, uintptr(attribute), uintptr(d), 0)
}

// RetainPrimary is cuDevicePrimaryCtxRetain.
func (a *API) RetainPrimary(d Device) (Context, Result) {
	return get[Context](a.primaryCtxRetain, uintptr(d), 0, 0)
}

// ReleasePrimary is cuDevicePrimaryCtxRelease.
func (a *API) ReleasePrimary(d Device) Result { return Result(a.primaryCtxRelease.CallRaw(uintptr(d))) }

// CurrentContext is cuCtxGetCurrent.
func (a *API) CurrentContext() (Context, Result) { return get[Context](a.ctxGetCurrent, 0, 0, 0) }

// SetContext is cuCtxSetCurrent.
func (a *API) SetContext(c Context) Result { return Result(a.ctxSetCurrent.CallRaw(uintptr(c))) }

// PushContext is cuCtxPushCurrent.
func (a *API) PushContext(c Context) Result { return Result(a.ctxPush.CallRaw(uintptr(c))) }

// PopContext is cuCtxPopCurrent.
func (a *API) PopContext() Result {
	_, r := get[Context](a.ctxPop, 0, 0, 0)
	return r
}

// CanAccessPeer is cuDeviceCanAccessPeer.
func (a *API) CanAccessPeer(d, peer Device) (bool, Result) {
	can, r := get[int32](a.deviceCanAccessPeer, uintptr(d), uintptr(peer), 0)
	return can != 0, r
}

// EnablePeerAccess is cuCtxEnablePeerAccess.
func (a *API) EnablePeerAccess(peer Context) Result {
	return Result(a.ctxEnablePeerAccess.CallRaw(uintptr(peer), 0))
}

// StackLimit is cuCtxGetLimit for the stack of each thread.
func (a *API) StackLimit() (uintptr, Result) {
	return get[uintptr](a.ctxGetLimit, limitStackSize, 0, 0)
}

// SetStackLimit is cuCtxSetLimit for the stack of each thread.
func (a *API) SetStackLimit(size uintptr) Result {
	return Result(a.ctxSetLimit.CallRaw(limitStackSize, size))
}
