// Kernels that call no declared function.
package p

type vec struct{ x, y float64 }

type body struct {
	pos, vel vec
	mass     float64
	trail    []vec
}

type grid struct {
	n, m      int
	cur, next []float64
	corners   [4]vec
	name      string
	origin    *vec
	log       func(string)
}

type inner struct{ a, b int }

type far struct{ c, d int }

type outer struct {
	inner
	*far
	e int
}

type node struct {
	value int
	next  *node
}

type holder struct{ in, out []float64 }

// Finds: y writes .; x reads .
func axpy(y, x []float64) {
	for i := range y {
		y[i] += 2 * x[i]
	}
}

// Finds: g reads cur n writes next
func fields(g *grid) { g.next[g.n] = g.cur[0] }

// Finds: g reads corners.x writes corners.y origin.x
func nestedFields(g grid) { g.corners[0].y, g.origin.x = g.corners[1].x, 1 }

// Finds: b reads mass vel.x writes pos trail.y
func elements(b []body) {
	b[0].pos = vec{x: b[0].vel.x * b[0].mass}
	b[0].trail[0].y++
}

// Finds: b reads _
func onlyTheLength(b []body) { _ = len(b) + cap(b) }

// Finds: g reads origin._
func onlyNil(g *grid) { _ = g.origin == nil }

// Finds: g reads .
func unused(g *grid) {}

// Finds: g reads cur m n name
func conditions(g *grid) {
	for i := 0; i < g.n; i++ {
		switch g.m {
		case int(g.name[0]):
		}
	}
	if -g.cur[0] > 0 {
		return
	}
}

// Finds: g reads m n writes cur
func bounds(g *grid) { g.cur[g.n:][:1:g.m][0] = 1 }

// Finds: b reads pos vel
func comparedStructs(b *body) { _ = b.pos == b.vel }

// Finds: b reads pos vel
func switchOnStruct(b *body) {
	switch b.pos {
	case b.vel:
	}
}

// Finds: b reads vel writes pos
func assignedStruct(b *body) { b.pos = b.vel }

// Finds: b reads mass
func changedCopy(b *body) {
	c := *b
	c.pos.x = 1
	_ = c.mass
}

// Finds: g reads n writes cur
func copySharesSlices(g *grid) {
	c := *g
	d := c
	d.cur[d.n] = 1
}

// Finds: a reads .
func changedArrayCopy(a [4]int) {
	c := a
	c[0] = 1
}

// Finds: a writes .; p writes .; s writes .; r reads .
func arrays(a [4]int, p *[4]int, s, r []int) {
	a[:][0], p[0] = 1, 1
	*(*[4]int)(s) = [4]int(r)
}

// Finds: b reads vel.y writes pos.x
func addresses(b *body) {
	p := &b.pos
	pp := &p
	(*pp).x = (&b.vel).y
}

// Finds: a writes .; b writes .; c reads .
func localPointers(a, b, c []int) {
	targets := []*int{&a[0]}
	targets = append(targets, &b[0])
	sources := [...]*int{1: &c[0]}
	for _, p := range targets {
		*p = *sources[1]
	}
}

// Finds: x reads .; y writes .
func localStruct(x, y []float64) {
	h := []*holder{{x, y}}
	h[0].out[0] = h[0].in[0]
}

// Finds: x writes .
func assignedAfterUse(x []int) {
	var a, b, c []int
	for range 4 {
		if a != nil {
			a[0] = 1
		}
		a = b
		b = c
		c = x
	}
}

// Finds: x writes .; y writes .
func swapped(x, y []int) {
	a, b := x, y
	for range 2 {
		a[0] = b[0]
		a, b = b, a
	}
}

// Finds: dst writes .; src reads .; z writes .
func copyAndClear(dst, src, z []int) {
	copy(dst[1:], src)
	clear(z)
}

// Finds: full writes .; cut writes .; more reads .
func appends(full, cut, more []int) {
	_ = append(full, 1)
	_ = append(cut[:0], more...)
}

// Finds: x writes .
func appendsNothing(x, none []int) { append(x, none...)[0] = 1 }

// Finds: rows writes .
func copiedHeaders(rows [][]int) {
	local := make([][]int, 1)
	copy(local, rows)
	local[0][0] = 1
}

// Finds: b reads mass writes trail.x
func rangeValue(b []body) {
	for _, v := range b {
		v.pos.x = v.mass
		v.trail[0].x = 1
	}
}

// Finds: g reads cur writes n next
func rangeAssigns(g *grid) {
	for g.n, g.next[0] = range g.cur {
	}
}

// Finds: rows writes .; p writes .
func rangeOverArrays(rows [2][]int, p *[2][]int) {
	for _, row := range rows {
		row[0] = 1
	}
	for _, row := range p {
		row[0] = 1
	}
}

// Finds: o reads far.d inner.a writes far.c inner.b
func embedded(o *outer) { o.b, o.c = o.a, o.d }

// Finds: n reads .
func listRead(n *node) {
	for p := n; p != nil; p = p.next {
		_ = p.value
	}
}

// Finds: n writes .
func listWritten(n *node) { n.next.next.value = 1 }

// Finds: x writes .; y writes .; z writes .
func localMap(x, y, z []int) {
	m := map[*int][]int{&z[0]: x}
	m[nil] = y
	if v, ok := m[nil]; ok {
		v[0] = 1
	}
	for p := range m {
		*p = 1
	}
}

// At least: b reads pos vel
func structAsMapKey(b *body) {
	seen := map[vec]int{b.vel: 1}
	seen[b.pos]++
}

// Finds: x writes .; y writes .
func localChannels(x, y []int) {
	c, d := make(chan []int, 1), make(chan []int, 1)
	c <- x
	select {
	case d <- y:
	case v := <-c:
		v[0] = 1
	}
	for v := range d {
		v[0] = 1
	}
}

// At least: x writes .; v writes x
func typeSwitch(x []int, v *vec) {
	for _, boxed := range []any{x, v} {
		switch b := boxed.(type) {
		case []int:
			b[0] = 1
		case *vec:
			b.x = 1
		}
	}
}

// Finds: v reads y writes x
func typeAssertion(v *vec) {
	if p, ok := any(v).(*vec); ok {
		p.x = p.y
	}
}

// Finds: v writes x
func convertedPointer(v *vec) {
	type twin vec
	(*twin)(v).x = 1
}

// Finds: x writes .; g reads n
func newAndMake(x []int, g *grid) {
	var p = new(x)
	(*p)[0] = len(make([]int, g.n))
}

// Finds: b reads .; g reads name
func conversionsToText(b []byte, g *grid) { _ = string(b) + g.name }

// Finds: x writes .; y reads .; z writes .
func closures(x, y, z []int) {
	set := func(s []int, v int) { s[0] = v }
	get := func() []int { return z }
	set(x, y[0])
	get()[0] = 1
}

// Finds: x writes .; y writes .
func deferAndGo(x, y []int) {
	defer clear(x)
	go func() { y[0]++ }()
}

// At least: x writes .
func recursiveClosure(x []int) {
	var f func([]int)
	f = func(s []int) {
		if s[0] = 1; len(s) > 1 {
			f(s[1:])
		}
	}
	f(x)
}

// At least: x writes .
func carriedByPanic(x []int) {
	defer func() { recover().([]int)[0] = 1 }()
	panic(x)
}

// At least: x writes .
func endlessNesting(x []int) {
	type box struct{ v any }
	var b any = x
	for range 20 {
		b = box{b}
	}
	for range 20 {
		b = b.(box).v
	}
	b.([]int)[0] = 1
}
