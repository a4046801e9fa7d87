package instrument

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// call wraps the accesses of a call, and those that a callee without checks makes for it.
func (f *file) call(call *ast.CallExpr) {
	callee := typeutil.Callee(f.Info, call)
	fn, _ := callee.(*types.Func)
	around := make([]string, len(call.Args)) // the function of package checked for each argument
	lendsReceiver := false
	_, isLiteral := ast.Unparen(call.Fun).(*ast.FuncLit)
	switch {
	case f.Info.Types[call.Fun].IsType():
	case f.Info.Types[call.Fun].IsBuiltin():
		if f.builtin(callee.Name(), call, around) {
			return
		}
	case fn != nil && f.bodies[fn.Origin().Pos()], isLiteral:
	case fn != nil && fn.Pkg() != nil && (fn.Pkg().Path() == targetPath || fn.Pkg().Path() == runtimePath):
		if fn.Name() == "Loop" { // The host's count only sizes the launch.
			return
		}
		f.runtimeCall(fn, call, around)
	default:
		lendsReceiver = f.libraryCall(fn, call, around)
	}
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && lendsReceiver {
		f.lendReceiver(selector)
	} else {
		f.expression(call.Fun, read)
	}
	for i, arg := range call.Args {
		f.through(around[i], arg, "")
	}
}

// through passes the value of e through a function of package checked, unless that is "".
func (f *file) through(function string, e ast.Expr, more string) {
	if function != "" {
		f.insert(e.Pos(), checked+"."+function+"(")
		defer f.insert(e.End(), more+")")
	}
	f.expression(e, read)
}

// onSlice returns function if e is a slice, and otherwise "".
func (f *file) onSlice(function string, e ast.Expr) string {
	if s, ok := f.typeOf(e).Underlying().(*types.Slice); ok && isData(s.Elem()) {
		return function
	}
	return ""
}

// builtin chooses the wrappers of the arguments, or deals with the call and reports true.
func (f *file) builtin(name string, call *ast.CallExpr, around []string) (done bool) {
	if len(call.Args) == 0 {
		return false
	}
	switch first, last := call.Args[0], call.Args[len(call.Args)-1]; name {
	case "clear":
		around[0] = f.onSlice("WriteAll", first)
	case "copy":
		if len(call.Args) == 2 && f.onSlice("Copy", first) != "" && f.onSlice("Copy", last) != "" {
			f.replace(call.Fun.Pos(), call.Fun.End(), checked+".Copy")
		} else {
			around[0] = f.lender(first)
		}
	case "append":
		if call.Ellipsis.IsValid() {
			around[0], around[1] = f.lender(first), f.onSlice("ReadAll", last)
			return false
		}
		f.through(f.onSlice("Append", first), first, ", "+strconv.Itoa(len(call.Args)-1))
		for _, arg := range call.Args[1:] {
			f.expression(arg, read)
		}
		return true
	case "len", "cap":
		f.base(first)
		return true
	case "Sizeof", "Alignof", "Offsetof":
		return true
	}
	return false
}

// runtimeCall is for the runtime, which tells the checker of its copies, but not of these.
func (f *file) runtimeCall(fn *types.Func, call *ast.CallExpr, around []string) {
	if fn.Signature().Recv() != nil || len(call.Args) != fn.Signature().Params().Len() {
		return
	}
	switch name := fn.Name(); name {
	case "Add":
		around[0] = "UpdateAny"
	case "Swap": // Load is left alone: an atomic write loads too, and drops what it gets.
		around[0] = "WriteAny"
	case "Reduce", "ReduceSlice":
		how, what := "Update", "Any"
		if operator := f.text(call.Args[3]); strings.HasSuffix(operator, ".Last") {
			how = "Write"
		}
		if name == "ReduceSlice" {
			what = "All"
		}
		around[1] = how + what
	case "Attached":
		around[1] = "Field"
	}
}

// readers are the library's functions that read all of each slice that they are given, and
// write none. Those of package fmt and the like are told by their prefixes.
var readers = []string{"bytes.Clone", "bytes.Equal", "os.WriteFile", "reflect.DeepEqual", "slices.Clone", "slices.Concat",
	"slices.Equal", "slices.Max", "slices.Min", "encoding/json.Marshal", "(*os.File).Write", "(*bufio.Writer).Write"}

var printers = []string{"fmt.Print", "fmt.Sprint", "fmt.Errorf", "log.Print", "log.Fatal", "log.Panic", "(*log.Logger).Print",
	"(*testing.common).Log", "(*testing.common).Error", "(*testing.common).Fatal"}

// libraryCall is for a callee without checks, which is nil if it is a func value. It reports
// whether that may write through its receiver.
func (f *file) libraryCall(fn *types.Func, call *ast.CallExpr, around []string) (lendsReceiver bool) {
	name := ""
	if fn != nil {
		name = fn.Origin().FullName()
	}
	isReader := slices.Contains(readers, name) || slices.ContainsFunc(printers, func(p string) bool { return strings.HasPrefix(name, p) })
	for i, arg := range call.Args {
		if isReader || i > 0 && strings.HasPrefix(name, "fmt.Fprint") {
			around[i] = f.onSlice("ReadAll", arg)
		} else {
			around[i] = f.lender(arg)
		}
	}
	return fn != nil && !isReader && fn.Signature().Recv() != nil
}

// lender returns the function for a value through which a callee may write, or "".
func (f *file) lender(e ast.Expr) string {
	t := f.typeOf(e)
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		t = coreOf(param)
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return lenderOf("Lend", t.Elem())
	case *types.Slice:
		return lenderOf("LendAll", t.Elem())
	}
	return ""
}

func lenderOf(function string, elem types.Type) string {
	switch {
	case !isData(elem):
		return ""
	case holdsReferences(elem):
		return function + "Deep"
	}
	return function
}

// coreOf returns the one type that a constraint such as ~[]E names, or else the parameter.
func coreOf(param *types.TypeParam) types.Type {
	if constraint := param.Underlying().(*types.Interface); constraint.NumEmbeddeds() == 1 {
		t := constraint.EmbeddedType(0)
		if union, ok := t.(*types.Union); ok && union.Len() == 1 {
			return union.Term(0).Type()
		}
		return t
	}
	return param
}

func holdsReferences(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return false
	case *types.Array:
		return holdsReferences(t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			if holdsReferences(field.Type()) {
				return true
			}
		}
		return false
	}
	return true
}

func (f *file) lendReceiver(method *ast.SelectorExpr) {
	switch sel := f.Info.Selections[method]; {
	case sel == nil || sel.Kind() != types.MethodVal:
	case f.takesAddress(method) && f.mayBeMapped(method.X):
		f.wrap(ast.Unparen(method.X), checked+"."+lenderOf("Lend", f.typeOf(method.X))+"(", ")")
	case f.lender(method.X) != "":
		f.through(f.lender(method.X), method.X, "")
	default:
		f.operands(method)
	}
}
