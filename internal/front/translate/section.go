package translate

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// Under reduction(+: x[lo:hi]), a thread's private x has the length of the
// original, but only the section is private. This file keeps the other elements
// shared, in one of two ways.
//
// If the region only indexes x, each index goes through a function that picks
// the private or the original element. If it also uses x as a whole, as in f(x),
// the private x gets a copy of the other elements, and the thread panics at the
// end if it has changed one of them.

// sectionUses describes how a region uses a variable with reductions on
// sections.
type sectionUses struct {
	whole   bool // it uses the variable other than by indexing it and taking its length
	inspect bool // it reads an element that it does not also update
	// inside has the x of each x[i] that is proven to lie in a section, and so needs no test.
	inside map[ast.Expr]bool
}

func (f *file) sectionUsesOf(r *region, variable key) (uses sectionUses) {
	var sections []operand
	for c, item := range items(r.Directive, directive.Reduction) {
		if k, _ := f.clauseKey(c, item); k == variable && !f.operand(item).isElement {
			sections = append(sections, f.operand(item))
		}
	}
	isReduced := func(lo, hi ast.Expr) bool {
		same := func(a, b ast.Expr) bool { return a == nil && b == nil || a != nil && b != nil && f.sameElement(a, b) }
		return slices.ContainsFunc(sections, func(o operand) bool { return same(o.lo, lo) && same(o.hi, hi) })
	}
	uses.inside = map[ast.Expr]bool{}
	var read, updated []ast.Expr
	visit := func(n ast.Node, stack []ast.Node) bool {
		e, _ := n.(ast.Expr)
		_, isParen := n.(*ast.ParenExpr)
		if k, ok := f.keyOf(e); !ok || isParen || k != variable {
			return f.Info.Types[e].Value == nil
		}
		switch parent, outer := (use{e, stack}).parent(); parent := parent.(type) {
		case *ast.IndexExpr:
			switch {
			case slices.ContainsFunc(sections, func(o operand) bool { return f.staysInside(r, o, parent.Index, outer) }):
				uses.inside[parent.X] = true
			case f.changes(use{parent, outer}):
				updated = append(updated, parent)
			default:
				read = append(read, parent)
			}
		case *ast.SliceExpr:
			uses.whole = uses.whole || !isReduced(parent.Low, parent.High)
		case *ast.RangeStmt:
			uses.whole = uses.whole || parent.Value != nil
		case *ast.CallExpr:
			builtin, _ := f.callee(parent).(*types.Builtin)
			uses.whole = uses.whole || builtin == nil || builtin.Name() != "len" && builtin.Name() != "cap"
		default:
			uses.whole = true
		}
		return false
	}
	for _, root := range f.codeWithConditions(r) {
		ast.PreorderStack(root, nil, visit)
	}
	uses.inspect = slices.ContainsFunc(read, func(e ast.Expr) bool {
		return !slices.ContainsFunc(updated, func(other ast.Expr) bool { return f.sameElement(e, other) })
	})
	for _, nested := range f.regions {
		for c, item := range items(nested.Directive, append([]directive.ClauseKind{directive.Map}, privatising...)...) {
			k, _ := f.clauseKey(c, item)
			if o := f.operand(item); nested != r && r.contains(nested.Pos) && k == variable && !o.isElement {
				uses.whole = uses.whole || !isReduced(o.lo, o.hi)
			}
		}
	}
	return uses
}

// staysInside reports whether index is the variable of a loop over exactly the
// section o, as j is in "for j := range n" under reduction(+: x[:n]). The nodes
// outer enclose the index.
func (f *file) staysInside(r *region, o operand, index ast.Expr, outer []ast.Node) bool {
	// matches reports whether a bound of the loop has the value of the section's. A nil bound is 0.
	matches := func(a, b ast.Expr) bool {
		isZero := func(e ast.Expr) bool {
			return e == nil || f.Info.Types[e].Value != nil && constant.Sign(f.Info.Types[e].Value) == 0
		}
		if isZero(a) || isZero(b) {
			return isZero(a) && isZero(b)
		}
		for n := range ast.Preorder(a) {
			e, _ := n.(ast.Expr)
			if k, ok := f.keyOf(e); ok && f.assigns(r.stmt, k) {
				return false
			}
		}
		return f.sameElement(a, b) && f.isHarmless(a)
	}
	variable, _ := f.keyOf(index)
	return o.hi != nil && slices.ContainsFunc(outer, func(n ast.Node) bool {
		l := new(loop)
		switch n := n.(type) {
		case *ast.RangeStmt:
			if f.readRange(l, n) != "" || !isBasic(f.typeOf(n.X), types.IsInteger) {
				return false
			}
			l.body, l.bound, l.test = n.Body, l.over, token.LSS
		case *ast.ForStmt:
			if f.readForClause(l, n) != "" {
				return false
			}
			l.body = n.Body
		}
		isIndex := l.index != nil && variable == key{variable: f.Info.Defs[l.index].(*types.Var)}
		return isIndex && l.test == token.LSS && l.step == nil && !f.assigns(l.body, variable) && matches(l.first, o.lo) && matches(l.bound, o.hi)
	})
}

// needsWholeVariable reports whether a kernel has a reduction on a section of c,
// and is likely to need the other elements on the device too. If it only
// updates elements, the section alone is mapped, and any other index panics.
func (f *file) needsWholeVariable(r *region, c *capture) bool {
	if c.kind() != directive.Reduction || c.item == nil || !f.operand(c.item).isSection || f.operand(c.item).isElement {
		return false
	}
	uses := f.sectionUsesOf(r, c.key)
	return uses.whole || uses.inspect
}

// shareOtherElements adds the code to p that keeps the elements outside the
// reduced sections of one variable shared. It returns the statements that
// follow the declaration of the private copy.
func (f *file) shareOtherElements(p *privatisation, k key, sections []*privateVar) string {
	v, i := sections[0], f.local("index")
	var tests []string
	for _, section := range sections {
		tests = append(tests, fmt.Sprintf("%[1]s <= %[2]s && %[2]s-%[1]s < %[3]s(%[4]s)", f.local("first_"+section.label), i, f.rt("Len"), section.sharedName()))
	}
	inSection, original := strings.Join(tests, " || "), f.local("original_"+v.name)
	at, element := v.region.scopePos, elementOf(v.typ)
	uses := f.sectionUsesOf(v.region, k)
	if !uses.whole {
		pick := f.local("element_" + v.name)
		signature := fmt.Sprintf("func(%s %s) *%s", i, f.spell(types.Typ[types.Int], at), f.spell(element, at))
		p.before += fmt.Sprintf("%s := %s { return %s }\n", original, signature, addressOf(f.element(v.base, i, v.outer)))
		p.scope = p.binding(k, binding{text: v.name, pick: pick, inside: uses.inside})
		return fmt.Sprintf("%[1]s := %[2]s {\nif %[3]s {\nreturn &%[4]s[%[5]s]\n}\nreturn %[6]s(%[5]s)\n}\n_ = %[1]s\n", pick, signature, inSection, v.name, i, original)
	}
	// The original has the elements from index lo on. A kernel gets those that are not mapped from a
	// copy of the host's.
	lo, length := f.local("lo_"+v.name), f.rt("Len")+"("+original+")"
	own, shared, first := v.name+"["+i+"]", original+"["+i+"-"+lo+"]", lo
	if view := f.viewOf(v.base, v.outer); view == "" {
		p.before += fmt.Sprintf("%s, %s := %s, 0\n", original, lo, f.asSlice(v.base, v.outer))
	} else {
		p.before += fmt.Sprintf("%s, %s := %s.Mapped()\n", original, lo, view)
		if host := f.hostElementsOf(v.outer.kernel, k); host != "" {
			first, length = f.local("from_"+v.name), f.local("count_"+v.name)
			p.before += fmt.Sprintf("%s, %s := %s(%s, %s, %s)\n", first, length, f.rt("KnownRange"), original, lo, host)
			shared = fmt.Sprintf("%s(%s, %s, %s, %s)", f.rt("KnownElement"), original, lo, host, i)
		}
	}
	forOthers := func(statement string) string {
		return fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[2]s+%[3]s; %[1]s++ {\nif !(%[4]s) {\n%[5]s\n}\n}\n", i, first, length, inSection, statement)
	}
	changed := own + " != " + shared
	if !isBasic(element, types.IsInteger|types.IsBoolean|types.IsString) { // A NaN differs from itself.
		changed += fmt.Sprintf(" && (%[1]s == %[1]s || %[2]s == %[2]s)", own, shared)
	}
	if !types.Comparable(element) || !f.isPredeclared("panic", at) {
		f.warnf(v.region.Pos, "the region uses %s as a whole, and has a reduction on a section of it, so a write to another element would be lost; index %[1]s, or reduce all of it", k)
		return forOthers(own + " = " + shared)
	}
	message := fmt.Sprintf("an element of %s outside the section of its reduction was changed; reduce all of %[1]s, or use it only by index", k)
	p.after = f.atLine(v.region.Pos)[1:] + forOthers(fmt.Sprintf("if %s {%spanic(%q)\n}", changed, f.atLine(v.region.Pos), message)) + p.after
	return forOthers(own + " = " + shared)
}
