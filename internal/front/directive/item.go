package directive

import (
	"go/ast"
	"go/format"
	"go/token"
	"slices"
	"strings"
)

// list reads a clause's items.
func (p *parser) list(c *Clause, s span) {
	for _, part := range s.split(token.COMMA) {
		p.items++
		if p.items > maxItems {
			if p.items == maxItems+1 {
				p.errorf(part.start(), "the directive lists too many items; the limit is %d", maxItems)
			}
			return
		}
		if item := p.item(part); item != nil {
			c.Items = append(c.Items, item)
		}
	}
}

// variables reads a list of whole variables, and reports any section in it.
func (p *parser) variables(c *Clause, s span) {
	p.list(c, s)
	for _, item := range c.Items {
		if slices.ContainsFunc(item.Sections, func(s Section) bool { return s.Lo != nil || s.Hi != nil }) {
			p.finder.errorf(item.Pos, "%s takes whole variables, not the section %s", c.Kind, quote(item.Text))
		}
	}
}

// isSection reports whether t is a pair of square brackets with a colon between
// them.
func isSection(t tokenTree) bool {
	_, _, colon := t.inside().cut(token.COLON)
	return t.kind == token.LBRACK && colon
}

// item reads an operand and its sections. It returns nil after a mistake.
func (p *parser) item(s span) *Item {
	if s.empty() {
		p.expected(s.peek(), "a variable")
		return nil
	}
	if text := p.source(s); len(text) > maxItem {
		p.errorf(s.start(), "%s is %d bytes long; the limit for one item is %d", quote(text), len(text), maxItem)
		return nil
	}
	if len(s.trees) > 1 && s.trees[0].word() != "" && s.trees[1].word() != "" {
		p.errorf(s.trees[1].start, `expected "," or ":" before %s`, quote(s.trees[1].text))
		return nil
	}
	base, brackets := s, []tokenTree(nil)
	if i := slices.IndexFunc(s.trees, isSection); i >= 0 {
		base, brackets = span{s.trees[:i], s.trees[i].start}, s.trees[i:]
	}
	before := len(p.finder.errors)
	item := &Item{Expr: p.expr(base), Pos: p.text.at(s.start())}
	if item.Expr != nil {
		if !isOperand(item.Expr.Node) {
			p.errorf(s.start(), "%s is not a variable, field, element or pointee", quote(p.source(base)))
		} else if _, star := item.Expr.Node.(*ast.StarExpr); star && brackets != nil {
			p.errorf(s.start(), "%s dereferences a section; write (%s) before the brackets", quote(p.source(s)), p.source(base))
		}
	}
	for i, t := range brackets {
		if t.kind != token.LBRACK {
			p.errorf(t.start, "%s cannot follow a section", quote(p.source(span{trees: brackets[i:]})))
			break
		}
		if i == 1 && !p.takes(Update) {
			p.errorf(t.start, `%s follows another section, which only "target update" allows`, quote(p.source(span{trees: brackets[i : i+1]})))
		}
		item.Sections = append(item.Sections, p.section(t))
	}
	if len(p.finder.errors) > before {
		return nil
	}
	text, err := item.format()
	if err != nil {
		p.errorf(s.start(), "cannot format %s: %v", quote(p.source(s)), err)
		return nil
	}
	item.Text = text
	return item
}

// isOperand reports whether x has a form that can name storage.
func isOperand(x ast.Expr) bool {
	for {
		switch e := x.(type) {
		case *ast.Ident:
			return e.Name != "_"
		case *ast.SelectorExpr:
			x = e.X
		case *ast.StarExpr:
			x = e.X
		case *ast.ParenExpr:
			x = e.X
		case *ast.IndexExpr:
			x = e.X
		default:
			return false
		}
	}
}

// section reads one pair of square brackets of an item.
func (p *parser) section(t tokenTree) Section {
	section := Section{Pos: p.text.at(t.start)}
	parts := t.inside().split(token.COLON)
	if len(parts) == 1 {
		section.Index, section.Lo = true, p.expr(parts[0])
		return section
	}
	written := p.source(span{trees: []tokenTree{t}})
	switch {
	case len(parts) > 3:
		p.errorf(parts[2].end, "section %s has too many colons", quote(written))
		return section
	case len(parts) == 3 && !p.takes(Update):
		p.errorf(parts[1].end, `section %s has a stride, which only "target update" allows`, quote(written))
	}
	for i, bound := range []**Expr{&section.Lo, &section.Hi, &section.Step}[:len(parts)] {
		if !parts[i].empty() {
			*bound = p.expr(parts[i])
		}
	}
	return section
}

// format prints the item as gofmt would.
func (item *Item) format() (string, error) {
	node := func(e *Expr) ast.Expr {
		if e == nil {
			return nil
		}
		return e.Node
	}
	x := item.Expr.Node
	for _, s := range item.Sections {
		if s.Index {
			x = &ast.IndexExpr{X: x, Index: s.Lo.Node}
		} else {
			x = &ast.SliceExpr{X: x, Low: node(s.Lo), High: node(s.Hi), Max: node(s.Step), Slice3: s.Step != nil}
		}
	}
	// An empty file set hides the positions, which would bring back the line breaks.
	var b strings.Builder
	err := format.Node(&b, token.NewFileSet(), x)
	return b.String(), err
}
