package cover

import (
	"go/ast"
	"go/token"
	"reflect"
	"slices"
	"strings"
)

// A place is a statement, with the line and column that the //line comments
// give it. A generated statement starts its line, so its column is 1.
type place struct {
	statement    ast.Stmt
	parent       ast.Node
	line, column int
}

func (f *file) statements() (list []place) {
	f.eachStatement(func(s ast.Stmt, parent ast.Node) {
		at := f.lines.Position(f.origin(s))
		list = append(list, place{s, parent, at.Line, at.Column})
	})
	return list
}

// places indexes the statements of a translation by their line in the source.
type places map[int][]place

func byLine(list []place) places {
	all := places{}
	for _, p := range list {
		all[p.line] = append(all[p.line], p)
	}
	return all
}

// origin returns the position in f that corresponds to the statement's position
// in the source. That is normally the statement's start. But if //line comments
// were inserted between the source's indentation and the statement, it is the
// end of that indentation.
func (f *file) origin(s ast.Stmt) token.Pos {
	before := f.text[:f.lines.Offset(s.Pos())]
	for strings.HasSuffix(before, "\n") {
		before = before[:len(before)-1]
		start := strings.LastIndexByte(before, '\n') + 1
		switch line := before[start:]; {
		case line == "" || strings.HasPrefix(line, "//line "):
			before = before[:start]
		case strings.Trim(line, " \t") == "":
			return f.lines.Pos(len(before))
		default:
			return s.Pos()
		}
	}
	return s.Pos()
}

// of returns the copies in the translation of a statement of the source. If an
// edit earlier in the line has moved the statement, it takes the first
// statement of the same kind on that line.
func (all places) of(source place) []place {
	line, column := all[source.line], source.column
	if isEmptyBlock(source) { // The body of a loop may have moved to the first column.
		line = slices.DeleteFunc(slices.Clone(line), func(p place) bool { return !isEmptyBlock(p) })
		if len(line) > 0 && line[0].column == 1 {
			column = 1
		}
	}
	if !slices.ContainsFunc(line, func(p place) bool { return p.column == column }) {
		i := slices.IndexFunc(line, func(p place) bool {
			return p.column > 1 && reflect.TypeOf(p.statement) == reflect.TypeOf(source.statement) &&
				inList(p.statement, p.parent) == inList(source.statement, source.parent)
		})
		if i < 0 {
			return nil
		}
		column = line[i].column
	}
	return slices.DeleteFunc(slices.Clone(line), func(p place) bool { return p.column != column })
}

func isEmptyBlock(p place) bool {
	block, ok := p.statement.(*ast.BlockStmt)
	return ok && len(block.List) == 0
}

// insert returns the insertions that put a counter at the place, as far as Go allows one there.
func (p place) insert(c counter) (list []insertion) {
	s := p.statement
	switch {
	case c.before == "":
	case isElse(s, p.parent):
		list = append(list, insertion{s.Pos(), "{" + c.before}, insertion{s.End(), "}"})
	case inList(s, p.parent):
		list = append(list, insertion{s.Pos(), c.before})
	}
	if c.inside == "" {
		return list
	}
	switch s := s.(type) {
	case *ast.BlockStmt:
		list = append(list, insertion{s.Lbrace + 1, c.inside})
	case *ast.CaseClause:
		list = append(list, insertion{s.Colon + 1, c.inside})
	case *ast.CommClause:
		list = append(list, insertion{s.Colon + 1, c.inside})
	}
	return list
}

// inList reports whether another statement can be put before s.
func inList(s ast.Stmt, parent ast.Node) bool {
	switch s.(type) {
	case *ast.CaseClause, *ast.CommClause:
		return false
	}
	switch parent := parent.(type) {
	case *ast.BlockStmt, *ast.CaseClause, *ast.LabeledStmt:
		return true
	case *ast.CommClause:
		return parent.Comm != s
	}
	return false
}
