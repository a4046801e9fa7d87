package implicit

import (
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/rtl"
)

// This file finds the dynamic types in the interface values that a kernel can reach. Unlike the
// walk of walk.go, it reads only the references that can lead to one.

// Routes has the ways to the interface values that one kernel uses. It is safe for concurrent use.
type Routes struct {
	uses    func(*layout.InterfaceType) bool
	settles func(*layout.Dynamic) bool

	complete sync.Map   // *layout.Layout to *route
	mu       sync.Mutex // guards made
	made     map[*layout.Layout]*route
}

// NewRoutes returns the routes to the values of the interface types that pass the test uses. A survey ends early once it
// has found a dynamic type that passes the test settles, since no other could change the launch's choice.
func NewRoutes(uses func(*layout.InterfaceType) bool, settles func(*layout.Dynamic) bool) *Routes {
	return &Routes{uses: uses, settles: settles, made: map[*layout.Layout]*route{}}
}

// A route has the parts of an element that lead to interface values. It is nil if there are none.
type route struct {
	size  uintptr
	steps []step
}

// A step is a pointer, a slice, an array or an interface in an element.
type step struct {
	kind         layout.Kind
	offset, size uintptr
	elem         *route
	face         *layout.InterfaceType
}

// of returns the route for a layout, which may be nil.
func (r *Routes) of(l *layout.Layout) *route {
	if l.PointerFree() {
		return nil
	} else if found, ok := r.complete.Load(l); ok {
		return found.(*route)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	made := r.build(l)
	r.complete.Store(l, made)
	return made
}

// behind returns the route for what the data word of an interface or func value points to.
func (r *Routes) behind(d *layout.Dynamic) *route {
	if d.FuncType != nil && r.uses(d.FuncType) {
		return &route{size: raw.Word, steps: []step{{kind: layout.Func, face: d.FuncType}}}
	}
	return r.of(d.Elem)
}

func (r *Routes) build(l *layout.Layout) *route {
	made, ok := r.made[l]
	if !ok && l.Reaches(r.uses) {
		made = &route{size: l.Size}
		r.made[l] = made
		r.addSteps(made, l, 0)
	}
	r.made[l] = made
	return made
}

// addSteps adds the steps for a value of the layout l at an offset in the element.
func (r *Routes) addSteps(to *route, l *layout.Layout, offset uintptr) {
	for f := range l.Fields() {
		next := step{kind: f.Kind, offset: offset + f.Offset, size: f.Size}
		switch {
		case f.Interface != nil && r.uses(f.Interface):
			next.kind, next.face = layout.Interface, f.Interface
		case f.Kind == layout.Aggregate && f.Size == f.Elem.Size:
			r.addSteps(to, f.Elem, next.offset)
		case f.Elem != nil:
			next.elem = r.build(f.Elem)
		}
		if next.face != nil || next.elem != nil {
			to.steps = append(to.steps, next)
		}
	}
}

// A Survey is one launch's search for dynamic types. The zero Survey is ready for Start, and one
// that is reused allocates little.
type Survey struct {
	// Found has the dynamic types in absent data, without duplicates.
	Found []*layout.Dynamic

	routes  *Routes
	table   *maptable.Table // nil if it is empty
	present []span
	settled bool

	work   []stretch
	known  []uint32 // a hash set of work: an index, plus 1
	words  map[uintptr]*route
	recent [64]wordRoute // a direct-mapped cache of words
}

// A stretch is consecutive elements that have a route.
type stretch struct {
	data  unsafe.Pointer
	size  uintptr
	route *route
	reach reach
}

// A reach says how far a survey goes from a stretch.
type reach struct {
	capacity bool // to the end of each slice's capacity
	present  bool // through data that is present, which the launch replaces by the host's
}

// A wordRoute has the route for what an interface value with that type word points to.
type wordRoute struct {
	word  uintptr
	route *route
}

// Start begins a survey of data that t may have copies of.
func (v *Survey) Start(routes *Routes, t *maptable.Table) {
	v.routes, v.settled = routes, false
	if !t.IsEmpty() {
		v.table = t
	}
	v.known = append(v.known[:0], make([]uint32, 16)...)
	if v.words == nil {
		v.words = map[uintptr]*route{}
	}
}

// AddRoots adds the roots of a set.
func (v *Survey) AddRoots(s *Set) {
	for i := range s.roots {
		r := &s.roots[i]
		if route := v.routes.of(r.shape.layout); route != nil && r.headers != nil {
			v.isPresent(&stretch{data: r.data, size: r.size})
			v.note(stretch{r.headers, r.size, route, reach{capacity: r.UsesCapacity()}})
		} else if route != nil && isHostMemory(r.data, r.size) {
			v.add(stretch{r.data, r.capacity, route, reach{capacity: r.UsesCapacity()}})
		}
	}
}

// AddVariable adds the package variable at p.
func (v *Survey) AddVariable(source *Source, p unsafe.Pointer) {
	if route := v.routes.of(source.shape.layout); route != nil {
		v.add(stretch{p, source.shape.size, route, reach{capacity: source.UsesCapacity()}})
	}
}

// AddTable adds all the data that is present.
func (v *Survey) AddTable() { v.present = append(v.present, span{0, ^uintptr(0)}) }

// AddClause adds the data of a clause.
func (v *Survey) AddClause(cl *maptable.Clause) {
	route := v.routes.of(cl.Layout)
	if route == nil || cl.Size == 0 || cl.Type&maptable.Members != 0 || !isHostMemory(cl.Begin, cl.Size) {
		return
	}
	s := stretch{cl.Begin, cl.Size, route, reach{present: cl.Type&maptable.Always != 0}}
	if cl.Type&maptable.Private != 0 {
		v.note(s)
	} else {
		v.add(s)
	}
}

// Run finds the types. It reports false if it has kept meeting references that other goroutines were
// changing.
func (v *Survey) Run() bool {
	const tries = 4
	roots := len(v.work)
	for range tries {
		if survive(v.scanAll) {
			return true
		}
		clear(v.work[roots:])
		v.work = v.work[:roots]
		v.rehash(len(v.known))
	}
	return false
}

// MetPresent reports, after Run, whether the kernel reaches data that is present.
func (v *Survey) MetPresent() bool { return len(v.present) != 0 }

// Present yields the ranges at which the survey has stopped because they are present.
func (v *Survey) Present() iter.Seq2[uintptr, uintptr] {
	return func(yield func(begin, end uintptr) bool) {
		for _, s := range v.present {
			if !yield(s.begin, s.end) {
				return
			}
		}
	}
}

// Clear ends the survey, and drops its pointers to the host's memory.
func (v *Survey) Clear() {
	v.Found, v.present, v.work = emptied(v.Found), emptied(v.present), emptied(v.work)
	if cap(v.known) > maxKept {
		v.known = nil
	}
	clear(v.words)
	v.routes, v.table, v.recent = nil, nil, [len(v.recent)]wordRoute{}
}

func (v *Survey) scanAll() {
	for i := 0; i < len(v.work) && !v.settled; i++ {
		v.scan(v.work[i], eagerDepth)
	}
}

// A small element is scanned at once, up to eagerDepth references away from a stretch of the work.
// That saves most look-ups in the hash set, at the price of scanning some shared elements again.
const (
	eagerDepth = 3
	eagerSteps = 4
)

// scan follows the references in a stretch.
func (v *Survey) scan(s stretch, depth int) {
	for base := uintptr(0); base < s.size && !v.settled; base += s.route.size {
		for i := range s.route.steps {
			step := &s.route.steps[i]
			slot, next := unsafe.Add(s.data, base+step.offset), stretch{route: step.elem, reach: s.reach}
			switch step.kind {
			case layout.Aggregate:
				v.scan(stretch{slot, step.size, step.elem, s.reach}, depth)
				continue
			case layout.Interface:
				var word uintptr
				word, next.data = step.face.LoadWords(slot)
				next.route = v.routeFor(step.face, word)
			case layout.Func: // The element is itself a closure.
				next.data, next.route = slot, v.routeFor(step.face, layout.LoadCode(slot))
			case layout.Pointer:
				next.data = loadReference(slot, layout.Pointer).Data
			default:
				h := loadReference(slot, layout.Slice)
				if s.reach.capacity {
					h.Len = h.Cap
				}
				v.add(stretch{h.Data, uintptr(h.Len) * step.elem.size, step.elem, s.reach})
				continue
			}
			if next.route == nil || next.data == nil {
				continue
			}
			next.size = next.route.size
			if depth == 0 || !next.route.isSmall() {
				v.add(next)
			} else if !v.isPresent(&next) {
				v.scan(next, depth-1)
			}
		}
	}
}

func (r *route) isSmall() bool {
	return len(r.steps) <= eagerSteps && !slices.ContainsFunc(r.steps, func(s step) bool { return s.kind == layout.Aggregate })
}

// routeFor notes a type word, and returns the route for what its data word points to.
func (v *Survey) routeFor(face *layout.InterfaceType, word uintptr) *route {
	if word == 0 {
		return nil
	}
	cached := &v.recent[uint64(word)*hashFactor>>58]
	if cached.word == word {
		return cached.route
	}
	route, ok := v.words[word]
	if !ok {
		if d := face.Dynamic(word); d != nil {
			v.Found, route = append(v.Found, d), v.routes.behind(d)
			v.settled = v.settled || v.routes.settles(d)
		}
		v.words[word] = route
	}
	*cached = wordRoute{word, route}
	return route
}

// isPresent reports whether the kernel finds all of a stretch in the table. It notes the parts that are present.
func (v *Survey) isPresent(s *stretch) (whole bool) {
	if v.table != nil {
		size := s.size
		v.table.Overlapping(uintptr(s.data), uintptr(s.data)+size, func(begin, end uintptr, _ rtl.Ptr) {
			v.present, whole = append(v.present, span{begin, end}), end-begin == size
		})
	}
	return whole && !s.reach.present
}

// add adds a stretch to the work, unless it is present.
func (v *Survey) add(s stretch) {
	if s.data != nil && s.size != 0 && *v.slotOf(&s) == 0 && !v.isPresent(&s) {
		v.note(s)
	}
}

// note adds a stretch to the work.
func (v *Survey) note(s stretch) {
	v.work = append(v.work, s)
	*v.slotOf(&s) = uint32(len(v.work))
	if 2*len(v.work) > len(v.known) {
		v.rehash(4 * len(v.known))
	}
}

func (v *Survey) rehash(size int) {
	v.known = append(v.known[:0], make([]uint32, size)...)
	for i := range v.work {
		*v.slotOf(&v.work[i]) = uint32(i + 1)
	}
}

// slotOf returns the slot of the hash set that holds s, or else the free slot for it.
func (v *Survey) slotOf(s *stretch) *uint32 {
	for i := (uint64(uintptr(s.data)) + uint64(s.size)<<32) * hashFactor >> 32; ; i++ {
		if slot := &v.known[i&uint64(len(v.known)-1)]; *slot == 0 || v.work[*slot-1] == *s {
			return slot
		}
	}
}

// hashFactor is 2⁶⁴ divided by the golden ratio.
const hashFactor = 0x9e3779b97f4a7c15
