// Package bare drives the first GPU with as few calls of the vendor's driver as
// possible. It is the baseline that ompcheck measures the plugins against, so
// the only code that it shares with them is the code for calling C. Start at
// [GPU].
package bare

import (
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// A GPU is the first device of one vendor, for use by one goroutine. After the
// first failure its methods do nothing, and Wait returns that failure. Host
// memory that is passed to a method must be off the stack, and stay alive until
// Wait returns.
type GPU interface {
	// Enter prepares the calling OS thread for the other methods. The goroutine
	// must be locked to that thread.
	Enter()
	Alloc(size int) uintptr
	AllocPinned(size int) []byte
	// For Upload and Download, pinned says that the host memory came from
	// AllocPinned.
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

// Open opens the first GPU of a plugin's vendor, and loads image. The goroutine
// must be locked to its OS thread.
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
	undo []func() // the calls that Close makes, in reverse order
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

// call calls f, unless an earlier call has failed. Any address among args must
// be of memory that cannot move, so not of a goroutine's stack.
func (d *driver) call(f function, args ...uintptr) {
	if d.err != nil {
		return
	}
	if status := uint32(f.CallRaw(args...)); status != 0 {
		d.err = fmt.Errorf("the bare call of %s gives the status %d (%#[2]x)", f.name, status)
	}
}

// setUp looks a function up and calls it. It is for calls that are not timed,
// and its arguments may point to local variables.
//
//go:uintptrescapes
func (d *driver) setUp(name string, args ...uintptr) { d.call(d.find(name), args...) }

// onClose makes Close call a function with one argument.
func (d *driver) onClose(name string, arg uintptr) {
	d.undo = append(d.undo, func() { d.setUp(name, arg) })
}

// Close releases the GPU's resources. After a failure it releases nothing,
// because work may still be pending.
func (d *driver) Close() error {
	for i := len(d.undo) - 1; i >= 0; i-- {
		d.undo[i]()
	}
	d.undo = nil
	return d.err
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }
