// Package observe is the one place where tools watch the runtime: the trace, the
// profile and the checker, which are the packages below it.
//
// A device that opens while no tool is wanted has a nil [Device], and a construct then
// pays for a few tests of that. Otherwise each construct does its work through a
// [Construct], which tells the tools of every step as an [Event].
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

// A Watcher is told of the events of one construct, in order. An event is valid only in the call.
type Watcher interface {
	// Before is called for the kinds of event that take time, ahead of them.
	Before(*Event)
	After(*Event)
}

var installed struct {
	tools []Tool
	onCPU bool
}

// Install adds a tool to every device that opens from now on. It is for init functions.
// Such a tool sees each copy end before the next begins.
func Install(t Tool) { installed.tools = append(installed.tools, t) }

// KeepOnCPU is for the init function of a tool that reads device memory in place.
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

// add lists e, unless it is an association, whose memory is listed already.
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

// remove forgets the entry that add listed for the same two addresses, and returns it or nil.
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
