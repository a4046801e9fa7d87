package simtest

import (
	"cmp"
	"iter"
	"math"
	"math/bits"

	"github.com/sarchlab/mgpusim/v4/amd/emu"
)

// A turn is one instruction of one wave.
type turn struct {
	*instruction
	gpu  *gpu
	wave *emu.Wavefront
	lds  []byte
}

// A lane is a turn in one thread. Its methods take the number of an operand.
type lane struct {
	turn
	id int
}

func (l lane) get(i int) uint64        { return l.operands[i].get(l.wave, l.id) }
func (l lane) word(i int) uint32       { return uint32(l.get(i)) }
func (l lane) double(i int) float64    { return l.operands[i].double(l.wave, l.id) }
func (l lane) set(i int, value uint64) { l.operands[i].set(l.wave, l.id, value) }

// global returns the address of an access whose vector part is operand i. Its scalar part comes last.
func (l lane) global(i int) uint64 { return l.get(i) + l.get(len(l.operands)-1) + uint64(l.offset) }
func (l lane) local(i int) []byte  { return l.lds[l.word(i)+uint32(l.offset):] }

func (t turn) active() iter.Seq[lane] {
	return func(yield func(lane) bool) {
		for rest := t.wave.EXEC(); rest != 0 && yield(lane{t, bits.TrailingZeros64(rest)}); rest &= rest - 1 {
		}
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func each(do func(lane)) func(turn) {
	return func(t turn) {
		for l := range t.active() {
			do(l)
		}
	}
}

func vector(result func(lane) uint64) func(turn) { return each(func(l lane) { l.set(0, result(l)) }) }

func doubles(result func(lane) float64) func(turn) {
	return vector(func(l lane) uint64 { return math.Float64bits(result(l)) })
}

// mask sets an operand to one bit of each active lane.
func mask(i int, test func(lane) bool) func(turn) {
	return func(t turn) {
		var result uint64
		for l := range t.active() {
			result |= bit(test(l)) << l.id
		}
		lane{t, 0}.set(i, result)
	}
}

func condition(test func(lane) bool) func(turn) {
	return func(t turn) { t.wave.SetSCC(byte(bit(test(lane{t, 0})))) }
}

func scalar(result func(lane) uint64) func(turn) {
	return condition(func(l lane) bool {
		value := result(l)
		l.set(0, value)
		return value != 0
	})
}

// atomically changes a word. The form that returns the old one has one more operand, in front.
func atomically(change func(old uint32, data uint64) uint32) func(turn) {
	return each(func(l lane) {
		first := len(l.operands) - 3
		address := l.global(first)
		old := le.Uint32(l.gpu.Read(0, address, 4))
		l.gpu.Write(0, address, le.AppendUint32(nil, change(old, l.get(first+1))))
		if first > 0 {
			l.set(0, uint64(old))
		}
	})
}

func countBelow(l lane, half int) uint64 {
	return uint64(bits.OnesCount32(l.word(1)&uint32((uint64(1)<<l.id-1)>>(32*half)))) + l.get(2)
}

// class numbers the kinds of double: the two of NaN, and then the others from the least.
func class(x float64) int {
	if math.IsNaN(x) {
		return int(math.Float64bits(x) >> 51 & 1)
	}
	size := int(bit(x != 0) + bit(math.Abs(x) >= 0x1p-1022) + bit(math.IsInf(x, 0)))
	if math.Signbit(x) {
		return 5 - size
	}
	return 6 + size
}

// adapted has the instructions that MGPUSim lacks or gets wrong, as AMD's manual of the ISA describes them.
var adapted = withComparisons(map[string]func(turn){
	"buffer_inv":  func(turn) {},
	"buffer_wbl2": func(turn) {},

	"s_cmp_eq_u64":    condition(func(l lane) bool { return l.get(0) == l.get(1) }),
	"s_cmp_lg_u64":    condition(func(l lane) bool { return l.get(0) != l.get(1) }),
	"s_bitcmp1_b32":   condition(func(l lane) bool { return l.word(0)>>(l.word(1)&31)&1 != 0 }),
	"s_bcnt1_i32_b64": scalar(func(l lane) uint64 { return uint64(bits.OnesCount64(l.get(1))) }),
	"s_nor_b64":       scalar(func(l lane) uint64 { return ^(l.get(1) | l.get(2)) }),

	"v_readlane_b32":  func(t turn) { lane{t, 0}.set(0, lane{t, int(lane{t, 0}.get(2) % waveSize)}.get(1)) },
	"v_writelane_b32": func(t turn) { lane{t, int(lane{t, 0}.get(2) % waveSize)}.set(0, lane{t, 0}.get(1)) },

	"v_mov_b64":          vector(func(l lane) uint64 { return l.get(1) }),
	"v_lshrrev_b64":      vector(func(l lane) uint64 { return l.get(2) >> (l.word(1) & 63) }),
	"v_bcnt_u32_b32":     vector(func(l lane) uint64 { return uint64(bits.OnesCount32(l.word(1))) + l.get(2) }),
	"v_mbcnt_lo_u32_b32": vector(func(l lane) uint64 { return countBelow(l, 0) }),
	"v_mbcnt_hi_u32_b32": vector(func(l lane) uint64 { return countBelow(l, 1) }),
	"v_mul_lo_u16":       vector(func(l lane) uint64 { return uint64(uint16(l.get(1) * l.get(2))) }),
	"v_subrev_u16":       vector(func(l lane) uint64 { return uint64(uint16(l.get(2) - l.get(1))) }),
	"v_mad_u64_u32": mask(1, func(l lane) bool {
		sum, carry := bits.Add64(uint64(l.word(2))*uint64(l.word(3)), l.get(4), 0)
		l.set(0, sum)
		return carry != 0
	}),

	"v_add_f64":   doubles(func(l lane) float64 { return l.double(1) + l.double(2) }),
	"v_mul_f64":   doubles(func(l lane) float64 { return l.double(1) * l.double(2) }),
	"v_fma_f64":   doubles(func(l lane) float64 { return math.FMA(l.double(1), l.double(2), l.double(3)) }),
	"v_fmac_f64":  doubles(func(l lane) float64 { return math.FMA(l.double(1), l.double(2), l.double(0)) }),
	"v_ldexp_f64": doubles(func(l lane) float64 { return math.Ldexp(l.double(1), int(int32(l.word(2)))) }),
	// The hardware's is good to about 24 bits, which the code has to improve on.
	"v_rsq_f64":       vector(func(l lane) uint64 { return math.Float64bits(1/math.Sqrt(l.double(1))) &^ (1<<28 - 1) }),
	"v_cmp_gt_f64":    mask(0, func(l lane) bool { return l.double(1) > l.double(2) }),
	"v_cmp_class_f64": mask(0, func(l lane) bool { return l.word(2)>>class(l.double(1))&1 != 0 }),

	"ds_read_u8":         vector(func(l lane) uint64 { return uint64(l.local(1)[0]) }),
	"ds_write_b64":       each(func(l lane) { le.PutUint64(l.local(0), l.get(1)) }),
	"flat_store_dwordx2": each(func(l lane) { l.gpu.Write(0, l.get(0)+uint64(l.offset), le.AppendUint64(nil, l.get(1))) }),
	"global_store_byte":  each(func(l lane) { l.gpu.Write(0, l.global(0), []byte{byte(l.get(1))}) }),

	"global_atomic_add":  atomically(func(old uint32, data uint64) uint32 { return old + uint32(data) }),
	"global_atomic_swap": atomically(func(_ uint32, data uint64) uint32 { return uint32(data) }),
	"global_atomic_cmpswap": atomically(func(old uint32, data uint64) uint32 {
		if old == uint32(data>>32) {
			return uint32(data)
		}
		return old
	}),
})

func withComparisons(table map[string]func(turn)) map[string]func(turn) {
	for kind, compare := range map[string]func(lane) int{
		"u64": func(l lane) int { return cmp.Compare(l.get(1), l.get(2)) },
		"i64": func(l lane) int { return cmp.Compare(int64(l.get(1)), int64(l.get(2))) },
	} {
		// Each says whether it holds for less, equal and greater.
		for name, holds := range map[string][3]bool{"lt": {0: true}, "eq": {1: true}, "gt": {2: true},
			"le": {true, true, false}, "ne": {true, false, true}, "ge": {false, true, true}} {
			table["v_cmp_"+name+"_"+kind] = mask(0, func(l lane) bool { return holds[compare(l)+1] })
		}
	}
	return table
}
