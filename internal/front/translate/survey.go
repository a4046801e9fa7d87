package translate

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// code is what a function, region or initialiser refers to, outside its own kernels.
type code struct {
	calls     []mention[*types.Func]
	values    []mention[*types.Func] // functions that are named and not called
	dynamic   []mention[*types.Func] // methods of interfaces
	handedOut []mention[*types.Func] // methods that a callee without source may call back
	variables []mention[*types.Var]  // of packages
	asks      bool                   // it needs its thread itself
	orphaned  bool                   // it does so outside its own parallel regions
	inside    int                    // how many of those the survey is in
	exclusive bool                   // as for a mention
	shares    token.Pos              // an orphaned directive that all threads of a team must reach
	launches  token.Pos              // a construct that only the host can run
}

type mention[T types.Object] struct {
	obj       T
	expr      ast.Expr
	inside    bool // a parallel region of the code
	exclusive bool // in a construct that not all threads of a team run alike
}

// threaded are the constructs that work with the thread that meets them.
const threaded = directive.Distribute | directive.Parallel | directive.For | directive.Single | directive.Barrier

func (f *file) survey(root ast.Node, c *code, governed ast.Stmt) {
	called := map[*ast.Ident]bool{}
	ast.Inspect(root, func(n ast.Node) bool {
		if s, ok := n.(ast.Stmt); ok && f.governing[s] != nil && s != governed {
			f.surveyRegion(f.governing[s], c)
			return false
		}
		switch n := n.(type) {
		case *ast.BlockStmt:
			for _, r := range f.standAlone[n] {
				f.surveyRegion(r, c)
			}
		case *ast.CallExpr:
			if _, ok := f.callee(n).(*types.Func); ok {
				called[calleeName(n)] = true
				c.handedOut = append(c.handedOut, f.methodsHandedOut(n)...)
			}
		case *ast.SelectorExpr:
			if k, ok := f.keyOf(n); ok && k.path == "" {
				c.variables = append(c.variables, mention[*types.Var]{k.variable, n, c.inside > 0, c.exclusive})
				return false
			}
		case *ast.Ident:
			switch obj := f.Info.Uses[n].(type) {
			case *types.Var:
				if obj.Kind() == types.PackageVar {
					c.variables = append(c.variables, mention[*types.Var]{obj, n, c.inside > 0, c.exclusive})
				}
			case *types.Func:
				m := mention[*types.Func]{obj, n, c.inside > 0, c.exclusive}
				switch recv := obj.Signature().Recv(); {
				case recv != nil && types.IsInterface(recv.Type()):
					c.dynamic = append(c.dynamic, m)
				case !called[n]:
					c.values = append(c.values, m)
				case queryOf(obj) != "":
					c.asks, c.orphaned = true, c.orphaned || c.inside == 0
				default:
					c.calls = append(c.calls, m)
				}
			}
		}
		return true
	})
}

// methodsHandedOut returns the methods that a call gives to the standard library in
// interfaces. To any, it gives those that package fmt looks for.
func (f *file) methodsHandedOut(call *ast.CallExpr) (list []mention[*types.Func]) {
	sig, ok := f.typeOf(call.Fun).(*types.Signature)
	if !ok || sig.Params().Len() == 0 || f.functionOf(f.callee(call).(*types.Func)) != nil {
		return nil
	}
	for i, arg := range call.Args {
		param := sig.Params().At(min(i, sig.Params().Len()-1)).Type()
		if sig.Variadic() && i >= sig.Params().Len()-1 && isSlice(param) {
			param = elementOf(param)
		}
		iface, ok := param.Underlying().(*types.Interface)
		if !ok {
			continue
		}
		names := []string{"String", "Error", "Format"}
		for m := range iface.Methods() {
			names = append(names, m.Name())
		}
		for _, name := range names {
			found, _, _ := types.LookupFieldOrMethod(f.typeOf(arg), false, f.Types, name)
			if m, ok := found.(*types.Func); ok {
				list = append(list, mention[*types.Func]{obj: m, expr: arg})
			}
		}
	}
	return list
}

func (f *file) surveyRegion(r *region, c *code) {
	if r.acts.Has(directive.Target|directive.Teams|dataConstructs) && !c.launches.IsValid() {
		c.launches = r.Pos
	}
	if r.acts.Has(directive.Target) {
		return
	}
	c.asks = c.asks || r.acts.Has(threaded) && !r.acts.Has(directive.Teams)
	if r.acts.Has(outlined) {
		c.inside++
		defer func() { c.inside-- }()
	}
	c.orphaned = c.orphaned || r.acts.Has(threaded) && c.inside == 0
	if r.acts.Has(directive.For|directive.Single|directive.Barrier) && c.inside == 0 && !c.shares.IsValid() {
		c.shares = r.Pos
	}
	for _, clause := range r.Clauses {
		if clause.Value != nil {
			f.survey(clause.Value.Node, c, nil)
		}
	}
	f.surveyBody(r, c)
}

func (f *file) surveyBody(r *region, c *code) {
	outer := c.exclusive
	defer func() { c.exclusive = outer }()
	c.exclusive = r.acts.Has(exclusive) || outer && !r.acts.Has(outlined)
	if r.inner != nil {
		f.surveyRegion(r.inner, c)
	} else if r.stmt != nil {
		f.survey(r.stmt, c, r.stmt)
	}
}

// calleeName returns the identifier that names the function of a call, or nil.
func calleeName(call *ast.CallExpr) *ast.Ident {
	for e := call.Fun; ; {
		switch x := ast.Unparen(e).(type) {
		case *ast.IndexExpr:
			e = x.X
		case *ast.IndexListExpr:
			e = x.X
		case *ast.SelectorExpr:
			return x.Sel
		default:
			id, _ := x.(*ast.Ident)
			return id
		}
	}
}
