package directive

import (
	"go/ast"
	"go/constant"
	"go/token"
	"maps"
	"slices"
	"strings"
)

// A clauseSpec is the grammar of one kind of clause.
type clauseSpec struct {
	on        Set                          // the constructs that accept the clause
	arguments func(*parser, *Clause, span) // parses the text in the parentheses; nil if the clause has none
	optional  bool                         // the parentheses may be left out
	repeats   bool                         // the clause may be given more than once
	dropped   bool                         // the clause is checked and then left out, as it asks for what always holds
}

// These sets of constructs shorten the table of clauses.
const (
	standAloneData = EnterData | ExitData | Update
	onDevice       = Target | TargetData | standAloneData
	threadStarting = Teams | Parallel
	conditional    = onDevice | Teams | Parallel | Simd | Cancel
)

var memoryOrders = []string{"seq_cst", "acq_rel", "acquire", "release", "relaxed"}

var clauseSpecs = map[ClauseKind]*clauseSpec{
	Map:           {on: Target | TargetData | EnterData | ExitData | DeclareMapper, arguments: (*parser).mapClause, repeats: true},
	To:            {on: Update, arguments: (*parser).motion, repeats: true},
	From:          {on: Update, arguments: (*parser).motion, repeats: true},
	DefaultMap:    {on: Target, arguments: (*parser).defaultMap, repeats: true},
	Device:        {on: onDevice, arguments: (*parser).device},
	If:            {on: conditional, arguments: (*parser).condition, repeats: true},
	NoWait:        {on: Target | standAloneData | For | Single},
	Depend:        {on: Target | standAloneData | Taskwait, arguments: (*parser).depend, repeats: true},
	Private:       {on: Target | threadStarting | Loops | Single, arguments: (*parser).variables, repeats: true},
	FirstPrivate:  {on: Target | threadStarting | Distribute | For | Single, arguments: (*parser).variables, repeats: true},
	LastPrivate:   {on: Loops, arguments: (*parser).lastPrivate, repeats: true},
	Shared:        {on: threadStarting, arguments: (*parser).variables, repeats: true},
	Reduction:     {on: threadStarting | For | Loop | Simd, arguments: (*parser).reduction, repeats: true},
	Inclusive:     {on: Scan, arguments: (*parser).list},
	Exclusive:     {on: Scan, arguments: (*parser).list},
	Default:       {on: threadStarting, arguments: (*parser).defaultSharing},
	Filter:        {on: Masked, arguments: (*parser).filter},
	Collapse:      {on: Loops, arguments: (*parser).count},
	Schedule:      {on: For, arguments: (*parser).schedule},
	DistSchedule:  {on: Distribute, arguments: (*parser).distSchedule},
	NumTeams:      {on: Teams, arguments: (*parser).numTeams},
	NumThreads:    {on: Parallel, arguments: (*parser).count},
	ThreadLimit:   {on: Target | Teams, arguments: (*parser).count},
	SimdLen:       {on: Simd, arguments: (*parser).count},
	SafeLen:       {on: Simd, arguments: (*parser).count},
	UseDevicePtr:  {on: TargetData, arguments: (*parser).useDevicePtr, repeats: true},
	UseDeviceAddr: {on: TargetData, arguments: (*parser).list, repeats: true},
	IsDevicePtr:   {on: Target, arguments: (*parser).variables, repeats: true},
	HasDeviceAddr: {on: Target, arguments: (*parser).list, repeats: true},
	Enter:         {on: DeclareTarget, arguments: (*parser).variables, repeats: true},
	Link:          {on: DeclareTarget, arguments: (*parser).variables, repeats: true},
	Initializer:   {on: DeclareReduction, arguments: (*parser).initializer},
	Context:       {on: onDevice&^ExitData | threadStarting, arguments: (*parser).value},
	StoreError:    {on: onDevice | threadStarting, arguments: (*parser).value},

	Sizes:   {on: Tile, arguments: (*parser).sizes},
	Partial: {on: Unroll, arguments: (*parser).count, optional: true},
	Full:    {on: Unroll},

	Read:       {on: Atomic},
	Write:      {on: Atomic},
	UpdateKind: {on: Atomic},
	Capture:    {on: Atomic},
	Compare:    {on: Atomic},

	UnifiedAddress:      {on: Requires},
	UnifiedSharedMemory: {on: Requires},
	DynamicAllocators:   {on: Requires},

	"seq_cst":                  {on: Atomic, dropped: true},
	"acq_rel":                  {on: Atomic, dropped: true},
	"acquire":                  {on: Atomic, dropped: true},
	"release":                  {on: Atomic, dropped: true},
	"relaxed":                  {on: Atomic, dropped: true},
	"atomic_default_mem_order": {on: Requires, arguments: (*parser).defaultMemoryOrder, dropped: true},
	"order":                    {on: Loops, arguments: (*parser).order, dropped: true},
	"device_type":              {on: DeclareTarget, arguments: oneKeyword("device type", []string{"any"}, "host", "nohost"), dropped: true},
}

// clauseNames are the keys of clauseSpecs, sorted.
var clauseNames = func() (names []string) {
	for _, kind := range slices.Sorted(maps.Keys(clauseSpecs)) {
		names = append(names, string(kind))
	}
	return names
}()

// unsupportedClauses are the OpenMP clauses that are recognised only to be
// reported as unsupported.
var unsupportedClauses = []string{
	"affinity", "aligned", "allocate", "bind", "copyin", "copyprivate", "detach", "device_safesync",
	"doacross", "fail", "final", "grainsize", "hint", "in_reduction", "indirect", "linear",
	"local", "mergeable", "nogroup", "nontemporal", "num_tasks", "ompx_attribute", "ompx_bare",
	"ompx_dyn_cgroup_mem", "ordered", "priority", "proc_bind", "reverse_offload", "self_maps",
	"task_reduction", "untied", "uses_allocators", "weak",
}

// oneKeyword returns the argument parser for a clause whose argument is a
// single keyword.
func oneKeyword(what string, choices []string, unsupported ...string) func(*parser, *Clause, span) {
	return func(p *parser, _ *Clause, s span) { p.keyword(s, what, choices, unsupported...) }
}

func (p *parser) defaultMemoryOrder(_ *Clause, s span) {
	p.d.Ordered = p.keyword(s, "memory order", memoryOrders) != "relaxed"
}

func (p *parser) defaultSharing(c *Clause, s span) {
	c.Type = p.keyword(s, "default", []string{"shared", "none", "private", "firstprivate"})
}

func (p *parser) filter(c *Clause, s span) { c.Value = p.expr(s) }

func (p *parser) order(_ *Clause, s span) {
	head, s, ok := s.cutModifier()
	if ok {
		p.keyword(head, "order modifier", []string{"reproducible", "unconstrained"})
	}
	p.keyword(s, "order", []string{"concurrent"})
}

func (p *parser) defaultMap(c *Clause, s span) {
	behavior, category, ok := s.cut(token.COLON)
	c.Type = p.keyword(behavior, "defaultmap behavior", []string{"alloc", "to", "from", "tofrom", "firstprivate", "none", "default", "present"})
	if ok {
		c.Category = p.keyword(category, "defaultmap category", []string{"scalar", "aggregate", "pointer", "all"}, "allocatable")
	}
	if c.Category == "all" {
		c.Category = ""
	}
}

func (p *parser) useDevicePtr(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	if ok {
		c.Type = p.keyword(head, "fallback", []string{"fb_nullify", "fb_preserve"})
	}
	p.variables(c, s)
}

func (p *parser) device(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	if ok {
		p.keyword(head, "device modifier", []string{"device_num"}, "ancestor")
	}
	c.Value = p.expr(s)
}

// condition reads "[construct:] expression".
func (p *parser) condition(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	c.Value = p.expr(s)
	if !ok || p.d.Constructs == 0 {
		return
	}
	if head.empty() {
		p.expected(head.peek(), "a construct")
		return
	}
	var words, choices []string
	for _, t := range head.trees {
		words = append(words, phrase(t.word()))
	}
	for i, name := range constructNames {
		if (p.d.Constructs & conditional).Has(1 << i) {
			choices = append(choices, name)
		}
	}
	name := strings.Join(words, " ")
	if name == "cancel" && p.d.Constructs == Cancel { // The modifier leaves out what is cancelled.
		return
	}
	if !slices.Contains(choices, name) {
		p.errorf(head.start(), "an if clause of %s cannot apply to %s%s", quote(p.d.Constructs.String()), quote(p.source(head)), advice(name, choices))
	}
	c.Applies = constructsByName[name]
}

func (p *parser) depend(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	if !ok {
		p.expected(s.peek(), `"in:", "out:" or "inout:"`)
		return
	}
	c.Type = p.keyword(head, "dependence type", []string{"in", "out", "inout"}, "mutexinoutset", "inoutset", "depobj", "iterator", "sink", "source")
	p.list(c, s)
}

func (p *parser) lastPrivate(c *Clause, s span) {
	if head, rest, _ := s.cutModifier(); head.peek().word() == "conditional" {
		p.errorf(head.start(), "lastprivate modifier %s is not supported", quote(head.peek().text))
		s = rest
	}
	p.variables(c, s)
}

// reduction reads "[modifier,] operator: list".
func (p *parser) reduction(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	if !ok {
		p.expected(s.peek(), `an operator and a colon, such as "+:"`)
		return
	}
	if modifier, operator, ok := head.cut(token.COMMA); ok {
		if p.keyword(modifier, "reduction modifier", []string{"default", InScan}, "task") == InScan {
			c.Type = InScan
		}
		head = operator
	}
	c.Operator = p.operator(head)
	p.list(c, s)
}

// operator reads the operator or name of a reduction.
func (p *parser) operator(s span) Word {
	t := s.next()
	switch t.kind {
	case token.ADD, token.SUB, token.MUL, token.AND, token.OR, token.XOR, token.LAND, token.LOR:
	case token.IDENT:
		if word := t.word(); word == "min" || word == "max" {
			t.text = word
		}
	default:
		p.expected(t, "one of + - * & | ^ && || min max, or the name of a reduction")
		return Word{}
	}
	p.finish(s)
	return Word{t.text, p.text.at(t.start)}
}

// schedule reads "[modifiers:] kind[, chunk]".
func (p *parser) schedule(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	if ok {
		for _, modifier := range head.split(token.COMMA) {
			p.keyword(modifier, "schedule modifier", []string{"monotonic", "nonmonotonic", "simd"})
		}
	}
	p.chunked(c, s, "static", "dynamic", "guided", "auto", "runtime")
}

func (p *parser) distSchedule(c *Clause, s span) { p.chunked(c, s, "static") }

// chunked reads "kind[, chunk]", where kind is one of kinds.
func (p *parser) chunked(c *Clause, s span, kinds ...string) {
	kind, chunk, ok := s.cut(token.COMMA)
	c.Type = p.keyword(kind, string(c.Kind)+" kind", kinds)
	switch {
	case ok && (c.Type == "auto" || c.Type == "runtime"):
		p.errorf(kind.start(), "schedule kind %s takes no chunk size", quote(kind.peek().text))
	case ok:
		p.count(c, chunk)
	}
}

func (p *parser) numTeams(c *Clause, s span) {
	lower, s, ok := s.cutModifier()
	if ok {
		p.errorf(lower.start(), "lower bound %s of num_teams is not supported", quote(p.source(lower)))
	}
	p.count(c, s)
}

// count reads an expression that must be positive. It can check the value only
// if the expression is a literal.
func (p *parser) count(c *Clause, s span) {
	c.Value = p.expr(s)
	if c.Value == nil {
		return
	}
	x, negated := ast.Unparen(c.Value.Node), false
	if u, ok := x.(*ast.UnaryExpr); ok && u.Op == token.SUB {
		x, negated = u.X, true
	}
	if literal, ok := x.(*ast.BasicLit); ok {
		v := constant.ToInt(constant.MakeFromLiteral(literal.Value, literal.Kind, 0))
		if negated || v.Kind() != constant.Int || constant.Sign(v) == 0 {
			p.errorf(s.start(), "%s needs a positive integer, not %s", c.Kind, quote(p.source(s)))
		}
	}
}

func (p *parser) value(c *Clause, s span) { c.Value = p.expr(s) }

// sizes reads a list of counts.
func (p *parser) sizes(c *Clause, s span) {
	for _, size := range s.split(token.COMMA) {
		p.count(c, size)
		c.Values, c.Value = append(c.Values, c.Value), nil
	}
}

func (p *parser) initializer(c *Clause, s span) { c.Value = p.statements(s) }
