package directive

import (
	"bytes"
	"go/ast"
	"go/token"
	"sort"
)

// Limits on one directive, far above real use.
const (
	maxSize    = 64 << 10
	maxNesting = 100
	maxItem    = 4 << 10 // go/printer takes quadratic time on a chain of operators
	maxItems   = 1024    // in all the directive's lists together
	maxErrors  = 10      // after this many errors, the remaining clauses are not read
)

// gofmtHint explains the usual reason why a continuation has lost its next
// line.
const gofmtHint = "above a declaration, start every line of a directive with //omp: and no blank after it, or gofmt moves the lines apart"

// A text is the lines of one directive joined by blanks, without prefixes,
// backslashes or comments. Because it has no comments, go/parser cannot find a
// //line directive in it.
type text struct {
	code     []byte
	lines    []line
	pos, end token.Pos
}

// A line records that the code from offset onwards was written at pos.
type line struct {
	offset int
	pos    token.Pos
}

// lineAt returns the index of the line that holds an offset.
func (t *text) lineAt(offset int) int {
	return sort.Search(len(t.lines), func(i int) bool { return t.lines[i].offset > offset }) - 1
}

// at returns the place in the user's file of an offset.
func (t *text) at(offset int) token.Pos {
	l := t.lines[t.lineAt(offset)]
	return l.pos + token.Pos(offset-l.offset)
}

// continuesAt reports whether offset is the first word of a continuation line.
func (t *text) continuesAt(offset int) bool {
	i := t.lineAt(offset)
	return i > 0 && len(trimBlanks(t.code[t.lines[i].offset:offset])) == 0
}

// join returns the text of a directive and the comments that follow it. The
// directive starts with rest, which is a suffix of the comment c, and may
// continue in the comments of next. The text is nil after a mistake.
func (f *finder) join(c comment, rest []byte, next []*ast.Comment) (*text, []*ast.Comment) {
	t, before := &text{pos: c.pos}, len(f.errors)
	for {
		pos := c.at(rest)
		code, more, open := cutLine(rest)
		if open >= 0 {
			f.errorf(pos+token.Pos(open), "%s is not closed on its line", quote(string(rest[open:])))
		}
		t.lines = append(t.lines, line{len(t.code), pos})
		t.code = append(append(t.code, code...), ' ')
		t.end = c.end()
		if more < 0 {
			break
		}
		n := f.continuation(next)
		if n < 0 {
			f.errorf(pos+token.Pos(more), `no comment line continues the directive after "\"; %s`, gofmtHint)
			break
		}
		c, next = f.comment(next[n]), next[n+1:]
		rest, _ = cutPrefix(c.text)
	}
	if len(t.code)-1 > maxSize {
		f.errorf(t.pos, "directive is %d bytes long; the limit is %d", len(t.code)-1, maxSize)
	}
	if len(f.errors) > before {
		return nil, next
	}
	return t, next
}

// continuation returns the index of the comment that continues a directive, or -1.
func (f *finder) continuation(next []*ast.Comment) int {
	for i := range next {
		c := f.comment(next[i])
		if c.block || bytes.HasPrefix(c.text, []byte("go:")) {
			break
		}
		if len(c.text) == 0 {
			continue // gofmt puts a bare // before the //omp: lines and the indented lines of a doc comment
		}
		if _, s := cutPrefix(c.text); i == 0 || s != noPrefix || c.indented() {
			return i
		}
		break
	}
	return -1
}

// cutLine returns a copy of one line's code, without a trailing comment or
// backslash. Spaces replace /* */ comments and all other white space, so
// offsets do not change. more is the offset of the trailing backslash, and open
// is the offset of an unterminated literal or comment; each is -1 if there is
// none.
func cutLine(line []byte) (code []byte, more, open int) {
	code, open = bytes.Clone(line), -1
	for i := 0; i < len(code) && open < 0; i++ {
		switch c := code[i]; {
		case c == '"', c == '\'', c == '`':
			start := i
			for i++; i < len(code) && code[i] != c; i++ {
				if code[i] == '\\' && c != '`' {
					i++
				}
			}
			if i >= len(code) {
				open = start
			}
		case bytes.HasPrefix(code[i:], []byte("//")):
			code = code[:i]
		case bytes.HasPrefix(code[i:], []byte("/*")):
			n := bytes.Index(code[i+2:], []byte("*/"))
			if n < 0 {
				open = i
				break
			}
			copy(code[i:], bytes.Repeat([]byte(" "), n+len("/**/")))
		default:
			copy(code[i:], "   "[:blankSize(code[i:])])
		}
	}
	code = bytes.TrimRight(code, " ")
	if code, ok := bytes.CutSuffix(code, []byte(`\`)); ok {
		return code, len(code), open
	}
	return code, -1, open
}
