package footprint

// A shape is a run of bytes that repeats along some dimensions.
type shape struct {
	begin, run int64
	n          int
	dimensions [maxSymbols]dimension // by ascending stride
}

type dimension struct{ stride, count int64 }

// shapeOf sets s to the bytes of a place in its object. It reports whether the offset takes each
// of its values.
func (m *machine) shapeOf(s *shape, place int32) (dense bool) {
	f := m.form(place)
	*s, dense = shape{begin: f.constant, run: m.code[place].size}, true
	for i, symbol := range f.symbols[:f.n] {
		r, factor := &m.registers[symbol], f.factors[i]
		s.begin += min(factor*r.lo, factor*r.hi)
		if r.isOne() {
			continue
		}
		dense = dense && r.counter
		d, at := dimension{max(factor, -factor), r.hi - r.lo + 1}, s.n
		for ; at > 0 && s.dimensions[at-1].stride > d.stride; at-- {
			s.dimensions[at] = s.dimensions[at-1]
		}
		s.dimensions[at] = d
		s.n++
	}
	kept := 0
	for _, d := range s.dimensions[:s.n] {
		if kept == 0 || !s.dimensions[kept-1].absorb(d) {
			s.dimensions[kept] = d
			kept++
		}
	}
	clear(s.dimensions[kept:s.n])
	s.n = kept
	return dense
}

// absorb extends d by a dimension with a larger stride, if their sums are evenly spaced.
func (d *dimension) absorb(outer dimension) bool {
	if outer.stride > d.stride*d.count || outer.stride%d.stride != 0 {
		return false
	}
	d.count += outer.stride / d.stride * (outer.count - 1)
	return true
}

// end returns the offset after the last byte.
func (s *shape) end() int64 {
	end := s.begin + s.run
	for _, d := range s.dimensions[:s.n] {
		end += d.stride * (d.count - 1)
	}
	return end
}

// An access is a shape at an address, and what the kernel does with it.
type access struct {
	shape
	param        int
	write, exact bool
}

// record adds an access, and joins it with those whose runs it touches, such as the other fields of
// the same elements.
func (m *machine) record(a *access) {
	for i := 0; i < len(m.accesses); i++ {
		b := &m.accesses[i]
		if a.param != b.param || a.write != b.write || a.exact != b.exact || a.begin > b.begin+b.run || b.begin > a.begin+a.run || a.dimensions != b.dimensions {
			continue
		}
		begin := min(a.begin, b.begin)
		a.begin, a.run = begin, max(a.begin+a.run, b.begin+b.run)-begin
		last := len(m.accesses) - 1
		*b, m.accesses = m.accesses[last], m.accesses[:last]
		i = -1
	}
	m.accesses = append(m.accesses, *a)
}

// region returns a rectangle that covers a. If two dimensions have gaps, it fills in the inner one.
func (a *access) region() Region {
	run, rows, exact := a.run, dimension{count: 1}, a.exact
	for _, d := range a.dimensions[:a.n] {
		if rows.count > 1 {
			if rows.absorb(d) {
				continue
			}
			run, rows, exact = run+rows.stride*(rows.count-1), dimension{count: 1}, false
		}
		if d.stride <= run {
			run += d.stride * (d.count - 1)
		} else {
			rows = d
		}
	}
	return Region{Param: a.param, Begin: uintptr(a.begin), RowBytes: uintptr(run), Rows: uintptr(rows.count), Pitch: uintptr(max(rows.stride, run)),
		Write: a.write, Exact: exact}
}
