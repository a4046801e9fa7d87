package translate

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// This file describes to the runtime the data for which the user has written no clause.

// isImplicit reports whether the launch provides the data of a capture under the serial rule.
func (c *capture) isImplicit() bool {
	switch {
	case c.mode == asGlobal, c.mode == byValue && !effects.HoldsReferences(c.typ):
		return false
	case c.kind() == "":
		return c.implicit == "" || c.implicit == "none"
	}
	return c.isReducedNumber() || c.kind() == directive.FirstPrivate && (is[*types.Pointer](c.typ) || isBasic(c.typ, types.IsString) || c.isDynamic())
}

// isDynamic reports whether c is an interface or a func.
func (c *capture) isDynamic() bool { return is[*types.Interface](c.typ) || is[*types.Signature](c.typ) }

// isReducedNumber reports whether c is a number or bool that gets the result of a reduction or of
// lastprivate.
func (c *capture) isReducedNumber() bool {
	return (c.kind() == directive.Reduction || c.kind() == directive.LastPrivate) && c.mode == byRef && isBasic(c.typ, types.IsNumeric|types.IsBoolean)
}

// parameters returns the captures that are fields of the kernel's struct of parameters, in order.
func (p *plan) parameters() []*capture {
	return slices.DeleteFunc(slices.Clone(p.captures), func(c *capture) bool { return c.mode == asGlobal })
}

// dataField returns the field Data of the plan of the kernel r, or "".
func (f *file) dataField(r *region) string {
	var entries string
	for i, c := range r.plan.parameters() {
		if c.isImplicit() {
			root, generic := r.plan.effectsOn(c)
			entries += f.dataEntry(r, i, c, root, generic)
		}
	}
	if entries == "" {
		return ""
	}
	return fmt.Sprintf("Data: []%s{\n%s}", f.rt("Data"), entries)
}

// dataEntry returns the omprt.Data for the capture c, which is parameter i of the kernel r, from the results of one analysis.
func (f *file) dataEntry(r *region, i int, c *capture, root *effects.Root, generic []effects.GenericUse) string {
	entry := fmt.Sprintf("{Param: %d, Name: %q", i, c)
	reads, writes := f.usesOf(r, c, root)
	if len(reads) > 0 {
		entry += fmt.Sprintf(", Reads: %q", strings.Join(reads, " "))
	}
	if len(writes) > 0 {
		entry += fmt.Sprintf(", Writes: %q", strings.Join(writes, " "))
	}
	return entry + f.accessFields(r, c, root, generic) + "},\n"
}
