package ir

import (
	"fmt"
	"go/token"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// Parse reads the text that [Format] writes, and returns the functions that have bodies, in their order. It does
// not verify them. Values and blocks may have any names, and a label may leave out its predecessors, which are
// then in the order of the text. The site of each value is its line in the text.
func Parse(text string) (funcs []*Func, err error) {
	p := &parser{funcs: symbols[Func]{}, data: symbols[Data]{}, variables: symbols[Variable]{}}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case syntaxError:
			funcs, err = nil, fmt.Errorf("line %d: %s", p.line, failure)
		default:
			panic(failure)
		}
	}()
	for line := range strings.Lines(text) {
		p.line++
		p.tokens = tokenPattern.FindAllString(line, -1)
		if n := len(p.tokens); n > 0 && strings.HasPrefix(p.tokens[n-1], "//") {
			p.tokens = p.tokens[:n-1]
		}
		if len(p.tokens) > 0 {
			p.statement()
		}
		if len(p.tokens) > 0 {
			p.fail("unexpected %s", p.peek())
		}
	}
	if p.f != nil {
		p.fail("%s does not end", p.f.Name)
	}
	p.funcs.requireDefined(p)
	p.data.requireDefined(p)
	p.variables.requireDefined(p)
	return p.bodies, nil
}

// A token is a comment, a quoted string, a bracket, or a run of other characters.
var tokenPattern = regexp.MustCompile(`//.*|&?"(?:[^"\\]|\\.)*"|[()\[\]{}]|[^\s()\[\]{}]+`)

type syntaxError string

type parser struct {
	line   int
	tokens []string // the rest of the line

	bodies    []*Func
	funcs     symbols[Func]
	data      symbols[Data]
	variables symbols[Variable]

	// These describe the function that is being read.
	f           *Func
	block       *Block // nil after a terminator
	values      symbols[Value]
	blocks      symbols[Block]
	listedPreds map[*Block][]*Block
}

// symbols holds the things of one kind by name. A thing exists from its first mention, which may come before its
// definition.
type symbols[T any] map[string]*symbol[T]

type symbol[T any] struct {
	thing   T
	line    int // of the first mention
	defined bool
}

func (s symbols[T]) use(p *parser, name string) *T {
	if s[name] == nil {
		s[name] = &symbol[T]{line: p.line}
	}
	return &s[name].thing
}

func (s symbols[T]) define(p *parser, name string) *T {
	thing := s.use(p, name)
	if s[name].defined {
		p.fail("%s is defined twice", name)
	}
	s[name].defined = true
	return thing
}

func (s symbols[T]) requireDefined(p *parser) {
	for name, symbol := range s {
		if !symbol.defined {
			p.line = symbol.line
			p.fail("%s is not defined", name)
		}
	}
}

func (p *parser) fail(format string, args ...any) { panic(syntaxError(fmt.Sprintf(format, args...))) }

// peek returns the next token, or "" at the end of the line.
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	next := p.peek()
	if next == "" {
		p.fail("the line ends too soon")
	}
	p.tokens = p.tokens[1:]
	return next
}

func (p *parser) accept(want string) bool {
	if p.peek() != want {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(want string) {
	if got := p.next(); got != want {
		p.fail("got %s, want %s", got, want)
	}
}

// unquote returns the text of a token that may be quoted.
func (p *parser) unquote(text string) string {
	if !strings.HasPrefix(text, `"`) {
		return text
	}
	unquoted, err := strconv.Unquote(text)
	if err != nil {
		p.fail("%s is a bad string", text)
	}
	return unquoted
}

func (p *parser) optionalString() string {
	if !strings.HasPrefix(p.peek(), `"`) {
		return ""
	}
	return p.unquote(p.next())
}

func (p *parser) integer(text string) int64 {
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return int64(n)
	}
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		p.fail("%s is not an integer", text)
	}
	return n
}

// index reads an integer in square brackets.
func (p *parser) index() int64 {
	p.expect("[")
	n := p.integer(p.next())
	p.expect("]")
	return n
}

func (p *parser) typeNamed(name string) Type {
	i := slices.Index(typeNames[:], name)
	if i < 0 || Type(i) == Void {
		p.fail("%s is not a type", name)
	}
	return Type(i)
}

func (p *parser) typeList() (types []Type) {
	p.expect("(")
	for !p.accept(")") {
		types = append(types, p.typeNamed(p.next()))
	}
	return types
}

// statement reads one line.
func (p *parser) statement() {
	switch first := p.peek(); {
	case p.f == nil:
		p.declaration()
	case p.block == nil && p.accept("}"):
		p.endFunc()
	case p.block == nil && strings.HasSuffix(first, ":"):
		p.label()
	case p.block == nil:
		p.fail("got %s, want a label", first)
	case first == "}" || strings.HasSuffix(first, ":"):
		p.fail("the block has no terminator")
	case slices.Contains([]string{"jump", "branch", "return", "noreturn"}, first):
		p.terminator()
	default:
		p.value()
	}
}

func (p *parser) declaration() {
	switch keyword := p.next(); keyword {
	case "func":
		p.heading()
	case "data":
		d := p.data.define(p, p.next())
		d.Bytes, d.Words = []byte(p.optionalString()), map[int64]*Value{}
		for p.peek() != "" {
			offset := p.index()
			d.Words[offset] = p.constant(p.next())
			if d.Words[offset] == nil {
				p.fail("the word at %d is not a constant", offset)
			}
		}
	case "var":
		name := p.next()
		v := p.variables.define(p, name)
		v.Name = p.unquote(strings.TrimPrefix(name, "&"))
		v.Value = func() *Data { return nil }
	default:
		p.fail("got %s, want func, data or var", keyword)
	}
}

func (p *parser) heading() {
	name := p.unquote(p.next())
	f := p.funcs.define(p, name)
	f.Name, _, _ = strings.Cut(name, "#")
	f.Params = p.typeList()
	if p.peek() == "(" {
		f.Results = p.typeList()
	}
	f.Library = p.accept("library")
	f.Runtime = p.accept("runtime")
	f.Anonymous = p.accept("anonymous")
	f.NoInline = p.accept("noinline")
	if p.accept("role") {
		f.Role = intrinsic.Role(p.next())
	}
	if p.accept("{") {
		p.f = f
		p.values, p.blocks, p.listedPreds = symbols[Value]{}, symbols[Block]{}, map[*Block][]*Block{}
	}
}

func (p *parser) endFunc() {
	p.values.requireDefined(p)
	p.blocks.requireDefined(p)
	for b, preds := range p.listedPreds {
		b.Preds = preds
	}
	p.bodies = append(p.bodies, p.f)
	p.f = nil
}

func (p *parser) label() {
	p.block = p.blocks.define(p, strings.TrimSuffix(p.next(), ":"))
	p.f.Blocks = append(p.f.Blocks, p.block)
	if p.accept("<-") {
		p.listedPreds[p.block] = p.blockList()
	}
}

func (p *parser) blockList() (list []*Block) {
	for p.peek() != "" {
		list = append(list, p.blocks.use(p, p.next()))
	}
	return list
}

func (p *parser) terminator() {
	p.block.NoReturn = p.next() == "noreturn"
	p.block.Controls = p.operands()
	if p.accept("->") {
		for _, s := range p.blockList() {
			p.block.Jump(s)
		}
	}
	p.block = nil
}

func (p *parser) value() {
	v := new(Value)
	if len(p.tokens) > 1 && p.tokens[1] == "=" {
		v = p.values.define(p, p.next())
		p.expect("=")
	}
	name := p.next()
	i := slices.IndexFunc(ops[:], func(info opInfo) bool { return info.name == name })
	if i < 0 {
		p.fail("%s is not an operation", name)
	}
	v.Op = Op(i)
	if slices.Contains(typeNames[:], p.peek()) {
		v.Type = p.typeNamed(p.next())
	}
	if p.peek() == "[" {
		v.Int = p.index()
	}
	if p.accept("{") {
		v.Aux = p.aux(ops[i].aux)
		p.expect("}")
	}
	v.Args = p.operands()
	v.Site = &Site{Position: token.Position{Line: p.line}, Func: p.f}
	p.block.Append(v)
}

func (p *parser) aux(kind auxKind) any {
	switch kind {
	case auxBuiltin:
		return BuiltinOp(p.next())
	case auxIntrinsic:
		return intrinsic.ID(p.next())
	case auxAtomic:
		return AtomicOp(p.next())
	case auxFunc:
		return p.funcs.use(p, p.unquote(p.next()))
	case auxTargets:
		return p.targets()
	case auxFault:
		return p.fault()
	case auxRefusal:
		return &Refusal{What: p.optionalString(), Package: p.optionalString()}
	case auxStaticType:
		return StaticType(p.unquote(p.next()))
	case auxTagOrNil:
		return p.operand()
	case auxOfParamsOrNil:
		p.expect("params")
		return OfParams{}
	}
	p.fail("the operation has no Aux")
	return nil
}

func (p *parser) targets() *Targets {
	funcs := map[int64]*Func{}
	t := &Targets{Results: p.typeList(), For: func(tag int64) *Func { return funcs[tag] }}
	for p.peek() == "[" {
		tag := p.index()
		funcs[tag] = p.funcs.use(p, p.unquote(p.next()))
	}
	if p.accept("tried") {
		for p.peek() != "}" {
			t.Tried = append(t.Tried, p.integer(p.next()))
		}
	}
	return t
}

func (p *parser) fault() *abi.Fault {
	fault := &abi.Fault{Kind: abi.FaultKind(p.next()), Format: p.optionalString(), Negative: p.optionalString()}
	for p.peek() != "}" {
		fault.Args = append(fault.Args, p.kindNamed(p.next()))
	}
	return fault
}

func (p *parser) kindNamed(name string) reflect.Kind {
	for kind := range detailTypes {
		if kind.String() == name {
			return kind
		}
	}
	p.fail("%s is not a kind of detail", name)
	return reflect.Invalid
}

func (p *parser) operands() (list []*Value) {
	for p.peek() != "" && p.peek() != "->" {
		list = append(list, p.operand())
	}
	return list
}

func (p *parser) operand() *Value {
	text := p.next()
	if c := p.constant(text); c != nil {
		return c
	}
	return p.values.use(p, text)
}

// constant returns the constant that a token spells, or nil if the token is a value's name.
func (p *parser) constant(text string) *Value {
	number, suffix, typed := strings.Cut(text, ":")
	switch {
	case text == "true" || text == "false":
		return Boolean(text == "true")
	case text == "nil":
		return Int(Ptr, 0)
	case text[0] == '@':
		return &Value{Op: Static, Type: Ptr, Aux: p.data.use(p, text)}
	case text[0] == '&':
		return &Value{Op: Global, Type: Ptr, Aux: p.variables.use(p, text)}
	case !typed && strings.Contains("-0123456789", text[:1]):
		return Word(p.integer(text))
	case !typed:
		return nil
	case suffix == "tag":
		return &Value{Op: Tag, Type: I64, Int: p.integer(number)}
	}
	t := p.typeNamed(suffix)
	if !t.IsFloat() || strings.HasPrefix(number, "0x") {
		return Int(t, p.integer(number))
	}
	x, err := strconv.ParseFloat(number, int(8*t.Size()))
	if err != nil {
		p.fail("%s is not a float", number)
	}
	return Float(t, x)
}
