package main

import (
	"math"
	"math/rand/v2"
	"slices"
)

// A column is a kernel's data of one type. All but one and in are for its results.
type column[T any] struct {
	one        T
	in         []T
	out, far   []T   // an element for each iteration
	grid, tall []T   // m for each
	rows       [][]T // at least one for each
	kept       []T   // what a package variable holds, before and after the kernel
	chain      []T   // an element for each iteration, and more for those that depend on each other

	// These share the memory of the fields above.
	third    *T           // &in[3]
	same     []T          // out
	wider    []T          // out, with two more elements before it
	pointers []*T         // to the elements of out
	lines    [][]T        // the parts of grid
	get      func(int) T  // reads in
	put      func(int, T) // writes out
}

// A generic kernel has type parameters with these names.
type (
	level = int32
	ratio = float32
)

type data = dataOf[level, ratio]

type dataOf[L, R any] struct {
	n, m, height, width int // n is height times width
	order               []int32
	points              []*point
	hashes              []uint64
	tally               [5]uint32
	shapes              []shape
	values              []any
	curves              []curve

	// A hazard spoils one of these.
	shift    int
	index    []int
	divisor  []int8
	count    []int16
	maybe    []*point
	unsure   []shape
	optional []curve

	int8       column[int8]
	int16      column[int16]
	int32      column[int32]
	int64      column[int64]
	int        column[int]
	uint8      column[uint8]
	uint16     column[uint16]
	uint32     column[uint32]
	uint64     column[uint64]
	uint       column[uint]
	uintptr    column[uintptr]
	float32    column[float32]
	float64    column[float64]
	complex64  column[complex64]
	complex128 column[complex128]
	bool       column[bool]
	string     column[string]
	point      column[point]
	vec        column[vec]
	big        column[big]
	box        column[box]
	level      column[L]
	ratio      column[R]
}

// A hazard makes some of the rules of the kind risk panic, in a few iterations.
type hazard int

const (
	none hazard = iota
	shiftPastEnd
	shiftBeforeStart
	badIndex
	zeroDivisor
	badCount
	nilPointer
	hazards
)

type source struct {
	*rand.Rand
	*data
	columns []string
}

func list[T any](n int, next func() T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = next()
	}
	return s
}

func (s source) length() int { return max(2*s.n, 256) + 32 }

func fill[T any](s source, name string, c *column[T], next func() T) {
	if !slices.Contains(s.columns, name) {
		return
	}
	*c = column[T]{one: next(), in: list(s.length(), next), wider: list(s.n+2, next), far: list(s.n, next),
		grid: list(s.n*s.m, next), tall: list(s.n*s.m, next), kept: list(s.n, next), chain: list(s.n+2*64, next),
		rows: list(s.n, func() []T { return list(1+s.IntN(4), next) })}
	c.third, c.out, c.same = &c.in[3], c.wider[2:], c.wider[2:]
	c.lines = slices.Collect(slices.Chunk(c.grid, s.m))
	in := c.in
	c.get = func(i int) T { return in[i] }
	for i := range c.out {
		c.pointers = append(c.pointers, &c.out[i])
	}
}

// fillStored is fill for the types that kernels store. A generic closure is not compiled if any instance stores a reference.
func fillStored[T any](s source, name string, c *column[T], next func() T) {
	fill(s, name, c, next)
	out := c.out
	c.put = func(i int, x T) { out[i] = x }
}

func integers[T int8 | int16 | int32 | int64 | int | uint8 | uint16 | uint32 | uint64 | uint | uintptr](s source) func() T {
	return func() T {
		switch s.IntN(4) {
		case 0:
			return T(s.Uint64())
		case 1: // Next to a power of two, as the limits are.
			return T(1)<<[]int{7, 8, 15, 16, 24, 31, 32, 53, 63}[s.IntN(9)] + T(s.IntN(3)-1)
		}
		return T(s.IntN(80) - 10)
	}
}

var oddFloats = []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), 5e-324, 1e-40, math.MaxFloat32, math.MaxFloat64,
	1 << 31, -1 << 31, 1 << 32, 1 << 63, -1 << 63, 1 << 64, 1<<52 + 0.5, 0.49999999999999994}

func (s source) float() float64 {
	switch s.IntN(12) {
	case 0:
		return oddFloats[s.IntN(len(oddFloats))]
	case 1:
		return math.Ldexp(s.NormFloat64(), s.IntN(140)-70)
	case 2, 3, 4:
		return float64(s.IntN(40)-20) / 2
	}
	return 30 * s.NormFloat64()
}

// newData returns the same for the same arguments.
func newData(k kernel, height, width int, h hazard) *data {
	n := height * width
	d := &data{n: n, height: height, width: width, hashes: make([]uint64, n)}
	s := source{rand.New(rand.NewPCG(k.seed, uint64(n))), d, k.columns}
	d.m = 1 + s.IntN(9)

	narrow := func() float32 { return float32(s.float()) }
	truth := func() bool { return s.IntN(2) == 0 }
	newPoint := func() point {
		return point{truth(), s.float(), integers[int16](s)(), [3]uint8(list(3, integers[uint8](s))), uint8(s.Uint32()), narrow()}
	}
	newBig := func() (b big) {
		b[3], b[7], b[s.IntN(len(b))] = s.Int32(), s.Int32N(9), s.Int32()
		return b
	}
	fillStored(s, "int8", &d.int8, integers[int8](s))
	fillStored(s, "int16", &d.int16, integers[int16](s))
	fillStored(s, "int32", &d.int32, integers[int32](s))
	fillStored(s, "int64", &d.int64, integers[int64](s))
	fillStored(s, "int", &d.int, integers[int](s))
	fillStored(s, "uint8", &d.uint8, integers[uint8](s))
	fillStored(s, "uint16", &d.uint16, integers[uint16](s))
	fillStored(s, "uint32", &d.uint32, integers[uint32](s))
	fillStored(s, "uint64", &d.uint64, integers[uint64](s))
	fillStored(s, "uint", &d.uint, integers[uint](s))
	fillStored(s, "uintptr", &d.uintptr, integers[uintptr](s))
	fillStored(s, "float32", &d.float32, narrow)
	fillStored(s, "float64", &d.float64, s.float)
	fillStored(s, "level", &d.level, integers[level](s))
	fillStored(s, "ratio", &d.ratio, narrow)
	fillStored(s, "complex64", &d.complex64, func() complex64 { return complex(narrow(), narrow()) })
	fillStored(s, "complex128", &d.complex128, func() complex128 { return complex(s.float(), s.float()) })
	fillStored(s, "bool", &d.bool, truth)
	fill(s, "string", &d.string, func() string { return tail(names[s.IntN(len(names))], uint8(s.IntN(2))) })
	fillStored(s, "point", &d.point, newPoint)
	fillStored(s, "vec", &d.vec, func() vec { return vec(list(4, narrow)) })
	fillStored(s, "big", &d.big, newBig)
	fillStored(s, "box", &d.box, func() box { return box{newPoint(), newBig(), complex(narrow(), narrow())} })

	d.order = make([]int32, n)
	for i, to := range s.Perm(n) {
		d.order[i] = int32(to)
	}
	d.points = list(n, func() *point { return new(newPoint()) })
	d.maybe = list(n, func() *point { return new(newPoint()) })
	d.shift = s.IntN(8)
	d.index = list(n, func() int { return s.IntN(s.length() - 16) })
	d.divisor = list(n, func() int8 { return []int8{-1, 1, 3, -7, 127}[s.IntN(5)] })
	d.count = list(n, func() int16 { return int16(s.IntN(8)) })
	var newShape func() shape
	newShape = func() shape {
		switch s.IntN(5) {
		case 0:
			return newPoint()
		case 1:
			return &circle{s.float()}
		case 2:
			return overlap{newShape(), newShape()}
		}
		return celsius(s.IntN(3))
	}
	d.shapes = list(n+d.m, newShape)
	d.unsure = list(n, func() shape { return &circle{s.float()} })
	d.values = list(n, func() any {
		all := []any{nil, int8(1), s.IntN(3), s.Uint32(), s.Int64(), s.float(), narrow(), truth(), names[s.IntN(len(names))], newPoint(), newBig(), []int{}}
		return all[s.IntN(len(all))]
	})
	d.curves = list(n+d.m, s.curve)
	d.optional = list(n, s.curve)
	s.spoil(h)
	return d
}

// curve returns a declared function, a method value or a closure.
func (s source) curve() curve {
	switch k := s.float(); s.IntN(6) {
	case 0:
		return math.Abs
	case 1:
		return (&circle{k}).scaled
	case 2:
		return scaler(overlap{celsius(2), celsius(1)}).scaled
	case 3:
		inner := s.curve()
		return func(x float64) float64 { return k - inner(x) }
	default:
		f := func(x float64) float64 { return k * x }
		k++
		return f
	}
}

func (s source) spoil(h hazard) {
	for range 2 {
		switch i := s.IntN(max(s.n, 1)); h {
		case shiftPastEnd:
			s.shift = s.length() - []int{s.n - 1, s.n + 1, s.m, 0}[s.IntN(4)]
		case shiftBeforeStart:
			s.shift = []int{-1, -2, math.MinInt, math.MaxInt - 1}[s.IntN(4)]
		case badIndex:
			s.index[i] = []int{-1, s.length() - 1, s.length(), s.length() + 1, 1 << 32, math.MaxInt}[s.IntN(6)]
		case zeroDivisor:
			s.divisor[i] = 0
		case badCount:
			s.count[i] = []int16{-1, 8, 64}[s.IntN(3)]
		case nilPointer:
			s.maybe[i], s.optional[i] = nil, nil
			s.unsure[i] = []shape{nil, celsius(1), (*circle)(nil)}[s.IntN(3)]
		}
	}
}
