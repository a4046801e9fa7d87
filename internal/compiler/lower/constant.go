package lower

import (
	"cmp"
	"encoding/binary"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// static returns the address of constant data.
func static(d *ir.Data) *ir.Value { return &ir.Value{Op: ir.Static, Type: ir.Ptr, Aux: d} }

func (f *function) constant(c *ssa.Const) value {
	if c.Value == nil {
		return f.zero(types.Default(c.Type()))
	}
	return f.basic(types.Default(c.Type()), c.Value)
}

// basic returns a constant of a basic type.
func (p *Program) basic(t types.Type, c constant.Value) value {
	part := p.reprOf(t).parts[0].typ
	float := func(c constant.Value) *ir.Value {
		x, _ := constant.Float64Val(c)
		if part == ir.F32 {
			narrow, _ := constant.Float32Val(c)
			x = float64(narrow)
		}
		return ir.Float(part, x)
	}
	switch {
	case is(t, types.IsBoolean):
		return value{ir.Boolean(constant.BoolVal(c))}
	case is(t, types.IsString):
		return p.text(constant.StringVal(c))
	case is(t, types.IsComplex):
		return value{float(constant.Real(c)), float(constant.Imag(c))}
	case is(t, types.IsFloat):
		return value{float(c)}
	}
	n, exact := constant.Int64Val(constant.ToInt(c))
	if !exact {
		u, _ := constant.Uint64Val(constant.ToInt(c))
		n = int64(u)
	}
	return value{ir.Int(part, n)}
}

// text returns a constant string.
func (p *Program) text(s string) value {
	if p.strings[s] == nil {
		p.strings[s] = &ir.Data{Bytes: []byte(s)}
	}
	return value{static(p.strings[s]), ir.Word(int64(len(s)))}
}

func newData(size int64) *ir.Data {
	return &ir.Data{Bytes: make([]byte, size), Words: map[int64]*ir.Value{}}
}

// A staticInit evaluates the initialiser of a package variable at compile time, and writes the result into
// data. Each method reports whether it succeeded. Only constants, functions and composite literals can be
// evaluated, and if boxes is set also interface values, and calls of functions that only return such an expression.
type staticInit struct {
	*Program
	pkg   *ssa.Package
	info  *types.Info
	data  *ir.Data
	boxes bool
	// arguments writes the value of each parameter of the function that is being evaluated.
	arguments map[types.Object]func(into *ir.Data, t types.Type, offset int64) bool
}

// into returns a staticInit that writes other data.
func (s staticInit) into(data *ir.Data) staticInit {
	s.data = data
	return s
}

// initialiserOf returns the expression that initialises a package variable, or nil. isSingle is false if the
// expression initialises several variables, as in var a, b = f().
func initialiserOf(info *types.Info, v types.Object) (e ast.Expr, isSingle bool) {
	for _, init := range info.InitOrder {
		if slices.ContainsFunc(init.Lhs, func(lhs *types.Var) bool { return lhs == v }) {
			return init.Rhs, len(init.Lhs) == 1
		}
	}
	return nil, true
}

func (s staticInit) variable(v types.Object, offset int64) bool {
	e, isSingle := initialiserOf(s.info, v)
	return isSingle && (e == nil || s.write(e, v.Type(), offset))
}

// put writes the parts of a lowered constant at an offset.
func (s staticInit) put(t types.Type, offset int64, v value) bool {
	for i, part := range s.reprOf(t).parts {
		if at := offset + part.offset; v[i].Op == ir.Const {
			copy(s.data.Bytes[at:][:part.typ.Size()], binary.LittleEndian.AppendUint64(nil, uint64(v[i].Int)))
		} else {
			s.data.Words[at] = v[i]
		}
	}
	return true
}

// write evaluates e as a value of type t, and writes it at an offset.
func (s staticInit) write(e ast.Expr, t types.Type, offset int64) bool {
	e = ast.Unparen(e)
	tv := s.info.Types[e]
	if tv.IsNil() {
		return true
	} else if types.IsInterface(t) && (!s.boxes || !types.IsInterface(tv.Type)) {
		return s.boxes && s.box(e, t, offset)
	} else if tv.Value != nil {
		return s.put(t, offset, s.basic(t, tv.Value))
	}
	switch e := e.(type) {
	case *ast.UnaryExpr:
		composite, ok := ast.Unparen(e.X).(*ast.CompositeLit)
		return ok && e.Op == token.AND && s.write(composite, t, offset)
	case *ast.CompositeLit:
		return s.composite(e, t, offset)
	case *ast.SelectorExpr:
		return s.info.Selections[e] == nil && s.function(e.Sel, t, offset)
	case *ast.CallExpr:
		return s.boxes && s.call(e, t, offset)
	case *ast.Ident:
		if write := s.arguments[s.info.Uses[e]]; write != nil {
			return write(s.data, t, offset)
		}
		return s.function(e, t, offset)
	case *ast.FuncLit:
		s.pkg.Build()
		for _, fn := range s.pkg.Func("init").AnonFuncs {
			if fn.Syntax() == e {
				return s.put(t, offset, value{s.closure(fn)})
			}
		}
	}
	return false
}

// box writes an interface value of type t that holds e.
func (s staticInit) box(e ast.Expr, t types.Type, offset int64) bool {
	dynamic := types.Default(s.info.TypeOf(e))
	inner := s.into(newData(Sizeof(dynamic)))
	if !inner.write(e, dynamic, 0) {
		return false
	}
	word := static(inner.data)
	if s.IsDirect(dynamic) {
		word = cmp.Or(inner.data.Words[0], null)
	}
	return s.put(t, offset, value{tag(s.TagOfType(dynamic)), word})
}

// call evaluates the call of a function whose body is one return statement, such as errors.New.
func (s staticInit) call(e *ast.CallExpr, t types.Type, offset int64) bool {
	fn := typeutil.StaticCallee(s.info, e)
	if fn == nil || s.arguments != nil || fn.Signature().Recv() != nil || fn.Signature().Variadic() || fn.Signature().TypeParams() != nil {
		return false
	}
	callee := s.ssa.FuncValue(fn)
	decl, _ := callee.Syntax().(*ast.FuncDecl)
	if decl == nil || decl.Body == nil || len(decl.Body.List) != 1 || len(e.Args) != fn.Signature().Params().Len() {
		return false
	}
	body := staticInit{s.Program, callee.Pkg, s.sources[fn.Pkg()].Info, s.data, true, map[types.Object]func(*ir.Data, types.Type, int64) bool{}}
	for i, arg := range e.Args {
		body.arguments[fn.Signature().Params().At(i)] = func(data *ir.Data, t types.Type, offset int64) bool { return s.into(data).write(arg, t, offset) }
	}
	ret, ok := decl.Body.List[0].(*ast.ReturnStmt)
	return ok && len(ret.Results) == 1 && body.write(ret.Results[0], t, offset)
}

func (s staticInit) function(name *ast.Ident, t types.Type, offset int64) bool {
	fn, ok := s.info.Uses[name].(*types.Func)
	return ok && fn.Signature().TypeParams() == nil && s.put(t, offset, value{s.closure(s.ssa.FuncValue(fn))})
}

func (s staticInit) composite(e *ast.CompositeLit, t types.Type, offset int64) bool {
	indices := make([]int64, len(e.Elts)) // the field number or array index of each element
	var n, next int64                     // the length so far, and the index of an element without a key
	elements := slices.Clone(e.Elts)
	fields, isStruct := t.Underlying().(*types.Struct)
	for i, element := range elements {
		if pair, keyed := element.(*ast.KeyValueExpr); keyed && isStruct {
			elements[i] = pair.Value
			field := s.info.Uses[pair.Key.(*ast.Ident)].(*types.Var)
			next = int64(slices.Index(slices.Collect(fields.Fields()), field))
		} else if keyed && s.info.Types[pair.Key].Value != nil {
			elements[i] = pair.Value
			next, _ = constant.Int64Val(constant.ToInt(s.info.Types[pair.Key].Value))
		}
		indices[i] = next
		next++
		n = max(n, next)
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		inner := s.into(newData(Sizeof(u.Elem())))
		return inner.composite(e, u.Elem(), 0) && s.put(t, offset, value{static(inner.data)})
	case *types.Slice:
		inner := s.into(newData(n * Sizeof(u.Elem())))
		return inner.composite(e, types.NewArray(u.Elem(), n), 0) && s.put(t, offset, value{static(inner.data), ir.Word(n), ir.Word(n)})
	case *types.Map:
		return false
	}
	for i, element := range elements {
		if isStruct && !s.write(element, fields.Field(int(indices[i])).Type(), offset+offsetOf(fields, int(indices[i]))) ||
			!isStruct && !s.write(element, elementOf(t), offset+indices[i]*Sizeof(elementOf(t))) {
			return false
		}
	}
	return true
}
