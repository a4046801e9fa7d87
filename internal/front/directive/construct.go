package directive

import (
	"slices"
	"strings"
)

// constructNames has the name of each bit of a Set, from the lowest bit. The
// words of a combined construct come in the same order.
var constructNames = [...]string{
	"target", "teams", "distribute", "parallel", "for", "loop", "simd",
	"target data", "target enter data", "target exit data", "target update",
	"atomic", "critical", "single", "masked", "scan", "barrier", "taskwait",
	"tile", "unroll",
	"declare target", "declare mapper", "declare reduction", "requires",
	"cancel for", "cancellation point for",
}

// String returns the constructs as a directive spells them.
func (s Set) String() string {
	var names []string
	for i, name := range constructNames {
		if s.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

// These tables are the grammar of construct names. constructsByName has every
// legal name, such as "target teams". followers maps each prefix of a name to
// the words that may come next. constructWords has every word that occurs in a
// name.
var constructsByName, followers, constructWords = grammar()

func grammar() (constructsByName map[string]Set, followers map[string][]string, words []string) {
	sets := []Set{Teams, Parallel, Parallel | For, Parallel | For | Simd, Parallel | Loop, Teams | Loop, Loop, Simd}
	distributed := []Set{Distribute, Distribute | Simd, Distribute | Parallel | For, Distribute | Parallel | For | Simd}
	for _, s := range distributed {
		sets = append(sets, Teams|s)
	}
	for _, s := range slices.Clone(sets) {
		sets = append(sets, Target|s)
	}
	sets = append(append(sets, distributed...), For|Simd, Parallel|Masked)
	for i := range constructNames {
		sets = append(sets, 1<<i)
	}

	constructsByName, followers = map[string]Set{}, map[string][]string{}
	add := func(spelling string, s Set) {
		constructsByName[spelling] = s
		name := ""
		for word := range strings.FieldsSeq(spelling) {
			if !slices.Contains(followers[name], word) {
				followers[name] = append(followers[name], word)
			}
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
			name = extend(name, word)
		}
	}
	for _, s := range sets {
		add(s.String(), s)
	}
	add("master", Masked) // These are the spellings from before OpenMP 5.1.
	add("parallel master", Parallel|Masked)
	return constructsByName, followers, words
}

// unsupportedConstructs are OpenMP's other constructs, or the words that they begin with.
var unsupportedConstructs = []string{
	"allocate", "allocators", "assume", "assumes", "begin",
	"declare induction", "declare simd", "declare variant", "depobj", "dispatch", "end", "error",
	"flush", "fuse", "groupprivate", "interchange", "interop", "metadirective",
	"nothing", "ordered", "reverse", "scope", "section", "sections", "split", "stripe",
	"task", "taskgraph", "taskgroup", "taskloop", "taskyield", "threadprivate",
	"workdistribute", "workshare",
}

// phrase turns a word such as target_data into the words that it stands for.
func phrase(word string) string {
	if strings.HasPrefix(word, "_") {
		return word
	}
	return strings.ReplaceAll(word, "_", " ")
}

// extend appends words to a name, which may be empty.
func extend(name, words string) string {
	if name == "" {
		return words
	}
	return name + " " + words
}

// startsConstruct reports whether name is a construct's name, or the first
// words of one.
func startsConstruct(name string) bool { return constructsByName[name] != 0 || followers[name] != nil }

func isConstructWord(word string) bool { return slices.Contains(constructWords, word) }

func isUnsupported(name string) bool {
	if name == "cancel parallel" || name == "cancellation point parallel" {
		return true
	}
	first, _, _ := strings.Cut(name, " ")
	return slices.Contains(unsupportedConstructs, name) || slices.Contains(unsupportedConstructs, first)
}

func isClause(word string) bool {
	return clauseSpecs[ClauseKind(word)] != nil || slices.Contains(unsupportedClauses, word)
}

// construct reads the directive's name into p.d.Constructs, and reports whether
// the clauses are worth reading. After a mistake it sets the constructs that
// were probably meant, or none if that is unclear.
func (p *parser) construct(s *span) bool {
	name := ""
	for s.peek().word() != "" {
		t := s.peek()
		word, complete := t.word(), constructsByName[name] != 0
		if longer := extend(name, phrase(word)); startsConstruct(longer) {
			name = longer
			s.next()
			continue
		}
		if complete && isClause(word) {
			break
		}
		if isUnsupported(phrase(word)) || isUnsupported(extend(name, word)) {
			p.unsupportedConstruct(name, *s)
			return false
		}
		meant, near := nearConstruct(name, word)
		if near && !(complete && s.hasArguments()) {
			p.errorf(t.start, "unknown construct %s; did you mean %s?", quote(t.text), quote(meant))
			name = extend(name, meant)
			s.next()
			continue
		}
		switch {
		case name != "" && isConstructWord(word):
			p.errorf(t.start, "%s cannot follow %s%s", quote(t.text), quote(name), wantAfter(name))
		case complete:
			p.d.Constructs = constructsByName[name]
			return true
		case name != "":
			p.errorf(t.start, "%s is incomplete before %s%s", quote(name), quote(t.text), wantAfter(name))
		case isClause(word):
			p.errorf(t.start, `%s is a clause, not a construct; to continue a directive, end the line before with "\"`, quote(t.text))
		default:
			p.errorf(t.start, "unknown construct %s", quote(t.text))
		}
		if !isClause(word) || isConstructWord(word) {
			s.next()
		}
		s.skipToClause()
		return true
	}

	p.d.Constructs = constructsByName[name]
	if name == "" {
		p.expected(s.peek(), "a construct")
	} else if p.d.Constructs == 0 {
		p.errorf(p.start, "%s is incomplete%s", quote(name), wantAfter(name))
	}
	return p.d.Constructs != 0
}

// nearConstruct returns the words that can follow name and that word may be a
// misspelling of.
func nearConstruct(name, word string) (string, bool) {
	if word == "do" { // Fortran's name for "for"
		return "for", slices.Contains(followers[name], "for")
	}
	if isConstructWord(word) {
		return "", false
	}
	candidates := slices.Clone(followers[name])
	for _, first := range followers[name] { // two words may have run together
		for _, second := range followers[extend(name, first)] {
			candidates = append(candidates, first+" "+second)
		}
	}
	return Suggest(word, candidates)
}

// wantAfter returns the end of a message, which lists what may follow name.
func wantAfter(name string) string {
	want := slices.Clone(followers[name])
	if constructsByName[name] != 0 {
		want = append(want, "a clause")
	}
	return "; want " + oneOf(want)
}

// unsupportedConstruct reports the construct that name and the next words of s make up.
func (p *parser) unsupportedConstruct(name string, s span) {
	first := s.next()
	name = extend(name, first.text)
	word, _, _ := strings.Cut(first.word(), "_")
	hint := ""
	if word == "begin" || word == "end" {
		for isConstructWord(s.peek().word()) {
			name = extend(name, s.next().text)
		}
		hint = "; a directive governs the one statement or declaration below it"
	}
	p.errorf(first.start, "construct %s is not supported%s", quote(name), hint)
}
