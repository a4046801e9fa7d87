package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/certain"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// stepText returns the code for a loop's signed step, as an int.
func (f *file) stepText(l *loop, s scope) string {
	step := "1"
	if l.step != nil {
		step = "(" + f.keepLine(l.step) + f.integer(l.step, s) + ")"
	}
	if l.down {
		return "-" + step
	}
	return step
}

// tripCount returns the code for a loop's trip count. It takes the first value,
// the bound and the step from c where c has them, and otherwise from the loop's
// own expressions.
func (f *file) tripCount(c countedLoop, s scope) string {
	l := c.loop
	switch {
	case l.isConstant:
		return strconv.FormatInt(l.length, 10)
	case l.over != nil && elementOf(f.typeOf(l.over)) != nil:
		return f.keepLine(l.over) + f.length(l.over, s)
	case l.over != nil:
		return f.rt("Times") + "(" + f.moved(l.over, s) + ")"
	}
	return f.rt("Count") + "(" + f.countArguments(c, s) + ")"
}

// countArguments returns the arguments of omprt.Count for a three-clause loop.
func (f *file) countArguments(c countedLoop, s scope) string {
	l := c.loop
	if c.first == "" {
		c.first, c.step = f.keepLine(l.first)+f.typed(l.first, s), f.stepText(l, s)
	}
	if c.bound == "" {
		c.bound = f.moved(l.bound, s)
	}
	test := map[token.Token]string{token.LSS: "Less", token.LEQ: "LessEqual", token.GTR: "Greater", token.GEQ: "GreaterEqual"}[l.test]
	return strings.Join([]string{c.first, f.rt(test), c.bound, c.step}, ", ")
}

// withoutOuterVariables returns a scope in which the header of l can be evaluated
// before the loops around it have declared their variables.
func (f *file) withoutOuterVariables(l *loop, s scope) scope {
	for _, e := range l.unevaluated {
		if value := f.Info.Types[e].Value; value != nil {
			s.replacements = withReplacement(s.replacements, e, fmt.Sprintf("%s(%v)", f.spell(f.typeOf(e), e.Pos()), value))
		}
	}
	return s
}

func (f *file) product(counts []string) string {
	if len(counts) == 1 {
		return counts[0]
	}
	return f.rt("Product") + "(" + strings.Join(counts, ", ") + ")"
}

// A countedLoop is a loop whose header has been evaluated into variables. Its
// strings are the code for those values.
type countedLoop struct {
	*loop
	first, step, count string // first is "" for an int that counts from 0
	bound              string // "" unless the header has saved the bound in a variable
	over               string // the slice that the loop ranges over, if the header has saved it in a variable

	// These are for a loop that is not in the source.
	declare func(k string) string // returns its declarations for iteration k
	joined  *dependentLoops       // the loops whose iterations it goes through
	levels  *levelWriter          // what it has in place of the body
}

// evaluateHeader returns the statements that evaluate the header of loop n of a
// nest once. As in Go, it evaluates nothing that may panic or have a side effect
// unless the loops outer iterate, and the step only if the loop itself does.
// If savesOperand is set, the elements that a range loop
// reads are always put into a variable.
func (f *file) evaluateHeader(l *loop, n int, outer []countedLoop, savesOperand bool, s scope) (string, countedLoop) {
	name := func(word string) string { return f.local(word + strconv.Itoa(n)) }
	s = f.withoutOuterVariables(l, s)
	c := countedLoop{loop: l, step: "1", count: name("count")}
	at, intType := l.body.Lbrace-1, types.Typ[types.Int]
	isGuarded := len(outer) > 0 && !f.hasHarmlessHeader(l)
	var declarations, code string
	// define sets a variable that outlasts the header. Under a guard, it is declared before the guard.
	define := func(variable string, t types.Type, value string) {
		switch {
		case !isGuarded:
			code += variable + " := " + value + "\n"
			return
		case types.Identical(t, intType):
			declarations += variable + " := 0\n"
		default:
			declarations += "var " + variable + " " + f.spell(t, at) + "\n"
		}
		code += variable + " = " + value + "\n"
	}
	var count string
	_, isVariable := f.keyOf(l.over)
	switch {
	case l.first != nil:
		c.first, c.step = name("first"), f.stepText(l, s)
		define(c.first, f.typeOf(l.index), f.moved(l.first, s))
		if l.step == nil || f.Info.Types[l.step].Value != nil {
			break
		}
		step := c.step
		c.step = name("step")
		if f.isHarmless(l.step) && f.isHarmless(l.bound) {
			define(c.step, intType, step)
			break
		}
		c.bound = name("bound")
		define(c.step, intType, "0")
		code += fmt.Sprintf("%[1]s := %[2]s\n%[1]s = %[3]s\nif %[2]s %[4]s %[1]s {\n%[5]s = %[6]s\n}\n", c.bound, c.first, f.moved(l.bound, s), l.test, c.step, step)
	case l.isConstant && l.unevaluated == nil:
		declarations += f.mention(l.over, s)
	case l.isConstant:
	case l.value != nil && (savesOperand || !isVariable || !f.isRedirected(l.over, s)):
		c.over = name("over")
		define(c.over, types.NewSlice(elementOf(f.typeOf(l.over))), f.keepLine(l.over)+f.asSlice(l.over, s))
		count = f.rt("Len") + "(" + c.over + ")"
	case l.index != nil && !types.Identical(f.typeOf(l.index), intType):
		c.first = name("first")
		declarations += "var " + c.first + " " + f.spell(f.typeOf(l.index), at) + "\n"
	case l.value == nil && is[*types.Pointer](f.typeOf(l.over)): // The operand has a call, whose result may be nil.
		if n, ok := certain.ArrayLen(f.typeOf(l.over)); ok {
			code += "_ = " + f.moved(l.over, s) + "\n"
			count = strconv.FormatInt(n, 10)
		}
	}
	if count == "" {
		count = f.tripCount(c, s)
	}
	define(c.count, intType, count)
	if !isGuarded {
		return declarations + code, c
	}
	var tests []string
	for _, o := range outer {
		tests = append(tests, o.count+" > 0")
	}
	return declarations + "if " + strings.Join(tests, " && ") + " {" + f.atLine(l.body.Lbrace) + code + "}\n", c
}

// mention returns a statement that does nothing, and names a range loop's operand
// or bound that is not evaluated. This may be the only use of a variable.
func (f *file) mention(e ast.Expr, s scope) string {
	if f.Info.Types[e].Value != nil {
		return "_ = " + f.text(e, s) + "\n"
	}
	return "if 0 != 0 {\nfor range " + f.text(e, s) + " {\n}\n}\n"
}

// enterIteration returns the declarations for iteration number k of a loop, and the
// braces that close the blocks which they open.
func (f *file) enterIteration(c countedLoop, k string, outside, s scope) (code, closing string) {
	switch {
	case c.joined != nil:
		return c.joined.enterIteration(k)
	case c.declare != nil:
		return c.declare(k) + "{\n", "}\n"
	}
	return f.mentionOuterVariables(c.loop, s) + f.declareLoopVariables(c, k, outside) + "{\n", "}\n"
}

// mentionOuterVariables mentions what withoutOuterVariables has left out of a header.
func (f *file) mentionOuterVariables(l *loop, s scope) (code string) {
	for _, e := range l.unevaluated {
		code += f.mention(e, s)
	}
	return code
}

// iteration returns the code for iteration number k of the innermost loop that threads divide.
func (f *file) iteration(c countedLoop, k string, outside, s scope) string {
	if c.levels == nil {
		return f.mentionOuterVariables(c.loop, s) + f.declareLoopVariables(c, k, outside) + f.atLine(c.body.Lbrace) + f.text(c.body, s) + "\n"
	}
	variables, closing := f.enterIteration(c, k, outside, s)
	return variables + c.levels.body(s) + closing
}

// declareLoopVariables returns the declarations of a loop's variables for
// iteration number k.
func (f *file) declareLoopVariables(c countedLoop, k string, s scope) (code string) {
	// The value is declared first, because the index may shadow a name that the
	// value needs.
	if c.value != nil {
		element := c.over + "[" + k + "]"
		if c.over == "" {
			element = f.element(c.loop.over, k, s)
		}
		if f.style == Overlay { // The -check instrumentation reports the line of each read.
			element = fmt.Sprintf("/*line :%d:1*/", f.Fset.Position(c.value.Pos()).Line) + element
		}
		code += fmt.Sprintf("%s := %s\n_ = %[1]s\n", c.value.Name, element)
	}
	if c.index != nil {
		code += fmt.Sprintf("%s := %s\n_ = %[1]s\n", c.index.Name, f.nth(c, k))
	}
	return code
}

// nth returns the code for the value of the loop's index in iteration number k.
func (f *file) nth(c countedLoop, k string) string {
	if c.first == "" {
		return k
	}
	return fmt.Sprintf("%s(%s, %s, %s)", f.rt("Nth"), c.first, k, c.step)
}

// headers returns the statements that evaluate the headers of r's loops. See
// evaluateHeader for savesOperand.
func (f *file) headers(r *region, s scope, savesOperand func(*loop) bool) (code string, loops []countedLoop) {
	code = f.atLine(r.stmt.Pos())
	for n, l := range r.loops {
		if l.dependent {
			loops = append(loops, countedLoop{loop: l})
			continue
		}
		header, c := f.evaluateHeader(l, n, loops, savesOperand(l), s)
		code += header
		loops = append(loops, c)
	}
	return code, loops
}

// checkRepeatable checks loop headers that each thread evaluates for itself. A
// bound may come from a call, as in OpenMP. A slice to range over may not,
// since each thread could get a different one, and nothing may come from a
// channel.
func (f *file) checkRepeatable(r *region) {
	for _, l := range r.loops {
		for _, e := range l.header() {
			for n := range ast.Preorder(e) {
				call, _ := n.(*ast.CallExpr)
				receive, _ := n.(*ast.UnaryExpr)
				if call != nil {
					_, isBuiltin := f.callee(call).(*types.Builtin)
					if isBuiltin || f.Info.Types[call.Fun].IsType() || e != l.over || elementOf(f.typeOf(e)) == nil || elementOf(f.typeOf(call)) == nil {
						continue
					}
				} else if receive == nil || receive.Op != token.ARROW {
					continue
				}
				f.errorf(n.Pos(), "every thread would evaluate %s for itself; assign it to a variable first", types.ExprString(n.(ast.Expr)))
			}
		}
	}
}

// sharedLoop returns the code that runs one thread's share of the loops of r.
// The thread that ran the final iteration then runs the code p.last. The scope
// outside is that of p without the private variables.
func (f *file) sharedLoop(r *region, loops []countedLoop, effective directive.Set, p privatisation, outside scope) (code string) {
	last, s := p.last, p.scope
	if r.hasDependentLoops() {
		code, loops = f.joinDependentLoops(loops, outside, s)
	} else if r.isTransformed() {
		code, loops = f.dividedLevels(r, loops, outside)
	}
	var counts []string
	for _, c := range loops {
		counts = append(counts, c.count)
	}
	lo, hi, total := f.local("lo"), f.local("hi"), counts[0]
	mayEndEmpty := last != "" && r.rest != nil
	if len(counts) > 1 || mayEndEmpty {
		total = f.local("count")
		code += total + " := " + f.product(counts) + "\n"
	}
	if mayEndEmpty {
		code += f.skipEmptyIterations(r, loops, total, outside, s)
	}
	if r.scan != nil {
		return code + r.scan.loop(loops, total, p, outside)
	}
	// A host loop must divide its iterations as its Go form does, which the kernel runtime does only without a schedule.
	isHandedOver := f.style == Device && r.loopPlan.openSchedule && !(s.inHostLoop && r.Find(directive.Schedule) != nil)
	s, inStrips := f.pollSharedLoop(r, s)
	before, after, s := f.cancellable(r, isHandedOver, s)
	code += before
	if isHandedOver {
		return code + f.deviceLoop(r, loops, effective, total, last, inStrips, outside, s) + after
	}
	opening, closing := f.schedule(r, effective, total, outside)
	if inStrips {
		start, end := f.strips(s)
		opening, closing = opening+start, end+closing
	}
	code += opening + f.iterations(loops, r.loopPlan, outside, s)
	if last != "" {
		code += fmt.Sprintf("if %s < %s && %[2]s == %[3]s {\n%s}\n", lo, hi, total, last)
	}
	return code + closing + after
}

// schedule returns the code that goes before and after a thread's iterations.
// It sets lo and hi to each range of iterations that the thread gets.
func (f *file) schedule(r *region, effective directive.Set, total string, s scope) (opening, closing string) {
	lo, hi, thread := f.local("lo"), f.local("hi"), s.thread
	deal := func(begin, end, size, member, members string) {
		chunks := f.local("chunks")
		opening += fmt.Sprintf("for %s := %s(%s, %s, %s, %s.%s(), %[6]s.%[8]s()); %[1]s.Next(); {\n%[9]s, %[10]s := %[1]s.Lo, %[1]s.Hi\n",
			chunks, f.rt("Deal"), begin, end, size, thread, member, members, lo, hi)
		closing += "}\n"
	}
	begin, end, assign := "0", total, ":="
	if effective.Has(directive.Distribute) {
		if c := r.Find(directive.DistSchedule); c != nil && c.Value != nil {
			deal(begin, end, f.integer(c.Value.Node, s), "TeamNum", "NumTeams")
		} else {
			opening += fmt.Sprintf("%s, %s := %s.Distribute(%s)\n", lo, hi, thread, total)
		}
		begin, end, assign = lo, hi, "="
	}
	switch c := r.Find(directive.Schedule); {
	case !effective.Has(directive.For):
	case c != nil && c.Value != nil:
		deal(begin, end, f.integer(c.Value.Node, s), "ThreadNum", "NumThreads")
	case c != nil && (c.Type == "dynamic" || c.Type == "guided"):
		deal(begin, end, "1", "ThreadNum", "NumThreads")
	default:
		opening += fmt.Sprintf("%s, %s %s %s.For(%s, %s)\n", lo, hi, assign, thread, begin, end)
	}
	return opening, closing
}

// iterations returns the loop over the iterations from lo to hi. Collapsed
// loops run row by row, where a row is one run of the innermost loop, so that
// the innermost loop needs no division.
func (f *file) iterations(loops []countedLoop, plan loopPlan, outside, s scope) string {
	lo, hi, k := f.local("lo"), f.local("hi"), f.local("k")
	inner, outer := loops[len(loops)-1], loops[:len(loops)-1]
	var code, closing string
	next, from, to := f.local("next"), f.local("from"), f.local("to")
	if inner.joined != nil {
		variables, braces := inner.joined.enterRun(next, hi, from, to)
		code = fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; {\n%[4]s%[1]s += %[6]s - %[5]s\n", next, lo, hi, variables, from, to)
		closing = braces + "}\n"
		inner, lo, hi = inner.joined.column, from, to
	} else if len(outer) > 0 {
		row := f.local("row")
		code = fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; {\n%[4]s, %[5]s := %[6]s(%[1]s, %[3]s, %[7]s)\n%[8]s := %[1]s / %[7]s\n%[1]s += %[5]s - %[4]s\n_ = %[8]s\n",
			next, lo, hi, from, to, f.rt("Row"), inner.count, row)
		variables, braces := f.outerVariables(outer, row, outside, s)
		code += variables
		closing = braces + "}\n"
		lo, hi = from, to
	}
	var labels string
	for _, label := range inner.labels {
		if inner.levels == nil && slices.ContainsFunc(exits(inner.body), func(s ast.Stmt) bool {
			jump, ok := s.(*ast.BranchStmt)
			return ok && jump.Label != nil && jump.Label.Name == label
		}) {
			labels += label + ":\n"
		}
	}
	if plan.countsWithIndex {
		return code + f.mentionOuterVariables(inner.loop, s) + f.plainLoop(inner.loop, plan, f.nth(inner, lo), f.nth(inner, hi), labels, s) + closing
	}
	return code + labels + fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s++ {\n", k, lo, hi) + f.iteration(inner, k, outside, s) + "}\n" + closing
}

// outerVariables declares the variables of the outer loops of a collapsed nest,
// for the given row. Each loop opens a block, and closing has the braces that
// close them.
func (f *file) outerVariables(outer []countedLoop, row string, outside, s scope) (code, closing string) {
	for n, c := range outer {
		var divisors string
		for _, below := range outer[n+1:] {
			divisors += "/" + below.count
		}
		if n > 0 {
			divisors += "%" + c.count
		}
		variables, braces := f.enterIteration(c, row+divisors, outside, s)
		code, closing = code+variables, closing+braces
	}
	return code, closing
}

// assigns reports whether s may change a variable.
func (f *file) assigns(s ast.Stmt, variable key) (found bool) {
	ast.PreorderStack(s, nil, func(n ast.Node, stack []ast.Node) bool {
		if e, ok := n.(ast.Expr); ok {
			k, isKey := f.keyOf(e)
			found = found || isKey && k == variable && f.changes(use{e, stack})
		}
		return true
	})
	return found
}
