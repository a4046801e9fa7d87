package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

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

// tripCount returns code for a loop's trip count, from the variables first and step
// or, where those are "", from the loop's own expressions.
func (f *file) tripCount(l *loop, first, step string, s scope) string {
	switch {
	case l.over != nil && elementOf(f.typeOf(l.over)) != nil:
		return f.keepLine(l.over) + f.length(l.over, s)
	case l.over != nil:
		return f.rt("Times") + "(" + f.moved(l.over, s) + ")"
	case first == "":
		first, step = f.moved(l.first, s), f.stepText(l, s)
		if types.Identical(f.typeOf(l.index), types.Typ[types.Int]) {
			first = f.rt("Index") + "(" + first + ")" // Else a bound of 1e6 would make both a float64.
		}
	}
	test := map[token.Token]string{token.LSS: "Less", token.LEQ: "LessEqual", token.GTR: "Greater", token.GEQ: "GreaterEqual"}[l.test]
	return fmt.Sprintf("%s(%s, %s, %s, %s)", f.rt("Count"), first, f.rt(test), f.moved(l.bound, s), step)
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
		code = c.first + " := " + f.moved(l.first, s) + "\n"
		c.step = f.stepText(l, s)
		if l.step != nil && f.Info.Types[l.step].Value == nil {
			code, c.step = code+name("step")+" := "+c.step+"\n", name("step")
		}
	case l.value != nil && (!isVariable || f.viewOf(l.over, s) == ""):
		c.over = name("over")
		return fmt.Sprintf("%s := %s\n%s := %s(%[1]s)\n", c.over, f.keepLine(l.over)+f.asSlice(l.over, s), c.count, f.rt("Len")), c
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
		if f.style == Overlay { // The checker names the line of a read.
			element = fmt.Sprintf("/*line :%d:1*/", f.Fset.Position(c.value.Pos()).Line) + element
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

// headers returns the statements that evaluate the headers of r's loops.
func (f *file) headers(r *region, s scope) (code string, loops []counted) {
	code = f.at(r.stmt.Pos())
	for n, l := range r.loops {
		header, c := f.evaluate(l, n, s)
		code, loops = code+header, append(loops, c)
	}
	return code, loops
}

// checkRepeatable checks loop headers that each thread evaluates for itself. A number may
// come from a call, as in OpenMP. Threads must not each divide a different slice.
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

// sharedLoop returns a thread's share of the loops of r. last is for the thread that
// has run the final iteration. outside is the scope without the private variables.
func (f *file) sharedLoop(r *region, loops []counted, acts directive.Set, last string, outside, s scope) (code string) {
	var counts []string
	for _, c := range loops {
		counts = append(counts, c.count)
	}
	lo, hi, total := f.local("lo"), f.local("hi"), counts[0]
	if len(counts) > 1 {
		total = f.local("count")
		code += total + " := " + f.product(counts) + "\n"
	}
	if f.style == Device && leavesScheduleOpen(r) {
		return code + f.deviceLoop(r, loops, acts, total, last, outside, s)
	}
	opening, closing := f.schedule(r, acts, total, outside)
	code += opening + f.iterations(loops, outside, s)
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
func (f *file) iterations(loops []counted, outside, s scope) string {
	lo, hi, k := f.local("lo"), f.local("hi"), f.local("k")
	inner, outer := loops[len(loops)-1], loops[:len(loops)-1]
	var code, closing string
	if len(outer) > 0 {
		next, row := f.local("next"), f.local("row")
		from, to := f.local("from"), f.local("to")
		code = fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; {\n%[4]s, %[5]s := %[6]s(%[1]s, %[3]s, %[7]s)\n%[8]s := %[1]s / %[7]s\n%[1]s += %[5]s - %[4]s\n_ = %[8]s\n",
			next, lo, hi, from, to, f.rt("Row"), inner.count, row)
		variables, braces := f.outerVariables(outer, row, outside)
		code, closing = code+variables, braces
		lo, hi, closing = from, to, closing+"}\n"
	}
	var labels string
	for _, label := range inner.labels {
		if slices.ContainsFunc(exits(inner.body), func(s ast.Stmt) bool {
			jump, ok := s.(*ast.BranchStmt)
			return ok && jump.Label != nil && jump.Label.Name == label
		}) {
			labels += label + ":\n"
		}
	}
	// The plainest loop is the fastest. With <= its end could overflow.
	if inner.index != nil && inner.value == nil && inner.step == "1" && inner.test != token.LEQ &&
		!f.assigns(inner.body, key{variable: f.Info.Defs[inner.index].(*types.Var)}) {
		return code + f.plainLoop(inner.loop, f.nth(inner, lo), f.nth(inner, hi), labels, s) + closing
	}
	return code + labels + fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s++ {\n", k, lo, hi) + f.variables(inner, k, outside) +
		f.at(inner.body.Lbrace) + f.text(inner.body, s) + "\n}\n" + closing
}

// outerVariables declares the variables of all but the innermost of collapsed loops, for one
// row of that. Each opens a block.
func (f *file) outerVariables(outer []counted, row string, s scope) (code, closing string) {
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
