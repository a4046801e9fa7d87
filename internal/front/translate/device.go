package translate

import (
	"fmt"
	"go/ast"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// In the Device style a region's threads are those of package kernelrt. Loops and results are
// handed to that package whole, as a GPU and the lanes of a vector divide them in other ways.

const (
	devicePath  = "github.com/omptarget-go/omptarget/internal/compiler/kernelrt"
	outlinePath = devicePath + "/outline"
)

// inDevice lists the names of packages target and omprt that package kernelrt has its own of.
var inDevice = []string{"Thread", "Critical", "Global", "GlobalSlice", "Load", "Swap", "Add"}

func (f *file) device(name string) string { return f.importName(devicePath, "kernelrt") + "." + name }

// qualify names something of one of the runtime's packages.
func (f *file) qualify(path, pkg, name string) string {
	switch {
	case f.style != Device:
	case slices.Contains(inDevice, name):
		return f.device(name)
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

// privateSlice returns the call of Fresh or Clone.
func (v *private) privateSlice(function, typeArgs, arg string) string {
	if v.style != Device || v.outer.thread == "" {
		return fmt.Sprintf("%s%s(%s)", v.rt(function), typeArgs, arg)
	}
	return fmt.Sprintf("%s%s(%s, %s)", v.device(function), typeArgs, v.outer.thread, arg)
}

// handInOnDevice is handIn for a reduction, or with no operator for lastprivate.
func (v *private) handInOnDevice(operator string) string {
	function, scope := "Reduce", "OfTeam"
	if operator == "" {
		function, operator = "Last", v.local("ranLast")
	}
	if v.outer.head == v.region || v.outer.kernel == v.region {
		scope = "OfLaunch"
	}
	if !v.byElement() {
		return fmt.Sprintf("%s(%s, %s, %s, %s, %s)\n", v.device(function), v.outer.thread, v.device(scope), v.into(), v.name, operator)
	}
	return fmt.Sprintf("%s(%s, %s, %s, %s, %s(%s), %s)\n", v.device(function+"Slice"), v.outer.thread, v.device(scope),
		v.flat(v.into()), v.part(), v.rt("Len"), v.flat(v.name+"[:]"), operator)
}

// onDevice completes the code for a thread's own variables.
func (p *privatisation) onDevice(f *file, r *region) {
	if p.last != "" {
		ran := f.local("ranLast")
		p.before, p.after, p.last = fmt.Sprintf("%s := 0 != 0\n", ran)+p.before, p.last+p.after, ran+" = 0 == 0\n"
	}
	if p.before != "" && p.head != r && p.kernel != r { // What the kernel starts with lasts for the whole launch.
		mark := f.local("mark")
		p.before, p.after = fmt.Sprintf("%s := %s.Mark()\n", mark, p.thread)+p.before, p.after+fmt.Sprintf("%s.Release(%s)\n", p.thread, mark)
	}
}

// leavesScheduleOpen reports whether the loops of r may be divided in any way.
func leavesScheduleOpen(r *region) bool {
	schedule := r.Find(directive.Schedule)
	return r.Find(directive.DistSchedule) == nil && (schedule == nil || schedule.Value == nil && schedule.Type != "static")
}

// deviceLoop is sharedLoop for loops that leave their schedule open. The body is a function.
func (f *file) deviceLoop(r *region, loops []counted, acts directive.Set, total, last string, outside, s scope) string {
	var split []string
	for _, level := range []struct {
		acts directive.Set
		name string
	}{{directive.Distribute, "Teams"}, {directive.For, "Threads"}} {
		if acts.Has(level.acts) {
			split = append(split, f.device(level.name))
		}
	}
	counts := []directive.ClauseKind{directive.NumTeams, directive.NumThreads, directive.ThreadLimit}
	if outside.head == r && (r.Constructs.Has(directive.Simd|directive.Loop) || f.condition(r, directive.Parallel, outside) == "" &&
		!slices.ContainsFunc(counts, func(c directive.ClauseKind) bool { return r.Find(c) != nil || outside.kernel.Find(c) != nil })) {
		split = append(split, f.device("Lanes"))
	}
	k, row, inner := f.local("k"), f.local("row"), loops[len(loops)-1]
	function, args, params, body, closing := "Loop", total, k, "", ""
	if len(loops) > 1 {
		function, args, params = "Grid", total+", "+inner.count, row+", "+k
		body, closing = f.outerVariables(loops[:len(loops)-1], row, outside)
	}
	s.continues = nil
	for _, exit := range exits(inner.body) {
		if jump, ok := exit.(*ast.BranchStmt); ok {
			s.continues = append(s.continues, jump)
		}
	}
	body += f.variables(inner, k, outside) + f.at(inner.body.Lbrace) + f.text(inner.body, s) + "\n" + closing
	return fmt.Sprintf("if %s(%s, %s, %s, func(%s %s) {\n%s}) {\n%s}\n",
		f.device(function), s.thread, strings.Join(split, "|"), args, params, f.device("Int"), body, last)
}
