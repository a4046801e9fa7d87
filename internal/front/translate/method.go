package translate

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// The clone of a method is a function, so that the receiver's method set stays
// as the user wrote it. A call spells out what Go does implicitly:
//
//	sim.Tick(dt)    becomes    lib.Omp_Clock_Tick(thread, &sim.Clock, dt)
//
// The clone is itself a method, named Omp_Tick, only in two cases. Either code
// that was generated earlier has such a method, which other generated packages
// may call, or some call cannot be spelled as the call of a function.

// An accessor is a generated function that returns the address of an embedded
// field. It lets other packages reach a field that is not exported.
type accessor struct {
	name  string
	owner *types.Named
	field *types.Var
}

// nameClone chooses the name of fn's clone, and whether the clone is a method.
func (fn *function) nameClone() {
	prefix := "omp_"
	if fn.obj.Exported() {
		prefix = "Omp_"
	}
	if fn.Decl.Recv == nil || fn.cloneIsMethod {
		fn.clone = fn.file.local(prefix + fn.obj.Name())
		return
	}
	fn.clone = fn.file.fresh(prefix + receiverName(fn.Decl) + "_" + fn.obj.Name())
}

// receiverName returns the name of a method's receiver type.
func receiverName(decl *ast.FuncDecl) string {
	for n := range ast.Preorder(decl.Recv.List[0].Type) {
		if id, ok := n.(*ast.Ident); ok {
			return id.Name
		}
	}
	return ""
}

// planMethodClones decides how each cloned method is called.
func (t *translator) planMethodClones() {
	for _, f := range t.files {
		for _, fn := range f.clones {
			if fn.Decl.Recv != nil && fn.obj.Exported() && f.Types.Name() != "main" && !f.isTest() {
				f.planExportedMethod(fn)
			}
		}
	}
	for _, f := range t.files {
		for _, fn := range f.clones {
			f.checkMethodCalls(fn.Decl.Body)
		}
		for _, r := range f.regions {
			if r.effective.Has(outlined) && r.stmt != nil {
				f.checkMethodCalls(r.stmt)
			}
		}
	}
}

// planExportedMethod prepares the clone of a method for calls from other
// packages, which may be translated at another time.
func (f *file) planExportedMethod(fn *function) {
	if f.wasClonedAsMethod(fn) {
		fn.cloneIsMethod = true
		fn.nameClone()
		return
	}
	for _, name := range f.Types.Scope().Names() {
		declared, _ := f.Types.Scope().Lookup(name).(*types.TypeName)
		if declared == nil || declared.IsAlias() || strings.HasSuffix(f.idOf(declared).file, "_test.go") {
			continue
		}
		owner := declared.Type().(*types.Named)
		found, path, _ := types.LookupFieldOrMethod(owner, true, f.Types, fn.obj.Name())
		if method, ok := found.(*types.Func); !ok || method.Origin() != fn.obj || len(path) == 1 {
			continue
		}
		field := owner.Underlying().(*types.Struct).Field(path[0])
		if !field.Exported() && field.Pkg() == f.Types && f.accessorOf(owner, field) == nil {
			a := &accessor{name: f.fresh("Omp_" + name + "_" + field.Name()), owner: owner, field: field}
			f.accessors[[2]objectID{f.idOf(declared), f.idOf(field)}] = a
			f.ownAccessors = append(f.ownAccessors, a)
		}
	}
}

// wasClonedAsMethod reports whether the code that was generated earlier from
// the file has fn's clone as a method.
func (f *file) wasClonedAsMethod(fn *function) bool {
	if f.style != Standalone || f.EarlierOutput == nil {
		return false
	}
	earlier, _ := parser.ParseFile(token.NewFileSet(), "", string(f.EarlierOutput(f.name)), parser.SkipObjectResolution)
	return slices.ContainsFunc(earlier.Decls, func(d ast.Decl) bool {
		decl, ok := d.(*ast.FuncDecl)
		return ok && decl.Recv.NumFields() == 1 && receiverName(decl) == receiverName(fn.Decl) && decl.Name.Name == f.local("Omp_"+fn.obj.Name())
	})
}

// accessorOf returns the accessor of a field of the struct type owner, or nil.
func (t *translator) accessorOf(owner types.Type, field *types.Var) *accessor {
	named, ok := types.Unalias(owner).(*types.Named)
	if !ok {
		return nil
	}
	return t.accessors[[2]objectID{t.idOf(named.Obj()), t.idOf(field)}]
}

// accessorText returns the declaration of an accessor.
func (f *file) accessorText(a *accessor) string {
	at, x := a.field.Pos(), f.local("outer")
	owner, parameters := a.owner.Obj().Name(), f.typeParameters(a.owner.TypeParams(), at)
	var list string
	if len(parameters) > 0 {
		var names []string
		for p := range a.owner.TypeParams().TypeParams() {
			names = append(names, f.spell(p, at))
		}
		owner += "[" + strings.Join(names, ", ") + "]"
		list = "[" + strings.Join(parameters, ", ") + "]"
	}
	return fmt.Sprintf("\n// %[1]s lets the threads of a region call the methods of an embedded field.\nfunc %[1]s%[2]s(%[3]s *%[4]s) *%[5]s { return &%[3]s.%[6]s }\n",
		a.name, list, x, owner, f.spell(a.field.Type(), at), a.field.Name())
}

// typeParameters returns the declaration of each type parameter in a list.
func (f *file) typeParameters(list *types.TypeParamList, at token.Pos) (declarations []string) {
	for p := range list.TypeParams() {
		declarations = append(declarations, f.spell(p, at)+" "+f.spell(p.Constraint(), at))
	}
	return declarations
}

// checkMethodCalls makes a method of each clone that the code in root cannot
// call as a function.
func (f *file) checkMethodCalls(root ast.Node) {
	for n := range ast.Preorder(root) {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			continue
		}
		callee, ok := f.callee(call).(*types.Func)
		if !ok {
			continue
		}
		fn := f.functionOf(callee)
		if !f.callsClone(fn) || !fn.clonedAsFunction() || f.canCallAsFunction(call, fn) {
			continue
		}
		fn.cloneIsMethod = true
		fn.nameClone()
		if fn.obj.Exported() {
			f.warnf(call.Pos(), "this package cannot name the receiver of %s, so that type gets the extra method %s, which reflection will show; "+
				"to avoid it, make this call in a function of the package that exports the type", fn.obj.FullName(), fn.clone)
		}
	}
}

// clonedAsFunction reports whether fn is a method whose clone is a function.
func (fn *function) clonedAsFunction() bool {
	return fn.clone != "" && fn.Decl.Recv != nil && !fn.cloneIsMethod
}

func (f *file) canCallAsFunction(call *ast.CallExpr, fn *function) bool {
	_, ok := f.receiver(call, "x", func(_ *types.Package, name string) string { return name }) // A dry run adds no import.
	if f.spreadsResults(call) {
		ok = ok && f.canSpell(f.receiverType(call), call.Pos())
	}
	return ok && f.mayImport(fn.obj.Pkg().Path())
}

// spreadsResults reports whether a call has the form f(g()), where g has
// several results.
func (f *file) spreadsResults(call *ast.CallExpr) bool {
	return len(call.Args) == 1 && is[*types.Tuple](f.typeOf(call.Args[0]))
}

// methodSelector returns the x.M or T.M of a method call, and the explicit type
// arguments of a generic method.
func methodSelector(call *ast.CallExpr) (*ast.SelectorExpr, []ast.Expr) {
	switch fun := ast.Unparen(call.Fun).(type) {
	case *ast.IndexExpr:
		return ast.Unparen(fun.X).(*ast.SelectorExpr), []ast.Expr{fun.Index}
	case *ast.IndexListExpr:
		return ast.Unparen(fun.X).(*ast.SelectorExpr), fun.Indices
	}
	return ast.Unparen(call.Fun).(*ast.SelectorExpr), nil
}

// receiverType returns the type of the receiver that the called method declares.
func (f *file) receiverType(call *ast.CallExpr) types.Type {
	selector, _ := methodSelector(call)
	return f.Info.Selections[selector].Obj().(*types.Func).Signature().Recv().Type()
}

// receiver returns the code for the receiver that a call x.M() passes, where
// operand is the code for x. It follows the embedded fields that promote M, and
// takes an address or dereferences as M needs. It returns false if the file
// cannot select one of the fields.
func (f *file) receiver(call *ast.CallExpr, operand string, qualify func(*types.Package, string) string) (code string, ok bool) {
	selector, _ := methodSelector(call)
	sel := f.Info.Selections[selector]
	code = operand
	t, addressable := sel.Recv(), f.Info.Types[selector.X].Addressable()
	for _, index := range sel.Index()[:len(sel.Index())-1] {
		address := addressOf(code)
		if pointer, isPointer := effects.Core(t).(*types.Pointer); isPointer {
			t, address, addressable = pointer.Elem(), code, true
		}
		field := effects.Core(t).(*types.Struct).Field(index)
		switch a := f.accessorOf(t, field); {
		case field.Exported() || field.Pkg().Path() == f.Types.Path():
			code += "." + field.Name()
		case a != nil && addressable && f.mayImport(field.Pkg().Path()):
			code = fmt.Sprintf("(*%s(%s))", qualify(field.Pkg(), a.name), address)
		default:
			return "", false
		}
		t = field.Type()
	}
	switch has, wants := is[*types.Pointer](t), is[*types.Pointer](f.receiverType(call)); {
	case wants && !has:
		code = addressOf(code)
	case has && !wants:
		code = "*" + code
	}
	return code, true
}

// qualified returns the code for a name that a package declares.
func (f *file) qualified(p *types.Package, name string) string {
	if p.Path() == f.Types.Path() {
		return name
	}
	return f.importName(p.Path(), p.Name()) + "." + name
}

// callMethodClone returns the code that replaces a call of a method whose clone
// is a function.
func (f *file) callMethodClone(call *ast.CallExpr, fn *function, s scope) string {
	selector, typeArgs := methodSelector(call)
	function := f.qualified(fn.obj.Pkg(), fn.clone)
	if typeArgs != nil {
		function += "[" + f.textBetween(typeArgs[0].Pos(), typeArgs[len(typeArgs)-1].End(), typeArgs, s) + "]"
	}
	isExpression := f.Info.Selections[selector].Kind() == types.MethodExpr // In T.M(x), the receiver is the first argument.
	convert := func(code string) string { return "(" + f.text(selector.X, s) + ")(" + code + ")" }
	receiver := func(operand string) string {
		code, _ := f.receiver(call, operand, f.qualified)
		return code
	}
	if f.spreadsResults(call) { // No argument can be added to f(g()), so a literal returns them all.
		names, results := f.resultsOf(call)
		var first string
		values := slices.Clone(names)
		if isExpression {
			values[0] = receiver(convert(names[0]))
			results[0] = f.spell(f.receiverType(call), call.Pos())
		} else {
			first = f.local("receiver") + " := " + receiver(f.text(selector.X, s)) + "; "
			values = slices.Insert(values, 0, f.local("receiver"))
			results = slices.Insert(results, 0, f.spell(f.receiverType(call), call.Pos()))
		}
		return fmt.Sprintf("%s(func() (*%s, %s) { %s%s := %s; return %s, %s }())", function, f.api("Thread"), strings.Join(results, ", "),
			first, strings.Join(names, ", "), f.moved(call.Args[0], s), s.thread, strings.Join(values, ", "))
	}
	args, operand := call.Args, f.text(selector.X, s)
	if isExpression {
		args, operand = args[1:], convert(f.text(args[0], s))
	}
	code := function + "(" + s.thread + ", " + receiver(operand)
	if len(args) == 0 {
		return code + ")"
	}
	code += ", "
	if at := f.Fset.Position(args[0].Pos()); at.Line != f.Fset.Position(call.Pos()).Line {
		code += fmt.Sprintf("/*line :%d:%d*/", at.Line, max(at.Column, 1))
	}
	return code + f.textBetween(args[0].Pos(), call.End(), args, s)
}

// textBetween returns the code for a stretch of source whose only expressions
// are those in list.
func (f *file) textBetween(from, to token.Pos, list []ast.Expr, s scope) string {
	e := editor{file: f, scope: s}
	for _, x := range list {
		ast.Inspect(x, e.visit)
	}
	return e.apply(from, to)
}

// declareAsFunction edits the declaration of a method into that of its clone,
// whose parameters start with the thread and the receiver.
func (e *editor) declareAsFunction(fn *function) {
	decl, recv := fn.Decl, fn.Decl.Recv.List[0]
	var parameters []string
	if own := decl.Type.TypeParams; own != nil { // They come first, because a call may give them explicitly.
		parameters = append(parameters, e.between(own.List[0].Pos(), own.List[len(own.List)-1].End()))
	}
	parameters = append(parameters, e.typeParameters(fn.obj.Signature().RecvTypeParams(), decl.Name.Pos())...)
	text := fn.clone
	if len(parameters) > 0 {
		text += "[" + strings.Join(parameters, ", ") + "]"
	}
	name := "_"
	if len(recv.Names) > 0 {
		name = recv.Names[0].Name
	}
	text += fmt.Sprintf("(%s *%s, %s %s, ", e.thread, e.api("Thread"), name, e.spell(fn.obj.Signature().Recv().Type(), decl.Name.Pos()))
	if at := e.Fset.Position(decl.Type.Params.Opening); at.Line != e.Fset.Position(decl.Pos()).Line {
		text += fmt.Sprintf("/*line :%d:%d*/", at.Line, max(at.Column, 1))
	}
	e.edits = append(e.edits, edit{decl.Recv.Pos(), decl.Type.Params.Opening + 1, text})
}
