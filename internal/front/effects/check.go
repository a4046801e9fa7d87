package effects

import (
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// checkReachable reports a problem if the kernel uses l and l is host-only.
func (a *analysis) checkReachable(l *location, pos token.Pos) {
	if l.hostOnly {
		advice := ""
		if is[*types.Signature](l.typ) && l.parent == nil {
			advice = "; declare it inside the region, or as a function of the package"
		}
		a.problem(pos, "%s is %s and stays on the host, so a kernel cannot use it%s", l.name, l.what, advice)
	}
}

// checkStore reports a problem if a store of v into the host location l would
// not be copied back in full.
func (a *analysis) checkStore(l *location, v value, pos token.Pos) {
	const advice = "assign to the other fields one by one"
	a.checkReachable(l, pos)
	a.noteGeneric(l, true)
	if HoldsReferences(l.typ) {
		more := ""
		if s, ok := Core(l.typ).(*types.Struct); ok {
			for i := 0; more == ""; i++ {
				if !Excluded(s, i) && HoldsReferences(s.Field(i).Type()) {
					more = "; leave " + l.name + "." + s.Field(i).Name() + " alone, and " + advice
				}
			}
		}
		a.problem(pos, "a kernel cannot store into %s, which is mapped and holds a pointer, slice or string: "+
			"the store would not be copied back%s", l.name, more)
	}
	for _, p := range a.hostOnlyFields(l.name, l.typ, v) {
		if !p.excluded && len(a.expand(p.value)) > 0 {
			a.problem(pos, "a kernel cannot store into %s, because %s is %s and stays on the host; %s", l.name, p.name, p.what, advice)
		}
	}
}

// checkComparison reports a problem if v is a struct with host-only fields,
// which the device cannot compare.
func (a *analysis) checkComparison(v value, pos token.Pos) {
	for _, l := range a.copied(v) {
		for _, p := range a.hostOnlyFields(l.name, l.typ, nil) {
			a.problem(pos, "%s is %s and stays on the host, so a kernel cannot compare %s", p.name, p.what, l.name)
		}
	}
}

// A hostOnlyField is a struct field that stays on the host.
type hostOnlyField struct {
	name, what string // for messages: its path, and why it is host-only
	excluded   bool   // it has the tag omp:"-"
	value      value
}

// hostOnlyFields returns the host-only fields, at any depth, of the value v of
// type t. Locks are left out, because copying or comparing a lock means
// nothing.
func (a *analysis) hostOnlyFields(name string, t types.Type, v value) (parts []hostOnlyField) {
	s, _ := Core(withoutArrays(t)).(*types.Struct)
	for i := 0; s != nil && i < s.NumFields(); i++ {
		field := s.Field(i)
		p := hostOnlyField{name + "." + field.Name(), HostOnly(withoutArrays(field.Type())), Excluded(s, i), nil}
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

// checkReplaceable reports a problem if v refers to host data that holds
// references. It is called when v is passed to a function without source that
// may overwrite that data; to names the function.
func (a *analysis) checkReplaceable(v value, to string, pos token.Pos) {
	for _, l := range a.deref(v) {
		if l.isHost() && HoldsReferences(l.typ) {
			a.problem(pos, "a kernel cannot store into %s, which is mapped and holds a pointer, slice or string, "+
				"and %s may do so: the store would not be copied back", l.name, to)
		} else if l.isHost() {
			a.noteGeneric(l, true)
		}
	}
}

// checkUnknownCall checks the arguments of a call of an unknown func value or
// interface method, which was loaded from the location callee.
func (a *analysis) checkUnknownCall(callee *location, args []value, pos token.Pos) {
	if callee.global != nil {
		a.checkReplaceable(slices.Concat(args...), "a function called through the variable "+callee.global.Var.Name(), pos)
	}
}

// checkReceiver reports a problem if a method without source is called on a
// value that holds host-only data.
func (a *analysis) checkReceiver(t types.Type, v value, pos token.Pos) {
	places := a.copied(v)
	if is[*types.Pointer](t) {
		places = a.deref(v)
	}
	for _, l := range places {
		if what := hostOnlyBelow(l.typ); what != "" {
			a.problem(pos, "%s holds %s, which stays on the host, so a kernel cannot call its methods", l.name, what)
		}
	}
}
