package translate

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// hasOtherNames reports whether code can reach the variable v without naming it
// where it runs: v belongs to a package, its address is taken outside r, or a
// function literal outside r uses it.
func (f *file) hasOtherNames(v *types.Var, r *region) bool {
	addressed, closedOver := f.otherNames(v, r)
	return v.Kind() == types.PackageVar || addressed || closedOver
}

// otherNames reports whether code outside r takes the address of the local
// variable v, and whether a function literal that does not hold r uses it.
func (f *file) otherNames(v *types.Var, r *region) (addressed, closedOver bool) {
	var root ast.Node = f.syntax
	if r.owner != nil {
		root = r.owner
	}
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		id, _ := n.(*ast.Ident)
		if id == nil || f.Info.Uses[id] != v || r.contains(id.Pos()) {
			return true
		}
		addressed = addressed || f.takesAddress(use{id, stack})
		closedOver = closedOver || slices.ContainsFunc(stack, func(outer ast.Node) bool {
			literal, ok := outer.(*ast.FuncLit)
			return ok && v.Pos() < literal.Pos() && (r.Pos < literal.Pos() || literal.End() <= r.Pos)
		})
		return true
	})
	return addressed, closedOver
}

// takesAddress reports whether a use makes a reference to the variable or to a part of it.
func (f *file) takesAddress(u use) bool {
	_, addresses := f.changeBy(u)
	return addresses
}

// mayOutliveKernel reports whether the kernel may leave a pointer to c, or a closure
// that uses c, where the host finds it later. That must then be the host's variable.
func (sc *captureFinder) mayOutliveKernel(c *capture) bool {
	plan := sc.kernel.plan
	// A nowait kernel that shares a variable must finish first, which one that communicates may be unable to.
	mayBeKept := sc.analysis.KeepsVariables || plan.callsUnknown || plan.communicates()
	if sc.kernel.Find(directive.NoWait) != nil {
		mayBeKept = sc.analysis.KeepsVariables && !plan.callsUnknown && !plan.communicates()
	}
	if !mayBeKept || c.root == nil || !c.root.ByValue || c.path != "" || c.kind() != "" {
		return false
	}
	return slices.ContainsFunc(c.uses, func(u use) bool {
		return sc.takesAddress(u) || slices.ContainsFunc(u.outer, func(n ast.Node) bool { _, ok := n.(*ast.FuncLit); return ok })
	})
}

// mayWrite reports whether the kernel may write a variable of type t through one of
// its captures or package variables.
func (sc *captureFinder) mayWrite(t types.Type) bool {
	return slices.ContainsFunc(sc.kernel.plan.captures, func(other *capture) bool {
		if other.root == nil || !sc.mayPointTo(other.typ, t) {
			return false
		}
		access, _ := other.root.Access()
		return other.root.MayChange() || access&effects.NeedsHost != 0
	}) || slices.ContainsFunc(sc.kernel.plan.variables, func(other *variableUse) bool {
		return (other.written || effects.HostOnly(other.Type()) != "") && sc.mayPointTo(other.Type(), t)
	})
}

// mayPointTo reports whether a value of type t may reach a variable of type elem. In
// a file that imports package unsafe, any reference may.
func (f *file) mayPointTo(t, elem types.Type) bool {
	isUnsafe := func(spec *ast.ImportSpec) bool {
		return f.Info.PkgNameOf(spec) != nil && f.Info.PkgNameOf(spec).Imported() == types.Unsafe
	}
	return effects.MayPointTo(t, elem) || effects.HoldsReferences(t) && slices.ContainsFunc(f.syntax.Imports, isUnsafe)
}

// shareWithPointers stops passing the value of each local variable that the kernel
// may also reach through a pointer or a closure, and could tell from its copy, or
// that it uses through package sync/atomic. The kernel then gets the variable's address. It reports whether it found a new one.
func (sc *captureFinder) shareWithPointers() (found bool) {
	waits := sc.kernel.Find(directive.NoWait) == nil // Otherwise the host may assign to the variable before the kernel runs.
	for _, c := range sc.kernel.plan.captures {
		isCopied := c.mode == byValue || c.mode == byView && isSlice(c.typ)
		if !isCopied || c.path != "" || c.kind() != "" || c.implicit != "" || c.variable.Kind() == types.PackageVar || sc.byName[c.variable] || sc.isRenamed(c.variable) {
			continue
		}
		if waits && (c.root.IsCopyUsedAtomically() || sc.mayBeReachedOtherwise(c)) || sc.mayOutliveKernel(c) {
			sc.byName[c.variable] = true
			found = true
		}
	}
	return found
}

func (sc *captureFinder) mayBeReachedOtherwise(c *capture) bool {
	plan := sc.kernel.plan
	throughPointer := sc.mayWrite(c.typ) || slices.ContainsFunc(plan.captures, func(other *capture) bool {
		if other.root == nil || !sc.mayPointTo(other.typ, c.typ) {
			return false
		}
		access, _ := other.root.Access()
		return c.assigned.IsValid() || access&effects.Compares != 0
	}) || c.assigned.IsValid() && slices.ContainsFunc(plan.variables, func(other *variableUse) bool { return sc.mayPointTo(other.Type(), c.typ) })
	runsOtherCode := plan.callsUnknown || plan.communicates()
	if !throughPointer && !runsOtherCode {
		return false
	}
	addressed, closedOver := sc.otherNames(c.variable, sc.kernel)
	return addressed || closedOver && runsOtherCode
}

// seesLaterValues reports whether the kernel must see what other goroutines assign
// to its variables after its launch.
func (sc *captureFinder) seesLaterValues() bool {
	return sc.kernel.plan.communicates() && sc.kernel.Find(directive.NoWait) == nil
}

// isInDataRegion reports whether a clause on or around the kernel maps data, which
// may be a section of a field that the kernel can use only by name.
func (sc *captureFinder) isInDataRegion() bool {
	return sc.kernel.Find(directive.Map) != nil || sc.kernel.enclosing(directive.TargetData) != nil
}

// isRenamed reports whether a directive around the kernel makes the name of v
// stand for another variable.
func (sc *captureFinder) isRenamed(v *types.Var) bool {
	for outer := sc.kernel.parent; outer != nil; outer = outer.parent {
		for _, item := range items(outer.Directive, append(privatising, directive.UseDevicePtr, directive.UseDeviceAddr)...) {
			if k, _ := sc.keyOf(sc.operand(item).base); k.variable == v {
				return true
			}
		}
	}
	return false
}
