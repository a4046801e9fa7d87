package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A global is a package variable whose source is known.
type global struct {
	file    *file
	spec    *ast.ValueSpec
	changed token.Pos // where the program may change it, if anywhere

	onDevice       bool                 // a declare target directive names the variable
	link           bool                 // it is named in a link clause
	declared       *directive.Directive // the declare target directive
	declaredInTest bool
}

func (t *translator) globalOf(v *types.Var) *global {
	if v == nil || v.Kind() != types.PackageVar {
		return nil
	}
	return t.globals[t.idOf(v)]
}

// OnDevice implements [effects.Program].
func (t *translator) OnDevice(v *types.Var) bool {
	g := t.globalOf(v)
	return g != nil && g.onDevice
}

// findChangedVariables marks the package variables that the program may change. The
// others are constants to kernels.
func (t *translator) findChangedVariables() {
	for _, f := range t.files {
		mark := func(e ast.Expr) {
			for {
				switch x := ast.Unparen(e).(type) {
				case *ast.IndexExpr:
					e = x.X
				case *ast.SliceExpr:
					e = x.X
				case *ast.StarExpr:
					e = x.X
				case *ast.SelectorExpr:
					e = x.X
					if f.Info.Selections[x] == nil {
						e = x.Sel
					}
				default:
					k, _ := f.keyOf(x)
					if g := t.globalOf(k.variable); g != nil && !g.changed.IsValid() {
						g.changed = e.Pos()
					}
					return
				}
			}
		}
		ast.PreorderStack(f.syntax, nil, func(n ast.Node, stack []ast.Node) bool {
			for _, target := range targetsOf(n) {
				mark(target)
			}
			switch n := n.(type) {
			case *ast.CallExpr:
				if builtin, ok := f.callee(n).(*types.Builtin); ok && slices.Contains([]string{"copy", "clear", "delete"}, builtin.Name()) {
					mark(n.Args[0])
				}
			case *ast.Ident, *ast.SelectorExpr:
				if k, _ := f.keyOf(n.(ast.Expr)); k.path == "" && t.globalOf(k.variable) != nil && f.changes(use{n.(ast.Expr), stack}) {
					mark(n.(ast.Expr))
				}
			}
			return true
		})
		for _, r := range f.regions { // A clause counts as a change: it may copy back, and the device's copy may come to differ.
			for _, item := range items(r.Directive, directive.Map, directive.To, directive.From) {
				mark(item.Expr.Node)
			}
		}
	}
}

// bindGlobal returns the statement that looks up the running device's copy of a
// declare target variable, and a scope in which that copy replaces the
// variable.
func (f *file) bindGlobal(e ast.Expr, k key, s scope) (string, scope) {
	name, variable := f.local("device_"+f.nameFor(k)), f.text(e, scope{})
	lookUp, replacement := "Global", name
	if f.globalOf(k.variable).link { // A link variable need only be mapped if the kernel really uses it, so each use checks.
		replacement = fmt.Sprintf("%s(%s, %q)", f.rt("Linked"), name, k.variable.Name())
		if isSlice(k.variable.Type()) {
			lookUp = "GlobalSlice"
		}
	}
	code := fmt.Sprintf("%s := %s(%s, &%s)\n", name, f.rt(lookUp), s.thread, variable)
	if g := f.globalOf(k.variable); !g.link && g.file.pkgState == f.pkgState && (f.isTest() || !g.declaredInTest) {
		code += "_ = " + f.local("ompDeclared_"+k.variable.Name()) + "\n" // This orders initialisation, as for a prerequisite.
	}
	return code, s.binding(k, binding{text: "(*" + replacement + ")"})
}
