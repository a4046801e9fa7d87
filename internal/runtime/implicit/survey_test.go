package implicit

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

func TestASurveyEndsAtATypeThatSettlesIt(t *testing.T) {
	values := []any{1, "two", 3.0}
	for settling, want := range map[reflect.Kind]int{reflect.Int: 1, reflect.String: 2, reflect.Bool: 3} {
		routes := NewRoutes(func(*layout.InterfaceType) bool { return true }, func(d *layout.Dynamic) bool { return d.Type.Kind() == settling })
		v := Survey{routes: routes, known: make([]uint32, 16), words: map[uintptr]*route{}}
		route := routes.of(layout.Of(reflect.TypeFor[any]()))
		v.add(stretch{data: unsafe.Pointer(&values[0]), size: uintptr(len(values)) * route.size, route: route})
		if !v.Run() || len(v.Found) != want {
			t.Errorf("settled by %v: found %d types, want %d", settling, len(v.Found), want)
		}
	}
}
