package offload

import (
	"fmt"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

// Refusals tells of the kernels that a target cannot run: as mistakes where the user has asked
// for that target, and otherwise in one note for each directive.
func Refusals(units []*Unit) (mistakes load.Diagnostics, notes []string) {
	noted := map[token.Position]bool{}
	for _, u := range units {
		for _, r := range u.Refusals {
			// One line serves both forms if they fail alike.
			var archs []clang.Arch
			for _, a := range u.Archs {
				if slices.Contains(u.Refusals, kernel.Refused{Directive: r.Directive, GPU: a.IsGPU(), Position: r.Position, Reason: r.Reason}) {
					archs = append(archs, a)
				}
			}
			switch {
			case archs == nil:
			case u.Asked:
				mistakes = append(mistakes, load.Diagnostic{Position: r.Position, Message: fmt.Sprintf(
					"the kernel at %s cannot be compiled for %s: %s", brief(r.Directive), clang.Join(archs, " or "), r.Reason)})
			case !noted[r.Directive]:
				noted[r.Directive] = true
				note := "note: " + u.outcome(r.Directive) + ": " + r.Reason
				if place := brief(r.Position); !strings.Contains(note, place) {
					note += " (" + place + ")"
				}
				notes = append(notes, load.Diagnostic{Position: r.Directive, Message: note}.String())
			}
		}
	}
	return mistakes, notes
}

// outcome says what becomes of a kernel that lacks a form.
func (u *Unit) outcome(directive token.Position) string {
	lacking := slices.DeleteFunc(slices.Clone(u.Archs), func(a clang.Arch) bool {
		return !slices.ContainsFunc(u.Refusals, func(r kernel.Refused) bool { return r.Directive == directive && r.GPU == a.IsGPU() })
	})
	if len(lacking) == len(u.Archs) {
		return "this kernel stays Go code"
	}
	return "this kernel is not compiled for " + clang.Join(lacking, " or ")
}

func brief(p token.Position) string { return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line) }

// FileNames returns the function that names files as the panics of the build's Go code do.
func FileNames(graph *load.Graph) func(string) string {
	if !graph.Go.IsSet("trimpath") {
		return filepath.ToSlash
	}
	paths := map[string]string{} // by directory
	for _, p := range slices.Backward(graph.Packages) {
		// External tests share the directory of their package, which comes before them.
		paths[p.Dir] = p.Path()
		if m := p.Module; m != nil && m.Version != "" && len(p.Path()) >= len(m.Path) {
			paths[p.Dir] = m.Path + "@" + m.Version + p.Path()[len(m.Path):]
		}
	}
	return func(name string) string {
		if dir, known := paths[filepath.Dir(name)]; known {
			return path.Join(dir, filepath.Base(name))
		}
		for _, root := range []string{filepath.Join(graph.Go.Env.GOROOT, "src"), graph.Go.Env.GOMODCACHE} {
			if rel, ok := gocmd.Within(root, name); ok {
				return filepath.ToSlash(rel)
			}
		}
		return filepath.Base(name)
	}
}
