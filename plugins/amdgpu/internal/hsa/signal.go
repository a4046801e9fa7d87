package hsa

import "unsafe"

var (
	signalCreate  = declare("hsa_signal_create")
	signalDestroy = declare("hsa_signal_destroy")
	signalLoad    = declare("hsa_signal_load_scacquire")
	signalStore   = declare("hsa_signal_store_screlease")
	signalWait    = declare("hsa_signal_wait_scacquire")
)

// NewSignal returns a signal of value 0 that any agent can wait for.
func NewSignal() (s Signal, err error) {
	err = signalCreate.check(signalCreate.Call(0, 0, 0, uintptr(unsafe.Pointer(&s))))
	return s, err
}

// Destroy frees a signal that nothing waits for or will change.
func (s Signal) Destroy() error { return signalDestroy.check(signalDestroy.CallRaw(uintptr(s))) }

// Load returns the value.
func (s Signal) Load() int64 { return int64(signalLoad.CallRaw(uintptr(s))) }

// Store sets the value.
func (s Signal) Store(value int64) { signalStore.CallRaw(uintptr(s), uintptr(value)) }

// Wait waits for a value below 1, for at most so many ticks of [TimestampFrequency].
// It may give up sooner, and returns the last value that it saw.
func (s Signal) Wait(ticks uint64, state WaitState) int64 {
	return int64(signalWait.CallRaw(uintptr(s), lessThan, 1, uintptr(ticks), uintptr(state)))
}
