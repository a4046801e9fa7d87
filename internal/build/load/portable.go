package load

import (
	"embed"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// portable has a file for each package of the standard library in which a pure function depends on Go's runtime,
// on reflection, or on state that is set up at its first use. The file's functions take the place of those with the
// same names, in compiled kernels.
//
//go:embed portable
var portable embed.FS

// withPortableFunctions returns the files of a library's package with those functions, or nil if it has none.
func (l *deviceLoader) withPortableFunctions(p *gocmd.Package, files []*ast.File) []*ast.File {
	text, err := portable.ReadFile("portable/" + p.ImportPath + ".go.txt")
	if err != nil {
		return nil
	}
	added, err := parseFile(l.fset, filepath.Join(p.Dir, "ompgo_portable.go"), text)
	if err != nil {
		return nil
	}
	isReplaced := func(old *ast.FuncDecl) bool {
		return slices.ContainsFunc(added.Decls, func(decl ast.Decl) bool {
			fn, ok := decl.(*ast.FuncDecl)
			return ok && fn.Name.Name == old.Name.Name && receiverOf(fn) == receiverOf(old)
		})
	}
	var all []*ast.File
	for _, file := range files {
		copied := *file
		copied.Decls = slices.Clone(file.Decls)
		for i, decl := range copied.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && isReplaced(fn) { // It stays, because it may be the only user of an import.
				unnamed := *fn
				unnamed.Name = &ast.Ident{NamePos: fn.Name.NamePos, Name: "_"}
				copied.Decls[i] = &unnamed
			}
		}
		all = append(all, &copied)
	}
	return append(all, added)
}

// receiverOf returns the text of a method's receiver type, or "" for a function.
func receiverOf(fn *ast.FuncDecl) string {
	if fn.Recv == nil {
		return ""
	}
	return types.ExprString(fn.Recv.List[0].Type)
}
