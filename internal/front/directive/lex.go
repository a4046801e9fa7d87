package directive

import (
	"go/scanner"
	"go/token"
	"strings"
)

// A tokenTree is a Go token, or a pair of brackets with the token trees between
// them.
type tokenTree struct {
	kind       token.Token // for brackets, the kind of the opening bracket
	text       string      // for brackets, the opening bracket
	start, end int         // offsets in the directive's text
	inner      []tokenTree // what the brackets hold
	broken     bool        // an error has already been reported for this tree or one inside it
}

// word returns an identifier or keyword in lower case, and "" for any other
// token.
func (t tokenTree) word() string {
	if t.kind == token.IDENT || t.kind.IsKeyword() {
		return strings.ToLower(t.text)
	}
	return ""
}

// A span is a sequence of token trees. Even an empty span has a position, for
// messages.
type span struct {
	trees []tokenTree
	end   int // the offset of whatever follows the span
}

// inside returns what a pair of brackets holds.
func (t tokenTree) inside() span { return span{t.inner, t.end - 1} }

func (s span) empty() bool { return len(s.trees) == 0 }

func (s span) start() int {
	if s.empty() {
		return s.end
	}
	return s.trees[0].start
}

// peek returns the first tree. At the end of the span it returns a tree of kind
// token.ILLEGAL.
func (s span) peek() tokenTree {
	if s.empty() {
		return tokenTree{start: s.end, end: s.end}
	}
	return s.trees[0]
}

// hasArguments reports whether parentheses follow the first tree.
func (s span) hasArguments() bool { return len(s.trees) > 1 && s.trees[1].kind == token.LPAREN }

// next is like peek, but also removes the tree from the span.
func (s *span) next() tokenTree {
	t := s.peek()
	if !s.empty() {
		s.trees = s.trees[1:]
	}
	return t
}

// accept removes and returns the first tree if it is of the given kind.
func (s *span) accept(kind token.Token) (tokenTree, bool) {
	if s.peek().kind != kind {
		return tokenTree{}, false
	}
	return s.next(), true
}

// cut divides s at the first separator outside brackets, as strings.Cut does.
func (s span) cut(separator token.Token) (before, after span, found bool) {
	for i, t := range s.trees {
		if t.kind == separator {
			return span{s.trees[:i], t.start}, span{s.trees[i+1:], s.end}, true
		}
	}
	return s, span{end: s.end}, false
}

// cutModifier divides a span of the shape "head: rest". If there is no colon,
// head is empty and rest is all of s.
func (s span) cutModifier() (head, rest span, found bool) {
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

// openers gives the opening bracket for each closing one.
var openers = map[token.Token]token.Token{token.RPAREN: token.LPAREN, token.RBRACK: token.LBRACK, token.RBRACE: token.LBRACE}

// lex turns the directive's text into token trees. It returns false only if
// brackets are nested too deeply. After any other error it marks the tree as
// broken and goes on.
func (p *parser) lex() (span, bool) {
	stack := make([]tokenTree, 1) // the open brackets, above a root that collects the whole directive
	add := func(t tokenTree) {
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
		t.end = end
		t.broken = t.broken || !closed
		add(t)
	}

	var s scanner.Scanner
	var scanFailed bool // the scanner has reported an error in the current token
	file := token.NewFileSet().AddFile("", -1, len(p.text.code))
	s.Init(file, p.text.code, func(at token.Position, message string) {
		if !scanFailed {
			p.errorf(at.Offset, "%s", message)
		}
		scanFailed = true
	}, 0)
	for {
		scanFailed = false
		pos, kind, literal := s.Scan()
		if kind == token.EOF || literal == "\n" { // "\n" is the semicolon that the scanner inserts at the end.
			break
		}
		if literal == "" {
			literal = kind.String()
		}
		t := tokenTree{kind: kind, text: literal, start: file.Offset(pos), broken: scanFailed}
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
	end := len(p.text.code) - 1 // The text always ends in a space, which finder.join adds.
	for len(stack) > 1 {
		pop(end, false)
	}
	return span{stack[0].inner, end}, true
}
