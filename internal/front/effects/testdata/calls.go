// Kernels that work through declared functions and methods.
package p

type vec struct{ x, y int }

func (v vec) doubled() vec { v.x *= 2; return v }
func (v *vec) bump()       { v.x++ }
func (v *vec) getY() int   { return v.y }

type row []int

func (r row) zero() { r[0] = 0 }

type quad [4]int

func (q quad) spoil()  { q[0] = 0 }
func (q *quad) reset() { q[0] = 0 }

type matrix struct {
	stride, unused int
	data           []int
}

func (m matrix) row(i int) []int { return m.data[i*m.stride:] }

func (m *matrix) rows(yield func(int, []int) bool) { yield(0, m.data) }

type byValue struct{ vec }

type byPointer struct{ *vec }

type tree struct {
	sum  int
	kids []*tree
}

type forest struct {
	root *tree
	seed int
}

func move(dst, src []int)          { copy(dst, src) }
func same(s []int) []int           { return s }
func flip(a, b []int) (_, _ []int) { return b, a }
func named(s []int) (out []int)    { defer func() { out = s }(); return }
func setAll(v int, to ...*int)     { *to[0] = v }
func zero(s []int)                 { s[0] = 0 }
func ignore([]int)                 {}
func apply(f func([]int), s []int) { f(s) }
func setter(s []int) func(int)     { return func(v int) { s[0] = v } }
func store(to *[]int, s []int)     { *to = s }
func inAssembly(s []int)

func each(s [][]int) func(func([]int) bool) {
	return func(yield func([]int) bool) { yield(s[0]) }
}

func rotate(a, b, c []int, n int) {
	if a[0] = n; n > 0 {
		rotateAgain(b, c, a, n-1)
	}
}

func rotateAgain(a, b, c []int, n int) { rotate(a, b, c, n) }

func total(t *tree) {
	for _, kid := range t.kids {
		total(kid)
		t.sum += kid.sum
	}
}

// Finds: a writes .; b reads .; c reads .
func helper(a, b, c []int) {
	move(a, b)
	move(make([]int, 1), c)
}

// Finds: a writes .; b reads .
func resultPerCall(a, b []int) { same(a)[0] = same(b)[0] }

// Finds: a reads .; b writes .
func severalResults(a, b []int) { move(flip(a, b)) }

// Finds: a writes .
func namedResult(a []int) { named(a)[0] = 1 }

// Finds: v reads y writes x; p writes .
func variadic(v *vec, p []*int) {
	setAll(v.y, &v.x)
	setAll(1, p...)
}

// Finds: a writes .
func outParameter(a []int) {
	var s []int
	store(&s, a)
	s[0] = 1
}

// Finds: a writes .; b reads .; c writes .
func functionValues(a, b, c []int) {
	apply(zero, a)
	apply(ignore, b)
	setter(c)(1)
}

// Finds: a writes .
func withoutBody(a []int) { inAssembly(a) }

// Finds: a writes .; b writes .; c writes .
func mutualRecursion(a, b, c []int) { rotate(a, b, c, 3) }

// Finds: f writes root
func recursiveType(f *forest) { total(f.root) }

// Finds: a reads x; b reads y writes x; c writes x
func receivers(a *vec, b vec, c []vec) {
	a.doubled()
	b.bump()
	_ = b.getY()
	c[0].bump()
}

// Finds: r writes .; p reads .; q writes .
func namedTypes(r []int, p, q quad) {
	row(r).zero()
	p.spoil()
	q.reset()
}

// Finds: m reads stride writes data
func accessor(m *matrix) { m.row(1)[0] = 1 }

// Finds: a writes vec.x; b writes vec.x
func promotedMethods(a *byValue, b byPointer) {
	a.bump()
	b.bump()
}

// At least: a writes x; b writes x; r writes .
func methodValues(a, b *vec, r row) {
	f, g := a.bump, r.zero
	f()
	g()
	(*vec).bump(b)
}

// At least: v writes x; r writes .; m writes data
func interfaces(v *vec, r row, m *matrix) {
	var b interface{ bump() } = v
	b.bump()
	wrapped := struct{ zeroer }{r}
	wrapped.zero()
	any(*m).(interface{ row(int) []int }).row(0)[0] = 1
}

type zeroer interface{ zero() }

// Finds: s writes .
func iterator(s [][]int) {
	for r := range each(s) {
		r[0] = 1
	}
}

// At least: m writes data
func iteratorMethod(m *matrix) {
	for _, r := range m.rows {
		r[0] = 1
	}
}

var (
	hook     = zero
	call     = func(get func() []int) { get()[0] = 1 }
	fill     = func(give func(*[]int)) { var s []int; give(&s); s[0] = 1 }
	allocate = func() *matrix { return new(matrix) }
	pair     = func(a, b []int) ([]int, []int) { return a, b }
)

// Finds: a writes .
func unknownFunction(a []int) { hook(a) }

// At least: a writes .
func knownOrUnknownFunction(a []int, quiet bool) {
	f := hook
	if quiet {
		f = ignore
	}
	f(a)
}

// At least: a writes .
func closureResultGoesToUnknown(a []int) { call(func() []int { return a }) }

// At least: a writes .
func closureParameterComesFromUnknown(a []int) { fill(func(to *[]int) { *to = a }) }

// At least: a writes .
func keptInUnknownMemory(a []int) {
	m := allocate()
	m.data = a
	m.data[0] = 1
}

// At least: a writes .; b reads .
func builtinOfUnknownResults(a, b []int) { copy(pair(a, b)) }

func fillWith[S ~[]E, E any](s S, v E)   { s[0] = v }
func first[E any](s []E) E               { return s[0] }
func equal[T comparable](a, b T) bool    { return a == b }
func bumpAny[T interface{ bump() }](v T) { v.bump() }
func setFirst[A [2]int | [4]int](p *A)   { (*p)[0] = 1 }
func setEither[S []int | *[4]int](s S)   { s[0] = 1 }
func bumpEach[T any, P interface {
	*T
	bump()
}](s []T) {
	P(&s[0]).bump()
}

type stack[T any] struct {
	items []T
	top   int
	limit int
}

func (s *stack[T]) push(v T) { s.items[s.top] = v; s.top++ }

// Finds: dst writes .; src reads y
func generics(dst []int, src []vec) { fillWith(dst, first(src).y) }

// Finds: p writes x
func genericResult(p []*vec) { first(p).x = 1 }

// Finds: a writes .
func instantiatedValue(a []int) {
	f := fillWith[[]int, int]
	f(a, 1)
}

// Finds: s writes items top
func genericMethod(s *stack[int]) { s.push(1) }

// Finds: a reads vec; b reads .
func genericComparison(a *byValue, b *vec) { equal(a.vec, *b) }

// At least: v writes x
func methodOfTypeParameter(v *vec) { bumpAny(v) }

// At least: v writes x
func pointerConstraint(v []vec) { bumpEach(v) }

// At least: a writes .
func arraysOfSeveralLengths(a [4]int) { setFirst(&a) }

// At least: s writes .; a writes .
func sliceOrArrayPointer(s []int, a [4]int) {
	setEither(s)
	setEither(&a)
}

// Finds: y writes .; x reads .
func genericKernel[S ~[]E, E ~int | ~float64](y, x S) { y[0] += x[0] }

// At least: s writes .
func elementsThatMayBePointers[T interface{ bump() }](s []T) { s[0].bump() }

// At least: s writes .
func elementsThatMayBeSlices[T any](s []T) {
	if r, ok := any(s[0]).([]int); ok {
		r[0] = 1
	}
}

// At least: s writes .
func rowsOfSeveralTypes[R []int | *[4]int](s []R) { s[0][0] = 1 }
