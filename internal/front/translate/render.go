package translate

import (
	"cmp"
	"fmt"
	"github.com/omptarget-go/omptarget/internal/front/certain"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// The output is the user's own text with edits applied, not a printed syntax
// tree. So comments and layout survive, and a //line comment after each
// insertion keeps every line's number.

// A scope is the context in which a piece of the user's code is written out:
// which thread runs it, and what replaces its variables. Scopes are passed by
// value, and their maps are copied before they are extended.
type scope struct {
	thread       string        // the name of the running *target.Thread, or "" on the host outside any region
	kernel       *region       // the target region that the code is in
	launchRegion *region       // the kernel's launch region, whose teams and threads the launch has started
	loops        []countedLoop // the loops of the region that is starting, if their headers have been evaluated
	inHostLoop   bool          // the code is the native form of a host loop
	frame        *frame
	bound        map[key]binding     // the replacements for variables
	replacements map[ast.Expr]string // the replacements for single expressions
	// continues lists the continue statements to rewrite as nextIteration, because
	// their loop's body has become a function or has been unrolled.
	continues     []*ast.BranchStmt
	nextIteration string
	// bodies has the functions that write the code for some blocks, in place of their own.
	bodies map[*ast.BlockStmt]func(scope) string
	// preambles has the code that comes first in the bodies of some loops.
	preambles    map[*ast.BlockStmt]string
	cancellation cancellation // that of the innermost divided loop
}

// A binding is the code that replaces a variable.
type binding struct {
	text    string
	view    string            // the target.View to index instead, if only a section of the variable may be mapped
	pick    string            // the function that returns the address of each element, if only a section is private
	inside  map[ast.Expr]bool // the uses that do without pick, because they index the private section
	convert string            // the named slice type to convert slices of the view to, or ""
}

// binding returns s with one more binding.
func (s scope) binding(k key, b binding) scope {
	bound := map[key]binding{}
	maps.Copy(bound, s.bound)
	bound[k] = b
	s.bound = bound
	return s
}

// An edit replaces the source between two positions with text.
type edit struct {
	from, to token.Pos
	text     string
}

// An editor collects the edits to one piece of code.
type editor struct {
	*file
	scope
	governed ast.Stmt // a statement whose directives the caller is already translating
	edits    []edit
}

func (e *editor) replace(n ast.Node, text string) {
	e.edits = append(e.edits, edit{n.Pos(), n.End(), text})
}
func (e *editor) insert(at token.Pos, text string) { e.edits = append(e.edits, edit{at, at, text}) }

// apply returns the source between two positions, with the edits applied.
func (e *editor) apply(from, to token.Pos) string {
	slices.SortStableFunc(e.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	var b strings.Builder
	for _, edit := range e.edits {
		b.WriteString(e.between(from, edit.from))
		b.WriteString(edit.text)
		from = edit.to
	}
	b.WriteString(e.between(from, to))
	return b.String()
}

// text returns the code for n in the scope s, with any directives inside it
// translated.
func (f *file) text(n ast.Node, s scope) string {
	e := editor{file: f, scope: s}
	ast.Inspect(n, e.visit)
	text := e.apply(n.Pos(), n.End())
	if x, ok := n.(ast.Expr); ok && f.Fset.File(n.Pos()) != f.Fset.File(f.syntax.Package) {
		return f.keepLine(x) + text
	}
	return text
}

// moved is like text, for an expression that is written out away from its
// statement.
func (f *file) moved(x ast.Expr, s scope) string { return f.keepLine(x) + f.text(x, s) }

// keepLine returns a /*line*/ comment that keeps a moved expression's line
// number. It returns "" unless the expression has a call or an index in it, and
// so may panic.
func (f *file) keepLine(x ast.Expr) string {
	for n := range ast.Preorder(x) {
		call, isCall := n.(*ast.CallExpr)
		if _, isIndex := n.(*ast.IndexExpr); isIndex && !f.Info.Types[x].IsType() || isCall && !f.Info.Types[call.Fun].IsBuiltin() && !f.Info.Types[call.Fun].IsType() {
			return fmt.Sprintf("/*line :%d:1*/", f.Fset.Position(x.Pos()).Line)
		}
	}
	return ""
}

// body returns the code for what a region governs.
func (f *file) body(r *region, s scope) string {
	if r.inner != nil {
		return f.region(r.inner, s)
	}
	e := editor{file: f, scope: s, governed: r.stmt}
	ast.Inspect(r.stmt, e.visit)
	return f.atLine(r.stmt.Pos()) + e.apply(r.stmt.Pos(), r.stmt.End()) + "\n"
}

func (f *file) fileName(p token.Position) string {
	if f.style == Standalone {
		return filepath.Base(p.Filename)
	}
	return p.Filename
}

// atLine returns a line break and a //line comment, so that the next line of
// output has the line number of pos.
func (f *file) atLine(pos token.Pos) string { return f.lineComment(pos, 0) + "\n" }

func (f *file) lineComment(pos token.Pos, later int) string {
	p := f.Fset.Position(pos)
	if strings.ContainsAny(p.Filename, "\r\n") {
		f.errorf(f.syntax.Package, "a file with directives cannot have a line break in its path")
	}
	return fmt.Sprintf("\n//line %s:%d:1", f.fileName(p), p.Line+later)
}

// resume returns the //line comment that ends an insertion, after which the
// user's text continues at pos.
func (f *file) resume(pos token.Pos) string {
	if rest := f.restOfLine(pos); strings.TrimRight(rest, "\r") == "" {
		return f.lineComment(pos, 1)
	}
	return f.atLine(pos)
}

func (f *file) restOfLine(pos token.Pos) string {
	rest, _, _ := strings.Cut(f.source(pos)[f.Fset.File(pos).Offset(pos):], "\n")
	return rest
}

// visit is the editor's callback for ast.Inspect.
func (e *editor) visit(n ast.Node) bool {
	switch n := n.(type) {
	case ast.Stmt:
		return e.statement(n)
	case *ast.FuncDecl:
		e.nameBlankParameters(n)
		if n.Body != nil {
			e.function(n.Body)
		}
		return false
	case *ast.FuncLit:
		e.describe(n)
		ast.Inspect(n.Type, e.visit)
		e.function(n.Body)
		return false
	case ast.Expr:
		return e.expression(n)
	}
	return true
}

// function edits a function's body, which has tasks and data regions of its own.
func (e *editor) function(body *ast.BlockStmt) {
	outer := e.frame
	e.frame = e.frames[body]
	if e.frame != nil {
		e.insert(body.Lbrace+1, e.atLine(body.Lbrace)+e.prologue(e.frame)+e.resume(body.Lbrace+1))
	}
	ast.Inspect(body, e.visit)
	e.frame = outer
}

func (e *editor) statement(n ast.Stmt) bool {
	if r := e.governing[n]; r != nil && n != e.governed {
		e.replace(n, e.outerLabels(r)+strings.TrimRight(e.region(r, e.scope), "\n")+e.resume(n.End()))
		return false
	}
	switch n := n.(type) {
	case *ast.BlockStmt:
		if write := e.bodies[n]; write != nil {
			e.replace(n, write(e.scope))
			return false
		}
		if preamble := e.preambles[n]; preamble != "" {
			e.insert(n.Lbrace+1, e.atLine(n.Lbrace)+strings.TrimRight(preamble, "\n")+e.resume(n.Lbrace+1))
		}
		for _, r := range e.standAlone[n] {
			after := r.End + token.Pos(len(e.restOfLine(r.End)))
			e.insert(after, strings.TrimRight(e.standAloneText(r, e.scope), "\n")+e.resume(after))
		}
	case *ast.DeclStmt:
		if aliases := e.aliasesAfter(n); aliases != "" {
			e.insert(n.End(), aliases+e.resume(n.End()))
		}
	case *ast.RangeStmt:
		return e.rangeLoop(n)
	case *ast.LabeledStmt:
		if r := e.labelled(n.Label); r != nil && !e.jumpsTo(n.Label, r, true) {
			e.edits = append(e.edits, edit{n.Pos(), n.Colon + 1, ""})
		}
	default:
		if jump, ok := n.(*ast.BranchStmt); ok && slices.Contains(e.continues, jump) {
			e.replace(n, e.nextIteration)
			return false
		} else if ok && jump.Label != nil {
			if r := e.labelled(jump.Label); r != nil && entersFromOutside(jump, r) {
				e.replacements = withReplacement(e.replacements, jump.Label, e.outerLabel(jump.Label))
			}
		}
		if before, after := e.aroundExit(n, e.frame); before != "" || after != "" {
			e.insert(n.Pos(), before+e.atLine(n.Pos()))
			e.insert(n.End(), after+e.resume(n.End()))
		}
	}
	return true
}

// rangeLoop edits a loop over the indices of a view, which needs only the
// length. It reports whether the parts of the loop must still be visited.
func (e *editor) rangeLoop(n *ast.RangeStmt) bool {
	view := e.viewOf(n.X, e.scope)
	switch length, isConstant := certain.ConstantRange(e.Info, n); {
	case view != "" && isConstant:
		e.replacements = withReplacement(e.replacements, n.X, fmt.Sprintf("([%d]struct{}{})", length))
	case view == "" || n.Value != nil:
	case !e.isOlderThan("go1.22"):
		e.replacements = withReplacement(e.replacements, n.X, view+".Len()")
	default: // The file cannot range over an int, and its iterations share one variable.
		k, variables, values, assignment := e.local("k"), "", "", ""
		if id, _ := n.Key.(*ast.Ident); n.Key != nil && (id == nil || id.Name != "_") {
			assignment = e.text(n.Key, e.scope) + " = " + k + "; "
			if n.Tok == token.DEFINE {
				variables, values = ", "+id.Name, ", 0"
			}
		}
		at := e.Fset.Position(n.Body.Lbrace)
		header := fmt.Sprintf("for %[1]s, %[2]s%[3]s := 0, %[4]s.Len()%[5]s; %[1]s < %[2]s; %[1]s++ { %[6]s/*line :%[7]d:%[8]d*/",
			k, e.local("end"), variables, view, values, assignment, at.Line, max(at.Column, 1))
		e.edits = append(e.edits, edit{n.For, n.Body.Lbrace, header})
		ast.Inspect(n.Body, e.visit)
		e.insert(n.End(), "}")
		return false
	}
	return true
}

// withReplacement returns a copy of replacements in which text replaces e,
// unless e has a replacement already.
func withReplacement(replacements map[ast.Expr]string, e ast.Expr, text string) map[ast.Expr]string {
	extended := map[ast.Expr]string{e: text}
	maps.Copy(extended, replacements)
	return extended
}

// expression edits n, and reports whether its operands must still be visited.
func (e *editor) expression(n ast.Expr) bool {
	text, ok := e.replacements[n]
	if k, isKey := e.keyOf(n); isKey && !ok {
		text = e.bound[k].text
	}
	switch n := n.(type) {
	case *ast.IndexExpr:
		if text == "" && e.isRedirected(n.X, e.scope) {
			text = e.element(n.X, e.integer(n.Index, e.scope), e.scope)
		}
	case *ast.SliceExpr:
		if text == "" && e.viewOf(n.X, e.scope) != "" && !n.Slice3 {
			text = e.section(operand{base: n.X, lo: n.Low, hi: n.High}, e.scope)
		} else if text == "" && e.viewOf(n.X, e.scope) != "" {
			lo, hi := e.bounds(operand{base: n.X, lo: n.Low, hi: n.High}, e.scope)
			text = e.asPartOf(n.X, fmt.Sprintf("%s(&%s, %s, %s, %s)", e.rt("CappedPart"), e.viewOf(n.X, e.scope), lo, hi, e.integer(n.Max, e.scope)), e.scope)
		}
	case *ast.CallExpr:
		if text == "" {
			text = e.call(n)
		}
	case *ast.UnaryExpr:
		if text == "" && n.Op == token.AND && e.replacements[n.X] == "" {
			text = e.address(n.X)
		}
	}
	if text != "" {
		if strings.Contains(e.between(n.Pos(), n.End()), "\n") {
			end := e.Fset.Position(n.End())
			text += fmt.Sprintf("/*line :%d:%d*/", end.Line, max(end.Column, 1))
		}
		e.replace(n, text)
	}
	return text == ""
}

// address returns the code that replaces &x if x is replaced by a dereference,
// or else "". In a kernel, &s.f keeps the form &*p, so that it still panics if
// s is nil.
func (e *editor) address(x ast.Expr) string {
	if index, ok := x.(*ast.IndexExpr); ok && e.replacements[x] == "" && e.isRedirected(index.X, e.scope) {
		return addressOf(e.element(index.X, e.integer(index.Index, e.scope), e.scope))
	}
	if k, ok := e.keyOf(x); ok && (k.path == "" || e.scope.kernel == nil) && strings.HasPrefix(e.bound[k].text, "(*") {
		return addressOf(e.bound[k].text)
	}
	return ""
}

// call returns the text that replaces a whole call, or "" after editing its parts.
func (e *editor) call(n *ast.CallExpr) string {
	switch callee := e.callee(n).(type) {
	case *types.Builtin:
		switch name := callee.Name(); {
		case e.Info.Types[n].Value != nil:
			return e.textBetween(n.Pos(), n.End(), n.Args, e.forConstants())
		case name == "Offsetof": // The operand must stay a selector.
			return e.textBetween(n.Pos(), n.End(), []ast.Expr{offsetOperand(n)}, e.scope)
		case (name == "len" || name == "cap") && e.viewOf(n.Args[0], e.scope) != "":
			return e.length(n.Args[0], e.scope)
		}
	case *types.Func:
		if e.thread == "" {
			break
		}
		if method := queryOf(callee); method != "" {
			// The replaced call may have been the file's only use of its import.
			name := e.between(n.Fun.Pos(), n.Fun.End())
			e.declare("Keep", name, func(string) string { return "var _ = " + name })
			return e.thread + "." + method
		}
		if fn := e.functionOf(callee); e.callsClone(fn) && fn.clonedAsFunction() {
			return e.callMethodClone(n, fn, e.scope)
		} else if e.callsClone(fn) {
			e.callClone(n, fn)
		}
	}
	return ""
}

// forConstants returns the scope for the operands of a constant expression, such
// as unsafe.Sizeof(x.f). Only their types matter, so they go on naming the
// user's own variables, which a kernel need not capture. The exception is a
// variable that is shadowed by a pointer to it.
func (s scope) forConstants() (plain scope) {
	for k, b := range s.bound {
		if k.path == "" && b.text == "(*"+k.variable.Name()+")" {
			plain = plain.binding(k, binding{text: b.text})
		}
	}
	return plain
}

// offsetOperand returns the x of unsafe.Offsetof(x.f).
func offsetOperand(call *ast.CallExpr) ast.Expr {
	return ast.Unparen(call.Args[0]).(*ast.SelectorExpr).X
}

// isRedirected reports whether x[i] is more than an index into the code for x.
func (f *file) isRedirected(x ast.Expr, s scope) bool {
	k, ok := f.keyOf(x)
	return ok && (s.bound[k].view != "" || s.bound[k].pick != "" && !s.bound[k].inside[x])
}

// viewOf returns the view that x is indexed through, or "".
func (f *file) viewOf(x ast.Expr, s scope) string {
	if k, ok := f.keyOf(x); ok {
		return s.bound[k].view
	}
	return ""
}

// integer returns the code for an integer expression as an int.
func (f *file) integer(x ast.Expr, s scope) string {
	tv := f.Info.Types[x]
	isInt := types.Identical(types.Default(tv.Type), types.Typ[types.Int])
	if tv.Value != nil && (isInt || isBasic(tv.Type, types.IsUntyped)) || isInt && !f.takesTypeFromContext(x) {
		return f.text(x, s)
	}
	if isInt {
		return f.typed(x, s)
	}
	return f.rt("Int") + "(" + f.typed(x, s) + ")"
}

// typed returns the code for an integer expression in a form that has the same
// type and value in any context. For example, 3<<k>>2 overflows where the user
// has added it to a uint8, and would not as the argument of a generic function.
func (f *file) typed(x ast.Expr, s scope) string {
	t := f.typeOf(x)
	switch _, isParameter := types.Unalias(t).(*types.TypeParam); {
	case !f.takesTypeFromContext(x):
		return f.text(x, s)
	case isBasic(t, types.IsUntyped) || types.Identical(t, types.Typ[types.Int]):
		return f.rt("Index") + "(" + f.text(x, s) + ")"
	case !isParameter && !f.canSpell(t, x.Pos()):
		t = t.Underlying()
	}
	return f.spell(t, x.Pos()) + "(" + f.text(x, s) + ")"
}

// takesTypeFromContext reports whether x consists of untyped constants, apart
// from the counts of its shifts.
func (f *file) takesTypeFromContext(x ast.Expr) bool {
	switch x := ast.Unparen(x).(type) {
	case *ast.BasicLit:
		return true
	case *ast.Ident:
		c, ok := f.Info.Uses[x].(*types.Const)
		return ok && isBasic(c.Type(), types.IsUntyped)
	case *ast.SelectorExpr:
		return f.takesTypeFromContext(x.Sel)
	case *ast.UnaryExpr:
		return f.takesTypeFromContext(x.X)
	case *ast.BinaryExpr:
		return f.takesTypeFromContext(x.X) && (x.Op == token.SHL || x.Op == token.SHR || f.takesTypeFromContext(x.Y))
	case *ast.CallExpr:
		builtin, ok := f.callee(x).(*types.Builtin)
		return ok && slices.Contains([]string{"min", "max", "real", "imag", "complex"}, builtin.Name()) &&
			!slices.ContainsFunc(x.Args, func(arg ast.Expr) bool { return !f.takesTypeFromContext(arg) })
	}
	return false
}

// addressOf returns the code for the address of what code names. It is never &*p, which
// staticcheck would report at the user's line.
func addressOf(code string) string {
	if comment, rest, ok := strings.Cut(code, "*/"); ok && strings.HasPrefix(comment, "/*line :") {
		return comment + "*/" + addressOf(rest)
	}
	fset := token.NewFileSet()
	if x, err := parser.ParseExprFrom(fset, "", code, 0); err == nil && !strings.Contains(code, "line :") {
		if star, ok := ast.Unparen(x).(*ast.StarExpr); ok {
			return code[fset.Position(star.X.Pos()).Offset:fset.Position(star.X.End()).Offset]
		}
	}
	return "&" + code
}

// primary returns the code for x in a form that an index or selector can follow.
func (f *file) primary(x ast.Expr, s scope) string {
	switch x.(type) {
	case *ast.StarExpr, *ast.UnaryExpr, *ast.BinaryExpr:
		return "(" + f.text(x, s) + ")"
	}
	return f.text(x, s)
}

// asSlice, length, element and section return the code for x[:], len(x), x[i]
// and x[lo:hi], where x is a slice, an array or a pointer to an array. They go
// through the view of x if it has one.

func (f *file) asSlice(x ast.Expr, s scope) string {
	if isSlice(f.typeOf(x)) {
		return f.text(x, s)
	}
	return f.primary(x, s) + "[:]"
}

func (f *file) length(x ast.Expr, s scope) string {
	if view := f.viewOf(x, s); view != "" {
		return view + ".Len()"
	}
	return f.rt("Len") + "(" + f.asSlice(x, s) + ")"
}

func (f *file) element(x ast.Expr, index string, s scope) string {
	if view := f.viewOf(x, s); view != "" {
		return "(*" + view + ".At(" + index + "))"
	}
	if k, ok := f.keyOf(x); ok && s.bound[k].pick != "" {
		return "(*" + s.bound[k].pick + "(" + index + "))"
	}
	return f.primary(x, s) + "[" + index + "]"
}

func (f *file) section(o operand, s scope) string {
	view := f.viewOf(o.base, s)
	if view == "" && o.lo == nil && o.hi == nil {
		return f.asSlice(o.base, s)
	}
	lo, hi := f.bounds(o, s)
	if view == "" {
		return f.primary(o.base, s) + "[" + lo + ":" + hi + "]"
	}
	return f.asPartOf(o.base, fmt.Sprintf("%s(&%s, %s, %s)", f.rt("Part"), view, lo, hi), s)
}

// asPartOf converts part, the code for a plain slice, to the type that slicing
// x gives.
func (f *file) asPartOf(x ast.Expr, part string, s scope) string {
	if k, _ := f.keyOf(x); s.bound[k].convert != "" {
		return s.bound[k].convert + "(" + part + ")"
	}
	return part
}

// bounds returns the code for the bounds of a section, with the defaults filled
// in.
func (f *file) bounds(o operand, s scope) (lo, hi string) {
	lo = "0"
	if o.lo != nil {
		lo = f.integer(o.lo, s)
	}
	switch {
	case o.isElement:
		return lo, "(" + lo + ")+1"
	case o.hi == nil:
		return lo, f.length(o.base, s)
	}
	return lo, f.integer(o.hi, s)
}
