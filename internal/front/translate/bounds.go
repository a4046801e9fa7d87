package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// plainLoop returns the code for a loop whose own index counts up from lo to
// hi, in a shape that lets the Go compiler eliminate bounds checks.
//
// If every iteration evaluates x[i], the loop runs over x[:stop], where stop is
// the least of hi and the lengths of all such slices. If it stopped before hi,
// the code after it evaluates &x[stop], which raises the panic that the next
// iteration would have raised. Such checks take an element's address and do not
// read it, since another goroutine may be writing fields that the loop leaves alone.
func (f *file) plainLoop(l *loop, plan loopPlan, lo, hi, labels string, s scope) string {
	i, begin, end, stop := l.index.Name, f.local("begin"), f.local("end"), f.local("stop")
	// The length of x must not change during the loop. Only a kernel's own copy of
	// a slice header is safe from other goroutines and from closures.
	elements := slices.DeleteFunc(slices.Clone(plan.elements), func(e *ast.IndexExpr) bool {
		k, _ := f.keyOf(e.X)
		return f.isRedirected(e.X, s) || !token.IsIdentifier(s.bound[k].text) || s.replacements[e] != ""
	})
	if len(elements) == 0 {
		return labels + f.atLine(l.body.Lbrace)[1:] + fmt.Sprintf("for %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s; %[1]s++ %[5]s\n", i, end, lo, hi, f.text(l.body, s))
	}
	var first, runs, last string
	lengths := []string{end}
	for _, element := range elements {
		x := f.text(element.X, s)
		run := f.local("run_" + x)
		first += f.atLine(element.Pos())[1:] + fmt.Sprintf("_ = &%s[%s]\n", x, begin)
		last += f.atLine(element.Pos())[1:] + fmt.Sprintf("_ = &%s[%s]\n", x, stop)
		lengths = append(lengths, f.rt("Len")+"("+x+")")
		runs += fmt.Sprintf("%s := %s[:%s]\n", run, x, stop)
		s.replacements = f.replaceBase(l.body, element, run, s.replacements)
	}
	return fmt.Sprintf("if %[1]s, %[2]s := %[3]s, %[4]s; %[1]s < %[2]s {\n", begin, end, lo, hi) + first +
		fmt.Sprintf("%s := %s(%s)\n", stop, f.rt("Least"), strings.Join(lengths, ", ")) + runs + labels + f.atLine(l.body.Lbrace)[1:] +
		fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s++ %[4]s\nif %[3]s < %[5]s {\n%[6]s}\n}\n", i, begin, stop, f.text(l.body, s), end, last)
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
