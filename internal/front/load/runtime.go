package load

import (
	"fmt"
	"os"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/gocmd"
)

// RuntimeModule is the path of the runtime's module.
const RuntimeModule = runtimeModule

const runtimeModule = "github.com/omptarget-go/omptarget"

// inRuntime reports whether an import path is that of one of the runtime's packages or
// their tests. The rest of its module, such as the examples, is code like any other.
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
		return !strings.HasPrefix(below, "front/")
	}
	return false
}

// RequireRuntime checks that the packages which generated code imports can be built, with
// any more that are named, and otherwise says how to get them.
func (g *Graph) RequireRuntime(more ...string) error {
	listed, err := g.Go.List(gocmd.Deps, append([]string{runtimeModule + "/target", runtimeModule + "/target/omprt"}, more...)...)
	if err != nil {
		return err
	}
	for _, p := range listed {
		if p.Error != nil {
			cause, _, _ := strings.Cut(p.Error.Err, "\n")
			cause, _, _ = strings.Cut(cause, "; to add")
			return fmt.Errorf("directives need the runtime: %s\nTo add it, run\n%s"+
				"That puts a tool line in go.mod, which keeps 'go mod tidy' from dropping the runtime", cause, g.remedy(cause))
		}
	}
	return nil
}

func (g *Graph) remedy(cause string) string {
	steps := "\tgo get -tool " + runtimeModule + "/cmd/ompgo\n"
	if strings.Contains(cause, "replaced but not required") { // For a clone, go get would ask a proxy in vain.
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
