// Package cover copies the coverage counters of a source file into its
// translation. Start at [Transplant].
//
// Instrumenting the translation itself would count generated statements, and
// each copy of a loop, at the wrong lines. So the cover tool runs on the
// source, which gives the profile the same blocks as without ompgo, and its
// counters are then copied into the translation. The translation's //line
// comments say where each statement came from.
package cover

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
)

// atomicImport is the name under which the cover tool imports sync/atomic.
const atomicImport = "_cover_atomic_"

type file struct {
	*ast.File
	lines *token.File
	text  string
}

func parse(text []byte) (*file, error) {
	fset := token.NewFileSet()
	f, err := parser.ParseFile(fset, "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	return &file{f, fset.File(f.Package), string(text)}, nil
}

func (f *file) textOf(n ast.Node) string {
	return f.text[f.lines.Offset(n.Pos()):f.lines.Offset(n.End())]
}

// An insertion is text to put at a position of the translation, on the same line.
type insertion struct {
	pos  token.Pos
	text string
}

// Transplant returns the translation of a source, with the counters added.
// instrumented is the cover tool's output for that source, and the names of the
// tool's variables start with prefix.
func Transplant(source, instrumented, translation []byte, prefix string) ([]byte, error) {
	from, sourceErr := parse(source)
	counted, instrumentedErr := parse(instrumented)
	to, translationErr := parse(translation)
	if err := errors.Join(sourceErr, instrumentedErr, translationErr); err != nil {
		return nil, err
	}
	statements, counters := from.statements(), counted.counters(prefix)
	if len(statements) != len(counters) {
		return nil, fmt.Errorf("the cover tool made %d statements of %d", len(counters), len(statements))
	}
	var insertions []insertion
	places := byLine(to.statements())
	for i, c := range counters {
		if c != (counter{}) {
			for _, p := range places.of(statements[i]) {
				insertions = append(insertions, p.insert(c)...)
			}
		}
	}
	// The tool adds imports before the first declaration, and uses them after the last.
	imports := len(counted.Imports) - len(from.Imports)
	for _, decl := range counted.Decls[:imports] {
		insertions = append(insertions, insertion{to.Name.End(), "; " + counted.textOf(decl)})
	}
	for _, decl := range counted.Decls[imports+len(from.Decls):] {
		insertions = append(insertions, insertion{to.FileEnd, "\n" + counted.textOf(decl) + "\n"})
	}
	return to.apply(insertions), nil
}

func (f *file) apply(insertions []insertion) []byte {
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.pos, b.pos) })
	var text []byte
	done := 0
	for _, in := range insertions {
		at := f.lines.Offset(in.pos)
		text = append(append(text, f.text[done:at]...), in.text...)
		done = at
	}
	return append(text, f.text[done:]...)
}

// eachStatement calls visit for each statement that is not empty, in source order.
func (f *file) eachStatement(visit func(s ast.Stmt, parent ast.Node)) {
	ast.PreorderStack(f.File, nil, func(n ast.Node, stack []ast.Node) bool {
		_, empty := n.(*ast.EmptyStmt)
		if s, ok := n.(ast.Stmt); ok && !empty {
			visit(s, stack[len(stack)-1])
		}
		return true
	})
}

func isElse(s ast.Stmt, parent ast.Node) bool {
	branch, ok := parent.(*ast.IfStmt)
	return ok && branch.Else == s
}

// A counter is the code that the cover tool adds for one statement of the source.
type counter struct {
	before string // goes before the statement
	inside string // goes inside the statement, if that is an empty block or case
}

// counters reads the cover tool's output f, and returns one counter for each
// statement of the original source. Most are empty.
func (f *file) counters(prefix string) []counter {
	var list []counter
	var pending string  // counting code that belongs to the next statement
	var holder ast.Node // the block or case that holds the pending code
	index := map[ast.Node]int{}
	// If the holder ends before the next statement, it is empty, and the pending
	// code goes inside it.
	settle := func(next token.Pos) {
		if _, isLabel := holder.(*ast.LabeledStmt); pending != "" && !isLabel && next >= holder.End() {
			list[index[holder]].inside = pending
			pending = ""
		}
	}
	f.eachStatement(func(s ast.Stmt, parent ast.Node) {
		settle(s.Pos())
		switch text := f.textOf(s); {
		case strings.HasPrefix(text, prefix) || strings.HasPrefix(text, atomicImport+"."):
			pending += text + "; "
			holder = parent
		case !isElse(s, parent): // The tool puts a block of its own around each else.
			index[s] = len(list)
			list = append(list, counter{before: pending})
			pending = ""
		}
	})
	settle(f.FileEnd)
	return list
}
