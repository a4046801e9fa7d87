package kernel

import (
	"fmt"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A Refusal says why a kernel cannot be compiled.
type Refusal struct {
	// Position is the innermost place in the chain of calls that is in the user's code, not in a library.
	Position token.Position
	// Reason has the chain of calls, and what the last of them does.
	Reason string
	// Advice says what to change, or is empty.
	Advice string

	site    *ir.Site
	missing string // a package whose source might lift the refusal
}

func (r *Refusal) String() string {
	return fmt.Sprintf("%s:%d: %s", filepath.Base(r.Position.Filename), r.Position.Line, r.Reason)
}

// refusal builds the reason "it calls f, which calls g, which <what>" from the inlined calls that lead to site.
func refusal(site *ir.Site, what string) *Refusal {
	r := &Refusal{site: site}
	var chain []string
	for s := site; s != nil; s = s.Caller {
		if !r.Position.IsValid() && !s.Func.Library {
			r.Position = s.Position
		}
		if s.Func.Runtime || s.Caller == nil || s.Func.Anonymous { // Regions are function literals.
			continue
		}
		if name := s.Func.Name; s.Func.Library {
			chain = append(chain, name)
		} else {
			chain = append(chain, fmt.Sprintf("%s (%s:%d)", name, filepath.Base(s.Position.Filename), s.Position.Line))
		}
	}
	slices.Reverse(chain)
	r.Reason = "it " + what
	if len(chain) > 0 {
		r.Reason = "it calls " + strings.Join(chain, ", which calls ") + ", which " + what
	}
	return r
}

// refusals returns the reasons why the kernel cannot be compiled, in the order of its code.
func (c *compilation) refusals() (all []*Refusal) {
	for i, f := range c.funcs {
		for v := range f.Values {
			if r := c.refuseValue(v, i < c.numRoots); r != nil {
				all = append(all, r)
			}
		}
		for _, b := range f.Blocks { // A function may return the address of a variable without using it.
			if r := c.refuseValue(&ir.Value{Args: b.Controls, Block: b}, i < c.numRoots); r != nil {
				all = append(all, r)
			}
		}
	}
	if v := c.lifetimes.Leak; v != nil {
		all = append(all, refusal(v.Site, "allocates memory that the host or another thread may use afterwards"))
	}
	return all
}

// refuseValue returns the reason why no kernel can execute v, or nil.
func (c *compilation) refuseValue(v *ir.Value, inRoot bool) *Refusal {
	for _, a := range v.Args {
		if variable, ok := a.Aux.(*ir.Variable); ok {
			site := v.Site
			for _, near := range slices.Concat(v.Block.Values, c.funcs[0].Blocks[0].Values) { // A load has no site, so use a nearby one.
				if site == nil {
					site = near.Site
				}
			}
			r := refusal(site, "uses "+variable.Name+", a variable of the host")
			if !variable.HasSource {
				r.missing = variable.Package
			}
			return r
		}
	}
	switch {
	case v.Op == ir.Unsupported:
		r := refusal(v.Site, v.Aux.(*ir.Refusal).What)
		r.missing = v.Aux.(*ir.Refusal).Package
		return r
	case v.IsIntrinsic(intrinsic.StartsRegion) && !inRoot: // Only a root's variables move to the arena.
		return refusal(v.Site, "starts a parallel region in a recursive function")
	case (v.IsIntrinsic(intrinsic.LockIndex) || v.IsIntrinsic(intrinsic.LockWord)) && v.Args[1].Op != ir.Const: // The name is unknown where Critical was not inlined.
		return refusal(v.Site, fmt.Sprintf("nests more than %d critical sections", maxRuntimeDepth))
	case v.Op == ir.Store || v.Op == ir.Move || v.Op == ir.Clear || v.Op == ir.Atomic && len(v.Args) > 1:
		storesPointer := v.Op == ir.Store && v.Args[1].Type == ir.Ptr || v.Op == ir.Move && v.Int == ir.HoldsPointers
		if root := v.Args[0].Root(); root.Op == ir.Static {
			return refusal(v.Site, "writes to constant data")
		} else if storesPointer && c.isProvided(root) {
			return refusal(v.Site, "stores a reference in a package variable")
		}
	}
	return nil
}
