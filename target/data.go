package target

import (
	"slices"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/site"
	"github.com/omptarget-go/omptarget/mapping"
)

// Enter is `target enter data`: it maps the data of the clauses until an Exit.
//
//go:noinline
func (d *Device) Enter(clauses ...Clause) error {
	at := site.Caller()
	if cl := d.lone(clauses, To|Present); cl != nil {
		if done, err := d.table.EnterOne(cl.ptr, cl.size(), cl.base(), cl.label, mapping.Type(cl.head.typ), at); err != nil {
			return d.explain(err, DeviceMemory)
		} else if done {
			return nil
		}
	}
	return ops.Get().(*op).do(d, enterData, at, clauses)
}

// Exit is `target exit data`: it ends one mapping of the data of the clauses. Data
// that is not mapped is passed over. If a copy back fails, the data stays mapped.
//
//go:noinline
func (d *Device) Exit(clauses ...Clause) error {
	at := site.Caller()
	if cl := d.lone(clauses, From|Delete|Present); cl != nil {
		if done, err := d.table.ExitOne(cl.ptr, cl.size(), cl.label, mapping.Type(cl.head.typ), at); done {
			return err
		}
	}
	return ops.Get().(*op).do(d, exitData, at, clauses)
}

// lone returns the only clause of a construct if that may take the table's short way.
func (d *Device) lone(clauses []Clause, allowed MapType) *Clause {
	if len(clauses) != 1 || d == nil || d.IsHost() || d.epoch.Load() != d.runtime.epoch.Load() {
		return nil
	}
	if cl := &clauses[0]; cl.head.kind == mapClause && cl.n != 0 && MapType(cl.head.typ)&^allowed == 0 {
		return cl
	}
	return nil
}

// Update is `target update`: it copies mapped data, and what that had reached when it
// was mapped, [To] or [From] the device. Data that is not mapped is passed over.
//
//go:noinline
func (d *Device) Update(clauses ...Clause) error {
	return ops.Get().(*op).do(d, update, site.Caller(), clauses)
}

// A Region is a `target data` region that has begun.
type Region struct {
	device  *Device
	site    site.Site
	clauses []Clause
	ended   atomic.Bool
}

// Data begins a `target data` region: the data of the clauses is mapped until End.
//
//go:noinline
func (d *Device) Data(clauses ...Clause) (*Region, error) {
	at := site.Caller()
	if err := ops.Get().(*op).do(d, beginRegion, at, clauses); err != nil {
		return nil, err
	}
	return &Region{device: d, site: at, clauses: slices.Clone(clauses)}, nil
}

// End ends the region, with the clauses as they were at its beginning. Only the
// first call does anything, so it can be both deferred and called for its error.
func (r *Region) End() error {
	if r == nil || r.ended.Swap(true) {
		return nil
	}
	return ops.Get().(*op).do(r.device, endRegion, r.site, r.clauses)
}
