package lower

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// TypeNames returns the results that [abi.TypeName] may have for a type. A command's path is "main" at run time,
// except in its tests, so a type that mentions a command has two.
func TypeNames(t types.Type) []string {
	names := []string{speller{(*types.Package).Path, (*types.Package).Path, true}.spell(t), speller{pathOrMain, pathOrMain, true}.spell(t)}
	for i := range names {
		names[i] = strings.ReplaceAll(names[i], " ", "")
	}
	return slices.Compact(names)
}

func pathOrMain(pkg *types.Package) string {
	if pkg.Name() == "main" {
		return "main"
	}
	return pkg.Path()
}

// RuntimeName returns the name of a type in the messages of Go's runtime.
func RuntimeName(t types.Type) string {
	return speller{(*types.Package).Name, pathOrMain, false}.spell(t)
}

// A speller writes types as package reflect does, which knows neither aliases nor the names of parameters.
type speller struct {
	qualifier, inTypeArgs types.Qualifier
	// exact tells apart the fields of different packages, and the ways of nesting channels.
	exact bool
}

func (s speller) spell(t types.Type) string {
	var members []string
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].String()
	case *types.Named:
		name := t.Obj().Name()
		if pkg := t.Obj().Pkg(); pkg != nil {
			name = s.qualifier(pkg) + "." + name
		}
		for arg := range t.TypeArgs().Types() {
			members = append(members, speller{s.inTypeArgs, s.inTypeArgs, true}.spell(arg))
		}
		if members != nil {
			name += "[" + strings.Join(members, ",") + "]"
		}
		return name
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", s.spell(t.Key()), s.spell(t.Elem()))
	case *types.Chan:
		keyword := [...]string{types.SendRecv: "chan", types.SendOnly: "chan<-", types.RecvOnly: "<-chan"}[t.Dir()]
		if s.exact {
			return keyword + "(" + s.spell(t.Elem()) + ")"
		}
		return keyword + " " + s.spell(t.Elem())
	case *types.Signature:
		return "func" + s.signature(t)
	case *types.Struct:
		for i := range t.NumFields() {
			f := t.Field(i)
			member := s.spell(f.Type())
			if !f.Embedded() {
				member = s.member(f, s.exact) + " " + member
			}
			if t.Tag(i) != "" {
				member += fmt.Sprintf(" %q", t.Tag(i))
			}
			members = append(members, member)
		}
		return braced("struct", members)
	case *types.Interface:
		for m := range t.Methods() {
			members = append(members, s.member(m, true)+s.signature(m.Signature()))
		}
		return braced("interface", members)
	}
	return t.String()
}

// member returns the name of a field or a method.
func (s speller) member(o types.Object, qualified bool) string {
	if o.Exported() || !qualified {
		return o.Name()
	}
	return s.qualifier(o.Pkg()) + "." + o.Name()
}

func braced(keyword string, members []string) string {
	if members == nil {
		return keyword + " {}"
	}
	return keyword + " { " + strings.Join(members, "; ") + " }"
}

func (s speller) signature(sig *types.Signature) string {
	var in, out []string
	for v := range sig.Params().Variables() {
		in = append(in, s.spell(v.Type()))
	}
	if sig.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	for v := range sig.Results().Variables() {
		out = append(out, s.spell(v.Type()))
	}
	results := strings.Join(out, ", ")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + strings.Join(in, ", ") + ") " + results)
}
