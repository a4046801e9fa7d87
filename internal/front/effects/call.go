package effects

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// A closure is a function as a value: a literal, the body of a loop over a function,
// or a declared function.
type closure struct {
	frame    *frame
	params   [][]*location
	results  []*location
	declared *types.Func
}

type callKey struct {
	at   ast.Node
	decl *ast.FuncDecl
}

// maxFrames bounds the work on a program whose call chains multiply. Beyond it a
// function has one frame for all its callers, which is less precise but still safe.
const maxFrames = 2000

// signature returns the variables of a function's parameters and results.
func (f *frame) signature(t *ast.FuncType) (params [][]*location, results []*location) {
	each := func(list *ast.FieldList, add func(*location)) {
		for i := 0; list != nil && i < len(list.List); i++ {
			field := list.List[i]
			for _, name := range field.Names {
				add(f.variable(f.info.Defs[name]))
			}
			if len(field.Names) == 0 {
				add(f.site(field, 0))
			}
		}
	}
	each(t.Params, func(l *location) { params = append(params, []*location{l}) })
	each(t.Results, func(l *location) { results = append(results, l) })
	return params, results
}

func (f *frame) functionLiteral(e *ast.FuncLit) *closure {
	c := f.closures[e]
	if c == nil {
		c = &closure{frame: f}
		c.params, c.results = f.signature(e.Type)
		f.closures[e] = c
	}
	outer := f.results
	f.results = c.results
	f.statement(e.Body)
	f.results = outer
	return c
}

func (f *frame) functionValue(e ast.Expr) value {
	if sel, ok := e.(*ast.SelectorExpr); ok && f.info.Selections[sel] != nil {
		if f.info.Selections[sel].Kind() == types.MethodVal {
			f.escape(f.receiver(sel), true)
		}
		return value{{fn: &unknown}}
	}
	fn, ok := typeutil.Callee(f.info, &ast.CallExpr{Fun: e}).(*types.Func)
	if !ok {
		return nil
	}
	holder := f.site(e, 1)
	if len(holder.stored) == 0 {
		holder.stored = value{{fn: &closure{declared: fn}}}
	}
	return holder.stored
}

// unknown stands for a function value of which nothing is known.
var unknown closure

// receiver evaluates the receiver that x.M passes.
func (f *frame) receiver(e *ast.SelectorExpr) value {
	sel := f.info.Selections[e]
	places, t := f.descend(e.X, sel.Index()[:len(sel.Index())-1])
	for _, l := range places {
		f.checkReachable(l, e.Pos())
	}
	_, wantsPointer := Core(sel.Obj().(*types.Func).Signature().Recv().Type()).(*types.Pointer)
	switch _, isPointer := Core(t).(*types.Pointer); {
	case wantsPointer && !isPointer:
		return addresses(places)
	case isPointer && !wantsPointer:
		places = f.follow(f.load(places, e.Pos()))
	}
	return f.load(places, e.Pos())
}

// call returns the values of a call's results.
func (f *frame) call(e *ast.CallExpr) []value {
	if f.info.Types[e].Value != nil {
		return []value{nil}
	}
	if f.info.Types[e.Fun].IsType() {
		return []value{f.convert(e)}
	}
	callee := typeutil.Callee(f.info, e)
	if builtin, ok := callee.(*types.Builtin); ok {
		return []value{f.builtin(builtin.Name(), e)}
	}
	args := f.values(e.Args)
	if sig, ok := Core(f.info.TypeOf(e.Fun)).(*types.Signature); ok && sig.Variadic() && !e.Ellipsis.IsValid() {
		fixed, rest := min(sig.Params().Len()-1, len(args)), f.site(e, 1)
		f.add(&rest.stored, slices.Concat(args[fixed:]...))
		args = append(args[:fixed], addresses([]*location{rest}))
	}
	fn, ok := callee.(*types.Func)
	if !ok {
		return f.callValue(f.value(e.Fun), args, e)
	}
	if sel, ok := ast.Unparen(e.Fun).(*ast.SelectorExpr); ok && f.info.Selections[sel] != nil {
		if f.info.Selections[sel].Kind() != types.MethodVal {
			return f.callValue(f.value(e.Fun), args, e)
		}
		args = slices.Insert(args, 0, f.receiver(sel))
	}
	return f.callFunc(fn, args, e)
}

func (f *frame) callValue(callee value, args []value, at ast.Node) (results []value) {
	known := false
	for _, t := range f.expand(callee) {
		var some []value
		switch c := t.fn; {
		case c == nil:
			continue
		case c.declared != nil:
			some = f.callFunc(c.declared, args, at)
		case c.frame != nil:
			some = c.frame.pass(c.params, c.results, args, at)
		default:
			f.escape(slices.Concat(args...), true)
		}
		for known = true; len(results) < len(some); {
			results = append(results, nil)
		}
		for i, v := range some {
			results[i] = append(results[i], v...)
		}
	}
	if !known {
		f.escape(slices.Concat(args...), true)
	}
	return results
}

func (f *frame) pass(params [][]*location, results []*location, args []value, at ast.Node) (values []value) {
	for i := range min(len(params), len(args)) {
		f.store(params[i], args[i], at)
	}
	for _, l := range results {
		values = append(values, value{{at: l}})
	}
	return values
}

// callFunc calls a declared function. A receiver is the first of args.
func (f *frame) callFunc(fn *types.Func, args []value, at ast.Node) []value {
	source := f.world.Func(fn)
	if source == nil || source.Decl.Body == nil {
		return f.callOpaque(fn, args, at)
	}
	callee := f.frameFor(source, at)
	params, results := callee.signature(source.Decl.Type)
	if source.Decl.Recv != nil {
		receiver, _ := callee.signature(&ast.FuncType{Params: source.Decl.Recv})
		params = append(receiver, params...)
	}
	values := callee.pass(params, results, args, at)
	if callee.ran != f.round {
		callee.ran, callee.results = f.round, results
		callee.statement(source.Decl.Body)
	}
	return values
}

func (f *frame) frameFor(source *Func, at ast.Node) *frame {
	key := callKey{at, source.Decl}
	callee := f.callees[key]
	for outer := f; callee == nil && outer != nil; outer = outer.caller {
		if outer.decl == source.Decl {
			callee = outer
		}
	}
	if callee == nil && f.frames >= maxFrames {
		callee = f.shared[source.Decl]
	}
	if callee == nil {
		callee = f.newFrame(source.Info, source.Decl, f)
		f.shared[source.Decl] = callee
	}
	f.callees[key] = callee
	return callee
}

// callOpaque calls a function of the standard library, or a method of an interface.
func (f *frame) callOpaque(fn *types.Func, args []value, at ast.Node) []value {
	all, reads := slices.Concat(args...), onlyReads(fn)
	f.escape(all, !reads)
	if reads {
		result := f.site(at, 2) // It may be a copy of the elements, as from slices.Clone.
		f.add(&result.stored, f.load(f.follow(all), at.Pos()))
		return []value{addresses([]*location{result})}
	}
	if len(args) == 0 || fn.Pkg() == nil {
		return nil
	}
	for _, l := range f.follow(args[0]) {
		if !l.isHost() {
			continue
		}
		if s, ok := Core(l.typ).(*types.Struct); ok && fn.Signature().Recv() != nil && !types.IsInterface(fn.Signature().Recv().Type()) {
			for field := range s.Fields() {
				if what := HostOnly(field.Type()); what != "" {
					f.problem(at.Pos(), fmt.Sprintf("%s holds %s, which stays on the host, so a kernel cannot call its methods", l.name, what))
				}
			}
		} else if path := fn.Pkg().Path(); path == "sort" || path == "slices" {
			f.store([]*location{l}, nil, at)
		}
	}
	return nil
}

// onlyReads reports whether a function of the standard library is known to write
// through none of its arguments.
func onlyReads(fn *types.Func) bool {
	if fn.Pkg() == nil {
		return true // the method of error
	}
	name, isMethod := fn.Name(), fn.Signature().Recv() != nil
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
	switch fn.Pkg().Path() {
	case "math", "math/bits", "math/cmplx", "cmp", "unicode", "image/color":
		return true
	case "strings", "strconv", "log":
		return !isMethod && !starts("Append")
	case "fmt":
		return starts("Print", "Sprint", "Errorf")
	case "time":
		return !starts("Unmarshal", "Append", "GobDecode")
	case "unicode/utf8":
		return !starts("Append", "Encode")
	case "image":
		return !starts("Set", "SubImage")
	case "sync/atomic":
		return starts("Load")
	case "bytes":
		return !isMethod && starts("Compare", "Contains", "Count", "Equal", "Has", "Index", "LastIndex")
	case "sort":
		return starts("Search") || strings.Contains(name, "Sorted")
	case "slices":
		return starts("BinarySearch", "Clone", "Compare", "Contains", "Equal", "Index", "IsSorted", "Max", "Min") && !strings.HasSuffix(name, "Func")
	}
	return false
}

func (f *frame) convert(e *ast.CallExpr) value {
	v := f.value(e.Args[0])
	_, fromSlice := Core(f.info.TypeOf(e.Args[0])).(*types.Slice)
	switch to := Core(f.info.TypeOf(e)).(type) {
	case *types.Basic:
		f.escape(v, to.Kind() == types.UnsafePointer)
	case *types.Array:
		if fromSlice {
			return f.load(f.follow(v), e.Pos())
		}
	}
	return v
}

func (f *frame) builtin(name string, e *ast.CallExpr) value {
	args := f.values(e.Args)
	fresh := f.site(e, 1)
	switch name {
	case "len", "cap":
		f.follow(args[0])
	case "new", "make":
		f.add(&fresh.stored, args[0])
		return addresses([]*location{fresh})
	case "clear":
		f.store(f.follow(args[0]), nil, e)
	case "copy":
		f.store(f.follow(args[0]), f.load(f.follow(args[1]), e.Pos()), e)
	case "append":
		old, added := f.follow(args[0]), slices.Concat(args[1:]...)
		if e.Ellipsis.IsValid() {
			added = f.load(f.follow(added), e.Pos())
		}
		f.add(&fresh.stored, append(f.load(old, e.Pos()), added...))
		f.escape(f.load(old, e.Pos()), false)
		// A mapped slice has no spare capacity until the kernel has resliced it.
		var resliced value
		for _, t := range f.expand(args[0]) {
			if t.address {
				resliced = append(resliced, t)
			}
		}
		f.store(f.follow(resliced), added, e)
		return addresses(append(old, fresh))
	case "delete", "close", "min", "max", "complex", "real", "imag", "panic", "print", "println", "recover":
		f.escape(slices.Concat(args...), false)
	default: // package unsafe
		f.escape(slices.Concat(args...), true)
	}
	return nil
}
