package emit

import (
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

// This file writes the values of a vectorised function. A varying value is a C vector. Any other is a scalar
// that holds the value in lane 0, from which the other lanes follow by its stride. In vectors, addresses are
// integers.

func vectorName(t ir.Type) string {
	switch t {
	case ir.Bool:
		return "mask"
	case ir.Ptr:
		return "vu64"
	}
	return "v" + typeNames[t]
}

// blend returns the C that selects yes in the lanes of mask, and no in the others.
func blend(t ir.Type, mask, yes, no string) string {
	if t == ir.Bool {
		return fmt.Sprintf("((%s & %s) | (~%[1]s & %[3]s))", mask, yes, no)
	}
	return fmt.Sprintf("(%s ? %s : %s)", mask, yes, no)
}

// shape returns the shape of a value as the current block sees it.
func (l *laneWriter) shape(v *ir.Value) lanes.Shape {
	s, _ := l.ShapeIn(l.block, v)
	return s
}

// vector returns the C for a value as a vector, widening a scalar if need be.
func (l *laneWriter) vector(v *ir.Value) string {
	s, liveOut := l.ShapeIn(l.block, v)
	name, t := l.name(v), vectorName(v.Type)
	switch {
	case liveOut:
		return name + "_out"
	case s.Varying:
		return name
	case v.Type == ir.Bool:
		return "CONVERT(mask, (vu8)(u8)" + name + ")"
	case s.Uniform():
		return fmt.Sprintf("(%s)(%s)%s", t, t[1:], name)
	}
	return fmt.Sprintf("((%s)(%s)%s + CONVERT(%[1]s, IOTA) * (%[2]s)%[4]dll)", t, t[1:], name, s.Stride)
}

// lane returns the text for the value in the lane that the C variable i names.
func (l *laneWriter) lane(v *ir.Value) string {
	switch s, t := l.shape(v), typeNames[v.Type]; {
	case s.Varying && v.Type == ir.Bool:
		return "HAS(" + l.vector(v) + ", i)"
	case s.Varying:
		return fmt.Sprintf("(%s)%s[i]", t, l.vector(v))
	case !s.Uniform():
		return fmt.Sprintf("(%s)(%s + i * %dll)", t, l.name(v), s.Stride)
	}
	return l.name(v)
}

func (l *laneWriter) each(values []*ir.Value, text func(*ir.Value) string) (texts []string) {
	for _, v := range values {
		texts = append(texts, text(v))
	}
	return texts
}

// writeValue declares and computes one value, as a scalar or as a vector according to its shape.
func (l *laneWriter) writeValue(v *ir.Value) {
	s, name := l.Shape(v), l.name(v)
	t := typeNames[v.Type]
	if s.Varying {
		t = vectorName(v.Type)
	}
	if v.Type != ir.Void {
		l.declare("%s %s = {0}", t, name)
	}
	switch {
	case v.Op == ir.Phi:
		l.declare("%s %s_in = {0}", t, name)
		l.printf("%s = %[1]s_in;", name)
	case v.Op == ir.Alloca:
		l.declare("u64 %s_memory[lanes * %d]", name, lanes.SlotSize(v)/8)
		l.printf("%s = (ptr)%[1]s_memory; %s", name, l.forEachLane(fmt.Sprintf("__builtin_memset(%s, 0, %d);", l.lane(v), v.Int)))
	case v.Op == ir.Result:
	case !s.Varying:
		l.printf("%s", l.statement(v, l.names(v.Args), l.name))
	case v.Op == ir.Check:
		l.check(v)
	case v.Op == ir.Load || v.Op == ir.Store:
		l.printf("%s", l.access(v))
	case v.Op.IsPure() && v.Op != ir.TagOf:
		l.printf("%s = %s;", name, l.vectorExpression(v))
	default:
		l.printf("%s", l.scalarised(v))
	}
	if l.LiveOut[v] {
		l.declare("%s %s_out = {0}", vectorName(v.Type), name)
		l.printf("%s_out = %s;", name, blend(v.Type, l.mask, l.vector(v), name+"_out"))
	}
}

// forEachLane returns a C loop that runs a statement for each active lane i.
func (l *laneWriter) forEachLane(statement string) string {
	if l.mask == allLanes {
		return "FOR_ALL { " + statement + " }"
	}
	return "FOR_EACH(" + l.mask + ") { " + statement + " }"
}

// scalarised returns the C that executes v for each active lane in turn, and collects the results in vectors.
func (l *laneWriter) scalarised(v *ir.Value) string {
	var before, after string
	statement := l.statement(v, l.each(v.Args, l.lane), func(result *ir.Value) string {
		t, name := typeNames[result.Type], l.name(result)
		before += fmt.Sprintf("%s %s_lanes[lanes] = {0}; ", t, name)
		after += fmt.Sprintf(" %s = %s;", name, load(result.Type, name+"_lanes", allLanes))
		return name + "_lanes[i]"
	})
	return "{ " + before + l.forEachLane(statement) + after + " }"
}

// load returns the C for a vector load from consecutive addresses, in the lanes of mask.
func load(t ir.Type, address, mask string) string {
	inMemory := vectorName(t)
	if t == ir.Bool {
		inMemory = "vu8"
	}
	text := fmt.Sprintf("LOAD(%s, %s)", inMemory, address)
	if mask != allLanes {
		text = fmt.Sprintf("LOAD_SOME(%s, %s, %s, %s)", inMemory, inMemory[1:], address, mask)
	}
	if t == ir.Bool {
		return "CONVERT(mask, " + text + ")"
	}
	return text
}

// access returns the C for a varying load or store: one vector access if the lanes' addresses are consecutive,
// and otherwise one access for each lane. Where the addresses are only likely to be consecutive, it tests them.
func (l *laneWriter) access(v *ir.Value) string {
	address, t := l.shape(v.Args[0]), v.Type
	if v.Op == ir.Store {
		t = v.Args[1].Type
	}
	if !lanes.IsContiguous(address, t) {
		return l.scalarised(v)
	}
	start := l.name(v.Args[0])
	if address.Varying {
		start = "(ptr)" + l.vector(v.Args[0]) + "[0]"
	}
	text := l.name(v) + " = " + load(t, start, l.mask) + ";"
	if v.Op == ir.Store {
		x, inMemory := l.vector(v.Args[1]), vectorName(t)
		if t == ir.Bool {
			x, inMemory = blend(ir.I8, x, "(vu8)1", "(vu8)0"), "vu8"
		}
		text = fmt.Sprintf("STORE(%s, %s, %s);", inMemory, start, x)
		if l.mask != allLanes {
			text = fmt.Sprintf("STORE_SOME(%s, %s, %s, %s);", inMemory[1:], start, x, l.mask)
		}
	}
	if address.Varying {
		return fmt.Sprintf("if (RARELY(!CONTIGUOUS(%s, %d))) %s else { %s }", l.vector(v.Args[0]), t.Size(), l.scalarised(v), text)
	}
	return text
}

// check writes a check of a varying condition, which panics with the details of the first lane that fails.
func (l *laneWriter) check(v *ir.Value) {
	condition := v.Args[0]
	text := fmt.Sprintf("{ mask bad = %s & ~%s; if (RARELY(ANY(bad))) { int i = FIRST(bad); %s } }",
		l.mask, l.vector(condition), l.panic(v, l.each(v.Args[1:], l.lane)))
	if _, liveOut := l.ShapeIn(l.block, condition); condition.Op == ir.LtU && condition.Args[0].Type == ir.I64 && !liveOut {
		// If the index has a constant stride, testing the first and the last lane is usually enough.
		index, length := condition.Args[0], condition.Args[1]
		if s := l.shape(index); !s.Varying && 0 < s.Stride && s.Stride < 1<<32 && l.shape(length).Uniform() {
			text = fmt.Sprintf("if (RARELY(!WITHIN(%s, %dull, %s))) %s", l.name(index), s.Stride, l.name(length), text)
		}
	}
	l.printf("%s", text)
}

// vectorExpression returns the C for a pure operation on vectors.
func (l *laneWriter) vectorExpression(v *ir.Value) string {
	args, t := l.each(v.Args, l.vector), vectorName(v.Type)
	if v.Op.IsSigned() {
		for i, a := range v.Args {
			args[i] = "(v" + signedNames[a.Type] + ")" + args[i]
		}
	}
	switch operator := operators[v.Op]; {
	case v.Op == ir.Eq && v.Args[0].Type == ir.Bool:
		return fmt.Sprintf("~(%s ^ %s)", args[0], args[1])
	case v.Op == ir.Ne && v.Args[0].Type == ir.Bool:
		return args[0] + " ^ " + args[1]
	case v.Op.IsComparison():
		return fmt.Sprintf("CONVERT(mask, %s %s %s)", args[0], operator, args[1])
	case v.Op.IsDivision() && !v.Type.IsFloat() && l.mask != allLanes && v.Args[1].Op != ir.Const:
		// The divisors of inactive lanes have not been checked, so replace them by 1.
		return fmt.Sprintf("(%s)(%s %s (%s ? %s : (__typeof__(%[5]s))1))", t, args[0], operator, l.mask, args[1])
	case operator != "":
		return fmt.Sprintf("(%s)(%s %s %s)", t, args[0], operator, args[1])
	}
	switch v.Op {
	case ir.MulHigh:
		return fmt.Sprintf("MUL_HIGH(%s, %s)", args[0], args[1])
	case ir.Select:
		return blend(v.Type, args[0], args[1], args[2])
	case ir.FloatToSigned:
		return fmt.Sprintf("(%s)CONVERT(v%s, %s)", t, signedNames[v.Type], args[0])
	case ir.Bitcast:
		return fmt.Sprintf("(%s)%s", t, args[0])
	case ir.Builtin:
		return fmt.Sprintf("op_%s(%s)", v.Aux, strings.Join(args, ", "))
	case ir.PtrAdd:
		return args[0] + " + " + args[1]
	case ir.NotNil:
		return "CONVERT(mask, " + args[0] + " != 0)"
	case ir.Trunc, ir.SExt, ir.ZExt, ir.FloatToFloat, ir.SignedToFloat, ir.UnsignedToFloat:
		return fmt.Sprintf("CONVERT(%s, %s)", t, args[0])
	}
	panic(unexpected(v))
}
