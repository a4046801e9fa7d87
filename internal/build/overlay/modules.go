package overlay

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
)

// A move puts a copy in the place of a module.
type move struct{ path, version, dir string }

// leaveModuleCache mends an overlay that replaces or adds files in the module cache, which the
// go command refuses. Each such module is replaced by a plain copy, through an overlay
// of go.mod or go.work, and the files are replaced in the copy.
func leaveModuleCache(graph *load.Graph, s *store.Store, overlay gocmd.Overlay) error {
	var moves []move
	copies := map[string]string{} // by module path
	byDir := map[string][]string{}
	for name := range overlay {
		byDir[filepath.Dir(name)] = append(byDir[filepath.Dir(name)], name)
	}
	for _, p := range graph.Packages {
		for _, source := range byDir[p.Dir] {
			actual, replaced := overlay[source]
			if !p.Immutable || p.Module == nil || !replaced {
				continue
			}
			m := p.Module
			if copies[m.Path] == "" {
				dir, err := s.Dir(store.NameOf(".module", fmt.Appendf(nil, "%#v", *m)), func(dir string) error {
					return copyModule(dir, m)
				})
				if err != nil {
					return err
				}
				copies[m.Path], moves = dir, append(moves, move{m.Path, m.Version, dir})
			}
			rel, _ := gocmd.Within(m.Dir, source)
			delete(overlay, source)
			overlay[filepath.Join(copies[m.Path], rel)] = actual
		}
	}
	if moves == nil {
		return nil
	}
	name, workspace := graph.Go.ModuleFile()
	name, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	text, err := overlay.ReadFile(name)
	if err != nil {
		return err
	}
	text, err = addReplaces(name, text, workspace, moves)
	if err != nil {
		return err
	}
	overlay[name], err = s.Put(".mod", text)
	return err
}

func copyModule(dir string, m *gocmd.Module) error {
	if err := os.CopyFS(dir, os.DirFS(m.Dir)); err != nil {
		return err
	}
	// A module from before go.mod has none, but a replacement must. The go command made one up.
	text, err := os.ReadFile(m.GoMod)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), text, 0o666)
}

// addReplaces adds the moves to the text of go.work or go.mod. They name a version, so
// they win over the user's replacement of every version.
func addReplaces(name string, text []byte, workspace bool, moves []move) ([]byte, error) {
	var syntax *modfile.FileSyntax
	var replace func(oldPath, oldVersion, newPath, newVersion string) error
	if workspace {
		f, err := modfile.ParseWork(name, text, nil)
		if err != nil {
			return nil, err
		}
		syntax, replace = f.Syntax, f.AddReplace
	} else {
		f, err := modfile.Parse(name, text, nil)
		if err != nil {
			return nil, err
		}
		syntax, replace = f.Syntax, f.AddReplace
	}
	for _, m := range moves {
		if err := replace(m.path, m.version, m.dir, ""); err != nil {
			return nil, err
		}
	}
	syntax.Cleanup()
	return modfile.Format(syntax), nil
}
