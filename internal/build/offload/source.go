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

// Loaders returns the packages that the program must link to run the set's
// images. It includes the plugin of a GPU that has no image, so that the
// runtime can name the GPU that it skips.
func (set *KernelSet) Loaders() (paths []string) {
	if len(set.Pack.Kernels) == 0 {
		return nil
	}
	for _, a := range slices.Concat(set.Archs, set.Unsupported) {
		switch {
		case a.IsGPU() && !set.HasTargetRegions():
		case a.Family() == clang.AMD:
			paths = append(paths, load.RuntimeModule+"/plugins/amdgpu")
		case a.Family() == clang.NVIDIA:
			paths = append(paths, load.RuntimeModule+"/plugins/cuda")
		case set.Native != "":
			paths = append(paths, runtimePackage+"/native")
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Packages returns the variants of the set's Go package.
func (set *KernelSet) Packages(graph *load.Graph) []*load.Package {
	return slices.DeleteFunc(slices.Clone(graph.Packages), func(p *load.Package) bool { return p.Path() != set.Path })
}

// CanEmbed reports whether the package's module may use go:embed.
func (set *KernelSet) CanEmbed(graph *load.Graph) bool {
	m := set.Packages(graph)[0].Module
	return m == nil || version.Compare("go"+cmp.Or(m.GoVersion, "1.16"), "go1.16") >= 0
}

// FileNames returns the names for the generated Go file and for the pack, given
// the names of the other files in the directory. The Go file sorts first, so
// that the kernels are registered before any initializer of the package
// launches one.
func (set *KernelSet) FileNames(others []string) (source, pack string) {
	kind := ""
	if strings.HasSuffix(set.Name, "_test") && set.Test {
		kind = "-x_test"
	} else if set.Test {
		kind = "_test"
	}
	// The go command accepts no file name that sorts before "0". A dash sorts
	// before any letter or digit, so adding dashes moves the name ahead of the
	// others.
	prefix := "0-"
	for slices.ContainsFunc(others, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
		prefix += "-"
	}
	return prefix + "omp" + kind + ".go", prefix + "omp" + kind + ".kernels"
}

// prefix returns a prefix for generated identifiers that occurs nowhere in the
// package's files.
func (set *KernelSet) prefix(graph *load.Graph) (string, error) {
	var texts [][]byte
	for _, p := range set.Packages(graph) {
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
	if set.Test {
		prefix += "Test"
	}
	return prefix, nil
}

// lines returns the import specs and the declarations that register the set's
// kernels. The declarations embed packFile. If that is "", they hold the pack
// as a string literal, and each takes a single line.
func (set *KernelSet) lines(graph *load.Graph, packFile string) (imports, decls []string, _ error) {
	prefix, err := set.prefix(graph)
	if err != nil {
		return nil, nil, err
	}
	omprt, pack := prefix+"Runtime", prefix+"Pack"
	switch {
	case len(set.Pack.Kernels) == 0:
	case packFile == "":
		decls = append(decls, fmt.Sprintf("var _ = %s.Register(%+q)", omprt, set.Pack.Encode()))
	default:
		imports = append(imports, `_ "embed"`)
		decls = append(decls, fmt.Sprintf("//go:embed %s\nvar %s %s.Pack", packFile, pack, omprt),
			fmt.Sprintf("var _ = %s.Register(%s)", omprt, pack))
	}
	for _, path := range slices.Sorted(slices.Values(append(set.Loaders(), runtimePackage))) {
		if path == runtimePackage {
			imports = append(imports, omprt+" "+strconv.Quote(path))
		} else {
			imports = append(imports, "_ "+strconv.Quote(path))
		}
	}
	for _, name := range slices.Sorted(slices.Values(set.Provides)) {
		decls = append(decls, fmt.Sprintf("var _ = %s.Provide(%q, &%s)", omprt, set.Path+"."+name, name))
	}
	for i, name := range slices.Sorted(slices.Values(set.Borrows)) {
		dot, alias := strings.LastIndex(name, "."), fmt.Sprint(prefix, "Library", i)
		imports = append(imports, alias+" "+strconv.Quote(name[:dot]))
		decls = append(decls, fmt.Sprintf("var _ = %s.Provide(%q, &%s%s)", omprt, name, alias, name[dot:]))
	}
	return imports, decls, nil
}

// File returns the text of the Go file that registers the set's kernels. It
// embeds packFile, or holds the pack itself if that is "". It is built under
// the given constraints, if any.
func (set *KernelSet) File(graph *load.Graph, packFile string, constraints ...string) ([]byte, error) {
	imports, decls, err := set.lines(graph, packFile)
	if err != nil {
		return nil, err
	}
	// The constraint go1.21 enables generics even in a module that declares an
	// older version.
	header := "//go:build " + strings.Join(append(constraints, "go1.21"), " && ")
	return fmt.Appendf(nil, "%s\n\npackage %s\n\nimport (\n\t%s\n)\n\n%s\n",
		header, set.Name, strings.Join(imports, "\n\t"), strings.Join(decls, "\n\n")), nil
}

// Inject returns text, a source file of the package, with the registration
// inserted after its imports. Every line keeps its number.
func (set *KernelSet) Inject(graph *load.Graph, text []byte) ([]byte, error) {
	imports, decls, err := set.lines(graph, "")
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
