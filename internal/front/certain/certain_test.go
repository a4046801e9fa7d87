package certain_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/certain"
)

func TestInspect(t *testing.T) {
	for body, want := range map[string]string{
		"a[0] = a[1] + a[2]":                             "1 2 0",
		"a[0] = f(a[1]); a[2]++":                         "1",
		"a[0] = int(uint8(a[1])) + len(a); a[2]++":       "1 0 2",
		"_ = a[0] > 0 && a[1] > 0; a[2]++":               "0 2",
		"_ = a[0] > 0 || f(a[1]) > 0; a[2]++":            "0",
		"if a[0] > 0 { a[1]++ }; a[2]++":                 "0 2",
		"if a[0] > 0 { return }; a[2]++":                 "0",
		"if a[0] > 0 { panic(0) }; a[2]++":               "0",
		"for a[0] > 0 { a[1]++ }; a[2]++":                "0 2",
		"for range a { goto end }; a[0]++; end:":         "",
		"for { a[0]++ }; a[1]++":                         "",
		"switch a[0] { case a[1]: }; a[2]++":             "0 2",
		"_ = func() { a[0]++; return }; a[1]++":          "1",
		"_ = len(rows[0]); for range rows[1] {}; a[2]++": "2",
		"for _, v := range rows[0] { _ = v }":            "0",
		"<-c; a[0]++":                                    "",
	} {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "", "package p; func _(a []int, rows [][2]int, f func(int) int, c chan int) {"+body+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
		if _, err := new(types.Config).Check("p", fset, []*ast.File{file}, info); err != nil {
			t.Fatal(err)
		}
		var indices []string
		certain.Inspect(info, file.Decls[0].(*ast.FuncDecl).Body, func(n ast.Node) bool {
			if e, ok := n.(*ast.IndexExpr); ok {
				indices = append(indices, types.ExprString(e.Index))
			}
			return true
		})
		if got := strings.Join(indices, " "); got != want {
			t.Errorf("in %s, the certain indices are %q, want %q", body, got, want)
		}
	}
}
