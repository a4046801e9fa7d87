package offload

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
)

// VerifyVariable is the environment variable that, if it is 1, makes the kernel
// compiler check its own work.
const VerifyVariable = "OMPGO_VERIFY"

// readDebug reads the settings that serve to find faults in the kernel compiler.
func readDebug(line gocmd.Line) (kernel.Debug, error) {
	d := kernel.Debug{DumpTo: os.Stderr}
	switch text := os.Getenv(VerifyVariable); text {
	case "", "0":
	case "1":
		d.Verify = true
	default:
		return d, fmt.Errorf("%s is %q: want 0 or 1", VerifyVariable, text)
	}
	list, given := line.Lookup(gocmd.DumpFlag)
	if !given {
		return d, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		switch pass := ir.Pass(name); {
		case name == "all":
			d.Dump = append(d.Dump, kernel.Passes...)
		case slices.Contains(kernel.Passes, pass):
			d.Dump = append(d.Dump, pass)
		default:
			return d, fmt.Errorf("-%s: %q is not a pass: want all, or some of %v", gocmd.DumpFlag, name, kernel.Passes)
		}
	}
	return d, nil
}
