package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A scan is a loop with inscan reductions. Its scan directive divides the body into
// an input phase, which updates the variables, and a scan phase, which reads them.
//
// The loop runs in two passes. The first has the input phase and whatever that may
// need, and the second has the statements that need the variables' true values.
// This file checks a scan, scanupdate.go checks its input phase, scanpass.go assigns
// the statements to the passes, and scancode.go writes the code.
type scan struct {
	*file
	region    *region
	body      *ast.BlockStmt
	variables []scanVariable
	inclusive bool
	split     int // the index of the first statement after the directive

	late    []bool    // for each statement, whether the second pass runs it
	carried []carried // the variables that the second pass takes over from the first
	serial  bool      // the loop cannot be divided into passes, so one thread runs it
}

// A scanVariable is an item of an inscan reduction.
type scanVariable struct {
	key
	item     *directive.Item
	operator string
}

// phases returns the statements of the input phase and of the scan phase.
func (sc *scan) phases() (input, output []ast.Stmt) {
	if sc.inclusive {
		return sc.body.List[:sc.split], sc.body.List[sc.split:]
	}
	return sc.body.List[sc.split:], sc.body.List[:sc.split]
}

func isInScan(c *directive.Clause) bool {
	return c.Kind == directive.Reduction && c.Type == directive.InScan
}

// readScans checks the file's scan directives and inscan reductions against each other.
func (f *file) readScans() {
	for _, r := range f.regions {
		f.current = r.Pos
		if p := r.parent; r.Constructs == directive.Scan {
			switch {
			case p != nil && (p.incomplete || p.Constructs.Has(directive.Loops|directive.Transforms) && p.loops == nil):
			case p != nil && p.Constructs.Has(directive.Transforms):
				f.errorf(r.Pos, `"scan" cannot stand in the loop of %q`, p.Constructs)
			case p == nil || !slices.ContainsFunc(p.Clauses, isInScan):
				f.errorf(r.Pos, `"scan" must stand in a loop whose directive has reduction(inscan, ...)`)
			case !slices.Contains(f.standAlone[p.innermost().body], r):
				f.errorf(r.Pos, `"scan" must stand directly in the body of its loop, and not in a statement there`)
			}
		} else if r.loops != nil && !r.incomplete && slices.ContainsFunc(r.Clauses, isInScan) {
			r.scan = f.readScan(r)
		}
	}
}

// readScan returns the scan of the loop r, or nil after an error or if the loop is not divided among threads.
func (f *file) readScan(r *region) *scan {
	sc := &scan{file: f, region: r, body: r.innermost().body}
	for c, item := range items(r.Directive, directive.Reduction) {
		if k, _ := f.clauseKey(c, item); isInScan(c) {
			sc.variables = append(sc.variables, scanVariable{k, item, c.Operator.Text})
		}
	}
	markers := slices.DeleteFunc(slices.Clone(f.regions), func(m *region) bool { return m.parent != r || m.Constructs != directive.Scan })
	switch {
	case slices.ContainsFunc(f.standAlone[sc.body], func(m *region) bool { return m.Constructs == directive.Scan && m.parent != r }): // readScans reports it.
	case len(markers) == 0:
		f.errorf(sc.variables[0].item.Pos, "reduction(inscan) needs a scan directive in the loop's body: scan inclusive(%s) after the statements that update it, or scan exclusive(%[1]s) before them",
			sc.variables[0].item.Text)
	case len(markers) > 1:
		f.errorf(markers[1].Pos, "a loop can have only one scan directive; list all its variables in the first")
	case r.effective.Has(directive.Distribute) && !r.effective.Has(directive.Teams):
		f.errorf(r.Pos, `a scan across teams needs the one directive "teams distribute parallel for", not %q`, r.Constructs)
	case markers[0].incomplete || !slices.Contains(f.standAlone[sc.body], markers[0]) || !sc.readMarker(markers[0]):
	case sc.checkPhases() && r.effective.Has(directive.For):
		sc.planPasses()
		return sc
	}
	return nil
}

// readMarker reads the scan directive, and reports whether it names exactly the variables of the reductions.
func (sc *scan) readMarker(marker *region) bool {
	ok, clause := true, marker.Clauses[0]
	sc.inclusive = clause.Kind == directive.Inclusive
	for sc.split < len(sc.body.List) && sc.body.List[sc.split].Pos() < marker.Pos {
		sc.split++
	}
	matches := func(v scanVariable, item *directive.Item) bool {
		k, _ := sc.keyOf(sc.operand(item).base)
		return k == v.key
	}
	for _, item := range clause.Items {
		if !slices.ContainsFunc(sc.variables, func(v scanVariable) bool { return matches(v, item) }) {
			sc.errorf(item.Pos, "%s is not a variable of the loop's reduction(inscan, ...)", item.Text)
			ok = false
		}
	}
	for _, v := range sc.variables {
		if ok && !slices.ContainsFunc(clause.Items, func(item *directive.Item) bool { return matches(v, item) }) {
			sc.errorf(clause.Pos, "%s must also list %s, which has an inscan reduction", clause.Kind, v.item.Text)
			ok = false
		}
	}
	return ok
}

// usesIn returns the places in s that name the variable k, or a part of it.
func (f *file) usesIn(s ast.Node, k key) (list []use) {
	ast.PreorderStack(s, nil, func(n ast.Node, stack []ast.Node) bool {
		e, _ := n.(ast.Expr)
		_, isParen := n.(*ast.ParenExpr)
		if other, ok := f.keyOf(e); ok && !isParen && other == k {
			list = append(list, use{e, slices.Clone(stack)})
			return false
		}
		return f.Info.Types[e].Value == nil // A constant, such as len of an array, uses no variable.
	})
	return list
}

// runSerially warns that the scan cannot be divided into passes, for a reason that arises at pos.
func (sc *scan) runSerially(pos token.Pos, format string, args ...any) {
	if !sc.serial && sc.region.effective.Has(directive.For) {
		sc.warnf(pos, "this scan runs in one thread, because "+format, args...)
	}
	sc.serial = true
}

// needsOneTeam reports whether the loop must not be divided among a GPU's teams. They take its tiles in
// no fixed order, so a reduction beside the scan would not repeat unless it is exact in any order.
// A team that starts late would also evaluate the loop's header after others have changed the variables.
func (sc *scan) needsOneTeam() bool {
	for _, l := range sc.region.loops {
		for _, e := range l.header() {
			if slices.ContainsFunc(sc.variables, func(v scanVariable) bool { return sc.usesIn(e, v.key) != nil }) {
				return true
			}
		}
	}
	for c, item := range items(sc.region.Directive, directive.Reduction) {
		t := sc.typeOf(sc.operand(item).base)
		for elementOf(t) != nil {
			t = elementOf(t)
		}
		isExact := isBasic(t, types.IsInteger|types.IsBoolean) || c.Operator.Text == "min" || c.Operator.Text == "max"
		if !isInScan(c) && (!isExact || sc.isDeclared(c.Operator.Text, t) || sc.isDeclared(c.Operator.Text, sc.typeOf(item.Expr.Node))) {
			return true
		}
	}
	return sc.serial
}

const adviceForAppend = "to collect elements in parallel, count them in n with reduction(inscan, +: n), and store each at index n-1 after scan inclusive(n)"

// growsSliceAt reports whether pos lies in the x of a statement x = append(x, ...).
func (t *translator) growsSliceAt(pos token.Pos) (found bool) {
	for _, f := range t.files {
		ast.Inspect(f.syntax, func(n ast.Node) bool {
			s, _ := n.(ast.Stmt)
			target, source, _ := splitAssignment(s)
			if call, ok := source.(*ast.CallExpr); ok && target.Pos() <= pos && pos < target.End() {
				found = f.callee(call) == types.Universe.Lookup("append") && sameExpr(call.Args[0], target)
			}
			return n != nil && n.Pos() <= pos && pos < n.End()
		})
	}
	return found
}
