package target

import (
	"context"
	"errors"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
)

// An op is one construct from its call to its end. Ops are recycled, so a construct
// allocates nothing.
type op struct {
	device *Device
	kind   constructKind
	site   site.Site
	onHost bool // there is an If(false) clause

	construct maptable.Construct
	stream    pluginlayer.Stream
	region    *region    // the data region that the construct begins, or nil
	kernel    *kernelRun // for a launch, the kernelRun that embeds this op

	// Most constructs have only map clauses. usedExtras is set when any field below it is used, so
	// that recycle can usually skip them.
	usedExtras bool
	group      *Group          // from NoWait
	errorTo    *error          // from StoreError
	ctx        context.Context // nil unless a Context clause can end the construct
	depends    []dependence
	strided    []stridedData
	results    []result
	raw        []rawList
	members    []maptable.Clause // for each struct with Member clauses, the range that they span
	work       func(*op) error   // the body of a routine
	watched    *observe.Construct
}

var ops = sync.Pool{New: func() any { return new(op) }}

// A stridedData is a decoded strided clause. Adding it to the construct needs a lookup in the
// table, so that is put off until the construct runs.
type stridedData struct {
	clause maptable.Clause
	dims   []mapping.Dimension
}

// A result is a device address that the caller has asked for. Exactly one of arg and use is set.
type result struct {
	clause int         // the index in op.construct of the clause that finds the address
	arg    *Arg        // the raw argument that receives the address
	use    *wideClause // the UseDevice clause whose variable receives it
}

// do decodes a construct, and then carries it out or submits it to its group as a task. Either way
// o is recycled when the construct ends, so the caller must not use it again.
func (o *op) do(d *Device, kind constructKind, at site.Site, clauses []Clause) error {
	o.device, o.kind, o.site = d, kind, at
	err := o.decode(clauses)
	if err == nil && o.group != nil {
		o.group.submit(o)
		return nil
	}
	if err == nil {
		err = o.run(nil)
	}
	o.recycle()
	return err
}

// recycle resets o and returns it to its pool.
func (o *op) recycle() {
	o.construct.Clear()
	o.device = nil
	o.region = nil
	o.onHost = false
	if o.usedExtras {
		clear(o.depends)
		clear(o.strided)
		clear(o.results)
		clear(o.members)
		clear(o.raw)
		o.depends = o.depends[:0]
		o.strided = o.strided[:0]
		o.results = o.results[:0]
		o.members = o.members[:0]
		o.raw = o.raw[:0]
		o.group = nil
		o.errorTo = nil
		o.ctx = nil
		o.work = nil
		o.watched = nil
		o.usedExtras = false
	}
	if o.kernel != nil {
		o.kernel.recycle()
	} else {
		ops.Put(o)
	}
}

func (o *op) fail(cl *maptable.Clause, err error) error { return o.device.fail(o.site, cl, err) }

// run carries out a decoded construct, as task t if that is not nil.
func (o *op) run(t *task) (err error) {
	d := o.device
	if o.kind == routine {
		return o.work(o)
	}
	if o.ctx != nil && o.ctx.Err() != nil {
		return o.fail(nil, contextError(o.ctx))
	}
	if o.onHost && d != nil && d.runtime != nil {
		d = d.runtime.host
	}
	if err := d.ready(); err != nil {
		return o.fail(nil, err)
	}
	if d.IsHost() {
		return o.runOnHost(d)
	}
	o.stream.Bind(d.plugin)
	c := &o.construct
	c.Start(d.table, &o.stream, o.site)
	if d.watched != nil {
		err = o.runWatched(t)
	} else if o.kind == launch {
		err = o.kernel.run(t)
	} else {
		err = o.runData()
	}
	if err != nil {
		err = d.explain(err, DeviceMemory)
	}
	if log := d.runtime.log; log.On(envcfg.InfoDumpTable) {
		log.Write(d.runtime.formatTables(o.site))
	}
	return err
}

// runOnHost carries out a construct on the initial device, where there is nothing to map.
func (o *op) runOnHost(host *Device) error {
	if !o.onHost {
		if err := host.runtime.checkOffload(); err != nil {
			return o.fail(nil, err)
		}
	}
	if o.kind == launch {
		return o.kernel.runOnHost(host)
	}
	return nil
}

// runData carries out a construct that only maps, unmaps or copies data.
func (o *op) runData() error {
	c := &o.construct
	for _, s := range o.strided {
		c.AddStrided(s.clause, s.dims)
	}
	if o.device.runtime.log.On(envcfg.InfoArguments) {
		o.traceArguments()
	}
	switch o.kind {
	case exitData:
		return c.Exit()
	case endRegion:
		return c.EndRegion()
	case update:
		return c.Update()
	}
	if len(o.results) != 0 {
		return o.enterWithResults()
	}
	return c.Enter()
}

// enterWithResults maps data for a caller that has asked for device addresses. It fails if the
// variable of a UseDevice clause is mapped only in part.
func (o *op) enterWithResults() error {
	c := &o.construct
	if err := c.Begin(); err != nil {
		return err
	}
	for _, r := range o.results {
		if p, ok := c.Place(r.clause); ok && r.use != nil && r.use.kind != useView && !p.Holds(uintptr(r.use.data.Begin), r.use.data.Size) {
			return join(c.FailAt(r.clause, &r.use.data, ErrPartlyMapped), c.End(false))
		}
	}
	o.deliverResults()
	return c.KeepMapped()
}

// deliverResults stores the device addresses that the caller has asked for. The construct must have
// begun.
func (o *op) deliverResults() {
	for _, r := range o.results {
		p, ok := o.construct.Place(r.clause)
		base := o.construct.Clause(r.clause).Base
		switch {
		case r.arg != nil && ok:
			r.arg.Device = p.Translate(base)
		case r.arg != nil && r.arg.Type&rawNullify != 0 && !o.device.runtime.unified.Load():
			r.arg.Device = 0
		case !ok && r.use != nil:
			o.region.forget(r.use)
			if r.use.orNil && !o.device.runtime.unified.Load() {
				r.use.setNil()
			}
		case !ok:
		case r.use.kind == useView:
			(*viewHeader)(r.use.extra.(unsafe.Pointer)).narrow(p, r.use.data.Layout.Size)
		case r.use.kind == useSlice:
			*(*raw.Header)(r.use.extra.(unsafe.Pointer)) = raw.Header{Data: raw.Pointer(p.Translate(base)), Len: r.use.n, Cap: r.use.n}
		default:
			*(*unsafe.Pointer)(r.use.extra.(unsafe.Pointer)) = raw.Pointer(p.Translate(base))
		}
	}
}

// setNil clears the slice or pointer that a UseDevice clause was to replace.
func (use *wideClause) setNil() {
	if variable := use.extra.(unsafe.Pointer); use.kind == useSlice {
		*(*raw.Header)(variable) = raw.Header{}
	} else {
		*(*unsafe.Pointer)(variable) = nil
	}
}

// join is errors.Join, but leaves a single error as it is.
func join(first, second error) error {
	switch {
	case second == nil:
		return first
	case first == nil:
		return second
	}
	return errors.Join(first, second)
}
