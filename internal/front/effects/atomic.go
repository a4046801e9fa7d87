package effects

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// This file finds the atomic operations and critical sections of a kernel, and
// the loops in which it waits.

// A Guard is what the directives on a statement say about its accesses.
type Guard struct {
	Critical bool
	// Atomic is the variable of an atomic directive, or nil.
	Atomic ast.Expr
	// Kind is Adds or Synchronises for an atomic write, and 0 for an atomic read.
	Kind Access
}

// A context says which constructs enclose a piece of code, in its own function
// or in a caller.
type context uint8

const (
	inCritical context = 1 << iota
	inWait             // in a loop that may run until another goroutine ends it
)

// within calls analyse with more in the context.
func (a *analysis) within(more context, analyse func()) {
	outer := a.context
	a.context |= more
	analyse()
	a.context = outer
}

// inherit adds the context of a call to that of its callee.
func (a *analysis) inherit(callee *context) {
	a.changed = a.changed || a.context&^*callee != 0
	*callee |= a.context
}

// guarded analyses the directives on s, and returns the context that they give it.
func (f *frame) guarded(s ast.Stmt) context {
	guard := f.program.Guard(s)
	if guard.Atomic != nil {
		f.noteAtomic(f.places(guard.Atomic), guard.Kind, guard.Atomic.Pos())
	}
	if guard.Critical {
		return inCritical
	}
	return 0
}

// A wait is an atomic load in a loop that need not end by itself.
type wait struct {
	at  *location
	pos token.Pos
}

// noteAtomic records an atomic access to any of the places. kind is as in Guard.
func (a *analysis) noteAtomic(places []*location, kind Access, pos token.Pos) {
	a.note(places, kind)
	for _, l := range places {
		if kind == 0 && a.context&inWait != 0 && (l.isHost() || l.global != nil) {
			a.waits = append(a.waits, wait{l, pos})
		}
	}
}

// callAtomic records a call of a function or method of package sync/atomic.
func (f *frame) callAtomic(name string, variable value, at ast.Node) {
	kind := Synchronises
	if strings.HasPrefix(name, "Load") {
		kind = 0
	} else if strings.HasPrefix(name, "Add") && at == f.dropped {
		kind = Adds
	}
	places := f.targets(variable)
	f.noteAtomic(places, kind, at.Pos())
	// A loop that stores a constant atomically is taking a spin lock.
	call, _ := at.(*ast.CallExpr)
	locks := f.context&inWait != 0 && strings.Contains(name, "Swap") && call != nil && f.info.Types[call.Args[len(call.Args)-1]].Value != nil
	for _, l := range places {
		for _, r := range f.roots {
			r.atomicCopy = r.atomicCopy || r.ByValue && r.own == l
		}
		switch {
		case l.unknown, locks && l.isHost():
			f.kernel.Signals = true
		case kind == 0 && l.isHost():
			addNew(&f.loads, l)
		}
	}
}

// IsCopyUsedAtomically reports whether the kernel passes the address of its own
// copy of the root's value to package sync/atomic.
func (r *Root) IsCopyUsedAtomically() bool { return r.atomicCopy }

// finishAtomics notes the atomic loads of what only another goroutine can write.
func (a *analysis) finishAtomics() {
	for _, l := range a.loads {
		if !l.mayBeWritten() {
			a.kernel.Signals = true
			a.note([]*location{l}, Synchronises)
		}
	}
}

// noteBlocking records that the kernel may wait for other goroutines, or they for it.
func (a *analysis) noteBlocking(pos token.Pos, what string) {
	a.object(Cause{Pos: pos, What: what})
	if a.kernel.Blocks.What == "" {
		a.kernel.Blocks = Cause{Pos: pos, What: what}
	}
}

// mayBeGlobal reports whether the first of args may come from a package variable.
func (a *analysis) mayBeGlobal(args []value) bool {
	return len(args) > 0 && slices.ContainsFunc(a.expand(args[0]), func(t term) bool { return t.at != nil && t.at.global != nil })
}

// drop evaluates e, whose results are not used.
func (f *frame) drop(e ast.Expr) {
	outer := f.dropped
	f.dropped = ast.Unparen(e)
	f.value(e)
	f.dropped = outer
}

// isCounted reports whether a loop steps a variable towards a bound in each
// iteration, and so ends whatever other goroutines do.
func isCounted(loop *ast.ForStmt) bool {
	var stepped []string
	for _, s := range append([]ast.Stmt{loop.Post}, loop.Body.List...) {
		var targets []ast.Expr
		switch s := s.(type) {
		case *ast.IncDecStmt:
			targets = []ast.Expr{s.X}
		case *ast.AssignStmt:
			if s == loop.Post || s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
				targets = s.Lhs
			}
		}
		for _, target := range targets {
			if id, ok := ast.Unparen(target).(*ast.Ident); ok {
				stepped = append(stepped, id.Name)
			}
		}
	}
	var bounds func(condition ast.Expr) bool
	bounds = func(condition ast.Expr) bool {
		test, ok := ast.Unparen(condition).(*ast.BinaryExpr)
		if !ok || test.Op == token.LOR || test.Op == token.EQL {
			return false
		} else if test.Op == token.LAND {
			return bounds(test.X) || bounds(test.Y)
		}
		for n := range ast.Preorder(test) {
			if id, ok := n.(*ast.Ident); ok && slices.Contains(stepped, id.Name) {
				return true
			}
		}
		return false
	}
	return bounds(loop.Cond)
}

// jumpsBack reports whether s is a block or a case with a label that a later goto leads to, which makes a loop.
func jumpsBack(s ast.Stmt) bool {
	var list []ast.Stmt
	switch s := s.(type) {
	case *ast.BlockStmt:
		list = s.List
	case *ast.CaseClause:
		list = s.Body
	}
	return slices.ContainsFunc(list, func(inner ast.Stmt) bool {
		labeled, ok := inner.(*ast.LabeledStmt)
		if !ok {
			return false
		}
		for n := range ast.Preorder(s) {
			if jump, ok := n.(*ast.BranchStmt); ok && jump.Tok == token.GOTO && jump.Label.Name == labeled.Label.Name && jump.Pos() > labeled.Pos() {
				return true
			}
		}
		return false
	})
}
