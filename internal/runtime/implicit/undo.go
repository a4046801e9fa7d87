package implicit

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// A kernel that panics must leave the host's data as it was. If it writes in place, the launch saves
// the old values first. That is right only for bytes that the kernel is certain to write: any other
// may be changed by another goroutine meanwhile, and an undo would lose that change.
//
// Even an exact footprint holds only for a kernel that does not panic. So a copy is preferred, and
// the undo serves only reductions, data that could not be copied without a walk, and kernels that may reach
// their data in a hidden way.

// A savedArea is the contents of an area before the kernel.
type savedArea struct {
	area
	old []byte
}

// undoes reports whether a panic must leave the host's data as it was. Otherwise the kernel's
// writes stay, as in Go.
func (s *Set) undoes() bool {
	return !s.asGo && !s.Communicates && !s.keeps && s.Policy != Always
}

// UndoesAllWrites reports, after Plan, whether a kernel that fails leaves the data that is not in
// the table as it was.
func (s *Set) UndoesAllWrites() bool {
	return !slices.ContainsFunc(s.roots, func(r root) bool {
		isDevices := r.slot == nil && r.data != nil && r.capacity == 0
		isUndone := s.undoes() && !s.footprint.CannotPanic && s.canUndo(&r)
		return r.written && (isDevices || r.place != inTable && r.capacity != 0 && !r.copiesWrite && !isUndone)
	})
}

// canUndo reports whether the kernel is certain to write all that it may write through a root.
func (s *Set) canUndo(r *root) bool {
	if r.has(compiled.Reduced) {
		return true
	}
	if r.hasPresent || r.has(atomicAccess) || !s.footprint.KnownWrites.Has(r.Param) {
		return false
	}
	for i := range s.footprint.Regions {
		if region := &s.footprint.Regions[i]; region.Param == r.Param && region.Write && !region.Exact {
			return false
		}
	}
	return true
}

// prefersUndo reports whether a written root is better used in place. A copy of it would take a walk
// through all the data that may refer to it, however little of that the kernel reads.
func (s *Set) prefersUndo(r *root) bool {
	return s.Hidden || s.canUndo(r) && (r.has(compiled.Reduced) || s.copyNeedsWalk(r))
}

func (s *Set) copyNeedsWalk(r *root) bool {
	return r.reached != 0 || slices.ContainsFunc(s.roots, func(other root) bool {
		return !other.walked && other.capacity != 0 && other.reached.MayOverlap(r.shape.kinds)
	})
}

// isCheapToUndo reports whether all writes can be undone at a cost that a deep evaluation of the
// footprint is unlikely to beat. That follows a reference for each iteration, which costs about as
// much as saving a cache line.
func (s *Set) isCheapToUndo() bool {
	const cacheLine = 64
	size := uintptr(0)
	for i := range s.roots {
		if r := &s.roots[i]; r.place != inTable && r.written && r.capacity != 0 && !s.canUndo(r) {
			return false
		}
	}
	for i := range s.footprint.Regions {
		if region := &s.footprint.Regions[i]; region.Write {
			size += region.Rows * region.RowBytes
		}
	}
	return size <= cacheLine*uintptr(max(s.Iterations, 1))
}

// save keeps the old values of what the kernel writes in place.
func (s *Set) save() {
	if s.footprint.CannotPanic || !s.undoes() {
		return
	}
	for i := range s.roots {
		r := &s.roots[i]
		if !r.written || r.place == inTable || r.copiesWrite || r.capacity == 0 || !s.canUndo(r) && (!s.Hidden || r.shape.hasRefs || r.has(atomicAccess)) {
			continue
		}
		if r.has(compiled.Reduced) || !s.canUndo(r) {
			s.saveArea(rangeArea(span{uintptr(r.data), uintptr(r.data) + r.size}, true))
			continue
		}
		for j := range s.footprint.Regions {
			if region := &s.footprint.Regions[j]; region.Param == r.Param && region.Write {
				s.saveArea(areaOf(region))
			}
		}
	}
}

func (s *Set) saveArea(a area) {
	if !slices.ContainsFunc(s.saved, func(other savedArea) bool { return other.covers(a) }) {
		s.saved = append(s.saved, savedArea{a, s.gather(a, a.memory(), false)})
	}
}

// memory returns the host's memory from the first to the last byte of a saved area. The roots keep
// it alive.
func (a area) memory() []byte { return hostBytes(raw.Pointer(a.begin), a.span().size()) }

// undo restores the saved bytes that have changed. It writes no others, since their memory may be
// read-only.
func (s *Set) undo() {
	for _, saved := range s.saved {
		host := saved.memory()
		now := s.gather(saved.area, host, false)
		saved.eachRun(func(dense, sparse, size uintptr) {
			mergeNumbers(host[sparse:][:size], now[dense:], saved.old[dense:], 1)
		})
	}
}
