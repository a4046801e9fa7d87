package cu

// NewStream is cuStreamCreate, for a stream that does not wait for the default one.
func (a *API) NewStream() (Stream, Result) {
	return get[Stream](a.streamCreate, streamNonBlocking, 0, 0)
}

// DestroyStream is cuStreamDestroy.
func (a *API) DestroyStream(s Stream) Result { return Result(a.streamDestroy.CallRaw(uintptr(s))) }

// QueryStream is cuStreamQuery.
func (a *API) QueryStream(s Stream) Result { return Result(a.streamQuery.CallRaw(uintptr(s))) }

// SynchronizeStream is cuStreamSynchronize.
func (a *API) SynchronizeStream(s Stream) Result {
	return Result(a.streamSynchronize.CallRaw(uintptr(s)))
}

// WaitEvent is cuStreamWaitEvent.
func (a *API) WaitEvent(s Stream, e Event) Result {
	return Result(a.streamWaitEvent.CallRaw(uintptr(s), uintptr(e), 0))
}

// NewEvent is cuEventCreate, for an event that takes no time stamps.
func (a *API) NewEvent() (Event, Result) { return get[Event](a.eventCreate, eventDisableTiming, 0, 0) }

// DestroyEvent is cuEventDestroy.
func (a *API) DestroyEvent(e Event) Result { return Result(a.eventDestroy.CallRaw(uintptr(e))) }

// Record is cuEventRecord.
func (a *API) Record(e Event, s Stream) Result {
	return Result(a.eventRecord.CallRaw(uintptr(e), uintptr(s)))
}

// QueryEvent is cuEventQuery.
func (a *API) QueryEvent(e Event) Result { return Result(a.eventQuery.CallRaw(uintptr(e))) }

// SynchronizeEvent is cuEventSynchronize.
func (a *API) SynchronizeEvent(e Event) Result { return Result(a.eventSynchronize.CallRaw(uintptr(e))) }
