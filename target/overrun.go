package target

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// checkOverruns returns an error if the kernel reaches beyond a pointee, as unsafe.Slice(p, n) does,
// and the launch would map nothing but that pointee. Go does not tell how large the object around a
// pointee is, so only the program can say what to map.
func (k *kernelRun) checkOverruns() error {
	c := &k.construct
	for n := range c.Len() {
		cl := c.Clause(n)
		own := slices.Contains(k.directive.Overruns, compiled.Overrun{Name: cl.Name})
		inner := slices.Contains(k.directive.Overruns, compiled.Overrun{Name: cl.Name, Inner: true})
		if cl.Type&maptable.Implicit == 0 || !own && !inner {
			continue
		}
		for _, part := range slices.Collect(k.reachedParts(cl)) {
			o := layout.Object{Data: part.Data, Size: part.Size, Layout: part.Layout}
			isOverrun := own && part.Kind == layout.Plain || inner && part.Kind == layout.Pointer && !part.Layout.HasRefs()
			if isOverrun && isHostMemory(o) && !k.isPresent(o) && !k.enclose(o) {
				return k.fail(&maptable.Clause{Begin: o.Data, Size: o.Size, Layout: o.Layout, Name: cl.Name},
					invalid("the kernel uses package unsafe to reach beyond this pointee; name the slice or struct around it in a map clause"))
			}
		}
	}
	return nil
}

// enclose reports whether the launch maps a slice or a larger object around o. If an implicit clause
// does so, enclose makes it copy back.
func (k *kernelRun) enclose(o layout.Object) bool {
	c := &k.construct
	for n := range c.Len() {
		cl := c.Clause(n)
		for part := range k.reachedParts(cl) {
			contains := uintptr(part.Data) <= o.Begin() && o.End() <= uintptr(part.Data)+part.Size
			isLarger := part.Size > o.Size || part.Kind == layout.Slice
			switch {
			case contains && cl.Type&maptable.Implicit == 0:
				return true
			case contains && isLarger && part.Moves&layout.Out != 0:
				c.Widen(n, maptable.From)
				return true
			}
		}
	}
	return false
}
