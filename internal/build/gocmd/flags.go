package gocmd

import (
	"fmt"
	"slices"
	"strings"
)

// A flagKind says whether a flag takes the next argument as its value.
type flagKind uint8

const (
	unknown flagKind = iota
	boolean
	valued
	help
)

// A flagTable lists flags by kind.
type flagTable struct{ booleans, values []string }

func table(booleans, values string) flagTable {
	return flagTable{strings.Fields(booleans), strings.Fields(values)}
}

// These flags are ompgo's own. The go command never sees them.
const (
	ArchFlag    = "offload-arch"
	KeepFlag    = "offload-keep"
	DumpFlag    = "offload-dump"
	CheckFlag   = "check"
	ProfileFlag = "profile"
)

var (
	offloadFlags = table("", ArchFlag+" "+KeepFlag+" "+DumpFlag)
	toolFlags    = table(CheckFlag+" "+ProfileFlag, "")

	// loadFlags choose the packages, their files and their export data.
	loadFlags = table("asan modcacherw msan race trimpath", "mod modfile overlay tags toolexec")

	buildFlags = table("a buildvcs cover json linkshared n v work x",
		`asmflags buildmode compiler covermode coverpkg debug-actiongraph debug-runtime-trace
		debug-trace gccgoflags gcflags installsuffix ldflags p pgo pkgdir`)

	// testBinaryFlags may also be spelled with the prefix "test.".
	testBinaryFlags = table("artifacts benchmem failfast fullpath short v",
		`bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile fuzz
		fuzzminimizetime fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction
		outputdir parallel run shuffle skip timeout trace`)

	verbFlags = map[Verb][]flagTable{
		Build:   {loadFlags, offloadFlags, toolFlags, buildFlags, table("", "o")},
		Install: {loadFlags, offloadFlags, toolFlags, buildFlags},
		Run:     {loadFlags, offloadFlags, toolFlags, buildFlags, table("", "exec")},
		Test:    {loadFlags, offloadFlags, toolFlags, buildFlags, testBinaryFlags, table("c", "exec o vet")},
		Gen:     {loadFlags, offloadFlags, table("check", "")},
		Vet:     {loadFlags},
	}
)

func (t flagTable) kind(name string) flagKind {
	switch {
	case slices.Contains(t.booleans, name):
		return boolean
	case slices.Contains(t.values, name):
		return valued
	}
	return unknown
}

func (v Verb) flagKind(name string) flagKind {
	switch name {
	case "h", "help", "?":
		return help
	case "C":
		return valued
	}
	if short, ok := strings.CutPrefix(name, "test."); ok && v == Test {
		return testBinaryFlags.kind(short)
	}
	for _, t := range verbFlags[v] {
		if kind := t.kind(name); kind != unknown {
			return kind
		}
	}
	return unknown
}

const blanks = " \t\r\n"

// splitWords splits GOFLAGS, or the value of -toolexec. A word may be in single or
// double quotes, and there are no escapes.
func splitWords(s string) ([]string, error) {
	var words []string
	for s = strings.TrimLeft(s, blanks); s != ""; s = strings.TrimLeft(s, blanks) {
		var word string
		if quote := s[:1]; quote == `"` || quote == "'" {
			var closed bool
			word, s, closed = strings.Cut(s[1:], quote)
			if !closed {
				return nil, fmt.Errorf("unterminated %s string", quote)
			}
		} else {
			end := strings.IndexAny(s, blanks)
			if end < 0 {
				end = len(s)
			}
			word, s = s[:end], s[end:]
		}
		words = append(words, word)
	}
	return words, nil
}

// joinWords is the inverse of splitWords.
func joinWords(words []string) (string, error) {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case word != "" && !strings.ContainsAny(word, blanks) && word[0] != '"' && word[0] != '\'':
			quoted[i] = word
		case !strings.Contains(word, "'"):
			quoted[i] = "'" + word + "'"
		case !strings.Contains(word, `"`):
			quoted[i] = `"` + word + `"`
		default:
			return "", fmt.Errorf("the go command cannot take %q as one word: it has both kinds of quote", word)
		}
	}
	return strings.Join(quoted, " "), nil
}

// addTag adds a build tag to a value of -tags, whose older form is split by spaces.
func addTag(list, tag string) (string, error) {
	tags := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	if strings.ContainsAny(list, " '") {
		var err error
		tags, err = splitWords(list)
		if err != nil {
			return "", fmt.Errorf("-tags: %w", err)
		}
		if slices.ContainsFunc(tags, func(t string) bool { return strings.Contains(t, ",") }) {
			return "", fmt.Errorf("-tags: %q mixes commas and spaces", list)
		}
	}
	if !slices.Contains(tags, tag) {
		tags = append(tags, tag)
	}
	return strings.Join(tags, ","), nil
}
