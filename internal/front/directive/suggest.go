package directive

import (
	"strconv"
	"strings"
)

// Suggest returns the candidate that word is most likely a misspelling of, and
// whether there is one. It ignores case and allows one edit for every three
// letters, up to three edits. Of two equally near candidates it prefers the
// earlier.
func Suggest(word string, candidates []string) (string, bool) {
	w := []rune(strings.ToLower(word))
	limit := min(max(len(w)/3, 1), 3)
	best, found := "", false
	for _, candidate := range candidates {
		c := []rune(strings.ToLower(candidate))
		if len(c) > len(w)+limit || len(w) > len(c)+limit {
			continue
		}
		// If every letter must change, the words are not alike, however short they
		// are.
		if d := distance(w, c); d <= limit && d < max(len(w), len(c)) {
			best, found = candidate, true
			limit = d - 1
		}
	}
	return best, found
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			d := old[j]
			if a[i] != b[j] {
				d = 1 + min(d, old[j+1], row[j])
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				d = min(d, older[j-1]+1)
			}
			row[j+1] = d
		}
	}
	return row[len(b)]
}

// didYouMean returns the end of a message, which suggests the candidate nearest
// to word. It returns "" if none is near.
func didYouMean(word string, candidates []string) string {
	if s, ok := Suggest(word, candidates); ok {
		return "; did you mean " + quote(s) + "?"
	}
	return ""
}

// advice is like didYouMean, but lists all the choices if none is near.
func advice(word string, choices []string) string {
	if s := didYouMean(word, choices); s != "" {
		return s
	}
	return "; want " + oneOf(choices)
}

// oneOf lists choices as "a, b or c".
func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// quote quotes the user's text for a message, and shortens it if it is long.
func quote(text string) string {
	const limit = 60
	if r := []rune(text); len(r) > limit {
		text = string(r[:limit]) + "..."
	}
	return strconv.Quote(text)
}
