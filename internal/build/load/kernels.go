package load

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

const outlinePath = lower.RuntimePath + "/outline"

// alwaysNeeded are the packages whose functions most kernels call.
var alwaysNeeded = []string{outlinePath, lower.RuntimePath, runtimeModule + "/target", runtimeModule + "/target/omprt",
	"errors", "math", "math/bits", "sync/atomic", "unicode/utf8"}

// hostOnly lists the packages, each with its subdirectories, that are never
// loaded from source, because a kernel could not run their code anyway.
var hostOnly = []string{"context", "fmt", "internal/abi", "internal/godebug", "internal/race", "internal/reflectlite", "internal/runtime", "internal/sync",
	"internal/syscall", "io/fs", "log", "net", "os", "reflect", "runtime", "sync", "syscall", "testing", runtimeModule}

// Kernels compiles the kernels of a program that has been translated without
// errors. Host loops are never the cause of an error: they stay Go code if the
// compiler fails, or if the module lacks what loads native code. They also do in a
// build that instruments Go code.
func (g *Graph) Kernels(p *Program, o kernel.Options) ([]*kernel.Package, error) {
	o.HostLoops = o.HostLoops && !g.Go.Instruments()
	packages, err := g.compile(p, o)
	hasHostLoops := slices.ContainsFunc(packages, func(pkg *kernel.Package) bool {
		return slices.ContainsFunc(pkg.Kernels, func(k abi.Kernel) bool { return k.HostLoop })
	})
	if err != nil && o.HostLoops && !o.Debug.Verify || hasHostLoops && g.RequireForOverlay(runtimeModule+"/target/omprt/native") != nil {
		o.HostLoops = false
		return g.compile(p, o)
	}
	return packages, err
}

// compile runs the kernel compiler.
//
// Type-checking the function bodies of everything that a program imports would
// take seconds. So the first attempt loads bodies only for the user's own
// packages and alwaysNeeded. If a kernel calls into another package, the
// compiler names it, and the attempt is repeated with that package too.
func (g *Graph) compile(p *Program, o kernel.Options) ([]*kernel.Package, error) {
	files, diagnostics := p.Translate(translate.Device)
	if diagnostics.Failed() {
		return nil, fmt.Errorf("%v; -offload-arch=none may also avoid it", diagnostics[slices.IndexFunc(diagnostics, func(d Diagnostic) bool { return !d.Warning })])
	}
	l := &deviceLoader{Graph: g, translated: files, fset: token.NewFileSet(), libraries: map[string]*gocmd.Package{}, syntax: map[string]*ast.File{},
		wanted: slices.Clone(alwaysNeeded)}
	paths := slices.Clone(alwaysNeeded)
	for _, pkg := range g.Packages {
		paths = append(paths, slices.DeleteFunc(slices.Clone(pkg.Imports), func(path string) bool { return l.graphPackage(path) != nil })...)
	}
	if err := l.list(paths); err != nil {
		return nil, err
	}
	var err error
	l.cgoOutput, err = g.runCgo(g.Packages)
	if err != nil {
		return nil, err
	}
	for {
		program, err := l.load()
		if err != nil {
			return nil, err
		}
		program.HostKernels = p.HostKernels
		compiled, err := kernel.Compile(program, o, l.canLoad)
		missing, ok := errors.AsType[*kernel.MissingError](err)
		if !ok {
			return compiled, err
		}
		for _, path := range missing.Paths {
			l.want(path)
		}
	}
}

// canLoad reports whether a package's source may be loaded, and has not been asked for yet.
func (l *deviceLoader) canLoad(path string) bool {
	return !slices.Contains(l.wanted, path) &&
		(l.graphPackage(path) != nil || !slices.ContainsFunc(hostOnly, func(top string) bool { return strings.HasPrefix(path+"/", top+"/") }))
}

// want asks for the source of a package. To save attempts, a library's internal packages come with it.
func (l *deviceLoader) want(path string) {
	if !l.canLoad(path) {
		return
	}
	l.wanted = append(l.wanted, path)
	if p := l.libraries[path]; p != nil && l.graphPackage(path) == nil {
		for _, imported := range p.Imports {
			if strings.Contains(imported, "internal/") {
				l.want(imported)
			}
		}
	}
}

// A deviceLoader type-checks a program that was translated in the Device style,
// and builds its go/ssa form for the kernel compiler.
type deviceLoader struct {
	*Graph
	translated map[string][]byte
	cgoOutput  map[string][]string // the files that cgo generates, by import path; go/ssa needs the types of C's names
	wanted     []string            // the paths of packages whose functions kernels need

	fset      *token.FileSet
	syntax    map[string]*ast.File
	libraries map[string]*gocmd.Package // the standard library and the runtime, with export data
	order     []string                  // the keys of libraries, each after its imports

	// Each call of load resets these fields.
	program  kernel.Program
	checked  map[string]*types.Package // by ImportPath
	syntaxOf map[*types.Package][]*ast.File
}

// graphPackage returns the graph's package with the import path, or nil for a
// library.
func (l *deviceLoader) graphPackage(importPath string) *Package {
	if i := slices.IndexFunc(l.Packages, func(p *Package) bool { return p.ImportPath == importPath }); i >= 0 {
		return l.Packages[i]
	}
	return nil
}

// list adds packages and their dependencies to l.libraries.
func (l *deviceLoader) list(paths []string) error {
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return l.libraries[path] != nil || path == "C" || strings.Contains(path, " ") })
	if len(paths) == 0 {
		return nil
	}
	listed, err := l.Go.List(gocmd.Deps|gocmd.Export, paths...)
	for _, p := range listed {
		if l.libraries[p.ImportPath] == nil {
			l.libraries[p.ImportPath] = p
			l.order = append(l.order, p.ImportPath)
		}
	}
	return err
}

// load makes one attempt: it type-checks the program, with the function bodies
// of the wanted packages.
func (l *deviceLoader) load() (kernel.Program, error) {
	l.program = kernel.Program{SSA: ssa.NewProgram(l.fset, ssa.InstantiateGenerics), Sources: map[*types.Package]lower.Source{}, Own: map[*ssa.Package]string{}}
	l.checked, l.syntaxOf = map[string]*types.Package{"unsafe": types.Unsafe}, map[*types.Package][]*ast.File{}
	// Check the wanted libraries first, so that export data which mentions their
	// types uses the same objects.
	for i := 0; i < len(l.order); i++ {
		if p := l.libraries[l.order[i]]; slices.Contains(l.wanted, p.ImportPath) && l.graphPackage(p.ImportPath) == nil {
			if err := l.check(p, true, true); err != nil {
				return l.program, err
			}
		}
	}
	for _, p := range l.Packages {
		hasKernels := slices.ContainsFunc(p.Sources(), func(name string) bool { return l.translated[name] != nil })
		// If a package does not compile, the go command will report it.
		if err := l.check(p.Package, hasKernels || !p.Immutable || slices.Contains(l.wanted, p.Path()), false); err != nil && hasKernels {
			if d, ok := internalError(err); ok {
				err = fmt.Errorf("%v; -offload-arch=none may also avoid it", d)
			}
			return l.program, err
		}
	}
	for _, pkg := range l.checked {
		l.create(pkg)
	}
	// Of a package's variants, the one with the most files stands for the
	// package.
	largest := map[string]*Package{}
	for _, p := range l.Packages {
		if other := largest[p.Path()]; l.checked[p.ImportPath] != nil && (other == nil || len(p.GoFiles) > len(other.GoFiles)) {
			largest[p.Path()] = p
		}
	}
	for _, p := range largest {
		l.program.Own[l.program.SSA.Package(l.checked[p.ImportPath])] = p.Dir
	}
	err := l.markForeignVariables()
	return l.program, err
}

// create adds a package and its imports to the go/ssa program.
func (l *deviceLoader) create(pkg *types.Package) {
	if l.program.SSA.Package(pkg) == nil {
		l.program.SSA.CreatePackage(pkg, l.syntaxOf[pkg], l.program.Sources[pkg].Info, true)
		for _, imported := range pkg.Imports() {
			l.create(imported)
		}
	}
}

// check type-checks a package from source. Unless bodies is set, it checks only
// the declarations.
func (l *deviceLoader) check(p *gocmd.Package, bodies, library bool) error {
	usual := slices.Concat(p.GoFiles, p.CgoFiles)
	names, portable := usual, false
	if output := l.cgoOutput[p.Path()]; output != nil {
		names = slices.Concat(p.GoFiles, output)
	} else if bodies && slices.Contains(l.wanted, p.Path()) {
		names = portableFiles(p, slices.Clone(usual), l.Go.Tags())
		if !library && !slices.Equal(names, usual) && !l.declareAlike(p, names, usual) {
			names = usual // The portable files would lay out data unlike the host. A kernel that reaches the assembly is refused.
		}
		portable = !slices.Equal(names, usual)
	}
	pkg, info, files, err := l.checkFiles(p, names, bodies, library)
	if err != nil && portable { // The portable files may need another architecture's version of an import.
		portable = false
		pkg, info, files, err = l.checkFiles(p, usual, bodies, library)
	}
	if err != nil {
		return err
	}
	l.checked[p.ImportPath] = pkg
	if bodies {
		l.program.Sources[pkg], l.syntaxOf[pkg] = lower.Source{Files: files, Info: info, Library: library, Portable: portable}, files
	}
	return nil
}

// declareAlike reports whether two sets of a package's files agree on
// everything that may decide the layout of data: the types, variables and
// exported constants that both declare.
func (l *deviceLoader) declareAlike(p *gocmd.Package, some, others []string) bool {
	a, _, _, errA := l.checkFiles(p, some, false, false)
	b, _, _, errB := l.checkFiles(p, others, false, false)
	if errA != nil || errB != nil {
		return false
	}
	describe := func(o types.Object) string {
		switch o := o.(type) {
		case *types.TypeName, *types.Var:
			return types.TypeString(o.Type().Underlying(), nil)
		case *types.Const:
			if o.Exported() {
				return o.Val().ExactString()
			}
		}
		return ""
	}
	return !slices.ContainsFunc(a.Scope().Names(), func(name string) bool {
		one, other := describe(a.Scope().Lookup(name)), describe(b.Scope().Lookup(name))
		return one != other && one != "" && other != ""
	})
}

func (l *deviceLoader) checkFiles(p *gocmd.Package, names []string, bodies, library bool) (*types.Package, *types.Info, []*ast.File, error) {
	files, err := l.parse(p, names)
	if err != nil {
		return nil, nil, nil, err
	}
	if replaced := l.withPortableFunctions(p, files); replaced != nil {
		// If they do not fit this release of Go, a kernel that reaches the originals is refused.
		if pkg, info, err := l.checkSyntax(p, replaced, bodies, library); err == nil {
			return pkg, info, replaced, nil
		}
	}
	pkg, info, err := l.checkSyntax(p, files, bodies, library)
	return pkg, info, files, err
}

func (l *deviceLoader) checkSyntax(p *gocmd.Package, files []*ast.File, bodies, library bool) (*types.Package, *types.Info, error) {
	// FakeImportC leaves the standard library's C names without types, but no
	// kernel can use them.
	var first error
	config := types.Config{Sizes: types.SizesFor("gc", "amd64"), IgnoreFuncBodies: !bodies, FakeImportC: true,
		Error:    func(err error) { first = cmp.Or(first, err) },
		Importer: importerFunc(func(path string) (*types.Package, error) { return l.importPackage(cmp.Or(p.ImportMap[path], path)) })}
	if p.Module != nil && !library {
		config.GoVersion = "go" + cmp.Or(p.Module.GoVersion, "1.16")
	}
	info := newInfo()
	pkg, _ := config.Check(p.Path(), l.fset, files, info)
	return pkg, info, first
}

func (l *deviceLoader) importPackage(importPath string) (*types.Package, error) {
	if pkg := l.checked[importPath]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	importPath, _, _ = strings.Cut(importPath, " ")
	if err := l.list([]string{importPath}); err != nil {
		return nil, err
	}
	p := l.libraries[importPath]
	if p == nil || p.Export == "" {
		return nil, errors.New("it does not compile")
	}
	file, err := os.Open(p.Export)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	//lint:ignore SA1019 Before Go 1.28 the export data lies in an archive, which only this reads.
	data, err := gcexportdata.NewReader(file)
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(data, l.fset, l.checked, importPath)
}

func (l *deviceLoader) parse(p *gocmd.Package, names []string) (files []*ast.File, err error) {
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(p.Dir, name)
		}
		if l.syntax[name] == nil {
			text := l.translated[name]
			if text == nil {
				text, err = l.ReadFile(name)
				if err != nil {
					return nil, err
				}
			}
			l.syntax[name], err = parseFile(l.fset, name, text)
			if err != nil {
				return nil, err
			}
		}
		files = append(files, l.syntax[name])
	}
	return files, nil
}

// portableFiles returns the pure Go files of a package that has assembly. It
// selects files for mips64le, a 64-bit architecture for which few packages have
// assembly, with the build's tags and the usual tags that ask for pure Go.
func portableFiles(p *gocmd.Package, usual, tags []string) []string {
	if assembly, _ := filepath.Glob(filepath.Join(p.Dir, "*.s")); assembly == nil || len(p.CgoFiles) > 0 {
		return usual
	}
	context := build.Default
	context.GOOS, context.GOARCH, context.CgoEnabled = "linux", "mips64le", false
	context.BuildTags = append(tags, "purego", "noasm", "math_big_pure_go")
	context.ToolTags = nil // This machine's tool tags would select files for its own calling convention.
	portable, err := context.ImportDir(p.Dir, 0)
	if err != nil {
		return usual
	}
	return append(portable.GoFiles, slices.DeleteFunc(usual, func(name string) bool { return !strings.HasSuffix(name, "_test.go") })...)
}
