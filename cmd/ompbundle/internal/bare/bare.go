// Package bare does work on the first GPU with as few calls of its driver as possible. It is
// what the plugins are measured against, so it shares no code with them but the way to call C.
package bare

import (
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// A GPU is used by one goroutine. After the first failure its methods do nothing, and
// Wait reports that. Host memory must stay alive and off the stack until Wait.
type GPU interface {
	// Enter prepares the caller's thread, to which it is locked, for the other methods.
	Enter()
	Alloc(size int) uintptr
	AllocPinned(size int) []byte
	// Upload and Download are told whether the host's memory came from AllocPinned.
	Upload(dst uintptr, src []byte, pinned bool)
	Download(dst []byte, src uintptr, pinned bool)
	// Launch runs the kernel probe_step.
	Launch(teams, threads int, args Step)
	Wait() error
	Close() error
}

// Step is the parameter of probe_step, which sets y[i] = y[i]*Factor + x[i] for i below N.
type Step struct {
	Y, X      uintptr
	N, Factor uint32
}

// Kernel is the name of the kernel.
const Kernel = "probe_step"

// Open opens the first GPU of a plugin's vendor, on a locked thread, and loads image.
func Open(plugin string, image []byte) (GPU, error) {
	switch plugin {
	case "cuda":
		return openCUDA(image)
	case "amdgpu":
		return openHSA(image)
	}
	return nil, fmt.Errorf("there is no baseline for the plugin %q", plugin)
}

// A driver is a library whose functions return 0 for success.
type driver struct {
	lib  *dynlib.Library
	err  error    // the first failure
	undo []func() // what Close does, last first
}

type function struct {
	dynlib.Func
	name string
}

func (d *driver) find(name string) function {
	f := function{d.lib.Func(name), name}
	if f.Func == 0 && d.err == nil {
		d.err = fmt.Errorf("the driver lacks %s", name)
	}
	return f
}

// call takes only addresses that cannot move.
func (d *driver) call(f function, args ...uintptr) {
	if d.err != nil {
		return
	}
	if status := uint32(f.CallRaw(args...)); status != 0 {
		d.err = fmt.Errorf("the bare call of %s gives the status %d (%#[2]x)", f.name, status)
	}
}

// setUp is for calls that are not measured.
//
//go:uintptrescapes
func (d *driver) setUp(name string, args ...uintptr) { d.call(d.find(name), args...) }

// later has Close call a function with one argument.
func (d *driver) later(name string, arg uintptr) {
	d.undo = append(d.undo, func() { d.setUp(name, arg) })
}

// Close releases nothing after a failure, as work may be pending.
func (d *driver) Close() error {
	for i := len(d.undo) - 1; i >= 0; i-- {
		d.undo[i]()
	}
	d.undo = nil
	return d.err
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }
