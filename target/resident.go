package target

import (
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// beginResident tries the fast path for a launch on the CPU whose data is all resident: every
// parameter lies in a clause, and every clause is present. Most launches are like that, and need
// no maptable.Construct. k.lease only raises the entries' counts while the kernel runs.
//
// For any other launch it changes nothing, and returns false.
func (k *kernelRun) beginResident(d *Device, at site.Site, clauses []Clause) (done bool) {
	s, lease := k.currentSignature(), &k.lease
	if s.err != nil || len(s.hostOnly) != 0 || s.checksTypes || len(s.references) > maptable.MaxResidentClauses ||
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
	covering := &k.covering
	for i := range s.references {
		n := -1
		r := &s.references[i]
		_, data, size := r.extent(k.params)
		switch {
		case r.source != nil && (r.source.NeedsChecks() || size == 0 && r.source.UsesCapacity()):
			return false
		case size == 0:
		case r.source != nil:
			n = lease.Len()
			if !lease.Add(uintptr(data), size, r.source.Type()&^maptable.Text) {
				return false
			}
		default:
			n = lease.Covering(uintptr(data), size, i)
			if n < 0 {
				return false
			}
		}
		covering[i] = int8(n)
	}
	if k.directive.HasAliases() && k.variablesHaveCopies(d) || !lease.Begin() {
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
	k.device = d
	k.kind = launch
	k.site = at
	k.size = size
	return true
}

// runResident runs and ends the launch that beginResident has begun.
func (k *kernelRun) runResident(clauses []Clause) (err error) {
	succeeded := false
	// The lease ends in a deferred call, because the body may call runtime.Goexit.
	defer func() {
		if !k.lease.End() {
			err = join(err, k.endLease(clauses, succeeded))
		}
	}()
	if err := k.chooseCode(); err != nil {
		return k.finalError(err)
	}
	if k.mayGiveUp() {
		k.planGivingUp(false)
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

// endLease ends a launch whose data was unmapped by other constructs while the kernel ran. The
// launch is now the data's last user, and so must do the copies back. It builds a full construct
// for that.
func (k *kernelRun) endLease(clauses []Clause, copyBack bool) error {
	c := &k.construct
	_ = k.decode(clauses) // beginResident has checked them.
	for i := range k.signature.references {
		if source := k.signature.references[i].source; source != nil && k.covering[i] >= 0 {
			c.Add(source.Clause(k.lease.Host(int(k.covering[i]))))
		}
	}
	k.stream.Bind(k.device.plugin)
	c.Start(k.device.table, &k.stream, k.site)
	_ = c.Begin() // The lease keeps the data present, so this cannot fail.
	k.lease.Release()
	return c.End(copyBack)
}
