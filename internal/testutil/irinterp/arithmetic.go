package irinterp

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// Every value is held as its bits, zero-extended to 64.

func truncate(t ir.Type, x uint64) uint64 {
	if t == ir.Bool {
		return x & 1
	}
	return x & (1<<(8*t.Size()) - 1)
}

func signed(t ir.Type, x uint64) int64 {
	unused := 64 - 8*t.Size()
	return int64(x) << unused >> unused
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func toFloat(t ir.Type, x uint64) float64 {
	if t == ir.F32 {
		return float64(math.Float32frombits(uint32(x)))
	}
	return math.Float64frombits(x)
}

// fromNumber rounds a number to a float of type t, in one step.
func fromNumber[N float64 | int64 | uint64](t ir.Type, x N) uint64 {
	if t == ir.F32 {
		return uint64(math.Float32bits(float32(x)))
	}
	return math.Float64bits(float64(x))
}

// arbitrary is the result of a shift or a conversion whose operand is out of range. Lowering computes those and
// then selects another value. A pass that lets this value through changes the outcome.
const arbitrary = 0x5a5a5a5a5a5a5a5a

// compute returns the result of a pure operation.
func compute(v *ir.Value, args []uint64) uint64 {
	x, from := args[0], v.Args[0].Type
	switch v.Op {
	case ir.Copy, ir.Trunc, ir.ZExt, ir.Bitcast:
		return x
	case ir.SExt:
		return uint64(signed(from, x))
	case ir.FloatToFloat:
		return fromNumber(v.Type, toFloat(from, x))
	case ir.SignedToFloat:
		return fromNumber(v.Type, signed(from, x))
	case ir.UnsignedToFloat:
		return fromNumber(v.Type, x)
	case ir.FloatToSigned:
		whole, limit := math.Trunc(toFloat(from, x)), math.Ldexp(1, int(8*v.Type.Size()-1))
		if -limit <= whole && whole < limit {
			return uint64(int64(whole))
		}
		return arbitrary
	case ir.Select:
		return args[2-x]
	case ir.PtrAdd:
		return x + args[1]
	case ir.NotNil:
		return bit(x != 0)
	case ir.Builtin:
		return builtin(v.Aux.(ir.BuiltinOp), from, args)
	}
	return binary(v.Op, from, x, args[1])
}

// binary computes arithmetic or a comparison on operands of type t.
func binary(op ir.Op, t ir.Type, x, y uint64) uint64 {
	if t.IsFloat() {
		return floatBinary(op, t, toFloat(t, x), toFloat(t, y))
	}
	sx, sy, width := signed(t, x), signed(t, y), uint64(8*t.Size())
	switch op {
	case ir.DivS, ir.RemS, ir.DivU, ir.RemU:
		if y == 0 || (op == ir.DivS || op == ir.RemS) && sy == -1 && x == 1<<(width-1) {
			end(Undefined, "%v of %d by %d traps", op, sx, sy)
		}
	case ir.Shl, ir.ShrS, ir.ShrU:
		if y >= width {
			return arbitrary
		}
	}
	switch op {
	case ir.Add:
		return x + y
	case ir.Sub:
		return x - y
	case ir.Mul:
		return x * y
	case ir.DivS:
		return uint64(sx / sy)
	case ir.DivU:
		return x / y
	case ir.RemS:
		return uint64(sx % sy)
	case ir.RemU:
		return x % y
	case ir.MulHigh:
		high, _ := bits.Mul64(x, y)
		return high
	case ir.And:
		return x & y
	case ir.Or:
		return x | y
	case ir.Xor:
		return x ^ y
	case ir.Shl:
		return x << y
	case ir.ShrS:
		return uint64(sx >> y)
	case ir.ShrU:
		return x >> y
	case ir.Eq:
		return bit(x == y)
	case ir.Ne:
		return bit(x != y)
	case ir.LtS:
		return bit(sx < sy)
	case ir.LeS:
		return bit(sx <= sy)
	case ir.LtU:
		return bit(x < y)
	case ir.LeU:
		return bit(x <= y)
	}
	panic(fmt.Sprintf("the interpreter lacks the operation %v", op))
}

// floatBinary computes in float64. That has more than twice the precision of float32, so rounding its sum,
// difference, product or quotient once more gives the correct float32.
func floatBinary(op ir.Op, t ir.Type, x, y float64) uint64 {
	switch op {
	case ir.Add:
		return fromNumber(t, x+y)
	case ir.Sub:
		return fromNumber(t, x-y)
	case ir.Mul:
		return fromNumber(t, x*y)
	case ir.DivS:
		return fromNumber(t, x/y)
	case ir.Eq:
		return bit(x == y)
	case ir.Ne:
		return bit(x != y)
	case ir.LtS:
		return bit(x < y)
	case ir.LeS:
		return bit(x <= y)
	}
	panic(fmt.Sprintf("the interpreter lacks the operation %v on floats", op))
}

var floatBuiltins = map[ir.BuiltinOp]func(float64) float64{
	ir.Sqrt: math.Sqrt, ir.Floor: math.Floor, ir.Ceil: math.Ceil, ir.RoundToZero: math.Trunc, ir.RoundToEven: math.RoundToEven,
}

func builtin(op ir.BuiltinOp, t ir.Type, args []uint64) uint64 {
	x, width := args[0], int(8*t.Size())
	switch op {
	case ir.Negate:
		return x ^ 1<<(width-1)
	case ir.Abs:
		return x &^ (1 << (width - 1))
	case ir.FMA: // Lowering makes it only for float64.
		return fromNumber(t, math.FMA(toFloat(t, x), toFloat(t, args[1]), toFloat(t, args[2])))
	case ir.LeadingZeros:
		return uint64(width - bits.Len64(x))
	case ir.TrailingZeros:
		return uint64(min(width, bits.TrailingZeros64(x)))
	case ir.OnesCount:
		return uint64(bits.OnesCount64(x))
	}
	return fromNumber(t, floatBuiltins[op](toFloat(t, x)))
}
