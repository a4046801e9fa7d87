package target

import (
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// beginResident begins a launch on the CPU whose parameters all lie in clauses that are
// present. That is most launches, and needs no Construct. If it meets anything else, it
// reports that it has done nothing.
func (k *kernelRun) beginResident(d *Device, at site.Site, clauses []Clause) (done bool) {
	s, lease := k.currentSignature(), &k.lease
	if s.err != nil || len(s.hostOnly) != 0 || len(s.references) > maptable.MaxResidentClauses ||
		k.image != nil || !d.hasTable() || !d.info.RunsGo || !lease.Start(d.table) {
		return false
	}
	var size launchSize
	for i := range clauses {
		switch cl := &clauses[i]; cl.head.kind {
		case mapClause:
			if t := MapType(cl.head.typ); !launch.allows(t) || !lease.Add(uintptr(cl.ptr), cl.size(), maptable.Type(t)) {
				return false
			}
		case atClause:
			at = site.At((*Source)(cl.ptr))
		case loopClause, teamsClause, threadsClause, limitClause:
			size.set(cl.head.kind, cl.n)
		case emptyClause:
		default:
			return false
		}
	}
	var covering [maptable.MaxResidentClauses]int8
	for i := range s.references {
		n := -1
		if _, data, size := s.references[i].extent(k.params); size != 0 {
			n = lease.Covering(uintptr(data), size, i)
			if n < 0 {
				return false
			}
		}
		covering[i] = int8(n)
	}
	if !lease.Begin() {
		return false
	}
	for i := range s.references {
		r := &s.references[i]
		slot := unsafe.Add(k.params, r.offset)
		if r.kind == layout.Slice {
			(*raw.Header)(slot).Cap = (*raw.Header)(slot).Len
		}
		if data := (*unsafe.Pointer)(slot); covering[i] >= 0 {
			*data = raw.Pointer(lease.Translate(int(covering[i]), uintptr(*data)))
		} else if *data != nil {
			*data = raw.Pointer(raw.Nowhere())
		}
	}
	k.device, k.kind, k.site, k.size = d, launch, at, size
	return true
}

// runResident runs and ends the launch that beginResident has begun.
func (k *kernelRun) runResident(clauses []Clause) (err error) {
	succeeded := false
	defer func() { // Deferred for runtime.Goexit in the body.
		if !k.lease.End() {
			err = join(err, k.endLease(clauses, succeeded))
		}
	}()
	if err := k.chooseCode(); err != nil {
		return k.finalError(err)
	}
	k.chooseLaunchSize(k.device)
	if k.native != nil {
		if err := k.prepareNative(); err != nil {
			return err
		}
	}
	k.stream.Bind(k.device.plugin)
	err = k.finalError(join(k.stream.Launch(&k.launch), k.stream.Wait(context.Background())))
	succeeded = err == nil
	return err
}

// endLease ends a launch whose data others have unmapped meanwhile, which leaves the copies
// back to it.
func (k *kernelRun) endLease(clauses []Clause, copyBack bool) error {
	c := &k.construct
	_ = k.decode(clauses) // beginResident has checked them.
	k.stream.Bind(k.device.plugin)
	c.Start(k.device.table, &k.stream, k.site)
	_ = c.Begin() // The lease keeps them present, so there is nothing to fail.
	k.lease.Release()
	return c.End(copyBack)
}
