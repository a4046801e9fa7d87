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

// A moduleCopy is a writable copy, in dir, of one version of a module.
type moduleCopy struct{ path, version, dir string }

// leaveModuleCache changes an overlay so that it touches no file in the module
// cache, which the go command would refuse. It copies each affected module,
// adds a replace directive for the copy to an overlay of go.mod or go.work, and
// overlays the files of the copy instead.
func leaveModuleCache(graph *load.Graph, s *store.Store, overlay gocmd.Overlay) error {
	var moves []moduleCopy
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
				copies[m.Path] = dir
				moves = append(moves, moduleCopy{m.Path, m.Version, dir})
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
	// A replacement must have a go.mod. For an old module without one, m.GoMod is
	// the file that the go command synthesised.
	text, err := os.ReadFile(m.GoMod)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), text, 0o666)
}

// addReplaces adds a replace directive for each copy to the text of go.work or
// go.mod. The directives name a version, so they override a user's directive
// that replaces all versions.
func addReplaces(name string, text []byte, workspace bool, moves []moduleCopy) ([]byte, error) {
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
