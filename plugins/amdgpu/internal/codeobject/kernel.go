package codeobject

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// Bounds on the arguments of one kernel. Compilers stay far below them.
const (
	MaxSegmentSize  = 1 << 20
	MaxSegmentAlign = 4096
)

// A Kernel is one kernel's description in the metadata.
type Kernel struct {
	Name   string
	Symbol string // the symbol of the kernel's descriptor

	// The kernarg segment holds the explicit arguments and then the hidden ones.
	SegmentSize, SegmentAlign uint32
	MaxThreads                uint32
	DynamicStack              bool // The compiler could not tell how much stack it needs.

	required []uint32 // the only size of team that it works with, or nil
	explicit uint32   // where the last explicit argument ends
	hidden   []hiddenArgument
}

type argument struct {
	kind         string
	offset, size uint32
}

// A Shape is the size of a launch, which has one dimension.
type Shape struct {
	Teams, Threads uint32
	TeamMemory     uint32 // dynamic LDS
}

// A source is where a hidden argument gets its value.
type source uint8

const (
	one source = iota
	teams
	threads
	teamMemory
)

type hiddenArgument struct {
	source       source
	offset, size uint32
}

// sourceOf returns the source and the size of a hidden argument, which the compiler adds after the
// explicit ones. Only the kinds listed here are not zero. The others are remainders
// and offsets, which no launch here has, and services that the runtime does not offer.
func sourceOf(kind string) (s source, size uint32) {
	switch kind {
	case "hidden_block_count_x":
		return teams, 4
	case "hidden_block_count_y", "hidden_block_count_z":
		return one, 4
	case "hidden_group_size_x":
		return threads, 2
	case "hidden_group_size_y", "hidden_group_size_z", "hidden_grid_dims":
		return one, 2
	case "hidden_dynamic_lds_size":
		return teamMemory, 4
	}
	return 0, 0
}

// layOut checks the kernel, and notes where its arguments go.
func (k *Kernel) layOut(args []argument) error {
	switch {
	case k.Name == "" || k.Symbol == "" || strings.ContainsRune(k.Symbol, 0):
		return errors.New("it lacks a name or a symbol")
	case k.SegmentSize > MaxSegmentSize:
		return fmt.Errorf("its arguments take %d bytes, and the limit is %d", k.SegmentSize, MaxSegmentSize)
	case bits.OnesCount32(k.SegmentAlign) != 1 || k.SegmentAlign > MaxSegmentAlign:
		return fmt.Errorf("its arguments are aligned to %d, not to a power of two up to %d", k.SegmentAlign, MaxSegmentAlign)
	case k.MaxThreads == 0:
		return errors.New("it allows no threads")
	case k.required != nil && len(k.required) != 3:
		return fmt.Errorf("its required size of team has %d dimensions", len(k.required))
	}
	firstHidden := k.SegmentSize
	for i, a := range args {
		if a.offset > k.SegmentSize || a.size > k.SegmentSize-a.offset {
			return fmt.Errorf("argument %d reaches past the %d bytes of all arguments", i, k.SegmentSize)
		}
		if !strings.HasPrefix(a.kind, "hidden_") {
			k.explicit = max(k.explicit, a.offset+a.size)
			continue
		}
		firstHidden = min(firstHidden, a.offset)
		if source, size := sourceOf(a.kind); size == a.size && size != 0 {
			k.hidden = append(k.hidden, hiddenArgument{source, a.offset, size})
		} else if size != 0 {
			return fmt.Errorf("%s has %d bytes, not %d", a.kind, a.size, size)
		}
	}
	if firstHidden < k.explicit {
		return errors.New("a hidden argument lies among the explicit ones")
	}
	return nil
}

// Check returns an error unless the kernel can run with this number of threads in a team,
// and this number of bytes of arguments. The bytes may end in the padding of a struct.
func (k *Kernel) Check(threads uint32, argBytes int) error {
	if k.required != nil && !slices.Equal(k.required, []uint32{threads, 1, 1}) {
		return fmt.Errorf("it was compiled for teams of %v threads, not %d", k.required, threads)
	}
	const word = 8 // Go may pad a struct to this, where C would not.
	padding, padded := argBytes-int(k.explicit), (k.explicit+k.SegmentAlign-1)&^(k.SegmentAlign-1)
	if padding < 0 || padding >= word && argBytes != int(padded) {
		return fmt.Errorf("it takes %d bytes of arguments, not %d", k.explicit, argBytes)
	}
	return nil
}

// Fill writes all of a kernarg segment, which has at least SegmentSize bytes. The
// length of args has passed Check.
func (k *Kernel) Fill(segment, args []byte, s Shape) {
	clear(segment[copy(segment, args[:k.explicit]):])
	values := [...]uint32{one: 1, teams: s.Teams, threads: s.Threads, teamMemory: s.TeamMemory}
	for _, h := range k.hidden {
		if h.size == 2 {
			binary.LittleEndian.PutUint16(segment[h.offset:], uint16(values[h.source]))
		} else {
			binary.LittleEndian.PutUint32(segment[h.offset:], values[h.source])
		}
	}
}
