package loopnest_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
)

var programs = flag.Int("programs", 600, "the number of random kernels to test")

// world is the parameters of a random kernel. Its slices may overlap each other and p.n.
type world struct {
	a, b []int
	rows [][]int
	p    *record
	n, m int
}

type record struct {
	s []int
	n int
}

const worldSource = `package k
type record struct { s []int; n int }
func clamp(v, lo, hi int) int { if v < lo { return lo }; if v > hi { return hi }; return v }
func find(s []int, v int) int { for i := range s { if s[i] == v { return i } }; return 0 }
func kernel(a, b []int, rows [][]int, p *record, n, m int) {
%s}`

// A touch is an access to an int through a parameter.
type touch struct {
	address uintptr
	param   int
	write   bool
}

// A run executes a random kernel with Go's own operations, and records its accesses.
type run struct {
	world
	ints    map[string]int
	slices  map[string]window
	touches map[touch]bool
	fuel    int
}

type window struct {
	s     []int
	param int
}

func (r *run) touch(p *int, param int, write bool) *int {
	_ = *p
	r.touches[touch{uintptr(unsafe.Pointer(p)), param, write}] = true
	return p
}

// A code is source text, and a function that does the same.
type code[T any] struct {
	text string
	run  func(*run) T
}

func codef[T any](run func(*run) T, format string, args ...any) code[T] {
	return code[T]{fmt.Sprintf(format, args...), run}
}

func (c code[T]) String() string { return c.text }

type exit int

const (
	fallsThrough exit = iota
	breaks
	continues
)

type generator struct {
	*rand.Rand
	ints, slices []string // the variables in scope
	loops, names int
}

func pick[T any](g *generator, options ...T) T { return options[g.IntN(len(options))] }

func (g *generator) integer(depth int) code[int] {
	if depth == 0 || g.IntN(3) == 0 {
		switch k := g.IntN(10); {
		case k < 6 && len(g.ints) > 0:
			name := pick(g, g.ints...)
			return codef(func(r *run) int { return r.ints[name] }, "%s", name)
		case k < 8:
			n := g.IntN(4)
			return codef(func(*run) int { return n }, "%d", n)
		}
		return pick(g, codef(func(r *run) int { return r.n }, "n"), codef(func(r *run) int { return r.m }, "m"),
			codef(func(r *run) int { return *r.touch(&r.p.n, 3, false) }, "p.n"))
	}
	x, y := g.integer(depth-1), g.integer(depth-1)
	binary := func(format string, op func(a, b int) int) code[int] {
		return codef(func(r *run) int { return op(x.run(r), y.run(r)) }, format, x, y)
	}
	switch s := g.slice(depth - 1); g.IntN(12) {
	case 0:
		return codef(func(r *run) int { return len(s.run(r).s) }, "len(%s)", s)
	case 1:
		return codef(func(r *run) int { w := s.run(r); return *r.touch(&w.s[x.run(r)], w.param, false) }, "%s[%s]", s, x)
	case 2, 3, 4:
		return binary("(%s + %s)", func(a, b int) int { return a + b })
	case 5:
		return binary("(%s - %s)", func(a, b int) int { return a - b })
	case 6, 7:
		return binary("(%s * %s)", func(a, b int) int { return a * b })
	case 8:
		return pick(g, binary("clamp(%s, 0, %s)", func(a, b int) int {
			if a < 0 {
				return 0
			}
			return min(a, b)
		}), binary("min(%s, %s)", func(a, b int) int { return min(a, b) }), binary("max(%s, %s)", func(a, b int) int { return max(a, b) }),
			codef(func(r *run) int {
				w, v := s.run(r), x.run(r)
				for i := range w.s {
					if *r.touch(&w.s[i], w.param, false) == v {
						return i
					}
				}
				return 0
			}, "find(%s, %s)", s, x))
	}
	return pick(g,
		binary("(%s / %s)", func(a, b int) int { return a / b }), binary("(%s %% %s)", func(a, b int) int { return a % b }),
		binary("(%s & %s)", func(a, b int) int { return a & b }), binary("(%s | %s)", func(a, b int) int { return a | b }),
		binary("(%s ^ %s)", func(a, b int) int { return a ^ b }), binary("(%s &^ %s)", func(a, b int) int { return a &^ b }),
		binary("(int(%s) << %s)", func(a, b int) int { return a << b }), binary("(int(%s) >> %s)", func(a, b int) int { return a >> b }),
		binary("int(uint8(%s) - uint8(%s))", func(a, b int) int { return int(uint8(a) - uint8(b)) }),
		binary("int(int8(%s) * int8(%s))", func(a, b int) int { return int(int8(a) * int8(b)) }),
		binary("int(uint(%s) / uint(%s))", func(a, b int) int { return int(uint(a) / uint(b)) }),
		binary("int(uint(%s) %% uint(%s))", func(a, b int) int { return int(uint(a) % uint(b)) }),
		binary("int(uint(%s) >> uint(%s))", func(a, b int) int { return int(uint(a) >> uint(b)) }),
		binary("int(min(uint(%s), uint(%s)))", func(a, b int) int { return int(min(uint(a), uint(b))) }))
}

func (g *generator) slice(depth int) code[window] {
	if depth == 0 || g.IntN(3) > 0 {
		if len(g.slices) > 0 && g.IntN(2) == 0 {
			name := pick(g, g.slices...)
			return codef(func(r *run) window { return r.slices[name] }, "%s", name)
		}
		a := codef(func(r *run) window { return window{r.a, 0} }, "a")
		return pick(g, a, a, codef(func(r *run) window { return window{r.b, 1} }, "b"), codef(func(r *run) window { return window{r.p.s, 3} }, "p.s"))
	}
	s, x, y := g.slice(depth-1), g.integer(depth-1), g.integer(depth-1)
	return pick(g, codef(func(r *run) window { return window{r.rows[x.run(r)], 2} }, "rows[%s]", x),
		codef(func(r *run) window { w := s.run(r); return window{w.s[x.run(r):], w.param} }, "%s[%s:]", s, x),
		codef(func(r *run) window { w := s.run(r); return window{w.s[x.run(r):][:y.run(r)], w.param} }, "%s[%s:][:%s]", s, x, y))
}

var tests = map[string]func(a, b int) bool{
	"<": func(a, b int) bool { return a < b }, "<=": func(a, b int) bool { return a <= b }, ">": func(a, b int) bool { return a > b },
	">=": func(a, b int) bool { return a >= b }, "==": func(a, b int) bool { return a == b }, "!=": func(a, b int) bool { return a != b },
}

func (g *generator) condition(depth int) code[bool] {
	if depth > 0 && g.IntN(3) == 0 {
		c, d := g.condition(depth-1), g.condition(depth-1)
		return pick(g, codef(func(r *run) bool { return c.run(r) && d.run(r) }, "(%s && %s)", c, d),
			codef(func(r *run) bool { return c.run(r) || d.run(r) }, "(%s || %s)", c, d))
	}
	x, y, test := g.integer(1), g.integer(g.IntN(2)), pick(g, "<", "<=", ">", ">=", "==", "!=")
	if g.IntN(10) == 0 {
		return codef(func(r *run) bool { return uint(x.run(r)) < uint(y.run(r)) }, "uint(%s) < uint(%s)", x, y)
	}
	return codef(func(r *run) bool { return tests[test](x.run(r), y.run(r)) }, "%s %s %s", x, test, y)
}

func (g *generator) block(depth int) code[exit] {
	defer func(ints, slices []string) { g.ints, g.slices = ints, slices }(g.ints, g.slices)
	var list []code[exit]
	var text string
	for range 1 + g.IntN(3) {
		list = append(list, g.statement(depth))
		text += list[len(list)-1].text + "\n"
	}
	return code[exit]{text, func(r *run) exit {
		for _, s := range list {
			if e := s.run(r); e != fallsThrough {
				return e
			}
		}
		return fallsThrough
	}}
}

func simple(do func(r *run), format string, args ...any) code[exit] {
	return codef(func(r *run) exit { do(r); return fallsThrough }, format, args...)
}

func (g *generator) name() string { g.names++; return fmt.Sprint("v", g.names) }

func (g *generator) statement(depth int) code[exit] {
	x, y, s := g.integer(2), g.integer(1), g.slice(2)
	switch k := g.IntN(20); {
	case k < 4 && depth > 0:
		return g.loop(depth - 1)
	case k < 8 && depth > 0:
		c, then, otherwise := g.condition(1), g.block(depth-1), simple(func(*run) {}, "")
		if g.IntN(2) == 0 {
			otherwise = g.block(depth - 1)
		}
		return codef(func(r *run) exit {
			if c.run(r) {
				return then.run(r)
			}
			return otherwise.run(r)
		}, "if %s {\n%s} else {\n%s}", c, then, otherwise)
	case k == 8 && g.loops > 0:
		c, e := g.condition(1), pick(g, breaks, continues, continues)
		return codef(func(r *run) exit {
			if c.run(r) {
				return e
			}
			return fallsThrough
		}, "if %s { %s }", c, map[exit]string{breaks: "break", continues: "continue"}[e])
	case k == 9 || k == 10:
		name := g.name()
		g.ints = append(g.ints, name)
		return simple(func(r *run) { r.ints[name] = x.run(r) }, "%s := %s; _ = %[1]s", name, x)
	case k == 11:
		name := g.name()
		g.slices = append(g.slices, name)
		return simple(func(r *run) { r.slices[name] = s.run(r) }, "%s := %s; _ = %[1]s", name, s)
	case k == 12 && len(g.ints) > 0:
		name := pick(g, g.ints...)
		return simple(func(r *run) { r.ints[name] = y.run(r) }, "%s = %s", name, y)
	case k == 13 && len(g.slices) > 0:
		name := pick(g, g.slices...)
		return simple(func(r *run) { r.slices[name] = s.run(r) }, "%s = %s", name, s)
	case k == 14:
		return simple(func(r *run) { v := y.run(r); *r.touch(&r.p.n, 3, true) = v }, "p.n = %s", y)
	case k == 15: // The guard proves the index, unless the store in between changes it.
		between := pick(g, simple(func(*run) {}, ""), simple(func(r *run) { *r.touch(&r.a[0], 0, true) = 99 }, "a[0] = 99"))
		return simple(func(r *run) {
			if x.run(r) >= 0 && x.run(r) < len(s.run(r).s) {
				between.run(r)
				w := s.run(r)
				*r.touch(&w.s[x.run(r)], w.param, true) = 1
			}
		}, "if %[1]s >= 0 && %[1]s < len(%[2]s) { %[3]s; %[2]s[%[1]s] = 1 }", x, s, between)
	}
	return simple(func(r *run) { w, i, v := s.run(r), x.run(r), y.run(r); *r.touch(&w.s[i], w.param, true) = v }, "%s[%s] = %s", s, x, y)
}

type outOfFuel struct{}

func (g *generator) loop(depth int) code[exit] {
	first, limit, step, s, name := g.integer(g.IntN(2)), g.integer(1), g.integer(0), g.slice(2), g.name()
	test, sign := pick(g, "<", "<", "<=", ">", ">="), 1
	if test[0] == '>' {
		sign = -1
	}
	if g.IntN(3) > 0 {
		step = codef(func(*run) int { return 1 }, "1")
	}
	g.ints, g.loops = append(slices.Clip(g.ints), name), g.loops+1
	body := g.block(depth)
	g.ints, g.loops = g.ints[:len(g.ints)-1], g.loops-1
	iterate := func(r *run) bool {
		r.fuel--
		if r.fuel < 0 {
			panic(outOfFuel{})
		}
		return body.run(r) != breaks
	}
	times := func(r *run, n int) {
		for i := range n {
			r.ints[name] = i
			if !iterate(r) {
				break
			}
		}
	}
	counted := simple(func(r *run) {
		for r.ints[name] = first.run(r); tests[test](r.ints[name], limit.run(r)) && iterate(r); {
			r.ints[name] += sign * step.run(r)
		}
	}, "for %[1]s := %[2]s; %[1]s %[3]s %[4]s; %[1]s %[5]s %[6]s {\n%[7]s}", name, first, test, limit, map[int]string{1: "+=", -1: "-="}[sign], step, body)
	return pick(g, counted, counted,
		simple(func(r *run) { times(r, limit.run(r)) }, "for %s := range %s {\n_ = %[1]s\n%[3]s}", name, limit, body),
		simple(func(r *run) { times(r, len(s.run(r).s)) }, "for %s := range %s {\n_ = %[1]s\n%[3]s}", name, s, body))
}

func (g *generator) world() world {
	number := func() int {
		if g.IntN(30) == 0 {
			return pick(g, -1, -3, 127, 255, math.MaxInt, math.MaxInt-1, math.MinInt, 1<<62, 1<<32)
		}
		return g.IntN(6)
	}
	memory := make([]int, 160)
	for i := range memory {
		memory[i] = number()
	}
	part := func() []int { return memory[g.IntN(120):][:pick(g, 0, 3, 6, 12, 40, 40, 40)] }
	w := world{a: part(), b: part(), p: &record{part(), number()}, n: number(), m: number()}
	for range pick(g, 1, 6, 12) {
		w.rows = append(w.rows, part())
	}
	switch g.IntN(30) {
	case 0:
		w.p = nil
	case 1, 2:
		w.a = unsafe.Slice(&w.p.n, 1)
	}
	return w
}

// disturb changes at most one thing.
func (g *generator) disturb(w *world) {
	switch k := g.IntN(6); {
	case k == 0:
		w.n++
	case k == 1 && len(w.a) > 0:
		w.a[0]++
	case k == 2:
		w.b = slices.Clone(w.b)
	case k == 3 && w.p != nil:
		w.p.n++
	case k == 4 && w.p != nil:
		w.p.s = w.p.s[:len(w.p.s)/2]
	}
}

func covers(r footprint.Region, address uintptr) bool {
	return r.Begin <= address && address < r.End() && (address-r.Begin)%r.Pitch < r.RowBytes
}

// disagreement runs a kernel, and says how it contradicts one of its footprints.
func disagreement(kernel code[exit], w world, footprints []footprint.Footprint) string {
	r := &run{w, map[string]int{}, map[string]window{}, map[touch]bool{}, 2000}
	ending := func() (cause any) {
		defer func() { cause = recover() }()
		return kernel.run(r)
	}
	cause := ending()
	_, panicked := cause.(runtime.Error)
	for depth, f := range footprints {
		if panicked && f.CannotPanic {
			return fmt.Sprintf("at depth %d it cannot panic, but: %v", depth, cause)
		}
		for t := range r.touches {
			isKnown := t.write && f.KnownWrites.Has(t.param) || !t.write && f.KnownReads.Has(t.param)
			if isKnown && !slices.ContainsFunc(f.Regions, func(r footprint.Region) bool { return r.Param == t.param && r.Write == t.write && covers(r, t.address) }) {
				return fmt.Sprintf("at depth %d, %+v is not in %+v", depth, t, f.Regions)
			}
		}
		for _, region := range f.Regions {
			for at := region.Begin; region.Exact && cause == nil && at < region.End(); at += unsafe.Sizeof(0) {
				if covers(region, at) && !r.touches[touch{at, region.Param, region.Write}] {
					return fmt.Sprintf("at depth %d, %d of %+v is not accessed", depth, at, region)
				}
			}
		}
	}
	return ""
}

func TestFootprintsAgreeWithExecution(t *testing.T) {
	var launches, safe, exact int
	for seed := range uint64(*programs) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
		kernel := g.loop(int(seed % 3))
		nests, err := analyze(fmt.Sprintf(worldSource, kernel))
		if err != nil { // For example, it divides by the constant 0.
			continue
		}
		p := compile[world](t, nests["kernel"])
		for range 12 {
			w, footprints := g.world(), make([]footprint.Footprint, 2)
			p.Evaluate(unsafe.Pointer(&w), footprint.Flat, &footprints[0])
			g.disturb(&w) // The next evaluation must not reuse that one, unless it still holds.
			p.Evaluate(unsafe.Pointer(&w), footprint.Flat, &footprints[0])
			p.Evaluate(unsafe.Pointer(&w), footprint.Deep, &footprints[1])
			if problem := disagreement(kernel, w, footprints); problem != "" {
				t.Fatalf("seed %d: %s\n%s\n%s\nn = %d, m = %d", seed, problem, kernel, nests["kernel"], w.n, w.m)
			}
			launches++
			if f := footprints[1]; f.CannotPanic && len(f.Regions) > 0 {
				safe++
			}
			if slices.ContainsFunc(footprints[0].Regions, func(r footprint.Region) bool { return r.Exact && r.Write }) {
				exact++
			}
		}
	}
	t.Logf("of %d launches, %d access memory and cannot panic, and %d have an exact write", launches, safe, exact)
	if launches < *programs*6 || safe < launches/10 || exact < launches/10 {
		t.Error("too few launches test the claims of a footprint")
	}
}
