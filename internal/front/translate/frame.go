package translate

import (
	"fmt"
	"go/ast"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A frame describes what one call of a function must finish before it returns:
// its nowait tasks and its open target data regions.
//
// Deferred calls finish both, which also covers a panic. The calls are deferred
// again after each of the user's defer statements, so that they always run
// first.
type frame struct {
	tasks   bool // the function starts nowait tasks
	regions int  // the deepest nesting of target data
	// These say that a task, and a data region, has ompx_error.
	tasksStore, regionsStore bool
	jumps                    map[ast.Stmt]int // for each jump out of data regions, the depth of the outermost that it leaves
}

// assignFrame sets r.frame if r starts a task or is a data region, and records
// r in that frame.
func (f *file) assignFrame(r *region) {
	hasTasks := r.Find(directive.NoWait) != nil && r.effective.Has(directive.Target|dataConstructs)
	if !hasTasks && !r.effective.Has(directive.TargetData) {
		return
	}
	host := f.outlinedParent(r)
	if host != nil {
		if host.bodyFrame == nil {
			host.bodyFrame = new(frame)
		}
		r.frame = host.bodyFrame
	} else {
		if f.frames[r.function] == nil {
			f.frames[r.function] = new(frame)
		}
		r.frame = f.frames[r.function]
	}
	stores := r.Find(directive.StoreError) != nil
	if hasTasks {
		r.frame.tasks = true
		r.frame.tasksStore = r.frame.tasksStore || stores
		return
	}
	r.frame.regionsStore = r.frame.regionsStore || stores
	if outer := r.enclosing(directive.TargetData); outer != nil && outer.frame == r.frame {
		r.depth = outer.depth + 1
	}
	r.frame.regions = max(r.frame.regions, r.depth+1)
	for _, exit := range exits(r.stmt) {
		_, isJump := exit.(*ast.BranchStmt)
		if _, known := r.frame.jumps[exit]; isJump && !known { // Outer regions come first.
			if r.frame.jumps == nil {
				r.frame.jumps = map[ast.Stmt]int{}
			}
			r.frame.jumps[exit] = r.depth
		}
	}
}

// outlinedParent returns the nearest outlined region around r, or nil if there
// is none in the same function.
func (f *file) outlinedParent(r *region) *region {
	if host := r.enclosing(outlined); host != nil && host.function == r.function {
		return host
	}
	return nil
}

// prologue returns the declarations and defer statements that begin a function
// with the frame fr, which may be nil.
func (f *file) prologue(fr *frame) string {
	if fr == nil {
		return ""
	}
	var b strings.Builder
	if fr.regions > 0 {
		fmt.Fprintf(&b, "var %s [%d]%s\n", f.local("regions"), fr.regions, f.api("Region"))
	}
	if fr.regionsStore {
		fmt.Fprintf(&b, "var %s [%d]%s\n", f.local("failures"), fr.regions, f.rt("ErrorVariable"))
	}
	if fr.tasks {
		fmt.Fprintf(&b, "var %s %s\n", f.local("tasks"), f.api("Group"))
	}
	return b.String() + f.deferrals(fr)
}

// deferrals returns the defer statements that finish the frame's regions and
// tasks.
func (f *file) deferrals(fr *frame) string {
	var lines []string
	if fr.regions > 0 {
		lines = append(lines, "defer "+f.endRegions(fr, 0))
	}
	if fr.tasks {
		lines = append(lines, "defer "+f.waitForTasks())
	}
	return strings.Join(lines, "\n")
}

// endRegions returns the call that ends the open data regions at the given
// depth and deeper.
func (f *file) endRegions(fr *frame, depth int) string {
	if fr.regionsStore {
		return fmt.Sprintf("%s(%s[%d:], %s[%[3]d:])", f.rt("EndStoring"), f.local("regions"), depth, f.local("failures"))
	}
	return fmt.Sprintf("%s(%s[%d:])", f.rt("End"), f.local("regions"), depth)
}

func (f *file) waitForTasks(depends ...string) string {
	return f.rt("Wait") + "(" + strings.Join(append([]string{"&" + f.local("tasks")}, depends...), ", ") + ")"
}

// aroundExit returns the code to insert before and after a return, jump or
// defer statement.
func (f *file) aroundExit(s ast.Stmt, fr *frame) (before, after string) {
	if fr == nil {
		return "", ""
	}
	switch s := s.(type) {
	case *ast.DeferStmt:
		return "", "\n" + f.deferrals(fr)
	case *ast.ReturnStmt:
		if fr.tasks && len(s.Results) > 0 { // The operands must see what the tasks have done.
			return "{" + f.atLine(s.Pos()) + f.waitForTasks(), "\n}"
		}
	case *ast.BranchStmt:
		if depth, leaves := fr.jumps[s]; leaves {
			return "{" + f.atLine(s.Pos()) + f.endRegions(fr, depth), "\n}"
		}
	}
	return "", ""
}
