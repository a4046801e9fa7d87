package emit

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

// A laneWriter writes the control flow of a function that runs in lanes.
//
// A block that all lanes run together is reached by a jump, as ever. One in a region has the
// mask of the lanes that are waiting for it, and the region tries its blocks in order.
type laneWriter struct {
	*writer
	*lanes.Plan
	block *ir.Block
	mask  string // of the lanes that run it
}

const allLanes = "ALL"

func (w *writer) lanes(symbol string, layout *lanes.Plan) {
	w.start(layout.Func)
	l := &laneWriter{writer: w, Plan: layout}
	width := "WIDE"
	if layout.Narrow {
		width = "NARROW"
	}
	w.declare("LANES(%s)", width)
	w.declare("mask active = NONE, panicking = NONE")
	for _, b := range layout.Order {
		l.writeBlock(b)
	}
	w.end(fmt.Sprintf("#define RUNTIME_fallBack() return %s_fallback(args, host)\nKERNEL(%[1]s)", symbol), layout.Func)
	w.text.WriteString("#undef RUNTIME_fallBack\n")
}

func (l *laneWriter) writeBlock(b *ir.Block) {
	l.block, l.mask = b, allLanes
	fmt.Fprintf(&l.body, "b%d:;\n", b.Index)
	if l.NoReturn[b] {
		l.mask = "panicking"
	} else if l.Masked[b] != nil {
		l.mask = "active"
		l.declare("mask waiting%d = NONE", b.Index)
		l.printf("active = waiting%d; waiting%[1]d = NONE;", b.Index)
		if !l.canSpeculate(b) {
			l.printf("if (!ANY(active)) goto after%d;", b.Index)
		}
	}
	for _, v := range b.Values {
		l.writeValue(v)
	}
	switch {
	case b.NoReturn:
	case len(b.Succs) == 0:
		l.printf("goto done;")
	case len(b.Succs) == 1:
		l.printf("%s", l.edge(b.Succs[0], l.mask))
	default:
		l.branch(b.Controls[0], b.Succs[0], b.Succs[1])
	}
	if r := l.Masked[b]; r != nil {
		l.next(r)
	}
}

// canSpeculate reports whether a block may run without any lane. For a small one that is
// cheaper than a branch which no CPU can predict.
func (l *laneWriter) canSpeculate(b *ir.Block) bool {
	const small = 16
	for _, s := range b.Succs {
		if l.NoReturn[s] || slices.ContainsFunc(s.Phis(), func(phi *ir.Value) bool { return !l.Shape(phi).Varying }) {
			return false
		}
	}
	return len(b.Values) <= small && !slices.ContainsFunc(b.Values, func(v *ir.Value) bool {
		return !v.Op.IsPure() || v.Op == ir.TagOf || ir.DivS <= v.Op && v.Op <= ir.RemU || v.Op == ir.Builtin
	})
}

func (l *laneWriter) branch(condition *ir.Value, yes, no *ir.Block) {
	if l.shape(condition).Uniform() {
		l.printf("if (%s) { %s } else { %s }", l.condition(l.block), l.edge(yes, l.mask), l.edge(no, l.mask))
		return
	}
	l.printf("{ mask yes = %s & %s, no = %[1]s & ~%[2]s;", l.mask, l.vector(condition))
	switch {
	case l.NoReturn[yes]:
		l.printf("  if (RARELY(ANY(yes))) { %s } %s }", l.edge(yes, "yes"), l.edge(no, l.mask))
	case l.NoReturn[no]:
		l.printf("  if (RARELY(ANY(no))) { %s } %s }", l.edge(no, "no"), l.edge(yes, l.mask))
	default:
		l.printf("  %s %s }", l.wait(yes, "yes"), l.wait(no, "no"))
		if l.Masked[l.block] == nil { // This starts a region, of which one way may skip all.
			r := l.Masked[yes]
			if r == nil {
				r = l.Masked[no]
			}
			l.printf("goto b%d;", r.Blocks[0].Index)
		}
	}
}

// edge returns the text that sends the lanes of a mask to a block. Outside regions it jumps.
func (l *laneWriter) edge(to *ir.Block, mask string) string {
	switch {
	case l.NoReturn[to]:
		return fmt.Sprintf("%spanicking = %s; goto b%d;", l.phis(to, allLanes), mask, to.Index)
	case l.Masked[l.block] != nil:
		return l.wait(to, mask)
	}
	return fmt.Sprintf("%s goto b%d;", l.wait(to, mask), to.Index)
}

// wait returns the text that has the lanes of a mask wait for a block.
func (l *laneWriter) wait(to *ir.Block, mask string) string {
	if l.Masked[to] == nil {
		return l.phis(to, mask)
	}
	return fmt.Sprintf("%swaiting%d |= %s;", l.phis(to, mask), to.Index, mask)
}

func (l *laneWriter) phis(to *ir.Block, mask string) (text string) {
	for _, phi := range to.Phis() {
		switch x := phi.Args[slices.Index(to.Preds, l.block)]; {
		case !l.Shape(phi).Varying:
			text += fmt.Sprintf("%s_in = %s; ", l.name(phi), l.name(x))
		case mask == allLanes || l.arrivesTogether(to):
			text += fmt.Sprintf("%s_in = %s; ", l.name(phi), l.vector(x))
		default:
			text += fmt.Sprintf("%s_in = %s; ", l.name(phi), blend(phi.Type, mask, l.vector(x), l.name(phi)+"_in"))
		}
	}
	return text
}

// arrivesTogether reports whether no lanes are waiting at a block when those of this one get there.
// That holds for the one way into a loop and the one way round it, unless they lead out of
// another loop, which lanes leave at different times.
func (l *laneWriter) arrivesTogether(to *ir.Block) bool {
	loop, from := l.Loops[to.Index], l.Loops[l.block.Index]
	return loop != nil && loop.Header == to && len(to.Preds) == 2 && (from == loop || from == loop.Parent) &&
		l.Masked[to] != nil && !l.canSpeculate(l.block)
}

// next goes on from a block of a region: round the loops that end with it, and to the next block.
func (l *laneWriter) next(r *lanes.Divergence) {
	b, following := l.block, r.Reconvergence
	if i := slices.Index(r.Blocks, b); i+1 < len(r.Blocks) {
		following = r.Blocks[i+1]
	}
	fmt.Fprintf(&l.body, "after%d:;\n", b.Index)
	for loop := l.Loops[b.Index]; loop != nil && l.Masked[loop.Header] == r && !l.Loops.Contains(loop, following); loop = loop.Parent {
		l.printf("if (ANY(waiting%d)) goto b%[1]d;", loop.Header.Index)
	}
	l.printf("goto b%d;", following.Index)
}
