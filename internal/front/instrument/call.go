package instrument

import (
	"go/ast"
	"go/token"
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
	case fn != nil && f.bodies[fn.Origin().Pos()] != nil:
		f.ownCall(f.bodies[fn.Origin().Pos()], call)
		return
	case isLiteral:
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
		if before, after, ok := f.elementsRead(f.typeOf(arg)); ok && around[i] == "ReadAll" && f.mayBeMapped(arg) {
			f.wrap(arg, before, after)
		} else if around[i] == "ReadAll" {
			f.through(f.onSlice("ReadAll", arg), arg, "")
		} else {
			f.through(around[i], arg, "")
		}
	}
}

// A body is what the callers of a function with checks know of it.
type body struct {
	// These have the checks for a struct of which it is sure to read some fields, and no more.
	receiver *wrapping
	params   []*wrapping
}

// A wrapping is the text around an address.
type wrapping struct{ before, after string }

func (f *file) describe(fn *ast.FuncDecl) *body {
	b := new(body)
	declared, ok := f.Info.Defs[fn.Name].(*types.Func)
	if !ok || declared.Signature().Variadic() || !isStraight(fn.Body) {
		return b
	}
	fields := func(v *types.Var) *wrapping {
		if before, after, ok := f.fieldsRead(v, fn.Body); ok {
			return &wrapping{before, after}
		}
		return nil
	}
	if v := declared.Signature().Recv(); v != nil {
		b.receiver = fields(v)
	}
	for v := range declared.Signature().Params().Variables() {
		b.params = append(b.params, fields(v))
	}
	return b
}

// isStraight reports whether all of a block is evaluated whenever it runs.
func isStraight(block *ast.BlockStmt) bool {
	for n := range ast.Preorder(block) {
		switch n := n.(type) {
		case *ast.IfStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt, *ast.ForStmt, *ast.RangeStmt, *ast.BranchStmt, *ast.FuncLit:
			return false
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				return false
			}
		}
	}
	return true
}

// ownCall is for a callee with checks. It has none for the structs that are copied into its parameters.
func (f *file) ownCall(callee *body, call *ast.CallExpr) {
	copied := func(e ast.Expr, fields *wrapping) {
		if fields != nil && f.mayBeMapped(e) && is[*types.Struct](f.typeOf(e)) {
			f.wrap(ast.Unparen(e), fields.before, fields.after)
		} else {
			f.expression(e, read)
		}
	}
	method, _ := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if sel := f.Info.Selections[method]; sel != nil && sel.Kind() == types.MethodVal && len(sel.Index()) == 1 && callee.receiver != nil {
		copied(method.X, callee.receiver)
	} else {
		f.expression(call.Fun, read)
	}
	for i, arg := range call.Args {
		if len(call.Args) == len(callee.params) {
			copied(arg, callee.params[i])
		} else {
			f.expression(arg, read)
		}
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
	if s, ok := coreOf(f.typeOf(e)).(*types.Slice); ok && isData(s.Elem()) {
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
			around[i] = "ReadAll"
		} else {
			around[i] = f.lender(arg)
		}
	}
	return fn != nil && !isReader && fn.Signature().Recv() != nil
}

// lender returns the function for a value through which a callee may write, or "".
func (f *file) lender(e ast.Expr) string {
	switch t := coreOf(f.typeOf(e)).(type) {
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

// coreOf returns the underlying type of t, which for a type parameter is the one that a
// constraint such as ~[]E names.
func coreOf(t types.Type) types.Type {
	constraint, ok := t.Underlying().(*types.Interface)
	if !ok || constraint.NumEmbeddeds() != 1 {
		return t.Underlying()
	}
	only := constraint.EmbeddedType(0)
	if union, ok := only.(*types.Union); ok && union.Len() == 1 {
		only = union.Term(0).Type()
	}
	return coreOf(only)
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
