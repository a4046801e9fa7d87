package target

import (
	"cmp"

	"golang.org/x/exp/constraints"
)

// Reduce is `reduction`: it records one thread's partial result v, to be combined into *dst as *dst
// = op(*dst, v). The results are combined at the next [Thread.Combine], or else at the end of the
// enclosing [Thread.Parallel], or else at the end of the kernel. They are combined in the order of
// teams and threads, so the same launch size gives the same bits on every run.
//
// At a Combine or the end of a Parallel, other teams may still be running, so dst must then belong
// to this team alone.
func Reduce[T any](t *Thread, dst *T, v T, op func(a, b T) T) {
	if dst == nil || op == nil {
		panic(invalid("Reduce needs a variable and an operator"))
	}
	p := nextPartial[scalarPartial[T]](t)
	p.dst, p.value, p.op = dst, v, op
}

// ReduceSlice is [Reduce] for each element of dst. part has the same length, and
// belongs to the runtime afterwards.
func ReduceSlice[T any](t *Thread, dst, part []T, op func(a, b T) T) {
	if len(part) != len(dst) {
		panic(invalid("ReduceSlice of %d elements into %d", len(part), len(dst)))
	}
	if op == nil {
		panic(invalid("ReduceSlice needs an operator"))
	}
	p := nextPartial[slicePartial[T]](t)
	p.dst, p.part, p.op = dst, part, op
}

type number interface {
	constraints.Integer | constraints.Float | constraints.Complex
}

// Sum is the operator + for [Reduce].
func Sum[T number](a, b T) T { return a + b }

// Product is the operator * for [Reduce].
func Product[T number](a, b T) T { return a * b }

// Min is the operator min for [Reduce].
func Min[T cmp.Ordered](a, b T) T { return min(a, b) }

// Max is the operator max for [Reduce].
func Max[T cmp.Ordered](a, b T) T { return max(a, b) }

// A partial is one thread's result for a reduction. finish combines the result into its variable,
// and then clears it.
type partial interface{ finish() }

type scalarPartial[T any] struct {
	dst   *T
	value T
	op    func(a, b T) T
}

func (p *scalarPartial[T]) finish() {
	*p.dst = p.op(*p.dst, p.value)
	*p = scalarPartial[T]{}
}

type slicePartial[T any] struct {
	dst, part []T
	op        func(a, b T) T
}

func (p *slicePartial[T]) finish() {
	for i, v := range p.part {
		p.dst[i] = p.op(p.dst[i], v)
	}
	*p = slicePartial[T]{}
}

// nextPartial returns storage for the thread's next partial result. It reuses the storage of the
// previous launch if the type is the same, so that a repeated launch allocates nothing.
func nextPartial[P any, PP interface {
	*P
	partial
}](t *Thread) PP {
	if !t.checked().run.reduces.Load() {
		t.run.reduces.Store(true)
	}
	if t.reduced == len(t.partials) {
		t.partials = append(t.partials, nil)
	}
	p, ok := t.partials[t.reduced].(PP)
	if !ok {
		p = new(P)
		t.partials[t.reduced] = p
	}
	t.reduced++
	return p
}

// combine applies the partial results that t has recorded to their variables.
func (t *Thread) combine() {
	for _, p := range t.partials[:t.reduced] {
		p.finish()
	}
	t.reduced = 0
	t.native.combine()
}

// combineTeams applies the partial results of all threads of a kernel that has ended, in order.
func (k *kernelRun) combineTeams() {
	k.teams[0].protect(func(*Thread) { // An operator is the user's code, and may panic.
		var gathered *nativeThread
		finish := func(t *Thread) {
			if k.native != nil {
				gathered = gathered.gather(t.native)
			} else {
				t.combine()
			}
		}
		for i := range k.teams {
			t := &k.teams[i]
			finish(t)
			for j := 0; t.forked != nil && j < len(t.forked.members); j++ {
				finish(&t.forked.members[j])
			}
		}
		gathered.combine()
	})
}
