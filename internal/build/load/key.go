package load

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// Key names the cache entry for the translation of the graph. It covers ompgo
// itself, the build's configuration, and the text of every package that would
// be type-checked. ext is the extension of the entry's file name.
//
// If kernels are compiled, compilation must describe the compiler and the
// targets; otherwise it is "". With compilation the key covers every package,
// because any of them may instantiate a generic kernel.
func (g *Graph) Key(ext, compilation string) store.Name {
	env := g.Go.Env
	env.GOFLAGS = "" // Its flags matter only through the build tags and the packages, which the key covers.
	parts := [][]byte{g.ompgoID, fmt.Appendf(nil, "%q %q %q", env, g.Go.LoadFlags(), compilation)}
	// These files decide whether the build can import the runtime's packages, and in which version.
	moduleFile, _ := g.Go.ModuleFile()
	for _, name := range []string{moduleFile, g.Go.Env.GOMOD, vendorList(g.Go)} {
		text, _ := g.Go.Overlay.ReadFile(name) // A missing file counts as empty.
		parts = append(parts, text)
	}
	packages := g.Packages
	if compilation == "" {
		packages = g.relevantWithImports()
	}
	for _, p := range packages {
		parts = append(parts, p.identity())
		if !p.Immutable {
			for _, name := range p.paths(p.GoFiles, p.CgoFiles, p.HFiles, p.SFiles) {
				parts = append(parts, p.text[name])
			}
		}
	}
	return store.NameOf(ext, parts...)
}

// vendorList returns the path of vendor/modules.txt, which need not exist.
func vendorList(g *gocmd.Go) string {
	root, workspace := g.ModuleFile()
	if !workspace {
		root = g.Env.GOMOD
	}
	return filepath.Join(filepath.Dir(root), "vendor", "modules.txt")
}

// identity returns everything about a package that a cache key needs, except
// the text of its files.
func (p *Package) identity() []byte {
	id := fmt.Appendf(nil, "%q %q %q %q %q %q", p.ImportPath, p.Dir, p.GoFiles, p.CgoFiles, p.HFiles, p.Imports)
	if p.Module != nil {
		id = fmt.Appendf(id, " %#v", *p.Module)
	}
	return id
}

// executableID returns bytes that distinguish this executable from any other,
// without reading all of it. The linker puts its build ID, a digest of the
// whole, in the first 32 KiB. The size and modification time cover an
// executable that was linked without an ID.
func executableID() ([]byte, error) {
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
