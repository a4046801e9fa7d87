package translate

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/certain"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A loop is a for statement whose iterations can be counted before it starts.
// OpenMP calls this the canonical loop form.
type loop struct {
	stmt   ast.Stmt // without its labels
	body   *ast.BlockStmt
	labels []string
	index  *ast.Ident // nil if there is none

	// for index := first; index test bound; index += step
	first, bound, step ast.Expr // step is nil for ++ and --
	test               token.Token
	down               bool // the step is subtracted

	// for index, value := range over
	over  ast.Expr
	value *ast.Ident
	// isConstant says that Go does not evaluate over, because it has the length
	// of an array type.
	isConstant bool
	length     int64

	// dependent says that the header is evaluated for each run of the loop, because
	// it uses a variable of a loop around it in the nest, or follows one that does.
	dependent bool
	// unevaluated are the parts of the header that name such a variable only for its type.
	unevaluated []ast.Expr

	// unrepeatable says that the loop lies in a kernel, and that first or over has
	// a side effect or reads what the kernel may write.
	unrepeatable bool
}

// header returns the expressions that decide the loop's iterations.
func (l *loop) header() []ast.Expr {
	return slices.DeleteFunc([]ast.Expr{l.first, l.bound, l.step, l.over}, func(e ast.Expr) bool { return e == nil })
}

// continues reports whether a jump out of the loop's body goes to its next iteration.
func (l *loop) continues(jump *ast.BranchStmt) bool {
	return jump.Tok == token.CONTINUE && (jump.Label == nil || slices.Contains(l.labels, jump.Label.Name))
}

// continuesIn returns the jumps out of a loop's body, all of which must go to its next iteration.
func continuesIn(body *ast.BlockStmt) (list []*ast.BranchStmt) {
	for _, exit := range exits(body) {
		if jump, ok := exit.(*ast.BranchStmt); ok {
			list = append(list, jump)
		}
	}
	return list
}

// cannot returns the start of a message about a loop that r cannot take.
func cannot(r *region) string {
	switch r.Constructs {
	case directive.Tile:
		return "this loop cannot be tiled"
	case directive.Unroll:
		return "this loop cannot be unrolled"
	}
	return "this loop cannot be split among threads"
}

func (f *file) readLoop(r *region, s ast.Stmt) *loop {
	l := new(loop)
	for labeled, ok := s.(*ast.LabeledStmt); ok; labeled, ok = s.(*ast.LabeledStmt) {
		l.labels = append(l.labels, labeled.Label.Name)
		s = labeled.Stmt
	}
	l.stmt = s
	var problem string
	switch s := s.(type) {
	case *ast.ForStmt:
		l.body, problem = s.Body, f.readForClause(l, s)
	case *ast.RangeStmt:
		l.body, problem = s.Body, f.readRange(l, s)
	default:
		f.errorf(s.Pos(), "%q must be followed by a for loop", r.Constructs)
		return nil
	}
	if problem != "" {
		f.errorf(s.Pos(), "%s: %s", cannot(r), problem)
		return nil
	}
	return l
}

// readRange fills in l from a range loop. It returns why the loop is not
// canonical, or "".
func (f *file) readRange(l *loop, s *ast.RangeStmt) (problem string) {
	t := f.typeOf(s.X)
	length, isConstant := certain.ConstantRange(f.Info, s)
	switch {
	case s.Tok == token.ASSIGN:
		return "it must declare its variables, with :="
	case elementOf(t) == nil && !isBasic(t, types.IsInteger):
		return "it ranges over " + f.typeName(t) + ", not over an integer, a slice or an array"
	case is[*types.Array](t) && !f.Info.Types[s.X].Addressable() && !isConstant:
		return "it ranges over an array that is not in a variable"
	}
	variable := func(e ast.Expr) *ast.Ident {
		if id, ok := e.(*ast.Ident); ok && id.Name != "_" {
			return id
		}
		return nil
	}
	l.over, l.index, l.value = s.X, variable(s.Key), variable(s.Value)
	l.length, l.isConstant = length, isConstant
	if k, ok := f.keyOf(s.X); ok && l.value != nil && is[*types.Array](t) && f.assigns(s.Body, k) {
		return "it ranges over a copy of an array that it changes; make the copy first, and range over that"
	}
	return ""
}

// readForClause fills in l from a three-clause loop. It returns why the loop is
// not canonical, or "".
func (f *file) readForClause(l *loop, s *ast.ForStmt) (problem string) {
	init, ok := s.Init.(*ast.AssignStmt)
	if !ok || init.Tok != token.DEFINE || len(init.Lhs) != 1 {
		return "it must start by declaring one variable, as in i := 0"
	}
	l.index, l.first = init.Lhs[0].(*ast.Ident), init.Rhs[0]
	name := l.index.Name
	if !isBasic(f.typeOf(l.index), types.IsInteger) {
		return name + " is not an integer"
	}
	isIndex := func(e ast.Expr) bool {
		id, ok := ast.Unparen(e).(*ast.Ident)
		return ok && f.Info.Uses[id] == f.Info.Defs[l.index]
	}
	mirrored := map[token.Token]token.Token{token.LSS: token.GTR, token.LEQ: token.GEQ, token.GTR: token.LSS, token.GEQ: token.LEQ}
	switch cond, _ := ast.Unparen(s.Cond).(*ast.BinaryExpr); {
	case cond != nil && mirrored[cond.Op] != 0 && isIndex(cond.X):
		l.test, l.bound = cond.Op, cond.Y
	case cond != nil && mirrored[cond.Op] != 0 && isIndex(cond.Y):
		l.test, l.bound = mirrored[cond.Op], cond.X
	default:
		return "its condition must compare " + name + " with a bound, by <, <=, > or >="
	}
	switch post := s.Post.(type) {
	case *ast.IncDecStmt:
		ok = isIndex(post.X)
		l.down = post.Tok == token.DEC
	case *ast.AssignStmt:
		ok = isIndex(post.Lhs[0]) && (post.Tok == token.ADD_ASSIGN || post.Tok == token.SUB_ASSIGN)
		l.step, l.down = post.Rhs[0], post.Tok == token.SUB_ASSIGN
		if sum, _ := post.Rhs[0].(*ast.BinaryExpr); post.Tok == token.ASSIGN && sum != nil && (sum.Op == token.ADD || sum.Op == token.SUB) {
			// The statement is i = i + step, or i = i - step.
			ok = isIndex(post.Lhs[0]) && isIndex(sum.X)
			l.step, l.down = sum.Y, sum.Op == token.SUB
		}
	default:
		ok = false
	}
	if !ok {
		return fmt.Sprintf("it must end with %[1]s++, %[1]s--, %[1]s += step or %[1]s -= step", name)
	}
	sign := 1
	if l.step != nil {
		value := f.Info.Types[l.step].Value
		if value == nil {
			return ""
		}
		sign = constant.Sign(value)
	}
	if sign == 0 || (sign < 0 != l.down) != (l.test == token.GTR || l.test == token.GEQ) {
		return "its step does not lead towards its bound"
	}
	return ""
}

// checkLoop checks that the trip count of a loop of r cannot change while it runs.
func (f *file) checkLoop(r *region, l *loop) bool {
	ok := true
	for _, e := range l.header() {
		if id := f.firstUse(e, []*loop{l}); id != nil {
			f.errorf(id.Pos(), "%s: its bounds depend on %s", cannot(r), id.Name)
			ok = false
		}
	}
	if l.first == nil { // Assigning to a range loop's variables does not change its iterations.
		return ok
	}
	ast.Inspect(l.body, func(n ast.Node) bool {
		for _, target := range targetsOf(n) {
			if id, isIdent := ast.Unparen(target).(*ast.Ident); isIdent && f.Info.Uses[id] == f.Info.Defs[l.index] {
				f.errorf(id.Pos(), "%s: its body assigns to %s", cannot(r), id.Name)
				ok = false
			}
		}
		return true
	})
	return ok
}

// isLoopVariable reports whether s is a loop that declares an index of that name.
func isLoopVariable(s ast.Stmt, name string) bool {
	var declared []ast.Expr
	switch s := unlabel(s).(type) {
	case *ast.ForStmt:
		if declares(s.Init) {
			declared = targetsOf(s.Init)
		}
	case *ast.RangeStmt:
		if s.Tok == token.DEFINE {
			declared = []ast.Expr{s.Key}
		}
	}
	return slices.ContainsFunc(declared, func(e ast.Expr) bool { return e.(*ast.Ident).Name == name })
}
