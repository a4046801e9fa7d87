package directive

import (
	"go/token"
	"slices"
)

// A mapWord is a word that may come before the colon of a map clause.
type mapWord struct {
	text     string
	on       Set       // the constructs that allow the word
	isType   bool      // the word is a map type rather than a modifier
	modifier Modifiers // 0 for a type, and for mapper
}

const (
	structured = Target | TargetData
	mapping    = structured | EnterData | ExitData
)

var mapWords = []mapWord{
	{text: "to", on: structured | EnterData | DeclareMapper, isType: true},
	{text: "from", on: structured | ExitData | DeclareMapper, isType: true},
	{text: "tofrom", on: mapping | DeclareMapper, isType: true},
	{text: "alloc", on: structured | EnterData | DeclareMapper, isType: true},
	{text: "release", on: ExitData, isType: true},
	{text: "delete", on: ExitData, isType: true},
	{text: "always", on: mapping, modifier: Always},
	{text: "close", on: mapping, modifier: Close},
	{text: "present", on: mapping | Update, modifier: Present},
	{text: "ompx_hold", on: structured, modifier: Hold},
	{text: "mapper", on: mapping | Update | DeclareMapper},
}

// mapClause reads the arguments of a map clause, and fills in the construct's
// default map type.
func (p *parser) mapClause(c *Clause, s span) {
	p.motion(c, s)
	if c.Type != "" && c.Type != "tofrom" {
		return
	}
	switch p.d.Constructs {
	case EnterData:
		c.Type = "to"
	case ExitData:
		c.Type = "from"
	default:
		c.Type = "tofrom"
	}
}

// motion reads "[words:] list", the arguments of a map, to or from clause. The
// words are keywords only if a colon follows, so a variable may be named "to"
// or "always".
func (p *parser) motion(c *Clause, s span) {
	head, s, ok := s.cutModifier()
	if ok && head.empty() {
		p.expected(head.peek(), "a map type or modifier")
	}
	var seen []string
	for !head.empty() {
		t := head.next()
		group, hasArguments := head.accept(token.LPAREN)
		head.accept(token.COMMA)
		w, ok := p.mapWord(t)
		switch {
		case !ok:
		case slices.Contains(seen, w.text):
			p.errorf(t.start, "%s is given twice", quote(t.text))
		case w.isType && c.Type != "":
			p.errorf(t.start, "map type %s conflicts with %s", quote(t.text), quote(c.Type))
		case w.text == "mapper" && !hasArguments:
			p.errorf(t.start, "modifier %s needs a name in parentheses", quote(t.text))
		case w.text == "mapper":
			c.Mapper = p.mapperName(group.inside())
		case hasArguments:
			p.errorf(t.start, "%s takes no arguments", quote(t.text))
		case w.isType:
			c.Type = w.text
		default:
			c.Modifiers |= w.modifier
		}
		if ok && !slices.Contains(seen, w.text) {
			seen = append(seen, w.text)
		}
	}
	p.list(c, s)
}

// mapWord looks up a type or modifier, and reports one that the construct does not allow.
func (p *parser) mapWord(t tokenTree) (mapWord, bool) {
	word := t.word()
	var allowed, types []string
	for _, w := range mapWords {
		if p.takes(w.on) {
			allowed = append(allowed, w.text)
			if w.isType {
				types = append(types, w.text)
			}
		}
	}
	i := slices.IndexFunc(mapWords, func(w mapWord) bool { return w.text == word })
	switch {
	case i < 0:
		p.choose(t, "map type or modifier", allowed, "iterator", "self")
	case p.takes(mapWords[i].on):
		return mapWords[i], true
	case mapWords[i].isType:
		if types != nil {
			allowed = types
		}
		p.errorf(t.start, "map type %s is not allowed on %s; want %s", quote(t.text), quote(p.d.Constructs.String()), oneOf(allowed))
	default:
		p.errorf(t.start, "modifier %s is not allowed on %s", quote(t.text), quote(p.d.Constructs.String()))
	}
	return mapWord{}, false
}
