package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A callWalk is a walk of the call graph from one outlined region. It makes the
// clones that the region needs, and reports what the region cannot call or use.
type callWalk struct {
	*translator
	region       *region
	threadUsers  []*function // every function of the program that needs the calling thread
	seen         map[*summary]bool
	initialisers map[*global]bool // the package variables whose initialisers have been walked
}

// follow checks the code that c summarises, and then its callees. The region
// reaches it by calling the functions named in chain.
func (w *callWalk) follow(c *summary, chain []string) {
	if w.seen[c] {
		return
	}
	w.seen[c] = true
	fail := func(pos token.Pos, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		if len(chain) > 0 {
			message += fmt.Sprintf(" (the region at %s calls %s)", w.shortPosition(w.region.Pos), strings.Join(chain, ", which calls "))
		}
		w.errorf(pos, "%s", message)
	}
	const why = "uses a declare target variable, a team or thread query, or a directive"
	onDevice := w.region.effective.Has(directive.Target)
	if onDevice && len(chain) > 0 && c.hostConstruct.IsValid() {
		fail(c.hostConstruct, "this directive cannot run inside a kernel")
	}
	for _, m := range c.variables {
		if g := w.globalOf(m.obj); g != nil && !g.onDevice && !w.initialisers[g] {
			w.initialisers[g] = true
			initial := new(summary)
			for _, value := range g.spec.Values {
				ast.Inspect(value, func(n ast.Node) bool { // Only the func values in an initialiser can run in the region.
					if e, ok := n.(ast.Expr); ok && is[*types.Signature](g.file.typeOf(e)) {
						g.file.summarise(e, initial, nil)
						return false
					}
					_, isCall := n.(*ast.CallExpr)
					return !isCall
				})
			}
			initial.funcValues = append(initial.funcValues, initial.calls...)
			if w.usesThread(initial) {
				fail(m.expr.Pos(), "%s %s, so a region cannot call it through a func value", m.obj.Name(), why)
			}
			initial.calls = nil
			w.follow(initial, append(slices.Clone(chain), m.obj.Name()))
		}
	}
	for _, m := range c.interfaceMethods {
		for _, fn := range w.threadUsers {
			if recv := fn.obj.Signature().Recv(); recv != nil && fn.obj.Name() == m.obj.Name() && hasMethodsOf(recv.Type(), m.obj) &&
				mayBeSameFunc(fn.obj.Type(), m.obj.Type()) {
				fail(m.expr.Pos(), "%s %s, so a region cannot call it through an interface", fn.obj.FullName(), why)
			}
		}
	}
	for _, m := range c.callbacks {
		if fn := w.functionOf(m.obj); fn != nil && fn.needsThread {
			fail(m.expr.Pos(), "%s %s, so a region cannot call it through an interface", fn.obj.FullName(), why)
		}
	}
	for _, m := range c.funcValues {
		if fn := w.functionOf(m.obj); queryOf(m.obj) != "" || fn != nil && fn.needsThread {
			fail(m.expr.Pos(), "%s %s, so a region cannot call it through a func value", m.obj.Name(), why)
		} else if fn != nil {
			w.follow(fn.summary, append(slices.Clone(chain), m.obj.Name()))
		}
	}
	for _, m := range c.calls {
		if fn := w.functionOf(m.obj); fn != nil {
			if pos := w.findWorksharing(fn.summary, map[*summary]bool{}); m.exclusive && pos.IsValid() {
				fail(m.expr.Pos(), "%s reaches the directive at %s, which every thread of the team must, from where only some threads call it", m.obj.Name(), w.shortPosition(pos))
			}
			w.makeClone(fn)
			fn.isUnderContext = fn.isUnderContext || w.region.hasContext()
			w.follow(fn.summary, append(slices.Clone(chain), m.obj.Name()))
		}
	}
}

// hasMethodsOf reports whether t may implement the interface of a method. It goes by
// names, which holds for generic types and across the variants of a package too.
func hasMethodsOf(t types.Type, method *types.Func) bool {
	iface, ok := method.Signature().Recv().Type().Underlying().(*types.Interface)
	if !ok {
		return true
	}
	for m := range iface.Methods() {
		if found, _, _ := types.LookupFieldOrMethod(t, true, m.Pkg(), m.Name()); found == nil {
			return false
		}
	}
	return true
}

// checkFuncValues checks the func variables that a host region captures. A
// function that needs the calling thread would not get it through a func value.
// Which function a variable holds is not known, so any func value with the same
// signature counts.
func (f *file) checkFuncValues(r *region) {
	for n := range ast.Preorder(r.stmt) {
		id, _ := n.(*ast.Ident)
		v, ok := f.Info.Uses[id].(*types.Var)
		if !ok || r.contains(v.Pos()) || v.Kind() == types.PackageVar || !is[*types.Signature](v.Type()) {
			continue
		}
		for _, value := range f.allFuncValues() {
			if !value.inRegion && types.Identical(value.signature, v.Type().Underlying()) && f.isOrphaned(value.summary, map[*summary]bool{}) {
				f.errorf(id.Pos(), "%s may be the function at %s, which uses a team or thread query or a directive, so a region cannot call it through a func value",
					id.Name, f.shortPosition(value.pos))
				break
			}
		}
	}
}

// isOrphaned reports whether c, or what it calls, needs the thread of its caller.
func (t *translator) isOrphaned(c *summary, seen map[*summary]bool) bool {
	seen[c] = true
	return c.orphaned || slices.ContainsFunc(c.calls, func(m reference[*types.Func]) bool {
		fn := t.functionOf(m.obj)
		return fn != nil && fn.needsThread && !m.inOutlined && !seen[fn.summary] && t.isOrphaned(fn.summary, seen)
	})
}

// findWorksharing returns the position of an orphaned for, single or barrier
// directive in c or its callees, or token.NoPos.
func (t *translator) findWorksharing(c *summary, seen map[*summary]bool) token.Pos {
	pos := c.worksharing
	seen[c] = true
	for _, m := range c.calls {
		if fn := t.functionOf(m.obj); !pos.IsValid() && fn != nil && fn.needsThread && !m.inOutlined && !seen[fn.summary] {
			pos = t.findWorksharing(fn.summary, seen)
		}
	}
	return pos
}
