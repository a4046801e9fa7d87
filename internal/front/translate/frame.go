package translate

import (
	"fmt"
	"go/ast"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A frame is what one call of a function must finish before it ends: its nowait
// tasks and its open data regions.
//
// Both are finished by a deferred call, which so also covers a panic. It is deferred
// again after each of the user's defer statements, so that it always runs first.
type frame struct {
	tasks   bool
	regions int              // the deepest nesting of target data
	jumps   map[ast.Stmt]int // that leave data regions, and the outermost that they leave
}

func (f *file) assignFrame(r *region) {
	hasTasks := r.Find(directive.NoWait) != nil && r.acts.Has(directive.Target|dataConstructs)
	if !hasTasks && !r.acts.Has(directive.TargetData) {
		return
	}
	host := f.outlining(r)
	if host != nil {
		if host.own == nil {
			host.own = new(frame)
		}
		r.frame = host.own
	} else {
		if f.frames[r.function] == nil {
			f.frames[r.function] = new(frame)
		}
		r.frame = f.frames[r.function]
	}
	if hasTasks {
		r.frame.tasks = true
		return
	}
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

// outlining returns the region whose threads run r, if that is in the same function.
func (f *file) outlining(r *region) *region {
	if host := r.enclosing(outlined); host != nil && host.function == r.function {
		return host
	}
	return nil
}

func (f *file) prologue(fr *frame) string {
	if fr == nil {
		return ""
	}
	var b strings.Builder
	if fr.regions > 0 {
		fmt.Fprintf(&b, "var %s [%d]%s\n", f.local("regions"), fr.regions, f.api("Region"))
	}
	if fr.tasks {
		fmt.Fprintf(&b, "var %s %s\n", f.local("tasks"), f.api("Group"))
	}
	return b.String() + f.deferrals(fr)
}

func (f *file) deferrals(fr *frame) string {
	var lines []string
	if fr.regions > 0 {
		lines = append(lines, "defer "+f.endRegions(0))
	}
	if fr.tasks {
		lines = append(lines, "defer "+f.waitForTasks())
	}
	return strings.Join(lines, "\n")
}

func (f *file) endRegions(depth int) string {
	return fmt.Sprintf("%s(%s[%d:])", f.rt("End"), f.local("regions"), depth)
}

func (f *file) waitForTasks(depends ...string) string {
	return f.rt("Wait") + "(" + strings.Join(append([]string{"&" + f.local("tasks")}, depends...), ", ") + ")"
}

// aroundExit returns what goes before and after a return, jump or defer statement.
func (f *file) aroundExit(s ast.Stmt, fr *frame) (before, after string) {
	if fr == nil {
		return "", ""
	}
	switch s := s.(type) {
	case *ast.DeferStmt:
		return "", "\n" + f.deferrals(fr)
	case *ast.ReturnStmt:
		if fr.tasks && len(s.Results) > 0 { // The operands must see what the tasks have done.
			return "{" + f.at(s.Pos()) + f.waitForTasks(), "\n}"
		}
	case *ast.BranchStmt:
		if depth, leaves := fr.jumps[s]; leaves {
			return "{" + f.at(s.Pos()) + f.endRegions(depth), "\n}"
		}
	}
	return "", ""
}
