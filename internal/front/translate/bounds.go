package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// plainLoop returns a loop whose own index counts up from lo to hi. Where the body is
// sure to use x[i], the loop stops at the end of x, and the compiler drops the check.
// The panic that is due then comes right after it, with the same index.
func (f *file) plainLoop(l *loop, lo, hi, labels string, s scope) string {
	i, begin, end, stop := l.index.Name, f.local("begin"), f.local("end"), f.local("stop")
	sure := f.sureElements(l, s)
	if len(sure) == 0 {
		return labels + f.at(l.body.Lbrace)[1:] + fmt.Sprintf("for %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s; %[1]s++ %[5]s\n", i, end, lo, hi, f.text(l.body, s))
	}
	var first, runs, last string
	lengths := []string{end}
	for _, element := range sure {
		x := f.text(element.X, s)
		run := f.local("run_" + x)
		first += f.at(element.Pos())[1:] + fmt.Sprintf("_ = %s[%s]\n", x, begin)
		last += f.at(element.Pos())[1:] + fmt.Sprintf("_ = %s[%s]\n", x, stop)
		lengths, runs = append(lengths, f.rt("Len")+"("+x+")"), runs+fmt.Sprintf("%s := %s[:%s]\n", run, x, stop)
		s.instead = f.insteadOfBase(l.body, element, run, s.instead)
	}
	return fmt.Sprintf("if %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s {\n", begin, end, lo, hi) + first +
		fmt.Sprintf("%s := %s(%s)\n", stop, f.rt("Least"), strings.Join(lengths, ", ")) + runs + labels + f.at(l.body.Lbrace)[1:] +
		fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s++ %[4]s\nif %[3]s < %[5]s {\n%[6]s}\n}\n", i, begin, stop, f.text(l.body, s), end, last)
}

// sureElements returns one x[i] for each slice that every iteration indexes so, before
// anything can keep it from that.
func (f *file) sureElements(l *loop, s scope) (list []*ast.IndexExpr) {
	if !types.Identical(f.typeOf(l.index), types.Typ[types.Int]) ||
		slices.ContainsFunc(f.regions, func(r *region) bool { return l.body.Pos() < r.Pos && r.Pos < l.body.End() }) {
		return nil
	}
	for _, stmt := range l.body.List {
		if _, isLoop := stmt.(*ast.RangeStmt); isLoop || targetsOf(stmt) == nil {
			break
		}
		ast.Inspect(stmt, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncLit:
				return false
			case *ast.BinaryExpr:
				return n.Op != token.LAND && n.Op != token.LOR
			case *ast.CallExpr:
				return f.Info.Types[n].Value == nil // A constant len evaluates nothing.
			case *ast.IndexExpr:
				k, isKey := f.keyOf(n.X)
				index, _ := n.Index.(*ast.Ident)
				b, bound := s.bound[k]
				// Only a kernel's own copy of a header is safe from every other goroutine and closure.
				if isKey && bound && b.view == "" && token.IsIdentifier(b.text) && isSlice(f.typeOf(n.X)) && s.instead[n] == "" &&
					f.Info.Uses[index] == f.Info.Defs[l.index] && !f.assigns(l.body, k) &&
					!slices.ContainsFunc(list, func(e *ast.IndexExpr) bool { return sameExpr(e, n) }) {
					list = append(list, n)
				}
			}
			return true
		})
	}
	return list
}

// insteadOfBase makes name stand for x wherever body has the same x[i].
func (f *file) insteadOfBase(body *ast.BlockStmt, element *ast.IndexExpr, name string, instead map[ast.Expr]string) map[ast.Expr]string {
	for n := range ast.Preorder(body) {
		if e, ok := n.(*ast.IndexExpr); ok && f.sameElement(e, element) {
			instead = with(instead, e.X, name)
		}
	}
	return instead
}
