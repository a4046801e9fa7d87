package lower

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// keepsItsValue reports whether a package variable has the value of its initialiser for good.
//
// The translator refuses the changes that it sees, but it looks neither at a package's importers
// nor into every method. Besides, the linker may set a string, the go command fills an embedded
// file's slice, and what a variable refers to may change through an alias. The host provides all those.
func (p *Program) keepsItsValue(g *ssa.Global, own bool) bool {
	t := elementOf(g.Type())
	value, _ := initialiserOf(p.sources[g.Pkg.Pkg].Info, g.Object())
	if own && (g.Object().Exported() || is(t, types.IsString) || value == nil && isReference(t)) {
		return false
	}
	return !p.changedIn(g.Pkg)[g]
}

func isOpaque(t types.Type) bool {
	_, isFunc := t.Underlying().(*types.Signature)
	return isFunc || types.IsInterface(t)
}

func isReference(t types.Type) bool {
	_, isSlice := t.Underlying().(*types.Slice)
	return isSlice || isPointer(t)
}

// holds reports whether t, or a type that can be reached through it, passes a test.
func holds(t types.Type, test func(types.Type) bool, outer []types.Type) bool {
	if slices.Contains(outer, t) {
		return false
	} else if test(t) {
		return true
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool { return holds(f.Type(), test, append(outer, t)) })
	case *types.Array, *types.Slice, *types.Pointer:
		return holds(elementOf(u), test, append(outer, t))
	}
	return false
}

// changedIn returns the variables that a package does more than initialise and read.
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

// onlyReads reports whether an instruction cannot write where its operand refers to, or is an
// initialiser's store.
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
	if seen[instr] || !holds(result.Type(), isReference, nil) {
		return true
	}
	seen[instr] = true
	return !slices.ContainsFunc(*result.Referrers(), func(user ssa.Instruction) bool { return !onlyReads(user, result, seen) })
}
