package translate

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// clauseExpressions yields the Go expressions in a clause.
func clauseExpressions(c *directive.Clause) iter.Seq[*directive.Expr] {
	return func(yield func(*directive.Expr) bool) {
		list := append([]*directive.Expr{c.Value}, c.Values...)
		for _, item := range c.Items {
			list = append(list, item.Expr)
			for _, s := range item.Sections {
				list = append(list, s.Lo, s.Hi, s.Step)
			}
		}
		for _, e := range list {
			if e != nil && !yield(e) {
				return
			}
		}
	}
}

// expressions yields the Go expressions in a directive.
func expressions(d *directive.Directive) iter.Seq[*directive.Expr] {
	return func(yield func(*directive.Expr) bool) {
		for _, e := range append([]*directive.Expr{d.Combiner}, d.Types...) {
			if e != nil && !yield(e) {
				return
			}
		}
		for _, c := range d.Clauses {
			for e := range clauseExpressions(c) {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// items yields the items of a directive's clauses of the given kinds.
func items(d *directive.Directive, kinds ...directive.ClauseKind) iter.Seq2[*directive.Clause, *directive.Item] {
	return func(yield func(*directive.Clause, *directive.Item) bool) {
		for _, c := range d.Clauses {
			for _, kind := range kinds {
				for i := 0; c.Kind == kind && i < len(c.Items); i++ {
					if !yield(c, c.Items[i]) {
						return
					}
				}
			}
		}
	}
}

// check type-checks an expression from a directive as if it stood at the
// position at. It reports an error and returns false if the expression is
// wrong.
func (f *file) check(e *directive.Expr, at token.Pos) bool {
	err := types.CheckExpr(f.Fset, f.Types, at, e.Node, f.Info)
	if err == nil {
		return true
	}
	pos, message := e.Node.Pos(), err.Error()
	if typed, ok := errors.AsType[types.Error](err); ok {
		pos, message = typed.Pos, typed.Msg
	}
	if name, ok := strings.CutPrefix(message, "undefined: "); ok && token.IsIdentifier(name) {
		message = "unknown variable " + quote(name) + suggestion(name, f.visibleNames(at))
	}
	f.errorf(pos, "%s", message)
	return false
}

func quote(word string) string { return `"` + word + `"` }

// suggestion returns a "did you mean" suffix for a message, or "" if no
// candidate is close to word.
func suggestion(word string, candidates []string) string {
	if near, ok := directive.Suggest(word, candidates); ok {
		return "; did you mean " + quote(near) + "?"
	}
	return ""
}

// visibleNames returns the names in scope at a position, except the predeclared
// ones.
func (f *file) visibleNames(at token.Pos) (names []string) {
	inner := f.Types.Scope().Innermost(at)
	for s := inner; s != nil && s != types.Universe; s = s.Parent() {
		for _, name := range s.Names() {
			if _, obj := inner.LookupParent(name, at); obj != nil {
				names = append(names, name)
			}
		}
	}
	return names
}

func (f *file) typeOf(e ast.Expr) types.Type { return f.Info.TypeOf(e) }

// is reports whether the core type of t is a T.
func is[T types.Type](t types.Type) bool {
	_, ok := effects.Core(t).(T)
	return ok
}

var isBasic = effects.IsBasic

func isSlice(t types.Type) bool { return is[*types.Slice](t) }

// elementOf returns the element type of a slice, an array or a pointer to one, or nil.
func elementOf(t types.Type) types.Type {
	if p, ok := effects.Core(t).(*types.Pointer); ok && is[*types.Array](p.Elem()) {
		t = p.Elem()
	}
	switch t := effects.Core(t).(type) {
	case *types.Slice:
		return t.Elem()
	case *types.Array:
		return t.Elem()
	}
	return nil
}

// checkClauses resolves the names in a directive's clauses, and checks their
// types. It drops each clause that has a mistake, so that the rest of the
// region can still be checked, and reports whether it kept them all.
func (f *file) checkClauses(r *region) bool {
	n := len(r.Clauses)
	r.Clauses = slices.DeleteFunc(r.Clauses, func(c *directive.Clause) bool {
		ok := true
		for _, item := range c.Items {
			if id, _ := item.Expr.Node.(*ast.Ident); id != nil && r.Constructs.Has(directive.Loops) && slices.Contains(privatising, c.Kind) && isLoopVariable(r.stmt, id.Name) {
				f.errorf(item.Pos, "%s is declared by the loop, so it is private already and ends with it", id.Name)
				return true
			}
		}
		for e := range clauseExpressions(c) {
			ok = f.check(e, r.scopePos) && ok
		}
		if !ok {
			return true
		}
		for _, value := range append([]*directive.Expr{c.Value}, c.Values...) {
			ok = (value == nil || f.checkValue(c, value)) && ok
		}
		for _, item := range c.Items {
			ok = f.checkItem(c, item) && ok
		}
		return !ok
	})
	return len(r.Clauses) == n
}

func (f *file) checkValue(c *directive.Clause, value *directive.Expr) bool {
	e, transforms := value.Node, c.Kind == directive.Sizes || c.Kind == directive.Partial
	switch tv := f.Info.Types[e]; {
	case c.Kind == directive.Context:
		return f.checkContext(e)
	case c.Kind == directive.StoreError:
		return f.checkErrorVariable(e)
	case c.Kind == directive.If && !(tv.IsValue() && isBasic(tv.Type, types.IsBoolean)):
		f.errorf(e.Pos(), "the condition %s is not a bool", types.ExprString(e))
	case (c.Kind == directive.Collapse || transforms) && tv.Value == nil:
		f.errorf(e.Pos(), "%s needs a constant, and %s is none", c.Kind, types.ExprString(e))
	case transforms && isBasic(tv.Type, types.IsInteger) && (constant.Sign(tv.Value) < 1 || constant.Compare(tv.Value, token.GTR, constant.MakeInt64(maxStride))):
		f.errorf(e.Pos(), "%s needs a number from 1 to %d, not %v", c.Kind, maxStride, tv.Value)
	case c.Kind != directive.If:
		return f.checkInteger(value)
	default:
		return true
	}
	return false
}

func (f *file) checkInteger(e *directive.Expr) bool {
	if e != nil && !(f.Info.Types[e.Node].IsValue() && isBasic(f.typeOf(e.Node), types.IsInteger)) {
		f.errorf(e.Node.Pos(), "%s is not an integer", types.ExprString(e.Node))
		return false
	}
	return true
}

func (f *file) checkItem(c *directive.Clause, item *directive.Item) bool {
	fail := func(format string, args ...any) bool {
		f.errorf(item.Pos, "%s "+format, append([]any{item.Text}, args...)...)
		return false
	}
	e := item.Expr.Node
	tv := f.Info.Types[e]
	_, isVariable := f.keyOf(e)
	if !tv.Addressable() && !(tv.IsValue() && (isSlice(tv.Type) || is[*types.Pointer](tv.Type))) {
		return fail("is not a variable")
	}
	t := tv.Type
	for i, s := range item.Sections {
		if !f.checkInteger(s.Lo) || !f.checkInteger(s.Hi) || !f.checkInteger(s.Step) {
			return false
		}
		switch {
		case i > 0 && !is[*types.Array](t):
			return fail("has a section of %s inside another; only arrays can be cut twice, so name each row in a clause of its own", f.typeName(t))
		case elementOf(t) == nil:
			return fail("is a section of %s, which is neither a slice nor an array", f.typeName(t))
		}
		t = elementOf(t)
	}
	switch c.Kind {
	case directive.Map, directive.To, directive.From:
		if what := effects.HostOnly(t); what != "" && !types.IsInterface(t) && !is[*types.Signature](t) {
			return fail("is %s and stays on the host, so it cannot be mapped", what)
		}
	case directive.Private, directive.FirstPrivate, directive.LastPrivate, directive.Shared:
		if !isVariable {
			return fail("cannot stand in %s, which takes variables and their fields", c.Kind)
		}
	case directive.Reduction, directive.UseDeviceAddr, directive.HasDeviceAddr:
		if _, ok := f.keyOf(f.operand(item).base); !ok {
			return fail("cannot stand in %s, which takes variables, their fields, and sections of those", c.Kind)
		}
	case directive.UseDevicePtr, directive.IsDevicePtr:
		if !isSlice(tv.Type) && !is[*types.Pointer](tv.Type) {
			return fail("cannot stand in %s, being neither a slice nor a pointer", c.Kind)
		}
		if !isVariable {
			return fail("cannot stand in %s, which takes variables and their fields", c.Kind)
		}
	}
	return true
}

// A key is an access path: a variable, and the fields and dereferences that
// lead from it. Different spellings of one path, such as p.f and (*p).f, have
// equal keys.
type key struct {
	variable *types.Var
	path     string // such as ".f.g" or ".p*"
}

// keyOf returns the key of e, and false if e is not an access path.
func (f *file) keyOf(e ast.Expr) (k key, ok bool) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return f.keyOf(e.X)
	case *ast.Ident:
		v, isVar := f.Info.Uses[e].(*types.Var)
		return key{variable: v}, isVar && !v.IsField()
	case *ast.StarExpr:
		k, ok = f.keyOf(e.X)
		k.path += "*"
	case *ast.SelectorExpr:
		if sel := f.Info.Selections[e]; sel == nil {
			return f.keyOf(e.Sel)
		} else if sel.Kind() == types.FieldVal {
			k, ok = f.keyOf(e.X)
			k.path = strings.TrimSuffix(k.path, "*")
			t := sel.Recv()
			for _, i := range sel.Index() { // A promoted field has the key of its full spelling.
				if p, isPointer := effects.Core(t).(*types.Pointer); isPointer {
					t = p.Elem()
				}
				field := effects.Core(t).(*types.Struct).Field(i)
				k.path += "." + field.Name()
				t = field.Type()
			}
		}
	}
	return k, ok
}

func (k key) String() string {
	if rest, ok := strings.CutSuffix(k.path, "*"); ok {
		return "*" + k.variable.Name() + rest
	}
	return k.variable.Name() + k.path
}

// nameFor returns the name of the generated variable that replaces k.
func (f *file) nameFor(k key) string {
	if k.path == "" && k.variable.Pkg() == f.Types {
		return k.variable.Name()
	}
	name := identifier(strings.ReplaceAll(k.variable.Name()+k.path, "*", ".value"))
	if k.variable.Pkg() != f.Types {
		name = k.variable.Pkg().Name() + "_" + name
	}
	// Two keys can give the same identifier, as a.b_c and a.b.c do, so each key
	// gets a fresh name.
	f.collectNames()
	if purpose := "key " + k.variable.Pkg().Path() + " " + k.String(); f.names[purpose] == "" {
		f.names[purpose] = f.fresh(name)
	}
	return f.names["key "+k.variable.Pkg().Path()+" "+k.String()]
}

// An operand is a clause's item in a uniform shape: the whole of base, or the
// section base[lo:hi].
type operand struct {
	base      ast.Expr
	isSection bool
	lo, hi    ast.Expr // either may be nil
	isElement bool     // the item is the one element base[lo], which counts as a section
}

// operand decodes an item. It treats an element a[i] as a section of length
// one, unless the element is itself a slice or pointer.
func (f *file) operand(item *directive.Item) operand {
	node := func(e *directive.Expr) ast.Expr {
		if e == nil {
			return nil
		}
		return e.Node
	}
	e := ast.Unparen(item.Expr.Node)
	if len(item.Sections) > 0 {
		lo, hi := node(item.Sections[0].Lo), node(item.Sections[0].Hi)
		return operand{base: e, isSection: lo != nil || hi != nil, lo: lo, hi: hi}
	}
	if index, ok := e.(*ast.IndexExpr); ok && elementOf(f.typeOf(index.X)) != nil && !isSlice(f.typeOf(e)) && !is[*types.Pointer](f.typeOf(e)) {
		return operand{base: ast.Unparen(index.X), isSection: true, lo: index.Index, isElement: true}
	}
	return operand{base: e}
}
