package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"
)

func isTest(fset *token.FileSet, n ast.Node) bool {
	return strings.HasSuffix(fset.File(n.Pos()).Name(), "_test.go")
}

// isTestMain reports whether fn is a TestMain function. Like the go command, it
// does not count an ordinary test of that name.
func isTestMain(fset *token.FileSet, fn *ast.FuncDecl, info *types.Info) bool {
	params := fn.Type.Params.List
	return fn.Name.Name == "TestMain" && fn.Recv == nil && isTest(fset, fn) && len(params) == 1 &&
		types.TypeString(info.TypeOf(params[0].Type), nil) == "*testing.M"
}

func (f *file) addTestMain() {
	if f.Types.Scope().Lookup("TestMain") != nil {
		return
	}
	f.addImport(testing, "testing", "")
	f.trailer += fmt.Sprintf("\nfunc TestMain(m *%s.M) { %s.Exit(m.Run()) }\n", testing, atExit)
}

// wrapExits makes the tools report when the program ends: by returning from
// main or TestMain, or by calling os.Exit or log.Fatal.
func (f *file) wrapExits() {
	for _, decl := range f.syntax.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || fn.Body == nil {
			continue
		}
		if isMain := fn.Name.Name == "main" && fn.Recv == nil && f.Types.Name() == "main"; isMain && !f.Tests || isTestMain(f.Fset, fn, f.Info) {
			f.insert(fn.Body.Lbrace+1, "defer "+atExit+".Return();")
		}
	}
	f.replaceExits(f.syntax)
}

// replaceExits redirects os.Exit and log.Fatal to package atexit.
func (f *file) replaceExits(root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		e, _ := n.(ast.Expr)
		id, _ := n.(*ast.Ident)
		if selector, ok := n.(*ast.SelectorExpr); ok {
			id = selector.Sel
		}
		if fn, ok := f.Info.Uses[id].(*types.Func); ok && !strings.Contains(f.text(e), "\n") {
			switch fn.FullName() {
			case "os.Exit", "log.Fatal", "log.Fatalf", "log.Fatalln":
				f.replace(e.Pos(), e.End(), atExit+"."+fn.Name())
				f.keep(f.text(e))
				return false
			}
		}
		return true
	})
}
