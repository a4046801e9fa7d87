package translate

import (
	"fmt"
	"go/ast"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// This file has the code for the loops that tile and unroll generate.

// A level is written as a loop, even if it is unrolled, where its copies would exceed these
// limits. The time to compile a function grows faster than its length.
const (
	maxCopies       = 128
	maxUnrolledText = 32 << 10 // bytes
)

// A strip is the iteration numbers of a loop that one step of a level covers.
type strip struct {
	at, end string // the code for the first, and for the one after the last
	size    int64  // how many there are at most, or -1 if that is not known
	exact   bool   // there are just that many
}

// A levelWriter writes the levels of a nest from one of them inwards.
type levelWriter struct {
	*file
	region  *region
	loops   []countedLoop
	outside scope
	first   int     // the level to start at
	strips  []strip // what the levels above leave of each loop
}

func (f *file) newLevelWriter(r *region, loops []countedLoop, outside scope) *levelWriter {
	w := &levelWriter{file: f, region: r, loops: loops, outside: outside}
	for _, c := range loops {
		whole := strip{at: "0", end: c.count, size: -1}
		if count, ok := f.constantCount(c.loop); ok {
			whole.size, whole.exact = count, true
		}
		w.strips = append(w.strips, whole)
	}
	return w
}

// transformed returns the code for a tile or unroll directive whose loops one thread runs.
func (f *file) transformed(r *region, s scope) string {
	if f.staysAsWritten(r) {
		return f.body(r, s)
	}
	code, loops := f.starterHeaders(r, s)
	return code + useHeaders(loops) + f.newLevelWriter(r, loops, s).body(s)
}

// useHeaders returns statements that use the results of headers. The copies of an
// unrolled loop need no trip count, and there may be no copy.
func useHeaders(loops []countedLoop) (code string) {
	for _, c := range loops {
		code += "_ = " + c.count + "\n"
	}
	return code
}

// dividedLevels returns one loop for each level of r that threads divide. The last
// has the other levels as its body.
func (f *file) dividedLevels(r *region, loops []countedLoop, outside scope) (code string, divided []countedLoop) {
	w := f.newLevelWriter(r, loops, outside)
	for n, v := range r.levels[:r.divided] {
		c := loops[n]
		if slices.ContainsFunc(r.levels[n+1:], func(below level) bool { return below.loop == n }) {
			whole, tiles := w.strips[n], f.local(fmt.Sprint("tiles", n))
			code += fmt.Sprintf("%s := %s(%s, %d)\n", tiles, f.rt("Tiles"), c.count, v.stride)
			w.strips[n] = w.step(n, whole)
			c = countedLoop{loop: c.loop, count: tiles, declare: func(k string) string {
				return w.declareStep(n, whole, fmt.Sprintf("%s*%d", k, v.stride))
			}}
		}
		divided = append(divided, c)
	}
	w.first = r.divided
	divided[r.divided-1].levels = w
	return useHeaders(loops) + code, divided
}

// step returns the strip of one step of level n through the strip above.
func (w *levelWriter) step(n int, above strip) strip {
	stride := w.region.levels[n].stride
	return strip{at: w.local(fmt.Sprint("at", n)), end: w.local(fmt.Sprint("end", n)), size: stride, exact: above.exact && above.size%stride == 0}
}

// declareStep returns the declarations of the bounds of such a step, which starts at first.
func (w *levelWriter) declareStep(n int, above strip, first string) string {
	step := w.step(n, above)
	return fmt.Sprintf("%[1]s := %[2]s\n%[3]s := %[1]s + %[4]s(%[5]d, %[6]s-%[1]s)\n_ = %[3]s\n", step.at, first, step.end, w.rt("Least"), step.size, above.end)
}

// body returns the code for the levels, around the body of the innermost loop.
func (w *levelWriter) body(s scope) string {
	inner := w.loops[len(w.loops)-1]
	return w.around(func(s scope) string {
		var label string
		s.continues = continuesIn(inner.body)
		if s.continues != nil {
			next := w.fresh("next")
			s.nextIteration, label = "goto "+next, next+":\n"
		}
		return w.atLine(inner.body.Lbrace) + w.text(inner.body, s) + "\n" + label
	}, s)
}

// around returns the code for the levels, around the code that body returns.
func (w *levelWriter) around(body func(scope) string, s scope) string {
	return w.level(w.first, w.strips, body, s)
}

// level returns the code for level n and those inside it.
func (w *levelWriter) level(n int, strips []strip, body func(scope) string, s scope) string {
	if n == len(w.region.levels) {
		return body(s)
	}
	v := w.region.levels[n]
	above, k := strips[v.loop], w.local(fmt.Sprint("k", n))
	isLast := !slices.ContainsFunc(w.region.levels[n+1:], func(below level) bool { return below.loop == v.loop })
	// from returns one step, whose first iteration number is k. It has size iterations, if that is not 0.
	from := func(size int64) string {
		if isLast {
			variables, closing := w.enterIteration(w.loops[v.loop], k, w.outside, s)
			return variables + w.level(n+1, strips, body, s) + closing
		}
		inside := slices.Clone(strips)
		inside[v.loop] = w.step(n, above)
		if size != 0 {
			inside[v.loop].size, inside[v.loop].exact = size, true
		}
		return w.declareStep(n, above, k) + w.level(n+1, inside, body, s)
	}
	step := from(0)
	rolled := fmt.Sprintf("for %[1]s := %[2]s; %[1]s < %[3]s; %[1]s += %[4]d {\n%[5]s}\n", k, above.at, above.end, v.stride, step)
	copies := (above.size + v.stride - 1) / v.stride
	if !v.unrolled || copies < 1 || copies > maxCopies || copies*int64(len(step)) > maxUnrolledText || !w.isRepeatable() {
		return rolled
	}
	var unrolled string
	for offset := int64(0); offset < above.size; offset += v.stride {
		unrolled += fmt.Sprintf("{\n%[1]s := %[2]s + %[3]d\n_ = %[1]s\n%[4]s}\n", k, above.at, offset, from(min(v.stride, above.size-offset)))
	}
	if above.exact {
		return unrolled
	}
	return fmt.Sprintf("if %s-%s == %d {\n%s} else {\n%s}\n", above.end, above.at, above.size, unrolled, rolled)
}

// isRepeatable reports whether the innermost body may be written several times. A
// label can be declared only once, and each copy of a type, or of a literal that a
// kernel may be given, would be another one. A directive that starts threads or maps
// data costs far more than unrolling saves.
func (w *levelWriter) isRepeatable() bool {
	body := w.loops[len(w.loops)-1].body
	for n := range ast.Preorder(body) {
		_, isLabel := n.(*ast.LabeledStmt)
		_, isType := n.(*ast.TypeSpec)
		literal, _ := n.(*ast.FuncLit)
		if h := w.hostFuncs[literal]; isLabel || isType || h != nil && h.isDescribed {
			return false
		}
	}
	return !slices.ContainsFunc(w.regions, func(r *region) bool {
		return body.Pos() < r.Pos && r.Pos < body.End() && r.effective.Has(outlined|dataConstructs|directive.Taskwait)
	})
}
