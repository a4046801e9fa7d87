package translate

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A loop is a for statement whose iterations can be counted before it starts.
type loop struct {
	body   *ast.BlockStmt
	labels []string
	index  *ast.Ident // nil if there is none

	// for index := first; index test bound; index += step
	first, bound, step ast.Expr // step is nil for ++ and --
	test               token.Token
	down               bool

	// for index, value := range over
	over  ast.Expr
	value *ast.Ident
}

func (l *loop) header() []ast.Expr {
	return slices.DeleteFunc([]ast.Expr{l.first, l.bound, l.step, l.over}, func(e ast.Expr) bool { return e == nil })
}

// continues reports whether a jump out of the loop's body goes to its next iteration.
func (l *loop) continues(jump *ast.BranchStmt) bool {
	return jump.Tok == token.CONTINUE && (jump.Label == nil || slices.Contains(l.labels, jump.Label.Name))
}

// readLoops returns the loops that a directive governs, outermost first, or nil.
func (f *file) readLoops(r *region) (loops []*loop) {
	depth := int64(1)
	if c := r.Find(directive.Collapse); c != nil {
		if depth, _ = constant.Int64Val(f.Info.Types[c.Value.Node].Value); depth < 1 {
			f.errorf(c.Value.Node.Pos(), "collapse needs a positive number, not %d", depth)
			return nil
		}
	}
	if r.inner != nil {
		f.errorf(r.inner.Pos, "%q must be followed by its loop, not by another directive", r.Constructs)
		return nil
	}
	for s := r.stmt; ; {
		l := f.readLoop(r, s)
		if l == nil || !f.checkLoop(l, loops) {
			return nil
		}
		if loops = append(loops, l); int64(len(loops)) == depth {
			return loops
		}
		if len(l.body.List) != 1 || f.governing[l.body.List[0]] != nil || len(f.standAlone[l.body]) != 0 {
			f.errorf(l.body.Lbrace, "collapse(%d) needs this loop's body to be one more loop, and nothing else", depth)
			return nil
		}
		s = l.body.List[0]
	}
}

func (f *file) readLoop(r *region, s ast.Stmt) *loop {
	l := new(loop)
	for labeled, ok := s.(*ast.LabeledStmt); ok; labeled, ok = s.(*ast.LabeledStmt) {
		l.labels, s = append(l.labels, labeled.Label.Name), labeled.Stmt
	}
	var problem string
	switch s := s.(type) {
	case *ast.ForStmt:
		l.body, problem = s.Body, f.readClauses(l, s)
	case *ast.RangeStmt:
		l.body, problem = s.Body, f.readRange(l, s)
	default:
		f.errorf(s.Pos(), "%q must be followed by a for loop", r.Constructs)
		return nil
	}
	if problem != "" {
		f.errorf(s.Pos(), "this loop cannot be split among threads: %s", problem)
		return nil
	}
	return l
}

func (f *file) readRange(l *loop, s *ast.RangeStmt) (problem string) {
	t := f.typeOf(s.X)
	switch {
	case s.Tok == token.ASSIGN:
		return "it must declare its variables, with :="
	case elementOf(t) == nil && !isBasic(t, types.IsInteger):
		return "it ranges over " + f.typeName(t) + ", not over an integer, a slice or an array"
	case is[*types.Array](t) && !f.Info.Types[s.X].Addressable():
		return "it ranges over an array that is not in a variable"
	}
	variable := func(e ast.Expr) *ast.Ident {
		if id, ok := e.(*ast.Ident); ok && id.Name != "_" {
			return id
		}
		return nil
	}
	l.over, l.index, l.value = s.X, variable(s.Key), variable(s.Value)
	return ""
}

func (f *file) readClauses(l *loop, s *ast.ForStmt) (problem string) {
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
		ok, l.down = isIndex(post.X), post.Tok == token.DEC
	case *ast.AssignStmt:
		ok = isIndex(post.Lhs[0]) && (post.Tok == token.ADD_ASSIGN || post.Tok == token.SUB_ASSIGN)
		l.step, l.down = post.Rhs[0], post.Tok == token.SUB_ASSIGN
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

// checkLoop checks that a loop's trip count cannot change while it, or the collapsed
// loops around it, run.
func (f *file) checkLoop(l *loop, outer []*loop) bool {
	ok := true
	for _, e := range l.header() {
		ast.Inspect(e, func(n ast.Node) bool {
			id, isIdent := n.(*ast.Ident)
			for _, o := range append(slices.Clone(outer), l) {
				for _, v := range []*ast.Ident{o.index, o.value} {
					if isIdent && v != nil && f.Info.Uses[id] == f.Info.Defs[v] {
						f.errorf(id.Pos(), "this loop cannot be split among threads: its bounds depend on %s", id.Name)
						ok = false
					}
				}
			}
			return true
		})
	}
	if l.first == nil { // Assigning to the variables of a range does not change its course.
		return ok
	}
	ast.Inspect(l.body, func(n ast.Node) bool {
		for _, target := range targetsOf(n) {
			if id, isIdent := ast.Unparen(target).(*ast.Ident); isIdent && f.Info.Uses[id] == f.Info.Defs[l.index] {
				f.errorf(id.Pos(), "this loop cannot be split among threads: its body assigns to %s", id.Name)
				ok = false
			}
		}
		return true
	})
	return ok
}

func (f *file) stepText(l *loop, s scope) string {
	step := "1"
	if l.step != nil {
		step = "(" + f.integer(l.step, s) + ")"
	}
	if l.down {
		return "-" + step
	}
	return step
}

// tripCount returns code for a loop's trip count, from the variables first and step
// or, where those are "", from the loop's own expressions.
func (f *file) tripCount(l *loop, first, step string, s scope) string {
	switch {
	case l.over != nil && elementOf(f.typeOf(l.over)) != nil:
		return f.length(l.over, s)
	case l.over != nil:
		return f.rt("Times") + "(" + f.text(l.over, s) + ")"
	case first == "":
		if first, step = f.text(l.first, s), f.stepText(l, s); types.Identical(f.typeOf(l.index), types.Typ[types.Int]) {
			first = f.rt("Index") + "(" + first + ")" // Else a bound of 1e6 would make both a float64.
		}
	}
	test := map[token.Token]string{token.LSS: "Less", token.LEQ: "LessEqual", token.GTR: "Greater", token.GEQ: "GreaterEqual"}[l.test]
	return fmt.Sprintf("%s(%s, %s, %s, %s)", f.rt("Count"), first, f.rt(test), f.text(l.bound, s), step)
}

func (f *file) product(counts []string) string {
	if len(counts) == 1 {
		return counts[0]
	}
	return f.rt("Product") + "(" + strings.Join(counts, ", ") + ")"
}

// A counted is a loop whose header has been evaluated into variables.
type counted struct {
	*loop
	first, step, count string // first is "" for an int that counts from 0
	over               string // the elements, if they are in a variable
}

// evaluate returns the statements that evaluate the header of the nth loop once.
func (f *file) evaluate(l *loop, n int, s scope) (string, counted) {
	name := func(word string) string { return f.local(word + strconv.Itoa(n)) }
	c, code := counted{loop: l, step: "1", count: name("count")}, ""
	switch _, isVariable := f.keyOf(l.over); {
	case l.first != nil:
		c.first = name("first")
		code = c.first + " := " + f.text(l.first, s) + "\n"
		if c.step = f.stepText(l, s); l.step != nil && f.Info.Types[l.step].Value == nil {
			code, c.step = code+name("step")+" := "+c.step+"\n", name("step")
		}
	case l.value != nil && (!isVariable || f.viewOf(l.over, s) == ""):
		c.over = name("over")
		return fmt.Sprintf("%s := %s\n%s := %s(%[1]s)\n", c.over, f.asSlice(l.over, s), c.count, f.rt("Len")), c
	case l.index != nil && !types.Identical(f.typeOf(l.index), types.Typ[types.Int]):
		c.first = name("first")
		code = "var " + c.first + " " + f.spell(f.typeOf(l.index), l.body.Lbrace-1) + "\n"
	}
	return code + c.count + " := " + f.tripCount(l, c.first, c.step, s) + "\n", c
}

// variables declares a loop's variables for iteration k.
func (f *file) variables(c counted, k string, s scope) (code string) {
	// The value comes first, as the index may hide a name that it needs.
	if c.value != nil {
		element := c.over + "[" + k + "]"
		if c.over == "" {
			element = f.element(c.loop.over, k, s)
		}
		code += fmt.Sprintf("%s := %s\n_ = %[1]s\n", c.value.Name, element)
	}
	if c.index != nil {
		code += fmt.Sprintf("%s := %s\n_ = %[1]s\n", c.index.Name, f.nth(c, k))
	}
	return code
}

func (f *file) nth(c counted, k string) string {
	if c.first == "" {
		return k
	}
	return fmt.Sprintf("%s(%s, %s, %s)", f.rt("Nth"), c.first, k, c.step)
}

// sharedLoop returns a thread's share of the loops of r. last is for the thread that
// has run the final iteration. Chunk sizes are evaluated outside the private variables.
func (f *file) sharedLoop(r *region, acts directive.Set, last string, outside, s scope) string {
	code := f.at(r.stmt.Pos())
	var loops []counted
	var counts []string
	for n, l := range r.loops {
		header, c := f.evaluate(l, n, s)
		code, loops, counts = code+header, append(loops, c), append(counts, c.count)
	}
	lo, hi, total := f.local("lo"), f.local("hi"), counts[0]
	if len(counts) > 1 {
		total = f.local("count")
		code += total + " := " + f.product(counts) + "\n"
	}
	opening, closing := f.schedule(r, acts, total, outside)
	code += opening + f.iterations(loops, s)
	if last != "" {
		code += fmt.Sprintf("if %s < %s && %[2]s == %[3]s {\n%s}\n", lo, hi, total, last)
	}
	return code + closing
}

// schedule returns the code around a thread's iterations, which sets lo and hi.
func (f *file) schedule(r *region, acts directive.Set, total string, s scope) (opening, closing string) {
	lo, hi, thread := f.local("lo"), f.local("hi"), s.thread
	deal := func(begin, end, size, member, members string) {
		chunks := f.local("chunks")
		opening += fmt.Sprintf("for %s := %s(%s, %s, %s, %s.%s(), %[6]s.%[8]s()); %[1]s.Next(); {\n%[9]s, %[10]s := %[1]s.Lo, %[1]s.Hi\n",
			chunks, f.rt("Deal"), begin, end, size, thread, member, members, lo, hi)
		closing += "}\n"
	}
	begin, end, assign := "0", total, ":="
	if acts.Has(directive.Distribute) {
		if c := r.Find(directive.DistSchedule); c != nil && c.Value != nil {
			deal(begin, end, f.integer(c.Value.Node, s), "TeamNum", "NumTeams")
		} else {
			opening += fmt.Sprintf("%s, %s := %s.Distribute(%s)\n", lo, hi, thread, total)
		}
		begin, end, assign = lo, hi, "="
	}
	switch c := r.Find(directive.Schedule); {
	case !acts.Has(directive.For):
	case c != nil && c.Value != nil:
		deal(begin, end, f.integer(c.Value.Node, s), "ThreadNum", "NumThreads")
	case c != nil && (c.Type == "dynamic" || c.Type == "guided"):
		deal(begin, end, "1", "ThreadNum", "NumThreads")
	default:
		opening += fmt.Sprintf("%s, %s %s %s.For(%s, %s)\n", lo, hi, assign, thread, begin, end)
	}
	return opening, closing
}

// iterations returns the loop over lo to hi. Collapsed loops go row by row, so that the
// innermost stays a plain loop, with no division in it.
func (f *file) iterations(loops []counted, s scope) string {
	lo, hi, k := f.local("lo"), f.local("hi"), f.local("k")
	inner, outer := loops[len(loops)-1], loops[:len(loops)-1]
	var code, closing string
	if len(outer) > 0 {
		next, row := f.local("next"), f.local("row")
		from, to := f.local("from"), f.local("to")
		code = fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; {\n%[4]s, %[5]s := %[6]s(%[1]s, %[3]s, %[7]s)\n%[8]s := %[1]s / %[7]s\n%[1]s += %[5]s - %[4]s\n_ = %[8]s\n",
			next, lo, hi, from, to, f.rt("Row"), inner.count, row)
		for n, c := range outer {
			var divisors string
			for _, below := range outer[n+1:] {
				divisors += "/" + below.count
			}
			if n > 0 {
				divisors += "%" + c.count
			}
			code, closing = code+f.variables(c, row+divisors, s)+"{\n", closing+"}\n"
		}
		lo, hi, closing = from, to, closing+"}\n"
	}
	for _, label := range inner.labels {
		if slices.ContainsFunc(exits(inner.body), func(s ast.Stmt) bool {
			jump, ok := s.(*ast.BranchStmt)
			return ok && jump.Label != nil && jump.Label.Name == label
		}) {
			code += label + ":\n"
		}
	}
	body := f.text(inner.body, s)
	// The plainest loop is the fastest. With <= its end could overflow.
	if inner.index != nil && inner.value == nil && inner.step == "1" && inner.test != token.LEQ && !f.assigns(inner.body, inner.index) {
		end := f.local("end")
		return code + f.at(inner.body.Lbrace)[1:] + fmt.Sprintf("for %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s; %[1]s++ %[5]s\n",
			inner.index.Name, end, f.nth(inner, lo), f.nth(inner, hi), body) + closing
	}
	return code + fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s++ {\n", k, lo, hi) + f.variables(inner, k, s) + f.at(inner.body.Lbrace) + body + "\n}\n" + closing
}

// assigns reports whether body may change a variable.
func (f *file) assigns(body *ast.BlockStmt, v *ast.Ident) (found bool) {
	ast.PreorderStack(body, nil, func(n ast.Node, stack []ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && f.Info.Uses[id] == f.Info.Defs[v] {
			found = found || f.changes(use{id, stack})
		}
		return true
	})
	return found
}
