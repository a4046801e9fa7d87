package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// plainLoop returns the code for a loop whose own index counts up from lo to
// hi, in a shape that lets the Go compiler eliminate bounds checks.
//
// If every iteration evaluates x[i], the loop runs over x[:stop], where stop is
// the least of hi and the lengths of all such slices. If it stopped before hi,
// the code after it evaluates x[stop], which raises the panic that the next
// iteration would have raised.
func (f *file) plainLoop(l *loop, lo, hi, labels string, s scope) string {
	i, begin, end, stop := l.index.Name, f.local("begin"), f.local("end"), f.local("stop")
	elements := f.unconditionalElements(l, s)
	if len(elements) == 0 {
		return labels + f.atLine(l.body.Lbrace)[1:] + fmt.Sprintf("for %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s; %[1]s++ %[5]s\n", i, end, lo, hi, f.text(l.body, s))
	}
	var first, runs, last string
	lengths := []string{end}
	for _, element := range elements {
		x := f.text(element.X, s)
		run := f.local("run_" + x)
		first += f.atLine(element.Pos())[1:] + fmt.Sprintf("_ = %s[%s]\n", x, begin)
		last += f.atLine(element.Pos())[1:] + fmt.Sprintf("_ = %s[%s]\n", x, stop)
		lengths = append(lengths, f.rt("Len")+"("+x+")")
		runs += fmt.Sprintf("%s := %s[:%s]\n", run, x, stop)
		s.replacements = f.replaceBase(l.body, element, run, s.replacements)
	}
	return fmt.Sprintf("if %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s {\n", begin, end, lo, hi) + first +
		fmt.Sprintf("%s := %s(%s)\n", stop, f.rt("Least"), strings.Join(lengths, ", ")) + runs + labels + f.atLine(l.body.Lbrace)[1:] +
		fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s++ %[4]s\nif %[3]s < %[5]s {\n%[6]s}\n}\n", i, begin, stop, f.text(l.body, s), end, last)
}

// unconditionalElements returns one x[i] for each slice x that every iteration
// indexes with the loop's index i. It looks only at the assignments that begin
// the body, before any branch can skip them.
func (f *file) unconditionalElements(l *loop, s scope) (list []*ast.IndexExpr) {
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
				// The length of x must not change during the loop. Only a kernel's own
				// copy of a slice header is safe from other goroutines and from
				// closures.
				if isKey && bound && b.view == "" && token.IsIdentifier(b.text) && isSlice(f.typeOf(n.X)) && s.replacements[n] == "" &&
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

// replaceBase returns replacements, extended so that name replaces x in each
// occurrence in body of the element x[i].
func (f *file) replaceBase(body *ast.BlockStmt, element *ast.IndexExpr, name string, replacements map[ast.Expr]string) map[ast.Expr]string {
	for n := range ast.Preorder(body) {
		if e, ok := n.(*ast.IndexExpr); ok && f.sameElement(e, element) {
			replacements = withReplacement(replacements, e.X, name)
		}
	}
	return replacements
}
