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

// A packer plans the files of compiled kernels.
type packer struct {
	*plan
	graph   *load.Graph
	request offload.Request
	folders map[string]*folder // of the directories that were asked for
}

// planKernels adds to a plan the packs of the packages that were asked for. With check it runs no
// clang, and the changes lack their text.
func (p *plan) planKernels(graph *load.Graph, program *load.Program, request offload.Request, check bool, stderr io.Writer) error {
	k := &packer{plan: p, graph: graph, request: request, folders: map[string]*folder{}}
	var archs []clang.Arch
	registered := false
	for _, dir := range p.dirs {
		f, err := readFolder(dir)
		if err != nil {
			return err
		}
		k.folders[dir], registered = f, registered || f.registrations != nil
		archs = append(archs, k.targets(dir).Archs...)
	}
	kept := map[string]bool{}
	if archs != nil || registered && !request.Given {
		units, err := k.units(program, archs, stderr)
		if err != nil {
			return err
		}
		if mistakes, _ := offload.Refusals(units); mistakes != nil {
			mistakes.Print(stderr)
			return load.ErrReported
		}
		var stale []*offload.Unit
		for _, u := range units {
			if current, err := k.compare(u, kept); err != nil {
				return err
			} else if !current || request.Keep != "" && !check {
				stale = append(stale, u)
			}
		}
		if err := k.write(stale, check); err != nil {
			return err
		}
	}
	p.sweepKernels(k.folders, kept)
	return nil
}

// targets returns those of a directory: the user's, or else the ones that it has.
func (k *packer) targets(dir string) offload.Targets {
	if k.request.Given {
		return offload.Targets{Archs: k.request.Archs, Asked: true}
	}
	return offload.Targets{Archs: k.folders[dir].archs()}
}

// units returns what the directories that were asked for must register.
func (k *packer) units(program *load.Program, archs []clang.Arch, stderr io.Writer) (units []*offload.Unit, err error) {
	// A pack is the same whichever machine makes it.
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
	var homes []*kernel.Package
	if archs != nil && k.graph.HasDirectives() {
		homes, err = k.graph.Kernels(program, offload.Options(archs, filepath.Base))
		if err != nil {
			return nil, err
		}
	}
	var others []*offload.Unit
	needed := map[string]bool{}
	for _, home := range homes {
		if k.folders[home.Dir] == nil {
			others = append(others, &offload.Unit{Package: home})
			continue
		}
		u := offload.NewUnit(home, k.targets(home.Dir))
		units = append(units, u)
		for _, kernel := range u.Pack.Kernels {
			for _, v := range slices.Concat(kernel.Native.Variables, kernel.GPU.Variables) {
				needed[v.Name] = true
			}
		}
	}
	for _, u := range slices.Concat(units, others) {
		u.Provides = slices.DeleteFunc(u.Provides, func(name string) bool { return !needed[u.Path+"."+name] })
	}
	for _, u := range others {
		if err := k.checkElsewhere(u); err != nil {
			return nil, err
		}
	}
	units = k.keepProviding(units)
	return slices.DeleteFunc(units, func(u *offload.Unit) bool { return len(u.Pack.Kernels)+len(u.Provides) == 0 }), nil
}

// keepProviding adds the variables that were provided before, as long as they exist. The kernels
// that need them may be in a package that this run does not see.
func (k *packer) keepProviding(units []*offload.Unit) []*offload.Unit {
	for _, dir := range k.dirs {
		for _, r := range k.folders[dir].registrations {
			at := slices.IndexFunc(k.graph.Packages, func(p *load.Package) bool { return p.Dir == dir && p.Name == r.pkg })
			if at < 0 || r.isTest() || r.pkg == "main" { // Nothing imports these.
				continue
			}
			pkg := k.graph.Packages[at]
			i := slices.IndexFunc(units, func(u *offload.Unit) bool { return u.Path == pkg.Path() && !u.Test })
			if i < 0 {
				i, units = len(units), append(units, &offload.Unit{Package: &kernel.Package{Dir: dir, Name: pkg.Name, Path: pkg.Path()}})
			}
			for _, name := range r.provides {
				if !slices.Contains(units[i].Provides, name) && k.declares(pkg, name) {
					units[i].Provides = append(units[i].Provides, name)
				}
			}
		}
	}
	return units
}

// declares reports whether a package, without its tests, has a variable of the name.
func (k *packer) declares(pkg *load.Package, name string) bool {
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

// checkElsewhere looks at the files of a unit whose directory gen may not write in.
func (k *packer) checkElsewhere(u *offload.Unit) error {
	f, err := readFolder(u.Dir)
	if err != nil {
		return err
	}
	r, remedy := f.of(u), fmt.Sprintf("name %s in the same run of gen", u.Path)
	if u.Packages(k.graph)[0].Immutable {
		remedy = "gen cannot write in the module cache, so only ompgo builds that"
	}
	for _, name := range u.Provides {
		if !slices.Contains(r.provides, name) {
			k.mistakes = append(k.mistakes, fmt.Sprintf("package %s must provide its variable %s to compiled kernels: %s", u.Path, name, remedy))
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(k.request.Archs), func(a clang.Arch) bool { return slices.Contains(r.archs, a) })
	if len(u.Kernels) > 0 && len(lacking) > 0 {
		k.elsewhere = append(k.elsewhere, fmt.Sprintf("package %s has kernels that are not compiled for %s: %s", u.Path, clang.Join(lacking, " or "), remedy))
	}
	return nil
}

// name returns that of a unit's Go file.
func (k *packer) name(u *offload.Unit) string {
	source, _ := u.FileNames(k.folders[u.Dir].others)
	return filepath.Join(u.Dir, source)
}

// compare reports whether a unit's files are current, and marks them as kept.
func (k *packer) compare(u *offload.Unit, kept map[string]bool) (bool, error) {
	name := k.name(u)
	kept[name], kept[packOf(name)] = true, len(u.Pack.Kernels) > 0
	old, _ := os.ReadFile(name) // One that is missing is not current.
	pack, _ := os.ReadFile(packOf(name))
	due, err := k.text(u, pack)
	return sameText(old, due), err
}

// text returns a unit's Go file. Its digest ties the stored pack to the C that it was made of, so
// comparing takes no clang, and another release of clang makes no difference.
func (k *packer) text(u *offload.Unit, pack []byte) ([]byte, error) {
	head := kernelsHeader + "\n"
	if len(u.Pack.Kernels) > 0 {
		if !u.CanEmbed(k.graph) {
			return nil, fmt.Errorf("package %s cannot embed its kernels: its go.mod must say go 1.16 or later", u.Path)
		}
		head += "//\n" + archsLabel + clang.Join(u.Archs, ",") + "\n" + digestLabel + string(store.NameOf("", []byte(u.Digest()), pack)) + "\n"
	}
	text, err := u.File(k.graph, filepath.Base(packOf(k.name(u))), "!"+gocmd.Tag, "linux", "(amd64 || arm64)")
	return append([]byte(head+"\n"), text...), err
}

// write plans the files of units.
func (k *packer) write(units []*offload.Unit, check bool) error {
	if !check && k.mistakes == nil {
		if err := k.compile(units); err != nil {
			return err
		}
	}
	for _, u := range units {
		name, pack, reason := k.name(u), u.Pack.Encode(), "is out of date"
		if _, err := os.Stat(name); err != nil {
			reason = "is missing"
		}
		text, err := k.text(u, pack)
		if err != nil {
			return err
		}
		// If gen is interrupted between the two, a pack on its own would pass for the user's file.
		k.changes = append(k.changes, change{name, text, reason})
		if len(u.Pack.Kernels) > 0 && !check {
			k.changes = append(k.changes, change{packOf(name), pack, reason})
		}
	}
	return nil
}

func (k *packer) compile(units []*offload.Unit) error {
	var archs []clang.Arch
	var loaders []string
	for _, u := range units {
		for _, image := range u.Pack.Images {
			archs = append(archs, clang.Arch(image.Arch))
		}
		loaders = append(loaders, u.Loaders()...)
	}
	slices.Sort(archs)
	compiler, err := offload.Require(k.graph.Store, slices.Compact(archs))
	if err == nil && loaders != nil {
		err = k.graph.RequireRuntime(loaders...)
	}
	if err != nil {
		return err
	}
	_, notes := offload.Refusals(units)
	k.notes = append(k.notes, notes...)
	return offload.Compile(compiler, units, k.request.Keep)
}
