package target

import (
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
	verb   verb
	site   site.Site
	onHost bool

	construct maptable.Construct
	stream    pluginlayer.Stream
	region    *region    // that it begins
	kernel    *kernelRun // of a launch; the op is then a part of it

	// Most constructs have nothing but map clauses, and need not clear the rest.
	usedRest bool
	group    *Group
	depends  []dependence
	strided  []stridedData
	results  []result
	raw      []rawList
	members  []maptable.Clause // one span for each struct
	work     func(*op) error   // of a routine
	watched  *observe.Construct
}

var ops = sync.Pool{New: func() any { return new(op) }}

// Strided clauses look at the table, so they wait until the construct runs.
type stridedData struct {
	clause maptable.Clause
	dims   []mapping.Dimension
}

// A result is a device address that the caller has asked for.
type result struct {
	clause int
	arg    *Arg        // of a raw argument, or else
	use    *wideClause // of UseDevice
}

// do carries out a construct or hands it to its group, and recycles o afterwards.
func (o *op) do(d *Device, v verb, at site.Site, clauses []Clause) error {
	o.device, o.verb, o.site = d, v, at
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

func (o *op) recycle() {
	o.construct.Clear()
	o.device, o.region, o.onHost = nil, nil, false
	if o.usedRest {
		clear(o.depends)
		clear(o.strided)
		clear(o.results)
		clear(o.members)
		clear(o.raw)
		o.depends, o.strided, o.results, o.members = o.depends[:0], o.strided[:0], o.results[:0], o.members[:0]
		o.usedRest, o.raw, o.group, o.work, o.watched = false, o.raw[:0], nil, nil, nil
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
	if o.verb == routine {
		return o.work(o)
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
	} else if o.verb == launch {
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

func (o *op) runOnHost(host *Device) error {
	if !o.onHost {
		if err := host.runtime.checkOffload(); err != nil {
			return o.fail(nil, err)
		}
	}
	if o.verb == launch {
		return o.kernel.runOnHost(host)
	}
	return nil
}

func (o *op) runData() error {
	c := &o.construct
	for _, s := range o.strided {
		c.AddStrided(s.clause, s.dims)
	}
	if o.device.runtime.log.On(envcfg.InfoArguments) {
		o.traceArguments()
	}
	switch o.verb {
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
