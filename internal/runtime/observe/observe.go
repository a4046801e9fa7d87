// Package observe is the runtime's one hook for tools. The tools are its subpackages trace, profile
// and check.
//
// If no tool is on when a device opens, the device has a nil [Device], and a construct pays only
// for a few nil checks. Otherwise the device is watched: each construct does its work through a
// [Construct], which reports every step to the tools as an [Event].
//
// The profile and the checker are installed tools: they are linked into the program, and see every
// operation end before the next begins. The trace is turned on by a setting, and leaves operations
// asynchronous. Read event.go first, and then construct.go.
package observe

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Tool watches constructs, from many goroutines at once.
type Tool interface {
	// Watch returns the watcher of a construct, or nil. The construct may never begin.
	Watch(*Construct) Watcher
}

// A Watcher receives the events of one construct, in order. An event is valid only during the call.
type Watcher interface {
	// Before is called ahead of each event that takes time.
	Before(*Event)
	// After is called when any event has happened.
	After(*Event)
}

var installed struct {
	tools []Tool
	onCPU bool
}

// Install adds a tool to every device that opens from now on. It is for init functions.
// Such a tool sees each copy end before the next begins.
func Install(t Tool) { installed.tools = append(installed.tools, t) }

// KeepOnCPU makes the default runtime use only the CPU devices. A tool that reads device memory
// directly calls it from an init function.
func KeepOnCPU() { installed.onCPU = true }

// OnCPU reports whether the default runtime must leave the GPUs out.
func OnCPU() bool { return installed.onCPU }

// A Device is an open device that is being watched.
type Device struct {
	Num    int
	Info   rtl.Info
	Plugin *pluginlayer.Device

	tools  []Tool
	serial bool // every operation is waited for

	mu      sync.Mutex // guards entries
	entries interval.Map[*Entry]
}

// Open returns the Device for the installed tools and the given ones, or nil if there are none.
func Open(num int, info rtl.Info, plugin *pluginlayer.Device, others ...Tool) *Device {
	tools := slices.Concat(installed.tools, others)
	if len(tools) == 0 {
		return nil
	}
	return &Device{Num: num, Info: info, Plugin: plugin, tools: tools, serial: len(installed.tools) != 0}
}

// IsInProcess reports whether the host can read the device's memory in place.
func (d *Device) IsInProcess() bool { return d.Info.RunsGo && !d.Plugin.IsAsynchronous() }

// Find returns the entry that holds a device address, or nil.
func (d *Device) Find(p rtl.Ptr) *Entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	if it := d.entries.At(uintptr(p)); it != nil {
		return it.Value
	}
	return nil
}

// add records e, and reports whether it did. It skips an association, whose device memory is
// recorded already.
func (d *Device) add(e *Entry) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	begin := uintptr(e.Device)
	if d.entries.First(begin, begin+e.Size) != nil {
		return false
	}
	d.entries.Insert(begin, begin+e.Size, e)
	return true
}

// remove deletes and returns the entry that starts at these host and device addresses, or returns
// nil.
func (d *Device) remove(host unsafe.Pointer, p rtl.Ptr) *Entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	it := d.entries.At(uintptr(p))
	if it == nil || it.Value.Device != p || it.Value.Host != host {
		return nil
	}
	e := it.Value
	d.entries.Delete(uintptr(p))
	return e
}
