package translate

import (
	"fmt"
	"go/types"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// useDevice deals with a data region's use_device_ptr and use_device_addr. Each item
// gets a variable that the region's beginning overwrites, and that stands for it inside.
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
		value, clause, stands := f.text(o.base, s), f.api("UseDeviceVar")+"(&"+name+")", binding{text: name}
		switch {
		case o.cut: // The address of its element 0 may lie outside the device's storage.
			if !is[*types.Array](t) && f.assigns(r.stmt, k) {
				f.errorf(item.Pos, "the region assigns to %s, of which it has only a section on the device", k)
			}
			value = f.viewOf(o.base, s)
			if value == "" {
				value = f.api("ViewOf") + "(" + f.asSlice(o.base, s) + ")"
			}
			lo, hi := f.bounds(o, s)
			clause = fmt.Sprintf("%s(&%s, %s, %s)", f.api("UseDeviceSection"), name, lo, hi)
			v := f.viewed(r, name, name, t)
			code, stands = code+v.declaration, v.binding()
		case isSlice(t):
			clause = f.rt("UseDevice") + "(&" + name + ")"
		case !is[*types.Pointer](t):
			value, stands.text = "&"+value, "(*"+name+")"
		}
		if c.Type == "fb_nullify" {
			clause += ".OrNil()"
		}
		code += name + " := " + value + "\n"
		clauses = append(clauses, clause+named(item.Text))
		inside = inside.binding(k, stands)
	}
	return code, clauses, inside
}

// A viewed is the code for a slice, an array or a pointer to one that a view stands for.
type viewed struct {
	view        string
	declaration string // of an alias for its type, whose own name may be hidden; or ""
	whole       string // all its elements: the value itself, or the address of an array
	stands      string // the format that makes the value of whole
	convert     string // as in a binding
}

func (f *file) viewed(r *region, name, view string, t types.Type) viewed {
	v := viewed{view: view, whole: fmt.Sprintf("%s(&%s)", f.rt("Whole"), view), stands: "%s"}
	if _, plain := types.Unalias(t).(*types.Slice); plain {
		return v
	}
	alias := f.local("type_" + name)
	v.declaration = fmt.Sprintf("type %s = %s\n", alias, f.spell(t, r.scopePos))
	if is[*types.Array](t) {
		v.whole, v.stands = "(*"+alias+")("+v.whole+")", "(*%s)"
	} else {
		v.whole = alias + "(" + v.whole + ")"
		if isSlice(t) {
			v.convert = alias
		}
	}
	return v
}

func (v viewed) binding() binding {
	return binding{text: fmt.Sprintf(v.stands, v.whole), view: v.view, convert: v.convert}
}
