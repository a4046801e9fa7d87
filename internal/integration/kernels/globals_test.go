package kernels

import (
	"cmp"
	"fmt"
	"strings"
)

// A global is a package variable of one random kernel.
type global struct {
	name, typ string
	operand   string // see storage
	// isTable says that it has an element for each iteration. Otherwise it is one value, which the kernel only reads.
	isTable bool
	// before and after are the statements around the kernel that fill the variable, and save what it then holds.
	before, after string
	// view is the name of a local slice that shares the table's memory, if there is one.
	view string
}

// A storage is one way to declare and fill a package variable. In its texts V stands for the variable and T for the
// type of its values. operand is the value, or the slice or array of them.
type storage struct{ declaration, before, after, operand string }

var (
	settingStorages = []storage{
		{"var V T", "V = d.T.one", "", "V"},
		{"var V = new(T)", "*V = d.T.one", "", "(*V)"},
		{"var V *T", "V = d.T.third", "", "(*V)"},
		{"var V []T", "V = d.T.in[2:9]", "", "V[1]"},
		{"var V pair[bool, T]", "assign(&V.second, d.T.one)", "", "V.second"},
	}
	tableStorages = []storage{
		{"var V [maxIterations]T", "copy(V[:], d.T.kept)", "copy(d.T.kept, V[:])", "V"},
		{"var V pair[bool, [maxIterations]T]", "copy(V.second[:], d.T.kept)", "copy(d.T.kept, V.second[:])", "V.second"},
		{"var V []T", "V = slices.Clone(d.T.kept)", "copy(d.T.kept, V)", "V"},
		{"var V []T", "V = d.T.out", "", "V"},
		{"var V *pair[int, []T]", "V = new(pairOf(0, d.T.wider[2:]))", "", "V.second"},
	}
)

// The functions through which a kernel may use a variable. In their texts X stands for the operand.
const (
	settingCallees = "func getV() T { return X }"
	tableCallees   = "func getV(i int) T { return X[i] }\nfunc atV(i int) *T { return &X[i] }\nfunc setV(i int, x T) { *atV(i) = x }"
)

// global returns the kernel's setting or table of a type, which it declares if it is new.
func (g *generator) global(typ string, isTable bool) global {
	for _, v := range g.globals {
		if v.typ == typ && v.isTable == isTable {
			return v
		}
	}
	s, callees := oneOf(g, settingStorages...), settingCallees
	if isTable {
		s, callees = oneOf(g, tableStorages...), tableCallees
	}
	v := global{name: fmt.Sprintf(oneOf(g, "global%d%s", "Global%d%s"), g.seed, g.name()), typ: typ, isTable: isTable}
	v.operand = strings.ReplaceAll(s.operand, "V", v.name)
	fill := strings.NewReplacer("V", v.name, "T", typ, "X", v.operand).Replace
	fmt.Fprintf(&g.helpers, "%s\n\n%s\n\n", fill(s.declaration), fill(callees))
	v.before, v.after = fill(s.before)+"\n", fill(s.after)+"\n"
	if isTable && g.oneIn(3) {
		v.view = g.name()
		v.before += fmt.Sprintf("%s := %s[:n]\n_ = %[1]s\n", v.view, v.operand)
	}
	g.globals = append(g.globals, v)
	return v
}

// setting returns an expression that reads a package variable. No such variable can have the type of a type parameter.
func (g *generator) setting(typ string) string {
	if underlying := parameters[typ]; underlying != "" {
		return typ + "(" + g.setting(underlying) + ")"
	}
	v := g.global(typ, false)
	return oneOf(g, v.operand, "get"+v.name+"()")
}

// element returns an expression for this iteration's element of a table.
func (g *generator) element(typ string, assignable bool) string {
	if parameters[typ] != "" {
		return g.field([]string{"kept", typ}) + "[i]"
	}
	v := g.global(typ, true)
	ways := []string{v.operand + "[i]", cmp.Or(v.view, v.operand) + "[i]", "(*at" + v.name + "(i))"}
	if !assignable {
		ways = append(ways, "get"+v.name+"(i)")
	}
	return oneOf(g, ways...)
}

// setter returns a function of i and a value, which assigns this iteration's element of a table.
func (g *generator) setter(typ string) string {
	if underlying := parameters[typ]; underlying != "" {
		return fmt.Sprintf("func(i int, x %s) { %s(i, %s(x)) }", typ, g.setter(underlying), underlying)
	}
	return "set" + g.global(typ, true).name
}
