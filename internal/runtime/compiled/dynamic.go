package compiled

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A Dynamic says for which of the host's interface values a directive's Data holds. Package omprt's
// Dynamic describes the fields.
type Dynamic struct {
	Called      map[string]bool // for the key of each interface type that the kernel uses
	Types       []string
	Funcs       []string
	Refused     map[string]string
	Compares    bool
	Holders     []string
	Writes      []string
	KnowsWrites bool
	OnDevice    bool

	Fallback     []Data
	HasFallback  bool
	WritesCopies bool
}

// HasTags reports whether a compiled form of the kernel may use the host's interface or func values.
func (d *Directive) HasTags() bool {
	kernels, _ := d.kernels() // A launch reports the error.
	return slices.ContainsFunc(kernels, func(k Kernel) bool { return k.Native.HostTypes != nil || k.GPU.HostTypes != nil })
}

// Uses reports whether the kernel uses the host's values of an interface or func type. d may be nil.
func (d *Dynamic) Uses(t *layout.InterfaceType) bool {
	uses, _ := d.useOf(t)
	return uses
}

// Calls reports whether the kernel may call the host's values of a func type, or their methods. d may be nil.
func (d *Dynamic) Calls(t *layout.InterfaceType) bool {
	_, calls := d.useOf(t)
	return calls
}

func (d *Dynamic) useOf(t *layout.InterfaceType) (uses, calls bool) {
	if d == nil {
		return false, false
	}
	for key, called := range d.Called {
		if t.Matches(key) {
			uses, calls = true, calls || called
		}
	}
	return uses, calls
}

// FallbackFor returns the fallback for a parameter, if that differs from the directive's Data. d may be nil.
func (d *Dynamic) FallbackFor(param int) (Data, bool) {
	if d != nil {
		if i := slices.IndexFunc(d.Fallback, func(data Data) bool { return data.Param == param }); i >= 0 {
			return d.Fallback[i], true
		}
	}
	return Data{}, false
}

// Check returns an error if the directive's Data need not hold for a value with that dynamic type.
// d may be nil.
func (d *Dynamic) Check(value *layout.Dynamic) error {
	if value.Func != nil {
		return d.checkFunc(value)
	}
	var why string
	switch t := value.Type; {
	case !d.Uses(value.Interface):
		why = "the kernel reaches it through code that ompgo has not analysed"
	case d.Compares && t.Comparable() && !d.canCompare(t):
		why = "the kernel may compare it, and a part of it stays on the host"
	case d.Calls(value.Interface):
		why = d.refusalOf(t)
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("an interface value holds a %v: %s", value.Type, why)
}

// checkFunc is Check for a func value.
func (d *Dynamic) checkFunc(value *layout.Dynamic) error {
	var why string
	switch fn := value.Func; {
	case !d.Uses(value.Interface): // Only the compiled form has told that it is used.
		why = "the kernel reaches it in a way that ompgo cannot follow"
	case !d.Calls(value.Interface):
	case d.Refused[fn.Origin] != "":
		why = d.Refused[fn.Origin]
	case !slices.Contains(d.Funcs, fn.Origin):
		why = "ompgo did not see that function when it translated the kernel, or cannot recognise it"
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("a func value holds %v: %s", value.Func, why)
}

// refusalOf says why the kernel cannot call the methods of t on a device's copy, or returns "".
func (d *Dynamic) refusalOf(t reflect.Type) string {
	pointer := ""
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		pointer, t = "*", t.Elem()
	}
	if t.PkgPath() == "" && t.Kind() != reflect.Struct { // It has no methods.
		return ""
	}
	path := t.PkgPath()
	if strings.HasPrefix(t.String(), "main.") { // Under test, a main package has its import path.
		path = "main"
	}
	isExported := strings.IndexFunc(t.Name(), unicode.IsUpper) == 0
	name := pointer + path + "." + abi.ShortName(t.Name())
	if why := d.Refused[name]; why != "" || slices.Contains(d.Types, name) || isExported && slices.Contains(d.Types, path) {
		return why
	}
	return "ompgo did not see that type when it translated the kernel"
}

// canCompare reports whether a copy of a value of type t has all that == looks at.
func (d *Dynamic) canCompare(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return d.canCompare(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if layout.Excluded(f) || !d.canCompare(f.Type) {
				return false
			}
		}
	case reflect.Interface:
		return layout.Of(t).Reaches(d.Uses)
	}
	return layout.KindOf(t) != layout.HostOnly
}
