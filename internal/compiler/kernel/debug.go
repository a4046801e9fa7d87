package kernel

import (
	"bytes"
	"fmt"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"slices"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

// These are the passes that work on a whole compilation.
const (
	// PassStart copies the roots. A kernel is compiled several times, and each compilation begins with it.
	PassStart     ir.Pass = "start"
	PassVariables ir.Pass = "variables"
	PassArena     ir.Pass = "arena"
	PassArguments ir.Pass = "arguments"
	// PassFinal changes nothing. It shows the functions as the emitter gets them.
	PassFinal ir.Pass = "final"
	// PassLanes changes nothing either. Its dump has the plan for vectorising a function.
	PassLanes ir.Pass = "lanes"
)

// Passes lists every pass.
var Passes = slices.Concat(ir.Passes, []ir.Pass{PassStart, PassVariables, PassArena, PassArguments, PassFinal, PassLanes})

// Debug says what to do after each pass. None of it changes what a kernel computes.
type Debug struct {
	// Verify makes it an internal error if a pass leaves invalid IR.
	Verify bool
	// Dump has the passes after which the IR is written to DumpTo.
	Dump   []ir.Pass
	DumpTo io.Writer
	// Observe, if not nil, is called after each pass of a compilation.
	Observe func(Step)
}

// A Step is the state of a compilation after a pass. It is valid only until the next pass.
type Step struct {
	Pass ir.Pass
	// Changed has the functions that the pass has worked on.
	Changed []*ir.Func
	// Roots has the kernel's main entry point, and in scalar native code then its jobs.
	Roots []*ir.Func

	Directive token.Position
	// Params is the struct of the kernel's parameters.
	Params types.Type
	// Variant names the compilation's settings, and Setting returns the value of each.
	Variant string
	Setting func(intrinsic.ID) *ir.Value
	// Form describes the kernel's arguments, as far as they have been laid out.
	Form *abi.Form
	// Candidates returns the dynamic types that the host's values of an interface type may have.
	Candidates func(iface types.Type) []DynamicType
}

// A DynamicType is a type with its tag, and its layout in an interface.
type DynamicType struct {
	types.Type
	abi.Candidate // without its name
}

// variant names the settings.
func (s settings) variant() string {
	switch {
	case s.forks:
		return "gpu with workers"
	case s.onGPU:
		return "gpu"
	case s.vectorised:
		return "vectorised"
	case s.isFallback:
		return "fallback"
	}
	return "native"
}

// A debugger carries out a [Debug].
type debugger struct {
	Debug
	kernel *instance // that is being compiled
	// dumped is held back, because the compiler may have to start again with the source of more packages.
	dumped bytes.Buffer
}

// flush writes the dumps.
func (d *debugger) flush() {
	if d.dumped.Len() > 0 {
		_, _ = d.dumped.WriteTo(d.DumpTo) // A dump that cannot be written does not fail the build.
	}
}

// afterLowering is the [ir.Func.AfterPass] of the functions that all kernels share.
func (d *debugger) afterLowering(pass ir.Pass, f *ir.Func) { d.inspect(pass, "shared", sourceLines, f) }

// inspect dumps and verifies functions.
func (d *debugger) inspect(pass ir.Pass, variant string, notes ir.Notes, funcs ...*ir.Func) {
	if slices.Contains(d.Dump, pass) {
		at := d.kernel.directive
		fmt.Fprintf(&d.dumped, "// after %s: %s:%d%s, %s\n%s\n", pass, filepath.Base(at.Filename), at.Line, d.kernel.TypeArgs, variant, ir.Format(notes, funcs...))
	}
	if !d.Verify {
		return
	}
	verify := (*ir.Func).Verify
	if pass == PassFinal {
		verify = (*ir.Func).VerifyFinal
	}
	for _, f := range funcs {
		if err := verify(f); err != nil {
			panic(fmt.Sprintf("invalid IR after the pass %s (%s), which -offload-dump=%[1]s shows: %[3]v", pass, variant, err))
		}
	}
}

// sourceLines notes where each value with a site comes from.
var sourceLines = ir.Notes{Value: func(v *ir.Value) string {
	if v.Site == nil || !v.Site.Position.IsValid() {
		return ""
	}
	return fmt.Sprintf("%s:%d", filepath.Base(v.Site.Position.Filename), v.Site.Position.Line)
}}

// add makes f, a copy that nothing else uses, one of the compilation's functions.
func (c *compilation) add(f *ir.Func) {
	f.AfterPass = func(pass ir.Pass, f *ir.Func) { c.after(pass, f) }
	c.funcs = append(c.funcs, f)
}

// after reports that a pass has worked on some of the compilation's functions.
func (c *compilation) after(pass ir.Pass, changed ...*ir.Func) {
	d := c.debugger
	d.inspect(pass, c.variant(), sourceLines, changed...)
	if d.Observe != nil {
		d.Observe(Step{Pass: pass, Changed: changed, Roots: c.funcs[:c.numRoots], Directive: d.kernel.directive, Params: d.kernel.params,
			Variant: c.variant(), Setting: c.value, Form: c.form, Candidates: c.host.dynamicTypes})
	}
}

// planLanes returns the plan for vectorising the main root, or nil.
func (c *compilation) planLanes() *lanes.Plan {
	plan := lanes.Analyse(c.funcs[0])
	if plan == nil {
		return nil
	}
	c.debugger.inspect(PassLanes, c.variant(), plan.Notes(), plan.Func)
	if !plan.Profitable {
		return nil
	}
	return plan
}
