package load

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/compiler/lower"
)

// RuntimeModule is the path of the runtime's module.
const RuntimeModule = runtimeModule

const runtimeModule = "github.com/omptarget-go/omptarget"

// inRuntime reports whether an import path names one of the runtime's packages
// or their tests. The rest of the module, such as the examples, is treated like
// user code.
func inRuntime(path string) bool {
	rest, ok := strings.CutPrefix(path, runtimeModule+"/")
	if !ok {
		return false
	}
	rest, _, _ = strings.Cut(rest, " ")
	switch top, below, _ := strings.Cut(strings.TrimSuffix(rest, "_test"), "/"); top {
	case "envcfg", "mapping", "plugins", "rtl", "target":
		return true
	case "internal":
		folder, _, _ := strings.Cut(below, "/")
		return slices.Contains([]string{"abi", "base", "runtime", "testutil"}, folder) || strings.HasPrefix(path, lower.RuntimePath)
	}
	return false
}

// RequireRuntime checks that the go command can build the packages that
// generated code imports, and the packages in more. If not, its error says how
// to add them to the module.
func (g *Graph) RequireRuntime(more ...string) error {
	_, err := g.listRuntime(more)
	return err
}

// RequireForOverlay is RequireRuntime for generated code that exists only in an
// overlay. It also checks that go.mod requires every module that the code
// needs. Otherwise the go command would fail and advise 'go mod tidy', which
// cannot help because it does not see the overlay.
func (g *Graph) RequireForOverlay(more ...string) error {
	listed, err := g.listRuntime(more)
	name, workspace := g.Go.ModuleFile()
	if err != nil || workspace || g.Go.Flag("mod") == "mod" || !slices.ContainsFunc(g.Packages, isInMainModule) {
		return err
	}
	text, err := g.Go.Overlay.ReadFile(name)
	if err != nil {
		return err
	}
	file, err := modfile.ParseLax(name, text, nil)
	if err != nil {
		return err
	}
	for _, p := range listed {
		if m := p.Module; m != nil && !m.Main && !slices.ContainsFunc(file.Require, func(r *modfile.Require) bool { return r.Mod.Path == m.Path }) {
			return g.lacksRuntime(unlisted + m.Path)
		}
	}
	return nil
}

func isInMainModule(p *Package) bool { return p.Module != nil && p.Module.Main && !p.FromFiles() }

func (g *Graph) listRuntime(more []string) ([]*gocmd.Package, error) {
	listed, err := g.Go.List(gocmd.Deps, append([]string{runtimeModule + "/target", runtimeModule + "/target/omprt"}, more...)...)
	for _, p := range listed {
		if p.Error != nil {
			cause, _, _ := strings.Cut(p.Error.Err, "\n")
			cause, _, _ = strings.Cut(cause, "; to add")
			return nil, g.lacksRuntime(cause)
		}
	}
	return listed, err
}

const unlisted = "go.mod lacks a require line for "

func (g *Graph) lacksRuntime(cause string) error {
	return fmt.Errorf("directives need the runtime: %s\nTo add it, run\n%s"+
		"That puts a tool line in go.mod, which keeps 'go mod tidy' from dropping the runtime", cause, g.remedy(cause))
}

// remedy returns the commands that add the runtime to the user's module.
func (g *Graph) remedy(cause string) string {
	steps := "\tgo get -tool " + runtimeModule + "/cmd/ompgo\n"
	// If go.mod names the runtime already, go get would change its version, or
	// look for a local clone on a module proxy.
	if strings.HasPrefix(cause, unlisted) || strings.Contains(cause, "replaced but not required") || strings.Contains(cause, "missing go.sum entry") {
		steps = "\tgo mod edit -tool " + runtimeModule + "/cmd/ompgo\n\tgo mod tidy\n"
	}
	_, workspace := g.Go.ModuleFile()
	_, err := os.Stat(vendorList(g.Go))
	switch {
	case !workspace && g.Go.Env.GOMOD == os.DevNull:
		return "\tgo mod init NAME\n" + steps
	case err == nil && workspace:
		return steps + "\tgo work vendor\n"
	case err == nil:
		return steps + "\tgo mod vendor\n"
	}
	return steps
}
