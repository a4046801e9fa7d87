package cover

import (
	"go/ast"
	"go/token"
	"reflect"
	"slices"
	"strings"
)

// A place is a statement, and the line and column of the source that it claims.
// Generated statements start their lines, so they claim the first column.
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

// places are those of a translation, by line of the source.
type places map[int][]place

func byLine(list []place) places {
	all := places{}
	for _, p := range list {
		all[p.line] = append(all[p.line], p)
	}
	return all
}

// origin returns where a statement stands in for the source's. That is its start, unless
// the source's indentation is followed by //line comments and only then by the statement.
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

// of returns the copies of a statement of the source. An edit earlier in its line may have
// moved it, and then it is the first statement there of its kind.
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
