package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

const (
	targetPath  = "github.com/omptarget-go/omptarget/target"
	runtimePath = targetPath + "/omprt"
)

// A translator holds the state of one call of Translate.
type translator struct {
	Program
	style       Style
	diagnostics []Diagnostic
	current     token.Pos // the directive or declaration that is being worked on

	files           []*file
	functions       map[objectID]*function
	globals         map[objectID]*global
	methods         map[string][]*function // by name
	variables       *effects.Variables
	instances       *effects.Instances         // made on first use
	guards          map[ast.Stmt]effects.Guard // likewise
	hostKernels     []HostKernel
	callsInterfaces bool                      // see Result
	funcValues      []funcValue               // the cached result of allFuncValues
	hostFuncs       map[ast.Expr]*hostFunc    // made by allHostFuncs
	hostFuncList    []*hostFunc               // the same, in order
	sources         map[*token.File]string    // the text of files, and of the expressions in directives
	accessors       map[[2]objectID]*accessor // by the struct type and its field
}

// An objectID identifies a declaration by its position. Unlike a types.Object,
// it is the same in a package and in that package's variant with tests.
type objectID struct {
	file   string
	offset int
}

func (t *translator) idOf(obj types.Object) objectID {
	p := t.Fset.PositionFor(obj.Pos(), false)
	return objectID{p.Filename, p.Offset}
}

// A pkgState is a package, with the names and declarations that its files
// share.
type pkgState struct {
	*Package
	taken         map[string]bool   // every identifier in the package, and every generated name
	defined       map[string]bool   // the names that the package declares, other than imports
	names         map[string]string // the generated name for each purpose; see local
	dependencies  map[string]bool   // the cache of dependsOn
	mappers       []*mapper
	reductions    []*reduction
	prerequisites []prerequisite
	dynamicTypes  *candidates // made on first use
	ordersAtomics bool        // a requires directive gives atomics a memory order other than relaxed
}

// A file is one source file, with the directives found in it and the
// declarations generated for it.
type file struct {
	*translator
	*pkgState
	syntax *ast.File
	name   string

	regions      []*region                    // in source order, stand-alone directives too
	governing    map[ast.Stmt]*region         // the outermost directive on each statement
	standAlone   map[*ast.BlockStmt][]*region // the directives without a statement, by their block
	frames       map[*ast.BlockStmt]*frame    // by the body of their function
	declares     []*directive.Directive       // the declarative directives
	clones       []*function
	ownAccessors []*accessor // the accessors that the file declares

	packageVariables []*types.Var

	followed    []string             // the keys of the interface types whose values its kernels get from the host
	followedFor *directive.Directive // the first such kernel
	callable    []*effects.HostFunc  // the cache of kernelFuncs.All
	described   []*hostFunc          // the literals and method values that it describes

	imports  map[string]string       // the names of the imports to add, by path
	topLevel map[string]string       // the names of declarations to add, by what they are for
	aliases  map[types.Object]string // the aliases of local types that are shadowed where a directive needs them
	trailer  strings.Builder         // the declarations to add at the end of the file
}

func (f *file) isTest() bool { return strings.HasSuffix(f.name, "_test.go") }

func newTranslator(p Program, style Style) *translator {
	t := &translator{Program: p, style: style, functions: map[objectID]*function{}, globals: map[objectID]*global{},
		accessors: map[[2]objectID]*accessor{}, methods: map[string][]*function{}, sources: map[*token.File]string{}}
	// A package's variant with tests has all the package's files. It is sorted
	// first, so that each file is taken from it.
	packages := slices.SortedFunc(slices.Values(p.Packages), func(a, b *Package) int {
		return cmp.Or(cmp.Compare(a.Types.Path(), b.Types.Path()), len(b.Files)-len(a.Files))
	})
	seen := map[string]bool{}
	for _, p := range packages {
		u := &pkgState{Package: p}
		for _, syntax := range p.Files {
			if name := t.Fset.File(syntax.FileStart).Name(); !seen[name] {
				seen[name] = true
				t.addFile(u, syntax, name)
			}
		}
	}
	return t
}

func (t *translator) addFile(u *pkgState, syntax *ast.File, name string) {
	f := &file{translator: t, pkgState: u, syntax: syntax, name: name, governing: map[ast.Stmt]*region{},
		standAlone: map[*ast.BlockStmt][]*region{}, frames: map[*ast.BlockStmt]*frame{},
		imports: map[string]string{}, topLevel: map[string]string{}, aliases: map[types.Object]string{}}
	t.files = append(t.files, f)
	for _, decl := range syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if obj, ok := u.Info.Defs[decl.Name].(*types.Func); ok && decl.Body != nil {
				t.functions[t.idOf(obj)] = &function{Func: effects.Func{Decl: decl, Info: u.Info}, file: f, obj: obj}
				if decl.Recv != nil {
					t.methods[obj.Name()] = append(t.methods[obj.Name()], t.functionOf(obj))
				}
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.VAR {
					for _, name := range spec.Names {
						if obj, ok := u.Info.Defs[name].(*types.Var); ok {
							f.packageVariables = append(f.packageVariables, obj)
							t.globals[t.idOf(obj)] = &global{file: f, spec: spec}
						}
					}
				}
			}
		}
	}
}

// report adds a diagnostic, unless it is a duplicate.
func (t *translator) report(d Diagnostic) {
	where := t.Fset.Position(d.Pos)
	if !slices.ContainsFunc(t.diagnostics, func(e Diagnostic) bool {
		return e.Message == d.Message && t.Fset.Position(e.Pos) == where
	}) {
		t.diagnostics = append(t.diagnostics, d)
	}
}

func (t *translator) errorf(pos token.Pos, format string, args ...any) {
	t.report(Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...)})
}

func (t *translator) warnf(pos token.Pos, format string, args ...any) {
	t.report(Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...), Warning: true})
}

// source returns the text of the file that pos lies in.
func (t *translator) source(pos token.Pos) string {
	file := t.Fset.File(pos)
	text, ok := t.sources[file]
	if !ok {
		content, err := t.ReadFile(file.Name())
		if err == nil && len(content) != file.Size() {
			err = fmt.Errorf("%s changed while it was being read", file.Name())
		}
		text = string(content)
		if err != nil {
			t.errorf(token.Pos(file.Base()), "%v", err)
			text = strings.Repeat(" ", file.Size())
		}
		t.sources[file] = text
	}
	return text
}

// between returns the source text from one position to another.
func (t *translator) between(from, to token.Pos) string {
	file := t.Fset.File(from)
	return t.source(from)[file.Offset(from):file.Offset(to)]
}

// typeName formats a type for a message.
func (f *file) typeName(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == f.Types {
			return ""
		}
		return p.Name()
	})
}
