package gen

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/build/offload"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

// A packPlanner plans the packs and registrations of compiled kernels.
type packPlanner struct {
	*plan
	graph   *load.Graph
	request offload.Request
	folders map[string]*folder // the contents of each directory that was asked for
}

// planKernels adds the packs of the packages that were asked for to the plan.
// If check is set, it does not run clang, and the changes are only good for
// reporting.
func (p *plan) planKernels(graph *load.Graph, program *load.Program, request offload.Request, check bool, stderr io.Writer) error {
	k := &packPlanner{plan: p, graph: graph, request: request, folders: map[string]*folder{}}
	var archs []clang.Arch
	registered := false
	for _, dir := range p.dirs {
		f, err := readFolder(dir)
		if err != nil {
			return err
		}
		k.folders[dir] = f
		registered = registered || f.registrations != nil
		archs = append(archs, k.targets(dir).Archs...)
	}
	kept := map[string]bool{}
	if archs != nil || registered && !request.Given {
		sets, err := k.kernelSets(program, archs, stderr)
		if err != nil {
			return err
		}
		if mistakes, _ := offload.Refusals(sets); mistakes != nil {
			mistakes.Print(stderr)
			return load.ErrReported
		}
		var stale []*offload.KernelSet
		for _, set := range sets {
			if current, err := k.compare(set, kept); err != nil {
				return err
			} else if !current || request.Keep != "" && !check {
				stale = append(stale, set)
			}
		}
		if err := k.write(stale, check); err != nil {
			return err
		}
	}
	p.sweepKernels(k.folders, kept)
	return nil
}

// targets returns the targets for a directory: the archs that the user named,
// or else the archs of its existing pack.
func (k *packPlanner) targets(dir string) offload.Targets {
	if k.request.Given {
		return offload.Targets{Archs: k.request.Archs, Asked: true}
	}
	return offload.Targets{Archs: k.folders[dir].archs()}
}

// kernelSets runs the kernel compiler, and returns the sets that the
// directories asked for must register.
func (k *packPlanner) kernelSets(program *load.Program, archs []clang.Arch, stderr io.Writer) (sets []*offload.KernelSet, err error) {
	// Always compile as for linux/amd64, so that a pack is the same whichever
	// machine makes it.
	if env := k.graph.Go.Env; env.GOOS != "linux" || env.GOARCH != "amd64" {
		line := k.graph.Go.Line
		line.Environ = []string{"GOOS=linux", "GOARCH=amd64"}
		k.graph, err = load.Find(line, stderr)
		if err != nil {
			return nil, err
		}
		program, _, err = translateAll(k.graph, stderr, false)
		if err != nil {
			return nil, err
		}
	}
	var packages []*kernel.Package
	if archs != nil && k.graph.HasDirectives() {
		packages, err = k.graph.Kernels(program, offload.Options(archs, filepath.Base, k.request.Debug))
		if err != nil {
			return nil, err
		}
	}
	var others []*offload.KernelSet
	needed := map[string]bool{}
	for _, pkg := range packages {
		if k.folders[pkg.Dir] == nil {
			others = append(others, &offload.KernelSet{Package: pkg})
			continue
		}
		set := offload.NewKernelSet(pkg, k.targets(pkg.Dir))
		sets = append(sets, set)
		for _, kernel := range set.Pack.Kernels {
			for _, v := range slices.Concat(kernel.Native.Variables, kernel.GPU.Variables) {
				needed[v.Name] = true
			}
		}
	}
	for _, set := range slices.Concat(sets, others) {
		set.Provides = slices.DeleteFunc(set.Provides, func(name string) bool { return !needed[set.Path+"."+name] })
	}
	for _, set := range others {
		if err := k.checkElsewhere(set); err != nil {
			return nil, err
		}
	}
	sets = k.keepProvided(sets)
	return slices.DeleteFunc(sets, func(set *offload.KernelSet) bool { return len(set.Pack.Kernels)+len(set.Provides) == 0 }), nil
}

// keepProvided adds to the sets the variables that the existing registrations
// provide, if they are still declared. The kernels that need them may be in a
// package that this run of gen does not see.
func (k *packPlanner) keepProvided(sets []*offload.KernelSet) []*offload.KernelSet {
	for _, dir := range k.dirs {
		for _, r := range k.folders[dir].registrations {
			at := slices.IndexFunc(k.graph.Packages, func(p *load.Package) bool { return p.Dir == dir && p.Name == r.pkg })
			if at < 0 || r.isTest() || r.pkg == "main" { // No other package can import a test or a command.
				continue
			}
			pkg := k.graph.Packages[at]
			i := slices.IndexFunc(sets, func(set *offload.KernelSet) bool { return set.Path == pkg.Path() && !set.Test })
			if i < 0 {
				i = len(sets)
				sets = append(sets, &offload.KernelSet{Package: &kernel.Package{Dir: dir, Name: pkg.Name, Path: pkg.Path()}})
			}
			for _, name := range r.provides {
				if !slices.Contains(sets[i].Provides, name) && k.declares(pkg, name) {
					sets[i].Provides = append(sets[i].Provides, name)
				}
			}
		}
	}
	return sets
}

// declares reports whether a package, without its tests, has a variable of the name.
func (k *packPlanner) declares(pkg *load.Package, name string) bool {
	return slices.ContainsFunc(pkg.Sources(), func(source string) bool {
		text, err := k.graph.ReadFile(source)
		if err != nil || strings.HasSuffix(source, "_test.go") {
			return false
		}
		f, _ := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution) // The go command reports errors.
		for _, decl := range f.Decls {
			if d, ok := decl.(*ast.GenDecl); ok && d.Tok == token.VAR {
				for _, spec := range d.Specs {
					if slices.ContainsFunc(spec.(*ast.ValueSpec).Names, func(id *ast.Ident) bool { return id.Name == name }) {
						return true
					}
				}
			}
		}
		return false
	})
}

// checkElsewhere checks the registration of a set in a directory that gen may
// not write in, and records what it lacks.
func (k *packPlanner) checkElsewhere(set *offload.KernelSet) error {
	f, err := readFolder(set.Dir)
	if err != nil {
		return err
	}
	r, remedy := f.of(set), fmt.Sprintf("name %s in the same run of gen", set.Path)
	if set.Packages(k.graph)[0].Immutable {
		remedy = "gen cannot write in the module cache, so only ompgo builds that"
	}
	for _, name := range set.Provides {
		if !slices.Contains(r.provides, name) {
			k.mistakes = append(k.mistakes, fmt.Sprintf("package %s must provide its variable %s to compiled kernels: %s", set.Path, name, remedy))
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(k.request.Archs), func(a clang.Arch) bool { return slices.Contains(r.archs, a) })
	if set.HasTargetRegions() && len(lacking) > 0 {
		k.elsewhere = append(k.elsewhere, fmt.Sprintf("package %s has kernels that are not compiled for %s: %s", set.Path, clang.Join(lacking, " or "), remedy))
	}
	return nil
}

// name returns the path of a set's registration.
func (k *packPlanner) name(set *offload.KernelSet) string {
	source, _ := set.FileNames(k.folders[set.Dir].others)
	return filepath.Join(set.Dir, source)
}

// compare reports whether a set's files are up to date, and marks them in kept.
func (k *packPlanner) compare(set *offload.KernelSet, kept map[string]bool) (bool, error) {
	name := k.name(set)
	kept[name] = true
	kept[packOf(name)] = len(set.Pack.Kernels) > 0
	old, _ := os.ReadFile(name) // A missing file is out of date.
	pack, _ := os.ReadFile(packOf(name))
	want, err := k.text(set, pack)
	return sameText(old, want), err
}

// text returns the text of a set's registration. Its header has a digest of the
// pack together with the C that the pack was made from. So gen can tell without
// clang whether a pack is up to date, and a different release of clang does not
// make it stale.
func (k *packPlanner) text(set *offload.KernelSet, pack []byte) ([]byte, error) {
	head := kernelsHeader + "\n"
	if len(set.Pack.Kernels) > 0 {
		if !set.CanEmbed(k.graph) {
			return nil, fmt.Errorf("package %s cannot embed its kernels: its go.mod must say go 1.16 or later", set.Path)
		}
		head += "//\n" + archsLabel + clang.Join(set.Archs, ",") + "\n" + digestLabel + string(store.NameOf("", []byte(set.Digest()), pack)) + "\n"
	}
	text, err := set.File(k.graph, filepath.Base(packOf(k.name(set))), "!"+gocmd.Tag, "linux", "(amd64 || arm64)")
	return append([]byte(head+"\n"), text...), err
}

// write compiles the sets, unless check is set, and adds their files to the
// plan.
func (k *packPlanner) write(sets []*offload.KernelSet, check bool) error {
	if !check && k.mistakes == nil {
		if err := k.compile(sets); err != nil {
			return err
		}
	}
	for _, set := range sets {
		name, pack, reason := k.name(set), set.Pack.Encode(), "is out of date"
		if _, err := os.Stat(name); err != nil {
			reason = "is missing"
		}
		text, err := k.text(set, pack)
		if err != nil {
			return err
		}
		// The registration is written first. If gen were interrupted after the pack
		// alone, the next run would take the pack for a file of the user's.
		k.changes = append(k.changes, change{name, text, reason})
		if len(set.Pack.Kernels) > 0 && !check {
			k.changes = append(k.changes, change{packOf(name), pack, reason})
		}
	}
	return nil
}

func (k *packPlanner) compile(sets []*offload.KernelSet) error {
	var archs []clang.Arch
	var loaders []string
	for _, set := range sets {
		for _, image := range set.Pack.Images {
			archs = append(archs, clang.Arch(image.Arch))
		}
		loaders = append(loaders, set.Loaders()...)
	}
	slices.Sort(archs)
	compiler, err := offload.Require(k.graph.Store, slices.Compact(archs))
	if err == nil && loaders != nil {
		err = k.graph.RequireRuntime(loaders...)
	}
	if err != nil {
		return err
	}
	_, notes := offload.Refusals(sets)
	k.notes = append(k.notes, notes...)
	return offload.Compile(compiler, sets, k.request)
}
