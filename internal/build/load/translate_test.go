package load

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

func TestAFaultInGeneratedCodeIsAtTheUsersLine(t *testing.T) {
	for _, code := range []string{"var _ = )", "var _ int = missing"} {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "generated.go", "package p\n//line user.go:12:1\n"+code, 0)
		if err == nil {
			_, err = new(types.Config).Check("p", fset, []*ast.File{file}, nil)
		}
		d, ok := internalError(err)
		if !ok || !strings.HasPrefix(d.String(), "user.go:12:") || !strings.Contains(d.Message, "internal error") {
			t.Errorf("%s is reported as %v", code, d)
		}
	}
}
