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

// call wraps the accesses in a call. If the callee has no checks of its own, it
// also checks the accesses that the callee makes through the arguments.
func (f *file) call(call *ast.CallExpr) {
	callee := typeutil.Callee(f.Info, call)
	fn, _ := callee.(*types.Func)
	around := make([]string, len(call.Args)) // the function of package checked that wraps each argument, or ""
	lendsReceiver := false
	_, isLiteral := ast.Unparen(call.Fun).(*ast.FuncLit)
	switch {
	case f.Info.Types[call.Fun].IsType():
	case f.Info.Types[call.Fun].IsBuiltin():
		if f.builtin(callee.Name(), call, around) {
			return
		}
	case fn != nil && f.summaries[fn.Origin().Pos()] != nil:
		f.checkedCall(f.summaries[fn.Origin().Pos()], call)
		return
	case isLiteral:
	case fn != nil && fn.Pkg() != nil && (fn.Pkg().Path() == targetPath || fn.Pkg().Path() == runtimePath):
		if fn.Name() == "Loop" { // The host's trip count only sizes the launch, so a stale read is harmless.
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

// A funcSummary is what callers know about a function that has checks of its
// own.
type funcSummary struct {
	// For a struct that is passed by value, and of which the function always
	// reads the same fields, these are the checks of those fields. Otherwise they
	// are nil.
	receiver *wrapping
	params   []*wrapping
}

// A wrapping is the text that goes before and after an address to check it.
type wrapping struct{ before, after string }

func (f *file) summarise(fn *ast.FuncDecl) *funcSummary {
	b := new(funcSummary)
	declared, ok := f.Info.Defs[fn.Name].(*types.Func)
	if !ok || declared.Signature().Variadic() || !isStraightLine(fn.Body) {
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

// isStraightLine reports whether a block has no branches, so that all of it is
// evaluated whenever it runs.
func isStraightLine(block *ast.BlockStmt) bool {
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

// checkedCall wraps a call of a function that has checks of its own. The callee
// cannot check the structs that are copied into its parameters, so the caller
// does.
func (f *file) checkedCall(callee *funcSummary, call *ast.CallExpr) {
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

// through wraps the accesses in e, and passes its value through a function of
// package checked, with the further arguments more. If function is "", it only
// wraps the accesses.
func (f *file) through(function string, e ast.Expr, more string) {
	if function != "" {
		f.insert(e.Pos(), checked+"."+function+"(")
		defer f.insert(e.End(), more+")")
	}
	f.expression(e, read)
}

// onSlice returns function if e is a slice of data that can be mapped, and
// otherwise "".
func (f *file) onSlice(function string, e ast.Expr) string {
	if s, ok := coreOf(f.typeOf(e)).(*types.Slice); ok && isData(s.Elem()) {
		return function
	}
	return ""
}

// builtin fills in around for a call of a built-in function. It returns true if
// it has instead wrapped the whole call itself.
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
			around[0] = f.lendFunc(first)
		}
	case "append":
		if call.Ellipsis.IsValid() {
			around[0], around[1] = f.lendFunc(first), f.onSlice("ReadAll", last)
			return false
		}
		f.through(f.onSlice("Append", first), first, ", "+strconv.Itoa(len(call.Args)-1))
		for _, arg := range call.Args[1:] {
			f.expression(arg, read)
		}
		return true
	case "len", "cap":
		f.indexedOperand(first)
		return true
	case "Sizeof", "Alignof", "Offsetof":
		return true
	}
	return false
}

// runtimeCall fills in around for a call of the runtime. The runtime reports
// its copies to the checker, but not its atomic operations and reductions.
func (f *file) runtimeCall(fn *types.Func, call *ast.CallExpr, around []string) {
	if fn.Signature().Recv() != nil || len(call.Args) != fn.Signature().Params().Len() {
		return
	}
	switch name := fn.Name(); name {
	case "Add":
		around[0] = "UpdateAny"
	case "Swap": // Load is not checked: an atomic write loads the old value too, but discards it.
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

// readers are the library functions that read all of each slice that they are
// given, and write none.
var readers = []string{"bytes.Clone", "bytes.Equal", "os.WriteFile", "reflect.DeepEqual", "slices.Clone", "slices.Concat",
	"slices.Equal", "slices.Max", "slices.Min", "encoding/json.Marshal", "(*os.File).Write", "(*bufio.Writer).Write"}

// printers are the prefixes of the names of further readers, which format their
// arguments.
var printers = []string{"fmt.Print", "fmt.Sprint", "fmt.Errorf", "log.Print", "log.Fatal", "log.Panic", "(*log.Logger).Print",
	"(*testing.common).Log", "(*testing.common).Error", "(*testing.common).Fatal"}

// libraryCall fills in around for a call of a function without checks; fn is
// nil for a func value. It reports whether the callee may write through its
// receiver.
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
			around[i] = f.lendFunc(arg)
		}
	}
	return fn != nil && !isReader && fn.Signature().Recv() != nil
}

// lendFunc returns the function of package checked that marks the data behind e
// as lent, or "" if e refers to no such data. Lent data is data that a callee
// without checks may write.
func (f *file) lendFunc(e ast.Expr) string {
	switch t := coreOf(f.typeOf(e)).(type) {
	case *types.Pointer:
		return lendFuncFor("Lend", t.Elem())
	case *types.Slice:
		return lendFuncFor("LendAll", t.Elem())
	}
	return ""
}

// lendFuncFor returns the variant of function, Lend or LendAll, for data of
// type elem.
func lendFuncFor(function string, elem types.Type) string {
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

// lendReceiver marks the receiver of a method as lent. See lendFunc.
func (f *file) lendReceiver(method *ast.SelectorExpr) {
	switch sel := f.Info.Selections[method]; {
	case sel == nil || sel.Kind() != types.MethodVal:
	case f.takesAddress(method) && f.mayBeMapped(method.X):
		f.wrap(ast.Unparen(method.X), checked+"."+lendFuncFor("Lend", f.typeOf(method.X))+"(", ")")
	case f.lendFunc(method.X) != "":
		f.through(f.lendFunc(method.X), method.X, "")
	default:
		f.operands(method)
	}
}
