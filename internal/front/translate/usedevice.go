package translate

import (
	"fmt"
	"go/types"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// useDevice returns the code for a data region's use_device_ptr and
// use_device_addr clauses. Each item gets a new variable, into which the
// runtime stores the device address as the region begins. In the scope inside,
// that variable replaces the item.
func (f *file) useDevice(r *region, s scope) (code string, clauses []string, inside scope) {
	inside = s
	listed := map[key]bool{}
	for c, item := range items(r.Directive, directive.UseDevicePtr, directive.UseDeviceAddr) {
		o := f.operand(item)
		k, _ := f.keyOf(o.base)
		if listed[k] {
			f.errorf(item.Pos, "%s is listed already, and can have only one device address in a region", k)
			continue
		}
		listed[k] = true
		name, t := f.local("device_"+f.nameFor(k)), f.typeOf(o.base)
		value, clause, replacement := f.text(o.base, s), f.api("UseDeviceVar")+"(&"+name+")", binding{text: name}
		switch {
		case o.isSection: // A section needs a view, because its element 0 may lie outside the device's allocation.
			if !is[*types.Array](t) && f.assigns(r.stmt, k) {
				f.errorf(item.Pos, "the region assigns to %s, of which it has only a section on the device", k)
			}
			value = f.viewOf(o.base, s)
			if value == "" {
				value = f.api("ViewOf") + "(" + f.asSlice(o.base, s) + ")"
			}
			lo, hi := f.bounds(o, s)
			clause = fmt.Sprintf("%s(&%s, %s, %s)", f.api("UseDeviceSection"), name, lo, hi)
			v := f.newViewCode(r, name, name, t)
			code += v.declaration
			replacement = v.binding()
		case isSlice(t):
			clause = f.rt("UseDevice") + "(&" + name + ")"
		case !is[*types.Pointer](t):
			value, replacement.text = "&"+value, "(*"+name+")"
		}
		if c.Type == "fb_nullify" {
			clause += ".OrNil()"
		}
		code += name + " := " + value + "\n"
		clauses = append(clauses, clause+named(item.Text))
		inside = inside.binding(k, replacement)
	}
	return code, clauses, inside
}

// A viewCode is the code for using a view in place of a slice, an array or a
// pointer to an array.
type viewCode struct {
	view        string // the view itself
	declaration string // declares an alias for the original type, whose name may be shadowed; or ""
	whole       string // all the elements: the slice or pointer, or the address of an array
	valueFormat string // the format that turns whole into the original's value: "%s" or "(*%s)"
	convert     string // see binding.convert
}

func (f *file) newViewCode(r *region, name, view string, t types.Type) viewCode {
	v := viewCode{view: view, whole: fmt.Sprintf("%s(&%s)", f.rt("Whole"), view), valueFormat: "%s"}
	if _, plain := types.Unalias(t).(*types.Slice); plain {
		return v
	}
	alias := f.local("type_" + name)
	v.declaration = fmt.Sprintf("type %s = %s\n", alias, f.spell(t, r.scopePos))
	if is[*types.Array](t) {
		v.whole, v.valueFormat = "(*"+alias+")("+v.whole+")", "(*%s)"
	} else {
		v.whole = alias + "(" + v.whole + ")"
		if isSlice(t) {
			v.convert = alias
		}
	}
	return v
}

func (v viewCode) binding() binding {
	return binding{text: fmt.Sprintf(v.valueFormat, v.whole), view: v.view, convert: v.convert}
}
