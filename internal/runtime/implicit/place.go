package implicit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// Plan decides where each root goes. It changes nothing outside the set. It fails if the device
// cannot give Go's result.
func (s *Set) Plan() error {
	s.forgetObjects()
	s.tableIsEmpty = s.Table.IsEmpty()
	s.hasAtomics = slices.ContainsFunc(s.roots, func(r root) bool { return r.has(atomicAccess) })
	needsHost := compiled.Access(0)
	for i := range s.roots {
		if err := s.placeRoot(&s.roots[i]); err != nil {
			return err
		}
		needsHost |= s.roots[i].Access & (compiled.HostOnly | compiled.Replaces | compiled.Awaits)
	}
	s.inPlace = s.Policy >= IfRight || s.Policy == IfNeeded && needsHost != 0
	if s.Policy != Always {
		s.findShared()
	}
	if s.inPlace && needsHost&compiled.Replaces != 0 {
		s.keepCopiesOutOfHost()
	}
	s.asGo, s.keeps = false, false
	for i := range s.roots {
		r := &s.roots[i]
		s.asGo = s.asGo || s.inPlace && (r.has(compiled.HostOnly) || r.has(compiled.Replaces) && r.place == onHost)
	}
	s.Communicates = s.Communicates || needsHost&compiled.Awaits != 0
	if s.Policy != Always {
		s.chooseCopies()
	}
	if s.Blocks != "" {
		if err := s.checkWrittenCopies(); err != nil {
			return err
		}
	}
	if needsHost != 0 {
		return s.checkPlaces()
	}
	return nil
}

// placeRoot puts a root in the table if its own range overlaps what the table provides.
func (s *Set) placeRoot(r *root) error {
	r.placement = placement{}
	if kind, pooled := pluginlayer.KindOf(rtl.Ptr(r.data)); pooled && kind == rtl.DeviceMemory && s.isDevices(r.data) {
		r.size, r.capacity = 0, 0 // The parameter stays as it is.
		r.slot = nil
		return nil
	}
	if err := pluginlayer.CheckHost(uintptr(r.data), r.size); err != nil {
		return s.Construct.Fail(r.Clause(r.data, r.size), err)
	}
	var where presence
	r.capacity, where = s.usableSize(r.data, r.size, r.capacity)
	// A mapper is a clause that the user has written.
	if where != absent || (r.hasMapper || s.useTable) && r.size != 0 && !r.has(compiled.HostOnly) {
		r.place, r.capacity = inTable, r.size
		r.isPresent = where == present
		r.walked = r.isPresent
		s.HasSections = s.HasSections || where == shared || r.UsesCapacity()
	}
	return nil
}

// findShared walks the roots that may reach data which the table provides.
func (s *Set) findShared() {
	kinds := s.reserved.kinds
	for i := 0; i < len(s.roots) && !s.tableIsEmpty; i++ {
		if r := &s.roots[i]; r.place != inTable && r.reached != 0 && s.inPlace {
			kinds |= s.Table.Kinds()
			break
		}
	}
	for i := range s.roots {
		r := &s.roots[i]
		if r.place == onHost && r.capacity != 0 && (!s.inPlace || r.headers != nil) {
			r.place = relocated
		}
		r.copiesWrite = !s.inPlace
	}
	s.settle(kinds)
}

// settle moves roots until every block has one location. A root that is used in place is walked
// only if it may reach a value of the given kinds, or of a root that has moved.
func (s *Set) settle(kinds layout.KindSet) {
	for moved := true; moved; {
		for i := range s.roots {
			if r := &s.roots[i]; r.place != onHost && !r.isPresent {
				kinds |= r.shape.kinds | r.reached
			}
		}
		before := len(s.objects)
		for i := range s.roots {
			if r := &s.roots[i]; !r.walked && r.capacity != 0 && (r.place != onHost || r.reached.MayOverlap(kinds)) {
				s.walk(i)
			}
		}
		if len(s.objects) == 0 {
			return
		}
		for i := 0; before == 0 && i < len(s.roots); i++ {
			if r := &s.roots[i]; !r.walked && r.capacity != 0 {
				s.objects = append(s.objects, r.object(i))
			}
		}
		if len(s.objects) != before {
			s.formBlocks()
		}
		moved = s.spreadPlaces() || len(s.objects) != before && s.inPlace
	}
}

// spreadPlaces decides which blocks are copied, and moves the roots that reach those or that share
// a block with the table. It reports whether any root has moved.
func (s *Set) spreadPlaces() (moved bool) {
	move := func(r *root, to place) {
		if r.place < to {
			r.place, moved = to, true
		}
	}
	for i := range s.roots {
		if r := &s.roots[i]; r.hasPresent {
			move(r, relocated)
		}
	}
	for i := range s.blocks {
		b := &s.blocks[i]
		to := onHost
		s.eachPiece(b, func(o *object, _ uintptr) {
			switch r := &s.roots[o.root]; {
			case r.place == inTable && o.shape != textShape:
				to = inTable
			case r.place == relocated && (!s.inPlace || o.shape.hasRefs || r.copiesWrite && o.isWritten()):
				to = max(to, relocated)
			}
		})
		b.copied = to == relocated
		if to != onHost {
			s.eachPiece(b, func(o *object, _ uintptr) { move(&s.roots[o.root], to) })
		}
	}
	return moved
}

// chooseCopies evaluates the footprint, and on the CPU copies the written data that cannot be used
// in place.
func (s *Set) chooseCopies() {
	s.footprint = footprint.Footprint{Regions: s.footprint.Regions[:0]}
	if !s.inPlace {
		if len(s.blocks) != 0 {
			s.evaluate(footprint.Flat)
		}
		return
	}
	writes := false
	for i := range s.roots {
		r := &s.roots[i]
		writes = writes || r.place != inTable && r.written && r.capacity != 0 && !r.has(compiled.Reduced)
	}
	if !writes || !s.undoes() {
		return
	}
	s.evaluate(footprint.Flat)
	needsCopy := func(r *root) bool {
		return r.place != inTable && r.written && r.capacity != 0 && !r.copiesWrite && !s.prefersUndo(r)
	}
	for i := 0; i < len(s.roots) && s.MayKeepWrites; i++ {
		if r := &s.roots[i]; needsCopy(r) && s.copyNeedsWalk(r) {
			s.keeps = true
			return
		}
	}
	if !s.footprint.CannotPanic && !s.MayStop && !s.isCheapToUndo() {
		s.evaluateDeeply()
	}
	if s.footprint.CannotPanic {
		return
	}
	moved := false
	for i := range s.roots {
		if r := &s.roots[i]; needsCopy(r) {
			r.place, r.copiesWrite, moved = relocated, true, true
		}
	}
	if moved {
		s.settle(0)
	}
}

// evaluate sets s.footprint, or leaves it knowing nothing if it rests on values that the kernel may
// see differently.
func (s *Set) evaluate(depth footprint.Depth) {
	if s.Footprint == nil {
		return
	}
	f := &s.footprint
	s.Footprint.Evaluate(s.Params, depth, f)
	unsure := f.Loaded
	for i := range s.roots {
		if r := &s.roots[i]; r.slot != nil && r.place != inTable && !r.hasPresent && r.headers == nil {
			unsure &^= 1 << uint(r.Param)
		}
		f.CannotPanic = f.CannotPanic && !s.MayStop && !s.HasSections && !s.roots[i].hasPresent
	}
	if unsure != 0 {
		*f = footprint.Footprint{Regions: f.Regions[:0]}
	}
}

// evaluateDeeply goes through the elements to prove that the kernel cannot panic. If that fails, it
// keeps the flat footprint, whose few regions are cheaper to use.
func (s *Set) evaluateDeeply() {
	s.evaluate(footprint.Deep)
	if !s.footprint.CannotPanic {
		s.evaluate(footprint.Flat)
	}
}

// checkPlaces returns an error if a root that needs the host's own memory has not got it.
func (s *Set) checkPlaces() error {
	for i := range s.roots {
		r := &s.roots[i]
		var why string
		switch {
		case r.has(compiled.HostOnly) && s.Policy == Never, r.has(compiled.Awaits) && r.place == relocated && !s.inPlace:
			why = "this device works on a copy of the data"
		case r.has(compiled.HostOnly) && r.place != onHost, r.has(compiled.Awaits) && r.place == relocated && s.copiesAny(i):
			why = "the data, or data that it reaches or overlaps, has a copy on the device"
		case r.has(compiled.Replaces) && r.place == relocated && s.holdsHostValue(i):
			why = "this device's copy lacks the maps, channels, funcs and interfaces in the data, and one of them is not nil"
		default:
			continue
		}
		return s.refuse(r, cmp.Or(s.FallbackCause, r.Cause), why)
	}
	return nil
}

// checkWrittenCopies returns an error if the kernel would write a copy of the launch's own.
func (s *Set) checkWrittenCopies() error {
	for i := range s.objects {
		o := &s.objects[i]
		if r := &s.roots[o.root]; r.place == relocated && !o.isPresent && o.isWritten() && s.blocks[o.index].copied && !r.has(compiled.Reduced) {
			return s.refuse(r, s.Blocks, "the data would be copied, where other goroutines cannot see it")
		}
	}
	return nil
}

// copiesAny reports whether any plain data of root i is copied.
func (s *Set) copiesAny(i int) bool {
	for j := range s.objects {
		if o := &s.objects[j]; int(o.root) == i && !o.isPresent && s.blocks[o.index].copied && o.shape.layout.HasPlain() {
			return true
		}
	}
	return false
}

// refuse returns the error for a root for which the launch cannot give Go's result.
func (s *Set) refuse(r *root, cause, why string) error {
	return s.Construct.Fail(r.Clause(r.data, r.size), fmt.Errorf("%w: the kernel needs the host's own memory (%s), but %s", maptable.ErrInvalid, cause, why))
}
