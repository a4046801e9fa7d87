package hsa

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

var (
	registerEventHandler = declare("hsa_amd_register_system_event_handler")

	eventHandler  atomic.Pointer[func(Event) bool]
	eventCallback = sync.OnceValue(func() uintptr {
		return dynlib.Callback(func(e *Event, _ uintptr) Status {
			if (*eventHandler.Load())(*e) {
				return success
			}
			return failure
		})
	})
)

// HandleEvents makes handle the process's handler of system events, until the library shuts
// down. It is called on a thread of the library's, perhaps several times for one event.
// Unless it or another library's handler returns true, ROCr aborts the process.
func HandleEvents(handle func(Event) bool) error {
	eventHandler.Store(&handle)
	return registerEventHandler.check(registerEventHandler.CallRaw(eventCallback(), 0))
}

// Reasons says why a MemoryFault happened.
func (e Event) Reasons() string {
	var list []string
	for _, r := range []struct {
		bit  uint32
		text string
	}{
		{pageNotPresent, "the page is not present"},
		{readOnly, "the page is read-only"},
		{notExecutable, "the page is not executable"},
		{hostOnly, "only the host may use the page"},
		{dramECC, "an ECC error in DRAM"},
		{sramECC, "an ECC error in SRAM"},
		{hang, "the GPU hung"},
		{imprecise, "the address may not be exact"},
	} {
		if e.reasons&r.bit != 0 {
			list = append(list, r.text)
		}
	}
	if list == nil {
		return "no reason is given"
	}
	return strings.Join(list, "; ")
}
