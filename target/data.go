package target

import (
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// Enter is `target enter data`: it maps the data of the clauses until an Exit.
//
//go:noinline
func (d *Device) Enter(clauses ...Clause) error {
	at := site.Caller()
	if cl := d.singleClause(clauses, To|Present, &at); cl != nil {
		if _, done, err := d.table.EnterOne(cl.ptr, cl.size(), cl.base(), 0, cl.label, maptable.Type(cl.head.typ), at); err != nil {
			return d.explain(err, DeviceMemory)
		} else if done {
			return nil
		}
	} else if done, err := d.enterSingleRaw(clauses, at); done {
		return err
	}
	return ops.Get().(*op).do(d, enterData, at, clauses)
}

// Exit is `target exit data`: it ends one mapping of the data of the clauses. Data
// that is not mapped is skipped. If a copy back fails, the data stays mapped.
//
//go:noinline
func (d *Device) Exit(clauses ...Clause) error {
	at := site.Caller()
	if cl := d.singleClause(clauses, From|Delete|Present, &at); cl != nil {
		if done, err := d.table.ExitOne(cl.ptr, cl.size(), cl.label, maptable.Type(cl.head.typ), at); done {
			return err
		}
	} else if done, err := d.exitSingleRaw(clauses, at); done {
		return err
	}
	return ops.Get().(*op).do(d, exitData, at, clauses)
}

// hasTable reports whether d is open and up to date, and not the host.
func (d *Device) hasTable() bool {
	return d != nil && d.source != nil && d.epoch.Load() == d.runtime.epoch.Load()
}

// singleClause returns the only map clause of a construct if it qualifies for the table's fast
// path for one clause, and otherwise nil. Generated code puts an At clause before the map clause;
// its position is stored in *at.
func (d *Device) singleClause(clauses []Clause, allowed MapType, at *site.Site) *Clause {
	if len(clauses) == 2 && clauses[0].head.kind == atClause {
		*at = site.At((*Source)(clauses[0].ptr))
		clauses = clauses[1:]
	}
	if len(clauses) != 1 || !d.hasTable() {
		return nil
	}
	if cl := &clauses[0]; cl.head.kind == mapClause && cl.n != 0 && MapType(cl.head.typ)&^allowed == 0 {
		return cl
	}
	return nil
}

// Update is `target update`: it copies mapped data, [To] or [From] the device, together with
// all that the data referred to when it was mapped. Data that is not mapped is skipped.
//
//go:noinline
func (d *Device) Update(clauses ...Clause) error {
	return ops.Get().(*op).do(d, update, site.Caller(), clauses)
}

// A Region is a `target data` region that has begun. The zero Region has ended.
type Region struct {
	state  *region
	ticket uint64
}

// A region is the state behind a Region. It is recycled after End, which raises its ticket, so a
// Region with an older ticket is known to have ended.
type region struct {
	ticket  atomic.Uint64
	device  *Device
	site    site.Site
	clauses []Clause
}

var regions = sync.Pool{New: func() any { return new(region) }}

func (r *region) recycle() {
	clear(r.clauses)
	r.device = nil
	r.clauses = r.clauses[:0]
	regions.Put(r)
}

// Data begins a `target data` region: the data of the clauses is mapped until End.
//
//go:noinline
func (d *Device) Data(clauses ...Clause) (Region, error) {
	r := regions.Get().(*region)
	r.device = d
	r.site = site.Caller()
	r.clauses = append(r.clauses, clauses...)
	o := ops.Get().(*op)
	o.region = r
	if err := o.do(d, beginRegion, r.site, clauses); err != nil {
		r.recycle()
		return Region{}, err
	}
	return Region{r, r.ticket.Load()}, nil
}

// End ends the region, with the clauses as they were at its beginning. Only the
// first call does anything, so it can be both deferred and called for its error.
func (r Region) End() error {
	s := r.state
	if s == nil || !s.ticket.CompareAndSwap(r.ticket, r.ticket+1) {
		return nil
	}
	defer s.recycle()
	return ops.Get().(*op).do(s.device, endRegion, s.site, s.clauses)
}

// forget drops a UseDevice clause that found nothing, and so has nothing to release.
func (r *region) forget(use *wideClause) {
	for i := range r.clauses {
		if w := r.clauses[i].wide(); w.kind == use.kind && w.extra == use.extra {
			r.clauses[i] = Clause{}
		}
	}
}
