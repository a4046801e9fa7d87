package effects_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// exportData has the export file of each package that the test data may import.
var exportData = sync.OnceValues(func() (map[string]string, error) {
	args := strings.Fields(`list -export -deps -f={{.ImportPath}}={{.Export}} bytes cmp container/heap container/list
		encoding/binary encoding/json errors fmt image image/draw log maps math/big math/rand/v2 reflect slices sort strconv sync sync/atomic time`)
	command := exec.Command("go", args...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[path] = file
	}
	return files, err
})

// A source is one checked file, and the Program of the kernels in it. Its package
// variables are on the device if their names start with "device".
type source struct {
	fset      *token.FileSet
	syntax    *ast.File
	info      *types.Info
	functions map[types.Object]*effects.Func
	*effects.Instances
	calls int // that analyses have followed
}

// check parses and type-checks a file. With a nil text, it reads it.
func check(t *testing.T, name string, text any) *source {
	t.Helper()
	exports, err := exportData()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	s := &source{fset: token.NewFileSet(), functions: map[types.Object]*effects.Func{}, info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
		Instances: map[*ast.Ident]types.Instance{},
	}}
	s.syntax, err = parser.ParseFile(s.fset, name, text, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	config := types.Config{Importer: importer.ForCompiler(s.fset, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, fmt.Errorf("exportData does not list %s", path)
		}
		return os.Open(exports[path])
	})}
	pkg, err := config.Check("p", s.fset, []*ast.File{s.syntax}, s.info)
	if err != nil {
		t.Fatal(err)
	}
	s.Instances = effects.NewInstances(s.fset)
	s.Add(pkg, s.info, true)
	for _, decl := range s.syntax.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok {
			s.functions[s.info.Defs[decl.Name]] = &effects.Func{Decl: decl, Info: s.info}
		}
	}
	return s
}

func (s *source) Func(f *types.Func) *effects.Func {
	s.calls++
	return s.functions[f.Origin()]
}

func (s *source) IsStandard(p *types.Package) bool { return p.Path() != "p" }

func (s *source) OnDevice(v *types.Var) bool { return strings.HasPrefix(v.Name(), "device") }

func (s *source) Guard(ast.Stmt) effects.Guard { return effects.Guard{} }

// kernel treats a function's body as a kernel, and its parameters as the host's data.
// As in a target region, arrays and structs are mapped and the rest is passed by value.
func (s *source) kernel(decl *ast.FuncDecl) (*effects.Kernel, map[string]*effects.Root) {
	k := &effects.Kernel{Info: s.info, Body: decl.Body, Roots: map[ast.Expr]*effects.Root{}}
	roots := map[string]*effects.Root{}
	for v := range s.info.Defs[decl.Name].(*types.Func).Signature().Params().Variables() {
		root := &effects.Root{Name: v.Name(), Type: v.Type()}
		switch effects.Core(v.Type()).(type) {
		case *types.Basic, *types.Pointer, *types.Slice:
			root.ByValue = effects.HostOnly(v.Type()) == ""
		}
		roots[v.Name()] = root
		for id := range ast.Preorder(decl.Body) {
			if id, ok := id.(*ast.Ident); ok && s.info.Uses[id] == v {
				k.Roots[id] = root
			}
		}
	}
	return k, roots
}

// function returns the declaration of that name.
func (s *source) function(name string) *ast.FuncDecl {
	for _, f := range s.functions {
		if f.Decl.Name.Name == name {
			return f.Decl
		}
	}
	return nil
}

// describe writes a root's uses as the test data does.
func describe(r *effects.Root) string {
	reads, writes := r.Uses()
	reads = slices.DeleteFunc(reads, func(path string) bool { return slices.Contains(writes, path) })
	text := r.Name
	if len(reads) > 0 {
		text += " reads " + strings.Join(reads, " ")
	}
	if len(writes) > 0 {
		text += " writes " + strings.Join(writes, " ")
	}
	return text
}

// describeAccess writes the facts about a root as the test data does.
func describeAccess(r *effects.Root) string {
	access, _ := r.Access()
	if access == 0 {
		return r.Name + " none"
	}
	text := r.Name
	for i, name := range strings.Fields("Adds Synchronises Awaits Reslices Grows Compares Reinterprets Replaces HostOnly") {
		if access&(1<<i) != 0 {
			text += " " + name
		}
	}
	return text
}
