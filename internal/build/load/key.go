package load

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// Key names the cache entry for the translation of the graph. It covers ompgo itself,
// the build's configuration, and the text of every package that would be type-checked.
//
// If kernels are compiled, it must be told all about that. Any package may then count,
// for any may instantiate a generic kernel.
func (g *Graph) Key(ext, compilation string) store.Name {
	env := g.Go.Env
	env.GOFLAGS = "" // What matters of it shows in the tags and the packages.
	parts := [][]byte{g.self, fmt.Appendf(nil, "%q %q %q", env, g.Go.LoadFlags(), compilation)}
	// These say whether there is a runtime, and which.
	moduleFile, _ := g.Go.ModuleFile()
	for _, name := range []string{moduleFile, g.Go.Env.GOMOD, vendorList(g.Go)} {
		text, _ := g.Go.Overlay.ReadFile(name) // One that is missing counts as empty.
		parts = append(parts, text)
	}
	packages := g.Packages
	if compilation == "" {
		packages = g.program()
	}
	for _, p := range packages {
		parts = append(parts, p.identity())
		if !p.Immutable {
			for _, name := range p.paths(p.GoFiles, p.CgoFiles, p.HFiles) {
				parts = append(parts, p.text[name])
			}
		}
	}
	return store.NameOf(ext, parts...)
}

// vendorList returns the name that the vendor directory's index has if there is one.
func vendorList(g *gocmd.Go) string {
	root, workspace := g.ModuleFile()
	if !workspace {
		root = g.Env.GOMOD
	}
	return filepath.Join(filepath.Dir(root), "vendor", "modules.txt")
}

// identity is all there is to know of a package but the text of its files.
func (p *Package) identity() []byte {
	id := fmt.Appendf(nil, "%q %q %q %q %q %q", p.ImportPath, p.Dir, p.GoFiles, p.CgoFiles, p.HFiles, p.Imports)
	if p.Module != nil {
		id = fmt.Appendf(id, " %#v", *p.Module)
	}
	return id
}

// identify returns what tells this executable from any other, without reading all of
// it. The linker puts its build ID, a digest of the whole, in the first 32 KiB; the
// size and time stand in where the ID was left out.
func identify() ([]byte, error) {
	name, err := os.Executable()
	if err != nil {
		return nil, err
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(f, 32<<10))
	return []byte(store.NameOf("", head, fmt.Append(nil, info.Size(), info.ModTime().UnixNano()))), err
}
