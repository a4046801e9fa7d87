package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A privatisation is the code that gives a thread its own variables.
type privatisation struct {
	scope
	before, after string
	last          string // for the thread that has run the last iteration
	teamsOwn      bool   // the results go to variables of the team
}

func (f *file) privatise(r *region, acts directive.Set, s scope) privatisation {
	p := privatisation{scope: s}
	var declarations string
	declared := map[key]bool{}
	// Where a variable is both, firstprivate declares it and lastprivate hands it in.
	for _, kind := range privatising {
		for c, item := range items(r.Directive, kind) {
			if !privatises(kind, acts) {
				continue
			}
			o := f.operand(item)
			k, _ := f.keyOf(o.base)
			v := private{file: f, region: r, outer: s, operand: o, name: f.nameFor(k), typ: f.typeOf(o.base), reduces: kind == directive.Reduction}
			if o.single { // The other elements stay shared.
				v.operand, v.typ = operand{base: item.Expr.Node}, f.typeOf(item.Expr.Node)
				v.name = f.local(fmt.Sprint(v.name, "_element", f.Fset.Position(item.Pos).Column))
			}
			v.label = v.name
			if declared[k] { // Several sections of one variable may each have a reduction.
				v.label += fmt.Sprint(len(p.before))
			}
			declaration, start := "", ""
			switch kind {
			case directive.FirstPrivate:
				declaration = v.copied()
			case directive.Private:
				declaration = v.zero()
				if k.variable.Kind() != types.PackageVar && (s.kernel == nil || s.kernel.contains(k.variable.Pos())) {
					p.before += "_ = &" + s.textOf(key{variable: k.variable}) + "\n" // It may have no other use.
				}
			case directive.LastPrivate:
				if isSlice(v.typ) && f.assigns(r.stmt, k) {
					f.errorf(item.Pos, "lastprivate hands back the elements of %s, and the loop assigns the slice itself", item.Text)
				}
				declaration, p.before, p.last = v.zero(), p.before+v.destination(), p.last+v.handIn("")
			case directive.Reduction:
				operator, initial := f.operator(c.Operator, item, v.chooseResult(c.Operator.Text))
				declaration, start = v.initial(initial)
				p.before, p.after = p.before+v.destination(), p.after+v.handIn(operator)
			}
			if kind == directive.LastPrivate || kind == directive.Reduction {
				p.teamsOwn = p.teamsOwn || f.isTeamsOwn(r, k)
			}
			if o.single {
				declarations, p.instead = declarations+declaration+start, f.insteadOfElement(r, v.base, v.name, p.instead)
				continue
			}
			if !declared[k] {
				declared[k], declarations = true, declarations+declaration
				if kind == directive.Private || kind == directive.FirstPrivate {
					declarations += "_ = " + v.name + "\n"
				}
			}
			declarations += start
			p.scope = p.binding(k, binding{text: v.name})
		}
	}
	p.before += declarations
	if p.before != "" {
		p.before = f.at(r.Pos)[1:] + p.before
	}
	return p
}

// insteadOfElement makes name stand for an element wherever r's statement spells it alike.
func (f *file) insteadOfElement(r *region, element ast.Expr, name string, instead map[ast.Expr]string) map[ast.Expr]string {
	roots := []ast.Node{r.stmt}
	for _, inner := range f.regions {
		for e := range expressions(inner.Directive) {
			if inner != r && r.contains(inner.Pos) {
				roots = append(roots, e.Node)
			}
		}
	}
	for _, root := range roots {
		for n := range ast.Preorder(root) {
			if e, ok := n.(*ast.IndexExpr); ok && f.sameElement(e, element) {
				instead = with(instead, e, name)
			}
		}
	}
	return instead
}

// sameElement reports whether two expressions are spelled alike, with the same variables.
func (f *file) sameElement(a, b ast.Expr) bool {
	objects := func(e ast.Expr) (list []types.Object) {
		for n := range ast.Preorder(e) {
			if id, ok := n.(*ast.Ident); ok {
				list = append(list, f.Info.Uses[id])
			}
		}
		return list
	}
	return sameExpr(a, b) && slices.Equal(objects(a), objects(b))
}

// checkResultsAreShared checks that the threads at a for directive have one variable to
// combine their results in.
func (f *file) checkResultsAreShared(r *region) {
	if !r.acts.Has(directive.For) || r.acts.Has(outlined) {
		return
	}
	around := f.outlining(r)
	for c, item := range items(r.Directive, directive.Reduction, directive.LastPrivate) {
		k, _ := f.clauseKey(c, item)
		t := k.variable.Type()
		if k.variable.Kind() == types.PackageVar || effects.HoldsReferences(t) || around != nil && !around.acts.Has(directive.Parallel) {
			continue
		}
		own := around != nil && around.contains(k.variable.Pos()) || around == nil && r.owner != nil && r.owner.Body == r.function
		for i := 0; around != nil && i < len(privatising); i++ {
			for c, item := range items(around.Directive, privatising[i]) {
				other, _ := f.clauseKey(c, item)
				own = own || other == k
			}
		}
		if own {
			f.errorf(item.Pos, "%s needs a variable that the threads share, and each has its own %s; declare it outside the parallel region", c.Kind, item.Text)
		}
	}
}

// isTeamsOwn reports whether each team around r has a variable of its own.
func (f *file) isTeamsOwn(r *region, k key) bool {
	teams := r.enclosing(directive.Teams)
	if teams == nil || teams.contains(k.variable.Pos()) {
		return true
	}
	for c, item := range items(teams.Directive, privatising...) {
		if other, _ := f.clauseKey(c, item); other == k {
			return true
		}
	}
	return false
}

// A private is one variable that a thread has a copy of.
type private struct {
	*file
	operand
	region  *region
	outer   scope
	label   string // for the names that go with it
	name    string
	typ     types.Type
	reduces bool
	whole   bool       // an array or slice that is combined as one value
	scalar  types.Type // what is combined, if the elements are arrays themselves
}

// byElement reports whether results are combined element by element.
func (v *private) byElement() bool {
	return !v.whole && elementOf(v.typ) != nil && (v.reduces || !is[*types.Pointer](v.typ))
}

// chooseResult returns the type that an operator combines: the variable's, or that of
// its elements, down to the first that the operator is declared for.
func (v *private) chooseResult(operator string) types.Type {
	v.whole = !v.cut && v.isDeclared(operator, v.typ)
	if !v.byElement() {
		return v.typ
	}
	t := elementOf(v.typ)
	for ; is[*types.Array](t) && !v.isDeclared(operator, t); v.scalar = t {
		t = elementOf(t)
	}
	return t
}

// flat returns a slice of the results in a slice of the variable's elements.
func (v *private) flat(elements string) string {
	if v.scalar == nil {
		return elements
	}
	return fmt.Sprintf("%s[%s](%s)", v.rt("Flatten"), v.spell(v.scalar, v.region.scopePos), elements)
}

func (v *private) spelled() string { return v.spell(v.typ, v.region.scopePos) }

func (v *private) zero() string {
	if p, ok := effects.Core(v.typ).(*types.Pointer); ok && v.byElement() {
		return fmt.Sprintf("%s := &%s{}\n", v.name, v.spell(p.Elem(), v.region.scopePos))
	}
	if isSlice(v.typ) && !v.whole {
		return v.name + " := " + v.privateSlice("Fresh", "["+v.spelled()+"]", v.length(v.base, v.outer)) + "\n"
	}
	return fmt.Sprintf("var %s %s\n", v.name, v.spelled())
}

func (v *private) copied() string {
	if isSlice(v.typ) {
		return v.name + " := " + v.privateSlice("Clone", "", v.text(v.base, v.outer)) + "\n"
	}
	return fmt.Sprintf("%s := %s\n", v.name, v.text(v.base, v.outer))
}

func (v *private) into() string { return v.local("shared_" + v.label) }

// destination names where the results go, before the private variable hides it.
func (v *private) destination() string {
	if !v.byElement() {
		return v.into() + " := " + addressOf(v.text(v.base, v.outer)) + "\n"
	}
	code := fmt.Sprintf("%s := %s\n", v.into(), v.section(v.operand, v.outer))
	if v.cut {
		lo, _ := v.bounds(v.operand, v.outer)
		code += fmt.Sprintf("%s := %s\n", v.local("first_"+v.label), lo)
	}
	return code
}

// part returns the elements of the private variable that are results.
func (v *private) part() string {
	if v.cut {
		return v.flat(fmt.Sprintf("%s[%s:][:%s(%s)]", v.name, v.local("first_"+v.label), v.rt("Len"), v.into()))
	}
	return v.flat(v.name + "[:]")
}

// initial declares a reduction's private variable with its first value. Elements get theirs
// from start, as several sections may share one declaration.
func (v *private) initial(i identity) (declaration, start string) {
	switch each := v.byElement(); {
	case i.constant != "" && each:
		start = fmt.Sprintf("%s(%s, %s)\n", v.rt("Fill"), v.part(), i.constant)
	case i.constant != "":
		return fmt.Sprintf("var %s %s = %s\n", v.name, v.spelled(), i.constant), ""
	case i.function != "" && each:
		start = fmt.Sprintf("%s(%s, %s, %s)\n", v.rt("Initialise"), v.part(), v.flat(v.into()), i.function)
	case i.function != "":
		return fmt.Sprintf("%s := %s(*%s)\n", v.name, i.function, v.into()), ""
	}
	return v.zero(), start
}

// handIn gives the variable's value to a reduction, or with no operator to lastprivate.
func (v *private) handIn(operator string) string {
	if v.style == Device {
		return v.handInOnDevice(operator)
	} else if operator == "" {
		operator = v.rt("Last")
	}
	if v.byElement() {
		return fmt.Sprintf("%s(%s, %s, %s, %s)\n", v.api("ReduceSlice"), v.outer.thread, v.flat(v.into()), v.part(), operator)
	}
	return fmt.Sprintf("%s(%s, %s, %s, %s)\n", v.api("Reduce"), v.outer.thread, v.into(), v.name, operator)
}

// An identity is how a reduction's private variable starts. The zero identity is zero.
type identity struct {
	constant string
	function string // of the original value
}

// operator returns the function that combines two values of type t.
func (f *file) operator(word directive.Word, item *directive.Item, t types.Type) (function string, start identity) {
	var names []string
	for _, declared := range f.reductions {
		names = append(names, declared.name)
		if declared.name == word.Text && types.Identical(declared.typ, t) {
			return declared.combine, identity{function: declared.initialise}
		}
	}
	const ordered = types.IsInteger | types.IsFloat
	builtin, known := map[string]struct {
		qualify func(string) string
		name    string
		accepts types.BasicInfo
		start   identity
	}{
		"+":   {f.api, "Sum", types.IsNumeric, identity{}},
		"-":   {f.api, "Sum", types.IsNumeric, identity{}},
		"*":   {f.api, "Product", types.IsNumeric, identity{constant: "1"}},
		"min": {f.api, "Min", ordered, identity{function: "Highest"}},
		"max": {f.api, "Max", ordered, identity{function: "Lowest"}},
		"&":   {f.rt, "And", types.IsInteger, identity{function: "AllBits"}},
		"|":   {f.rt, "Or", types.IsInteger, identity{}},
		"^":   {f.rt, "Xor", types.IsInteger, identity{}},
		"&&":  {f.rt, "Both", types.IsBoolean, identity{function: "True"}},
		"||":  {f.rt, "Either", types.IsBoolean, identity{}},
	}[word.Text]
	switch {
	case known && builtin.accepts == ordered && !isBasic(t, ordered) && isBasic(t, types.IsOrdered):
		// No string is the highest, but the original may be combined any number of times.
		return builtin.qualify(builtin.name), identity{function: f.rt("Same")}
	case known && isBasic(t, builtin.accepts):
		if builtin.start.function != "" {
			builtin.start.function = f.rt(builtin.start.function)
		}
		return builtin.qualify(builtin.name), builtin.start
	case known || slices.Contains(names, word.Text):
		f.errorf(item.Pos, "the reduction %s is not defined for %s, which holds %s; a declare reduction directive can define it", word.Text, item.Text, f.typeName(t))
	default:
		f.errorf(word.Pos, "unknown reduction %s%s", quote(word.Text), suggestion(word.Text, append(names, "min", "max")))
	}
	return "_", identity{}
}
