package simtest

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/sarchlab/mgpusim/v4/amd/emu"
)

// A listing is llvm-objdump's, by the words of each instruction. It stands in for
// MGPUSim's decoder where that knows no better than its ALU.
type listing map[[2]uint32]*instruction

type instruction struct {
	name     string // without _e32 or _e64
	size     uint64
	operands []operand
	offset   int64
	odd      string // a modifier or an operand that is not understood here
}

// An operand is registers, or a constant.
type operand struct {
	file    string // v, s, vcc, exec, off, or "" for a constant
	index   int
	wide    bool
	negated bool
	integer uint64
	real    float64 // what the constant means to an instruction on doubles
}

var (
	listed   = regexp.MustCompile(`(?m)^\t(\w+?)(?:_e32|_e64)? (.*?) *// \w+: (\w{8})(?: (\w{8}))?`)
	register = regexp.MustCompile(`^(-?)(?:([vs])(\[?)(\d+)(?::\d+\])?|(vcc|exec|off))$`)
)

func parseListing(text string) listing {
	l := listing{}
	for _, m := range listed.FindAllStringSubmatch(text, -1) {
		first, _ := strconv.ParseUint(m[3], 16, 32)
		second, _ := strconv.ParseUint(m[4], 16, 32) // 0 if there is none
		in := &instruction{name: m[1], size: uint64(len(m[3])+len(m[4])) / 2}
		for _, word := range strings.Fields(strings.ReplaceAll(m[2], ",", " ")) {
			in.parse(word)
		}
		l[[2]uint32{uint32(first), uint32(second)}] = in
	}
	return l
}

func (in *instruction) parse(word string) {
	offset, isOffset := strings.CutPrefix(word, "offset:")
	integer, notInteger := strconv.ParseInt(offset, 0, 64)
	real, notReal := strconv.ParseFloat(word, 64)
	switch m := register.FindStringSubmatch(word); {
	case word == "sc0" || word == "sc1" || word == "nt": // There are no caches.
	case isOffset && notInteger == nil:
		in.offset = integer
	case m != nil:
		index, _ := strconv.Atoi(m[4])
		in.operands = append(in.operands, operand{file: m[2] + m[5], index: index, wide: m[3] != "", negated: m[1] != ""})
	case notInteger == nil && strings.HasPrefix(word, "0x"): // A literal is the upper half of a double.
		in.operands = append(in.operands, operand{integer: uint64(integer), real: math.Float64frombits(uint64(integer) << 32)})
	case notInteger == nil:
		in.operands = append(in.operands, operand{integer: uint64(integer), real: math.Float64frombits(uint64(integer))})
	case notReal == nil:
		in.operands = append(in.operands, operand{integer: math.Float64bits(real), real: real})
	default:
		in.odd = word
	}
}

// at returns the instruction that eight bytes start with, or nil.
func (l listing) at(code []byte) *instruction {
	if in := l[[2]uint32{le.Uint32(code), le.Uint32(code[4:])}]; in != nil {
		return in
	}
	return l[[2]uint32{le.Uint32(code)}]
}

func (o operand) bytes(w *emu.Wavefront, lane int) []byte {
	const vectorRegisters = 256
	if o.file == "v" {
		return w.VRegFile[4*(lane*vectorRegisters+o.index):]
	}
	return w.SRegFile[4*o.index:]
}

func (o operand) get(w *emu.Wavefront, lane int) uint64 {
	switch {
	case o.file == "" || o.file == "off":
		return o.integer
	case o.file == "vcc":
		return w.VCC()
	case o.file == "exec":
		return w.EXEC()
	case o.wide:
		return le.Uint64(o.bytes(w, lane))
	}
	return uint64(le.Uint32(o.bytes(w, lane)))
}

func (o operand) double(w *emu.Wavefront, lane int) float64 {
	switch value := math.Float64frombits(o.get(w, lane)); {
	case o.file == "":
		return o.real
	case o.negated:
		return -value
	default:
		return value
	}
}

func (o operand) set(w *emu.Wavefront, lane int, value uint64) {
	switch {
	case o.file == "vcc":
		w.SetVCC(value)
	case o.file == "exec":
		w.SetEXEC(value)
	case o.wide:
		le.PutUint64(o.bytes(w, lane), value)
	default:
		le.PutUint32(o.bytes(w, lane), uint32(value))
	}
}
