package footprint

import "math"

// A scan visits all addresses of a place, through the references in the elements that lead there.
// It keeps only a summary, so it takes a few nanoseconds for each element, and no memory.
type scan struct {
	path    []step
	purpose purpose
	failed  bool

	// For takeValues: the kind to load, the size of what it refers to, and the summary.
	kind           kind
	size           int64
	values         span // the numbers, or the lengths
	base, capacity int64
	extent         span // the addresses that were read; for findOverlap, those to look for

	// For listExtents: the place in each object, and its addresses.
	listedShape shape
	listed      []span
}

type purpose uint8

const (
	takeValues  purpose = iota
	findOverlap         // the scan fails if it finds one
	listExtents
)

// A step is a place in each object that the step before has given.
type step struct {
	shape *shape
	end   int64 // of the shape
	kind  kind  // of the reference there, which leads to the next step
	size  int64 // of the elements that it refers to
}

var nothing = span{math.MaxInt64, math.MinInt64}

func (sc *scan) start(k kind, size int64) {
	sc.kind, sc.size, sc.values, sc.extent, sc.base, sc.capacity, sc.failed = k, size, nothing, nothing, 0, 0, false
}

// take adds the value at an address to the summary.
func (sc *scan) take(address int64) {
	var value int64
	if sc.kind < kindPointer {
		value = peekNumber(address, sc.kind)
	} else {
		base, length, capacity, ok := peekReference(address, sc.kind, sc.size)
		value, sc.base, sc.capacity, sc.failed = length, base, max(sc.capacity, capacity), sc.failed || !ok
	}
	sc.values = sc.values.hull(span{value, value})
}

// visit scans the place of the load or write i.
func (m *machine) visit(i int32, p purpose) {
	m.visitShape(m.code[i].a, &m.registers[i].memory.shape, p)
}

func (m *machine) visitShape(place int32, s *shape, p purpose) {
	sc := &m.scan
	m.scanned = true
	sc.path, sc.purpose, sc.failed = append(sc.path[:0], step{shape: s, end: s.end()}), p, false
	source := m.code[place].source
	for source != inParams && m.registers[source].status == scattered {
		in, outer := &m.code[source], &m.registers[source].memory.shape
		sc.path = append(sc.path, step{outer, outer.end(), in.kind, in.size})
		source = m.code[in.a].source
	}
	for level, step := range sc.path {
		if step.shape.revisits() || p == listExtents && level > 0 && step.shape.n > 0 && step.shape.dimensions[0].count > maxListed {
			sc.failed = true
			return
		}
	}
	sc.object(len(sc.path)-1, m.base(source), maxBytes)
}

// revisits reports whether the dimensions of s may interleave, so that a scan could take far longer than the data is large.
func (s *shape) revisits() bool {
	for i := 1; i < s.n; i++ {
		if inner := s.dimensions[i-1]; s.dimensions[i].stride <= inner.stride*(inner.count-1) {
			return true
		}
	}
	return false
}

// object takes step number level in the object of the given size at base. Level 0 is the last.
func (sc *scan) object(level int, base, size int64) {
	s := sc.path[level].shape
	bytes := span{base + s.begin, base + min(sc.path[level].end, size) - 1}
	switch {
	case bytes.lo > bytes.hi:
	case level == 0 && sc.purpose == findOverlap:
		sc.failed = bytes.lo <= sc.extent.hi && sc.extent.lo <= bytes.hi
	case level == 0 && sc.purpose == listExtents:
		sc.listed = append(sc.listed, bytes)
		sc.failed = len(sc.listed) > maxListed
	case !isOnHost(bytes.lo, bytes.hi-bytes.lo+1):
		sc.failed = true
	default:
		if level == 0 {
			sc.extent = sc.extent.hull(bytes)
		}
		sc.along(level, s.n-1, bytes.lo, bytes.hi+1-s.run)
	}
}

// along visits the addresses from at to last, in the dimensions up to d.
func (sc *scan) along(level, d int, at, last int64) {
	step, stride := &sc.path[level], int64(1)
	if d >= 0 {
		stride = step.shape.dimensions[d].stride
	}
	end := at
	if d >= 0 {
		end += stride * (step.shape.dimensions[d].count - 1)
	}
	for end = min(end, last); at <= end && !sc.failed; at += stride {
		switch {
		case d > 0:
			sc.along(level, d-1, at, last)
		case level == 0:
			sc.take(at)
		default:
			base, _, capacity, ok := peekReference(at, step.kind, step.size)
			sc.failed = !ok
			if ok {
				sc.object(level-1, base, capacity*step.size)
			}
		}
	}
}

// list records an access to each of the objects that a place is scattered over, unless they are many.
func (m *machine) list(a *access, place int32) bool {
	if len(m.accesses) > maxListed {
		return false
	}
	s := &m.scan.listedShape
	m.shapeOf(s, place)
	m.scan.listed = m.scan.listed[:0]
	m.visitShape(place, s, listExtents)
	if m.scan.failed {
		return false
	}
	for _, bytes := range m.scan.listed {
		a.shape = shape{begin: bytes.lo, run: bytes.hi - bytes.lo + 1}
		m.record(a)
	}
	return true
}
