package sharing

import (
	"fmt"
	"go/format"
	"math/rand/v2"
	"strings"
)

// This file writes the statements of the kernels for testdata/random, and places_test.go writes the
// accesses in them. A kernel need not be right for all arguments: that program launches it only with
// those for which its iterations are independent.

// generate returns a Go file with n kernels.
func generate(seed uint64, n int) (string, error) {
	text := "package random\n\nimport \"sync/atomic\"\n\nvar _ atomic.Int32\n"
	for i := range n {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(i)))}
		text += g.kernel(i)
	}
	formatted, err := format.Source([]byte(text))
	if err != nil {
		return "", fmt.Errorf("%w in:\n%s", err, text)
	}
	return string(formatted), nil
}

// A generator writes one kernel.
type generator struct {
	*rand.Rand
	// simple restricts the kernel to affine indices and few conditions, so that its footprint can be known.
	simple bool
	inner  bool // the variable j exists
	sums   bool // the kernel adds to the variable sum

	operands     int
	declarations string // the variables that the loop uses
	notes        string // the tracer's calls for the accesses of the statement that is being written

	plain, traced string // the loop's body
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) kernel(number int) string {
	g.simple = number%3 != 0
	directive, loop, isParallel := "target teams distribute parallel for", "", true
	switch g.IntN(10) {
	case 0:
		loop = "for i := lo; i < hi; i += step"
	case 1:
		loop = "for i := hi - 1; i >= lo; i--"
	case 2:
		loop = "for i := range hi"
	case 3:
		loop = "for i := range " + g.operand("w.order[:hi:hi]").name
	case 4:
		directive, loop, g.inner = directive+" collapse(2)", "for i := lo; i < hi; i++ {\nfor j := range width", true
	case 5:
		directive, loop, isParallel = "target", "for i := lo; i < hi; i++", false
	default:
		loop = "for i := lo; i < hi; i++"
	}
	if isParallel {
		g.traced = "t.iteration++\n"
	}
	g.both("_ = i\n")
	if g.inner {
		g.both("_ = j\n")
	}
	for range 1 + g.IntN(2) {
		g.statement(0)
	}
	switch {
	case g.sums && isParallel:
		directive += " reduction(+: sum)"
	case g.sums:
		directive += " map(tofrom: sum)"
	case g.oneIn(8):
		directive += " nowait"
	}
	keepsWrites := strings.Contains(g.plain, "setTable(") || strings.Contains(g.plain, "tableAt(") && strings.Contains(g.plain, "table[")
	function := func(name, extra, comment, body string) string {
		return fmt.Sprintf("\nfunc %s%d(w *world, c *call%s) (sum int) {\n", name, number, extra) +
			"lo, hi, step, width, enabled := c.lo, c.hi, c.step, c.width, c.enabled\n_, _, _, _ = lo, step, width, enabled\n" +
			g.declarations + comment + loop + " {\n" + body + strings.Repeat("}\n", strings.Count(loop, "for ")) + "return sum\n}\n"
	}
	return function("offloaded", "", "//omp:"+directive+"\n", g.plain) +
		function("serial", "", "", strings.ReplaceAll(g.plain, "//omp:", "//")) +
		function("traced", ", t *tracer", "", g.traced) +
		fmt.Sprintf("\nfunc init() { kernels = append(kernels, kernel{offloaded%d, serial%[1]d, traced%[1]d, %d, %v}) }\n", number, g.operands, keepsWrites)
}

// both writes text that accesses no cell and cannot panic.
func (g *generator) both(text string) { g.plain, g.traced = g.plain+text, g.traced+text }

// note records an access that the next statement or condition makes.
func (g *generator) note(how, cell string) {
	g.notes += fmt.Sprintf("t.note(%s, func() any { return &%s })\n", how, cell)
}

// emit writes a statement that contains no other.
func (g *generator) emit(statement string) {
	g.plain += statement + "\n"
	g.traced += g.notes + "t.do(func() {\n" + strings.ReplaceAll(statement, "//omp:", "//") + "\n})\n"
	g.notes = ""
}

// open starts an if statement.
func (g *generator) open(condition string) {
	g.plain += "if " + condition + " {\n"
	g.traced += g.notes + "if t.holds(func() bool { return " + condition + " }) {\n"
	g.notes = ""
}

func (g *generator) statement(depth int) {
	switch n := g.IntN(20); {
	case n < 4 && !g.inner:
		g.innerLoop(depth)
	case n < 8 && depth < 2 && (!g.simple || g.oneIn(2)):
		g.conditional(depth)
	case n == 8 || n == 9:
		g.atomic()
	case n == 10:
		g.sums = true
		g.emit("sum += " + g.value())
	case n == 11 && !g.inner:
		g.wholeRow()
	case n == 12 && !g.simple:
		g.open(g.read() + "&31 == 7")
		g.emit(`panic("a rare value")`)
		g.both("}\n")
	case n == 13:
		g.guardedByLength()
	default:
		g.assignment()
	}
}

func (g *generator) innerLoop(depth int) {
	g.both(pick(g, "for j := range width", "for j := range width", "for j := 0; j < width; j += 2", "for j := width - 1; j >= 0; j--",
		"for j := range min(i, width)", "for j := 1; j <= width-1; j++", "for j := range 2") + " {\n_ = j\n")
	g.inner = true
	if g.oneIn(5) {
		g.open(g.condition())
		g.both(pick(g, "break", "continue") + "\n}\n")
	}
	g.statement(depth + 1)
	g.inner = false
	g.both("}\n")
}

func (g *generator) conditional(depth int) {
	switch g.IntN(4) {
	case 0:
		g.open(g.condition())
		g.both("continue\n}\n")
		g.statement(depth + 1)
	case 1: // The condition lies in a callee.
		condition, value := g.condition(), g.value()
		p := g.place(true)
		g.notes += fmt.Sprintf("if t.holds(func() bool { return %s }) {\n", condition)
		g.note("writes", p.cell)
		g.notes += "}\n"
		g.emit(fmt.Sprintf("storeIf(%s, &%s, %s)", condition, p.cell, value))
	default:
		g.open(g.condition())
		g.statement(depth + 1)
		if g.oneIn(3) {
			g.both("} else {\n")
			g.statement(depth + 1)
		}
		g.both("}\n")
	}
}

func (g *generator) condition() string {
	if g.oneIn(2) {
		return g.read() + pick(g, "&1 == 0", "&3 != 0", " > 100")
	}
	return pick(g, "enabled", "i%2 == 0", "i%3 != width", "i > lo && i < hi-1", "i < width", "i == lo", "i >= 3 || !enabled", "i != lo+1")
}

// guardedByLength writes a store that is skipped where it would be out of range.
func (g *generator) guardedByLength() {
	kind := pick(g, numberKinds...)
	o := g.operand("window(w." + kind.field + ", @)")
	index := g.affineIndex(o)
	g.open(fmt.Sprintf(pick(g, "%[1]s >= 0 && %[1]s < len(%[2]s)", "uint(%s) < uint(len(%s))", "%s <= len(%s)"), index, o.name))
	cell := o.name + "[" + index + "]"
	g.note("writes", cell)
	g.emit(fmt.Sprintf("%s = %s(%s)", cell, kind.elem, g.value()))
	g.both("}\n")
}

func (g *generator) assignment() {
	if g.oneIn(12) {
		o := g.operand("window(w.records, @)")
		element := o.name + "[" + g.index(o, true) + "]"
		for _, f := range recordFields {
			g.note("writes", element+"."+f.field)
		}
		g.emit(fmt.Sprintf("%s = record{n: int32(%s), b: 3}", element, g.value()))
		return
	}
	p := g.place(true)
	g.note("writes", p.cell)
	switch g.IntN(4) {
	case 0:
		g.note("reads", p.cell)
		g.emit(fmt.Sprintf("%s += %s(%s)", p.cell, p.elem, g.value()))
	case 1: // A store that a later one overwrites must be undone too.
		g.emit(fmt.Sprintf("%s = 1", p.cell))
		fallthrough
	default:
		g.emit(strings.Replace(p.set, "$v", g.value(), 1))
	}
}

func (g *generator) atomic() {
	value := g.value()
	field := pick(g, "ints", "ints", "floats", "peaks")
	o := g.operand("window(w." + field + ", @)")
	cell := o.name + "[" + pick(g, "i&3", "i%width", o.offset, g.index(o, false)) + "]"
	switch {
	case field == "peaks":
		g.note("raises", cell)
		g.emit(fmt.Sprintf("{\nv := int32(%s) + int32(hi)\n//omp:atomic compare\nif %s < v {\n%[2]s = v\n}\n}", value, cell))
	case field == "floats":
		g.note("adds", cell)
		g.emit(fmt.Sprintf("//omp:atomic\n%s += float64(%s)", cell, value))
	default:
		g.note("adds", cell)
		g.emit(fmt.Sprintf(pick(g, "//omp:atomic\n%s -= int32(%s)", "atomic.AddInt32(&%s, int32(%s))"), cell, value))
	}
}

// wholeRow writes a statement that slices a row out of a tile, and then works on all of it.
func (g *generator) wholeRow() {
	kind := pick(g, numberKinds...)
	row := func(how string) string {
		o := g.operand("window(w." + kind.field + ", @)")
		start := "i*" + o.stride + "+" + o.offset
		g.notes += "for j := range width {\n"
		g.note(how, fmt.Sprintf("%s[:cap(%[1]s)][%s+j]", o.name, start))
		g.notes += "}\n"
		return fmt.Sprintf(pick(g, "%s[%s:][:width]", "%s[%s : %[2]s+width]"), o.name, start)
	}
	switch g.IntN(3) {
	case 0:
		g.emit("clear(" + row("writes") + ")")
	case 1:
		g.emit("copy(" + row("writes") + ", " + row("reads") + ")")
	default:
		g.emit("{\nrow := " + row("reads|writes") + "\nfor j, v := range row {\nrow[j] = v + 1\n}\n}")
	}
}

// value returns an expression of type int, from 0 to 1023.
func (g *generator) value() string {
	switch g.IntN(8) {
	case 0, 1:
		return "(i*7 + hi) & 1023"
	case 2:
		return fmt.Sprintf("(%s + 3*%s) & 1023", g.read(), g.read())
	case 3:
		if !g.simple {
			return fmt.Sprintf("(1000 / (%s & 63))", g.read())
		}
	}
	return fmt.Sprintf("(%s + i) & 1023", g.read())
}

// read returns an expression of type int that reads a cell.
func (g *generator) read() string {
	p := g.place(false)
	g.note("reads", p.cell)
	return "int(" + p.get + ")"
}
