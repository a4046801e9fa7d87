package translate

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// parallel returns the code for teams, parallel, single, masked and the loop
// constructs, in any combination without target.
func (f *file) parallel(r *region, s scope) string {
	starts := r.effective.Has(directive.Teams | directive.Parallel)
	if !starts || s.launchRegion == r {
		return f.threadBody(r, s)
	}
	inside := s
	inside.thread, inside.frame = f.local("thread"), r.bodyFrame
	// The thread that starts the others evaluates the loop headers once, as
	// serial Go would.
	var headers string
	if r.effective.Has(directive.Distribute | directive.For) {
		headers, inside.loops = f.starterHeaders(r, s)
	}
	headers += f.declareFlags(r)
	body := fmt.Sprintf("func(%s *%s) {\n%s\n%s}", inside.thread, f.api("Thread"), f.prologue(r.bodyFrame), f.threadBody(r, inside))
	if s.thread != "" && !r.effective.Has(directive.Teams) && r.launchClause() == nil {
		return headers + f.atLine(r.Pos) + fmt.Sprintf("%s.Parallel(%s, %s)\n", s.thread, f.threadCount(r, s), body)
	}
	setUp, size := f.launchSize(r, r, s)
	args := slices.Concat([]string{"&" + f.site(r.Pos), fmt.Sprintf("%q", f.kernelName(r)), body}, size, f.contextClause(r, s))
	var params, launch string
	if loop := f.hostLoopOf(r, s, inside); loop != nil {
		params, launch = loop.launch(args)
	} else {
		launch = call(f.rt("OnHost"), args...)
	}
	return headers + setUp + params + f.atLine(r.Pos) + f.rt("Check") + "(" + launch + ")\n"
}

// threadCount returns the code for the number of threads that r's num_threads
// and if clauses ask for.
func (f *file) threadCount(r *region, s scope) string {
	var n string
	if c := r.Find(directive.NumThreads); c != nil {
		n = f.integer(c.Value.Node, s)
	} else {
		n = f.api("Auto")
	}
	if cond := f.condition(r, directive.Parallel, s); cond != "" {
		return fmt.Sprintf("%s(%s, %s)", f.rt("Threads"), cond, n)
	}
	return n
}

// threadBody returns the code that each thread runs for r: it declares the
// private variables, runs its share of the loop or the whole statement,
// contributes its results, and waits at the implicit barrier.
func (f *file) threadBody(r *region, s scope) string {
	effective := r.effective &^ directive.Target
	if s.thread == "" {
		effective = 0 // An orphaned directive, in a function that the host has called.
	}
	f.warnOfRaces(r)
	f.warnOfUnusedReductions(r)
	if r.hasContext() {
		s = f.pollPlainLoops(r, s)
	}
	loops, headers := s.loops, ""
	s.loops = nil
	if loops == nil && r.loops != nil && effective.Has(directive.Distribute|directive.For) {
		headers, loops = f.threadHeaders(r, s)
	}
	p := f.privatise(r, effective, s)
	hasResults := p.after != "" || p.last != ""
	if f.style == Device && s.thread != "" {
		p.adaptToDevice(f)
	}
	code := p.before
	for n, c := range r.Clauses { // Evaluate chunk sizes first: a private variable may shadow a name in one.
		if (c.Kind == directive.Schedule || c.Kind == directive.DistSchedule) && c.Value != nil && p.before != "" && effective.Has(directive.Loops) {
			name := f.local(fmt.Sprint("chunk", n))
			code = name + " := " + f.typed(c.Value.Node, s) + "\n" + code
			s.replacements = withReplacement(s.replacements, c.Value.Node, name)
		}
	}
	if loops != nil {
		code += f.sharedLoop(r, loops, effective, p, s)
	} else if r.effective.Has(directive.Masked) {
		code += f.masked(r, p.scope)
	} else if r.cancels != nil {
		opening, closing, inside := f.cancellable(r, false, p.scope)
		code += opening + f.body(r, inside) + closing
	} else {
		code += f.body(r, p.scope)
	}
	if p.before != "" {
		code = "{\n" + code + p.after + "}\n" // The block lets private variables shadow the kernel's own declarations.
	}
	code = headers + code
	if effective.Has(directive.Single) {
		code = fmt.Sprintf("if %s.ThreadNum() == 0 {\n%s}\n", s.thread, code)
	}
	switch {
	case effective.Has(outlined): // The threads end with the region, so no barrier is needed.
	case hasResults && (effective.Has(directive.For) || p.teamPrivate):
		code += f.barrier("Combine", s)
	case effective.Has(directive.For|directive.Single) && (r.Find(directive.NoWait) == nil || f.endsFunction(r)):
		code += f.barrier("Barrier", s)
	}
	return code
}

// masked returns the code that runs r's statement in the thread that its filter selects.
func (f *file) masked(r *region, s scope) string {
	selected, own := "0", f.rt("Index")+"(0)"
	if c := r.Find(directive.Filter); c != nil {
		selected = f.integer(c.Value.Node, s)
	}
	if s.thread != "" {
		own = s.thread + ".ThreadNum()"
	}
	return f.atLine(r.Pos) + fmt.Sprintf("if %s == (%s) {%s}\n", own, selected, f.body(r, s))
}

// barrier returns the code for a barrier, which is a call of the given method
// of the thread. The function's nowait tasks are waited for first.
func (f *file) barrier(method string, s scope) (code string) {
	if s.frame != nil && s.frame.tasks {
		code = f.waitForTasks() + "\n"
	}
	return code + s.thread + "." + method + "()\n"
}
