package sharing

import (
	"fmt"
	"strings"
)

// A kind is a field of the world or of a record, and the type of its numbers.
type kind struct{ field, elem string }

var (
	numberKinds  = []kind{{"bytes", "uint8"}, {"ints", "int32"}, {"floats", "float64"}}
	recordFields = []kind{{"a", "uint8"}, {"b", "uint8"}, {"n", "int32"}, {"x", "float64"}, {"small[0]", "int16"}, {"small[1]", "int16"}, {"small[2]", "int16"}}
)

// An operand is the names of a kernel's variable, and of the two numbers with which it is indexed.
type operand struct{ name, offset, stride string }

// operand declares a variable. In its value, @ stands for its entry in the call's operands.
func (g *generator) operand(value string) operand {
	n := g.operands
	g.operands++
	o, entry := operand{fmt.Sprint("s", n), fmt.Sprint("offset", n), fmt.Sprint("stride", n)}, fmt.Sprintf("c.operands[%d]", n)
	g.declarations += fmt.Sprintf("%s, %s, %s := %s, %s.offset, %[5]s.stride\n_, _, _ = %[1]s, %[2]s, %[3]s\n",
		o.name, o.offset, o.stride, strings.ReplaceAll(value, "@", entry), entry)
	return o
}

// A place is one number of the shared data, and a way to get at it.
type place struct {
	cell, elem string // an addressable expression, and its type
	get        string // an expression that reads it
	set        string // a statement that stores the int $v
}

// place returns a random place. Iterations seldom share one that isWritten.
func (g *generator) place(isWritten bool) place {
	k := pick(g, numberKinds...)
	slice := "window(w." + k.field + ", @)"
	// In these texts, $s stands for the operand and $i for its index.
	through := func(o operand, cell, get, set string) place {
		fill := strings.NewReplacer("$s", o.name, "$i", g.index(o, isWritten), "$v", k.elem+"($v)")
		return place{fill.Replace(cell), k.elem, fill.Replace(get), fill.Replace(set)}
	}
	plainly := func(o operand, cell string) place { return through(o, cell, cell, cell+" = $v") }
	column := pick(g, "0", "1", "width-1")
	if g.inner {
		column = "j"
	}
	switch g.IntN(16) {
	case 0:
		return through(g.operand(slice), "$s[$i]", "load($s, $i)", "store($s, $i, $v)")
	case 1:
		return plainly(g.operand(slice), "(*pointerTo($s, $i))")
	case 2:
		return plainly(g.operand(slice), pick(g, "$s[$i:][0]", "$s[1:][$i]", "$s[$i:][:2][1]", "$s[:hi][$i]", "$s[$i:len($s)][0]"))
	case 3, 4:
		o := g.operand(pick(g, "&", "") + "view[" + k.elem + "]{" + slice + ", c.step - 1}")
		if g.oneIn(3) {
			return plainly(o, pick(g, "$s.data[$i]", "$s.from($i)[0]"))
		}
		return through(o, "$s.data[$s.offset+$i]", "$s.at($i)", "$s.set($i, $v)")
	case 5, 6:
		k = pick(g, recordFields...)
		if k.field == "n" {
			return through(g.operand("window(w.records, @)"), "$s[$i].n", "$s[$i].getN()", "$s[$i].setN(int($v))")
		}
		return plainly(g.operand("window(w.records, @)"), "$s[$i]."+k.field)
	case 7:
		k.elem = "int32"
		return plainly(g.operand("window(w.rows, @)"), "$s[$i]["+column+"]")
	case 8:
		if k.elem == "int32" {
			return plainly(g.operand("window(w.nodes, @)"), "$s[$i].data["+column+"]")
		}
		k.elem = "float64"
		return plainly(g.operand("window(w.nodes, @)"), pick(g, "$s[$i].x", "$s[$i].next.x"))
	case 9:
		return plainly(g.operand("(*[200]"+k.elem+")(w."+k.field+"[min(@.begin, size-200):])"), "$s[$i]")
	case 10: // a package variable
		k.elem = "int32"
		o := g.operand("@.begin / 2")
		if g.oneIn(2) {
			return plainly(o, "table[$s+$i]")
		}
		return through(o, "table[$s+$i]", "tableAt($s+$i)", "setTable($s+$i, $v)")
	}
	return plainly(g.operand(slice), "$s[$i]")
}

// affineIndex returns an index that is different in each iteration, for most arguments.
func (g *generator) affineIndex(o operand) string {
	index := pick(g, "i", "i", "i+$o", "i+$o", "i*$t+$o", "i*$t+$o", "hi-1-i+$o", "2*i+1", "i-1", "(i-lo)*$t", "100-i*$t")
	if g.inner {
		index = pick(g, "i*$t+j", "i*$t+j+$o", "(i+1)*$t-j", "j*hi+i", "i*width+j+$o", "i*8+2*j")
	}
	return "(" + strings.NewReplacer("$o", o.offset, "$t", o.stride).Replace(index) + ")"
}

func (g *generator) index(o operand, isWritten bool) string {
	index := g.affineIndex(o)
	switch {
	case !isWritten && g.oneIn(6):
		return pick(g, o.offset, "0", "(i/2)", "(i&7)")
	case g.simple && !g.oneIn(8):
		return index
	}
	switch g.IntN(10) {
	case 0:
		return "min(" + index + ", hi)"
	case 1:
		return "max(" + index + "-2, 0)"
	case 2:
		return "clamp(" + index + "-1, 0, hi-1)"
	case 3:
		return "(" + index + " % (hi + 1))"
	case 4:
		return "int(uint8(" + index + " + 250))"
	case 5, 6: // scattered
		return g.operand("window(w.order, @)").name + "[" + index + "]"
	case 7:
		if !isWritten { // It depends on data that may change.
			return "(" + g.read() + " & 15)"
		}
	}
	return index
}
