package lanes

import (
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

func (s Shape) String() string {
	switch {
	case s.Uniform():
		return "uniform"
	case !s.Varying:
		return fmt.Sprint("stride ", s.Stride)
	case s.Stride != 0:
		return fmt.Sprint("varying, likely stride ", s.Stride)
	}
	return "varying"
}

// Notes returns the plan as comments for [ir.Format]. A value without a comment is uniform.
func (pl *Plan) Notes() ir.Notes { return ir.Notes{Value: pl.valueNote, Block: pl.blockNote} }

func (pl *Plan) valueNote(v *ir.Value) string {
	switch s := pl.Shape(v); {
	case pl.LiveOut[v]:
		return s.String() + ", live out"
	case !s.Uniform():
		return s.String()
	}
	return ""
}

func (pl *Plan) blockNote(b *ir.Block) string {
	var notes []string
	if b.Index == 0 {
		notes = append(notes, fmt.Sprintf("profitable=%t, narrow=%t", pl.Profitable, pl.Narrow))
	}
	if d := pl.Masked[b]; d != nil {
		notes = append(notes, fmt.Sprint("masked until b", d.Reconvergence.Index))
	}
	if pl.Diverges(b) {
		notes = append(notes, "diverges")
	}
	if pl.NoReturn[b] {
		notes = append(notes, "never returns")
	}
	return strings.Join(notes, ", ")
}
