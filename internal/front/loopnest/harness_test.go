package loopnest_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"reflect"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/effects"
	"github.com/omptarget-go/omptarget/internal/front/loopnest"
	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
)

// A program is a package without directives.
type program struct {
	info  *types.Info
	decls map[types.Object]*ast.FuncDecl
}

func (p *program) Callee(f *types.Func) *effects.Func {
	if decl := p.decls[f.Origin()]; decl != nil && decl.Body != nil {
		return &effects.Func{Decl: decl, Info: p.info}
	}
	return nil
}

func (*program) IsQuery(*types.Func) bool                 { return false }
func (*program) MayBeAbsent(*types.Var) bool              { return false }
func (*program) Directives(ast.Stmt) []loopnest.Directive { return nil }

var (
	fset     = token.NewFileSet()
	standard = importer.ForCompiler(fset, "gc", nil)
)

// analyze returns the nest of each function of a file whose name starts with kernel.
// The parameters of the function are those of the kernel.
func analyze(source string) (map[string]*loopnest.Nest, error) {
	file, err := parser.ParseFile(fset, "k.go", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}, Implicits: map[ast.Node]types.Object{}, Instances: map[*ast.Ident]types.Instance{}}
	if _, err := (&types.Config{Importer: standard}).Check("k", fset, []*ast.File{file}, info); err != nil {
		return nil, err
	}
	p := &program{info, map[types.Object]*ast.FuncDecl{}}
	for _, decl := range file.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok {
			p.decls[info.Defs[decl.Name]] = decl
		}
	}
	nests := map[string]*loopnest.Nest{}
	for obj, decl := range p.decls {
		if !strings.HasPrefix(obj.Name(), "kernel") {
			continue
		}
		k := &loopnest.Kernel{Info: info, Body: decl.Body}
		for v := range obj.(*types.Func).Signature().Params().Variables() {
			param := loopnest.Param{Type: v.Type()}
			for n := range ast.Preorder(decl.Body) {
				if id, ok := n.(*ast.Ident); ok && info.Uses[id] == v {
					param.Uses = append(param.Uses, id)
				}
			}
			k.Params = append(k.Params, param)
		}
		nests[obj.Name()] = loopnest.Analyze(p, k)
	}
	return nests, nil
}

func compile[P any](t testing.TB, nest *loopnest.Nest) *footprint.Program {
	t.Helper()
	p, err := footprint.Compile(nest.String(), reflect.TypeFor[P]())
	if err != nil {
		t.Fatalf("%v\n%s", err, nest)
	}
	return p
}
