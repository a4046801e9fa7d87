package translate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// This file has the code that is special to the Device style, in which a region
// calls the kernel runtime (package kernelrt) instead of package target. Whole
// loops and reductions are handed to the kernel runtime, because a GPU and a
// CPU's SIMD lanes divide the work in different ways.

const (
	devicePath  = "github.com/omptarget-go/omptarget/internal/compiler/kernelrt"
	outlinePath = devicePath + "/outline"
)

// kernelrtNames lists the names in packages target and omprt that the Device
// style takes from package kernelrt instead.
var kernelrtNames = []string{"Thread", "Critical", "Scan", "Global", "GlobalSlice", "Load", "Swap", "Add", "Cancellation", "TeamCancellation"}

// kernelrt qualifies a name of package kernelrt.
func (f *file) kernelrt(name string) string { return f.importName(devicePath, "kernelrt") + "." + name }

// qualify returns the qualified form of a name in one of the runtime's
// packages.
func (f *file) qualify(path, pkg, name string) string {
	switch {
	case f.style != Device:
	case slices.Contains(kernelrtNames, name):
		return f.kernelrt(name)
	case name == "OnHost":
		return f.importName(outlinePath, "outline") + "." + name
	}
	return f.importName(path, pkg) + "." + name
}

// kernelMaker returns the start of the call that makes a directive's kernel from its body.
func (f *file) kernelMaker(r *region) string {
	if f.style != Device {
		return fmt.Sprintf("%s(&%s, %q, ", f.rt("Kernel"), f.site(r.Pos), f.kernelName(r))
	}
	at := f.Fset.Position(r.Pos)
	return fmt.Sprintf("%s.Kernel(%q, %d, %d, ", f.importName(outlinePath, "outline"), filepath.Base(at.Filename), at.Line, at.Column)
}

// privateSlice returns a call of Fresh or Clone, which allocate a thread's
// private slice.
func (v *privateVar) privateSlice(function, typeArgs, arg string) string {
	if v.style != Device || v.outer.thread == "" {
		return fmt.Sprintf("%s%s(%s)", v.rt(function), typeArgs, arg)
	}
	return fmt.Sprintf("%s%s(%s, %s)", v.kernelrt(function), typeArgs, v.outer.thread, arg)
}

// contributeOnDevice is contribute for the Device style.
func (v *privateVar) contributeOnDevice(operator string) string {
	function, scope := "Reduce", "OfTeam"
	if operator == "" {
		function, operator = "Last", v.local("ranLast")
	}
	if v.outer.launchRegion == v.region || v.outer.kernel == v.region {
		scope = "OfLaunch"
	}
	if !v.byElement() {
		return fmt.Sprintf("%s(%s, %s, %s, %s, %s)\n", v.kernelrt(function), v.outer.thread, v.kernelrt(scope), v.sharedName(), v.name, operator)
	}
	return fmt.Sprintf("%s(%s, %s, %s, %s, %s(%s), %s)\n", v.kernelrt(function+"Slice"), v.outer.thread, v.kernelrt(scope),
		v.flatten(v.sharedName()), v.resultElements(), v.rt("Len"), v.flatten(v.name+"[:]"), operator)
}

// adaptToDevice adapts a privatisation to the Device style. Every thread takes
// part in the lastprivate step, with a flag that says whether it ran the last
// iteration.
func (p *privatisation) adaptToDevice(f *file) {
	if p.last != "" {
		ran := f.local("ranLast")
		p.before = fmt.Sprintf("%s := 0 != 0\n", ran) + p.before
		p.after = p.last + p.after
		p.last = ran + " = 0 == 0\n"
	}
}

// deviceLoop is sharedLoop for the Device style, for loops that leave their
// schedule open. It passes the loop's body to the kernel runtime as a function
// literal.
func (f *file) deviceLoop(r *region, loops []countedLoop, effective directive.Set, total, last string, inStrips bool, outside, s scope) string {
	var split []string
	for _, level := range []struct {
		effective directive.Set
		name      string
	}{{directive.Distribute, "Teams"}, {directive.For, "Threads"}} {
		if effective.Has(level.effective) {
			split = append(split, f.kernelrt(level.name))
		}
	}
	if r.loopPlan.inLanes {
		split = append(split, f.kernelrt("Lanes"))
	}
	if inStrips {
		split = append(split, f.kernelrt("Polled"))
	}
	thread := s.thread
	if flag := s.cancellation.flag; flag != "" {
		split, thread = append(split, f.kernelrt("Cancellable")), thread+".Until("+flag+")"
		if last != "" {
			last = fmt.Sprintf("if !%s.IsCancelled() {\n%s}\n", flag, last)
		}
	}
	k, row, inner := f.local("k"), f.local("row"), loops[len(loops)-1]
	function, args, params, body, closing := "Loop", total, k+" "+f.kernelrt("Int"), "", ""
	if inner.joined != nil {
		next, end, run, from, to := f.local("next"), f.local("hi"), f.local("run"), f.local("from"), f.local("to")
		body, closing = inner.joined.enterRun(next, end, from, to)
		body, closing = body+fmt.Sprintf("%s(%s, %s, func(%s) {\n", run, from, to, params), "})\n"+closing
		function, params = "Rows", fmt.Sprintf("%s, %s %s, %s %s", next, end, f.kernelrt("Int"), run, f.kernelrt("Run"))
		inner = inner.joined.column
	} else if len(loops) > 1 {
		function, args, params = "Grid", total+", "+inner.count, row+", "+params
		body, closing = f.outerVariables(loops[:len(loops)-1], row, outside, s)
	}
	s.continues, s.nextIteration = continuesIn(inner.body), "return"
	body += f.iteration(inner, k, outside, s) + closing
	return fmt.Sprintf("if %s(%s, %s, %s, func(%s) {\n%s}) {\n%s}\n",
		f.kernelrt(function), thread, strings.Join(split, "|"), args, params, body, last)
}
