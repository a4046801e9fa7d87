package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A privatisation is the code that gives a thread its own copies of variables,
// and the scope in which those copies replace the originals.
type privatisation struct {
	scope
	before, after string       // the statements around the region's body
	last          string       // the statements for the thread that ran the last iteration
	scanned       []scannedVar // the variables of a scan, which combines them itself
	teamPrivate   bool         // a result goes to a variable of which each team has its own
}

// privatise returns the code for r's private, firstprivate, lastprivate and
// reduction clauses.
func (f *file) privatise(r *region, effective directive.Set, s scope) privatisation {
	p := privatisation{scope: s}
	var declarations string
	declared := map[key]bool{}
	var sectioned []key // the variables with reductions on sections
	sections := map[key][]*privateVar{}
	// If a variable is both firstprivate and lastprivate, the first clause
	// declares it and the second copies it out.
	for _, kind := range privatising {
		for c, item := range items(r.Directive, kind) {
			if !privatises(kind, effective) {
				continue
			}
			o := f.operand(item)
			k, _ := f.keyOf(o.base)
			v := privateVar{file: f, region: r, outer: s, operand: o, name: f.nameFor(k), typ: f.typeOf(o.base), reduces: kind == directive.Reduction}
			if isInScan(c) && (r.scan == nil || r.scan.serial) { // One thread uses the original.
				continue
			}
			if o.isElement { // The other elements stay shared.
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
					p.before += "_ = &" + s.textOf(key{variable: k.variable}) + "\n" // Avoid "declared and not used".
				}
			case directive.LastPrivate:
				if isSlice(v.typ) && f.assigns(r.stmt, k) {
					f.errorf(item.Pos, "lastprivate hands back the elements of %s, and the loop assigns the slice itself", item.Text)
				}
				declaration = v.zero()
				p.before += v.declareShared()
				p.last += v.contribute("")
			case directive.Reduction:
				operator, initial := f.operator(c.Operator, item, v.chooseResult(c.Operator.Text))
				declaration, start = v.initial(initial)
				p.before += v.declareShared()
				if isInScan(c) {
					p.scanned = append(p.scanned, scannedVar{&v, operator})
				} else {
					p.after += v.contribute(operator)
				}
			}
			if kind == directive.LastPrivate || kind == directive.Reduction {
				p.teamPrivate = p.teamPrivate || f.isTeamPrivate(r, k)
			}
			if o.isElement {
				declarations += declaration + start
				p.replacements = f.replaceElement(r, v.base, v.name, p.replacements)
				continue
			}
			if !declared[k] {
				declared[k] = true
				declarations += declaration
				if kind == directive.Private || kind == directive.FirstPrivate {
					declarations += "_ = " + v.name + "\n"
				}
			}
			declarations += start
			p.scope = p.binding(k, binding{text: v.name})
			if o.isSection {
				if sections[k] == nil {
					sectioned = append(sectioned, k)
				}
				sections[k] = append(sections[k], &v)
			}
		}
	}
	for _, k := range sectioned {
		declarations += f.shareOtherElements(&p, k, sections[k])
	}
	p.before += declarations
	if p.before != "" {
		p.before = f.atLine(r.Pos)[1:] + p.before
	}
	return p
}

// replaceElement returns replacements, extended so that name replaces each
// occurrence of element in r's statement and in the directives nested there.
func (f *file) replaceElement(r *region, element ast.Expr, name string, replacements map[ast.Expr]string) map[ast.Expr]string {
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
				replacements = withReplacement(replacements, e, name)
			}
		}
	}
	return replacements
}

// sameElement reports whether two expressions are spelled alike, with the same
// variables. Constants need only have the same value.
func (f *file) sameElement(a, b ast.Expr) bool {
	if x, y := f.Info.Types[a].Value, f.Info.Types[b].Value; x != nil && y != nil {
		return x.ExactString() == y.ExactString()
	}
	x, _ := ast.Unparen(a).(*ast.IndexExpr)
	y, _ := ast.Unparen(b).(*ast.IndexExpr)
	if x != nil && y != nil {
		return f.sameElement(x.X, y.X) && f.sameElement(x.Index, y.Index)
	}
	objects := func(e ast.Expr) (list []types.Object) {
		for n := range ast.Preorder(e) {
			if id, ok := n.(*ast.Ident); ok {
				list = append(list, f.Info.ObjectOf(id))
			}
		}
		return list
	}
	return sameExpr(a, b) && slices.Equal(objects(a), objects(b))
}

// checkResultsAreShared checks that the threads at a for directive have one variable to
// combine their results in.
func (f *file) checkResultsAreShared(r *region) {
	if !r.effective.Has(directive.For) || r.effective.Has(outlined) {
		return
	}
	around := f.outlinedParent(r)
	for c, item := range items(r.Directive, directive.Reduction, directive.LastPrivate) {
		k, _ := f.clauseKey(c, item)
		t := k.variable.Type()
		if k.variable.Kind() == types.PackageVar || effects.HoldsReferences(t) || around != nil && !around.effective.Has(directive.Parallel) {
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

// isTeamPrivate reports whether each team that runs r has its own copy of the
// variable k.
func (f *file) isTeamPrivate(r *region, k key) bool {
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

// A privateVar generates the code for one variable that each thread has a copy
// of.
type privateVar struct {
	*file
	operand
	region  *region
	outer   scope  // the scope outside the region, which has the original
	label   string // the suffix of the names of helper variables
	name    string // the name of the private copy
	typ     types.Type
	reduces bool
	whole   bool       // the variable is an array or slice that is combined as one value
	scalar  types.Type // the type that is combined, if the elements are arrays themselves; else nil
}

// byElement reports whether results are combined element by element.
func (v *privateVar) byElement() bool {
	return !v.whole && elementOf(v.typ) != nil && (v.reduces || !is[*types.Pointer](v.typ))
}

// chooseResult returns the type that a reduction's operator combines, and sets
// whole and scalar. It is the variable's type if the operator is declared for
// that. Otherwise it is the element type, descending through nested arrays
// until the operator is declared for one.
func (v *privateVar) chooseResult(operator string) types.Type {
	v.whole = !v.isSection && v.isDeclared(operator, v.typ)
	if !v.byElement() {
		return v.typ
	}
	t := elementOf(v.typ)
	for ; is[*types.Array](t) && !v.isDeclared(operator, t); v.scalar = t {
		t = elementOf(t)
	}
	return t
}

// flatten returns the code that turns elements, a slice of nested arrays, into
// a slice of the values that are combined. It returns elements itself if they
// are not nested.
func (v *privateVar) flatten(elements string) string {
	if v.scalar == nil {
		return elements
	}
	return fmt.Sprintf("%s[%s](%s)", v.rt("Flatten"), v.spell(v.scalar, v.region.scopePos), elements)
}

func (v *privateVar) spelled() string { return v.spell(v.typ, v.region.scopePos) }

// zero returns the declaration of a private copy with the zero value. A slice
// gets as many zero elements as the original has.
func (v *privateVar) zero() string {
	if p, ok := effects.Core(v.typ).(*types.Pointer); ok && v.byElement() {
		return fmt.Sprintf("%s := &%s{}\n", v.name, v.spell(p.Elem(), v.region.scopePos))
	}
	if isSlice(v.typ) && !v.whole {
		return v.name + " := " + v.privateSlice("Fresh", "["+v.spelled()+"]", v.length(v.base, v.outer)) + "\n"
	}
	return fmt.Sprintf("var %s %s\n", v.name, v.spelled())
}

// copied returns the declaration of a private copy with the original's value.
func (v *privateVar) copied() string {
	if isSlice(v.typ) {
		return v.name + " := " + v.privateSlice("Clone", "", v.text(v.base, v.outer)) + "\n"
	}
	return fmt.Sprintf("%s := %s\n", v.name, v.text(v.base, v.outer))
}

// sharedName returns the name of the pointer or slice that refers to the
// original.
func (v *privateVar) sharedName() string { return v.local("shared_" + v.label) }

// declareShared returns the declaration of sharedName. It must come before the
// private copy shadows the original.
func (v *privateVar) declareShared() string {
	if !v.byElement() {
		return v.sharedName() + " := " + addressOf(v.text(v.base, v.outer)) + "\n"
	}
	code := fmt.Sprintf("%s := %s\n", v.sharedName(), v.section(v.operand, v.outer))
	if v.isSection {
		lo, _ := v.bounds(v.operand, v.outer)
		code += fmt.Sprintf("%s := %s\n", v.local("first_"+v.label), lo)
	}
	return code
}

// resultElements returns the code for the elements of the private copy that the
// clause covers.
func (v *privateVar) resultElements() string {
	if v.isSection {
		return v.flatten(fmt.Sprintf("%s[%s:][:%s(%s)]", v.name, v.local("first_"+v.label), v.rt("Len"), v.sharedName()))
	}
	return v.flatten(v.name + "[:]")
}

// initial returns the declaration of a reduction's private copy, with the
// operator's identity as its value. Elements are instead initialised by the
// separate statement start, because several sections may share one declaration.
func (v *privateVar) initial(i identity) (declaration, start string) {
	switch each := v.byElement(); {
	case i.constant != "" && each:
		start = fmt.Sprintf("%s(%s, %s)\n", v.rt("Fill"), v.resultElements(), i.constant)
	case i.constant != "":
		return fmt.Sprintf("var %s %s = %s\n", v.name, v.spelled(), i.constant), ""
	case i.function != "" && each:
		start = fmt.Sprintf("%s(%s, %s, %s)\n", v.rt("Initialise"), v.resultElements(), v.flatten(v.sharedName()), i.function)
	case i.function != "":
		return fmt.Sprintf("%s := %s(*%s)\n", v.name, i.function, v.sharedName()), ""
	}
	return v.zero(), start
}

// contribute returns the statement that combines the private copy into the
// original with a reduction's operator. If operator is "", it copies the value
// out for lastprivate.
func (v *privateVar) contribute(operator string) string {
	if v.style == Device {
		return v.contributeOnDevice(operator)
	} else if operator == "" {
		operator = v.rt("Last")
	}
	if v.byElement() {
		return fmt.Sprintf("%s(%s, %s, %s, %s)\n", v.api("ReduceSlice"), v.outer.thread, v.flatten(v.sharedName()), v.resultElements(), operator)
	}
	return fmt.Sprintf("%s(%s, %s, %s, %s)\n", v.api("Reduce"), v.outer.thread, v.sharedName(), v.name, operator)
}

// An identity is the initial value of a reduction's private copy. If both
// fields are "", it is the type's zero value.
type identity struct {
	constant string
	function string // a function that takes the original value and returns the identity
}

// operator returns the name of the function that combines two values of type t
// for a reduction, and its identity.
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
		// Strings have no greatest value to use as the identity. The original value
		// serves instead, since min and max may combine it any number of times.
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
