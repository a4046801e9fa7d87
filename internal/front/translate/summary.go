package translate

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A summary lists what a function, region or initialiser refers to. It leaves
// out the kernels inside that code, which are summarised separately. Summaries
// are the nodes of the call graph.
type summary struct {
	calls            []reference[*types.Func]
	funcValues       []reference[*types.Func] // functions that are named and not called
	interfaceMethods []reference[*types.Func] // methods of interfaces
	callbacks        []reference[*types.Func] // methods that a callee without source may call back
	valueCalls       []types.Type             // the types of the func values that are called
	variables        []reference[*types.Var]  // package variables
	usesThread       bool                     // the code has a query or a directive that needs a thread
	orphaned         bool                     // one of those lies outside the code's own parallel regions
	worksharing      token.Pos                // an orphaned directive that all threads of a team must reach
	hostConstruct    token.Pos                // a construct that only the host can run

	// These fields hold the current context while the summary is being built.
	outlinedDepth int  // the number of enclosing outlined regions
	exclusive     bool // copied into each reference
}

// A reference is one place where summarised code names a function or variable.
type reference[T types.Object] struct {
	obj        T
	expr       ast.Expr
	inOutlined bool // it lies in one of the code's own outlined regions
	exclusive  bool // it lies in an exclusive construct, which only some threads of a team may run
}

// threaded is the set of constructs that need to know the thread that
// encounters them.
const threaded = directive.Distribute | directive.Parallel | directive.For | directive.Single | directive.Masked | directive.Barrier

// summarise adds what root refers to to c. If root is a region's statement, it
// is also passed as governed, so that the region is not entered a second time.
func (f *file) summarise(root ast.Node, c *summary, governed ast.Stmt) {
	called := map[*ast.Ident]bool{}
	ast.Inspect(root, func(n ast.Node) bool {
		if s, ok := n.(ast.Stmt); ok && f.governing[s] != nil && s != governed {
			f.summariseRegion(f.governing[s], c)
			return false
		}
		switch n := n.(type) {
		case *ast.BlockStmt:
			for _, r := range f.standAlone[n] {
				f.summariseRegion(r, c)
			}
		case *ast.CallExpr:
			if f.Info.Types[n].Value != nil { // A constant, such as len of an array, uses no variable.
				return false
			}
			if _, ok := f.callee(n).(*types.Func); ok {
				called[calleeName(n)] = true
				c.callbacks = append(c.callbacks, f.callbackMethods(n)...)
			} else if tv := f.Info.Types[n.Fun]; tv.IsValue() && is[*types.Signature](tv.Type) {
				c.valueCalls = append(c.valueCalls, tv.Type)
			}
		case *ast.SelectorExpr:
			if k, ok := f.keyOf(n); ok && k.path == "" {
				c.variables = append(c.variables, reference[*types.Var]{k.variable, n, c.outlinedDepth > 0, c.exclusive})
				return false
			}
		case *ast.Ident:
			switch obj := f.Info.Uses[n].(type) {
			case *types.Var:
				if obj.Kind() == types.PackageVar {
					c.variables = append(c.variables, reference[*types.Var]{obj, n, c.outlinedDepth > 0, c.exclusive})
				}
			case *types.Func:
				m := reference[*types.Func]{obj, n, c.outlinedDepth > 0, c.exclusive}
				switch recv := obj.Signature().Recv(); {
				case recv != nil && types.IsInterface(recv.Type()):
					c.interfaceMethods = append(c.interfaceMethods, m)
				case !called[n]:
					c.funcValues = append(c.funcValues, m)
				case queryOf(obj) != "":
					c.usesThread = true
					c.orphaned = c.orphaned || c.outlinedDepth == 0
				default:
					c.calls = append(c.calls, m)
				}
			}
		}
		return true
	})
}

// callbackMethods returns the methods that a function without source may call
// on the arguments that it receives as interfaces. They are the interface's own
// methods, and those that package fmt looks for.
func (f *file) callbackMethods(call *ast.CallExpr) (list []reference[*types.Func]) {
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
				list = append(list, reference[*types.Func]{obj: m, expr: arg})
			}
		}
	}
	return list
}

func (f *file) summariseRegion(r *region, c *summary) {
	if (r.effective.Has(directive.Target|directive.Teams|dataConstructs) || r.launchClause() != nil) && !c.hostConstruct.IsValid() {
		c.hostConstruct = r.Pos
	}
	if r.effective.Has(directive.Target) {
		return
	}
	c.usesThread = c.usesThread || r.effective.Has(threaded) && !r.effective.Has(directive.Teams)
	if r.effective.Has(outlined) {
		c.outlinedDepth++
		defer func() { c.outlinedDepth-- }()
	}
	c.orphaned = c.orphaned || r.effective.Has(threaded) && c.outlinedDepth == 0
	if r.effective.Has(directive.For|directive.Single|directive.Barrier) && c.outlinedDepth == 0 && !c.worksharing.IsValid() {
		c.worksharing = r.Pos
	}
	for _, clause := range r.Clauses {
		if clause.Value != nil {
			f.summarise(clause.Value.Node, c, nil)
		}
	}
	f.summariseBody(r, c)
}

func (f *file) summariseBody(r *region, c *summary) {
	outer := c.exclusive
	defer func() { c.exclusive = outer }()
	c.exclusive = r.effective.Has(exclusive) || outer && !r.effective.Has(outlined)
	if r.inner != nil {
		f.summariseRegion(r.inner, c)
	} else if r.stmt != nil {
		f.summarise(r.stmt, c, r.stmt)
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
