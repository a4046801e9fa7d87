package abi

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

var localSuffix = regexp.MustCompile(`·\d+`)

// TypeName returns the name by which a [Form] knows a type. It is Go's syntax without blanks, with the paths of
// packages in place of their names, as in "*image/color.RGBA". The compiler derives the same name from go/types.
// Types that are declared in functions may share a name.
func TypeName(t reflect.Type) string { return strings.ReplaceAll(spell(t), " ", "") }

func spell(t reflect.Type) string {
	if name := t.Name(); name != "" {
		name = strings.ReplaceAll(name, "%2e", ".") // The linker escapes the paths in type arguments.
		return qualified(t.PkgPath(), localSuffix.ReplaceAllString(name, ""))
	}
	var members []string
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + spell(t.Elem())
	case reflect.Slice:
		return "[]" + spell(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), spell(t.Elem()))
	case reflect.Map:
		return fmt.Sprintf("map[%s]%s", spell(t.Key()), spell(t.Elem()))
	case reflect.Chan:
		return fmt.Sprintf("%v(%s)", t.ChanDir(), spell(t.Elem()))
	case reflect.Func:
		return "func" + spellSignature(t)
	case reflect.Struct:
		for i := range t.NumField() {
			f := t.Field(i)
			member := spell(f.Type)
			if !f.Anonymous {
				member = qualified(f.PkgPath, f.Name) + member
			}
			if f.Tag != "" {
				member += fmt.Sprintf("%q", f.Tag)
			}
			members = append(members, member)
		}
	case reflect.Interface:
		for i := range t.NumMethod() {
			m := t.Method(i)
			members = append(members, qualified(m.PkgPath, m.Name)+spellSignature(m.Type))
		}
	}
	return fmt.Sprintf("%v{%s}", t.Kind(), strings.Join(members, ";"))
}

func qualified(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func spellSignature(t reflect.Type) string {
	in, out := make([]string, t.NumIn()), make([]string, t.NumOut())
	for i := range in {
		in[i] = spell(t.In(i))
	}
	if t.IsVariadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	for i := range out {
		out[i] = spell(t.Out(i))
	}
	results := strings.Join(out, ",")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return "(" + strings.Join(in, ",") + ")" + results
}
