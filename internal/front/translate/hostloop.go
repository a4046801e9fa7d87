package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A host loop is a directive outside any target region that both starts threads and
// divides a loop among them. Its Go form is a closure, like that of any region on
// the host. Native code cannot read a closure, so the launch also gets a struct of
// parameters, and the kernel compiler a second version of the body which takes that.
//
//	type loopParams struct{ ... }
//	omprt.Check(omprt.HostLoop(&site, "name", count, loopParams{ ... }, func(thread *target.Thread) { ... }, clauses...))

// A hostLoop is the parameters of such a loop.
type hostLoop struct {
	*file
	region *region
	inside scope // that of the closure's body
	params []hostParameter
}

// A hostParameter is a variable from outside the loop, or a result of its headers.
type hostParameter struct {
	name     string
	typ      types.Type
	variable *types.Var // set if the parameter is the address of that variable
}

// hostLoopOf returns the host loop r, whose body has the scope inside. It returns nil
// if r is none, or if it is plain from the syntax that it must stay Go code.
func (f *file) hostLoopOf(r *region, outside, inside scope) *hostLoop {
	if outside.thread != "" || len(outside.bound) != 0 || inside.loops == nil {
		return nil
	}
	h := &hostLoop{file: f, region: r, inside: inside}
	code := []ast.Node{r.stmt}
	for _, inner := range f.regions {
		if !r.contains(inner.Pos) {
			continue
		}
		if inner != r && inner.effective&^(directive.Atomic|directive.Transforms) != 0 {
			return nil
		}
		for _, c := range inner.Clauses {
			for e := range clauseExpressions(c) {
				if c.Items != nil || c.Kind == directive.Schedule || c.Kind == directive.DistSchedule {
					code = append(code, e.Node)
				}
			}
		}
	}
	// The garbage collector does not see the stores of native code.
	for _, item := range items(r.Directive, directive.Reduction, directive.LastPrivate) {
		t := f.typeOf(f.operand(item).base)
		if isSlice(t) && f.assigns(r.stmt, h.keyOfItem(item)) || !holdsOnlyNumbers(t) && !(isSlice(t) && holdsOnlyNumbers(elementOf(t))) {
			return nil
		}
	}
	h.addHeaders()
	for _, root := range code {
		if !h.addVariables(root) {
			return nil
		}
	}
	if slices.ContainsFunc(h.params, func(p hostParameter) bool { return !f.canSpell(p.typ, r.scopePos) }) {
		return nil
	}
	return h
}

func (h *hostLoop) keyOfItem(item *directive.Item) key {
	k, _ := h.keyOf(h.operand(item).base)
	return k
}

// holdsOnlyNumbers reports whether t consists of numbers and bools, for any type arguments.
func holdsOnlyNumbers(t types.Type) bool {
	switch u := effects.Core(t).(type) {
	case *types.Array:
		return holdsOnlyNumbers(u.Elem())
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(u.Fields()), func(v *types.Var) bool { return !holdsOnlyNumbers(v.Type()) })
	}
	return isBasic(t, types.IsNumeric|types.IsBoolean)
}

// addHeaders adds the variables in which the starting thread has left the results of the headers.
func (h *hostLoop) addHeaders() {
	add := func(name string, t types.Type) { h.params = append(h.params, hostParameter{name: name, typ: t}) }
	for n, c := range h.inside.loops {
		if c.count != "" {
			add(c.count, types.Typ[types.Int])
		}
		if c.first != "" {
			add(c.first, h.typeOf(c.index))
		}
		if c.step == h.local(fmt.Sprint("step", n)) {
			add(c.step, types.Typ[types.Int])
		}
		if c.over != "" {
			add(c.over, types.NewSlice(elementOf(h.typeOf(c.loop.over))))
		}
	}
}

// addVariables adds the local variables from outside that some of the loop's code names. It reports
// false if that code declares a type, of which a second version of the body would make two.
func (h *hostLoop) addVariables(root ast.Node) (ok bool) {
	r, ok := h.region, true
	ast.Inspect(root, func(n ast.Node) bool {
		e, _ := n.(ast.Expr)
		if slices.ContainsFunc(r.loops, func(l *loop) bool { return !l.dependent && l.unevaluated == nil && slices.Contains(l.header(), e) }) {
			return false // The starting thread evaluates it.
		}
		switch n := n.(type) {
		case *ast.TypeSpec:
			ok = false
		case *ast.Ident:
			v, _ := h.Info.Uses[n].(*types.Var)
			_, visible := h.Types.Scope().Innermost(r.scopePos).LookupParent(n.Name, r.scopePos)
			if v == nil || v != visible || v.Kind() == types.PackageVar || slices.ContainsFunc(h.params, func(p hostParameter) bool { return p.name == n.Name }) {
				break
			}
			p := hostParameter{name: v.Name(), typ: v.Type()}
			if !h.mayCopy(v) {
				p.typ, p.variable = types.NewPointer(p.typ), v
			}
			h.params = append(h.params, p)
		}
		return true
	})
	return ok
}

// mayCopy reports whether the loop can do with a copy of v, because that is small, and nothing
// can change v while the loop runs.
func (h *hostLoop) mayCopy(v *types.Var) bool {
	r := h.region
	for _, item := range items(r.Directive, directive.Reduction, directive.LastPrivate) {
		if h.keyOfItem(item).variable == v && !isSlice(v.Type()) {
			return false
		}
	}
	if !isSmall(v.Type()) || effects.HasHostOnlyParts(v.Type()) {
		return false
	}
	// Outside the function that declares v, that function may still be running.
	isOwn := r.function.Pos() <= v.Pos() || r.owner != nil && r.owner.Body == r.function
	return h.isNeverChanged(v, r) || isOwn && !h.assigns(r.stmt, key{variable: v}) && !h.hasOtherNames(v, r)
}

// launch returns the statements that come first, and the call that runs the loop. The
// arguments are those of omprt.OnHost.
func (h *hostLoop) launch(args []string) (setUp, launch string) {
	var fields, values string
	for _, p := range h.params {
		value := p.name
		if p.variable != nil {
			value = "&" + value
		}
		fields += p.name + " " + h.spell(p.typ, h.region.scopePos) + "\n"
		values += p.name + ": " + value + ",\n"
	}
	paramsType := h.local("loopParams")
	setUp, params := fmt.Sprintf("type %s struct {\n%s}\n", paramsType, fields), paramsType+"{\n"+values+"}"
	if h.style != Device {
		return setUp, call(h.rt("HostLoop"), slices.Insert(args, 2, h.inside.loops[0].count, params)...)
	}
	// The closure stays, because it is what the host runs if the loop is not compiled.
	return setUp + "_ = " + params + "\n" + h.nativeBody(paramsType), call(h.rt("OnHost"), args...)
}

// nativeBody returns the call that gives the kernel compiler the loop's body.
func (h *hostLoop) nativeBody(paramsType string) string {
	r, s, params := h.region, h.inside, h.local("params")
	s.inHostLoop = true
	var code string
	for _, p := range h.params {
		code += fmt.Sprintf("%[1]s := %[2]s.%[1]s\n_ = %[1]s\n", p.name, params)
		if p.variable != nil {
			s = s.binding(key{variable: p.variable}, binding{text: "(*" + p.name + ")"})
		}
	}
	at := h.Fset.Position(r.Pos)
	return h.atLine(r.Pos) + fmt.Sprintf("%s.HostLoop(%q, %d, %d, func(%s *%s, %s *%s) {\n%s%s})\n", h.importName(outlinePath, "outline"),
		filepath.Base(at.Filename), at.Line, at.Column, s.thread, h.api("Thread"), params, paramsType, code, h.threadBody(r, s))
}
