package effects

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// This file finds the operations that do not work on a device's copy. Each makes
// its root need the host's own memory, or is a problem if a clause asks for a copy.

// checkReachable checks that l, which the kernel uses, is not host-only.
func (a *analysis) checkReachable(l *location, pos token.Pos) {
	a.kernel.MeetsInterfaces = a.kernel.MeetsInterfaces || l.isHost() && (isInterface(l.typ) || is[*types.Signature](l.typ))
	if l.isInterface() || l.isFunc() {
		a.useInterface(l.typ)
		a.dynamic.OnDevice = a.dynamic.OnDevice || l.root == nil
	}
	if !l.hostOnly {
		return
	}
	advice, more := "take what the kernel needs out of it beforehand, into a slice or a number", ""
	switch {
	case is[*types.Signature](l.typ):
		advice = "declare it inside the region, or as a function of the package"
		if l.parent == nil {
			more = "; " + advice
		}
	case isInterface(l.typ):
		advice = "give the kernel a value of a concrete type"
	case strings.HasPrefix(l.what, "a sync."):
		advice = "use a reduction, atomic or critical instead"
	}
	a.needHost(l.root, causef(pos, advice, "it uses %s, which is %s", l.name, l.what),
		fmt.Sprintf("%s is %s and stays on the host, so a kernel cannot use it%s", l.name, l.what, more))
}

// storeInHost records a store of v into the host location l.
func (a *analysis) storeInHost(l *location, v value, pos token.Pos) {
	const advice = "assign to the other fields one by one"
	l.written = true
	a.escape(v, false)
	a.checkReachable(l, pos)
	a.storeGeneric(l, v, pos)
	keeps := l.isInsideHostOnly() || l.isInterface() || l.isFunc()
	if l.isInterface() || l.isFunc() {
		a.storeInterface(l, pos)
	}
	if HoldsReferences(l.typ) {
		keeps = true
		cause, more := causef(pos, adviceForStores, "it stores %s in %s", describeReference(l.typ), l.name), ""
		if s, ok := Core(l.typ).(*types.Struct); ok {
			for i := 0; more == ""; i++ {
				if !Excluded(s, i) && HoldsReferences(s.Field(i).Type()) {
					cause.Advice = "leave " + l.name + "." + s.Field(i).Name() + " alone, and " + advice
					more = "; " + cause.Advice
				}
			}
		}
		a.needHost(l.root, cause, fmt.Sprintf("a kernel cannot store into %s, which is mapped and holds a pointer, slice or string: "+
			"the store would not be copied back%s", l.name, more))
	}
	for _, p := range a.hostOnlyFields(l.name, l.typ, v) {
		if p.excluded || len(a.expand(p.value)) == 0 {
			a.mark(l.root, Replaces, causef(pos, advice, "it overwrites %s, which is %s", p.name, p.what))
			if !p.excluded && l.isMapped() {
				addNew(&a.problems, Problem{Pos: pos, Message: fmt.Sprintf("this does not clear the host's %s, which is %s and is not mapped; remove the clause, or %s",
					p.name, p.what, advice), Warning: true})
			}
			continue
		}
		keeps = true
		a.needHost(l.root, causef(pos, advice, "it stores into %s, which is %s", p.name, p.what),
			fmt.Sprintf("a kernel cannot store into %s, because %s is %s and stays on the host; %s", l.name, p.name, p.what, advice))
	}
	if keeps && !l.isMapped() {
		// The shape of the host's data no longer tells what a load from l gives. So all
		// that v refers to counts as written, and must be the host's own too.
		a.escape(v, true)
		a.retain(l.name, v, l.typ, pos)
	}
}

// storeGeneric records a store of v into l, if its type has open type parameters.
func (a *analysis) storeGeneric(l *location, v value, pos token.Pos) {
	if len(openParameters(l.typ)) == 0 {
		return
	}
	a.noteGeneric(l, Stored, pos)
	if l.capturedBy == nil { // The launch knows the type argument, so no dynamic type or function is to blame.
		l.root.mark(Replaces, causef(pos, "", "it stores a value of a type parameter's type in %s", l.name))
	}
	for _, t := range a.reached(v) {
		if t.isCopy() && t.at.isHost() {
			a.noteGeneric(t.at, Kept, pos)
		}
	}
}

// storeInCapacity records that append may store v beyond the length of a slice of
// the host, whose elements are l. That happens only if the slice has spare capacity,
// which the copy that a clause makes has not.
func (a *analysis) storeInCapacity(l *location, v value, pos token.Pos) {
	if l.isMapped() {
		return
	}
	l.written = true
	a.escape(v, false)
	if isMoreThanNumbers(l.typ) {
		a.mark(l.root, Replaces, causef(pos, "", "append may store a reference in %s", l.name))
	}
}

// checkComparison checks that v has no host-only fields, which a device cannot
// compare.
func (a *analysis) checkComparison(v value, pos token.Pos) {
	for _, l := range a.copied(v) {
		a.noteGeneric(l, Compared, pos)
		for _, p := range a.hostOnlyFields(l.name, l.typ, nil) {
			a.kernel.MeetsInterfaces = a.kernel.MeetsInterfaces || p.isInterface
			if p.isInterface && l.follows {
				continue
			}
			a.needHost(l.root, causef(pos, "compare the other fields one by one", "it compares %s, which is %s", p.name, p.what),
				fmt.Sprintf("%s is %s and stays on the host, so a kernel cannot compare %s", p.name, p.what, l.name))
		}
	}
}

// A hostOnlyField is a struct field that stays on the host.
type hostOnlyField struct {
	name, what  string // for messages: its path, and why it is host-only
	excluded    bool   // it has the tag omp:"-"
	isInterface bool   // it is an interface, and has no such tag
	value       value
}

// hostOnlyFields returns the host-only fields, at any depth, of the value v of
// type t. Locks are left out, because copying or comparing a lock means
// nothing.
func (a *analysis) hostOnlyFields(name string, t types.Type, v value) (parts []hostOnlyField) {
	s, _ := Core(withoutArrays(t)).(*types.Struct)
	for i := 0; s != nil && i < s.NumFields(); i++ {
		field := s.Field(i)
		p := hostOnlyField{name + "." + field.Name(), HostOnly(withoutArrays(field.Type())), Excluded(s, i), false, nil}
		p.isInterface = !p.excluded && isInterface(withoutArrays(field.Type()))
		if p.excluded {
			p.what = `tagged omp:"-"`
		}
		isStruct := is[*types.Struct](withoutArrays(field.Type()))
		if field.Name() == "_" || !isStruct && p.what == "" || isStruct && strings.HasPrefix(p.what, "a sync.") {
			continue
		}
		p.value = a.fields(v, field.Name())
		if p.what != "" {
			parts = append(parts, p)
		} else {
			parts = append(parts, a.hostOnlyFields(p.name, field.Type(), p.value)...)
		}
	}
	return parts
}

// checkReplaceable checks that v refers to no host data that holds references.
// It is called when v is passed to a function without source that may overwrite
// that data; to names the function.
func (a *analysis) checkReplaceable(v value, to string, pos token.Pos) {
	for _, l := range a.deref(v) {
		switch {
		case !l.isHost():
		case HoldsReferences(l.typ):
			a.needHost(l.root, causef(pos, adviceForStores, "%s may store a reference in %s", to, l.name),
				fmt.Sprintf("a kernel cannot store into %s, which is mapped and holds a pointer, slice or string, "+
					"and %s may do so: the store would not be copied back", l.name, to))
			if !l.isMapped() {
				a.retentions = append(a.retentions, retention{in: l.name, value: a.unknown, pos: pos})
			}
		case isMoreThanNumbers(l.typ):
			a.noteGeneric(l, Stored, pos)
			a.mark(l.root, Replaces, causef(pos, "", "%s may overwrite a reference in %s", to, l.name))
		}
	}
}

// checkUnknownCall checks the arguments of a call of an unknown func value or
// interface method, which was loaded from the location callee.
func (a *analysis) checkUnknownCall(callee *location, args []value, pos token.Pos) {
	if callee.global != nil {
		a.checkReplaceable(slices.Concat(args...), "a function called through the variable "+callee.global.Var.Name(), pos)
	} else if callee.owner != nil {
		a.runHostCode(callee.owner, pos)
	}
}

// checkReceiver checks that a method without source is not called on a value that
// holds host-only data.
func (a *analysis) checkReceiver(t types.Type, v value, pos token.Pos) {
	places := a.copied(v)
	if is[*types.Pointer](t) {
		places = a.deref(v)
	}
	for _, l := range places {
		if what := hostOnlyBelow(l.typ); what != "" {
			a.kernel.MeetsInterfaces = true
			a.needHost(l.root, causef(pos, "call the method before the kernel, or on a value that the kernel makes", "it calls a method of %s, which holds %s", l.name, what),
				fmt.Sprintf("%s holds %s, which stays on the host, so a kernel cannot call its methods", l.name, what))
			if !l.isMapped() {
				a.lendHostOnly(l, pos)
			}
		}
	}
}
