package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// An opaque is a function without source: a function of the standard library,
// one written in assembly, or a method of an interface. Its methods summarise
// the function's effects from its package and name. A name proves something
// only about the standard library's own code, never about a method that the
// program may have written.
type opaque struct {
	path, name string
	params     []*types.Var // the receiver first
	isMethod   bool
	// isForeign says that the code that runs need not be the standard library's.
	isForeign bool
	// handsOut says that the signature has a result that can hold a reference, or
	// a callback or an interface among its parameters.
	handsOut bool
}

func opaqueOf(isStandard func(*types.Package) bool, fn *types.Func) opaque {
	sig := fn.Origin().Signature()
	o := opaque{name: fn.Name(), params: parameters(sig), isMethod: sig.Recv() != nil}
	if fn.Pkg() != nil {
		o.path = fn.Pkg().Path()
	}
	o.isForeign = fn.Pkg() != nil && !isStandard(fn.Pkg())
	for v := range sig.Results().Variables() {
		o.handsOut = o.handsOut || canAlias(v.Type()) || is[*types.Signature](v.Type())
	}
	for _, v := range o.params {
		o.handsOut = o.handsOut || is[*types.Signature](v.Type()) || reaches(v.Type(), isInterface, map[types.Type]bool{})
	}
	return o
}

// callOpaque analyses a call of a function without source.
func (f *frame) callOpaque(fn *types.Func, args []value, at ast.Node) (results []value) {
	o, pos := opaqueOf(f.program.IsStandard, fn), at.Pos()
	f.kernel.Locks = f.kernel.Locks || o.path == "sync"
	if o.path == "sync" || o.path == "sync/atomic" && isAtomicReference(fn) || o.path == "reflect" && o.isMethod && f.mayBeGlobal(args) {
		f.noteBlocking(pos, "it calls "+fn.FullName())
	}
	if f.trace != nil && !o.isForeign && !o.isPure() {
		f.trace.stores = true
	}
	if len(args) != len(o.params) {
		return nil // The call cannot happen: this function only shares a location with the real callee.
	}
	abstract := o.isAbstract()
	if f.dynamic != nil {
		if results, ok := f.callKnowingTypes(fn, o, args, at); ok {
			return results
		}
	}
	if abstract {
		// Analysing the known implementations finds their effects and problems.
		// Any other implementation may write all that it is given.
		results = f.dispatch(fn.Pkg(), o.name, args, at)
		if f.dynamic != nil {
			results = merge(results, f.callOnHost(fn, args))
		}
		_, complete := f.dynamicTypes(args[0])
		if !complete {
			o.isForeign = true
			addNew(&f.kernel.Unknown.Methods, fn)
			f.callUnknownMethod(fn, args, at)
		}
		for _, t := range f.expand(args[0]) {
			if t.isCopy() && t.at.unknown && (o.path != "" || t.at.owner != nil) {
				f.checkUnknownCall(t.at, args[1:], pos)
			}
		}
	} else if o.isMethod && !o.ignoresHostOnly() {
		f.checkReceiver(o.params[0].Type(), args[0], pos)
	}
	if o.path == "sync/atomic" && len(args) > 0 {
		f.callAtomic(o.name, args[0], at)
	}

	given := f.unknown // what the function may pass to callbacks
	if o.movesElements() {
		given = nil
		for i, arg := range args {
			if is[*types.Slice](o.params[i].Type()) || i == 0 {
				arg = f.load(f.deref(arg), pos)
			}
			if !is[*types.Signature](o.params[i].Type()) {
				given = append(given, arg...)
			}
		}
		if o.nameStarts("Contains", "Index", "Equal", "Compact", "Or") && !strings.HasSuffix(o.name, "Func") {
			f.checkComparison(given, pos)
			f.noteComparison(given, nil)
		}
	}
	for i, arg := range args {
		f.escape(arg, o.writes(i))
		if !abstract {
			f.argumentEffects(o, i, arg, given, at)
		}
	}
	if o.rearranges() {
		f.store(f.deref(args[0]), given, at)
	}
	for i := range fn.Signature().Results().Len() {
		t := fn.Origin().Signature().Results().At(i).Type()
		results = merge(results, append(make([]value, i), f.opaqueResult(o, t, args, given, at)))
	}
	if o.isMethod && !abstract && o.keeps() {
		f.useContainer(o, args, results, pos)
	}
	return results
}

// useContainer models a method of a container that a package variable may hold.
// The container keeps the arguments, and the results lie inside it.
func (f *frame) useContainer(o opaque, args, results []value, pos token.Pos) {
	inside := f.containerOf(args[0])
	if inside == nil {
		return
	}
	if o.nameStarts("Push", "Insert", "Put", "Store", "LoadOrStore", "Swap", "CompareAndSwap", "Link") {
		f.retainInContainer(inside.container, slices.Concat(args[1:]...), pos)
	}
	for i, v := range results {
		if len(v) > 0 {
			results[i] = append(slices.Clip(v), term{at: inside})
		}
	}
}

// argumentEffects models what a library function may do with argument i besides
// reading and writing its data: replace references in it, keep it, call it, or
// call its methods.
func (f *frame) argumentEffects(o opaque, i int, arg, given value, at ast.Node) {
	t := o.params[i].Type()
	if is[*types.Slice](t) && types.IsInterface(Core(t).(*types.Slice).Elem()) && (o.prints() || o.decodes()) {
		arg = f.load(f.deref(arg), at.Pos())
	}
	if o.replaces(i) {
		f.checkReplaceable(arg, o.name, at.Pos())
	}
	if face, ok := Core(t).(*types.Interface); ok && face.Empty() && o.keeps() {
		f.add(&f.kept, arg)
	}
	isCallback := is[*types.Signature](t)
	if isCallback {
		f.callBackAll(arg, given)
		for _, v := range f.expand(arg) {
			if v.isCopy() && f.holdsFuncs(v.at) {
				f.callBackHostFuncs(v.at, t, given)
			}
		}
		if slices.ContainsFunc(f.expand(arg), func(t term) bool { return t.isCopy() && t.at.unknown }) {
			addNew(&f.kernel.Unknown.Signatures, Core(t))
		}
	}
	if o.isForeign || o.path == "reflect" && o.name == "ValueOf" {
		f.widen(arg)
		f.noteEffects(arg, everything|Reinterprets, o.name, at.Pos())
	}
	if is[*types.Slice](t) && o.mayAppend(i) {
		f.note(f.deref(arg), Grows)
	}
	if f.context&inCritical != 0 && o.writes(i) {
		f.noteEffects(arg, Synchronises, o.name, at.Pos())
	}
	for _, t := range f.reached(arg) {
		switch l := t.at; {
		case l == nil:
		case l.follows && !o.movesElements() && MayHoldFunc(l.typ) && !(isCallback && l.isFunc()):
			f.checkSeen(l)
		case l.owner != nil:
			f.lendHostOnly(l.owner, at.Pos())
		case l.isHost() && o.readsEveryField() && hasHiddenContents(l.typ) && !o.leavesToMethod(l.typ):
			f.kernel.NeedHost(l.root, causef(at.Pos(), "pass it the fields that are numbers or strings", "%s reads the parts of %s that stay on the host", o.name, l.name))
		}
	}
	if !o.movesElements() && reaches(t, types.IsInterface, map[types.Type]bool{}) {
		f.callBackMethods(o, i, arg, at)
	}
}

// opaqueResult returns what a result of type t may be.
func (f *frame) opaqueResult(o opaque, t types.Type, args []value, elements value, at ast.Node) value {
	switch {
	case is[*types.Basic](t) && HostOnly(t) == "":
		return nil
	case o.movesElements() && is[*types.Slice](t):
		fresh := f.site(at, 2)
		f.add(&fresh.stored, elements)
		if o.nameStarts("Clone", "Repeat") {
			return addresses([]*location{fresh})
		}
		return append(addresses([]*location{fresh}), args[0]...)
	case o.movesElements() && o.nameStarts("All", "Backward", "Chunk", "Values"):
		if o.name == "Chunk" {
			elements = addresses(f.deref(args[0]))
		}
		sequence := f.closure(site{at, 2}, t)
		sequence.yields = f.site(at, 2)
		f.add(&sequence.yields.stored, elements)
		return value{{fn: sequence}}
	case o.movesElements():
		return elements
	case o.path == "time" && o.nameStarts("UTC", "In", "Local"):
	case len(args) > 0 && types.Identical(t, o.params[0].Type()), o.path == "math/big" && o.nameStarts("Num", "Denom"):
		return slices.Concat(args[0], f.unknown)
	}
	return f.unknown
}

// isPure reports whether o has no state of its own, as a clock or a random number
// generator has.
func (o opaque) isPure() bool {
	return slices.Contains([]string{"", "bytes", "cmp", "image", "image/color", "math", "math/big", "math/bits", "math/cmplx", "slices", "sort",
		"strconv", "strings", "unicode", "unicode/utf8"}, o.path)
}

// isAtomicReference reports whether fn, of package sync/atomic, works on a pointer or an interface.
func isAtomicReference(fn *types.Func) bool {
	return strings.Contains(fn.FullName(), "Pointer") || strings.Contains(fn.FullName(), "Value")
}

// isAbstract reports whether o is a method of an interface or a type parameter.
func (o opaque) isAbstract() bool { return o.isMethod && types.IsInterface(o.params[0].Type()) }

func (o opaque) nameStarts(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(o.name, p) })
}

// movesElements reports whether o does nothing to elements but compare them, move them,
// return them and pass them to a callback.
func (o opaque) movesElements() bool {
	return o.rearranges() || o.path == "cmp" && o.name == "Or" ||
		o.path == "slices" && o.nameStarts("All", "Backward", "BinarySearch", "Chunk", "Clip", "Clone", "Compare", "Contains",
			"Equal", "Grow", "Index", "IsSorted", "Max", "Min", "Repeat", "Values")
}

// rearranges reports whether o stores into the elements of its first argument.
func (o opaque) rearranges() bool {
	switch {
	case strings.Contains(o.name, "Sorted"):
		return false
	case o.path == "sort" && o.isMethod:
		return o.nameStarts("Sort", "Swap") && !types.IsInterface(o.params[0].Type())
	case o.path == "sort":
		return o.nameStarts("Float64s", "Ints", "Slice", "Strings")
	}
	return o.path == "slices" && o.nameStarts("Compact", "Delete", "Insert", "Replace", "Reverse", "Sort")
}

// mayAppend reports whether o may use the spare capacity of the slice that is its
// argument i.
func (o opaque) mayAppend(i int) bool {
	if o.path == "slices" && o.nameStarts("Grow", "Insert", "Replace") {
		return i == 0
	}
	return o.writes(i) && o.handsOut
}

// readsEveryField reports whether o looks at all of its arguments through reflection.
func (o opaque) readsEveryField() bool {
	return o.prints() || o.path == "reflect" && o.name == "DeepEqual" || strings.HasPrefix(o.path, "encoding/") && o.nameStarts("Marshal", "Encode")
}

// leavesToMethod reports whether o calls a method of a value of type t instead of
// reading its fields.
func (o opaque) leavesToMethod(t types.Type) bool {
	if pointeeType(t) == nil {
		t = types.NewPointer(t)
	}
	return (o.prints() || o.path == "encoding/json") && slices.ContainsFunc(slices.Collect(types.NewMethodSet(t).Methods()), func(m *types.Selection) bool {
		return o.mayCall(m.Obj().(*types.Func))
	})
}

// keeps reports whether o may store an argument in a container, to return it
// later.
func (o opaque) keeps() bool {
	return strings.HasPrefix(o.path, "container/") || o.path == "sync" || o.path == "sync/atomic" || o.path == "context"
}

// prints reports whether o formats its arguments as package fmt does.
func (o opaque) prints() bool {
	return o.path == "fmt" && o.nameStarts("Print", "Sprint", "Fprint", "Append", "Errorf") || o.path == "log" && o.nameStarts("Print", "Fatal", "Panic")
}

// callsMethods reports whether o may call any method of a value that it is given
// as an interface.
func (o opaque) callsMethods() bool {
	return o.path != "reflect" || !o.nameStarts("DeepEqual", "TypeOf")
}

// mayCall reports whether o may call the method m of a value that it is given as
// an interface, or of one that such a value refers to.
func (o opaque) mayCall(m *types.Func) bool {
	switch name := m.Name(); {
	case o.prints():
		return name == "String" || name == "Error" || name == "GoString" || name == "Format"
	case o.path == "encoding/json" && o.nameStarts("Marshal"):
		return strings.HasPrefix(name, "Marshal") || name == "AppendText" || name == "IsZero"
	case o.path == "sort":
		return name == "Len" || name == "Less" || name == "Swap"
	}
	return m.Exported() && o.callsMethods()
}

// decodes reports whether o stores arbitrary values through an argument, as
// json.Unmarshal does.
func (o opaque) decodes() bool {
	return o.nameStarts("Unmarshal", "Decode", "Scan", "Sscan", "Fscan") || o.path == "errors" && o.name == "As" || o.path == "reflect" && o.name == "ValueOf"
}

// writes reports whether o may write through argument i, now or after it has
// returned.
func (o opaque) writes(i int) bool {
	isReceiver := o.isMethod && i == 0
	if o.isForeign {
		return true
	} else if o.movesElements() || o.prints() && (i > 0 || !o.isMethod && !o.nameStarts("Fprint", "Append")) {
		return false
	}
	switch o.path {
	case "", "math", "math/bits", "math/cmplx", "cmp", "unicode", "image/color": // The path "" is that of the method error.Error.
		return false
	case "math/big":
		switch name := o.params[i].Name(); o.name {
		case "DivMod", "QuoRem":
			return i == 0 || i == 3
		case "GCD":
			return i < 3
		case "Append", "AppendText", "FillBytes", "MantExp":
			return i == 1
		case "Format", "Scan":
			return i == 1 || name == "z"
		case "Bits", "SetBits", "Rand":
			return true
		default:
			return name == "z" // Package big names every other destination z.
		}
	case "strings", "strconv":
		return o.nameStarts("Append") || o.isMethod && !o.nameStarts("String", "Len", "Cap", "Size")
	case "fmt":
		return !o.isMethod || !o.nameStarts("String", "GoString")
	case "time":
		return o.nameStarts("Unmarshal", "GobDecode") || o.nameStarts("Append") && !isReceiver
	case "unicode/utf8":
		return o.nameStarts("Append", "Encode")
	case "image":
		return i == 0 && o.nameStarts("Set", "SubImage", "Decode")
	case "image/draw":
		return o.isMethod || i == 0
	case "regexp":
		return !isReceiver || o.nameStarts("Longest", "Unmarshal")
	case "reflect":
		return !o.nameStarts("DeepEqual", "TypeOf")
	case "encoding/json":
		return o.isMethod || !o.nameStarts("Marshal", "Valid")
	case "sync/atomic":
		return !o.nameStarts("Load")
	case "bytes":
		return !o.nameStarts("Compare", "Contains", "Count", "Equal", "Has", "Index", "LastIndex", "Len", "Cap", "String")
	case "sort":
		return !o.nameStarts("Search", "Find", "Len", "Less") && !strings.Contains(o.name, "Sorted")
	}
	return !isReceiver || types.IsInterface(o.params[0].Type()) || !o.nameStarts("String", "GoString", "Error", "Format")
}

// onlyInspects reports whether o is certain neither to write through argument i
// nor to hand any reference in it to other code, as a result or to a callback.
func (o opaque) onlyInspects(i int) bool {
	return !o.isAbstract() && !o.writes(i) && !o.rearranges() && !o.handsOut
}

// replaces reports whether o may store a pointer, slice or string into what argument i refers to.
func (o opaque) replaces(i int) bool {
	t := o.params[i].Type()
	switch {
	case !o.writes(i), o.path == "image", o.path == "index/suffixarray" && o.name != "Read", !o.isForeign && o.nameStarts("Bits", "Bytes"):
		return false
	case o.isMethod && i == 0, o.path == "math/big":
		return is[*types.Pointer](t)
	}
	return o.decodes() && i == len(o.params)-1
}

// ignoresHostOnly reports whether a method works without its receiver's
// host-only part, which is a time's location or an image's palette.
func (o opaque) ignoresHostOnly() bool {
	switch o.path {
	case "time":
		return o.name == "Add" || o.nameStarts("After", "Before", "Compare", "Equal", "In", "IsZero", "Local", "Nanosecond", "Round", "Sub", "Truncate", "Unix", "UTC")
	case "image":
		return o.nameStarts("Bounds", "ColorIndexAt", "PixOffset", "SetColorIndex")
	}
	return false
}
