package translate

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// An extraParameter is a field of a kernel's parameters that is no capture, and
// tells the kernel more about one. Such fields follow all the captures.
type extraParameter struct {
	name, typ string
	setUp     string // the statements to run before the launch
	value     string // "" for the zero value
	clause    string // the runtime clause that maps the value, or ""
}

// extraParameters returns those of the kernel r, which is launched from the scope s.
func (f *file) extraParameters(r *region, s scope) (list []extraParameter) {
	for _, c := range r.plan.captures {
		if c.mode != byView {
			continue
		}
		if name := f.containerFlag(c); name != "" && !slices.ContainsFunc(list, func(p extraParameter) bool { return p.name == name }) {
			list = append(list, extraParameter{name: name, typ: f.spell(types.Typ[types.Bool], r.scopePos), value: f.rt("NotNil") + "(" + f.text(c.container, s) + ")"})
		}
		if name := f.hostElements(r, c); name != "" {
			typ := "[]" + f.spell(elementOf(c.typ), r.scopePos)
			elements := typ + "{}" // Under use_device_addr the name stands for the device's memory.
			if f.viewOf(c.uses[0].expr, s) == "" {
				elements = f.asSlice(c.uses[0].expr, s)
			}
			list = append(list, extraParameter{name: name, typ: typ, value: name,
				setUp:  fmt.Sprintf("%s := %s(%s)\n", name, f.rt("HostElements"), elements),
				clause: fmt.Sprintf("%s(%s, %s)", f.api("Slice"), f.api("To"), name) + named(c.String())})
		}
	}
	return list
}

// containerFlag returns the name of the parameter that says whether the struct of
// the field c exists, or "" if it always does. A view cannot tell that by itself.
func (f *file) containerFlag(c *capture) string {
	if !f.mayLackContainer(c) {
		return ""
	}
	k, _ := f.keyOf(c.container)
	return f.local("has_" + f.nameFor(k))
}

// hostElements returns the name of the parameter with a copy of the host's
// elements of c, or "" if the kernel r has none. A region needs that copy if it
// has a reduction on a section of c and uses all of c, of which only a part may be
// mapped. The thread's private slice has every element, and a callee can read any.
func (f *file) hostElements(r *region, c *capture) string {
	if c.mode != byView || c.container != nil {
		return ""
	}
	for _, inner := range f.regions {
		for clause, item := range items(inner.Directive, directive.Reduction) {
			k, _ := f.clauseKey(clause, item)
			if o := f.operand(item); r.contains(inner.Pos) && k == c.key && o.isSection && !o.isElement &&
				privatises(clause.Kind, inner.effective) && f.sectionUsesOf(inner, k).whole {
				return f.local("host_" + f.nameFor(k))
			}
		}
	}
	return ""
}

// hostElementsOf returns the code, inside the kernel r, for the copy of the host's
// elements of a variable, or "". r is nil on the host.
func (f *file) hostElementsOf(r *region, variable key) string {
	for i := 0; r != nil && i < len(r.plan.captures); i++ {
		if c := r.plan.captures[i]; c.key == variable && f.hostElements(r, c) != "" {
			return f.local("params") + "." + f.hostElements(r, c)
		}
	}
	return ""
}
