package implicit

import (
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
)

// A Policy says when a device uses the host's memory in place.
type Policy uint8

const (
	Never    Policy = iota // as on a GPU
	IfNeeded               // only for a kernel that no GPU could run
	IfRight                // whenever that keeps the serial rule
	Always                 // even if a panic cannot be undone, as under unified shared memory
)

// A Launch is what a Set needs to know about its launch.
type Launch struct {
	Policy    Policy
	Table     *maptable.Table
	Construct *maptable.Construct
	Stream    maptable.Device
	// InProcess says that the host can read the device's memory.
	InProcess bool

	Device  int
	Log     *info.Log
	Watcher *observe.Construct // nil unless tools watch the device

	// Footprint is nil if the kernel has none. It is evaluated on Params.
	Footprint  *footprint.Program
	Params     unsafe.Pointer
	Iterations int // the trip count of the kernel's loop, or 0
	// HasSections says that the kernel may panic at an index that is in range but not mapped.
	HasSections bool
	// MayStop says that a context or a limit of native code can end the kernel, which then fails as it would by a panic.
	MayStop bool
	// Communicates says that other goroutines may use the kernel's data while it runs. It then uses
	// all that it can in place, even though a panic cannot be undone.
	Communicates bool
	// Hidden says that the kernel may also reach its data through a closure that no walk can look into. It then
	// uses all that it can in place.
	Hidden bool
	// Blocks says where it does that with a lock, a channel or a goroutine. If so, it must not write a copy.
	Blocks string
	// MayKeepWrites says that a panic need not undo the kernel's writes if that would take a walk through its data.
	MayKeepWrites bool
	// FallbackCause says why the launch has called FallBack, if a dynamic type has made it.
	FallbackCause string
}

// A Set is the roots of one launch. The zero Set is empty, and one that is reused allocates little.
// Its methods are called in this order:
//
//	Add             for each root
//	Capture         if the launch will run later, as a task
//	FallBack        if the dynamic types that a Survey finds ask for it
//	Reserve         for each range that a written clause maps
//	Plan            which may be repeated after more calls of Add
//	AddClauses      before the construct begins
//	CopyIn          after it has begun
//	Download        after the kernel has been enqueued, and only to take effect if it succeeds
//	CopyBack        if the kernel has succeeded, after the wait for Download
//	End             if CopyIn was called, whatever has failed
//	Clear
type Set struct {
	Launch
	roots    []root
	reserved rangeSet
	useTable bool

	footprint  footprint.Footprint
	inPlace    bool // the host's memory may be used in place
	hasAtomics bool // the kernel may use atomic operations on some root
	asGo       bool // the kernel stores references in the host's memory, so it must run as Go code
	keeps      bool // the launch makes use of MayKeepWrites

	walker
	objects []object // sorted by address after Plan
	blocks  []block

	copies
	saved []savedArea // see undo.go
	claim claim
}

// A root is a Source in one launch.
type root struct {
	*Source
	slot unsafe.Pointer // where the kernel's reference lies, or nil for a package variable
	data unsafe.Pointer
	// size is the bytes of the elements. capacity is more if the kernel may use spare capacity.
	size, capacity uintptr
	headers        unsafe.Pointer // a copy of the data, from which its references are read, or nil
	placement
}

// A placement is what Plan finds out about a root.
type placement struct {
	place       place
	isPresent   bool // one entry of the table holds all of it
	walked      bool // Set.objects has all that it reaches
	hasPresent  bool // it reaches data that is present
	copiesWrite bool // what the kernel writes through it must be copied
}

// A place says where the kernel finds a root. A root only ever moves down this list.
type place uint8

const (
	onHost place = iota // all of it is used in place
	// relocated says that its objects with references are copied, so that those can lead to
	// copies. Its other objects are copied if their blocks are.
	relocated
	inTable
)

// Add adds a root. The kernel's pointer, slice or string lies at slot.
func (s *Set) Add(source *Source, slot unsafe.Pointer) {
	r := root{Source: source, slot: slot}
	r.data, r.size, r.capacity = source.extentOf(loadReference(slot, source.kind), source.shape)
	s.roots = append(s.roots, r)
}

// AddVariable adds a root for the package variable at v.
func (s *Set) AddVariable(source *Source, v unsafe.Pointer) {
	s.roots = append(s.roots, root{Source: source, data: v, size: source.shape.size, capacity: source.shape.size})
}

// FallBack replaces the source of each root by its fallback, if it has one.
func (s *Set) FallBack() {
	for i := range s.roots {
		if r := &s.roots[i]; r.Fallback != nil {
			r.Source = r.Fallback
			r.data, r.size, r.capacity = r.extentOf(loadReference(r.slot, r.kind), r.shape)
		}
	}
}

// Writes reports whether the kernel may write any root, other than with the result of a reduction.
func (s *Set) Writes() bool {
	return slices.ContainsFunc(s.roots, func(r root) bool { return r.written && !r.has(compiled.Reduced) })
}

// HostOnly yields a clause that describes each root which needs the host's own memory.
func (s *Set) HostOnly() iter.Seq[*maptable.Clause] {
	return func(yield func(*maptable.Clause) bool) {
		for i := range s.roots {
			if r := &s.roots[i]; r.has(compiled.HostOnly) && !yield(r.Clause(r.data, r.size)) {
				return
			}
		}
	}
}

// Len returns the number of roots.
func (s *Set) Len() int { return len(s.roots) }

// IsUsed reports whether the set must be cleared.
func (s *Set) IsUsed() bool { return len(s.roots) != 0 || s.Table != nil }

// Capture reads the references in each root that is a single struct. The host may assign other
// slices to its fields before a task starts. communicates is as in Launch.
func (s *Set) Capture(communicates bool) {
	for i := range s.roots {
		r := &s.roots[i]
		needsHost := r.has(compiled.HostOnly|compiled.Replaces|compiled.Awaits) || communicates && r.written && r.shape.hasOutput
		if r.shape.hasRefs && r.size == r.shape.size && !needsHost && r.Fallback == nil && isHostMemory(r.data, r.size) {
			r.headers = reflect.New(r.shape.layout.Type).UnsafePointer()
			if r.hasMapper { // A mapper may read any field.
				reflect.NewAt(r.shape.layout.Type, r.headers).Elem().Set(reflect.NewAt(r.shape.layout.Type, r.data).Elem())
			}
			r.shape.each(0, r.size, false, func(p *part, offset, _ uintptr, _ bool) {
				if p.kind == layout.Func {
					storeReference(unsafe.Add(r.headers, offset), layout.Pointer, loadReference(unsafe.Add(r.data, offset), layout.Pointer))
				} else if p.face != nil {
					storeInterface(unsafe.Add(r.headers, offset), unsafe.Add(r.data, offset))
				} else if p.isReference() {
					storeReference(unsafe.Add(r.headers, offset), p.kind, loadReference(unsafe.Add(r.data, offset), p.kind))
				}
			})
		}
	}
}

// Reserve notes that a written clause maps a range of values with the layout l.
func (s *Set) Reserve(begin, size uintptr, l *layout.Layout) { s.reserved.add(begin, size, l.Kinds()) }

// UseTable sends all roots through the table. It replaces the calls of Reserve.
func (s *Set) UseTable() { s.useTable = true }

// MustRunAsGo reports, after Plan, whether the kernel may store references in the host's memory.
// Compiled code would hide those stores from the garbage collector.
func (s *Set) MustRunAsGo() bool { return s.asGo }

// IsAllInTable reports, after Plan, whether the table provides all the data.
func (s *Set) IsAllInTable() bool {
	for i := range s.roots {
		if r := &s.roots[i]; r.place != inTable && r.capacity != 0 {
			return false
		}
	}
	return true
}

// Clauses yields a clause that describes each root which is neither empty nor in the table.
func (s *Set) Clauses() iter.Seq[*maptable.Clause] {
	return func(yield func(*maptable.Clause) bool) {
		for i := range s.roots {
			if r := &s.roots[i]; r.size != 0 && r.place != inTable && !yield(r.Clause(r.data, r.size)) {
				return
			}
		}
	}
}

// A Moved is a piece of the host's memory of which the kernel will use a copy.
type Moved struct {
	Begin, End uintptr
	// Matters says that the kernel writes it or compares its address, and so can tell the copy
	// from the original.
	Matters bool
}

// HasMoved reports, after Plan, whether any root is not used in place.
func (s *Set) HasMoved() bool {
	return slices.ContainsFunc(s.roots, func(r root) bool { return r.place != onHost })
}

// Moved yields, after Plan, the absent memory that the launch will copy.
func (s *Set) Moved() iter.Seq[Moved] {
	return func(yield func(Moved) bool) {
		for i := range s.objects {
			o := &s.objects[i]
			r := &s.roots[o.root]
			if o.isPresent || o.shape == textShape || r.place != inTable && !s.blocks[o.index].copied {
				continue
			}
			if !yield(Moved{o.begin(), o.end(), o.isWritten() || r.has(compiled.Compares)}) {
				return
			}
		}
	}
}

// AddClauses adds to the construct the data that goes through the table. It calls bind for each
// such root that is a parameter. The caller then translates that parameter.
func (s *Set) AddClauses(bind func(slot unsafe.Pointer, clause int)) {
	c := s.Construct
	for i := range s.roots {
		r := &s.roots[i]
		if r.place != inTable {
			continue
		}
		clause := c.Add(r.Clause(r.data, r.size))
		if r.headers != nil {
			c.UseHeaders(clause, r.headers)
		}
		if r.slot != nil {
			if r.kind == layout.Slice {
				(*raw.Header)(r.slot).Cap = (*raw.Header)(r.slot).Len
			}
			bind(r.slot, clause)
		}
	}
	for i := range s.objects {
		if o := &s.objects[i]; o.isPresent && s.roots[o.root].place != inTable {
			cl := s.clauseFor(o)
			cl.Type &^= maptable.Implicit // A part of it would not do.
			o.index = int32(c.Add(cl))
		}
	}
}

// clauseFor returns a clause that describes an object.
func (s *Set) clauseFor(o *object) *maptable.Clause {
	cl := s.roots[o.root].Clause(o.data, o.size)
	cl.Layout = o.shape.layout
	if o.shape == textShape {
		cl.Type = maptable.To | maptable.Implicit | maptable.Text
	} else if !o.isWritable {
		cl.Type = maptable.To | maptable.ReadOnly | maptable.Implicit
	}
	return cl
}

// Locate returns the address at which the kernel finds a package variable that was added, after
// CopyIn. It returns 0 if the variable is not a root, or is in the table.
func (s *Set) Locate(v unsafe.Pointer) uintptr {
	for i := range s.roots {
		switch r := &s.roots[i]; {
		case r.slot != nil || r.data != v || r.place == inTable:
		case r.place == onHost:
			return uintptr(v)
		default:
			there, _ := s.find(uintptr(v), r.size)
			return there
		}
	}
	return 0
}

// End undoes the kernel's writes to the host's memory unless it has succeeded, and frees the
// copies. The stream must have finished its work.
func (s *Set) End(succeeded bool) error {
	if !succeeded {
		s.undo()
	}
	s.claim.release()
	return s.free()
}

// Clear empties the set, and drops its pointers to the host's memory.
func (s *Set) Clear() {
	s.roots = emptied(s.roots)
	s.Launch = Launch{}
	s.asGo, s.useTable = false, false
	s.reserved.clear()
	s.saved = emptied(s.saved)
	s.scratch.reset()
	s.forgetObjects()
}

// maxKept is the longest list that a Set keeps for its next launch.
const maxKept = 1 << 14

// emptied returns an empty list, which reuses the storage of list unless that is large.
func emptied[T any](list []T) []T {
	if cap(list) > maxKept {
		return nil
	}
	clear(list)
	return list[:0]
}
