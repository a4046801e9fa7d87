package effects

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// Core returns the underlying type of t. For a type parameter, it returns the
// underlying type that all the types in its type set share, or the first of
// them if they are all basic types. Failing both, it returns the type parameter
// itself.
func Core(t types.Type) types.Type {
	param, ok := types.Unalias(t).(*types.TypeParam)
	if !ok {
		if t == nil {
			return nil
		}
		return t.Underlying()
	}
	terms := termsOf(param.Constraint())
	for _, term := range terms {
		_, basic := term.(*types.Basic)
		if _, firstBasic := terms[0].(*types.Basic); !(basic && firstBasic) && !types.Identical(term, terms[0]) {
			return param
		}
	}
	if len(terms) == 0 {
		return param
	}
	return terms[0]
}

// IsBasic reports whether t is a basic type with one of the given properties.
// For a type parameter, that must hold for every type in its type set.
func IsBasic(t types.Type, sorts types.BasicInfo) bool {
	terms := termsOrCore(t)
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(t types.Type) bool {
		basic, ok := t.(*types.Basic)
		return !ok || basic.Info()&sorts == 0
	})
}

// termsOrCore returns the underlying types that t may stand for. It returns
// none for a type parameter that may be any type.
func termsOrCore(t types.Type) []types.Type {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		return termsOf(param.Constraint())
	}
	return []types.Type{Core(t)}
}

// termsOf returns the underlying types that a constraint lists.
func termsOf(t types.Type) (terms []types.Type) {
	switch t := t.Underlying().(type) {
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			terms = append(terms, termsOf(embedded)...)
		}
	case *types.Union:
		for term := range t.Terms() {
			terms = append(terms, termsOf(term.Type())...)
		}
	default:
		terms = append(terms, t)
	}
	return terms
}

// HostOnly describes t, as in "a map", if values of that type stay on the host.
// Otherwise it returns "".
func HostOnly(t types.Type) string {
	if p, ok := Core(t).(*types.Pointer); ok {
		t = p.Elem()
		if !is[*types.Struct](t) {
			return ""
		}
	}
	switch core := Core(t).(type) {
	case *types.Map:
		return "a map"
	case *types.Chan:
		return "a channel"
	case *types.Signature:
		return "a func"
	case *types.Interface:
		return "an interface"
	case *types.Basic:
		if core.Kind() == types.UnsafePointer {
			return "an unsafe.Pointer"
		}
	case *types.Struct:
		if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
			if obj := named.Obj(); layout.BoundToHost(obj.Pkg().Path(), obj.Name()) {
				return "a " + obj.Pkg().Name() + "." + obj.Name()
			}
		}
	}
	return ""
}

func is[T types.Type](t types.Type) bool {
	_, ok := Core(t).(T)
	return ok
}

func isTypeParam(t types.Type) bool {
	_, ok := types.Unalias(t).(*types.TypeParam)
	return ok
}

// isInterface is like types.IsInterface, but false for a type parameter.
func isInterface(t types.Type) bool { return types.IsInterface(t) && !isTypeParam(t) }

// reaches reports whether t, or a type that can be reached through its fields
// and elements, passes a test. It adds the types that it visits to seen.
func reaches(t types.Type, test func(types.Type) bool, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	} else if test(t) {
		return true
	}
	seen[t] = true
	switch t := Core(t).(type) {
	case interface{ Elem() types.Type }:
		return reaches(t.Elem(), test, seen)
	case *types.Struct:
		for field := range t.Fields() {
			if reaches(field.Type(), test, seen) {
				return true
			}
		}
	}
	return false
}

// Excluded reports whether field i has the tag omp:"-".
func Excluded(s *types.Struct, i int) bool {
	return strings.TrimSpace(reflect.StructTag(s.Tag(i)).Get("omp")) == "-"
}

// HoldsReferences reports whether a value of type t has a pointer, slice or string in it.
func HoldsReferences(t types.Type) bool {
	if HostOnly(t) != "" {
		return false
	}
	switch t := Core(t).(type) {
	case *types.Pointer, *types.Slice:
		return true
	case *types.Basic:
		return t.Info()&types.IsString != 0
	case *types.Array:
		return HoldsReferences(t.Elem())
	case *types.Struct:
		for i := range t.NumFields() {
			if !Excluded(t, i) && HoldsReferences(t.Field(i).Type()) {
				return true
			}
		}
	}
	return false
}

// mayRefer reports whether HoldsReferences is true of t for some type
// arguments.
func mayRefer(t types.Type) bool {
	return t == anything || HoldsReferences(t) || len(openParameters(t)) > 0
}

// canAlias reports whether a copy of a value of type t can be used to write
// memory that the original refers to. Strings and funcs cannot.
func canAlias(t types.Type) bool {
	switch t := Core(t).(type) {
	case *types.Basic:
		return t.Kind() == types.UnsafePointer
	case *types.Signature:
		return false
	case *types.Array:
		return canAlias(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return canAlias(f.Type()) })
	}
	return true
}

// HasHostOnlyParts reports whether a device's copy of a value of type t would
// lack any part of it, or of what it refers to.
func HasHostOnlyParts(t types.Type) bool {
	return reaches(t, func(t types.Type) bool {
		s, _ := Core(t).(*types.Struct)
		for i := 0; s != nil && i < s.NumFields(); i++ {
			if Excluded(s, i) {
				return true
			}
		}
		return HostOnly(t) != ""
	}, map[types.Type]bool{})
}

// MayHoldInterface reports whether an interface can be reached from a value of type t.
func MayHoldInterface(t types.Type) bool { return reaches(t, isInterface, map[types.Type]bool{}) }

// MayHoldFunc reports whether a func can be reached from a value of type t.
func MayHoldFunc(t types.Type) bool {
	return reaches(t, func(t types.Type) bool { return is[*types.Signature](t) || isInterface(t) }, map[types.Type]bool{})
}

// MayPointTo reports whether a value of type t may hold or reach a pointer to elem.
func MayPointTo(t, elem types.Type) bool {
	return reaches(t, func(t types.Type) bool {
		if m, ok := Core(t).(*types.Map); ok && canAlias(m.Key()) || isInterface(t) || isUnsafePointer(t) {
			return true
		}
		return isTypeParam(t) && !is[*types.Basic](t) || pointeeType(t) != nil && types.Identical(Core(pointeeType(t)), Core(elem))
	}, map[types.Type]bool{})
}

// MayReachData reports whether a value of type t is, or may refer to, memory that
// a clause could map. An error is taken to refer to none.
func MayReachData(t types.Type) bool {
	switch core := Core(t).(type) {
	case *types.Map:
		return canAlias(core.Key()) || canAlias(core.Elem())
	case *types.Interface:
		return t != types.Universe.Lookup("error").Type()
	}
	return HostOnly(t) == ""
}

// parameters returns the parameters of a function, with its receiver first.
func parameters(sig *types.Signature) []*types.Var {
	list := slices.Collect(sig.Params().Variables())
	if sig.Recv() != nil {
		return slices.Insert(list, 0, sig.Recv())
	}
	return list
}

func isInternal(path string) bool {
	return slices.Contains(strings.Split(path, "/"), "internal") || strings.HasPrefix(path, "vendor/")
}

// hostOnlyBelow is like HostOnly, for t and every type that is reachable from
// it.
func hostOnlyBelow(t types.Type) (what string) {
	reaches(t, func(t types.Type) bool {
		what = HostOnly(t)
		return what != ""
	}, map[types.Type]bool{})
	return what
}

// mayBeSame reports whether a value of one type may have become a value of the
// other, by conversion or instantiation. It compares through at most two levels
// of references.
func mayBeSame(a, b types.Type, depth int) bool {
	a, b = Core(withoutArrays(a)), Core(withoutArrays(b))
	if depth > 2 || a == anything || types.IsInterface(a) || types.IsInterface(b) {
		return true
	}
	switch a := a.(type) {
	case *types.Struct:
		b, ok := b.(*types.Struct)
		ok = ok && a.NumFields() == b.NumFields()
		for i := 0; ok && i < a.NumFields(); i++ {
			ok = a.Field(i).Name() == b.Field(i).Name() && mayBeSame(a.Field(i).Type(), b.Field(i).Type(), depth)
		}
		return ok
	case interface{ Elem() types.Type }:
		b, ok := b.(interface{ Elem() types.Type })
		return ok && mayBeSame(a.Elem(), b.Elem(), depth+1)
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b)
}

// withoutArrays returns the type of the innermost elements of t.
func withoutArrays(t types.Type) types.Type {
	for {
		array, ok := Core(t).(*types.Array)
		if !ok {
			return t
		}
		t = array.Elem()
	}
}

// openParameters returns the open type parameters in t, not counting those
// behind references. A type parameter is open if it need not be a number or
// bool.
func openParameters(t types.Type) (params []types.Type) {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		if IsBasic(param, types.IsNumeric|types.IsBoolean) {
			return nil
		}
		return []types.Type{param}
	}
	switch t := Core(t).(type) {
	case *types.Array:
		return openParameters(t.Elem())
	case *types.Struct:
		for i := range t.NumFields() {
			if !Excluded(t, i) {
				params = append(params, openParameters(t.Field(i).Type())...)
			}
		}
	}
	return params
}

// isOpen reports whether t is a type parameter that need not be a number or bool.
func isOpen(t types.Type) bool { return isTypeParam(t) && !IsBasic(t, types.IsNumeric|types.IsBoolean) }

func reachesString(t types.Type) bool {
	return reaches(t, func(t types.Type) bool { return IsBasic(t, types.IsString) }, map[types.Type]bool{})
}

// isMoreThanNumbers reports whether a value of type t may hold a reference or a
// host-only part.
func isMoreThanNumbers(t types.Type) bool { return mayRefer(t) || HasHostOnlyParts(t) }

// refersToMoreThanNumbers reports whether a copy of a value of type t can be used
// to overwrite a reference or a host-only part.
func refersToMoreThanNumbers(t types.Type) bool {
	return reaches(t, func(t types.Type) bool {
		switch core := Core(t).(type) {
		case *types.Pointer:
			return isMoreThanNumbers(core.Elem())
		case *types.Slice:
			return isMoreThanNumbers(core.Elem())
		case *types.TypeParam:
			return true
		}
		return t == anything
	}, map[types.Type]bool{})
}

// comparesAddresses reports whether == on values of type t may compare pointers.
func comparesAddresses(t types.Type) bool {
	switch core := Core(t).(type) {
	case *types.Pointer, *types.Interface:
		return true
	case *types.TypeParam:
		return !IsBasic(t, types.IsNumeric|types.IsBoolean|types.IsString)
	case *types.Array:
		return comparesAddresses(core.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(core.Fields()), func(f *types.Var) bool { return comparesAddresses(f.Type()) })
	}
	return t == anything || isUnsafePointer(t)
}

// mayKeep reports whether a reference can be stored in host-only data of type t.
func mayKeep(t types.Type) bool {
	holds := func(t types.Type) bool { return canAlias(t) || MayHoldFunc(t) }
	switch core := Core(t).(type) {
	case *types.Map:
		return holds(core.Key()) || holds(core.Elem())
	case interface{ Elem() types.Type }:
		return holds(core.Elem())
	}
	return holds(t)
}

// hasHiddenContents reports whether a device's copy of a value of type t would
// print differently, because a map, a func or the like is zero there. A lock that
// is not held would not.
func hasHiddenContents(t types.Type) bool {
	return reaches(t, func(t types.Type) bool {
		return HostOnly(t) != "" && !strings.HasPrefix(HostOnly(t), "a sync.") && !strings.HasPrefix(HostOnly(t), "a time.")
	}, map[types.Type]bool{})
}

// describeReference names what a value of type t holds, for which HoldsReferences
// is true.
func describeReference(t types.Type) string {
	switch Core(t).(type) {
	case *types.Pointer:
		return "a pointer"
	case *types.Slice:
		return "a slice"
	case *types.Basic:
		return "a string"
	}
	return "a struct with a pointer, slice or string"
}

// MayOverlap reports whether a value of type a and one of type b may refer to the
// same memory.
func MayOverlap(a, b types.Type) bool {
	// some reports whether the type of any memory that t refers to passes a test.
	some := func(t types.Type, test func(types.Type) bool) bool {
		return reaches(t, func(t types.Type) bool {
			switch core := Core(t).(type) {
			case *types.Pointer:
				return test(core.Elem())
			case *types.Slice:
				return test(core.Elem())
			}
			return types.IsInterface(t) && !is[*types.Basic](t) && test(anything)
		}, map[types.Type]bool{})
	}
	return some(a, func(x types.Type) bool {
		return some(b, func(y types.Type) bool { return isPartOf(x, y) || isPartOf(y, x) })
	})
}

// isPartOf reports whether memory of type whole may have a part of type part.
func isPartOf(part, whole types.Type) bool {
	part, whole = withoutArrays(part), withoutArrays(whole)
	if whole == anything || isTypeParam(whole) || types.Identical(Core(part), Core(whole)) {
		return true
	}
	s, _ := Core(whole).(*types.Struct)
	return s != nil && slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return isPartOf(part, f.Type()) })
}

// MapsIn returns the map types that can be reached from a value of type t.
func MapsIn(t types.Type) (maps []types.Type) {
	reaches(t, func(t types.Type) bool {
		if is[*types.Map](t) {
			maps = append(maps, t)
		}
		return false
	}, map[types.Type]bool{})
	return maps
}
