package translate

import (
	"fmt"
	"go/ast"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/loopnest"
)

// This file translates cancel for and cancellation point for. The threads of a loop that can be
// cancelled share a flag, which each of them reads before every iteration. A thread that finds it
// set jumps to the end of the loop, where it contributes its results as usual.

const cancelling = directive.Cancel | directive.CancellationPoint

// A cancellation is the code with which one thread takes part in cancelling a loop.
type cancellation struct {
	flag  string // a pointer to the flag, or "" if the thread runs the whole loop alone
	leave string // the statement that leaves the loop
}

// bindCancel checks a cancel directive or a cancellation point, and links it to its loop.
func (f *file) bindCancel(r *region) {
	loop := r.enclosing(outlined | exclusive | directive.Distribute)
	switch {
	case loop == nil || loop.function != r.function:
		f.errorf(r.Pos, "%q must stand in a loop that a directive divides among threads, and not in a function that the loop calls", r.Constructs)
	case !loop.effective.Has(directive.For | directive.Distribute):
		f.errorf(r.Pos, "%q must stand directly in a loop that a directive divides among threads, not in %q", r.Constructs, loop.Constructs)
	case loop.Find(directive.NoWait) != nil && !loop.effective.Has(directive.Target):
		f.errorf(r.Pos, "%q cannot stand in a loop with nowait", r.Constructs)
	case slices.ContainsFunc(loop.Clauses, isInScan):
		f.errorf(r.Pos, "%q cannot stand in a loop with a scan, whose iterations need all those before them", r.Constructs)
	default:
		loop.cancels = append(loop.cancels, r)
	}
}

// isCancellable reports whether a cancel directive can end the loops of r.
func (r *region) isCancellable() bool {
	return slices.ContainsFunc(r.cancels, func(c *region) bool { return c.effective.Has(directive.Cancel) })
}

// flagOwner returns the region that starts the threads which share the flag of r's loop, and so
// declares that flag. It returns nil if r has to find a flag for each time that it is reached.
//
// Teams cannot wait for each other to clear a flag. So they share one only for a loop that each of
// them reaches at most once. Otherwise a team cancels only its own part, as in OpenMP.
func (f *file) flagOwner(r *region) *region {
	if around := f.outlinedParent(r); r.effective.Has(directive.Distribute) && !r.effective.Has(directive.Teams) && around != nil && !mayRepeat(r, around) {
		return around
	}
	if r.effective.Has(outlined) {
		return r
	}
	return nil
}

// mayRepeat reports whether one run of the region around may reach r more than once.
func mayRepeat(r, around *region) bool {
	for n := range ast.Preorder(around.stmt) {
		switch n.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			if n.Pos() < r.Pos && r.Pos < n.End() {
				return true
			}
		case *ast.BranchStmt:
			if isGoto(n) && !r.contains(n.Pos()) {
				return true
			}
		}
	}
	return false
}

// flagsOf returns the names of the flags that a region declares.
func (f *file) flagsOf(owner *region) (names []string) {
	for _, r := range f.regions {
		if r.isCancellable() && f.flagOwner(r) == owner {
			names = append(names, f.flagName(r))
		}
	}
	return names
}

func (f *file) flagName(r *region) string {
	return f.local(fmt.Sprint("cancellation", slices.Index(f.regions, r)))
}

// declareFlags returns the declarations that come before r starts its threads.
func (f *file) declareFlags(r *region) (code string) {
	for _, name := range f.flagsOf(r) {
		code += "var " + name + " " + f.rt("Cancellation") + "\n"
	}
	return code
}

// flagParameters is declareFlags for a kernel, whose threads share its parameters.
func (f *file) flagParameters(kernel *region) (list []extraParameter) {
	for _, name := range f.flagsOf(f.launchRegion(kernel)) {
		list = append(list, extraParameter{name: name, typ: f.rt("Cancellation")})
	}
	return list
}

// findFlag returns the statements that give a thread the flag of r's loop, and the code for a
// pointer to it.
func (f *file) findFlag(r *region, s scope) (code, pointer string) {
	switch name, owner := f.flagName(r), f.flagOwner(r); {
	case owner != nil && owner == s.launchRegion:
		return "", "(&" + f.local("params") + "." + name + ")"
	case owner != nil:
		return "", "(&" + name + ")"
	case r.effective.Has(directive.For):
		return "var " + name + " " + f.rt("Cancellation") + "\n", fmt.Sprintf("%s(%s, &%s)", f.rt("TeamCancellation"), s.thread, name)
	default:
		return "var " + name + " " + f.rt("Cancellation") + "\n", "(&" + name + ")"
	}
}

// cancellable prepares a thread to run its share of the loops of r, in the scope inside. The code
// goes before and after the loops. isHandedOver says that the kernel runtime runs them, and calls
// the body as a function.
func (f *file) cancellable(r *region, isHandedOver bool, s scope) (opening, closing string, inside scope) {
	if !r.isCancellable() {
		s.cancellation = cancellation{}
		return "", "", s
	}
	if s.thread == "" {
		label := f.fresh("cancelled")
		s.cancellation = cancellation{leave: "goto " + label}
		return "{\n", "}\n" + label + ":\n;\n", s
	}
	flag := f.local("cancellation")
	opening, pointer := f.findFlag(r, s)
	if isHandedOver {
		s.cancellation = cancellation{flag, "return"}
		return "{\n" + opening + flag + " := " + pointer + ".Watch()\n", "}\n", s
	}
	label := f.fresh("cancelled")
	s.cancellation = cancellation{flag, "goto " + label}
	s = s.beforeIteration(r.loops[len(r.loops)-1].body, s.cancellation.point())
	return "{\n" + opening + flag + " := " + pointer + "\n", "}\n" + label + ":\n;\n", s
}

// point returns the code of a cancellation point.
func (c cancellation) point() string {
	if c.flag == "" {
		return ""
	}
	return fmt.Sprintf("if %s.IsCancelled() {\n%s\n}\n", c.flag, c.leave)
}

// cancelText returns the code for a cancel directive or a cancellation point. A cancel directive
// whose condition is false is a cancellation point.
func (f *file) cancelText(r *region, s scope) string {
	c := s.cancellation
	if r.effective.Has(directive.CancellationPoint) {
		return f.atLine(r.Pos) + c.point()
	}
	condition, action := "0 == 0", c.leave // The condition keeps go vet from finding unreachable code.
	if c.flag != "" {
		action = c.flag + ".Cancel()\n" + action
	}
	var otherwise string
	if r.Find(directive.If) != nil {
		condition, otherwise = f.condition(r, directive.Cancel, s), c.point()
	}
	return f.atLine(r.Pos) + fmt.Sprintf("if %s {\n%s\n}\n", condition, action) + otherwise
}

// cancelCondition returns the condition of r if it is a cancel directive that has one, or else nil.
func cancelCondition(r *region) ast.Expr {
	if c := r.Find(directive.If); c != nil && r.effective.Has(directive.Cancel) {
		return c.Value.Node
	}
	return nil
}

// codeWithConditions returns the statement of r, and the conditions of the cancel directives in it.
func (f *file) codeWithConditions(r *region) []ast.Node {
	code := []ast.Node{r.stmt}
	for _, inner := range f.regions {
		if condition := cancelCondition(inner); condition != nil && r.contains(inner.Pos) {
			code = append(code, condition)
		}
	}
	return code
}

// nestCancellations describes the cancel directives of r's loops to package loopnest.
func nestCancellations(r *region) (list []loopnest.Cancellation) {
	for _, c := range r.cancels {
		if !c.effective.Has(directive.Cancel) {
			continue
		}
		var in ast.Node
		for n := range ast.Preorder(r.stmt) {
			block, ok := n.(*ast.BlockStmt)
			if !ok || c.Pos < block.Pos() || block.End() <= c.Pos {
				continue
			}
			in = block
			for _, s := range block.List {
				if _, isCase := s.(*ast.CaseClause); isCase && s.Pos() < c.Pos {
					in = s
				}
			}
		}
		list = append(list, loopnest.Cancellation{In: in, Pos: c.Pos, Condition: cancelCondition(c)})
	}
	return list
}
