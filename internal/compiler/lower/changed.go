package lower

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// keepsItsValue reports whether a package variable always has the value of its initialiser, so that the value
// can be compiled into the kernel. hostProvides says that the host could pass the variable at each launch
// instead.
//
// The translator rejects the assignments that it sees, but it looks neither at a package's importers nor into
// every method. Besides, the linker may set a string, the go command fills the slice of an embedded file, and
// the memory that a variable refers to may change through an alias. In all those cases the host provides the
// value.
func (p *Program) keepsItsValue(g *ssa.Global, hostProvides bool) bool {
	t := elementOf(g.Type())
	value, _ := initialiserOf(p.sources[g.Pkg.Pkg].Info, g.Object())
	if hostProvides && (g.Object().Exported() || is(t, types.IsString) || value == nil && isReference(t)) {
		return false
	}
	return !p.changedIn(g.Pkg)[g]
}

// isOpaque reports whether t is a func or interface type. Kernels represent those differently from the host.
func isOpaque(t types.Type) bool {
	_, isFunc := t.Underlying().(*types.Signature)
	return isFunc || types.IsInterface(t)
}

func isReference(t types.Type) bool {
	_, isSlice := t.Underlying().(*types.Slice)
	return isSlice || isPointer(t)
}

// reachesType reports whether t, or a type that can be reached through its fields and elements, passes a test.
// outer has the types that are being visited, which ends the recursion in a recursive type.
func reachesType(t types.Type, test func(types.Type) bool, outer []types.Type) bool {
	if slices.Contains(outer, t) {
		return false
	} else if test(t) {
		return true
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool { return reachesType(f.Type(), test, append(outer, t)) })
	case *types.Array, *types.Slice, *types.Pointer:
		return reachesType(elementOf(u), test, append(outer, t))
	}
	return false
}

// changedIn returns the package variables that pkg may change after their initialisation.
func (p *Program) changedIn(pkg *ssa.Package) map[*ssa.Global]bool {
	if p.changed[pkg] != nil {
		return p.changed[pkg]
	}
	pkg.Build()
	changed := map[*ssa.Global]bool{}
	var scan func(*ssa.Function)
	scan = func(fn *ssa.Function) {
		for _, b := range fn.Blocks {
			for _, instr := range b.Instrs {
				for _, operand := range instr.Operands(nil) {
					if g, ok := (*operand).(*ssa.Global); ok && !onlyReads(instr, g, map[ssa.Instruction]bool{}) {
						changed[g] = true
					}
				}
			}
		}
		for _, inner := range fn.AnonFuncs {
			scan(inner)
		}
	}
	for _, fn := range Functions(pkg) {
		scan(fn)
	}
	p.changed[pkg] = changed
	return changed
}

// onlyReads reports whether instr, and all uses of the references that it derives from operand, leave the
// memory behind operand unchanged. A store by the package's initialiser does not count as a change.
func onlyReads(instr ssa.Instruction, operand ssa.Value, seen map[ssa.Instruction]bool) bool {
	switch instr := instr.(type) {
	case *ssa.Store:
		return instr.Val != operand && instr.Parent().Synthetic == "package initializer"
	case *ssa.Call:
		b, ok := instr.Call.Value.(*ssa.Builtin)
		return ok && b.Name() == "len"
	case *ssa.UnOp, *ssa.BinOp, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Slice, *ssa.Phi:
	default:
		return false
	}
	result := instr.(ssa.Value)
	if seen[instr] || !reachesType(result.Type(), isReference, nil) {
		return true
	}
	seen[instr] = true
	return !slices.ContainsFunc(*result.Referrers(), func(user ssa.Instruction) bool { return !onlyReads(user, result, seen) })
}
