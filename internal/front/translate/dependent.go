package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// This file has the code for collapsed loops whose headers depend on the loops
// around them. An omprt.Nest numbers their iterations, and defines the terms row
// and plane.

// dependentLoops is the loops of a nest, down to the last one that is dependent.
type dependentLoops struct {
	*file
	planes         []countedLoop
	row, column    countedLoop
	rowHeader      string // "" if the row's loop is not dependent
	columnHeader   string
	outside, inner scope
}

// joinDependentLoops returns the statements that measure the dependent loops of a
// nest, and the nest with one loop in place of those and of the loops around them.
func (f *file) joinDependentLoops(loops []countedLoop, outside, s scope) (code string, joined []countedLoop) {
	last := len(loops) - 1
	for !loops[last].dependent {
		last--
	}
	d := &dependentLoops{file: f, planes: loops[:last-1], row: loops[last-1], outside: outside, inner: s}
	if d.row.dependent {
		d.rowHeader, d.row = f.innerHeader(d.row.loop, last-1, s)
	}
	d.columnHeader, d.column = f.innerHeader(loops[last].loop, last, s)
	whole := countedLoop{loop: d.column.loop, count: f.local("nest") + ".Count", joined: d}
	return d.measure(), append([]countedLoop{whole}, loops[last+1:]...)
}

// innerHeader is evaluateHeader for loop number n of a nest, in a place where the
// loops around it have their variables.
func (f *file) innerHeader(l *loop, n int, s scope) (string, countedLoop) {
	code, c := f.evaluateHeader(l, n, nil, false, s)
	for _, name := range []string{c.first, c.count} {
		if name != "" {
			code += "_ = " + name + "\n"
		}
	}
	return f.atLine(l.stmt.Pos())[1:] + code, c
}

// measure returns the declarations of the omprt.Nest, and of the two functions that
// describe it.
func (d *dependentLoops) measure() string {
	plane, row, integer := d.local("plane"), d.local("row"), d.spell(types.Typ[types.Int], d.column.stmt.Pos())
	var loops []*loop
	var counts []string
	for _, c := range d.planes {
		loops, counts = append(loops, c.loop), append(counts, c.count)
	}
	planes, uniform := "1", "0 == 0"
	if counts != nil {
		planes = d.product(counts)
	}
	if slices.ContainsFunc(slices.Concat(d.row.header(), d.column.header()), func(e ast.Expr) bool { return d.firstUse(e, loops) != nil }) {
		uniform = "0 != 0"
	}
	inPlane, afterPlane := d.enterPlane()
	inRow, afterRow := d.enterRow()
	return fmt.Sprintf("%s := func(%s %s) %[3]s {\n%sreturn %s\n%s}\n", d.local("rows"), plane, integer, inPlane, d.row.count, afterPlane) +
		fmt.Sprintf("%s := func(%s, %s %s) %s {\n%s%sreturn %s\n%s}\n", d.local("span"), plane, row, integer, d.rt("Span"),
			inRow, d.atLine(d.column.stmt.Pos())[1:], d.span(), afterRow) +
		fmt.Sprintf("%s := %s(%s, %s, %s, %s)\n", d.local("nest"), d.rt("Measure"), planes, uniform, d.local("rows"), d.local("span"))
}

// span returns the code for the omprt.Span of the innermost loop.
func (d *dependentLoops) span() string {
	l := d.column.loop
	args := "0, " + d.rt("Less") + ", %s, 1"
	switch {
	case l.first != nil:
		args = d.countArguments(countedLoop{loop: l}, d.inner)
	case elementOf(d.typeOf(l.over)) != nil:
		args = fmt.Sprintf(args, d.tripCount(countedLoop{loop: l}, d.inner))
	default:
		args = fmt.Sprintf(args, d.moved(l.over, d.inner))
	}
	return d.rt("SpanOf") + "(" + args + ")"
}

// enterPlane and enterRow return the declarations of the loops' variables in the
// current plane and row, and the braces that close the blocks which they open.

func (d *dependentLoops) enterPlane() (code, closing string) {
	code, closing = d.outerVariables(d.planes, d.local("plane"), d.outside, d.inner)
	return code + d.rowHeader, closing
}

func (d *dependentLoops) enterRow() (code, closing string) {
	code, closing = d.enterPlane()
	variables, braces := d.file.enterIteration(d.row, d.local("row"), d.outside, d.inner)
	return code + variables, closing + braces
}

// enterRun is like enterRow for the row of iteration k of the nest. It also sets
// from and to to the iterations of the innermost loop that lie between k and end.
func (d *dependentLoops) enterRun(k, end, from, to string) (code, closing string) {
	plane, row := d.local("plane"), d.local("row")
	code, closing = d.enterRow()
	return fmt.Sprintf("%s, %s, %s, %s := %s.Row(%s, %s, %s, %s)\n_, _, _ = %[1]s, %[2]s, %[3]s\n", plane, row, from, to, d.local("nest"), k, end, d.local("rows"), d.local("span")) +
		code + d.columnHeader, closing
}

// enterIteration is like enterRow for iteration k of the nest.
func (d *dependentLoops) enterIteration(k string) (code, closing string) {
	column := d.local("column")
	code, closing = d.enterRun(k, k+"+1", column, "_")
	variables, braces := d.file.enterIteration(d.column, column, d.outside, d.inner)
	return "{\n" + code + variables, closing + braces + "}\n"
}

// skipEmptyIterations returns the statement that lowers total until the last of the
// iterations that threads divide runs the innermost body. The loops that run as
// they are written may be empty, and lastprivate takes its values from that iteration.
func (f *file) skipEmptyIterations(r *region, loops []countedLoop, total string, outside, s scope) string {
	at, k := r.stmt.Pos(), f.local("k")
	found := "return 0 == 0\n"
	for n, l := range slices.Backward(r.rest) {
		header, c := f.innerHeader(l, len(r.loops)+n, s)
		variables, closing := f.enterIteration(c, k, s, s)
		found = header + fmt.Sprintf("for %[1]s := 0; %[1]s < %[2]s; %[1]s++ {\n", k, c.count) + variables + found + closing + "}\n"
	}
	if inner := loops[len(loops)-1]; inner.levels != nil {
		found = inner.levels.around(func(scope) string { return found }, s)
	}
	variables, closing := f.outerVariables(loops, "("+total+"-1)", outside, s)
	return strings.Join([]string{"for " + total + " > 0 && !func() " + f.spell(types.Typ[types.Bool], at) + " {",
		variables + found + closing + "return 0 != 0", "}() {", total + "--", "}", ""}, "\n")
}
