package directive

import (
	"go/token"
	"slices"
	"strings"
)

// A parser reads one directive.
type parser struct {
	finder *finder
	text   *text
	d      *Directive
	start  int                      // the offset of the construct's name
	seen   map[ClauseKind]tokenTree // the name of the first clause of each kind
	items  int                      // the number of items read so far, in all lists
}

// parse reads a directive. If it reports a mistake, the caller must discard the
// result.
func (f *finder) parse(t *text) *Directive {
	p := &parser{finder: f, text: t, d: &Directive{Pos: t.pos, End: t.end}, seen: map[ClauseKind]tokenTree{}}
	before := len(f.errors)
	s, ok := p.lex()
	p.start = s.start()
	if !ok || !p.construct(&s) {
		return p.d
	}
	p.header(&s)
	for !s.empty() && len(f.errors)-before < maxErrors {
		if comma, ok := s.accept(token.COMMA); ok && s.empty() {
			p.errorf(comma.start, `expected a clause after ","; to continue a directive, end the line with "\"`)
			break
		}
		p.clause(&s)
	}
	p.checkConflicts()
	p.checkScan()
	p.checkSharing()
	if len(f.errors) == before { // otherwise the missing clause may just be misspelled
		p.checkRequired()
	}
	return p.d
}

func (p *parser) errorf(offset int, format string, args ...any) {
	p.finder.errorf(p.text.at(offset), format, args...)
}

// expected reports that t stands where something else should.
func (p *parser) expected(t tokenTree, what string) {
	switch {
	case t.broken && t.inner == nil:
	case t.text != "":
		p.errorf(t.start, "expected %s, found %s", what, quote(t.text))
	case t.start == len(p.text.code)-1:
		p.errorf(t.start, "expected %s, found the end of the directive", what)
	default: // the end of a span, which is at a separator or a closing bracket
		p.errorf(t.start, "expected %s, found %s", what, quote(string(p.text.code[t.start])))
	}
}

// finish reports an error if anything is left of s.
func (p *parser) finish(s span) {
	if !s.empty() {
		p.expected(s.peek(), quote(string(p.text.code[s.end])))
	}
}

// takes reports whether the directive has one of the constructs. It is true if
// the directive's name was unreadable, so that one mistake does not cause more
// errors.
func (p *parser) takes(constructs Set) bool {
	return p.d.Constructs == 0 || p.d.Constructs.Has(constructs)
}

// name reads the Go identifier that is all of s.
func (p *parser) name(s span, what string) Word {
	t := s.next()
	if t.kind != token.IDENT {
		p.expected(t, what)
		return Word{}
	}
	p.finish(s)
	return Word{t.text, p.text.at(t.start)}
}

// choose returns the word t if it is one of the choices. Otherwise it reports
// an error and returns "". The unsupported words are those that OpenMP allows
// there and this package does not.
func (p *parser) choose(t tokenTree, what string, choices []string, unsupported ...string) string {
	switch word := t.word(); {
	case word == "":
		p.expected(t, oneOf(choices))
	case slices.Contains(choices, word):
		return word
	case slices.Contains(unsupported, word):
		p.errorf(t.start, "%s %s is not supported", what, quote(t.text))
	default:
		p.errorf(t.start, "unknown %s %s%s", what, quote(t.text), advice(word, choices))
	}
	return ""
}

// keyword is like choose, for a span that must be a single word.
func (p *parser) keyword(s span, what string, choices []string, unsupported ...string) string {
	word := p.choose(s.next(), what, choices, unsupported...)
	if word != "" {
		p.finish(s)
	}
	return word
}

// header reads the parentheses that some constructs have before their clauses.
func (p *parser) header(s *span) {
	if !p.d.Constructs.Has(Critical | DeclareTarget | DeclareMapper | DeclareReduction) {
		return
	}
	group, ok := s.accept(token.LPAREN)
	if !ok && p.d.Constructs.Has(DeclareMapper|DeclareReduction) {
		p.expected(s.peek(), `"(" after `+quote(p.d.Constructs.String()))
	}
	if !ok || group.broken {
		return
	}
	switch args := group.inside(); p.d.Constructs {
	case Critical:
		p.d.Name = p.name(args, "the name of a critical section")
	case DeclareTarget:
		c := &Clause{Kind: Enter, Pos: p.text.at(group.start)}
		p.variables(c, args)
		p.d.Clauses = append(p.d.Clauses, c)
	case DeclareMapper:
		p.declareMapper(args)
	case DeclareReduction:
		p.declareReduction(args)
	}
}

// declareMapper reads "[name:] v T".
func (p *parser) declareMapper(s span) {
	name, s, named := s.cutModifier()
	if named {
		p.d.Name = p.mapperName(name)
	}
	v := s.next()
	if v.kind != token.IDENT || s.empty() {
		p.expected(v, `a variable and its type, as in "v T"`)
		return
	}
	p.d.Variable = Word{v.text, p.text.at(v.start)}
	p.d.Types = []*Expr{p.typ(s)}
}

// mapperName reads the name of a mapper. The name "default" gives the empty
// Word.
func (p *parser) mapperName(s span) Word {
	if s.peek().word() == "default" {
		s.next()
		p.finish(s)
		return Word{}
	}
	return p.name(s, "the name of a mapper")
}

// declareReduction reads "name: T, U: combiner".
func (p *parser) declareReduction(s span) {
	name, rest, _ := s.cut(token.COLON)
	types, combiner, ok := rest.cut(token.COLON)
	if !ok {
		p.errorf(s.start(), `expected "name: type: combiner", found %s`, quote(p.source(s)))
		return
	}
	p.d.Name = p.operator(name)
	for _, t := range types.split(token.COMMA) {
		p.d.Types = append(p.d.Types, p.typ(t))
	}
	p.d.Combiner = p.statements(combiner)
}

// clause reads one clause. It always consumes at least one tree, so that the
// caller's loop ends.
func (p *parser) clause(s *span) {
	name := s.next()
	if name.word() == "" {
		p.expected(name, "a clause")
		s.skipToClause()
		return
	}
	group, hasArguments := s.accept(token.LPAREN)
	kind := ClauseKind(name.word())
	if kind == To && p.d.Constructs == DeclareTarget {
		kind = Enter
	}
	spec := clauseSpecs[kind]
	if spec == nil {
		if !p.unknownClause(name, hasArguments) {
			*s = span{end: s.end}
		}
		return
	}
	if !p.admit(kind, name) || group.broken {
		return
	}

	c := &Clause{Kind: kind, Pos: p.text.at(name.start)}
	switch {
	case spec.arguments == nil && hasArguments:
		p.errorf(name.start, "clause %s takes no arguments", quote(name.text))
	case spec.arguments != nil && !hasArguments && !spec.optional:
		p.errorf(name.start, "clause %s needs arguments in parentheses", quote(name.text))
		s.skipToClause()
		return
	case hasArguments:
		before := len(p.finder.errors)
		spec.arguments(p, c, group.inside())
		if len(p.finder.errors) == before {
			p.checkOverlap(c, name)
		}
	}
	p.d.Ordered = p.d.Ordered || c.Kind != "relaxed" && slices.Contains(memoryOrders, string(c.Kind))
	if !spec.dropped {
		p.d.Clauses = append(p.d.Clauses, c)
	}
}

// skipToClause recovers from a mistake, by skipping to what is most likely a clause.
func (s *span) skipToClause() {
	for !s.empty() && (s.peek().word() == "" || !s.hasArguments()) {
		if spec := clauseSpecs[ClauseKind(s.peek().word())]; spec != nil && spec.arguments == nil {
			return
		}
		s.next()
	}
}

// unknownClause reports an error for a word that is not a supported clause. It
// returns whether it is worth reading further clauses.
func (p *parser) unknownClause(name tokenTree, hasArguments bool) bool {
	word := name.word()
	if slices.Contains(unsupportedClauses, word) {
		p.errorf(name.start, "clause %s is not supported", quote(name.text))
		return true
	}
	fitting := slices.DeleteFunc(slices.Clone(clauseNames), func(n string) bool {
		return !p.takes(clauseSpecs[ClauseKind(n)].on)
	})
	candidates := append(fitting, clauseNames...)
	meant, near := Suggest(word, candidates)
	misspelled := near && hasArguments == (clauseSpecs[ClauseKind(meant)].arguments != nil)
	first, _, _ := strings.Cut(word, "_")
	construct := startsConstruct(word) || first == "declare"
	switch {
	case p.text.continuesAt(name.start) && (construct || !misspelled):
		// The backslash has joined another directive or prose, instead of the
		// intended line.
		if !p.d.Constructs.Has(Declarative) {
			p.errorf(name.start, `unknown clause %s, on a line that "\" joins to the directive above`, quote(name.text))
			return hasArguments
		}
		p.errorf(name.start, `expected a clause after "\", found %s; %s`, quote(name.text), gofmtHint)
		return false
	case construct:
		p.errorf(name.start, "construct %s cannot come after a clause", quote(name.text))
	default:
		p.errorf(name.start, "unknown clause %s%s", quote(name.text), didYouMean(word, candidates))
	}
	return true
}
