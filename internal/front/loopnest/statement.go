package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"
)

// A frame is one call of a function, or the kernel itself.
type frame struct {
	info      *types.Info
	variables map[*types.Var]*cell
	outer     *frame // for a closure, the frame that made it
	typeArgs  map[*types.TypeParam]types.Type
	body      *ast.BlockStmt
	results   []*types.Var
	targets   []target  // the loops and switches around the statement
	readings  []reading // the cells that the statement has read so far
}

// A target is a statement that break can leave.
type target struct {
	ast.Stmt
	labels []string
}

// lookUp returns the cell of a local variable, or nil.
func (f *frame) lookUp(v *types.Var) *cell {
	for ; f != nil; f = f.outer {
		if c := f.variables[v]; c != nil {
			return c
		}
	}
	return nil
}

func (x *executor) declare(v *types.Var, initial value) {
	x.variables[v] = x.newCell(v, x.typed(initial, v.Type())).cell
}

// statements executes the list of a block or a case.
func (x *executor) statements(in ast.Node, list []ast.Stmt) {
	done := token.NoPos
	for _, s := range list {
		x.evaluateCancellations(in, done, s.Pos())
		x.statement(s)
		done = s.Pos()
	}
	x.evaluateCancellations(in, done, math.MaxInt)
}

// statement executes s, which may be nil, with its directives.
func (x *executor) statement(s ast.Stmt) {
	if s != nil && !x.ended {
		x.spend(1)
		x.directed(s, x.program.Directives(s))
	}
}

// plain executes s without its directives.
func (x *executor) plain(s ast.Stmt) {
	var labels []string
	for labeled, ok := s.(*ast.LabeledStmt); ok; labeled, ok = s.(*ast.LabeledStmt) {
		labels, s = append(labels, labeled.Label.Name), labeled.Stmt
	}
	switch s.(type) {
	case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt:
		f := x.frame
		f.targets = append(f.targets, target{s, labels})
		defer func() { f.targets = f.targets[:len(f.targets)-1] }()
	}
	x.readings = nil
	switch s := s.(type) {
	case *ast.BlockStmt:
		x.statements(s, s.List)
	case *ast.ExprStmt:
		if call, ok := ast.Unparen(s.X).(*ast.CallExpr); ok {
			x.call(call, false)
		} else {
			x.value(s.X)
		}
	case *ast.SendStmt:
		x.anything(s.Pos(), x.value(s.Chan), x.value(s.Value))
	case *ast.DeclStmt:
		x.declaration(s.Decl.(*ast.GenDecl))
	case *ast.IncDecStmt:
		x.update(s.X, map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[s.Tok], nil)
	case *ast.AssignStmt:
		if s.Tok == token.ASSIGN || s.Tok == token.DEFINE {
			x.assign(s.Lhs, func() []value { return x.list(s.Rhs) })
		} else {
			x.update(s.Lhs[0], s.Tok-token.ADD_ASSIGN+token.ADD, s.Rhs[0])
		}
	case *ast.IfStmt:
		x.statement(s.Init)
		x.branch(x.condition(s.Cond), func() { x.statement(s.Body) }, func() { x.statement(s.Else) })
	case *ast.ForStmt:
		x.forLoop(s)
	case *ast.RangeStmt:
		x.rangeLoop(s)
	case *ast.SwitchStmt:
		x.valueSwitch(s)
	case *ast.TypeSwitchStmt:
		x.typeSwitch(s)
	case *ast.BranchStmt:
		x.jump(s.Tok, x.targetOf(s))
	case *ast.ReturnStmt:
		for i, v := range x.list(s.Results) {
			x.store(s.Pos(), x.variable(s.Pos(), x.results[i]), v, x.results[i].Type())
		}
		x.jump(token.RETURN, x.body)
	}
	x.readings = nil
}

func (x *executor) targetOf(s *ast.BranchStmt) ast.Stmt {
	for _, t := range slices.Backward(x.targets) {
		_, isFor := t.Stmt.(*ast.ForStmt)
		_, isRange := t.Stmt.(*ast.RangeStmt)
		if s.Label != nil && slices.Contains(t.labels, s.Label.Name) || s.Label == nil && (isFor || isRange || s.Tok == token.BREAK) {
			return t.Stmt
		}
	}
	panic(unsupported{})
}

func (x *executor) declaration(d *ast.GenDecl) {
	if d.Tok != token.VAR {
		return
	}
	for _, spec := range d.Specs {
		spec := spec.(*ast.ValueSpec)
		values := x.list(spec.Values)
		for i, name := range spec.Names {
			var v value = zero{}
			if values != nil {
				v = values[i]
			}
			if !isBlank(name) {
				x.declare(x.info.Defs[name].(*types.Var), v)
			}
		}
	}
}

func isBlank(e ast.Expr) bool {
	id, _ := ast.Unparen(e).(*ast.Ident)
	return e == nil || id != nil && id.Name == "_"
}

// assign evaluates the operands on the left, then the values, and then declares or stores them.
func (x *executor) assign(left []ast.Expr, right func() []value) {
	places, declared := make([]place, len(left)), make([]*types.Var, len(left))
	for i, e := range left {
		id, _ := e.(*ast.Ident)
		declared[i], _ = x.info.Defs[id].(*types.Var)
		if declared[i] == nil && !isBlank(e) {
			places[i] = x.place(e)
		}
	}
	for i, v := range right() {
		switch e := left[i]; {
		case isBlank(e):
		case declared[i] != nil:
			x.declare(declared[i], v)
		default:
			x.store(e.Pos(), places[i], v, x.info.TypeOf(e))
		}
	}
}

// update executes "left op= right". If right is nil, it stands for 1.
func (x *executor) update(left ast.Expr, op token.Token, right ast.Expr) {
	p, t := x.place(left), x.info.TypeOf(left)
	old := x.load(left.Pos(), p, t)
	var operand value = x.number(1)
	if right != nil {
		operand = x.value(right)
	}
	x.store(left.Pos(), p, x.arithmetic(left.Pos(), op, t, old, operand, right), t)
}

// cases executes the first clause of the switch s for which matches holds, or else the default.
func (x *executor) cases(s ast.Stmt, body *ast.BlockStmt, matches func(e ast.Expr) *Term) {
	entry, mark := x.block, len(x.jumps)
	run := func(c *ast.CaseClause) {
		if c == nil {
			return
		} else if v, ok := x.info.Implicits[c].(*types.Var); ok {
			x.declare(v, nil)
		}
		x.statements(c, c.Body)
	}
	var anyOf func(list []ast.Expr) *Term
	anyOf = func(list []ast.Expr) *Term {
		if len(list) == 1 {
			return matches(list[0])
		}
		return x.shortCircuit(token.LOR, matches(list[0]), func() *Term { return anyOf(list[1:]) })
	}
	var try func(clauses []ast.Stmt, otherwise *ast.CaseClause)
	try = func(clauses []ast.Stmt, otherwise *ast.CaseClause) {
		if len(clauses) == 0 {
			run(otherwise)
		} else if c := clauses[0].(*ast.CaseClause); c.List == nil {
			try(clauses[1:], c)
		} else {
			x.branch(anyOf(c.List), func() { run(c) }, func() { try(clauses[1:], otherwise) })
		}
	}
	try(body.List, nil)
	x.join(entry, mark, append(x.arrivals(mark, token.BREAK, s), x.state)...)
}

func (x *executor) valueSwitch(s *ast.SwitchStmt) {
	x.statement(s.Init)
	if s.Tag == nil {
		x.cases(s, s.Body, x.condition)
		return
	}
	tag := x.value(s.Tag)
	x.cases(s, s.Body, func(e ast.Expr) *Term { return x.equal(s.Tag, e, tag, x.value(e)) })
}

func (x *executor) typeSwitch(s *ast.TypeSwitchStmt) {
	x.statement(s.Init)
	var assertion ast.Expr
	switch guard := s.Assign.(type) {
	case *ast.ExprStmt:
		assertion = guard.X
	case *ast.AssignStmt:
		assertion = guard.Rhs[0]
	}
	x.lose(x.value(ast.Unparen(assertion).(*ast.TypeAssertExpr).X))
	x.cases(s, s.Body, func(ast.Expr) *Term { return unknown(types.Bool) })
}
