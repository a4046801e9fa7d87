package directive

import (
	"go/scanner"
	"go/token"
	"strings"
)

// A term is a Go token, or a pair of brackets with the terms between them.
type term struct {
	kind       token.Token // for brackets, the opening one
	text       string      // likewise
	start, end int         // offsets in the directive's text
	inner      []term
	broken     bool // a mistake in it has been reported
}

// word returns a name or keyword in lower case, and "" for any other term.
func (t term) word() string {
	if t.kind == token.IDENT || t.kind.IsKeyword() {
		return strings.ToLower(t.text)
	}
	return ""
}

// A span is a run of terms. One that is empty still has a place, for messages.
type span struct {
	terms []term
	end   int // the offset of whatever follows the terms
}

// inside returns what a pair of brackets holds.
func (t term) inside() span { return span{t.inner, t.end - 1} }

func (s span) empty() bool { return len(s.terms) == 0 }

func (s span) start() int {
	if s.empty() {
		return s.end
	}
	return s.terms[0].start
}

// peek returns the first term, or one of no kind at the end of the span.
func (s span) peek() term {
	if s.empty() {
		return term{start: s.end, end: s.end}
	}
	return s.terms[0]
}

// hasArguments reports whether parentheses follow the first term.
func (s span) hasArguments() bool { return len(s.terms) > 1 && s.terms[1].kind == token.LPAREN }

// next removes and returns what peek would.
func (s *span) next() term {
	t := s.peek()
	if !s.empty() {
		s.terms = s.terms[1:]
	}
	return t
}

// accept removes the first term if it is of a kind.
func (s *span) accept(kind token.Token) (term, bool) {
	if s.peek().kind != kind {
		return term{}, false
	}
	return s.next(), true
}

// cut divides s at the first separator outside brackets. Without one, all is before.
func (s span) cut(separator token.Token) (before, after span, found bool) {
	for i, t := range s.terms {
		if t.kind == separator {
			return span{s.terms[:i], t.start}, span{s.terms[i+1:], s.end}, true
		}
	}
	return s, span{end: s.end}, false
}

// head divides "head: rest". Without a colon, all is rest.
func (s span) head() (head, rest span, found bool) {
	head, rest, found = s.cut(token.COLON)
	if found {
		return head, rest, true
	}
	return span{end: s.start()}, s, false
}

// split divides s at every separator outside brackets.
func (s span) split(separator token.Token) (parts []span) {
	for more := true; more; {
		var part span
		part, s, more = s.cut(separator)
		parts = append(parts, part)
	}
	return parts
}

var openers = map[token.Token]token.Token{token.RPAREN: token.LPAREN, token.RBRACK: token.LBRACK, token.RBRACE: token.LBRACE}

// lex turns the directive's text into terms. It fails only on nesting that is too deep.
func (p *parser) lex() (span, bool) {
	stack := make([]term, 1) // the open brackets, above a term that holds the directive
	add := func(t term) {
		top := &stack[len(stack)-1]
		top.inner = append(top.inner, t)
		top.broken = top.broken || t.broken
	}
	pop := func(end int, closed bool) {
		t := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !closed && !t.broken {
			p.errorf(t.start, "%s is never closed", quote(t.text))
		}
		t.end, t.broken = end, t.broken || !closed
		add(t)
	}

	var s scanner.Scanner
	var bad bool
	file := token.NewFileSet().AddFile("", -1, len(p.text.code))
	s.Init(file, p.text.code, func(at token.Position, message string) {
		if !bad {
			p.errorf(at.Offset, "%s", message)
		}
		bad = true
	}, 0)
	for {
		bad = false
		pos, kind, literal := s.Scan()
		if kind == token.EOF || literal == "\n" {
			break
		}
		if literal == "" {
			literal = kind.String()
		}
		t := term{kind: kind, text: literal, start: file.Offset(pos), broken: bad}
		t.end = min(t.start+len(literal), len(p.text.code))
		switch kind {
		case token.LPAREN, token.LBRACK, token.LBRACE:
			if len(stack) > maxNesting {
				p.errorf(t.start, "%s is nested too deeply; the limit is %d brackets", quote(t.text), maxNesting)
				return span{}, false
			}
			stack = append(stack, t)
		case token.RPAREN, token.RBRACK, token.RBRACE:
			match := len(stack) - 1
			for match > 0 && stack[match].kind != openers[kind] {
				match--
			}
			if match == 0 {
				p.errorf(t.start, "%s closes nothing", quote(t.text))
				t.broken = true
				add(t)
				continue
			}
			for len(stack) > match+1 {
				pop(t.start, false)
			}
			pop(t.end, true)
		default:
			add(t)
		}
	}
	end := len(p.text.code) - 1
	for len(stack) > 1 {
		pop(end, false)
	}
	return span{stack[0].inner, end}, true
}
