package translate

import (
	"fmt"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// parallel is teams, parallel, the loops and single, in any combination without target.
func (f *file) parallel(r *region, s scope) string {
	starts := r.acts.Has(directive.Teams | directive.Parallel)
	if !starts || s.head == r {
		return f.threadBody(r, s)
	}
	inside := s
	inside.thread, inside.frame = f.local("thread"), r.own
	var headers string // The thread that starts the others evaluates them once, as Go would.
	if r.acts.Has(directive.Distribute | directive.For) {
		headers, inside.loops = f.headers(r, s)
	}
	body := fmt.Sprintf("func(%s *%s) {\n%s\n%s}", inside.thread, f.api("Thread"), f.prologue(r.own), f.threadBody(r, inside))
	if s.thread != "" && !r.acts.Has(directive.Teams) {
		return headers + f.at(r.Pos) + fmt.Sprintf("%s.Parallel(%s, %s)\n", s.thread, f.threadCount(r, s), body)
	}
	args := append([]string{"&" + f.site(r.Pos), fmt.Sprintf("%q", f.kernelName(r)), body}, f.launchSize(r, r, s)...)
	return headers + f.at(r.Pos) + f.rt("Check") + "(" + call(f.rt("OnHost"), args...) + ")\n"
}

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

// threadBody returns what each thread that has reached a region does.
func (f *file) threadBody(r *region, s scope) string {
	acts := r.acts &^ directive.Target
	if s.thread == "" {
		acts = 0 // An orphaned directive, in a function that the host has called.
	}
	f.warnOfRaces(r)
	f.warnOfUnusedReductions(r)
	loops, headers := s.loops, ""
	s.loops = nil
	if loops == nil && r.loops != nil && acts.Has(directive.Distribute|directive.For) {
		f.checkRepeatable(r)
		headers, loops = f.headers(r, s)
	}
	p := f.privatise(r, acts, s)
	hasResults := p.after != "" || p.last != ""
	if f.style == Device && s.thread != "" {
		p.onDevice(f, r)
	}
	code := p.before
	for n, c := range r.Clauses { // A chunk size may name a variable that is about to be hidden.
		if (c.Kind == directive.Schedule || c.Kind == directive.DistSchedule) && c.Value != nil && p.before != "" && acts.Has(directive.Loops) {
			name := f.local(fmt.Sprint("chunk", n))
			code = name + " := " + f.text(c.Value.Node, s) + "\n" + code
			s.instead = with(s.instead, c.Value.Node, name)
		}
	}
	if loops != nil {
		code += f.sharedLoop(r, loops, acts, p.last, s, p.scope)
	} else {
		code += f.body(r, p.scope)
	}
	if p.before != "" {
		code = "{\n" + code + p.after + "}\n" // The private variables hide what the kernel has declared.
	}
	code = headers + code
	if acts.Has(directive.Single) {
		code = fmt.Sprintf("if %s.ThreadNum() == 0 {\n%s}\n", s.thread, code)
	}
	switch {
	case acts.Has(outlined): // Its end is the threads' end.
	case hasResults && (acts.Has(directive.For) || p.teamsOwn):
		code += f.barrier("Combine", s)
	case acts.Has(directive.For|directive.Single) && r.Find(directive.NoWait) == nil:
		code += f.barrier("Barrier", s)
	}
	return code
}

// barrier returns a call of one of a thread's barriers, at which its tasks end too.
func (f *file) barrier(method string, s scope) (code string) {
	if s.frame != nil && s.frame.tasks {
		code = f.waitForTasks() + "\n"
	}
	return code + s.thread + "." + method + "()\n"
}
