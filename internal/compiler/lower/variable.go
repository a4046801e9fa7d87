package lower

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// variable returns the IR's description of a package variable. Its initialiser is evaluated only on demand.
func (p *Program) variable(g *ssa.Global) *ir.Variable {
	if v := p.variables[g]; v != nil {
		return v
	}
	source, t := p.sources[g.Pkg.Pkg], elementOf(g.Type())
	v := &ir.Variable{Name: g.String(), Package: g.Pkg.Pkg.Path(), Type: t, HasSource: source.Info != nil}
	known := effects.Variable{Escapes: true} // One that go/ssa has made up is never constant.
	if object, ok := g.Object().(*types.Var); ok {
		known = p.variablesOf(g.Pkg.Pkg).Of(object)
		known.Escapes = known.Escapes || slices.Contains(source.Foreign, object)
	}
	isSentinel := p.isSentinel(g)
	v.MayChange = !known.IsConstant()
	// A package of the program provides its own variables. The standard library cannot, so the kernel's
	// package provides those that it can name.
	v.HostProvides = v.HasSource && !source.Library || p.isStandard(g.Pkg.Pkg) && known.Exported && (!effects.HasHostOnlyParts(t) || hasSentinels(t))
	v.HostProvides = v.HostProvides && !isIncomplete(t)
	v.IsSentinel = isSentinel
	var data *ir.Data
	v.Value = func() *ir.Data {
		if data == nil && v.HasSource && (isSentinel || !v.MayChange && (source.Library || startsAsWritten(source.Info, g))) {
			data = newData(Sizeof(t))
			if !(staticInit{Program: p, pkg: g.Pkg, info: source.Info, data: data, boxes: isSentinel}).variable(g.Object(), 0) {
				data = nil
			}
		}
		return data
	}
	p.variables[g] = v
	return v
}

// isSentinel reports whether g is an error or a colour model of the standard library, such as io.EOF. Nothing changes
// the value of one, and hardly any program assigns the variable. The code that is loaded must not do so.
func (p *Program) isSentinel(g *ssa.Global) bool {
	object, ok := g.Object().(*types.Var)
	return ok && p.isStandard(g.Pkg.Pkg) && hasSentinels(object.Type()) && !p.isAssigned(object)
}

func hasSentinels(t types.Type) bool {
	return t.String() == "error" || t.String() == "image/color.Model"
}

// isAssigned reports whether a library's variable is assigned, or has its address taken, in its own package or in the
// program.
func (p *Program) isAssigned(v *types.Var) bool {
	for pkg, source := range p.sources {
		if pkg != v.Pkg() && (source.Library || !slices.Contains(pkg.Imports(), v.Pkg())) {
			continue
		}
		names := func(e ast.Expr) bool {
			if selector, ok := ast.Unparen(e).(*ast.SelectorExpr); ok {
				e = selector.Sel
			}
			name, ok := ast.Unparen(e).(*ast.Ident)
			return ok && source.Info.Uses[name] == v
		}
		for _, file := range source.Files {
			for n := range ast.Preorder(file) {
				var targets []ast.Expr
				switch n := n.(type) {
				case *ast.AssignStmt:
					targets = n.Lhs
				case *ast.RangeStmt:
					targets = []ast.Expr{n.Key, n.Value}
				case *ast.UnaryExpr:
					targets = []ast.Expr{n.X}
				}
				if slices.ContainsFunc(targets, names) {
					return true
				}
			}
		}
	}
	return false
}

// startsAsWritten reports whether a variable is sure to start with the value that its declaration gives it. The
// linker may set a string, and the go command fills the slice of an embedded file.
func startsAsWritten(info *types.Info, g *ssa.Global) bool {
	t := elementOf(g.Type())
	value, _ := initialiserOf(info, g.Object())
	return !is(t, types.IsString) && (value != nil || !isReference(t))
}

// variablesOf analyses which of a package's variables may change.
func (p *Program) variablesOf(pkg *types.Package) *effects.Variables {
	if p.analysed[pkg] == nil {
		var sources []effects.Source
		for _, syntax := range p.sources[pkg].Files {
			sources = append(sources, effects.Source{Syntax: syntax, Info: p.sources[pkg].Info})
		}
		p.analysed[pkg] = effects.FindVariables(sources, p.isStandard)
	}
	return p.analysed[pkg]
}

// isStandard reports whether a package belongs to the standard library. Any other package has its source loaded,
// or a dot in the first element of its path.
func (p *Program) isStandard(pkg *types.Package) bool {
	first, _, _ := strings.Cut(pkg.Path(), "/")
	source, isLoaded := p.sources[pkg]
	return !strings.Contains(first, ".") && (source.Library || !isLoaded)
}

func isReference(t types.Type) bool {
	_, isSlice := t.Underlying().(*types.Slice)
	return isSlice || isPointer(t)
}

// isIncomplete reports whether t contains cgo's Incomplete. Gc allows no such type as a type argument, which
// providing a variable needs.
func isIncomplete(t types.Type) bool {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.String() == "runtime/cgo.Incomplete" {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return isIncomplete(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f *types.Var) bool { return isIncomplete(f.Type()) })
	}
	return false
}
