package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// A reader who skims a condition does not expect it to change anything. The header of an if or
// a switch may declare variables, and any other statement goes on a line of its own.
func TestHeadersOnlyDeclare(t *testing.T) {
	for dir := range sources(t) {
		if under(dir, "conformance/internal/cases") { // These are input for ompgo, in any style.
			continue
		}
		files, err := filepath.Glob(filepath.Join("..", dir, "*.go"))
		harness.Must(t, err)
		for _, file := range files {
			fset := token.NewFileSet()
			syntax, err := parser.ParseFile(fset, file, nil, parser.SkipObjectResolution)
			harness.Must(t, err)
			for node := range ast.Preorder(syntax) {
				var init ast.Stmt
				switch s := node.(type) {
				case *ast.IfStmt:
					init = s.Init
				case *ast.SwitchStmt:
					init = s.Init
				case *ast.TypeSwitchStmt:
					init = s.Init
				}
				if assign, ok := init.(*ast.AssignStmt); init != nil && (!ok || assign.Tok != token.DEFINE) {
					t.Errorf("%v: move this statement out of the header", fset.Position(init.Pos()))
				}
			}
		}
	}
}
