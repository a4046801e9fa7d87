package lower

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// alloca returns zeroed stack memory, which is new each time that the current block runs.
func (f *function) alloca(size int64) *ir.Value {
	return f.emit(ir.Value{Op: ir.Alloca, Type: ir.Ptr, Int: size, Site: f.site()})
}

// entryAlloca returns memory that lasts for the whole call.
func (f *function) entryAlloca(size int64) *ir.Value {
	return f.entry.Append(&ir.Value{Op: ir.Alloca, Type: ir.Ptr, Int: size, Site: f.site()})
}

// offset returns the address n bytes after p.
func (f *function) offset(p *ir.Value, n int64) *ir.Value {
	return f.block.New(ir.PtrAdd, ir.Ptr, p, ir.Word(n))
}

// element returns the address of an element of the array that starts at p.
func (f *function) element(p, index *ir.Value, elem types.Type) *ir.Value {
	return f.block.New(ir.PtrAdd, ir.Ptr, p, f.bytes(index, elem))
}

// bytes returns the size of n elements.
func (f *function) bytes(n *ir.Value, elem types.Type) *ir.Value {
	return f.op(ir.Mul, n, ir.Word(Sizeof(elem)))
}

// checkedAddress returns a pointer that is about to be dereferenced, after a nil check if it may be nil.
func (f *function) checkedAddress(pointer ssa.Value) *ir.Value {
	p := f.scalar(pointer)
	switch pointer.(type) {
	case *ssa.FieldAddr, *ssa.IndexAddr, *ssa.FreeVar:
	default:
		f.check(f.op(ir.NotNil, p), nilPointer)
	}
	return p
}

func (f *function) move(to, from, size *ir.Value, elem types.Type) {
	v := f.emit(ir.Value{Op: ir.Move, Args: value{to, from, size}, Site: f.site()})
	if f.reprOf(elem).pointers {
		v.Int = ir.HoldsPointers
	}
}

func (f *function) load(t types.Type, p *ir.Value) (v value) {
	s := f.reprOf(t)
	if s.large {
		return value{f.spill(t, value{p})}
	}
	for _, part := range s.parts {
		v = append(v, f.block.New(ir.Load, part.typ, f.offset(p, part.offset)))
	}
	return v
}

func (f *function) store(t types.Type, p *ir.Value, v value) {
	s := f.reprOf(t)
	if s.large {
		f.move(p, v[0], ir.Word(s.size), t)
		return
	}
	for i, part := range s.parts {
		store := f.emit(ir.Value{Op: ir.Store, Args: value{f.offset(p, part.offset), v[i]}, Site: f.site()})
		if f.inRuntime {
			store.Int = ir.Trusted
		}
	}
}

// spill returns the address of a new copy of v.
func (f *function) spill(t types.Type, v value) *ir.Value {
	p := f.alloca(Sizeof(t))
	f.store(t, p, v)
	return p
}

// inMemory returns the address of v, which must not be written.
func (f *function) inMemory(t types.Type, v value) *ir.Value {
	if f.reprOf(t).large {
		return v[0]
	}
	return f.spill(t, v)
}

// partAt returns the field or element of a large value that lies at p. A large result needs no copy, because
// the memory of a large value never changes.
func (f *function) partAt(t types.Type, p *ir.Value) value {
	if f.reprOf(t).large {
		return value{p}
	}
	return f.load(t, p)
}

func (f *function) zero(t types.Type) (v value) {
	s := f.reprOf(t)
	if s.large {
		return value{f.alloca(s.size)}
	}
	for _, part := range s.parts {
		v = append(v, ir.Int(part.typ, 0))
	}
	return v
}

func (f *function) field(t types.Type, v value, field int) value {
	s := t.Underlying().(*types.Struct)
	if f.reprOf(t).large {
		return f.partAt(s.Field(field).Type(), f.offset(v[0], offsetOf(s, field)))
	}
	for i := range field {
		v = v[len(f.reprOf(s.Field(i).Type()).parts):]
	}
	return v[:len(f.reprOf(s.Field(field).Type()).parts)]
}

// word returns an index or a length as an I64.
func (f *function) word(v ssa.Value) *ir.Value {
	return f.resize(f.scalar(v), isSigned(v.Type()), ir.I64)
}

// checkBound checks that "x op limit" holds, and returns x as an I64. op is an unsigned comparison, which
// catches a negative x too.
func (f *function) checkBound(op ir.Op, x ssa.Value, limit *ir.Value, faults boundsFaults) *ir.Value {
	n, fault := f.word(x), faults.signed
	if !isSigned(x.Type()) {
		fault = faults.unsigned
	}
	f.check(f.op(op, n, limit), fault, n, limit)
	return n
}

func (f *function) index(v *ssa.Index) value {
	x := f.value(v.X)
	if array, ok := v.X.Type().Underlying().(*types.Array); ok {
		i := f.checkBound(ir.LtU, v.Index, ir.Word(array.Len()), badIndex)
		return f.partAt(v.Type(), f.element(f.inMemory(array, x), i, v.Type()))
	}
	return f.load(v.Type(), f.element(x[0], f.checkBound(ir.LtU, v.Index, x[1], badIndex), v.Type()))
}

// sequence returns the start, length and capacity of a slice, a string or a pointer to an array.
func (f *function) sequence(x ssa.Value) (start, length, capacity *ir.Value) {
	if isPointer(x.Type()) {
		n := ir.Word(elementOf(x.Type()).Underlying().(*types.Array).Len())
		return f.checkedAddress(x), n, n
	}
	v := f.value(x)
	return v[0], v[1], v[len(v)-1]
}

func (f *function) indexAddress(v *ssa.IndexAddr) *ir.Value {
	start, length, _ := f.sequence(v.X)
	return f.element(start, f.checkBound(ir.LtU, v.Index, length, badIndex), elementOf(v.Type()))
}

// slice lowers x[lo:hi:max]. Like gc, it checks the bounds from right to left.
func (f *function) slice(v *ssa.Slice) value {
	start, hi, limit := f.sequence(v.X)
	_, isSlice := v.X.Type().Underlying().(*types.Slice)
	outer, low, lo := pastEnd[isSlice], lowPastHigh, ir.Word(0)
	if made, ok := v.X.(*ssa.Alloc); ok && made.Comment == "makeslice" { // This is how package ssa writes make with a constant capacity.
		f.checkMake(f.word(v.High), limit, elementOf(v.Type()))
	}
	if v.Max != nil {
		limit = f.checkBound(ir.LeU, v.Max, limit, maxPastEnd[isSlice])
		outer, low = highPastMax, lowPastHighOfThree
	}
	if v.High != nil {
		hi = f.checkBound(ir.LeU, v.High, limit, outer)
	}
	if v.Low != nil {
		lo = f.checkBound(ir.LeU, v.Low, hi, low)
	}
	if is(v.Type(), types.IsString) {
		return value{f.element(start, lo, types.Typ[types.Byte]), f.op(ir.Sub, hi, lo)}
	}
	return value{f.element(start, lo, elementOf(v.Type())), f.op(ir.Sub, hi, lo), f.op(ir.Sub, limit, lo)}
}
