package lower

import (
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// An interface value is two words, as with gc. The first is 0 for nil, or the tag of the dynamic type, or the host's
// word for that type. The second is the value itself if [IsDirect] says so, and otherwise the address of a copy that
// never changes. Whatever depends on the dynamic type is an [ir.Dispatch] on the tag.

// IsDirect reports whether an interface holds a value of type t in its second word. That is so for the types that
// consist of one pointer.
func (p *Program) IsDirect(t types.Type) bool {
	s := p.reprOf(t)
	return s.size == ir.Ptr.Size() && s.pointers
}

// StaticType returns the Aux of a Translate for the values of an interface or func type. Types with the same
// underlying type share it, because a pointer to one converts to a pointer to the other.
func StaticType(t types.Type) ir.StaticType { return ir.StaticType(TypeNames(t.Underlying())[0]) }

// translate returns the tag for the first word of an interface value or a closure, whose static type is t.
func (f *function) translate(t types.Type, word *ir.Value) *ir.Value {
	if word.Op.IsConstant() {
		return word
	}
	return f.emit(ir.Value{Op: ir.Translate, Type: ir.I64, Args: value{word}, Aux: StaticType(t)})
}

// checkedTag is translate for a use that would take an unknown word for some other type.
func (f *function) checkedTag(t types.Type, word *ir.Value) *ir.Value {
	tag := f.translate(t, word)
	f.check(f.op(ir.LtU, tag, ir.Word(abi.TagLimit)), ir.UnknownTag)
	return tag
}

// makeInterface builds an interface value. A value that is not direct is copied to the stack.
func (f *function) makeInterface(v *ssa.MakeInterface) value {
	t, x := v.X.Type(), f.value(v.X)
	if !f.IsDirect(t) {
		x = value{f.spill(t, x)}
	}
	return value{tag(f.TagOfType(t)), x[0]}
}

// contents returns the value of type t that an interface's second word stands for.
func (f *function) contents(t types.Type, data *ir.Value) value {
	if f.IsDirect(t) {
		return value{data}
	}
	return f.partAt(t, data)
}

// changeType lowers a conversion that keeps a value's representation. A host word is translated before it changes
// its static type, so that each Translate tells which of the host's types the kernel uses.
func (f *function) changeType(from ssa.Value, to types.Type) value {
	x := f.value(from)
	if !types.IsInterface(to) || types.Identical(from.Type().Underlying(), to.Underlying()) {
		return x
	}
	return value{f.translate(from.Type(), x[0]), x[1]}
}

// invoke lowers the call of an interface's method.
func (f *function) invoke(c *ssa.CallCommon, receiver, args value, m manner) []value {
	type key struct {
		iface  types.Type
		method string
		manner
	}
	p, iface, method := f.Program, c.Value.Type(), c.Method
	targets := p.byDynamicType(iface, f.resultTypes(c.Signature()), func(t types.Type) *ir.Func {
		if !p.IsDirect(t) {
			t = types.NewPointer(t)
		}
		return p.funcFor(version{fn: p.ssa.LookupMethod(t, method.Pkg(), method.Name()), manner: m})
	})
	targets.Key = key{p.canonical(iface), method.Id(), m}
	f.check(f.op(ir.Ne, receiver[0], ir.Word(0)), nilPointer)
	call := ir.Value{Op: ir.Dispatch, Aux: targets, Args: value{f.translate(iface, receiver[0]), null}}
	return f.emitCall(call, c.Signature(), slices.Concat(receiver[1:], args))
}

// canonical returns one and the same type for all that are identical to t.
func (p *Program) canonical(t types.Type) types.Type {
	if p.canonicals.At(t) == nil {
		p.canonicals.Set(t, t)
	}
	return p.canonicals.At(t).(types.Type)
}

// byDynamicType describes a Dispatch that has a target for each type which implements an interface.
func (p *Program) byDynamicType(iface types.Type, results []ir.Type, target func(types.Type) *ir.Func) *ir.Targets {
	known := map[int64]*ir.Func{}
	return &ir.Targets{Results: results, For: func(tag int64) *ir.Func {
		if _, ok := known[tag]; !ok {
			known[tag] = nil
			if t := p.tagged[tag-1].typ; t != nil && types.Implements(t, iface.Underlying().(*types.Interface)) {
				known[tag] = target(t)
			}
		}
		return known[tag]
	}}
}

// A question is something that a kernel asks about a dynamic type. A function for each type gives the answer.
type question struct {
	name    string
	subject types.Type // canonical, or nil
}

type answerKey struct {
	question
	dynamic types.Type // canonical
}

// askType dispatches on the tag of a value of an interface type, which is not nil. answer emits the body of the function
// for one dynamic type, and returns its results. It must use only the function that it is given.
func (f *function) askType(q question, iface types.Type, tag *ir.Value, args value, results []ir.Type, answer func(*function, types.Type, value) value) (v value) {
	p, params := f.Program, []ir.Type{ir.Ptr}
	for _, a := range args {
		params = append(params, a.Type)
	}
	targets := p.byDynamicType(iface, results, func(t types.Type) *ir.Func {
		key := answerKey{q, p.canonical(t)}
		if p.answers[key] == nil {
			out := &ir.Func{Name: q.name + "." + RuntimeName(t), Params: params, Results: results, Library: true, Anonymous: true, AfterPass: p.AfterPass}
			out.Lower = func() {
				g := &function{Program: p, out: out, entry: out.NewBlock()}
				g.block = g.entry
				var received value
				for i, t := range params {
					received = append(received, g.emit(ir.Value{Op: ir.Param, Type: t, Int: int64(i)}))
				}
				controls := answer(g, t, received[1:])
				g.block.Controls = controls
			}
			p.answers[key] = out
		}
		return p.answers[key]
	})
	targets.Key = answerKey{q, p.canonical(iface)}
	call := f.emit(ir.Value{Op: ir.Dispatch, Aux: targets, Args: slices.Concat(value{tag, null}, args), Site: f.site()})
	for i, t := range results {
		v = append(v, f.emit(ir.Value{Op: ir.Result, Type: t, Args: value{call}, Int: int64(i)}))
	}
	return v
}

var (
	stringType  = types.Typ[types.String]
	stringParts = []ir.Type{ir.Ptr, ir.I64}
)

// dynamicName returns the name of the dynamic type, as a string.
func (f *function) dynamicName(iface types.Type, tag *ir.Value) value {
	return f.askType(question{name: "name"}, iface, tag, nil, stringParts, func(g *function, t types.Type, _ value) value {
		return g.text(RuntimeName(t))
	})
}

// missingMethod returns the name of the first method of wanted that the dynamic type lacks, or "".
func (f *function) missingMethod(iface types.Type, tag *ir.Value, wanted types.Type) value {
	return f.askType(question{"missing", f.canonical(wanted)}, iface, tag, nil, stringParts, func(g *function, t types.Type, _ value) value {
		if m, _ := types.MissingMethod(t, wanted.Underlying().(*types.Interface), true); m != nil {
			return g.text(m.Name())
		}
		return g.text("")
	})
}

// choose returns the result of then if the condition holds, and otherwise the zero value of t.
func (f *function) choose(t types.Type, condition *ir.Value, then func() value) value {
	variable := f.alloca(Sizeof(t))
	f.when(condition, func() { f.store(t, variable, then()) })
	return f.partAt(t, variable)
}

func badConversion(format string, args ...reflect.Kind) *abi.Fault {
	return &abi.Fault{Kind: abi.Assertion, Format: "interface conversion: " + format, Args: args}
}

// typeAssert lowers x.(T), and returns the value and the comma-ok flag.
func (f *function) typeAssert(v *ssa.TypeAssert) []value {
	if types.IsInterface(v.AssertedType) {
		return f.assertInterface(v)
	}
	x, from, to := f.value(v.X), v.X.Type(), v.AssertedType
	tag := f.checkedTag(from, x[0])
	matches := f.op(ir.Eq, tag, ir.Word(f.TagOfType(to)))
	if !v.CommaOk {
		is, not := escapeFormat(RuntimeName(from))+" is ", ", not "+escapeFormat(RuntimeName(to))
		f.when(f.not(matches), func() {
			f.check(f.op(ir.Ne, tag, ir.Word(0)), badConversion(is+"nil"+not))
			f.check(ir.Boolean(false), badConversion(is+"%s"+not, reflect.String), f.dynamicName(from, tag)...)
		})
	}
	return []value{f.choose(to, matches, func() value { return f.contents(to, x[1]) }), {matches}}
}

// assertInterface is typeAssert for a T that is an interface.
func (f *function) assertInterface(v *ssa.TypeAssert) []value {
	x, from, to := f.value(v.X), v.X.Type(), v.AssertedType
	notNil, name := f.op(ir.Ne, x[0], ir.Word(0)), escapeFormat(RuntimeName(to))
	if precedesMethodValue(v) {
		f.check(notNil, nilPointer)
	} else if !v.CommaOk {
		f.check(notNil, badConversion("interface is nil, not "+name))
	}
	if types.Implements(from, to.Underlying().(*types.Interface)) {
		return []value{f.changeType(v.X, to), {notNil}}
	}
	tag := f.translate(from, x[0])
	missing := f.choose(stringType, notNil, func() value { return f.missingMethod(from, tag, to) })
	matches := f.op(ir.And, notNil, f.op(ir.Eq, missing[1], ir.Word(0)))
	if !v.CommaOk {
		f.when(f.not(matches), func() {
			fault := badConversion("%s is not "+name+": missing method %s", reflect.String, reflect.String)
			f.check(ir.Boolean(false), fault, slices.Concat(f.dynamicName(from, tag), missing)...)
		})
	}
	return []value{{f.op(ir.Select, matches, tag, ir.Word(0)), f.op(ir.Select, matches, x[1], null)}, {matches}}
}

// precedesMethodValue reports whether v is the nil check that package ssa adds before it makes a method value.
func precedesMethodValue(v *ssa.TypeAssert) bool {
	instrs := v.Block().Instrs
	closure, ok := instrs[slices.Index(instrs, ssa.Instruction(v))+1].(*ssa.MakeClosure)
	return ok && closure.Fn.(*ssa.Function).Parent() == nil && closure.Bindings[0] == v.X
}

// equalInterfaces lowers x == y. As in Go, it panics if both have the same dynamic type, and that is not comparable.
func (f *function) equalInterfaces(iface types.Type, x, y value) *ir.Value {
	if x[0].Is(0) || y[0].Is(0) {
		return f.op(ir.Eq, x[0], y[0])
	}
	tag, other := f.checkedTag(iface, x[0]), f.checkedTag(iface, y[0])
	if other.Op == ir.Tag {
		tag, other = other, tag
	}
	same := f.op(ir.Eq, tag, other)
	differ := f.choose(flagType, f.op(ir.And, same, f.op(ir.Ne, tag, ir.Word(0))), func() value {
		return f.askType(question{name: "differ"}, iface, tag, value{x[1], y[1]}, []ir.Type{ir.Bool}, (*function).differ)
	})
	return f.op(ir.And, same, f.not(differ[0]))
}

// differ compares the values of type t in two interfaces, given their second words.
func (f *function) differ(t types.Type, data value) value {
	if !types.Comparable(t) {
		f.check(ir.Boolean(false), runtimeError("comparing uncomparable type "+escapeFormat(RuntimeName(t))))
		return value{ir.Boolean(true)}
	}
	return value{f.not(f.equal(t, f.contents(t, data[0]), f.contents(t, data[1])))}
}

// alsoEqual returns "so far && x == y". The comparison is skipped if so far is false and it might panic.
func (f *function) alsoEqual(soFar *ir.Value, t types.Type, x, y value) *ir.Value {
	if !holdsInterface(t) {
		return f.op(ir.And, soFar, f.equal(t, x, y))
	}
	return f.choose(flagType, soFar, func() value { return value{f.equal(t, x, y)} })[0]
}

// holdsInterface reports whether t, or one of its fields or elements, is an interface.
func holdsInterface(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool { return holdsInterface(f.Type()) })
	case *types.Array:
		return holdsInterface(u.Elem())
	}
	return types.IsInterface(t)
}

// onSlice emits the body of one of the functions by which the portable sort.Slice works on the slice in an interface.
// That is the length, or with two more arguments a swap of the elements at those indices.
func (f *function) onSlice(name string, args value) value {
	iface := f.fn.Signature.Params().At(0).Type()
	f.check(f.op(ir.Ne, args[0], ir.Word(0)), notASlice("zero"))
	return f.askType(question{name: name}, iface, f.translate(iface, args[0]), args[1:], f.out.Results, func(g *function, t types.Type, args value) value {
		if _, ok := t.Underlying().(*types.Slice); !ok {
			g.check(ir.Boolean(false), notASlice(RuntimeName(t)))
			return slices.Repeat(value{ir.Word(0)}, len(g.out.Results))
		}
		s, elem := g.contents(t, args[0]), elementOf(t)
		if len(args) == 1 {
			return s[1:2]
		}
		p, q := g.element(s[0], args[1], elem), g.element(s[0], args[2], elem)
		x, y := g.load(elem, p), g.load(elem, q)
		g.store(elem, p, y)
		g.store(elem, q, x)
		return nil
	})
}

func notASlice(name string) *abi.Fault {
	return &abi.Fault{Kind: abi.Error, Format: "reflect: call of Swapper on " + escapeFormat(name) + " Value"}
}
