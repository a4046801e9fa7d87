package directive

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
)

// Parse returns the directives of a file and all the mistakes in them, both in source
// order. A directive with a mistake is left out. The file must have been parsed from
// src into fset, with its comments. Parse adds a file to fset for each [Expr].
func Parse(fset *token.FileSet, file *ast.File, src []byte) ([]*Directive, []Error) {
	f := &finder{fset: fset, syntax: file, file: fset.File(file.FileStart), src: src}
	if f.file == nil || f.file.Size() != len(src) {
		return nil, []Error{{file.Package, "the source text is not the one that this file was parsed from"}}
	}
	preambles := cgoPreambles(file)
	for _, group := range file.Comments {
		if !slices.Contains(preambles, group) {
			f.group(group)
		}
	}
	slices.SortStableFunc(f.errors, func(a, b Error) int { return cmp.Compare(a.Pos, b.Pos) })
	return f.directives, f.errors
}

// A finder picks the directives out of one file's comments.
type finder struct {
	fset   *token.FileSet
	syntax *ast.File
	file   *token.File
	src    []byte

	directives []*Directive
	errors     []Error
}

func (f *finder) errorf(pos token.Pos, format string, args ...any) {
	f.errors = append(f.errors, Error{pos, fmt.Sprintf(format, args...)})
}

// cgoPreambles returns the comments that cgo compiles as C. A "#pragma omp" in
// them is meant for the C compiler.
func cgoPreambles(file *ast.File) (groups []*ast.CommentGroup) {
	for _, decl := range file.Decls {
		decl, ok := decl.(*ast.GenDecl)
		if !ok || decl.Tok != token.IMPORT {
			break
		}
		for _, spec := range decl.Specs {
			if spec, ok := spec.(*ast.ImportSpec); ok && spec.Path.Value == `"C"` {
				groups = append(groups, cmp.Or(spec.Doc, decl.Doc))
			}
		}
	}
	return groups
}

// A comment is a comment as it stands in the source. An [ast.Comment] cannot be
// used for positions, because go/scanner removes the carriage returns from its
// text.
type comment struct {
	pos   token.Pos // of the first slash
	text  []byte    // without the markers and any trailing blanks
	block bool
}

func (c comment) end() token.Pos { return c.pos + token.Pos(len("//")+len(c.text)) }

// at returns the position of rest, which is a suffix of the text.
func (c comment) at(rest []byte) token.Pos { return c.end() - token.Pos(len(rest)) }

func (c comment) indented() bool {
	text := bytes.TrimPrefix(c.text, []byte(" "))
	return len(text) > 0 && (text[0] == ' ' || text[0] == '\t' || text[0] == '\r')
}

func (f *finder) comment(c *ast.Comment) comment {
	block, closer := c.Text[1] == '*', "\n"
	if block {
		closer = "*/"
	}
	text, _, _ := bytes.Cut(f.src[f.file.Offset(c.Slash+2):], []byte(closer))
	return comment{c.Slash, bytes.TrimRight(text, " \t\r\n"), block}
}

// group parses the directives in one group of comments.
func (f *finder) group(group *ast.CommentGroup) {
	prose := false // whether an unindented line of ordinary text has been seen
	for list := group.List; len(list) > 0; {
		c := f.comment(list[0])
		list = list[1:]
		if c.block {
			f.block(c)
			continue
		}
		rest, s := recognize(c.text)
		if s == noPrefix {
			prose = prose || len(c.text) > 0 && !c.indented()
			continue
		}
		if prose && c.indented() && !f.inFunction(c.pos) && !mayBeReindented(rest, s) {
			continue // a code block of a doc comment
		}
		before := len(f.errors)
		if !f.startsLine(c.pos) {
			f.misplaced(c.pos, rest, "shares its line")
		}
		var t *text
		t, list = f.join(c, rest, list)
		if t == nil {
			continue
		}
		if d := f.parse(t); len(f.errors) == before {
			f.directives = append(f.directives, d)
		}
	}
}

// mayBeReindented reports whether a line in a doc comment's code block is a
// real directive rather than an example. gofmt turns a directive into such a
// block if it is loosely spaced or its continuation is indented.
//
// Only a declarative directive makes sense in a doc comment. An example in Go
// would have its own // inside the block, and so is not recognised at all. An
// example in C or Fortran has none, so those spellings count only with a
// continuation line.
func mayBeReindented(rest []byte, s spelling) bool {
	code, more, _ := cutLine(rest)
	_, declare := cutFold(trimBlanks(code), "declare")
	_, requires := cutFold(trimBlanks(code), "requires")
	return (declare || requires) && (s != foreign || more >= 0)
}

// block reports an error if a /* */ comment holds a directive. A C or Fortran
// directive with more lines after it is taken for a quoted listing.
func (f *finder) block(c comment) {
	line, others, _ := bytes.Cut(bytes.TrimLeft(c.text, blockPadding), []byte("\n"))
	rest, s := recognize(line)
	listing := s == foreign && len(bytes.Trim(others, blockPadding)) > 0
	if s != noPrefix && !listing {
		f.misplaced(c.pos, rest, "is in a /* */ comment")
	}
}

func (f *finder) misplaced(pos token.Pos, rest []byte, how string) {
	f.errorf(pos, "directive %s %s; put it in a // comment on its own line", quote(string(bytes.TrimSpace(rest))), how)
}

// startsLine reports whether only blanks come before pos on its line.
func (f *finder) startsLine(pos token.Pos) bool {
	before := bytes.TrimRight(f.src[:f.file.Offset(pos)], " \t\r")
	return len(before) == 0 || before[len(before)-1] == '\n' || string(before) == "\uFEFF"
}

// inFunction reports whether pos is in the body of a function.
func (f *finder) inFunction(pos token.Pos) (inside bool) {
	for _, decl := range f.syntax.Decls {
		ast.Inspect(decl, func(n ast.Node) bool {
			if inside || n == nil || pos < n.Pos() || pos >= n.End() {
				return false
			}
			_, inside = n.(*ast.BlockStmt)
			return true
		})
	}
	return inside
}
