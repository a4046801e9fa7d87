package emit

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
	"github.com/omptarget-go/omptarget/internal/compiler/lanes"
)

// A laneWriter writes a vectorised function, which runs one thread in each SIMD lane.
//
// A block that all lanes run together is reached by a goto, as in scalar code. A block in a [lanes.Divergence]
// has a mask, waitingN for block N, of the lanes that have branched to it. The blocks of a divergence run one
// after the other, each for its waiting lanes. So both arms of "if x[i] > 0 {...} else {...}" run, under
// complementary masks.
type laneWriter struct {
	*writer
	*lanes.Plan
	block *ir.Block // the block that is being written
	mask  string    // the C for the mask of the lanes that run it
}

const allLanes = "ALL"

// lanes writes the entry point of a vectorised kernel.
func (w *writer) lanes(symbol string, plan *lanes.Plan) {
	w.start(plan.Func)
	l := &laneWriter{writer: w, Plan: plan}
	width := "WIDE"
	if plan.Narrow {
		width = "NARROW"
	}
	w.declare("LANES(%s)", width)
	w.declare("mask active = NONE, panicking = NONE")
	for _, b := range plan.Order {
		l.writeBlock(b)
	}
	w.end(fmt.Sprintf("#define RUNTIME_fallBack() return %s_fallback(args, host)\nKERNEL(%[1]s)", symbol), plan.Func)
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
	if d := l.Masked[b]; d != nil {
		l.continueDivergence(d)
	}
}

// canSpeculate reports whether a masked block may run even when no lane is active. For a small block without
// effects, that is cheaper than a branch which the CPU cannot predict.
func (l *laneWriter) canSpeculate(b *ir.Block) bool {
	const small = 16
	for _, s := range b.Succs {
		if l.NoReturn[s] || slices.ContainsFunc(s.Phis(), func(phi *ir.Value) bool { return !l.Shape(phi).Varying }) {
			return false
		}
	}
	return len(b.Values) <= small && !slices.ContainsFunc(b.Values, func(v *ir.Value) bool {
		return !v.Op.CanSpeculate() || v.Op == ir.Builtin
	})
}

// branch writes a conditional branch. It stays a branch if the condition is uniform, and otherwise splits the
// mask.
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
		l.printf("  %s %s }", l.addWaiting(yes, "yes"), l.addWaiting(no, "no"))
		if l.Masked[l.block] == nil { // A divergence starts here. One successor may be its reconvergence block.
			d := l.Masked[yes]
			if d == nil {
				d = l.Masked[no]
			}
			l.printf("goto b%d;", d.Blocks[0].Index)
		}
	}
}

// edge returns the C that sends the lanes of a mask to a block. It includes a goto unless the current block is
// masked, and the target does not panic.
func (l *laneWriter) edge(to *ir.Block, mask string) string {
	switch {
	case l.NoReturn[to] && mask == "panicking":
		return fmt.Sprintf("%sgoto b%d;", l.assignPhis(to, allLanes), to.Index)
	case l.NoReturn[to]:
		return fmt.Sprintf("%spanicking = %s; goto b%d;", l.assignPhis(to, allLanes), mask, to.Index)
	case l.Masked[l.block] != nil:
		return l.addWaiting(to, mask)
	}
	return fmt.Sprintf("%s goto b%d;", l.addWaiting(to, mask), to.Index)
}

// addWaiting returns the C that sets the phis of a block for the lanes of a mask, and, if the block is masked,
// adds those lanes to the ones that wait for it.
func (l *laneWriter) addWaiting(to *ir.Block, mask string) string {
	if l.Masked[to] == nil {
		return l.assignPhis(to, mask)
	}
	return fmt.Sprintf("%swaiting%d |= %s;", l.assignPhis(to, mask), to.Index, mask)
}

// assignPhis returns the C that sets the phis of a block for the lanes of a mask, and preserves the other
// lanes.
func (l *laneWriter) assignPhis(to *ir.Block, mask string) (text string) {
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

// arrivesTogether reports whether no other lanes can be waiting at to when those of the current block get
// there, so that its phis need no blend. That holds for a loop's only entry edge and only back edge, unless the
// edge also exits another loop, which lanes leave at different times.
func (l *laneWriter) arrivesTogether(to *ir.Block) bool {
	loop, from := l.Loops[to.Index], l.Loops[l.block.Index]
	return loop != nil && loop.Header == to && len(to.Preds) == 2 && (from == loop || from == loop.Parent) &&
		l.Masked[to] != nil && !l.canSpeculate(l.block)
}

// continueDivergence ends a masked block. It repeats each loop that ends with the block while lanes wait at the
// loop's header, and then goes to the divergence's next block, or to its reconvergence block.
func (l *laneWriter) continueDivergence(d *lanes.Divergence) {
	b, following := l.block, d.Reconvergence
	if i := slices.Index(d.Blocks, b); i+1 < len(d.Blocks) {
		following = d.Blocks[i+1]
	}
	fmt.Fprintf(&l.body, "after%d:;\n", b.Index)
	for loop := l.Loops[b.Index]; loop != nil && l.Masked[loop.Header] == d && !l.Loops.Contains(loop, following); loop = loop.Parent {
		l.printf("if (ANY(waiting%d)) goto b%[1]d;", loop.Header.Index)
	}
	l.printf("goto b%d;", following.Index)
}
