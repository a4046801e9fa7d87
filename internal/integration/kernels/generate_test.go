package kernels

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A generator writes one random kernel, and the helper functions that only this kernel calls. It expands
// the rules of testdata/random/grammar.txt, which explains their holes.
type generator struct {
	*rand.Rand
	seed uint64

	// Each kernel favours a few of the types and rules, and so combines them in many ways.
	palette   []string       // the favoured types
	without   map[*rule]bool // the rules to avoid
	allocates bool           // it may use the rules for scratch memory

	statements int               // how many more statements the kernel may have
	names      int               // how many names have been made
	copies     map[string]string // the local variable that copies each field of the data; nil if the kernel uses the fields directly
	reductions []string          // the text of a rule that updates each reduction variable
	helpers    strings.Builder
	globals    []global

	// The kernel and its helpers are generic if these are not empty.
	typeParams, typeArgs string
	// distance, if not 0, is how far apart two iterations are at least if one depends on the other.
	distance int
}

// A scope is what a place in the kernel may use.
type scope struct {
	variables []variable
	jumps     []string // the text of a rule for each jump that is allowed here
	depth     int      // how much deeper an expression may nest
	nesting   int      // how many blocks enclose the place
	inHelper  bool
	uniform   bool // Values must be the same in all iterations.
}

type variable struct {
	name, typ  string
	assignable bool
}

func (s scope) with(v variable) scope {
	s.variables = append(slices.Clip(s.variables), v)
	return s
}

func oneOf[T any](g *generator, list ...T) T { return list[g.IntN(len(list))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) name() string {
	g.names++
	return fmt.Sprint("v", g.names)
}

func (g *generator) typeOf(class []string) string {
	if usual := slices.DeleteFunc(slices.Clone(g.palette), func(t string) bool { return !slices.Contains(class, t) }); len(usual) > 0 {
		return oneOf(g, usual...)
	}
	return oneOf(g, class...)
}

// pick returns a rule of a kind for a type. The type "" stands for any type.
func (g *generator) pick(kind, typ string) *rule {
	var all, preferred []*rule
	for _, r := range grammar[kind] {
		if typ == "" || slices.Contains(r.class, typ) {
			all = append(all, r)
			if !g.without[r] {
				preferred = append(preferred, slices.Repeat([]*rule{r}, r.weight)...)
			}
		}
	}
	if preferred == nil {
		return all[0]
	}
	return oneOf(g, preferred...)
}

var hole = regexp.MustCompile(`[$#]\w+(:\w+)*`)

// expand fills the holes of a rule. bound maps the rule's letters to the types and names chosen for them so far.
func (g *generator) expand(s scope, text string, bound map[string]string) string {
	resolve := func(word string) string {
		if len(word) == 1 && bound[word] == "" && classes[word] != nil {
			bound[word] = g.typeOf(classes[word])
		} else if len(word) == 1 && bound[word] == "" && "a" <= word && word <= "f" {
			bound[word] = g.name()
		}
		return cmp.Or(bound[word], word)
	}
	outer := s
	return hole.ReplaceAllStringFunc(text, func(h string) string {
		if h == "$end" { // The scope of the rule's variables ends here.
			s = outer
			return ""
		}
		words := strings.Split(h[1:], ":")
		if words[0] != "d" {
			words[0] = resolve(words[0])
		}
		for i := 1; i < len(words); i++ {
			words[i] = resolve(words[i])
		}
		if h[0] == '#' {
			return words[0]
		}
		return g.hole(&s, words[0], words[1:])
	})
}

func (g *generator) apply(s scope, kind, typ string) string {
	r := g.pick(kind, typ)
	return g.expand(s, r.text, map[string]string{"T": cmp.Or(typ, g.typeOf(r.class))})
}

func (g *generator) hole(s *scope, name string, args []string) string {
	inner := *s
	switch name {
	case "let", "var": // The rest of the rule may read a variable, or assign it too.
		*s = s.with(variable{args[0], args[1], name == "var"})
		return ""
	case "gap": // The offset from i of an element that other iterations may use too.
		return fmt.Sprint(g.distance * g.IntN(3))
	case "setting": // The value of a package variable that the kernel only reads.
		return g.setting(args[0])
	case "global": // This iteration's element of a package variable.
		return g.element(args[0], false)
	case "globalPlace": // The same, for an assignment.
		return g.element(args[0], true)
	case "setGlobal": // A function that assigns such an element.
		return g.setter(args[0])
	case "d": // A field of the data, or of its column of a type.
		return g.field(args)
	case "const":
		return g.constant(args[0])
	case "divisor":
		return strings.TrimPrefix(oneOf(g, "1", "2", "3", "7", "16", "100", "-1", "-8"), map[bool]string{true: "-"}[slices.Contains(unsigned, args[0])])
	case "count": // A shift count.
		return oneOf(g, "0", "1", "3", "7", "8", "15", "16", "31", "32", "63", "64", "200")
	case "trips": // A loop's trip count, which is at most 9.
		if s.inHelper {
			return g.expand(*s, oneOf(g, "3", "int($I&3)"), map[string]string{})
		}
		return g.expand(*s, oneOf(g, "3", "$d:m", "$d:m", "(i%5)", "int($I&7)"), map[string]string{})
	case "uniform":
		inner.uniform = !s.inHelper
		return g.value(inner, args[0])
	case "output":
		return g.apply(*s, "output", args[0])
	case "place": // An operand that can be assigned to.
		return g.place(*s, args[0])
	case "fold":
		return g.fold(args[0], args[1])
	case "block":
		return g.block(inner)
	case "loop": // The body of a loop.
		inner.jumps = append(slices.Clip(s.jumps), "break", "continue")
		return g.block(inner)
	case "func": // The body of a function with the given result type, without its last return.
		inner.jumps = []string{"return $" + args[0]}
		return g.block(inner)
	case "proc": // The body of a function without results.
		inner.jumps = []string{"return"}
		return g.block(inner)
	case "jump":
		return g.expand(*s, oneOf(g, s.jumps...), map[string]string{})
	case "reduce":
		return g.expand(*s, oneOf(g, append(g.reductions, "h++")...), map[string]string{})
	case "helper": // A new function of h and two values, which returns a value of the first type and a new h.
		return g.helper(args[0], args[1])
	}
	if slices.Contains(allTypes, name) {
		return g.value(*s, name)
	}
	return name
}

func (g *generator) field(args []string) string {
	path := "d." + args[0]
	if len(args) > 1 {
		path = "d." + args[1] + "." + args[0]
	}
	if g.copies == nil {
		return path
	}
	g.copies[path] = strings.Join(args, "_")
	return g.copies[path]
}

func (g *generator) constant(typ string) string {
	typ = cmp.Or(parameters[typ], typ)
	switch {
	case slices.Contains(signed, typ):
		return "(" + oneOf(g, "0", "1", "-1", "2", "5", "-128", "127", "math.MinI"+typ[1:], "math.MaxI"+typ[1:]) + ")"
	case slices.Contains(unsigned, typ):
		return oneOf(g, "0", "1", "2", "8", "128", "255", "^"+typ+"(0)")
	case slices.Contains(complexes, typ):
		return oneOf(g, "0", "1", "2i", "(0.1 - 3i)")
	}
	return oneOf(g, "0", "1", "(-1)", "2", "0.1", "(-2.5)", "1e30", "1e-42")
}

func (s scope) find(typ string, assignable bool) (names []string) {
	for _, v := range s.variables {
		if v.typ == typ && (v.assignable || !assignable) {
			names = append(names, v.name)
		}
	}
	return names
}

func (g *generator) value(s scope, typ string) string {
	s.depth--
	if s.depth >= 0 && !g.oneIn(4) || s.depth == -1 && typ == "bool" {
		return "(" + g.apply(s, "value", typ) + ")"
	}
	switch names := s.find(typ, false); {
	case s.uniform:
		return g.apply(s, "uniform", typ)
	case names != nil && (s.inHelper || !g.oneIn(3)):
		return oneOf(g, names...)
	case s.inHelper && g.oneIn(4):
		return g.setting(typ)
	case s.inHelper && slices.Contains(reals, typ):
		return typ + "(h>>3)"
	case s.inHelper && typ == "bool":
		return "(h&4 == 0)"
	case s.inHelper:
		return "(*new(" + typ + "))"
	}
	return g.apply(s, oneOf(g, "input", "input", "input", "uniform"), typ)
}

func (g *generator) place(s scope, typ string) string {
	switch names := s.find(typ, true); {
	case names != nil && (s.inHelper || typ == "string" || !g.oneIn(5)):
		return oneOf(g, names...)
	case s.inHelper || typ == "string":
		return "(*new(" + typ + "))"
	}
	return g.apply(s, "output", typ)
}

func (g *generator) fold(name, typ string) string {
	return g.expand(scope{}, g.pick("fold", typ).text, map[string]string{"v": name})
}

// block declares some variables, has some statements, and mixes the variables into h.
func (g *generator) block(s scope) string {
	var start, end string
	variables, statements := g.IntN(2), 1+g.IntN(3)
	s.nesting++
	if s.nesting == 1 {
		variables, statements = 2+g.IntN(3), g.statements
	}
	for range variables {
		v := variable{g.name(), g.typeOf(allTypes), true}
		value := oneOf(g, "$T", "$T", "$uniform:T")
		if slices.Contains(reals, v.typ) && g.oneIn(5) {
			value = "#T($const:T)"
		}
		start, end = start+v.name+" := "+g.expand(s, value, map[string]string{"T": v.typ})+"\n", end+g.fold(v.name, v.typ)+"\n"
		s = s.with(v)
	}
	for ; statements > 0 && g.statements > 0 && s.nesting < 5; statements-- {
		g.statements--
		kind := "statement"
		if !s.inHelper {
			kind = oneOf(g, kind, kind, kind, kind, kind, "kernel", "risk")
		}
		if g.allocates && g.oneIn(3) {
			kind = "scratch"
		}
		text := g.apply(s, kind, "")
		if first, _, _ := strings.Cut(text, "{"); strings.Contains(first, ":=") || strings.Contains(text, "goto") {
			text = "{\n" + text + "\n}"
		}
		start += text + "\n"
	}
	return "\n" + start + cmp.Or(end, fmt.Sprintf("h = h*5 + %d\n", g.IntN(100)))
}

func (g *generator) helper(result, other string) string {
	name := fmt.Sprintf("helper%d%s", g.seed, g.name())
	s := scope{variables: []variable{{"a", result, true}, {"b", other, true}}, jumps: []string{"return $" + result + ", h"}, depth: 2, nesting: 1, inHelper: true}
	text := g.expand(s, "(h uint64, a #T, b #A) (#T, uint64) { $block return $T, h }", map[string]string{"T": result, "A": other})
	fmt.Fprintf(&g.helpers, "func %s%s%s\n\n", name, g.typeParams, text)
	return name + g.typeArgs
}

// A header opens a loop nest. Its start is the statement that computes the index i, if the header does not declare i.
type header struct {
	collapse    int
	text, start string
}

var headers = []header{
	{1, "for i := range n {", ""},
	{1, "for i := 0; i < n; i++ {", ""},
	{1, "for i := range hashes {", ""},
	{1, "for k := int32(0); k < int32(n); k++ {", "i := int(k)"},
	{1, "for k := range uint16(n) {", "i := int(k)"},
	{1, "for i := n - 1; i >= 0; i-- {", ""},
	{1, "for k := -7; k <= 3*n-10; k += 3 {", "i := (k + 7) / 3"},
	{2, "for y := range height {\nfor x := range width {", "i := y*width + x"},
	{2, "for y := int32(1); y <= int32(height); y++ {\nfor x := range int32(width) {", "i := int((y-1)*int32(width) + x)"},
	{2, "for y := range height {\nfor i := y * width; i < (y+1)*width; i++ {", ""},
	{2, "for y := 3; y >= 0; y-- {\nfor x := 2 * (3 - y) * n; x <= 2*n-1; x += 2 {", "i := x / 2"},
	{3, "for z := range 2 {\nfor y := range z + 1 {\nfor i := (z + y) * (n / 3); i < (z+y+1)*(n/3)+y*(n%3); i++ {", ""},
	{2, "for y := range n {\nfor i := y * y; i < min((y+1)*(y+1), n); i++ {", ""},
	{1, "//omp:unroll partial(3)\nfor i := range n {", ""},
	// Only in the last two do neighbouring values of i not belong to neighbouring iterations.
	{2, "//omp:tile sizes(2, 3)\nfor y := range height {\nfor x := range width {", "i := y*width + x"},
	{3, "for z := range 1 {\nfor x := range width {\nfor y := range height {", "i := z + y*width + x"},
}

// Native code has lanes only where the directive leaves the number of threads open.
var directives = slices.Concat(
	slices.Repeat([]string{"target teams distribute parallel for"}, 9),
	[]string{
		"target teams distribute parallel for simd",
		"target teams loop",
		"target parallel for",
		"target teams distribute",
		"target teams distribute parallel for num_teams(3)",
		"target teams distribute parallel for num_teams(2) num_threads(3)",
		"target teams distribute parallel for schedule(static, 5)",
		"target teams distribute parallel for dist_schedule(static, 16) schedule(dynamic, 2)",
	})

// These run a loop in one thread, so its iterations may depend on each other as far as safelen or if(simd:) allows.
var serialDirectives = []string{
	"target teams distribute parallel for simd num_teams(1) num_threads(1)",
	"target teams distribute parallel for simd num_teams(1) thread_limit(1)",
	"target teams distribute simd num_teams(1)",
	"target parallel for simd num_threads(1)",
	"target simd",
}

// loop chooses the kernel's directive and header, and whether its iterations depend on each other.
func (g *generator) loop() (directive string, h header) {
	if !g.oneIn(4) {
		return oneOf(g, directives...), oneOf(g, headers...)
	}
	g.distance = oneOf(g, 1, 2, 3, 4, 8, 16, 31, 32, 32, 32, 33, 64)
	clause := fmt.Sprintf(" safelen(%d)", g.distance)
	if g.distance < 32 && g.oneIn(4) {
		clause = " if(simd: n < 0)"
	}
	return oneOf(g, serialDirectives...) + clause, oneOf(g, headers[:len(headers)-2]...)
}

// The body lies between these two lines.
const (
	beginMark = "// The iteration begins."
	endMark   = "// The iteration ends."
)

// generate returns the function kernelSEED and its helpers, unformatted, and its type arguments in brackets if it has any.
func generate(seed uint64) (kernel, helpers, typeArgs string) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed, without: map[*rule]bool{}}
	for range 1 + g.IntN(4) {
		g.palette = append(g.palette, oneOf(g, oneOf(g, reals, reals, floats, allTypes)...))
	}
	if g.oneIn(4) {
		g.typeParams, g.typeArgs = "[level ~int32, ratio ~float32]", "[level, ratio]"
		g.palette = append(g.palette, oneOf(g, "level", "ratio"))
	}
	kept := oneOf(g, 0.3, 0.6, 1)
	for _, kind := range slices.Sorted(maps.Keys(grammar)) {
		for _, r := range grammar[kind] {
			g.without[r] = g.Float64() > kept*float64(r.weight)
		}
	}
	g.statements, g.allocates = oneOf(g, 2, 4, 8, 14), g.seed%5 == 3
	if !g.oneIn(4) {
		g.copies = map[string]string{}
	}
	s := scope{variables: []variable{{"i", "int", false}}, jumps: []string{"hashes[i] = h; continue"}, depth: 1 + g.IntN(2)}
	directive, h := g.loop()
	c := g.clauses(&s)
	body := g.block(s)
	if g.distance > 0 {
		link, read := g.field([]string{"chain", "uint64"}), g.IntN(2)
		body = fmt.Sprintf("h += %s[i+%d]\n%s%[1]s[i+%[4]d] = h\n", link, read*g.distance, body, (1-read)*g.distance)
	}
	if g.distance == 0 && !strings.Contains(directive, "schedule") && !strings.Contains(h.text, "//omp:") && g.oneIn(4) {
		body = g.scan(s, &c, body)
	} else {
		body += "hashes[i] = h\n"
	}
	for _, v := range g.globals {
		c.before, c.after = c.before+v.before, c.after+v.after
	}

	// Neither of these ends the loop, whose result would then not be repeatable.
	if g.oneIn(4) {
		c.text += " ompx_context(unending)"
	}
	if g.oneIn(5) && !strings.HasPrefix(directive, "target simd") && !strings.Contains(c.text, "inscan") {
		body += oneOf(g, "//omp:cancel for if(i < 0)\n", "if hashes[i] != 0 && n < 0 {\n//omp:cancel for\n}\n//omp:cancellation point for\n")
	}

	var text strings.Builder
	fmt.Fprintf(&text, "func kernel%d%s(d *dataOf[level, ratio]) {\nn, height, width, hashes := d.n, d.height, d.width, d.hashes\n_, _, _ = n, height, width\n", seed, g.typeParams)
	for _, path := range slices.Sorted(maps.Keys(g.copies)) {
		if path != "d.n" {
			fmt.Fprintf(&text, "%s := %s\n", g.copies[path], path)
		}
	}
	if h.collapse > 1 {
		c.text += fmt.Sprintf(" collapse(%d)", h.collapse)
	}
	fmt.Fprintf(&text, "%s//omp:%s%s\n%s\n%s\n%s\nh := uint64(1)\n%s%s%s\n%s%s}\n",
		c.before, directive, c.text, h.text, beginMark, h.start, c.first, body, endMark, strings.Repeat("}\n", h.collapse), c.after)
	return text.String(), g.helpers.String(), g.typeArgs
}

// clauses holds the text of a directive's clauses, and the statements that they need before the loop,
// at the start of its body, and after it.
type clauses struct{ text, before, first, after string }

// scan adds a scan to c, and returns a loop body that starts with the given statements. They and a later block share a local variable.
func (g *generator) scan(s scope, c *clauses, start string) string {
	name, typ, op := g.name(), g.typeOf(integers), oneOf(g, "+", "+", "*", "^", "max")
	step := variable{g.name(), typ, false}
	update := fmt.Sprintf("%s %s= %s\n", name, op, step.name)
	if op == "max" {
		update = fmt.Sprintf("if %s > %s {\n%[2]s = %[1]s\n}\n", step.name, name)
	}
	c.text += fmt.Sprintf(" reduction(inscan, %s: %s)", op, name)
	c.before += fmt.Sprintf("%s := d.%s.in[0]\n", name, typ)
	c.after += fmt.Sprintf("d.%s.in[0] = %s\n", typ, name)
	start = fmt.Sprintf("{%s}\n%s := %s | 1\n", start, step.name, g.value(s, typ))

	g.statements = 3
	s = s.with(step).with(variable{name, typ, false})
	if g.oneIn(2) {
		return fmt.Sprintf("%s%s//omp:scan inclusive(%s)\n%s\n%shashes[i] = h\n", start, update, name, g.fold(name, typ), g.block(s))
	}
	s.jumps = []string{"h++"} // A continue would make the input depend on the result.
	return fmt.Sprintf("%s{\n%s\n%s}\nhashes[i] = h\n//omp:scan exclusive(%s)\n%s", start, g.fold(name, typ), g.block(s), name, update)
}

func (g *generator) clauses(s *scope) (c clauses) {
	for range g.IntN(3) {
		name, typ := g.name(), g.typeOf(integers)
		switch op := oneOf(g, "+", "+", "*", "&", "|", "^", "min", "max", "&&", "||", "tally", "private", "lastprivate", "lastprivate"); op {
		case "tally":
			c.text += " reduction(+: " + name + ")"
			c.before += name + " := d.tally\n"
			c.after += "for i, x := range " + name + " {\nd.tally[i] += x\n}\n"
			g.reductions = append(g.reductions, name+"[uint($I)%5] += $uint32")
			continue
		case "private", "lastprivate":
			typ = g.typeOf(stored)
			c.text += fmt.Sprintf(" %s(%s)", op, name)
			c.first += name + " = " + g.value(*s, typ) + "\n" + g.fold(name, typ) + "\n"
			*s = s.with(variable{name, typ, true})
			if op == "private" {
				c.before += fmt.Sprintf("var %s %s\n", name, typ)
				continue
			}
		default:
			update := name + " " + op + "= $" + typ
			if op == "min" || op == "max" {
				update = fmt.Sprintf("%s = %s(%[1]s, $%[3]s)", name, op, typ)
			} else if len(op) == 2 {
				typ, update = "bool", fmt.Sprintf("%s = %[1]s %s $bool", name, op)
			} else if op == "*" {
				update += " | 1"
			}
			c.text += fmt.Sprintf(" reduction(%s: %s)", op, name)
			g.reductions = append(g.reductions, update)
		}
		c.before += fmt.Sprintf("%s := d.%s.in[%d]\n", name, typ, g.names)
		c.after += fmt.Sprintf("d.%s.in[%d] = %s\n", typ, g.names, name)
	}
	for _, update := range g.reductions {
		c.first += g.expand(*s, oneOf(g, update, "if $bool {\n"+update+"\n}"), map[string]string{}) + "\n"
	}
	return c
}
