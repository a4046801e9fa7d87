package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// Go evaluates a range loop's operand and a for loop's first value once. In a
// kernel, each thread evaluates them for itself, which is nearly always the
// same and costs no synchronisation. If it may not be the same, the first thread
// evaluates the headers and leaves the results in the kernel's parameters.

// evaluatedOnce returns the parts of a loop's header that Go evaluates only once.
func (l *loop) evaluatedOnce() []ast.Expr {
	if l.isConstant && l.value == nil || l.dependent {
		return nil
	}
	return slices.DeleteFunc([]ast.Expr{l.first, l.over}, func(e ast.Expr) bool { return e == nil })
}

// sharedLoopsIn returns the regions in the kernel r, itself included, that divide or transform loops.
func (f *file) sharedLoopsIn(r *region) []*region {
	return slices.DeleteFunc(slices.Clone(f.regions), func(inner *region) bool {
		return !r.contains(inner.Pos) || inner.loops == nil || !inner.effective.Has(directive.Distribute|directive.For|directive.Transforms)
	})
}

// markUnrepeatable notes the loops of the kernel whose headers must not be evaluated again.
func (sc *captureFinder) markUnrepeatable() {
	usesAssigned := func(e ast.Expr) bool {
		return slices.ContainsFunc(sc.kernel.plan.captures, func(c *capture) bool {
			return c.mode == byValue && c.assigned.IsValid() && c.kind() == "" &&
				slices.ContainsFunc(c.uses, func(u use) bool { return e.Pos() <= u.expr.Pos() && u.expr.Pos() < e.End() })
		})
	}
	for _, r := range sc.sharedLoopsIn(sc.kernel) {
		for _, l := range r.loops {
			for _, e := range l.evaluatedOnce() {
				l.unrepeatable = l.unrepeatable || slices.Contains(sc.analysis.Unrepeatable, e) || usesAssigned(e)
			}
		}
	}
}

// evaluatesHeadersOnce reports whether one thread of the kernel r evaluates the
// headers of its loops for all.
func (f *file) evaluatesHeadersOnce(r *region) bool {
	loops := f.launchRegion(r).loops
	return slices.ContainsFunc(loops, func(l *loop) bool { return l.unrepeatable }) && !slices.ContainsFunc(loops, func(l *loop) bool {
		return slices.ContainsFunc(f.headerResults(l, 0), func(v headerResult) bool { return !f.canSpell(v.typ, r.scopePos) })
	})
}

// A headerResult is a value that the header of a loop yields.
type headerResult struct {
	name string // of the parameter that keeps it
	typ  types.Type
	in   func(*countedLoop) *string
}

// headerResults returns the results of loop n of a nest that depend on the data.
func (f *file) headerResults(l *loop, n int) []headerResult {
	if l.dependent {
		return nil
	}
	name := func(word string) string { return f.local(fmt.Sprint("kept_", word, n)) }
	list := []headerResult{{name("count"), types.Typ[types.Int], func(c *countedLoop) *string { return &c.count }}}
	switch {
	case l.first != nil:
		list = append(list, headerResult{name("first"), f.typeOf(l.index), func(c *countedLoop) *string { return &c.first }},
			headerResult{name("step"), types.Typ[types.Int], func(c *countedLoop) *string { return &c.step }})
	case l.value != nil:
		t := f.typeOf(l.over)
		if !is[*types.Array](t) {
			t = types.NewSlice(elementOf(t))
		}
		list = append(list, headerResult{name("over"), t, func(c *countedLoop) *string { return &c.over }})
	}
	return list
}

// headerParameters returns the parameters that keep the results of the headers of
// the kernel r.
func (f *file) headerParameters(r *region) (list []extraParameter) {
	if !f.evaluatesHeadersOnce(r) {
		return nil
	}
	list = append(list, extraParameter{name: f.local("kept"), typ: f.spell(types.Typ[types.Bool], r.scopePos)})
	for n, l := range f.launchRegion(r).loops {
		for _, v := range f.headerResults(l, n) {
			list = append(list, extraParameter{name: v.name, typ: f.spell(v.typ, r.scopePos)})
		}
	}
	return list
}

// threadHeaders is headers for loops whose headers every thread reaches.
func (f *file) threadHeaders(r *region, s scope) (string, []countedLoop) {
	f.checkRepeatable(r)
	once := s.kernel != nil && s.launchRegion == r && f.evaluatesHeadersOnce(s.kernel)
	if s.kernel == nil && r.effective.Has(directive.For) && slices.ContainsFunc(r.loops, func(l *loop) bool { return f.rangesOverCopy(r, l) }) {
		if r.enclosing(directive.Parallel) != nil {
			code, loops := f.starterHeaders(r, s)
			return code + s.thread + ".Barrier()\n", loops // No thread may change the array before all have copied it.
		}
		f.warnOfUncopiedArrays(r)
	}
	code, loops := f.headers(r, s, func(*loop) bool { return once })
	if !once {
		if i := slices.IndexFunc(r.loops, func(l *loop) bool { return l.unrepeatable }); i >= 0 {
			e := r.loops[i].evaluatedOnce()[0]
			f.warnf(e.Pos(), "every thread evaluates %s for itself, and may get another result; assign it to a variable first", types.ExprString(e))
		}
		return code, loops
	}
	params := f.local("params")
	var after string
	for n := range loops {
		c := &loops[n]
		if c.first != "" && c.loop.first == nil { // It is a zero that gives the index its type.
			code += "_ = " + c.first + "\n"
			after += "var " + c.first + " " + f.spell(f.typeOf(c.index), r.scopePos) + "\n"
		}
		for _, v := range f.headerResults(c.loop, n) {
			kept, result := params+"."+v.name, v.in(c)
			if is[*types.Array](v.typ) { // As in Go, the loop goes over a copy.
				code += fmt.Sprintf("%s(%s[:], %s)\n", f.rt("Copy"), kept, *result)
				kept += "[:]"
			} else {
				code += kept + " = " + *result + "\n"
			}
			after += fmt.Sprintf("%s := %s\n_ = %[1]s\n", v.name, kept)
			*result = v.name
		}
	}
	return f.atLine(r.Pos) + fmt.Sprintf("%s(%q, func() {\nif !%s.%s {%s%[3]s.%[4]s = 0 == 0\n}\n})\n",
		f.rt("Critical"), "the loop of "+f.kernelName(s.kernel), params, f.local("kept"), code) + after, loops
}

// rangesOverCopy reports whether a loop of r may change the array that it ranges
// over, and so must go over a copy, as in Go.
func (f *file) rangesOverCopy(r *region, l *loop) bool {
	if l.value == nil || !is[*types.Array](f.typeOf(l.over)) || !f.canSpell(f.typeOf(l.over).Underlying(), r.scopePos) {
		return false
	}
	k, isVariable := f.keyOf(l.over)
	return l.unrepeatable || r.enclosing(directive.Target) == nil && (!isVariable || k.path != "" || f.hasOtherNames(k.variable, r))
}

// warnOfUncopiedArrays warns if an orphaned loop may change, under another name,
// an array that it ranges over. A GPU's threads may have no room for copies of it.
func (f *file) warnOfUncopiedArrays(r *region) {
	for _, l := range r.loops {
		if !f.rangesOverCopy(r, l) {
			continue
		}
		for n := range ast.Preorder(l.body) {
			for _, target := range targetsOf(n) {
				e, _ := ast.Unparen(target).(*ast.IndexExpr)
				if e != nil && !is[*types.Array](f.typeOf(e.X)) && types.Identical(f.typeOf(e), elementOf(f.typeOf(l.over))) {
					f.warnf(l.over.Pos(), "unlike Go, this loop does not range over a copy of %s, which %s may refer to; range over %[1]s[:], or over a copy",
						types.ExprString(l.over), types.ExprString(e.X))
					return
				}
			}
		}
	}
}

// starterHeaders is headers for loops whose headers one thread evaluates before it
// starts the others.
func (f *file) starterHeaders(r *region, s scope) (string, []countedLoop) {
	needsCopy := func(l *loop) bool { return f.rangesOverCopy(r, l) }
	code, loops := f.headers(r, s, needsCopy)
	for _, c := range loops {
		if needsCopy(c.loop) {
			copied := f.local(c.over + "_copy")
			code += fmt.Sprintf("var %s %s\n%s(%[1]s[:], %[4]s)\n%[4]s = %[1]s[:]\n", copied, f.spell(f.typeOf(c.loop.over).Underlying(), r.scopePos), f.rt("Copy"), c.over)
		}
	}
	return code, loops
}
