package offload

import (
	"cmp"
	"fmt"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

// Refusals returns the messages about the kernels that cannot be compiled. If the user has named
// the targets, each refusal is an error. If ompgo has chosen them, each directive with a refusal
// gets one note.
func Refusals(sets []*KernelSet) (errs load.Diagnostics, notes []string) {
	noted := map[token.Position]bool{}
	for _, set := range sets {
		for _, r := range set.Refusals {
			// Collect the archs for which the kernel is refused at the same position and for the
			// same reason, so that one message covers its native and GPU forms.
			var archs []clang.Arch
			for _, a := range set.Archs {
				same := r
				same.GPU = a.IsGPU()
				if slices.Contains(set.Refusals, same) {
					archs = append(archs, a)
				}
			}
			switch {
			case archs == nil:
			case set.Asked:
				message := fmt.Sprintf("the kernel at %s cannot be compiled for %s: %s", fileAndLine(r.Directive), clang.Join(archs, " or "), r.Reason)
				if r.Advice != "" {
					message += "; " + r.Advice
				}
				errs = append(errs, load.Diagnostic{Position: r.Position, Message: message})
			case !noted[r.Directive]:
				noted[r.Directive] = true
				notes = append(notes, note(r.Directive, set.describeRefused(r.Directive), r.Reason, r.Position))
			}
		}
	}
	return errs, notes
}

// HostNotes returns a note for each kernel of a translated program that can only run as Go code. It
// is for builds that compile no kernels, and so have no [Refusals].
func HostNotes(p *load.Program) (notes []string) {
	inOrder := func(a, b token.Position) int { return cmp.Or(cmp.Compare(a.Filename, b.Filename), a.Line-b.Line) }
	for _, directive := range slices.SortedFunc(maps.Keys(p.HostKernels), inOrder) {
		first := p.HostKernels[directive][0]
		notes = append(notes, note(directive, staysGo, first.Reason, first.Position))
	}
	return notes
}

const staysGo = "this kernel stays Go code"

// note returns the note on the kernel at a directive, whose reason lies at a position.
func note(directive token.Position, verdict, reason string, at token.Position) string {
	message := "note: " + verdict + ": " + reason
	if place := fileAndLine(at); !strings.Contains(message, place) {
		message += " (" + place + ")"
	}
	return load.Diagnostic{Position: directive, Message: message}.String()
}

// describeRefused returns the words that tell the user which targets a refused kernel
// is not compiled for.
func (set *KernelSet) describeRefused(directive token.Position) string {
	lacking := slices.DeleteFunc(slices.Clone(set.Archs), func(a clang.Arch) bool {
		return !slices.ContainsFunc(set.Refusals, func(r kernel.Refused) bool { return r.Directive == directive && r.GPU == a.IsGPU() })
	})
	if len(lacking) == len(set.Archs) {
		return staysGo
	}
	return "this kernel is not compiled for " + clang.Join(lacking, " or ")
}

func fileAndLine(p token.Position) string {
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

// FileNames returns the function that gives the name of a source file in a
// kernel's panic message. It matches the name in a panic of the build's Go
// code, also under -trimpath.
func FileNames(graph *load.Graph) func(string) string {
	if !graph.Go.IsSet("trimpath") {
		return filepath.ToSlash
	}
	paths := map[string]string{} // for the directory of each package, what -trimpath puts in its place
	for _, p := range slices.Backward(graph.Packages) {
		// External tests share their package's directory. The package comes
		// earlier, so its path wins.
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
