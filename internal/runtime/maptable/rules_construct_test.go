package maptable_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

// rulesBits are LLVM's values, spelt out so that the typed constants are checked against them.
// The words in capitals exist only in the raw form.
var rulesBits = map[string]target.MapType{
	"alloc": 0, "release": 0, "to": 0x1, "from": 0x2, "tofrom": 0x3, "always": 0x4, "delete": 0x8, "private": 0x80,
	"firstprivate": 0x81, "implicit": 0x200, "close": 0x400, "present": 0x1000, "hold": 0x2000,
	"PTR_AND_OBJ": rulesPtrAndObj, "TARGET_PARAM": rulesTargetParam, "RETURN_PARAM": rulesReturnParam, "LITERAL": 0x100,
	"ATTACH": rulesAttach, "FB_NULLIFY": 0x8000, "NON_CONTIG": rulesNonContig, "MEMBER_OF_1": 1 << 48, "MEMBER_OF_3": 3 << 48, "MEMBER_OF_2": 2 << 48,
}

const (
	rulesPtrAndObj   target.MapType = 0x10
	rulesTargetParam target.MapType = 0x20
	rulesReturnParam target.MapType = 0x40
	rulesAttach      target.MapType = 0x4000
	rulesNonContig   target.MapType = 1 << 44
)

// A rulesClause is WORD,WORD...:EXPRESSION.
type rulesClause struct {
	rulesPlace
	name                string
	bits                target.MapType
	attach, member, use bool
	mapper              []string
}

func (m *rulesMachine) clause(text string) rulesClause {
	words, expr, ok := strings.Cut(text, ":")
	m.need(ok, "%q is not a clause", text)
	first, last, spans := strings.Cut(expr, "..")
	c := rulesClause{rulesPlace: m.place(first), name: expr}
	if spans {
		last := m.place(last)
		size := int(uintptr(last.begin()) + last.size() - uintptr(c.begin()))
		c.array, c.elem, c.len, c.lo, c.hi = c.begin(), reflect.TypeFor[int32](), size/4, 0, size/4
	}
	for word := range strings.SplitSeq(words, ",") {
		switch bits, known := rulesBits[word]; {
		case known:
			m.need(m.raw || word == strings.ToLower(word), "%s needs form=raw", word)
			c.bits |= bits
		case word == "attach":
			c.attach = true
		case word == "member" && !m.raw:
			c.member = true
		case word == "use":
			c.use = true
		case word == "unnamed":
			c.name = ""
		default:
			c.mapper = m.mappers[word]
			m.need(c.mapper != nil, "%q is neither a map type of this form nor a mapper", word)
		}
	}
	return c
}

// components returns the clauses of a mapper for one element, which they call _.
func (m *rulesMachine) components(mapper []string, element *rulesNode) (list []rulesClause) {
	m.variables = append(m.variables, rulesVariable{name: "_", at: unsafe.Pointer(element), typ: reflect.TypeFor[rulesNode]()})
	for _, text := range mapper {
		list = append(list, m.clause(text))
	}
	m.variables = m.variables[:len(m.variables)-1]
	return list
}

// args lowers a clause as clang does.
func (m *rulesMachine) args(c rulesClause) []target.Arg {
	a := target.Arg{Base: c.base, Begin: c.begin(), Size: c.size(), Type: c.bits, Name: c.name}
	elem := c.elem
	for i, r := range c.ranges {
		if i > 0 {
			elem = elem.Elem()
		}
		step := max(r.Step, 1)
		a.Begin, a.Size, a.Type = unsafe.Add(a.Begin, r.Lo*int(elem.Size())), elem.Size(), a.Type|rulesNonContig
		a.Dims = append(a.Dims, target.Dimension{Count: uintptr((r.Hi - r.Lo + step - 1) / step), Stride: uintptr(step) * elem.Size()})
	}
	for i := c.lo; i < c.hi && c.mapper != nil; i++ {
		for _, part := range m.components(c.mapper, &rulesSlice[rulesNode](c.rulesPlace)[i]) {
			a.Components = append(a.Components, m.args(part)...)
		}
	}
	switch {
	case c.use:
		a.Base, a.Size, a.Type = a.Begin, 0, rulesReturnParam
	case c.attach:
		return []target.Arg{a, {Base: c.reference.Addr().UnsafePointer(), Begin: a.Begin, Size: c.reference.Type().Size(),
			Type: rulesAttach | c.bits&target.Always}}
	case c.bits&rulesAttach != 0:
		a.Base, a.Size = c.reference.Addr().UnsafePointer(), c.reference.Type().Size()
	case c.bits&rulesPtrAndObj != 0:
		a.Base = c.reference.Addr().UnsafePointer()
	}
	return []target.Arg{a}
}

func rulesSection[T any](c rulesClause) target.Clause {
	switch s := rulesSlice[T](c.rulesPlace); {
	case c.ranges != nil:
		return target.Strided(c.bits, s, c.ranges...)
	case c.lo != 0 || c.hi != c.len:
		return target.Section(c.bits, s, c.lo, c.hi)
	case c.len == 1:
		return target.Var(c.bits, &s[0])
	default:
		return target.Slice(c.bits, s)
	}
}

func (m *rulesMachine) typed(c rulesClause) (cl target.Clause) {
	if c.attach && c.reference.Kind() == reflect.Slice {
		return target.Attach(c.bits, c.reference.Addr().Interface().(*[]int32), c.lo, c.hi).Named(c.name)
	} else if c.attach {
		m.need(c.lo == 0 && c.hi == 1, "a Go pointer has one element")
		return target.AttachVar(c.bits, c.reference.Addr().Interface().(**int32)).Named(c.name)
	}
	section := map[reflect.Type]func(rulesClause) target.Clause{
		reflect.TypeFor[int32](): rulesSection[int32], reflect.TypeFor[int64](): rulesSection[int64],
		reflect.TypeFor[*int32](): rulesSection[*int32], reflect.TypeFor[[]int32](): rulesSection[[]int32],
		reflect.TypeFor[[4]int32](): rulesSection[[4]int32], reflect.TypeFor[[2][4]int32](): rulesSection[[2][4]int32],
		reflect.TypeFor[rulesNode](): rulesSection[rulesNode],
	}[c.elem]
	m.need(section != nil, "there is no typed clause for elements of %v", c.elem)
	cl = section(c)
	if c.mapper != nil {
		cl = target.NewMapper(func(v *rulesNode, parts *target.Parts) {
			for _, part := range m.components(c.mapper, v) {
				parts.Map(m.typed(part))
			}
		}).Apply(cl)
	}
	if c.member {
		cl = target.Member((*rulesNode)(c.variable.at), cl)
	}
	return cl.Named(c.name)
}

// construct builds the clauses in the machine's form, gives them to do, and prints what happened.
func (m *rulesMachine) construct(words []string, do func(...target.Clause) error) {
	m.line++
	source := target.Source{File: "script", Line: m.line, Column: 1}
	clauses := []target.Clause{target.At(&source)}
	var args []target.Arg
	var results []func() string
	for _, word := range words {
		if word == "if(false)" {
			clauses = append(clauses, target.If(false))
		} else if n, ok := strings.CutPrefix(word, "teams="); ok {
			clauses = append(clauses, target.Teams(m.number(n)), target.Threads(2))
		} else if c := m.clause(word); m.raw {
			if i := len(args); c.use || c.bits&(rulesReturnParam|rulesTargetParam) != 0 {
				results = append(results, func() string { return m.pointer(uintptr(args[i].Device), uintptr(c.base)) })
			}
			args = append(args, m.args(c)...)
		} else if c.use {
			s := c.ints()
			clauses = append(clauses, target.UseDevice(&s))
			results = append(results, func() string { return m.pointer(raw.Address(s), uintptr(c.begin())) })
		} else {
			clauses = append(clauses, m.typed(c))
		}
	}
	if m.raw { // The C library puts the arguments first, and the one-clause path expects them there.
		clauses = slices.Insert(clauses, 0, target.Raw(args))
	}
	err := do(clauses...)
	if e, ok := errors.AsType[*target.Error](err); ok && (e.Source != source || !m.device.IsHost() && e.Device != m.device.Num()) {
		m.print("the error names device %d and %v", e.Device, e.Source)
	}
	m.report(err)
	for i := 0; i < len(results) && err == nil; i++ {
		m.print("result %s", results[i]())
	}
	m.printState()
}

func (m *rulesMachine) beginRegion(clauses ...target.Clause) error {
	r, err := m.device.Data(clauses...)
	if err == nil {
		m.regions = append(m.regions, r.End)
	}
	return err
}

func (m *rulesMachine) endRegion() error {
	m.need(len(m.regions) != 0, "no region is open")
	end := m.regions[len(m.regions)-1]
	m.regions = m.regions[:len(m.regions)-1]
	return end()
}

// rulesParams carry the variables that a kernel's statements mention.
type rulesParams struct {
	views [2]target.View[int32]
	node  *rulesNode
}

// kernel runs CLAUSES... do STATEMENTS..., of which EXPR=VALUE writes and EXPR prints.
func (m *rulesMachine) kernel(words []string) {
	clauses, statements := words, []string(nil)
	if i := slices.Index(words, "do"); i >= 0 {
		clauses, statements = words[:i], words[i+1:]
	}
	var params rulesParams
	var viewed []string
	for _, s := range statements {
		expr, _, _ := strings.Cut(s, "=")
		if v, _ := m.variable(expr); v.typ == reflect.TypeFor[rulesNode]() {
			m.need(params.node == nil || params.node == (*rulesNode)(v.at), "a kernel takes one node")
			params.node = (*rulesNode)(v.at)
		} else if !slices.Contains(viewed, v.name) {
			m.need(len(viewed) < len(params.views), "a kernel takes %d arrays", len(params.views))
			params.views[len(viewed)], viewed = target.ViewOf(m.place(v.name).ints()), append(viewed, v.name)
		}
	}
	k := target.NewKernel("script", func(_ *target.Thread, p *rulesParams) {
		if words := m.meanwhile; words != nil {
			m.meanwhile = nil
			m.execute(words[0], words[1:])
		}
		for _, s := range statements {
			expr, value, writes := strings.Cut(s, "=")
			v, selectors := m.variable(expr)
			var leaves []reflect.Value
			if view := slices.Index(viewed, v.name); view >= 0 {
				for _, host := range m.place(expr).leaves() {
					leaves = append(leaves, reflect.ValueOf(p.views[view].At(int(host.UnsafeAddr()-uintptr(v.at))/4)).Elem())
				}
			} else {
				v.at = unsafe.Pointer(p.node)
				leaves = m.evaluate(v, selectors).leaves()
			}
			if writes {
				m.store(leaves, value)
				continue
			}
			line := "kernel sees"
			for _, leaf := range leaves {
				line += " " + m.format(leaf, leaf)
			}
			m.print("%s", line)
		}
	})
	m.construct(clauses, func(clauses ...target.Clause) error { return k.Launch(m.device, params, clauses...) })
}
