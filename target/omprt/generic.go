package omprt

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/target"
)

// A Generic is a kernel's use of a part of a [Data] whose type depends on a type argument. For some
// type arguments it makes the data [HostOnly].
type Generic struct {
	// Path leads from the parameter to the part, in steps with spaces between them. A step is the
	// name of a field, or * for what a pointer, slice or view refers to. Arrays take no step.
	Path string
	Use  GenericUse
	// Name is that of the part, and At the file and line of the use.
	Name, At string
}

// A GenericUse is a way in which a kernel uses a value whose type is a type parameter.
type GenericUse uint8

const (
	// Loaded says that the kernel reads the value, which must then not stay on the host.
	Loaded GenericUse = iota
	// Equated says that it compares the value, of which no field must then stay on the host.
	Equated
	// Kept says that it stores the value in the host's memory, so it must hold no references.
	Kept
)

// describe returns the runtime's form of a plan's data, for a kernel with parameters of type params.
func describe(all []Data, params reflect.Type) (list []compiled.Data) {
	var hostCode string
	for _, data := range all {
		for _, g := range data.Generic {
			t := g.typeIn(params.Field(data.Param).Type)
			if data.Access&HostOnly == 0 && g.needsHost(t) {
				data.Access |= HostOnly
				data.Cause = fmt.Sprintf("%s: it %s %s, which has the type %v", g.At, [...]string{"uses", "compares", "stores"}[g.Use], g.Name, t)
			}
			if g.Use == Loaded && (t.Kind() == reflect.Func || t.Kind() == reflect.Interface) {
				hostCode = data.Cause
			}
		}
		list = append(list, compiled.Data{Param: data.Param, Name: data.Name, Reads: data.Reads, Writes: data.Writes,
			Access: compiled.Access(data.Access), Cause: data.Cause})
	}
	for i := range list { // The host's code may use the host's version of whatever the kernel changes.
		if data := &list[i]; hostCode != "" && data.Writes != "" && Access(data.Access)&(HostOnly|Reduced) == 0 {
			data.Access, data.Cause = data.Access|compiled.Access(HostOnly), hostCode
		}
	}
	return list
}

// typeIn returns the type of the part, given that of the parameter. If the path goes on inside a
// type argument, it returns the last type that it could reach.
func (g *Generic) typeIn(t reflect.Type) reflect.Type {
	for step := range strings.FieldsSeq(g.Path) {
		t = withoutArrays(t)
		if isView(t) {
			t = t.Field(0).Type
		}
		switch kind := t.Kind(); {
		case step == "*" && (kind == reflect.Pointer || kind == reflect.Slice):
			t = t.Elem()
		case step != "*" && kind == reflect.Struct:
			if field, ok := t.FieldByName(step); ok {
				t = field.Type
			}
		}
	}
	return withoutArrays(t)
}

func isView(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[target.View[byte]]().PkgPath() && strings.HasPrefix(t.Name(), "View[")
}

func withoutArrays(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return t
}

// needsHost reports whether the use works only on the host's own memory if the part has type t.
func (g *Generic) needsHost(t reflect.Type) bool {
	switch {
	case layout.Of(t).PointerFree():
		return false
	case g.Use == Equated:
		return hasHostOnlyField(t)
	}
	return g.Use == Kept || layout.KindOf(t) == layout.HostOnly
}

// hasHostOnlyField reports whether a value of type t stays on the host, or has a field that does.
func hasHostOnlyField(t reflect.Type) bool {
	t = withoutArrays(t)
	if kind := layout.KindOf(t); kind != layout.Aggregate {
		return kind == layout.HostOnly
	}
	for field := range t.Fields() {
		if layout.Excluded(field) || hasHostOnlyField(field.Type) {
			return true
		}
	}
	return false
}
