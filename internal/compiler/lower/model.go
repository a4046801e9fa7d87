package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// converterOf returns the function that a call such as color.GrayModel.Convert(c) runs, or nil for any other call. Every
// Set of package image makes such a call. The variable's value is ModelFunc(grayModel), unless the program assigns to it.
func (p *Program) converterOf(c *ssa.CallCommon) *ssa.Function {
	load, _ := c.Value.(*ssa.UnOp)
	if !c.IsInvoke() || load == nil || load.Op != token.MUL {
		return nil
	}
	g, _ := load.X.(*ssa.Global)
	if g == nil || !effects.IsModelled(g.Pkg.Pkg) || p.sources[g.Pkg.Pkg].Info == nil {
		return nil
	}
	info := p.sources[g.Pkg.Pkg].Info
	value, _ := initialiserOf(info, g.Object())
	call, _ := value.(*ast.CallExpr)
	if call == nil || types.ExprString(call.Fun) != "ModelFunc" || p.isAssignedByProgram(g.Object().(*types.Var)) {
		return nil
	}
	return g.Pkg.Func(types.ExprString(call.Args[0]))
}

// isAssignedByProgram reports whether a package outside the standard library may assign to one of its variables.
func (p *Program) isAssignedByProgram(v *types.Var) bool {
	for pkg, source := range p.sources {
		if !source.Library && slices.Contains(pkg.Imports(), v.Pkg()) {
			if known := p.variablesOf(pkg).Of(v); known.Assigned || known.Reassigned {
				return true
			}
		}
	}
	return false
}
