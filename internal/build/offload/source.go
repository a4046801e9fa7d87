package offload

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/version"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
)

const runtimePackage = load.RuntimeModule + "/target/omprt"

// Loaders returns the packages that must be linked for the unit's images to run, or for the
// runtime to name a GPU that it passes over.
func (u *Unit) Loaders() (paths []string) {
	if len(u.Pack.Kernels) == 0 {
		return nil
	}
	for _, a := range slices.Concat(u.Archs, u.Unserved) {
		switch {
		case a.Family() == clang.AMD:
			paths = append(paths, load.RuntimeModule+"/plugins/amdgpu")
		case a.Family() == clang.NVIDIA:
			paths = append(paths, load.RuntimeModule+"/plugins/cuda")
		case u.Native != "":
			paths = append(paths, runtimePackage+"/native")
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Packages returns the variants of the unit's package.
func (u *Unit) Packages(graph *load.Graph) []*load.Package {
	return slices.DeleteFunc(slices.Clone(graph.Packages), func(p *load.Package) bool { return p.Path() != u.Path })
}

// CanEmbed reports whether the unit's module may use go:embed.
func (u *Unit) CanEmbed(graph *load.Graph) bool {
	m := u.Packages(graph)[0].Module
	return m == nil || version.Compare("go"+cmp.Or(m.GoVersion, "1.16"), "go1.16") >= 0
}

// FileNames returns the names for the unit's Go file and its pack, given those of the other files
// in its directory. The Go file sorts first, so that the kernels are registered before any
// initializer of the package launches one.
func (u *Unit) FileNames(others []string) (source, pack string) {
	kind := ""
	if strings.HasSuffix(u.Name, "_test") && u.Test {
		kind = "-x_test"
	} else if u.Test {
		kind = "_test"
	}
	// The go command takes no name that starts below 0, and each dash sorts before any letter or digit.
	prefix := "0-"
	for slices.ContainsFunc(others, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
		prefix += "-"
	}
	return prefix + "omp" + kind + ".go", prefix + "omp" + kind + ".kernels"
}

// prefix returns a start for identifiers that the package's files have nowhere.
func (u *Unit) prefix(graph *load.Graph) (string, error) {
	var texts [][]byte
	for _, p := range u.Packages(graph) {
		for _, name := range p.Sources() {
			text, err := graph.ReadFile(name)
			if err != nil {
				return "", err
			}
			texts = append(texts, text)
		}
	}
	prefix := "ompgoKernel"
	for slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, []byte(prefix)) }) {
		prefix += "X"
	}
	if u.Test {
		prefix += "Test"
	}
	return prefix, nil
}

// lines returns the import specs and the declarations that register the unit. They embed the
// file of the given name, or without one hold the pack themselves and take one line each.
func (u *Unit) lines(graph *load.Graph, packFile string) (imports, decls []string, _ error) {
	prefix, err := u.prefix(graph)
	if err != nil {
		return nil, nil, err
	}
	omprt, pack := prefix+"Runtime", prefix+"Pack"
	switch {
	case len(u.Pack.Kernels) == 0:
	case packFile == "":
		decls = append(decls, fmt.Sprintf("var _ = %s.Register(%+q)", omprt, u.Pack.Encode()))
	default:
		imports = append(imports, `_ "embed"`)
		decls = append(decls, fmt.Sprintf("//go:embed %s\nvar %s %s.Pack", packFile, pack, omprt),
			fmt.Sprintf("var _ = %s.Register(%s)", omprt, pack))
	}
	for _, path := range slices.Sorted(slices.Values(append(u.Loaders(), runtimePackage))) {
		if path == runtimePackage {
			imports = append(imports, omprt+" "+strconv.Quote(path))
		} else {
			imports = append(imports, "_ "+strconv.Quote(path))
		}
	}
	for _, name := range slices.Sorted(slices.Values(u.Provides)) {
		decls = append(decls, fmt.Sprintf("var _ = %s.Provide(%q, &%s)", omprt, u.Path+"."+name, name))
	}
	return imports, decls, nil
}

// File returns the text of the unit's Go file. It embeds packFile, or holds the pack itself if
// that is "". It is built under the given constraints, if any.
func (u *Unit) File(graph *load.Graph, packFile string, constraints ...string) ([]byte, error) {
	imports, decls, err := u.lines(graph, packFile)
	if err != nil {
		return nil, err
	}
	// The release brings generics to a module that is older.
	header := "//go:build " + strings.Join(append(constraints, "go1.21"), " && ")
	return fmt.Appendf(nil, "%s\n\npackage %s\n\nimport (\n\t%s\n)\n\n%s\n",
		header, u.Name, strings.Join(imports, "\n\t"), strings.Join(decls, "\n\n")), nil
}

// Inject returns a file of the unit's package with the registration before its first
// declaration. Every line keeps its number.
func (u *Unit) Inject(graph *load.Graph, text []byte) ([]byte, error) {
	imports, decls, err := u.lines(graph, "")
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	f, err := parser.ParseFile(fset, "", text, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	var last ast.Node = f.Name
	if len(f.Decls) > 0 {
		last = f.Decls[len(f.Decls)-1]
	}
	at := fset.File(f.Package).Offset(last.End())
	return fmt.Appendf(nil, "%s; import (%s); %s%s", text[:at], strings.Join(imports, "; "), strings.Join(decls, "; "), text[at:]), nil
}
