package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A Directive is what an OpenMP directive means for the statement that it governs.
type Directive struct {
	// StartsThreads says that several threads run the statement, and share the variables from outside.
	StartsThreads bool
	// Shared are the loops whose iterations the threads divide, or that are counted in advance to be
	// tiled or unrolled, outermost first.
	Shared []ast.Stmt
	// Irregular says that some threads may skip parts of the statement, or fail to meet after it.
	Irregular bool
	// Cancellations are the cancel directives of the shared loops. With one, no iteration is certain to run.
	Cancellations []Cancellation
	// Atomic says that the statement updates a variable atomically.
	Atomic bool
	// Synchronises says that a thread may afterwards see what another goroutine has written.
	Synchronises bool
	// Evaluated are the expressions in its clauses, and Positive those that must be above zero too.
	Evaluated, Positive []ast.Expr
	Private             []Private
}

// A Cancellation is a directive that may end a loop. It stands at Pos among the statements of In, which
// is a block or a case.
type Cancellation struct {
	In        ast.Node
	Pos       token.Pos
	Condition ast.Expr // nil if it has none
}

// evaluateCancellations evaluates the conditions that stand between two positions, directly in a block or case.
func (x *executor) evaluateCancellations(in ast.Node, from, to token.Pos) {
	for _, c := range x.cancellations {
		if c.In == in && from <= c.Pos && c.Pos < to && c.Condition != nil && !x.ended {
			x.readings = nil
			x.value(c.Condition)
		}
	}
}

// A Private is a variable of which each thread has a copy.
type Private struct {
	Role Role
	// Original is the variable outside the directive, and Uses are the expressions for the copy.
	Original ast.Expr
	Uses     []ast.Expr
}

// A Role says what a private copy has to do with its original.
type Role uint8

// The roles. For a slice they apply to the elements.
const (
	Fresh    Role = iota // nothing
	Copied               // it starts with the original's value
	Last                 // the original gets the value of the last iteration
	Combined             // an operator that cannot panic combines it with the original
	Opaque               // anything else
)

// directed executes s under its directives.
func (x *executor) directed(s ast.Stmt, directives []Directive) {
	if len(directives) == 0 {
		x.plain(s)
		return
	}
	d, level, atomic := directives[0], x.level, x.atomic
	x.maybe(func() {
		for _, e := range d.Evaluated {
			x.value(e)
		}
		for _, e := range d.Positive {
			x.check(e.Pos(), x.compare(Less, x.number(0), x.integer(e)))
		}
	})
	if d.Synchronises {
		x.storeClass(Everything)
	}
	if d.StartsThreads {
		x.level++
	}
	for _, loop := range d.Shared {
		if _, known := x.shared[loop]; !known { // A directive above this one may have the same loop.
			x.shared[loop] = nil
		}
	}
	body := func() {
		x.privatise(d)
		x.atomic = d.Atomic
		x.directed(s, directives[1:])
	}
	x.check(s.Pos(), x.truth(!d.Irregular))
	outer := x.cancellations
	x.cancellations = slices.Concat(outer, d.Cancellations)
	if d.Irregular || d.Atomic || d.Cancellations != nil {
		x.maybe(body)
	} else {
		body()
	}
	x.cancellations = outer
	x.level, x.atomic = level, atomic
}

// privatise makes the private copies of d, and records what happens to their originals.
func (x *executor) privatise(d Directive) {
	var last []func()
	for _, p := range d.Private {
		initial, finish := x.privateValue(p)
		if p.Role == Last && len(d.Shared) > 0 {
			last = append(last, finish)
		} else if p.Role == Last {
			x.maybe(finish)
		} else {
			finish()
		}
		b := binding{x.private, x.yes}
		if p.Role != Opaque {
			b.place = x.newCell(p.Original.End(), initial)
		}
		for _, use := range p.Uses {
			x.bound[use] = b
		}
	}
	if last != nil { // The originals change only if there is an iteration.
		x.shared[d.Shared[len(d.Shared)-1]] = func() {
			for _, finish := range last {
				finish()
			}
		}
	}
}

// privateValue returns the first value of a private copy, and the effect on its original.
func (x *executor) privateValue(p Private) (initial value, finish func()) {
	pos, t := p.Original.Pos(), x.info.TypeOf(p.Original)
	finish = func() {}
	if p.Role == Opaque {
		x.anything(pos, pointer{to: x.place(p.Original)})
		return nil, finish
	}
	if _, isSlice := x.under(t).(*types.Slice); isSlice {
		s, elem := x.elements(p.Original)
		if p.Role == Copied {
			x.readElements(pos, s, s.len, elem)
		} else if p.Role != Fresh {
			finish = func() { x.forEach(pos, s.len, func(i *Term) { x.combineInto(pos, x.element(s, i), elem) }) }
		}
		return x.sliceOf(x.private, s.len, false), finish
	}
	switch p.Role {
	case Copied:
		return x.value(p.Original), finish
	case Last, Combined:
		original := x.place(p.Original)
		finish = func() { x.combineInto(pos, original, t) }
	}
	return x.typed(nil, t), finish
}

// combineInto reads p, and writes it with what other threads have found.
func (x *executor) combineInto(pos token.Pos, p place, t types.Type) {
	x.lose(x.load(pos, p, t))
	x.losePlace(place{cell: p.cell}, LostAll)
	x.store(pos, p, nil, t)
}
