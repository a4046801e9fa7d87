package directive

import (
	"errors"
	"go/ast"
	goparser "go/parser"
	"go/scanner"
	"go/token"
	"strings"
)

// source returns the text of s.
func (p *parser) source(s span) string {
	if s.empty() {
		return ""
	}
	return string(p.text.code[s.start():s.trees[len(s.trees)-1].end])
}

// expr parses a Go expression. Like statements and typ, it returns nil after a
// mistake.
func (p *parser) expr(s span) *Expr { return p.goCode(s, "an expression", "", "") }

func (p *parser) statements(s span) *Expr { return p.goCode(s, "a statement", "func(){", "}") }

func (p *parser) typ(s span) *Expr {
	e := p.goCode(s, "a type", "", "")
	if e == nil {
		return nil
	}
	switch ast.Unparen(e.Node).(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.StarExpr, *ast.IndexExpr, *ast.IndexListExpr,
		*ast.ArrayType, *ast.StructType, *ast.MapType, *ast.ChanType, *ast.FuncType, *ast.InterfaceType:
		return e
	}
	p.errorf(s.start(), "%s is not a type", quote(p.source(s)))
	return nil
}

// goCode wraps s in the texts opening and closing, and parses the result as an
// expression in a file of its own. The argument what says what was expected,
// for messages.
func (p *parser) goCode(s span, what, opening, closing string) *Expr {
	if s.empty() {
		p.expected(s.peek(), what)
		return nil
	}
	fset, code, start := p.finder.fset, p.source(s), s.start()
	source := opening + code + closing
	node, err := goparser.ParseExprFrom(fset, p.finder.file.Name()+" (directive)", source, goparser.SkipObjectResolution)
	if err != nil {
		offset, message := 0, err.Error()
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			offset, message = min(max(list[0].Pos.Offset-len(opening), 0), len(code)), list[0].Msg
		}
		p.errorf(start+offset, "%s is not %s: %s", quote(code), what, endOfCode.Replace(message))
		return nil
	}

	file := fset.File(node.Pos())
	place := func(offset int, pos token.Pos) {
		at := fset.Position(pos)
		file.AddLineColumnInfo(offset, at.Filename, at.Line, at.Column)
	}
	place(0, p.text.at(start))
	place(len(opening), p.text.at(start))
	for _, l := range p.text.lines[p.text.lineAt(start)+1 : p.text.lineAt(start+len(code)-1)+1] {
		place(len(opening)+l.offset-start, l.pos)
	}
	return &Expr{Node: node, Source: source}
}

// endOfCode rewords go/parser's messages about the end of the file, since the
// user wrote no such file.
var endOfCode = strings.NewReplacer("expected 'EOF', found", "unexpected", "found 'EOF'", "found nothing", "found newline", "found nothing")
