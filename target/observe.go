package target

import (
	"errors"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/trace"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// This file reports a device's work to the tools of package observe: the trace, the profile and
// the checker. A device that no tool watches skips all of it after one nil check.

// startWatching sets d.watched if any tool is on.
func (d *Device) startWatching() {
	var tools []observe.Tool
	if file := d.runtime.settings.TraceFile; file != "" {
		if t := trace.To(file); t != nil {
			tools = append(tools, t)
		}
	}
	d.watched = observe.Open(d.num, d.info, d.plugin, tools...)
}

// watcher returns d.watched, or nil if d is nil, the host or not yet open.
func (d *Device) watcher() *observe.Device {
	if d == nil || !d.opened.Load() {
		return nil
	}
	return d.watched
}

var observedOperations = [...]observe.Operation{enterData: observe.EnterData, exitData: observe.ExitData, beginRegion: observe.Data,
	endRegion: observe.EndData, update: observe.Update, launch: observe.Target}

// runWatched is the part of op.run that carries out the construct, for a device that tools watch.
func (o *op) runWatched(t *task) error {
	d := o.device
	if o.watched == nil {
		o.watched = d.watched.Watch(observedOperations[o.kind], o.site, t != nil)
	}
	o.usedExtras = true
	o.watched.Begin(&o.stream)
	defer o.watched.End()
	o.construct.Start(d.table, o.watched, o.site)
	if o.kind == launch {
		return o.kernel.run(t)
	}
	return o.runData()
}

// watchQueued tells the tools that a kernel has been queued as a task, and which data it will map.
func (o *op) watchQueued(d *observe.Device) {
	o.watched = d.Watch(observe.Target, o.site, true)
	tell := func(cl *maptable.Clause) {
		o.watched.Tell(observe.Event{Kind: observe.Queued, Variable: observe.Variable{Begin: uintptr(cl.Begin), End: uintptr(cl.Begin) + cl.Size}})
	}
	for n := range o.construct.Len() {
		tell(o.construct.Clause(n))
	}
	for cl := range o.kernel.implicit.Clauses() {
		tell(cl)
	}
}

// watchLaunch tells the tools that a kernel is about to run. Its parameters have been translated to
// device addresses.
func (k *kernelRun) watchLaunch() {
	e := observe.Event{Name: k.launch.Kernel.Name, Teams: k.launch.Teams, Threads: k.launch.Threads,
		Compiled: k.launch.Body == nil || k.native != nil, ReachesAny: len(k.raw) != 0}
	if k.watched.IsSerial() { // Only the checker and the profile need the pointers.
		for i := range k.signature.references {
			r := &k.signature.references[i]
			e.Pointers = append(e.Pointers, *(*rtl.Ptr)(unsafe.Add(k.params, r.offset)))
			e.ReachesAny = e.ReachesAny || r.elem.HasRefs()
		}
		e.Pointers = k.implicit.DevicePointers(e.Pointers)
		// The kernel uses all data with an implicit clause, even data that no parameter refers to.
		for n := range k.construct.Len() {
			if p, ok := k.construct.Place(n); ok && k.construct.Clause(n).Type&maptable.Implicit != 0 {
				e.Pointers = append(e.Pointers, p.Device)
			}
		}
	}
	k.watched.BeginKernel(e)
}

// watch calls f inside a construct that the tools see, on behalf of a device routine. s is the
// routine's stream, or nil if it needs none.
func (d *Device) watch(operation observe.Operation, at site.Site, s *pluginlayer.Stream, f func(*observe.Construct) error) error {
	w := d.watched.Watch(operation, at, false)
	w.Begin(s)
	defer w.End()
	return f(w)
}

// alloc allocates m.Size bytes. The layout of m is for the tools.
func (d *Device) alloc(kind Kind, m maptable.Clause, at site.Site) (p rtl.Ptr, err error) {
	if d.watched == nil {
		return d.plugin.Alloc(kind, m.Size, at)
	}
	return d.allocWatched(kind, m, at)
}

func (d *Device) allocWatched(kind Kind, m maptable.Clause, at site.Site) (p rtl.Ptr, err error) {
	err = d.watch(observe.Allocate, at, nil, func(w *observe.Construct) error {
		err := w.Do(observe.Event{Kind: observe.Alloc, Size: m.Size}, func() (err error) {
			p, err = d.plugin.Alloc(kind, m.Size, at)
			return err
		})
		if begin := uintptr(p); err == nil {
			w.Map(&observe.Entry{Device: p, Size: m.Size, Kind: kind, Scratch: true,
				Variables: []observe.Variable{{Layout: m.Layout, Base: begin, Begin: begin, End: begin + m.Size}}})
		}
		return err
	})
	return p, err
}

func (d *Device) free(p rtl.Ptr, at site.Site) error {
	if d.watched == nil {
		return d.plugin.Free(p, at)
	}
	return d.watch(observe.Free, at, nil, func(w *observe.Construct) error {
		// Tools must learn of the free before another goroutine can be given the same address.
		e := d.watched.Find(p)
		w.Unmap(nil, p)
		err := w.Do(observe.Event{Kind: observe.Release}, func() error { return d.plugin.Free(p, at) })
		if err != nil && e != nil && !errors.Is(err, ErrNotAllocated) {
			w.Map(e)
		}
		return err
	})
}

// expose tells the tools that the program has obtained the device address p, and so may use that
// memory in ways that they cannot see.
func (d *Device) expose(p rtl.Ptr) {
	if w := d.watcher(); w != nil {
		if e := w.Find(p); e != nil {
			w.Watch(observe.Other, site.Site{}, false).Tell(observe.Event{Kind: observe.Exposed, Entry: e, Device: p})
		}
	}
}

// watchFailure tells the tools about an ErrNotAllocated, which may be a use after free.
func (d *Device) watchFailure(operation observe.Operation, at site.Site, cl *maptable.Clause, err error) {
	if w := d.watcher(); w != nil && cl != nil && errors.Is(err, ErrNotAllocated) {
		w.Watch(operation, at, false).Tell(observe.Event{Kind: observe.Refused, Device: rtl.Ptr(cl.Begin), Size: cl.Size})
	}
}

// A copier enqueues copies. It is a stream, or the tools' wrapper around a stream.
type copier interface {
	maptable.Device
	Copy(dst rtl.Ptr, from *pluginlayer.Device, src rtl.Ptr, size uintptr) error
	Fill(dst rtl.Ptr, value byte, size uintptr) error
}
