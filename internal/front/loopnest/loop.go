package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/certain"
)

// newLoop returns a loop that counts from first.
func newLoop(pos token.Pos, kind types.BasicKind, first *Term, test token.Token, limit, step *Term) *Loop {
	l := &Loop{Pos: pos, First: first, Test: test, Limit: limit, Step: step}
	l.Var = &Term{Op: Variable, Kind: kind, Loop: l, size: 1}
	return l
}

// forEach executes code that has no jumps and changes no cell, for each i from 0 to n-1.
func (x *executor) forEach(pos token.Pos, n *Term, code func(i *Term)) {
	l, outer := newLoop(pos, types.Int64, x.number(0), token.LSS, n, x.number(1)), x.block
	l.Body = &Block{parent: outer}
	x.block = l.Body
	code(l.Var)
	x.block = outer
	outer.Loops = append(outer.Loops, l)
}

// repeat executes the loop s, of which an iteration is body and then post. It starts again with
// less knowledge of the cells until an iteration keeps to what it has assumed. If post reports
// false, repeat does so too, and leaves the state as it was.
func (x *executor) repeat(l *Loop, s ast.Stmt, body func(), post func() bool) bool {
	entry, mark, cells := x.state, len(x.jumps), x.cells
	head := x.fork(entry, nil)
	varying := map[*Term]bool{} // the terms that stand for the values of cells as an iteration starts
	eachIteration, isShared := x.shared[s]
	for changed := true; changed; {
		x.jumps, x.cells = x.jumps[:mark], cells
		l.Body = &Block{parent: entry.block}
		x.state = x.fork(head, l.Body)
		if eachIteration != nil {
			eachIteration()
		}
		body()
		x.join(l.Body, mark, append(x.arrivals(mark, token.CONTINUE, s), x.state)...)
		if !x.ended && !post() {
			x.state, x.jumps = entry, x.jumps[:mark]
			return false
		}
		changed = false
		for id := 0; id < len(head.values) && !x.ended; id++ {
			v := x.widen(head.values[id], x.values[id], varying)
			changed = changed || v != head.values[id]
			head.values[id] = v
		}
	}
	l.Shared, l.Partial = isShared, l.Partial || len(x.jumps) > mark
	entry.block.Loops = append(entry.block.Loops, l)
	exits := x.arrivals(mark, token.BREAK, s)
	if l.Var != nil {
		x.recoverPicks(l, entry, head, varying)
		head.block = l.Body
		exits = append(exits, head)
	}
	x.join(entry.block, mark, exits...)
	return true
}

// widen returns a value that covers the value of a cell at the start of an iteration and at its end.
func (x *executor) widen(start, end value, varying map[*Term]bool) value {
	return x.combine(start, end, func(a, b *Term) *Term {
		if a == b || varying[a] {
			return a
		}
		t := unknown(types.Int64)
		if a.Kind == types.Bool {
			t.Kind = types.Bool
		}
		varying[t] = true
		return t
	}, func(a, b value) value { return x.widen(a, b, varying) })
}

// recoverPicks bounds the final values of the cells that an iteration leaves alone or sets to the
// loop's variable, as a search for the best element does. The current state is the end of an iteration.
func (x *executor) recoverPicks(l *Loop, entry, final state, varying map[*Term]bool) {
	for id, v := range final.values {
		start, _ := v.(*Term)
		if x.ended || !varying[start] || start.Kind == types.Bool {
			continue
		}
		var picks func(t *Term) bool
		picks = func(t *Term) bool { return t == start || t == l.Var || t.Op == Choice && picks(t.Y) && picks(t.Z) }
		if end, ok := x.values[id].(*Term); ok && picks(end) {
			final.values[id] = x.choose(unknown(types.Bool), entry.values[id].(*Term), new(*l.Var))
		}
	}
}

// breakUnless leaves the loop s where cond does not hold.
func (x *executor) breakUnless(cond *Term, s ast.Stmt) {
	x.branch(cond, func() {}, func() { x.jump(token.BREAK, s) })
}

func (x *executor) forLoop(s *ast.ForStmt) {
	x.statement(s.Init)
	if h, ok := x.readHeader(s); ok && !x.ended && x.countedLoop(s, h) {
		return
	}
	if _, isShared := x.shared[s]; isShared {
		x.check(s.Pos(), x.no)
	}
	x.repeat(&Loop{Pos: s.Pos()}, s, func() {
		if s.Cond != nil {
			x.breakUnless(x.condition(s.Cond), s)
		}
		x.statement(s.Body)
	}, func() bool {
		x.statement(s.Post)
		return true
	})
}

// A header is "for index := ...; index test limit && rest; index += step".
type header struct {
	index       *types.Var
	test        token.Token
	limit, step ast.Expr // step is nil for ++ and --
	rest        []ast.Expr
	down        bool // the step is subtracted
}

var mirrored = map[token.Token]token.Token{token.LSS: token.GTR, token.LEQ: token.GEQ, token.GTR: token.LSS, token.GEQ: token.LEQ}

// readHeader reports whether a loop has the syntax of a counted one.
func (x *executor) readHeader(s *ast.ForStmt) (h header, ok bool) {
	init, _ := s.Init.(*ast.AssignStmt)
	if init == nil || init.Tok != token.DEFINE {
		return h, false
	}
	isIndex := func(n ast.Node) bool {
		e, _ := n.(ast.Expr)
		id, _ := ast.Unparen(e).(*ast.Ident)
		return id != nil && x.info.Uses[id] == h.index
	}
	h.index, _ = x.info.Defs[init.Lhs[0].(*ast.Ident)].(*types.Var)
	cond, _ := ast.Unparen(s.Cond).(*ast.BinaryExpr)
	for cond != nil && cond.Op == token.LAND {
		h.rest = slices.Insert(h.rest, 0, cond.Y)
		cond, _ = ast.Unparen(cond.X).(*ast.BinaryExpr)
	}
	switch {
	case h.index == nil || x.kindOf(h.index.Type()) == types.Invalid || cond == nil || mirrored[cond.Op] == 0:
		return h, false
	case isIndex(cond.X):
		h.test, h.limit = cond.Op, cond.Y
	case isIndex(cond.Y):
		h.test, h.limit = mirrored[cond.Op], cond.X
	default:
		return h, false
	}
	switch post := s.Post.(type) {
	case *ast.IncDecStmt:
		h.down, ok = post.Tok == token.DEC, isIndex(post.X)
	case *ast.AssignStmt:
		h.step, h.down, ok = post.Rhs[0], post.Tok == token.SUB_ASSIGN, post.Tok == token.ADD_ASSIGN || post.Tok == token.SUB_ASSIGN
		if sum, _ := h.step.(*ast.BinaryExpr); post.Tok == token.ASSIGN && sum != nil && (sum.Op == token.ADD || sum.Op == token.SUB) {
			h.step, h.down, ok = sum.Y, sum.Op == token.SUB, isIndex(sum.X)
		}
		ok = ok && len(post.Lhs) == 1 && isIndex(post.Lhs[0])
	}
	for _, e := range []ast.Expr{h.limit, h.step} {
		ok = ok && (e == nil || !slices.ContainsFunc(slices.Collect(ast.Preorder(e)), isIndex))
	}
	return h, ok
}

// countedLoop executes s and reports true, unless something besides its header changes its variable.
func (x *executor) countedLoop(s *ast.ForStmt, h header) bool {
	_, isShared := x.shared[s]
	index, kind := x.lookUp(h.index), x.kindOf(h.index.Type())
	if index.untracked {
		return false
	}
	// evaluate returns the value of a part of the header, which must change no cell.
	pure := true
	evaluate := func(e ast.Expr) *Term {
		if e == nil {
			return x.number(1)
		}
		before := x.fork(x.state, nil).values
		t := x.integer(e)
		pure = pure && !x.ended && slices.Equal(before, x.values[:len(before)])
		return t
	}
	entry := x.fork(x.state, x.block)
	first, limit, step := x.get(index).(*Term), evaluate(h.limit), x.number(1)
	if h.step != nil {
		x.maybe(func() { step = evaluate(h.step) })
	}
	signed := step
	if h.down {
		signed = x.operate(Sub, x.number(0), step)
	}
	// A directive evaluates the header once. If another loop's limit changes, it may be anything.
	for limitVaries := false; pure; limitVaries = true {
		l, hasChanged := newLoop(s.Pos(), kind, first, h.test, limit, signed), false
		if limitVaries {
			l.Limit = unknown(kind)
		}
		done := x.repeat(l, s, func() {
			x.set(index, l.Var)
			if limitVaries {
				x.breakUnless(x.order(h.test, kind, l.Var, evaluate(h.limit)), s)
			} else if !isShared {
				hasChanged = evaluate(h.limit) != limit
			}
			for _, e := range h.rest {
				x.breakUnless(x.condition(e), s)
			}
			x.statement(s.Body)
		}, func() bool {
			isSteady := x.get(index) == l.Var && (isShared || evaluate(h.step) == step)
			pure = pure && isSteady
			x.set(index, first)
			return pure && !hasChanged
		})
		if done {
			return true
		}
	}
	x.state = entry
	return false
}

func (x *executor) rangeLoop(s *ast.RangeStmt) {
	t, kind, counts := x.info.TypeOf(s.X), types.Int64, true
	var count *Term
	var over slice
	var elem types.Type // the type of the elements of over, if the loop reads them
	n, isConstant := certain.ConstantRange(x.info, s)
	switch u := x.under(t).(type) {
	case *types.Array, *types.Pointer, *types.Slice:
		switch array, isArray := u.(*types.Array); {
		case isConstant:
			count = x.number(n)
		case isArray: // The loop goes over a copy.
			over, elem = x.sliceOf(x.newCell(s, x.value(s.X)), x.number(array.Len()), false), array.Elem()
		default:
			over, elem = x.elements(s.X)
		}
	case *types.Signature:
		panic(unsupported{})
	default:
		if x.isBasic(t, types.IsInteger) {
			count = x.integer(s.X)
			if x.kindOf(t) != types.Invalid {
				kind = x.kindOf(t)
			}
			break
		}
		v := x.value(s.X)
		if text, ok := v.(slice); ok {
			x.inspect(s.Pos(), text)
			over = text
		} else {
			x.anything(s.Pos(), v)
			count, counts = x.natural(math.MaxInt64), false
		}
	}
	if count == nil {
		count = over.len
	}
	l := newLoop(s.Pos(), kind, x.number(0), token.LSS, count, x.number(1))
	l.Partial = over.isString
	x.repeat(l, s, func() {
		var key, element value = l.Var, nil
		if !counts {
			key = nil
		}
		if elem != nil && !isBlank(s.Value) {
			element = x.load(s.Value.Pos(), x.element(over, l.Var), elem)
		}
		x.assign([]ast.Expr{s.Key, s.Value}, func() []value { return []value{key, element} })
		x.statement(s.Body)
	}, func() bool { return true })
}
