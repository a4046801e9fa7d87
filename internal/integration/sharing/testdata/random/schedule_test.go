package random

import (
	"math/rand/v2"
	"slices"
)

// A schedule is what each goroutine does between two points at which all have stopped.
type schedule struct {
	goroutines [][]step
	// idle are cells that none of those goroutines uses, most of them next to cells that they do use.
	idle []int
}

// A step is one launch, with the work of the host around it. Cells are named by their indices.
type step struct {
	fills, additions []value // before the launch

	kernel int
	call   *call // nil if there is no launch
	sum    int
	panics bool

	results []value // what the goroutine then reads
}

type value struct{ cell, v int }

// A planner makes race-free schedules. It draws calls at random, and keeps those whose iterations
// are independent and that race with no other goroutine. So the cells that a goroutine owns have the
// shapes that the kernels give them. The planner runs each step serially on its own world, which
// then holds the expected values.
type planner struct {
	*rand.Rand
	*tracer
	owners []use // by cell, with goroutines as the users

	// These count what has been planned.
	exercised          map[int]bool // the kernels that have used several cells without a panic
	launches, panicked int
}

func (p *planner) plan() schedule {
	table = p.world.ints
	p.owners = make([]use, len(p.world.cells))
	s := schedule{goroutines: make([][]step, 2+p.IntN(3))}
	// Goroutines that call the same kernels on the same windows get interleaved cells.
	chosen, previous := []int{p.IntN(len(kernels)), p.IntN(len(kernels)), p.IntN(len(kernels))}, map[int]*call{}
	for range 12 {
		g, k := p.IntN(len(s.goroutines)), chosen[p.IntN(len(chosen))]
		mayPanic := p.IntN(5) == 0
		for range 8 {
			if c := p.drawCall(kernels[k], previous[k]); p.accepts(g, k, c, mayPanic) {
				s.goroutines[g], previous[k] = append(s.goroutines[g], p.planStep(g, k, c)), c
				break
			}
		}
	}
	for i, u := range p.owners {
		isUsed := func(u use) bool { return u.how != 0 }
		if u.how == 0 && (p.IntN(100) == 0 || slices.ContainsFunc(p.owners[max(i-3, 0):min(i+4, len(p.owners))], isUsed)) {
			s.idle = append(s.idle, i)
		}
	}
	return s
}

// drawCall returns random arguments, or a variation of those of an earlier call.
func (p *planner) drawCall(k kernel, earlier *call) *call {
	if earlier != nil && p.IntN(2) == 0 {
		c := *earlier
		c.operands = slices.Clone(c.operands)
		switch p.IntN(3) {
		case 0: // the next range
			c.lo, c.hi = min(c.hi, size), min(2*c.hi-c.lo, size)
		case 1: // the next column, or the next tile
			for i := range c.operands {
				c.operands[i].offset += c.width
			}
		}
		return &c
	}
	c := &call{lo: p.IntN(3) * p.IntN(8), step: 1 + p.IntN(3), width: 1 + p.IntN(maxWidth), enabled: p.IntN(2) == 0}
	c.hi = c.lo + p.IntN([]int{4, 12, 40, 150}[p.IntN(4)])
	for i := range k.operands {
		o := operand{offset: p.IntN(6), stride: c.width + p.IntN(2)*p.IntN(6)}
		// The lengths are often just enough for a usual index, or just too short.
		length := []int{c.hi, c.hi + o.offset, (c.hi-1)*o.stride + o.offset + c.width, size, size, size}[p.IntN(6)] - p.IntN(8)/7
		length = clamp(length, 0, size)
		if length == size {
			length -= p.IntN(size / 2)
		}
		o.begin = p.IntN(size - length + 1)
		o.end = o.begin + length
		o.limit = []int{o.end, size}[p.IntN(2)]
		if i > 0 && p.IntN(4) == 0 { // an alias
			o = c.operands[p.IntN(i)]
			o.begin = min(o.begin+p.IntN(2), o.end)
		}
		c.operands = append(c.operands, o)
	}
	return c
}

// accepts traces a call, and reports whether goroutine g may make it.
func (p *planner) accepts(g, k int, c *call, mayPanic bool) bool {
	p.trace(kernels[k], c)
	return !p.dependent && (mayPanic && !kernels[k].keepsWrites || !p.panics) && !slices.ContainsFunc(p.touched, func(i int) bool {
		_, ok := p.owners[i].with(g, p.uses[i].how)
		return !ok
	})
}

// claim records an access by goroutine g, unless it would race.
func (p *planner) claim(g, cell int, how access) bool {
	u, ok := p.owners[cell].with(g, how)
	if ok {
		p.owners[cell] = u
	}
	return ok
}

// planStep returns the step for a call that has just been accepted.
func (p *planner) planStep(g, k int, c *call) (s step) {
	cells, fills := p.world.cells, p.IntN(2) == 0
	for _, i := range p.touched {
		_, isInt := cells[i].pointer.(*int32)
		switch v := (value{i, p.IntN(1000)}); {
		case p.uses[i].how == adds && isInt && p.claim(g, i, adds):
			s.additions = append(s.additions, v)
			cells[i].addAtomically(v.v)
		case p.uses[i].how&(reads|writes) != 0 && fills && p.claim(g, i, writes):
			s.fills = append(s.fills, v)
			cells[i].set(v.v)
		}
	}
	if !p.accepts(g, k, c, true) { // The new values may lead it to other cells.
		return s
	}
	s.kernel, s.call = k, c
	if s.panics = recovered(func() { s.sum = kernels[k].serial(p.world, c) }) != nil; s.panics {
		p.restore()
		p.panicked++
	} else if len(p.touched) > 1 {
		p.exercised[k] = true
	}
	p.launches++
	for _, i := range p.touched {
		p.claim(g, i, p.uses[i].how)
		if p.uses[i].how&writes != 0 {
			s.results = append(s.results, value{i, cells[i].get()})
		}
	}
	return s
}

func recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}
