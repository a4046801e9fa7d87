package effects

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file finds the facts about a root that its reads and writes do not tell.

// An Access is a set of facts about a kernel's use of a root and all that it
// reaches. Package omprt describes each under the same name.
type Access uint16

// The facts that an Access can hold.
const (
	Adds Access = 1 << iota
	Synchronises
	Awaits
	Reslices
	Grows
	Compares
	Reinterprets
	Replaces
	NeedsHost // omprt.HostOnly
)

// A Cause is a thing that a kernel does, and that a device's copy of its data
// may not support.
type Cause struct {
	Pos token.Pos
	// What is a clause such as "it stores a string in a[i].state".
	What string
	// Advice says what to change so that the kernel can be compiled.
	Advice string
}

func causef(pos token.Pos, advice, format string, args ...any) Cause {
	return Cause{pos, fmt.Sprintf(format, args...), advice}
}

// Access returns the facts about r, and the cause of the most restrictive one
// among NeedsHost, Awaits and Replaces.
func (r *Root) Access() (Access, Cause) {
	if r.access&NeedsHost != 0 {
		return r.access &^ Replaces, r.cause
	}
	return r.access, r.cause
}

// mark is like Root.mark, for the code that is being analysed.
func (a *analysis) mark(r *Root, fact Access, cause Cause) {
	a.object(cause)
	r.mark(fact, cause)
}

// mark adds a fact that has a cause. r is nil for a declare target variable.
func (r *Root) mark(fact Access, cause Cause) {
	if r == nil {
		return
	}
	outranking := map[Access]Access{NeedsHost: NeedsHost, Awaits: NeedsHost | Awaits, Replaces: NeedsHost | Awaits | Replaces}
	if r.access&outranking[fact] == 0 {
		r.cause = cause
	}
	r.access |= fact
}

// note adds facts to the roots that the places belong to. Unknown memory may be
// any data that has escaped.
func (a *analysis) note(places []*location, facts Access) {
	for _, l := range places {
		switch {
		case l.root != nil:
			l.root.access |= facts
		case l.owner != nil:
			l.owner.root.access |= facts
		case l.global != nil:
			l.global.Access |= facts
		case l.unknown:
			a.unknownAccess |= facts
		}
	}
}

// reached returns the terms for the host's data, unknown memory and functions
// that v holds, directly or through the kernel's own memory.
func (a *analysis) reached(v value) value {
	return slices.DeleteFunc(a.reachedWithOwn(v), func(t term) bool { return t.fn == nil && t.at.isOwn() })
}

// reachedWithOwn is like reached, but includes the kernel's own memory on the way.
func (a *analysis) reachedWithOwn(v value) (found value) {
	seen := map[term]bool{}
	for work := slices.Clone(v); len(work) > 0; work = work[1:] {
		t := work[0]
		if seen[t] || t.at == nil && t.fn == nil {
			continue
		}
		seen[t] = true
		found = append(found, t)
		if t.fn != nil || !t.at.isOwn() {
			continue
		}
		work = append(work, a.sources(t.at)...)
		for _, field := range t.at.children {
			work = append(work, term{at: field})
		}
	}
	return found
}

// noteComparison records that v, of type t, is compared with a value that need
// not be nil.
func (a *analysis) noteComparison(v value, t types.Type) {
	if t != nil && !comparesAddresses(t) {
		return
	}
	if a.dynamic != nil {
		a.compareOnHost(v, t)
	}
	for _, t := range a.reached(v) {
		if l := t.at; l != nil && (t.address || l.unknown || comparesAddresses(l.typ)) {
			a.note([]*location{l}, Compares)
		}
	}
}

// compare evaluates an operand of ==, of != or of a switch, or a map's key.
func (f *frame) compare(e ast.Expr) value {
	v := f.use(e)
	f.noteComparison(v, f.info.TypeOf(e))
	return v
}

// noteCapacity records that the kernel may use the capacity of a slice x with
// the given elements. how is Reslices or Grows.
func (f *frame) noteCapacity(x ast.Expr, elements []*location, how Access) {
	if t := f.info.TypeOf(x); is[*types.Slice](t) || is[*types.TypeParam](t) {
		f.note(elements, how)
	}
}

// isLengthOf reports whether e is len(x) for a variable x.
func (f *frame) isLengthOf(e, x ast.Expr) bool {
	call, _ := ast.Unparen(e).(*ast.CallExpr)
	if call == nil || len(call.Args) != 1 {
		return false
	}
	name, _ := ast.Unparen(call.Fun).(*ast.Ident)
	_, isVariable := ast.Unparen(x).(*ast.Ident)
	return isVariable && f.info.Uses[name] == types.Universe.Lookup("len") && types.ExprString(call.Args[0]) == types.ExprString(x)
}

// noteUnseenCode records that v is given to code of the program that the
// analysis cannot see, which may do anything to it. who names that code.
func (a *analysis) noteUnseenCode(v value, who string, pos token.Pos) {
	a.noteEffects(v, everything, who, pos)
}

// noteEffects adds facts to the data that the code named who can reach from v.
// It leaves out those that the data's type rules out.
func (a *analysis) noteEffects(v value, facts Access, who string, pos token.Pos) {
	for _, t := range a.reached(v) {
		l := t.at
		if l == nil || !l.isHost() || !t.address && !mayRefer(l.typ) {
			continue
		}
		possible := Adds | Synchronises | Grows | Reinterprets
		if t.address && !l.isElement() || reaches(l.typ, comparesAddresses, map[types.Type]bool{}) {
			possible |= Compares
		}
		a.note([]*location{l}, facts&possible)
		if facts&Replaces != 0 && (t.address && isMoreThanNumbers(l.typ) || refersToMoreThanNumbers(l.typ)) {
			a.mark(l.root, Replaces, causef(pos, "", "%s may overwrite a reference in %s", who, l.name))
		}
		if facts&Awaits != 0 {
			a.mark(l.root, Awaits, causef(pos, "", "%s may wait for a change of %s", who, l.name))
		}
	}
}

// finishAccess gives each root the facts that are known only after the last
// round.
func (a *analysis) finishAccess() {
	for _, r := range a.roots {
		if r.lent {
			r.access |= a.unknownAccess
		}
	}
	for _, w := range a.waits {
		if use := w.at.global; use != nil && !use.Written {
			use.Access |= Awaits
		} else if use == nil && !w.at.mayBeWritten() {
			a.mark(w.at.root, Awaits, causef(w.pos, "", "it may wait for another goroutine to change %s", w.at.name))
		}
	}
}
