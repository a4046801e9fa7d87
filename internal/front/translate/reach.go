package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A reach is a walk through all that one region may call.
type reach struct {
	*translator
	region       *region
	needy        []*function
	seen         map[*code]bool
	initialisers map[*global]bool
}

// follow checks c, which the region reaches through the chain of functions.
func (w *reach) follow(c *code, chain []string) {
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
	onDevice := w.region.acts.Has(directive.Target)
	if onDevice && len(chain) > 0 && c.launches.IsValid() {
		fail(c.launches, "this directive cannot run inside a kernel")
	}
	for _, m := range c.variables {
		g := w.globalOf(m.obj)
		if g != nil && !g.onDevice && len(chain) > 0 {
			w.region.calleesUse[w.idOf(m.obj)] = m.expr.Pos()
		}
		switch {
		case g == nil || g.onDevice:
		case g.changed.IsValid() && onDevice && len(chain) > 0:
			fail(m.expr.Pos(), "the package variable %s is changed at %s, so a kernel's callee can use it only if it is declare target", m.obj.Name(), w.shortPosition(g.changed))
		case !w.initialisers[g]:
			w.initialisers[g] = true
			initial := new(code)
			for _, value := range g.spec.Values {
				ast.Inspect(value, func(n ast.Node) bool { // Only its functions can run later.
					if e, ok := n.(ast.Expr); ok && is[*types.Signature](g.file.typeOf(e)) {
						g.file.survey(e, initial, nil)
						return false
					}
					_, isCall := n.(*ast.CallExpr)
					return !isCall
				})
			}
			initial.values = append(initial.values, initial.calls...)
			if w.asks(initial) {
				fail(m.expr.Pos(), "%s %s, so a region cannot call it through a func value", m.obj.Name(), why)
			}
			initial.calls = nil
			w.follow(initial, append(slices.Clone(chain), m.obj.Name()))
		}
	}
	for _, m := range c.dynamic {
		for _, fn := range w.needy {
			if recv := fn.obj.Signature().Recv(); recv != nil && fn.obj.Name() == m.obj.Name() && hasMethodsOf(recv.Type(), m.obj) {
				fail(m.expr.Pos(), "%s %s, so a region cannot call it through an interface", fn.obj.FullName(), why)
			}
		}
	}
	for _, m := range c.handedOut {
		if fn := w.functionOf(m.obj); fn != nil && fn.needsThread {
			fail(m.expr.Pos(), "%s %s, so a region cannot call it through an interface", fn.obj.FullName(), why)
		}
	}
	for _, m := range c.values {
		if fn := w.functionOf(m.obj); queryOf(m.obj) != "" || fn != nil && fn.needsThread {
			fail(m.expr.Pos(), "%s %s, so a region cannot call it through a func value", m.obj.Name(), why)
		} else if fn != nil {
			w.follow(fn.code, append(slices.Clone(chain), m.obj.Name()))
		}
	}
	for _, m := range c.calls {
		if fn := w.functionOf(m.obj); fn != nil {
			if pos := w.sharesWork(fn.code, map[*code]bool{}); m.exclusive && pos.IsValid() {
				fail(m.expr.Pos(), "%s reaches the directive at %s, which every thread of the team must, from where only some threads call it", m.obj.Name(), w.shortPosition(pos))
			}
			w.makeClone(fn)
			w.follow(fn.code, append(slices.Clone(chain), m.obj.Name()))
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

// checkFuncValues checks the func values that a region on the host takes from outside.
// One that needs its thread would not be given it. Which function a value holds is not
// known, so any with its signature may be it.
func (f *file) checkFuncValues(r *region) {
	for n := range ast.Preorder(r.stmt) {
		id, _ := n.(*ast.Ident)
		v, ok := f.Info.Uses[id].(*types.Var)
		if !ok || r.contains(v.Pos()) || v.Kind() == types.PackageVar || !is[*types.Signature](v.Type()) {
			continue
		}
		for _, value := range f.threadlessValues() {
			if types.Identical(value.signature, v.Type().Underlying()) {
				f.errorf(id.Pos(), "%s may be the function at %s, which uses a team or thread query or a directive, so a region cannot call it through a func value",
					id.Name, f.shortPosition(value.pos))
				break
			}
		}
	}
}

type funcValue struct {
	pos       token.Pos
	signature types.Type
}

// threadlessValues returns the func values, made outside any region, that need a thread.
func (t *translator) threadlessValues() []funcValue {
	if t.threadless != nil {
		return t.threadless
	}
	t.threadless = []funcValue{}
	for _, f := range t.files {
		called := map[*ast.Ident]bool{}
		ast.Inspect(f.syntax, func(n ast.Node) bool {
			if n == nil || slices.ContainsFunc(f.regions, func(r *region) bool { return r.acts.Has(outlined) && r.contains(n.Pos()) }) {
				return false
			}
			c := new(code)
			switch n := n.(type) {
			case *ast.CallExpr:
				called[calleeName(n)] = true
			case *ast.FuncLit:
				f.survey(n.Body, c, nil)
			case *ast.Ident:
				if fn, ok := f.Info.Uses[n].(*types.Func); ok && !called[n] {
					c.calls, c.orphaned = []mention[*types.Func]{{obj: fn}}, queryOf(fn) != ""
				}
			}
			if t.isOrphaned(c, map[*code]bool{}) {
				t.threadless = append(t.threadless, funcValue{n.Pos(), f.typeOf(n.(ast.Expr))})
			}
			return true
		})
	}
	return t.threadless
}

// isOrphaned reports whether c, or what it calls, needs the thread of its caller.
func (t *translator) isOrphaned(c *code, seen map[*code]bool) bool {
	seen[c] = true
	return c.orphaned || slices.ContainsFunc(c.calls, func(m mention[*types.Func]) bool {
		fn := t.functionOf(m.obj)
		return fn != nil && fn.needsThread && !m.inside && !seen[fn.code] && t.isOrphaned(fn.code, seen)
	})
}

// sharesWork returns an orphaned for, single or barrier directive that c reaches.
func (t *translator) sharesWork(c *code, seen map[*code]bool) token.Pos {
	pos := c.shares
	seen[c] = true
	for _, m := range c.calls {
		if fn := t.functionOf(m.obj); !pos.IsValid() && fn != nil && fn.needsThread && !m.inside && !seen[fn.code] {
			pos = t.sharesWork(fn.code, seen)
		}
	}
	return pos
}

// checkSharedGlobals reports the package variables that a kernel changes by way of what
// they refer to, while its callees use the host's.
func (f *file) checkSharedGlobals(r *region, written []effects.GlobalWrite) {
	const format = "the kernel at %s changes what the package variable %s refers to, so a callee can use it only if it is declare target"
	for _, c := range r.captures {
		if pos, used := r.calleesUse[f.idOf(c.variable)]; used && c.root != nil && c.root.Writes() && !f.globalOf(c.variable).changed.IsValid() {
			f.errorf(pos, format, f.shortPosition(r.Pos), c.variable.Name())
		}
	}
	for _, w := range written {
		if g := f.globalOf(w.Var); g != nil && !g.changed.IsValid() { // The others have been reported.
			f.errorf(w.Pos, format, f.shortPosition(r.Pos), w.Var.Name())
		}
	}
}
