package oracle

import (
	"fmt"
	"go/types"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/kernel"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/irinterp"
)

// A profile says what kind of input to make up.
type profile struct {
	name   string
	length int64 // of a slice that is not inside another
	maxInt int64 // most ints lie between 1 and this, because they may be counts or indices
	oddity int   // one in this many integers in slices is any number at all, or none for 0
}

var profiles = []profile{
	{"small numbers", 300, 6, 0},
	{"odd numbers", 300, 6, 6},
	{"short slices", 5, 9, 0},
}

// MadeUpInputs returns inputs for any kernel, from the types of its parameters. They are the same in every call.
// Funcs are nil, and interfaces hold the types that the kernel may be compiled for.
func MadeUpInputs(step kernel.Step) (inputs []*Input) {
	var known typeutil.Map
	candidates := func(iface types.Type) []kernel.DynamicType {
		if known.At(iface) == nil {
			known.Set(iface, step.Candidates(iface))
		}
		return known.At(iface).([]kernel.DynamicType)
	}
	for i, p := range profiles {
		in := &Input{Name: p.name, Variables: map[string]uint64{}}
		m := maker{p, in, rand.New(rand.NewPCG(uint64(i), 0)), candidates}
		in.Params = m.object("params", step.Params, 1, nesting{})
		inputs = append(inputs, in)
	}
	return inputs
}

type maker struct {
	profile
	input *Input
	*rand.Rand
	candidates func(iface types.Type) []kernel.DynamicType
}

// A nesting counts the slices and pointers that lead to a value.
type nesting struct{ slices, pointers int }

var sizes = types.SizesFor("gc", "amd64")

// object adds an array of n values, and returns its address.
func (m maker) object(name string, t types.Type, n int64, at nesting) uint64 {
	bytes := make([]byte, n*sizes.Sizeof(t))
	m.fill(name, types.NewArray(t, n), bytes, at)
	return m.input.Add(name, bytes)
}

func putWords(bytes []byte, words ...uint64) {
	for i, word := range words {
		irinterp.Put(bytes[8*i:][:8], word)
	}
}

// fill makes up a value at the start of bytes.
func (m maker) fill(name string, t types.Type, bytes []byte, at nesting) {
	const maxDepth, innerLength = 3, 3
	switch u := t.Underlying().(type) {
	case *types.Basic:
		m.basic(name, u, bytes[:sizes.Sizeof(t)], at)
	case *types.Array:
		size := sizes.Sizeof(u.Elem())
		for i := range u.Len() {
			m.fill(name, u.Elem(), bytes[i*size:], at)
		}
	case *types.Struct:
		fields := slices.Collect(u.Fields())
		for i, offset := range sizes.Offsetsof(fields) {
			m.fill(name+"."+fields[i].Name(), fields[i].Type(), bytes[offset:], at)
		}
		if isView(t) { // The whole slice is mapped: the fields after it are its first index and its length.
			putWords(bytes[24:], 0, uint64(m.length))
		}
	case *types.Pointer:
		if at.pointers+at.slices < maxDepth {
			putWords(bytes, m.object(name, u.Elem(), 1, nesting{at.slices, at.pointers + 1}))
		}
	case *types.Interface:
		if list := m.candidates(t); len(list) > 0 && at.pointers+at.slices <= maxDepth {
			m.fillInterface(name, list[m.IntN(len(list))], bytes, at)
		}
	case *types.Slice:
		n := m.length
		if at.slices > 0 {
			n = innerLength
		}
		if at.pointers+at.slices < maxDepth {
			putWords(bytes, m.object(name, u.Elem(), n, nesting{at.slices + 1, at.pointers}), uint64(n), uint64(n))
		}
	}
}

// fillInterface makes up an interface value, and a word of the host for its type.
func (m maker) fillInterface(name string, t kernel.DynamicType, bytes []byte, at nesting) {
	slot := abi.TagSlot{Word: abi.TagLimit + 64*uint64(t.Tag), Tag: uint64(t.Tag)}
	if !slices.Contains(m.input.Tags, slot) {
		m.input.Tags = append(m.input.Tags, slot)
	}
	putWords(bytes, slot.Word)
	if t.Direct {
		m.fill(name, t.Type, bytes[8:], at)
	} else {
		putWords(bytes[8:], m.object(name, t.Type, 1, nesting{at.slices, at.pointers + 1}))
	}
}

func isView(t types.Type) bool {
	named, ok := t.(*types.Named)
	return ok && named.Obj().Name() == "View" && named.Obj().Pkg().Path() == harness.Module+"/target"
}

func (m maker) basic(name string, t *types.Basic, bytes []byte, at nesting) {
	switch info := t.Info(); {
	// The translator adds these two kinds of flag. One says that a pointer is not nil, and the other that the loop's
	// header has been evaluated, which it has not at the start of a launch.
	case info&types.IsBoolean != 0 && strings.HasPrefix(name, "params.has_"):
		bytes[0] = 1
	case info&types.IsBoolean != 0 && name == "params.kept":
	case info&types.IsBoolean != 0:
		bytes[0] = byte(m.IntN(2))
	case info&types.IsString != 0:
		text := fmt.Sprint("é", m.IntN(200))
		putWords(bytes, m.input.Add(name, []byte(text)), uint64(len(text)))
	case info&types.IsComplex != 0:
		m.float(bytes[:len(bytes)/2])
		m.float(bytes[len(bytes)/2:])
	case info&types.IsFloat != 0:
		m.float(bytes)
	case info&types.IsInteger == 0:
	case m.oddity > 0 && at.slices > 0 && m.IntN(m.oddity) == 0:
		irinterp.Put(bytes, uint64(int64(m.Uint64())>>m.IntN(64)))
	default:
		irinterp.Put(bytes, uint64(1+m.Int64N(m.maxInt)))
	}
}

func (m maker) float(bytes []byte) {
	x := 30 * m.NormFloat64()
	if len(bytes) == 4 {
		irinterp.Put(bytes, uint64(math.Float32bits(float32(x))))
	} else {
		irinterp.Put(bytes, math.Float64bits(x))
	}
}
