package random

// An access is a set of ways to use a cell.
type access uint8

const (
	reads access = 1 << iota
	writes
	adds   // atomically
	raises // with an atomic maximum
)

// A use says who has used a cell, and how. A user is a goroutine, or an iteration of a loop.
type use struct {
	user int
	how  access
}

// several is the user of a cell that has more than one.
const several = -1 << 30

// with returns the use after one more access, and whether there is still no race.
func (u use) with(user int, how access) (use, bool) {
	if u.how == 0 || u.user == user {
		return use{user, u.how | how}, true
	}
	how |= u.how
	return use{several, how}, how == reads || how == adds || how == raises
}

// A tracer finds the cells that one call of a kernel uses.
type tracer struct {
	world   *world
	indices map[any]int // of the world's cells, by their pointers

	iteration int
	touched   []int // the cells, in the order of their first use
	uses      map[int]use
	before    map[int]int // their values before the call

	panics, dependent bool
}

func newTracer(w *world) *tracer {
	t := &tracer{world: w, indices: map[any]int{}, uses: map[int]use{}, before: map[int]int{}}
	for i, c := range w.cells {
		t.indices[c.pointer] = i
	}
	return t
}

// trace runs a call, and then restores the world.
func (t *tracer) trace(k kernel, c *call) {
	t.iteration, t.touched, t.panics, t.dependent = 0, nil, false, false
	clear(t.uses)
	clear(t.before)
	k.traced(t.world, c, t)
	t.restore()
}

// restore gives the cells of the last call their earlier values.
func (t *tracer) restore() {
	for i, v := range t.before {
		t.world.cells[i].set(v)
	}
}

// note records an access to the cell whose pointer find returns, unless find panics.
func (t *tracer) note(how access, find func() any) {
	defer func() { _ = recover() }()
	i := t.indices[find()]
	if t.uses[i].how == 0 {
		t.touched, t.before[i] = append(t.touched, i), t.world.cells[i].get()
	}
	u, ok := t.uses[i].with(t.iteration, how)
	t.uses[i], t.dependent = u, t.dependent || !ok
}

// do runs a statement, and records whether it panics.
func (t *tracer) do(statement func()) {
	defer func() { t.panics = recover() != nil || t.panics }()
	statement()
}

// holds evaluates a condition, which is false if it panics.
func (t *tracer) holds(condition func() bool) (result bool) {
	t.do(func() { result = condition() })
	return result
}
