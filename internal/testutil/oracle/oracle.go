// Package oracle finds the pass of the kernel compiler that changes what a kernel computes. It compiles a Go
// package in its own process, and interprets each kernel after every pass on the same inputs. It needs no
// clang, and so says nothing of the emitter or of the plan for vectorising.
//
// Read oracle.go first. launch.go plays the host and the hardware for one run of a kernel, and input.go makes up
// inputs from the types of a kernel's parameters.
package oracle

import (
	"fmt"
	"go/token"
	"io"
	"path/filepath"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/testutil/irinterp"
)

// Compile compiles both forms of some packages' kernels, as far as C. args are as for "go test". It verifies the IR
// after each pass, and then calls observe.
func Compile(args []string, observe func(kernel.Step)) ([]*kernel.Package, error) {
	line, err := gocmd.Parse(gocmd.Test, args)
	if err != nil {
		return nil, err
	}
	graph, err := load.Find(line, io.Discard)
	if err != nil {
		return nil, err
	} else if err := graph.Err(); err != nil {
		return nil, err
	}
	program, err := graph.Check()
	if err != nil {
		return nil, err
	} else if program.Broken != nil {
		return nil, program.Broken
	}
	return graph.Kernels(program, kernel.Options{Native: true, GPU: true, FileName: filepath.Base,
		Debug: kernel.Debug{Verify: true, Observe: observe}})
}

// An Input is the data for one launch of a kernel.
type Input struct {
	irinterp.Inputs
	Name string
	// Params is the address of the kernel's parameters.
	Params uint64
	// Variables has the address of each package variable that the host provides, by name. Any other is zero.
	Variables map[string]uint64
	// Tags has the host's words that the input's interface values hold.
	Tags []abi.TagSlot
	// Check, if not nil, says what is wrong with the outcome of the kernel as it has been lowered, or returns "".
	Check func(irinterp.Outcome) string
}

// A Finding names the first pass of one compilation that has changed a kernel's outcome.
type Finding struct {
	Directive  token.Position
	Variant    string
	Pass       ir.Pass
	Input      string
	Difference string
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d, %s: the pass %s changes the outcome for %s: %s",
		filepath.Base(f.Directive.Filename), f.Directive.Line, f.Variant, f.Pass, f.Input, f.Difference)
}

// An Oracle compares the outcomes of kernels from pass to pass. Give its Observe method to [Compile].
type Oracle struct {
	// Inputs returns the inputs for a kernel, or none to skip it.
	Inputs func(kernel.Step) []*Input

	Findings []Finding
	// Runs counts the runs that have been compared, by their pass, and Endings by how they ended.
	Runs    map[ir.Pass]int
	Endings map[irinterp.Ending]int

	native    kernel.Step           // the start of the kernel's scalar native compilation, whose jobs the others share
	baselines map[string][]baseline // by variant; the passes of several compilations may alternate
}

// A baseline is the outcome for one input before any pass.
type baseline struct {
	input   *Input
	outcome irinterp.Outcome
}

// maxSteps limits the baseline's run. A pass may make a kernel slower, but not by the factor slack.
const (
	maxSteps = 300_000
	slack    = 10
)

// Observe runs the kernel as a pass has left it.
func (o *Oracle) Observe(step kernel.Step) {
	if step.Pass == kernel.PassStart {
		o.start(step)
		return
	}
	for _, b := range o.baselines[step.Variant] {
		outcome, _ := run(step, o.native, b.input, slack*maxSteps)
		o.Runs[step.Pass]++
		o.Endings[outcome.Ending]++
		if difference := outcome.Difference(b.outcome); difference != "" {
			o.blame(step, step.Pass, b.input, difference)
			return
		}
	}
}

// start records the baselines of a compilation.
func (o *Oracle) start(step kernel.Step) {
	if o.baselines == nil {
		o.baselines, o.Runs, o.Endings = map[string][]baseline{}, map[ir.Pass]int{}, map[irinterp.Ending]int{}
	}
	if len(step.Roots) > 1 {
		o.native = step
	}
	delete(o.baselines, step.Variant)
	for _, input := range o.Inputs(step) {
		outcome, likeGo := run(step, o.native, input, maxSteps)
		if input.Check != nil && likeGo {
			if difference := input.Check(outcome); difference != "" {
				o.blame(step, ir.PassLower, input, difference)
				return
			}
		}
		if outcome.IsConclusive() {
			o.baselines[step.Variant] = append(o.baselines[step.Variant], baseline{input, outcome})
		}
	}
}

// blame records a finding, and stops following the compilation.
func (o *Oracle) blame(step kernel.Step, pass ir.Pass, input *Input, difference string) {
	// The compiler starts again if it needs the source of more packages, and then finds the same.
	if f := (Finding{step.Directive, step.Variant, pass, input.Name, difference}); !slices.Contains(o.Findings, f) {
		o.Findings = append(o.Findings, f)
	}
	delete(o.baselines, step.Variant)
}
