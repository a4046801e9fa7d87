package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// The user's text is copied, with edits. So comments and layout survive, and a //line
// comment after each insertion keeps every line where it was.

// A scope is what a piece of the user's code means at the place where it is written out.
type scope struct {
	thread  string    // the running *target.Thread, or "" on the host outside any region
	kernel  *region   // the target region that the code is in
	head    *region   // the region whose teams and threads are running already
	loops   []counted // of the region that is starting, if their headers have been evaluated
	frame   *frame
	bound   map[key]binding
	instead map[ast.Expr]string
	// continues go on with a loop whose body has become a function.
	continues []*ast.BranchStmt
}

// A binding is what stands for a variable.
type binding struct {
	text    string
	view    string // the target.View to index, if only a part of it may be mapped
	convert string // the type that slices of the view must be given, or ""
}

// binding returns s with one more binding.
func (s scope) binding(k key, b binding) scope {
	bound := map[key]binding{}
	maps.Copy(bound, s.bound)
	bound[k], s.bound = b, bound
	return s
}

type edit struct {
	from, to token.Pos
	text     string
}

// An editor collects the edits to one piece of code.
type editor struct {
	*file
	scope
	governed ast.Stmt // whose directives are being dealt with by the caller
	edits    []edit
}

func (e *editor) replace(n ast.Node, text string) {
	e.edits = append(e.edits, edit{n.Pos(), n.End(), text})
}
func (e *editor) insert(at token.Pos, text string) { e.edits = append(e.edits, edit{at, at, text}) }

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

// text returns the code for n.
func (f *file) text(n ast.Node, s scope) string {
	e := editor{file: f, scope: s}
	ast.Inspect(n, e.visit)
	text := e.apply(n.Pos(), n.End())
	if x, ok := n.(ast.Expr); ok && f.Fset.File(n.Pos()) != f.Fset.File(f.syntax.Package) {
		return f.keepLine(x) + text
	}
	return text
}

// moved is text for an expression that is written out away from its statement.
func (f *file) moved(x ast.Expr, s scope) string { return f.keepLine(x) + f.text(x, s) }

// keepLine returns the comment that gives a moved expression its own line, if it has a
// call or an index in it, and so may panic.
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
	return f.at(r.stmt.Pos()) + e.apply(r.stmt.Pos(), r.stmt.End()) + "\n"
}

func (f *file) fileName(p token.Position) string {
	if f.style == Standalone {
		return filepath.Base(p.Filename)
	}
	return p.Filename
}

// at starts a new line that counts as the line of pos.
func (f *file) at(pos token.Pos) string { return f.lineComment(pos, 0) + "\n" }

func (f *file) lineComment(pos token.Pos, later int) string {
	p := f.Fset.Position(pos)
	if strings.ContainsAny(p.Filename, "\r\n") {
		f.errorf(f.syntax.Package, "a file with directives cannot have a line break in its path")
	}
	return fmt.Sprintf("\n//line %s:%d:1", f.fileName(p), p.Line+later)
}

// resume ends an insertion, before the user's text goes on at pos.
func (f *file) resume(pos token.Pos) string {
	if rest := f.restOfLine(pos); strings.TrimRight(rest, "\r") == "" {
		return f.lineComment(pos, 1)
	}
	return f.at(pos)
}

func (f *file) restOfLine(pos token.Pos) string {
	rest, _, _ := strings.Cut(f.source(pos)[f.Fset.File(pos).Offset(pos):], "\n")
	return rest
}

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
		e.insert(body.Lbrace+1, e.at(body.Lbrace)+e.prologue(e.frame)+e.resume(body.Lbrace+1))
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
		for _, r := range e.standAlone[n] {
			after := r.End + token.Pos(len(e.restOfLine(r.End)))
			e.insert(after, strings.TrimRight(e.standAloneText(r, e.scope), "\n")+e.resume(after))
		}
	case *ast.DeclStmt:
		if aliases := e.aliasesAfter(n); aliases != "" {
			e.insert(n.End(), aliases+e.resume(n.End()))
		}
	case *ast.RangeStmt:
		if view := e.viewOf(n.X, e.scope); view != "" && n.Value == nil {
			e.instead = with(e.instead, n.X, view+".Len()")
		}
	case *ast.LabeledStmt:
		if r := e.labelled(n.Label); r != nil && !e.jumpsTo(n.Label, r, true) {
			e.edits = append(e.edits, edit{n.Pos(), n.Colon + 1, ""})
		}
	default:
		if jump, ok := n.(*ast.BranchStmt); ok && slices.Contains(e.continues, jump) {
			e.replace(n, "return")
			return false
		} else if ok && jump.Label != nil {
			if r := e.labelled(jump.Label); r != nil && jumpsOver(jump, r) {
				e.instead = with(e.instead, jump.Label, e.outerLabel(jump.Label))
			}
		}
		if before, after := e.aroundExit(n, e.frame); before != "" || after != "" {
			e.insert(n.Pos(), before+e.at(n.Pos()))
			e.insert(n.End(), after+e.resume(n.End()))
		}
	}
	return true
}

func with(instead map[ast.Expr]string, e ast.Expr, text string) map[ast.Expr]string {
	extended := map[ast.Expr]string{e: text}
	maps.Copy(extended, instead)
	return extended
}

func (e *editor) expression(n ast.Expr) bool {
	text, ok := e.instead[n]
	if k, isKey := e.keyOf(n); isKey && !ok {
		text = e.bound[k].text
	}
	switch n := n.(type) {
	case *ast.IndexExpr:
		if text == "" && e.viewOf(n.X, e.scope) != "" {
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
		if text == "" && n.Op == token.AND && e.instead[n.X] == "" {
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

// address returns the text that replaces &x if x stands for a dereference, or "". A kernel's
// field is left as it is, to keep its check for a nil struct.
func (e *editor) address(x ast.Expr) string {
	if index, ok := x.(*ast.IndexExpr); ok && e.viewOf(index.X, e.scope) != "" {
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
		if name := callee.Name(); name != "len" && name != "cap" {
			break
		}
		throughView := false
		for part := range ast.Preorder(n.Args[0]) {
			x, ok := part.(ast.Expr)
			throughView = throughView || ok && e.viewOf(x, e.scope) != ""
		}
		if constant := e.Info.Types[n].Value; constant != nil && throughView {
			return constant.String() // A call of the view would end its being constant.
		} else if e.viewOf(n.Args[0], e.scope) != "" {
			return e.length(n.Args[0], e.scope)
		}
	case *types.Func:
		if e.thread == "" {
			break
		}
		if method := queryOf(callee); method != "" {
			// The file may have no other use for its import.
			name := e.between(n.Fun.Pos(), n.Fun.End())
			e.declare("Keep", name, func(string) string { return "var _ = " + name })
			return e.thread + "." + method
		}
		if fn := e.functionOf(callee); fn != nil && fn.clone != "" {
			e.callClone(n, fn)
		}
	}
	return ""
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
	if tv := f.Info.Types[x]; types.Identical(types.Default(tv.Type), types.Typ[types.Int]) {
		return f.text(x, s)
	} else if tv.Value != nil && isBasic(tv.Type, types.IsUntyped) {
		return f.text(x, s)
	}
	return f.rt("Int") + "(" + f.text(x, s) + ")"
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

// The next four work on a slice, an array or a pointer to one, through its view if it has one.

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

// asPartOf gives a plain slice the type that slicing x has.
func (f *file) asPartOf(x ast.Expr, part string, s scope) string {
	if k, _ := f.keyOf(x); s.bound[k].convert != "" {
		return s.bound[k].convert + "(" + part + ")"
	}
	return part
}

func (f *file) bounds(o operand, s scope) (lo, hi string) {
	lo = "0"
	if o.lo != nil {
		lo = f.integer(o.lo, s)
	}
	switch {
	case o.single:
		return lo, "(" + lo + ")+1"
	case o.hi == nil:
		return lo, f.length(o.base, s)
	}
	return lo, f.integer(o.hi, s)
}
