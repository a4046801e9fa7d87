package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// Go has no goroutine identity, so a function cannot find out which thread is calling
// it. One that needs to know gets a clone with the thread as its first parameter, and
// regions and other clones call that. The original stays, for the host.

// A function is a declared function whose source is known.
type function struct {
	effects.Func
	file *file
	obj  *types.Func

	code        *code
	needsThread bool
	clone       string // its name, if it has one
}

func (t *translator) functionOf(obj *types.Func) *function { return t.functions[t.idOf(obj.Origin())] }

// Func implements [effects.World].
func (t *translator) Func(obj *types.Func) *effects.Func {
	if fn := t.functionOf(obj); fn != nil {
		return &fn.Func
	}
	return nil
}

func (f *file) callee(call *ast.CallExpr) types.Object { return typeutil.Callee(f.Info, call) }

// queryOf returns the call on a thread that answers a query of package target, or "".
func queryOf(obj *types.Func) string {
	if obj.Pkg() == nil || obj.Pkg().Path() != targetPath || obj.Signature().Recv() != nil {
		return ""
	}
	switch name := obj.Name(); name {
	case "TeamNum", "NumTeams", "ThreadNum", "NumThreads":
		return name + "()"
	case "TeamThreadLimit":
		return "ThreadLimit()"
	case "IsInitialDevice":
		return "Device().IsHost()"
	case "DeviceNum":
		return "Device().Num()"
	}
	return ""
}

// planClones finds the functions that need a clone, and checks what regions reach.
func (t *translator) planClones() {
	functions := slices.Collect(maps.Values(t.functions))
	slices.SortFunc(functions, func(a, b *function) int {
		return cmp.Or(cmp.Compare(a.file.name, b.file.name), cmp.Compare(a.Decl.Pos(), b.Decl.Pos()))
	})
	callers := map[*function][]*function{}
	var needy []*function
	for _, fn := range functions {
		fn.code = new(code)
		fn.file.survey(fn.Decl.Body, fn.code, nil)
		for _, call := range fn.code.calls {
			callers[t.functionOf(call.obj)] = append(callers[t.functionOf(call.obj)], fn)
		}
		fn.needsThread = t.asks(fn.code)
		if fn.needsThread {
			needy = append(needy, fn)
		}
	}
	for i := 0; i < len(needy); i++ {
		for _, caller := range callers[needy[i]] {
			if !caller.needsThread {
				caller.needsThread, needy = true, append(needy, caller)
			}
		}
	}
	for _, f := range t.files {
		for _, r := range f.regions {
			if r.acts.Has(outlined) && (r.acts.Has(directive.Target) || r.enclosing(outlined) == nil) {
				c := new(code)
				r.calleesUse = map[objectID]token.Pos{}
				if head := f.head(r); r.acts.Has(directive.Target) {
					f.surveyBody(head, c)
				} else {
					f.surveyBody(r, c)
					f.checkFuncValues(r)
				}
				(&reach{translator: t, region: r, needy: needy, seen: map[*code]bool{}, initialisers: map[*global]bool{}}).follow(c, nil)
			}
		}
	}
	// Another package's kernel may call a library's function after this one was generated.
	for _, fn := range functions {
		if fn.obj.Exported() && fn.obj.Pkg().Name() != "main" && !fn.file.isTest() && !fn.code.launches.IsValid() {
			t.makeClone(fn)
		}
	}
	for _, fn := range functions {
		if fn.clone != "" {
			fn.file.clones = append(fn.file.clones, fn)
		}
	}
}

func (t *translator) asks(c *code) bool {
	return c.asks || slices.ContainsFunc(c.variables, func(m mention[*types.Var]) bool { return t.OnDevice(m.obj) })
}

func (t *translator) makeClone(fn *function) {
	if fn == nil || !fn.needsThread || fn.clone != "" {
		return
	}
	prefix := "omp_"
	if fn.obj.Exported() {
		prefix = "Omp_"
	}
	fn.clone = fn.file.local(prefix + fn.obj.Name())
	for _, call := range fn.code.calls {
		t.makeClone(t.functionOf(call.obj))
	}
}

func (t *translator) shortPosition(pos token.Pos) string {
	p := t.Fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

// callClone makes a call go to the function's clone.
func (e *editor) callClone(call *ast.CallExpr, fn *function) {
	e.instead = with(e.instead, calleeName(call), fn.clone)
	position := 0                                                                                           // of the thread among the arguments
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && e.Info.Types[selector.X].IsType() { // T.M(x)
		position = 1
	}
	switch {
	case len(call.Args) == 1 && is[*types.Tuple](e.typeOf(call.Args[0])): // f(g()) has no room for another.
		var names, results []string
		for i, v := range slices.Collect(e.typeOf(call.Args[0]).(*types.Tuple).Variables()) {
			names, results = append(names, e.local(fmt.Sprint("result", i))), append(results, e.spell(v.Type(), call.Pos()))
		}
		e.insert(call.Args[0].Pos(), fmt.Sprintf("func() (%s) { %s := ",
			strings.Join(slices.Insert(results, position, "*"+e.api("Thread")), ", "), strings.Join(names, ", ")))
		e.insert(call.Args[0].End(), "; return "+strings.Join(slices.Insert(names, position, e.thread), ", ")+" }()")
	case position == 1:
		e.insert(call.Args[0].End(), ", "+e.thread)
	default:
		e.insert(call.Lparen+1, e.thread+", ")
	}
}

func (f *file) cloneText(fn *function) string {
	decl := fn.Decl
	e := editor{file: f, scope: scope{thread: f.local("thread")}}
	e.replace(decl.Name, fn.clone)
	e.nameBlankParameters(decl)
	e.insert(decl.Type.Params.Opening+1, fmt.Sprintf("%s *%s, ", e.thread, f.api("Thread")))
	for _, param := range decl.Type.Params.List {
		if len(param.Names) == 0 {
			e.insert(param.Pos(), "_ ")
		}
	}
	lookUps := ""
	for _, m := range fn.code.variables {
		if k := (key{variable: m.obj}); f.OnDevice(m.obj) && e.bound[k].text == "" {
			var lookUp string
			lookUp, e.scope = f.bindGlobal(m.expr, k, e.scope)
			lookUps += f.at(m.expr.Pos()) + strings.TrimSuffix(lookUp, "\n")
		}
	}
	if lookUps != "" && f.frames[decl.Body] == nil {
		lookUps += f.resume(decl.Body.Lbrace + 1)
	}
	e.insert(decl.Body.Lbrace+1, lookUps)
	e.function(decl.Body)
	return fmt.Sprintf("// %s is %s for the threads of a region to call.\n//%s%s", fn.clone, decl.Name.Name, f.at(decl.Pos()), e.apply(decl.Pos(), decl.End()))
}
