package effects

import (
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// checkReachable objects to a use of something that stays on the host.
func (a *analysis) checkReachable(l *location, pos token.Pos) {
	if l.bound {
		advice := ""
		if is[*types.Signature](l.typ) && l.parent == nil {
			advice = "; declare it inside the region, or as a function of the package"
		}
		a.problem(pos, "%s is %s and stays on the host, so a kernel cannot use it%s", l.name, l.what, advice)
	}
}

// checkStore objects to a store of v into the host's l that would not all be copied back.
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
	for _, p := range a.hostOnlyParts(l.name, l.typ, v) {
		if !p.excluded && len(a.expand(p.value)) > 0 {
			a.problem(pos, "a kernel cannot store into %s, because %s is %s and stays on the host; %s", l.name, p.name, p.what, advice)
		}
	}
}

// checkComparison objects to comparing a struct of which the device has only a part.
func (a *analysis) checkComparison(v value, pos token.Pos) {
	for _, l := range a.copied(v) {
		for _, p := range a.hostOnlyParts(l.name, l.typ, nil) {
			a.problem(pos, "%s is %s and stays on the host, so a kernel cannot compare %s", p.name, p.what, l.name)
		}
	}
}

// A part is a field that stays on the host.
type part struct {
	name, what string
	excluded   bool // by its tag
	value      value
}

// hostOnlyParts returns those of v, which has type t. Locks are left out: copying or
// comparing one means nothing.
func (a *analysis) hostOnlyParts(name string, t types.Type, v value) (parts []part) {
	s, _ := Core(withoutArrays(t)).(*types.Struct)
	for i := 0; s != nil && i < s.NumFields(); i++ {
		field := s.Field(i)
		p := part{name + "." + field.Name(), HostOnly(withoutArrays(field.Type())), Excluded(s, i), nil}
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
			parts = append(parts, a.hostOnlyParts(p.name, field.Type(), p.value)...)
		}
	}
	return parts
}

// checkLent objects to letting unseen code replace what v refers to.
func (a *analysis) checkLent(v value, to string, pos token.Pos) {
	for _, l := range a.follow(v) {
		if l.isHost() && HoldsReferences(l.typ) {
			a.problem(pos, "a kernel cannot store into %s, which is mapped and holds a pointer, slice or string, "+
				"and %s may do so: the store would not be copied back", l.name, to)
		} else if l.isHost() {
			a.noteGeneric(l, true)
		}
	}
}

// checkUnknownCall checks a call of a func, or of an interface's method, that lies in callee.
func (a *analysis) checkUnknownCall(callee *location, args []value, pos token.Pos) {
	if callee.global != nil {
		a.checkLent(slices.Concat(args...), "a function called through the variable "+callee.global.Name(), pos)
	}
}

// checkReceiver objects to calling a method of the library on a value of which the device
// has only a part.
func (a *analysis) checkReceiver(t types.Type, v value, pos token.Pos) {
	places := a.copied(v)
	if is[*types.Pointer](t) {
		places = a.follow(v)
	}
	for _, l := range places {
		if what := hostOnlyBelow(l.typ, map[types.Type]bool{}); what != "" {
			a.problem(pos, "%s holds %s, which stays on the host, so a kernel cannot call its methods", l.name, what)
		}
	}
}
