package lower

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// This file lowers the operations that allocate memory of a size that is known only when they run.

// maxAllocation is the size in bytes above which Go's make panics.
const maxAllocation = 1 << 48

var (
	badLength   = runtimeError("makeslice: len out of range")
	badCapacity = runtimeError("makeslice: cap out of range")
	badGrowth   = runtimeError("growslice: len out of range")
	byteType    = types.Typ[types.Byte]
)

// allocate returns the address of n new elements. flag is the Int of an [ir.Allocate].
func (f *function) allocate(n *ir.Value, elem types.Type, flag int64) *ir.Value {
	return f.emit(ir.Value{Op: ir.Allocate, Type: ir.Ptr, Args: value{f.bytes(n, elem)}, Int: flag, Site: f.site()})
}

// fits returns the condition that a slice may have n elements.
func (f *function) fits(n *ir.Value, elem types.Type) *ir.Value {
	if size := Sizeof(elem); size != 0 {
		return f.op(ir.LeU, n, ir.Word(maxAllocation/size))
	}
	return f.op(ir.LeS, ir.Word(0), n)
}

func (f *function) checkMake(length, capacity *ir.Value, elem types.Type) {
	f.check(f.fits(length, elem), badLength)
	f.check(f.op(ir.And, f.fits(capacity, elem), f.op(ir.LeS, length, capacity)), badCapacity)
}

func (f *function) makeSlice(v *ssa.MakeSlice) value {
	length, capacity, elem := f.word(v.Len), f.word(v.Cap), elementOf(v.Type())
	f.checkMake(length, capacity, elem)
	return value{f.allocate(capacity, elem, 0), length, capacity}
}

// append lowers append(s, more...), where more is a slice or a string.
func (f *function) append(v *ssa.Call, s, more value) value {
	t, elem := v.Type(), elementOf(v.Type())
	old, n := s[1], f.op(ir.Add, s[1], more[1])
	result := f.spill(t, value{s[0], n, s[2]})
	f.when(f.op(ir.LtU, s[2], n), func() {
		f.check(f.fits(n, elem), badGrowth)
		capacity := n
		if size := Sizeof(elem); size != 0 {
			capacity = f.callRuntime(intrinsic.GrowCapacity, n, s[2], ir.Word(size), ir.Boolean(f.reprOf(elem).pointers))[0][0]
		}
		start := f.allocate(capacity, elem, ir.Uninitialised)
		f.move(start, s[0], f.bytes(old, elem), elem)
		f.emit(ir.Value{Op: ir.Clear, Args: value{f.element(start, n, elem), f.bytes(f.op(ir.Sub, capacity, n), elem)}, Site: f.site()})
		f.store(t, result, value{start, n, capacity})
	})
	grown := f.load(t, result)
	end := f.element(grown[0], old, elem)
	if more[1].Is(1) && !f.reprOf(elem).large { // This lets the element stay in registers.
		f.store(elem, end, f.load(elem, more[0]))
	} else {
		f.move(end, more[0], f.bytes(more[1], elem), elem)
	}
	return value{grown[0], n, grown[2]}
}

// concatenate lowers the sum of two strings. A sum that is only the operand of another is not built: its value is the
// list of its strings.
func (f *function) concatenate(v *ssa.BinOp) value {
	strings := slices.Concat(f.value(v.X), f.value(v.Y))
	if sum, ok := onlyUser(v).(*ssa.BinOp); ok && sum.Op == token.ADD {
		return strings
	}
	return f.join(strings)
}

// join returns a new string with the bytes of those whose addresses and lengths are listed.
func (f *function) join(strings value) value {
	ends := value{ir.Word(0)}
	for s := range slices.Chunk(strings, 2) {
		ends = append(ends, f.op(ir.Add, ends[len(ends)-1], s[1]))
	}
	length := ends[len(ends)-1]
	start := f.allocate(length, byteType, ir.Uninitialised)
	for i := 0; i < len(strings); i += 2 {
		f.move(f.element(start, ends[i/2], byteType), strings[i], strings[i+1], byteType)
	}
	return value{start, length}
}

// onlyUser returns the instruction that uses v, if there is just one and it is in the same block.
func onlyUser(v ssa.Value) ssa.Instruction {
	if users := *v.Referrers(); len(users) == 1 && users[0].Block() == v.(ssa.Instruction).Block() {
		return users[0]
	}
	return nil
}

// convertString lowers a conversion from or to a string.
func (f *function) convertString(v, operand ssa.Value) value {
	from, to, x := operand.Type(), v.Type(), f.value(operand)
	_, isConstant := operand.(*ssa.Const)
	switch {
	case is(from, types.IsInteger):
		return f.callRuntime(intrinsic.StringOfRune, f.word(operand))[0]
	case is(to, types.IsString) && Sizeof(elementOf(from)) != 1:
		return f.callRuntime(intrinsic.StringOfRunes, x...)[0]
	case is(to, types.IsString) && isComparedAtOnce(v):
		return x[:2]
	case is(to, types.IsString):
		return f.join(x[:2])
	case Sizeof(elementOf(to)) != 1:
		return f.callRuntime(intrinsic.RunesOfString, x...)[0]
	case isConstant:
		return append(f.join(x), x[1])
	}
	return f.callRuntime(intrinsic.BytesOfString, x...)[0]
}

// isComparedAtOnce reports whether a string is only compared, before anything can change the bytes that it was made of.
func isComparedAtOnce(v ssa.Value) bool {
	comparison, ok := onlyUser(v).(*ssa.BinOp)
	if !ok || comparison.Op == token.ADD {
		return false
	}
	instrs := comparison.Block().Instrs
	between := instrs[slices.Index(instrs, v.(ssa.Instruction)):slices.Index(instrs, ssa.Instruction(comparison))]
	return !slices.ContainsFunc(between, func(instr ssa.Instruction) bool {
		switch instr.(type) {
		case *ssa.Store, *ssa.Call, *ssa.RunDefers:
			return true
		}
		return false
	})
}
