package directive

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MayContain reports whether src may hold a directive. When it is false, [Parse]
// would find neither a directive nor a mistake. It does not parse or allocate.
func MayContain(src []byte) bool {
	for {
		i := bytes.IndexByte(src, '/')
		if i < 0 || i+1 == len(src) {
			return false
		}
		src = src[i+1:]
		switch src[0] {
		case '/':
			if _, s := cutPrefix(src[1:]); s != noPrefix {
				return true
			}
		case '*':
			if _, s := cutPrefix(bytes.TrimLeft(src[1:], blockPadding)); s != noPrefix {
				return true
			}
		}
	}
}

// blockPadding is what may come before the first word of a /* */ comment.
const blockPadding = " \t\r\n*"

// A spelling is the style of the prefix that introduces a directive.
type spelling uint8

const (
	noPrefix spelling = iota
	joined            // as in "omp:target"
	spaced            // as in "omp target" or "omp: target"; prose can start like that too
	foreign           // as in "#pragma omp target", "$omp target" or "!$omp target"
)

// cutPrefix returns what follows the omp prefix at the start of a comment's text.
func cutPrefix(text []byte) ([]byte, spelling) {
	rest, kind := trimBlanks(text), spaced
	if len(rest) == 0 {
		return text, noPrefix
	}
	switch rest[0] {
	case 'o', 'O':
	case '!', '$':
		var ok bool
		rest, ok = cutFold(bytes.TrimPrefix(rest, []byte("!")), "$")
		if !ok {
			return text, noPrefix
		}
		kind = foreign
	case '#', 'p', 'P':
		// A lone # is what gofmt puts before a line that it takes for a heading.
		rest = trimBlanks(bytes.TrimPrefix(rest, []byte("#")))
		if after, ok := cutFold(rest, "pragma"); ok {
			rest, kind = trimBlanks(after), foreign
		}
	default:
		return text, noPrefix
	}
	rest, ok := cutFold(rest, "omp")
	if !ok {
		return text, noPrefix
	}
	if after, ok := cutColon(trimBlanks(rest)); ok {
		switch {
		case kind == foreign:
			return after, foreign
		case endsLine(trimBlanks(after)):
			return after, joined
		case blankSize(after) > 0:
			return after, spaced
		case isWordByte(after[0]), after[0] == '\\':
			return after, joined
		}
		return text, noPrefix // such as the field tag omp:"-"
	}
	if endsLine(rest) || blankSize(rest) > 0 {
		return rest, kind
	}
	return text, noPrefix
}

// cutColon removes a leading colon. It accepts the full-width colon of Chinese
// and Japanese keyboards too.
func cutColon(text []byte) ([]byte, bool) {
	if rest, ok := cutFold(text, ":"); ok {
		return rest, true
	}
	return cutFold(text, "\uFF1A")
}

// recognize is cutPrefix for the first line of a directive: it also rules out prose.
func recognize(text []byte) ([]byte, spelling) {
	rest, s := cutPrefix(text)
	if s == spaced && isProse(rest) {
		return text, noPrefix
	}
	return rest, s
}

// isProse decides whether the text after a bare "omp" is a sentence. Each word outside
// parentheses votes: keywords and their near misses for a directive, other words against.
func isProse(text []byte) bool {
	code, more, _ := cutLine(text[:min(len(text), maxSize)])
	votes, depth, first := 0, 0, true
	if more >= 0 {
		votes++
	}
	for i := 0; i < len(code); {
		start := i
		for i < len(code) && isWordByte(code[i]) {
			i++
		}
		if i == start {
			switch code[i] {
			case '(':
				depth++
			case ')':
				depth = max(depth-1, 0)
			}
			i++
		} else if depth == 0 {
			call := bytes.HasPrefix(trimBlanks(code[i:]), []byte("("))
			votes += vote(strings.ToLower(string(code[start:i])), first, call)
			first = false
		}
	}
	return votes <= 0
}

// vote returns the weight of one word in isProse: positive for a directive,
// negative for prose. call says that a parenthesis follows the word.
func vote(word string, first, call bool) int {
	spec := clauseSpecs[ClauseKind(word)]
	known := spec != nil || slices.Contains(unsupportedClauses, word)
	switch {
	case first && startsConstruct(phrase(word)), known && call:
		return 2
	case spec != nil && spec.arguments == nil, isConstructWord(word), isUnsupported(phrase(word)):
		return 1
	}
	candidates := constructWords
	if call {
		candidates = slices.Concat(constructWords, clauseNames)
	}
	if _, near := Suggest(word, candidates); near && len(word) > 2 {
		return 1
	}
	if call {
		return 0
	}
	return -1
}

// cutFold cuts a lower-case ASCII prefix that text may spell in any case.
func cutFold(text []byte, prefix string) ([]byte, bool) {
	if len(text) < len(prefix) {
		return text, false
	}
	for i := range len(prefix) {
		c := text[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != prefix[i] {
			return text, false
		}
	}
	return text[len(prefix):], true
}

func trimBlanks(text []byte) []byte {
	for n := blankSize(text); n > 0; n = blankSize(text) {
		text = text[n:]
	}
	return text
}

// blankSize returns the length in bytes of the white space character that text
// starts with, or 0. No-break and zero-width spaces count, because text that is
// pasted from a web page or a paper has them, and the user cannot see them.
func blankSize(text []byte) int {
	if r, size := utf8.DecodeRune(text); unicode.IsSpace(r) && r != '\n' || r == '\u200B' {
		return size
	}
	return 0
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c >= utf8.RuneSelf
}

// endsLine reports whether nothing is left of a comment's line.
func endsLine(text []byte) bool {
	return len(text) == 0 || text[0] == '\n' || bytes.HasPrefix(text, []byte("*/"))
}
