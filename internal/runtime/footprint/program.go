package footprint

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// This file parses a description, and gives each place its type.

type op uint8

const (
	opConstant op = iota
	opParam
	opField
	opIndex
	opReach
	opArray
	opLoad
	opLen
	opAny
	opWrap
	opAdd
	opSub
	opMul
	opDiv
	opRem
	opUDiv
	opURem
	opAnd
	opOr
	opXor
	opShl
	opShr
	opUShr
	opMin
	opMax
	opChoice
	opYield
	opLess
	opULess
	opEqual
	opWithin
	opBoth
	opEither
	opNot
	opIf
	opUnless
	opMaybe
	opFor
	opShare
	opEnd
	opRead
	opWrite
	opNeed
	opStore
	opLose
	opShow
)

// syntax has a letter for each operand of an instruction: a place, a value, a number, a kind, a
// class or a test.
var syntax = map[string]struct {
	op       op
	operands string
}{
	"param": {opParam, "n"}, "field": {opField, "pn"}, "index": {opIndex, "pv"}, "reach": {opReach, "pv"}, "array": {opArray, "pn"},
	"load": {opLoad, "p"}, "len": {opLen, "p"}, "any": {opAny, "k"}, "wrap": {opWrap, "kv"},
	"add": {opAdd, "vv"}, "sub": {opSub, "vv"}, "mul": {opMul, "vv"}, "div": {opDiv, "vv"}, "rem": {opRem, "vv"},
	"udiv": {opUDiv, "vv"}, "urem": {opURem, "vv"}, "and": {opAnd, "vv"}, "or": {opOr, "vv"}, "xor": {opXor, "vv"},
	"shl": {opShl, "vv"}, "shr": {opShr, "vv"}, "ushr": {opUShr, "vv"}, "min": {opMin, "vv"}, "max": {opMax, "vv"},
	"choice": {opChoice, "v"}, "yield": {opYield, "vv"},
	"lt": {opLess, "vv"}, "ult": {opULess, "vv"}, "eq": {opEqual, "vv"}, "within": {opWithin, "vv"},
	"both": {opBoth, "vv"}, "either": {opEither, "vv"}, "not": {opNot, "v"},
	"if": {opIf, "v"}, "unless": {opUnless, "v"}, "maybe": {opMaybe, ""}, "for": {opFor, "ktvvv"}, "share": {opShare, "ktvvv"}, "end": {opEnd, ""},
	"read": {opRead, "p"}, "write": {opWrite, "p"}, "need": {opNeed, "v"}, "store": {opStore, "c"}, "lose": {opLose, "n"}, "show": {opShow, "n"},
}

// A kind is a type of value that an evaluation can load.
type kind uint8

const (
	kindBool kind = iota
	kindInt8
	kindInt16
	kindInt32
	kindInt64
	kindUint8
	kindUint16
	kindUint32
	kindUint64
	kindPointer
	kindString
	kindSlice
	kindView
)

var kindNames = []string{"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"}

// spans has the values of each kind of number.
var spans = [...]span{{0, 1}, {math.MinInt8, math.MaxInt8}, {math.MinInt16, math.MaxInt16}, {math.MinInt32, math.MaxInt32}, everything,
	{0, math.MaxUint8}, {0, math.MaxUint16}, {0, math.MaxUint32}, everything}

var kinds = map[reflect.Kind]kind{reflect.Bool: kindBool, reflect.Int8: kindInt8, reflect.Int16: kindInt16, reflect.Int32: kindInt32,
	reflect.Int64: kindInt64, reflect.Int: kindInt64, reflect.Uint8: kindUint8, reflect.Uint16: kindUint16, reflect.Uint32: kindUint32,
	reflect.Uint64: kindUint64, reflect.Uint: kindUint64, reflect.Uintptr: kindUint64,
	reflect.Pointer: kindPointer, reflect.String: kindString, reflect.Slice: kindSlice}

// A class is a set of kinds, in which all references count as pointers.
type class uint16

func (k kind) class() class { return 1 << min(k, kindPointer) }

// classOf returns the kinds that a value of type t holds.
func classOf(t reflect.Type) (c class) {
	switch t.Kind() {
	case reflect.Array:
		return classOf(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			c |= classOf(field.Type)
		}
	}
	if k, ok := kinds[t.Kind()]; ok {
		return k.class()
	}
	return c
}

type instruction struct {
	op              op
	kind            kind
	down, inclusive bool  // the test of a loop
	class           class // what a store or a write may change
	a, b, c         int32 // the operands; a is the place, if there is one
	end             int32 // the end of a block
	n               int64 // a constant, the offset of a field, or a number
	place
}

// A place is what the types say about the result of an instruction that gives an address.
type place struct {
	typ      reflect.Type // nil for a value
	size     int64        // of typ
	elements bool         // the place is the elements of a slice, each of type typ
	param    int
	// source is the load that gave the object which the place lies in, or inParams.
	source int32
	// holder is the type of that object, or of its elements. The place lies in its bytes [from, to).
	holder   reflect.Type
	from, to int64
	inArray  bool // the place lies in an array in the holder, and from and to cover all of that
}

const inParams = -1

// A Program computes the footprints of one kernel.
type Program struct {
	// code has the instructions, of which there are count, and then their constants.
	code              []instruction
	count             int32
	loads             []int32 // the loads from outside the parameters
	all               Params
	followsReferences bool
	machines          sync.Pool
}

// Compile binds the description in generated code to the type of the kernel's parameters.
func Compile(description string, params reflect.Type) (*Program, error) {
	p := new(Program)
	if description == "" || bits.UintSize != 64 {
		return p, nil
	}
	lines := strings.Split(description, ";")
	if params.Kind() != reflect.Struct || len(lines) > math.MaxUint16 {
		return nil, errors.New("the footprint does not suit the kernel's parameters")
	}
	p.code, p.count, p.all = make([]instruction, len(lines)), int32(len(lines)), 1<<params.NumField()-1
	ps := parser{Program: p, params: params, constants: map[int64]int32{}, expired: make([]bool, len(lines))}
	for i, line := range lines {
		in, ok := ps.parse(int32(i), strings.Split(line, " "))
		if !ok || !ps.bind(int32(i), &in) {
			return nil, fmt.Errorf("instruction %d of the footprint, %q, is not valid for %v", i, line, params)
		}
		p.code[i] = in
	}
	if len(ps.open) > 0 {
		return nil, errors.New("a block of the footprint has no end")
	}
	p.followsReferences = len(p.loads) > 0
	p.machines.New = func() any { return newMachine(p) }
	return p, nil
}

type parser struct {
	*Program
	params    reflect.Type
	constants map[int64]int32
	open      []int32 // the blocks that have not ended
	expired   []bool  // the instructions whose results cannot be used
}

// parse reads the words of instruction i.
func (ps *parser) parse(i int32, words []string) (in instruction, ok bool) {
	s, ok := syntax[words[0]]
	if !ok || len(words) != 1+len(s.operands) {
		return in, false
	}
	zero := ps.constant(0)
	in = instruction{op: s.op, a: zero, b: zero, c: zero}
	operands := []*int32{&in.a, &in.b, &in.c}
	for n, word := range words[1:] {
		k := slices.Index(kindNames, word)
		digits, isResult := strings.CutPrefix(word, "r")
		number, err := strconv.ParseInt(digits, 10, 64)
		switch letter := s.operands[n]; {
		case letter == 'n':
			in.n, ok = number, err == nil && !isResult && number >= 0
		case letter == 't':
			in.down, in.inclusive = strings.HasPrefix(word, ">"), len(word) == 2
			ok = slices.Contains([]string{"<", "<=", ">", ">="}, word)
		case letter == 'c' && word == "ref":
			in.class = kindPointer.class()
		case letter == 'c' && word == "all":
			in.class = math.MaxUint16
		case letter == 'c' || letter == 'k':
			in.kind, in.class, ok = kind(k), kind(k).class(), k >= 0
		case isResult:
			ok = err == nil && 0 <= number && number < int64(i) && !ps.expired[number] && (ps.code[number].typ != nil) == (letter == 'p')
			*operands[0], operands = int32(number), operands[1:]
		default:
			ok = err == nil && letter == 'v'
			*operands[0], operands = ps.constant(number), operands[1:]
		}
		if !ok {
			return in, false
		}
	}
	return in, true
}

func (ps *parser) constant(n int64) int32 {
	if _, ok := ps.constants[n]; !ok {
		ps.constants[n] = int32(len(ps.code))
		ps.code = append(ps.code, instruction{op: opConstant, n: n})
	}
	return ps.constants[n]
}

// bind works out the place or the block of instruction i, and reports whether that makes sense.
func (ps *parser) bind(i int32, in *instruction) bool {
	of := ps.code[in.a]
	switch in.op {
	case opParam, opField:
		if in.op == opParam {
			of.place = place{typ: ps.params, param: int(in.n), source: inParams}
		}
		if of.elements || of.typ.Kind() != reflect.Struct || in.n >= int64(of.typ.NumField()) {
			return false
		}
		field := of.typ.Field(int(in.n))
		in.place, in.n = of.as(field.Type), int64(field.Offset)
		if !of.inArray {
			in.from, in.to = of.from+in.n, of.from+in.n+in.size
		}
	case opIndex, opReach:
		if of.elements {
			in.place = of.as(of.typ)
			return true
		} else if of.typ.Kind() != reflect.Array {
			return false
		}
		in.place, in.n = of.as(of.typ.Elem()), int64(of.typ.Len())
		in.inArray = true
	case opArray:
		if !of.elements || in.n > maxBytes/max(of.size, 1) {
			return false
		}
		in.place = of.as(reflect.ArrayOf(int(in.n), of.typ))
		in.inArray = true
	case opLoad:
		if of.source != inParams {
			ps.loads = append(ps.loads, i)
		}
		return !of.elements && in.bindLoad(i, of.place)
	case opLen:
		return of.op == opLoad
	case opYield:
		return of.op == opChoice
	case opIf, opUnless, opMaybe, opFor, opShare:
		ps.open = append(ps.open, i)
	case opEnd:
		if len(ps.open) == 0 {
			return false
		}
		start := ps.open[len(ps.open)-1]
		ps.code[start].end, ps.open = i, ps.open[:len(ps.open)-1]
		for j := start; j <= i; j++ {
			ps.expired[j] = true
		}
	case opRead, opWrite:
		in.class = classOf(of.typ)
		return !of.elements && of.source != inParams
	}
	return true
}

// as returns a place of type t in the same object as p.
func (p place) as(t reflect.Type) place {
	p.typ, p.size, p.elements = t, int64(t.Size()), false
	return p
}

func (in *instruction) bindLoad(i int32, of place) (ok bool) {
	t := of.typ
	in.kind, ok = kinds[t.Kind()]
	if t.Kind() == reflect.Struct && t.NumField() == 3 && t.Field(0).Type.Kind() == reflect.Slice &&
		t.Field(1).Type.Kind() == reflect.Int && t.Field(2).Type.Kind() == reflect.Int {
		t, in.kind, ok = t.Field(0).Type, kindView, true
	}
	if !ok || in.kind < kindPointer {
		return ok
	}
	elem := reflect.TypeFor[byte]()
	if in.kind != kindString {
		elem = t.Elem()
	}
	size := int64(elem.Size())
	in.place = place{typ: elem, size: size, elements: in.kind != kindPointer, param: of.param, source: i, holder: elem, to: size}
	return true
}
