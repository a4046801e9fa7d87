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

// Go has no goroutine identity, so a function cannot find out which OpenMP
// thread is calling it. A function that needs to know gets a clone with the
// thread as its first parameter. Regions and other clones call the clone, and
// ordinary host code still calls the original.

// A function is a declared function whose source is known.
type function struct {
	effects.Func
	file *file
	obj  *types.Func

	summary        *summary
	needsThread    bool   // the function or one of its callees uses the calling thread
	isUnderContext bool   // a region with ompx_context calls it
	clone          string // the name of the clone, or "" if there is none
	cloneIsMethod  bool   // the clone of a method is a method too; see method.go
}

func (t *translator) functionOf(obj *types.Func) *function { return t.functions[t.idOf(obj.Origin())] }

// Func implements [effects.Program].
func (t *translator) Func(obj *types.Func) *effects.Func {
	if fn := t.functionOf(obj); fn != nil {
		return &fn.Func
	}
	return nil
}

// IsStandard implements [effects.Program]. A package outside the standard
// library is among the program's, or has a dot in the first element of its path.
func (t *translator) IsStandard(p *types.Package) bool {
	first, _, _ := strings.Cut(p.Path(), "/")
	return !strings.Contains(first, ".") && !slices.ContainsFunc(t.Packages, func(own *Package) bool { return own.Types.Path() == p.Path() })
}

func (f *file) callee(call *ast.CallExpr) types.Object { return typeutil.Callee(f.Info, call) }

// queryOf returns the target.Thread method call that replaces a call of obj, if
// obj is a query of package target such as ThreadNum. Otherwise it returns "".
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

// planClones summarises every function, propagates needsThread up the call
// graph, and then walks the call graph from each outlined region to make clones
// and report what the region cannot call.
func (t *translator) planClones() {
	functions := t.sortedFunctions()
	callers := map[*function][]*function{}
	var threadUsers []*function
	for _, fn := range functions {
		t.current = fn.Decl.Pos()
		fn.summary = new(summary)
		fn.file.summarise(fn.Decl.Body, fn.summary, nil)
		for _, call := range fn.summary.calls {
			callers[t.functionOf(call.obj)] = append(callers[t.functionOf(call.obj)], fn)
		}
		fn.needsThread = t.usesThread(fn.summary)
		if fn.needsThread {
			threadUsers = append(threadUsers, fn)
		}
	}
	for i := 0; i < len(threadUsers); i++ {
		for _, caller := range callers[threadUsers[i]] {
			if !caller.needsThread {
				caller.needsThread = true
				threadUsers = append(threadUsers, caller)
			}
		}
	}
	for _, f := range t.files {
		for _, r := range f.regions {
			t.current = r.Pos
			if r.effective.Has(outlined) && (r.effective.Has(directive.Target) || r.enclosing(outlined) == nil) {
				c := new(summary)
				if launchRegion := f.launchRegion(r); r.effective.Has(directive.Target) {
					f.summariseBody(launchRegion, c)
				} else {
					f.summariseBody(r, c)
					f.checkFuncValues(r)
				}
				walk := &callWalk{translator: t, region: r, threadUsers: threadUsers, seen: map[*summary]bool{}, initialisers: map[*global]bool{}}
				walk.follow(c, nil)
			}
		}
	}
	// A kernel in another package may call an exported function after this
	// package's code was generated, so those functions get their clones in
	// advance.
	for _, fn := range functions {
		if fn.obj.Exported() && fn.obj.Pkg().Name() != "main" && !fn.file.isTest() && !fn.summary.hostConstruct.IsValid() {
			t.makeClone(fn)
		}
	}
}

func (t *translator) sortedFunctions() []*function {
	return slices.SortedFunc(maps.Values(t.functions), func(a, b *function) int {
		return cmp.Or(cmp.Compare(a.file.name, b.file.name), cmp.Compare(a.Decl.Pos(), b.Decl.Pos()))
	})
}

// listClones hands each clone to the file that declares it.
func (t *translator) listClones() {
	for _, fn := range t.sortedFunctions() {
		if fn.clone != "" {
			fn.file.clones = append(fn.file.clones, fn)
		}
	}
	t.planMethodClones()
}

// usesThread reports whether the summarised code needs the calling thread, not
// counting its callees. Finding the device's copy of a declare target variable
// needs the thread too.
func (t *translator) usesThread(c *summary) bool {
	return c.usesThread || slices.ContainsFunc(c.variables, func(m reference[*types.Var]) bool { return t.OnDevice(m.obj) })
}

// makeClone gives fn a clone if it needs one, and does the same for its
// callees.
func (t *translator) makeClone(fn *function) {
	if fn == nil || !fn.needsThread || fn.clone != "" {
		return
	}
	fn.nameClone()
	for _, call := range fn.summary.calls {
		t.makeClone(t.functionOf(call.obj))
	}
}

// callsClone reports whether a region or clone in f calls the clone of fn, which
// may be nil. A clone that only locates variables may be missing from the code
// that was generated for another package.
func (f *file) callsClone(fn *function) bool {
	return fn != nil && fn.clone != "" && (fn.needsThread || fn.file.canRewrite(f))
}

func (t *translator) shortPosition(pos token.Pos) string {
	p := t.Fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

// callClone makes a call go to the function's clone.
func (e *editor) callClone(call *ast.CallExpr, fn *function) {
	e.replacements = withReplacement(e.replacements, calleeName(call), fn.clone)
	// position is the index of the thread among the arguments.
	position := 0
	if selector, ok := effects.WithoutTypeArgs(e.Info, call.Fun).(*ast.SelectorExpr); ok && e.Info.Types[selector.X].IsType() { // In T.M(x), the receiver comes first.
		position = 1
	}
	switch {
	case e.spreadsResults(call): // No argument can be added to f(g()), so a literal returns the thread with g's results.
		names, results := e.resultsOf(call)
		e.insert(call.Args[0].Pos(), fmt.Sprintf("func() (%s) { %s := ",
			strings.Join(slices.Insert(results, position, "*"+e.api("Thread")), ", "), strings.Join(names, ", ")))
		e.insert(call.Args[0].End(), "; return "+strings.Join(slices.Insert(names, position, e.thread), ", ")+" }()")
	case position == 1:
		e.insert(call.Args[0].End(), ", "+e.thread)
	default:
		e.insert(call.Lparen+1, e.thread+", ")
	}
}

// resultsOf returns a variable's name and the code for the type of each result
// of g, for a call f(g()).
func (f *file) resultsOf(call *ast.CallExpr) (names, results []string) {
	for i, v := range slices.Collect(f.typeOf(call.Args[0]).(*types.Tuple).Variables()) {
		names = append(names, f.local(fmt.Sprint("result", i)))
		results = append(results, f.spell(v.Type(), call.Pos()))
	}
	return names, results
}

// cloneText returns the declaration of fn's clone.
func (f *file) cloneText(fn *function) string {
	f.warnOfClonedTypes(fn)
	decl := fn.Decl
	e := editor{file: f, scope: scope{thread: f.local("thread")}}
	if fn.clonedAsFunction() {
		e.declareAsFunction(fn)
	} else {
		e.replace(decl.Name, fn.clone)
		e.nameBlankParameters(decl)
		e.insert(decl.Type.Params.Opening+1, fmt.Sprintf("%s *%s, ", e.thread, f.api("Thread")))
	}
	for _, param := range decl.Type.Params.List {
		if len(param.Names) == 0 {
			e.insert(param.Pos(), "_ ")
		}
	}
	lookUps := ""
	for _, m := range fn.summary.variables {
		if k := (key{variable: m.obj}); (f.OnDevice(m.obj) || f.isLocated(m.obj)) && e.bound[k].text == "" {
			var lookUp string
			lookUp, e.scope = f.bindGlobal(m.expr, k, e.scope)
			lookUps += f.atLine(m.expr.Pos()) + strings.TrimSuffix(lookUp, "\n")
		}
	}
	if lookUps != "" && f.frames[decl.Body] == nil {
		lookUps += f.resume(decl.Body.Lbrace + 1)
	}
	e.insert(decl.Body.Lbrace+1, lookUps)
	e.function(decl.Body)
	return fmt.Sprintf("// %s is %s for the threads of a region to call.\n//%s%s", fn.clone, decl.Name.Name, f.atLine(decl.Pos()), e.apply(decl.Pos(), decl.End()))
}
