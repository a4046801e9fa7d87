package effects

import (
	"go/token"
	"go/types"
	"slices"
)

// This file finds the roots for which only Go code on the host's own memory
// gives Go's result, beyond those that check.go finds: the roots that the host's
// memory may refer to after the kernel, and those that the host's code may use.

const (
	adviceForStores = "store numbers there instead, such as indices, and make the references after the kernel"
	adviceForCalls  = "call a declared function instead, and pass it the data as arguments"
)

// needHost records that the data of r must be the host's own. If a clause gives
// the kernel a copy, it reports the problem instead. r is nil for a declare
// target variable.
func (a *analysis) needHost(r *Root, cause Cause, problem string) {
	a.object(cause)
	if r == nil || r.Mapped {
		a.problem(cause.Pos, "%s", problem)
	} else {
		a.kernel.NeedHost(r, cause)
	}
}

// NeedHost records that only the host's own memory will do for r, unless a clause
// maps it.
func (k *Kernel) NeedHost(r *Root, cause Cause) {
	if r == nil || r.Mapped {
		return
	}
	r.mark(NeedsHost, cause)
	if !slices.ContainsFunc(k.Causes, func(c Cause) bool { return c.Pos == cause.Pos || c.What == cause.What }) {
		k.Causes = append(k.Causes, cause)
	}
}

// A retention is a store of references into memory that outlives the kernel. A
// stored reference to a device's copy would dangle.
type retention struct {
	in    string // the memory's name
	value value
	pos   token.Pos
	// mayHideStrings says that the value may contain a string, either directly or
	// inside a host-only value such as a closure. The analysis does not track where
	// a string's bytes lie, so they may be part of any string of the host.
	mayHideStrings bool
	// onlyKnown says that unknown memory in the value is taken to be the
	// container's own, as what a sync.Pool gives out and gets back is.
	onlyKnown bool
}

// retain records a store of v, of type t, into the memory named in. t is nil if
// it is not known.
func (a *analysis) retain(in string, v value, t types.Type, pos token.Pos) {
	hides := t == nil || reachesString(t) || hostOnlyBelow(t) != ""
	if hides || canAlias(t) {
		a.object(causef(pos, "", "it stores a reference in %s", in))
		a.retentions = append(a.retentions, retention{in: in, value: v, pos: pos, mayHideStrings: hides})
	}
}

// retainInContainer records that a container of the library, which a package
// variable holds, may keep v.
func (a *analysis) retainInContainer(in string, v value, pos token.Pos) {
	a.object(causef(pos, "", "it may store a reference in %s", in))
	a.retentions = append(a.retentions, retention{in: in, value: v, pos: pos, onlyKnown: true})
}

// keptBy returns the roots whose memory the value of a retention may refer to.
func (a *analysis) keptBy(s retention) (kept []*Root) {
	add := func(test func(*Root) bool) {
		for _, r := range a.roots {
			if test(r) {
				addNew(&kept, r)
			}
		}
	}
	for _, t := range a.reached(s.value) {
		switch l := t.at; {
		case l == nil:
			if t.fn.declared == nil || t.fn.receiver != nil { // A closure may have captured the data.
				add(func(r *Root) bool { return !s.onlyKnown && r.hasMemory() })
			}
		case l.unknown: // It may hold any reference that has escaped.
			if !s.onlyKnown && l.global == nil && l.owner == nil {
				add(func(r *Root) bool { return r.lent && !r.Private })
				if a.lentDeclared {
					addNew(&kept, nil)
				}
			}
		case t.address || mayRefer(l.typ) || HasHostOnlyParts(l.typ):
			addNew(&kept, l.root)
		}
	}
	add(func(r *Root) bool {
		return s.mayHideStrings && (r.host.readsString() || slices.ContainsFunc(r.boxes, (*location).readsString))
	})
	return kept
}

// keepsVariable reports whether the value of a retention may hold a closure, or the
// address of the kernel's copy of a root.
func (a *analysis) keepsVariable(s retention) bool {
	return slices.ContainsFunc(a.reachedWithOwn(s.value), func(t term) bool {
		if t.at == nil {
			return t.fn.declared == nil || t.fn.receiver != nil
		}
		return t.at.unknown && !s.onlyKnown || t.address && slices.ContainsFunc(a.roots, func(r *Root) bool { return r.ByValue && r.own == t.at })
	})
}

// finishHost looks at the retentions of the last round, and at the host's code
// that the kernel may run.
func (a *analysis) finishHost() {
	direct := len(a.kernel.Causes)
	for _, s := range a.retentions {
		a.kernel.KeepsVariables = a.kernel.KeepsVariables || a.keepsVariable(s)
		for _, r := range a.keptBy(s) {
			name := "a declare target variable"
			if r != nil {
				name = r.Name
			}
			cause := causef(s.pos, adviceForStores, "it may leave a reference to %s in %s", name, s.in)
			if s.onlyKnown && (r == nil || r.Mapped) { // A pool's scratch value often holds a reference that is never used again.
				addNew(&a.problems, Problem{Pos: s.pos, Message: "this may leave a reference to " + name + " in " + s.in + ", but its copy on the device ends with the kernel", Warning: true})
				continue
			}
			a.needHost(r, cause, "a kernel cannot store this in "+s.in+": it may refer to mapped data, whose copy on the device ends with the kernel")
		}
	}
	if c := a.hostCode; c.Pos.IsValid() {
		for _, r := range a.roots {
			known := len(a.problems)
			if r.MayChange() {
				a.needHost(r, c, r.Name+" has a clause, so the kernel writes a copy of it, but "+c.What+", which may use the host's "+r.Name+"; remove the clause")
			}
			if len(a.problems) > known {
				a.problems[known].Aliasing = !slices.ContainsFunc(a.roots, func(r *Root) bool { return r.Mapped && r.lent })
			}
		}
	}
	if direct > 0 { // The other causes follow from these.
		a.kernel.Causes = a.kernel.Causes[:direct]
	}
}

// runHostCode records that the kernel may call a func or a method that the
// host-only location l holds. That code may use the host's version of any root.
func (a *analysis) runHostCode(l *location, pos token.Pos) {
	if !a.hostCode.Pos.IsValid() && MayHoldFunc(l.typ) {
		a.hostCode = causef(pos, adviceForCalls, "it calls the host's code through %s", l.name)
	}
}

// lendHostOnly records that code without source is given the host-only data in
// l, or data that holds some. It may call what that holds, and store there any
// reference that it is given.
func (a *analysis) lendHostOnly(l *location, pos token.Pos) {
	a.runHostCode(l, pos)
	if mayKeep(l.typ) {
		a.retentions = append(a.retentions, retention{in: l.name, value: a.unknown, pos: pos})
	}
}

// hasMemory reports whether the kernel is given any of the host's memory through r.
func (r *Root) hasMemory() bool { return !r.ByValue || mayRefer(r.Type) }

// MayChange reports whether the kernel may write the host's data through r, or
// hand it to unknown code, while it runs.
func (r *Root) MayChange() bool { return !r.Private && (r.lent || r.Writes()) }

// readsString reports whether the kernel may read a string at or below l.
func (l *location) readsString() bool {
	return (l.read || l.written) && (l.typ == anything || reachesString(l.typ) || reaches(l.typ, isOpen, map[types.Type]bool{})) ||
		slices.ContainsFunc(l.children, (*location).readsString)
}
