package gocmd

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		line, patterns string
		rewritten      string // with -tags=T in force
	}{
		{"build", "", ""},
		{"build -o out -race ./a ./b", "./a ./b", "-o out -race ./a ./b"},
		{"build -C dir --tags a -v -tags=b .", ".", "-tags=T -v -tags=T ."},
		{"build -ldflags -tags .", ".", "-ldflags -tags ."},
		{"build -future=1 -- -a", "-a", "-future=1 -- -a"},
		{"run . -tags x a.go", ".", ". -tags x a.go"},
		{"run -exec wrap a.go b.go c d.go", "a.go b.go", "-exec wrap a.go b.go c d.go"},
		{"run -v", "", "-v"},
		{"test -run X ./a ./b -v -tags x", "./a ./b", "-run X ./a ./b -v -tags=T"},
		{"test -test.run X -test.v ./a", "./a", "-test.run X -test.v ./a"},
		{"test ./a -tags x ./b -tags y", "./a", "./a -tags=T ./b -tags y"},
		{"test -mine ./a -tags x", "", "-mine ./a -tags=T"},
		{"test -mine=1 ./a -tags x", "", "-mine=1 ./a -tags x"},
		{"test ./a -mine 1 2 -tags x", "./a", "./a -mine 1 2 -tags x"},
		{"test ./a -args -tags x", "./a", "./a -args -tags x"},
		{"test -- ./a -tags x", "", "-- ./a -tags x"},
		{"run -check -profile . -check", ".", "-tags=T -tags=T . -check"}, // Ompgo's own flags give way to a harmless one.
		{"gen -check -tags x ./...", "./...", "-check -tags=T ./..."},
	} {
		words := strings.Fields(c.line)
		line, err := Parse(Verb(words[0]), words[1:])
		if err != nil {
			t.Errorf("%s: %v", c.line, err)
			continue
		}
		if got := strings.Join(line.Patterns, " "); got != c.patterns {
			t.Errorf("%s: patterns are %q, want %q", c.line, got, c.patterns)
		}
		got, want := line.withSettings([]setting{{"tags", "T"}}), strings.Fields("-tags=T "+c.rewritten)
		if !slices.Equal(got, want) {
			t.Errorf("%s: becomes %q, want %q", c.line, got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"build -C":        "flag needs an argument: -C",
		"build -v -C dir": "flag -C must be the first",
		"build -future x": "flag provided but not defined: -future",
		"install -o x":    "flag provided but not defined: -o",
		"test . -count":   "flag needs an argument: -count",
		"vet -check":      "flag provided but not defined: -check",
		"run --help":      "flag: help requested",
	} {
		words := strings.Fields(line)
		if _, err := Parse(Verb(words[0]), words[1:]); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

// The go command must get the same packages, the settings, and none of ompgo's own flags.
func FuzzParse(f *testing.F) {
	for _, line := range []string{"-C dir --tags a -o x -check ./a", "-offload-arch none a.go b.go c", "./a -mine 1 -tags x -args -v", "-- -a"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, words string) {
		for _, verb := range []Verb{Build, Install, Run, Test} {
			line, err := Parse(verb, strings.Split(words, " "))
			if err != nil {
				continue
			}
			args := line.withSettings([]setting{{"tags", "T"}})
			again, err := Parse(verb, args)
			if tags, _ := again.Lookup("tags"); err != nil || tags != "T" || !slices.Equal(again.Patterns, line.Patterns) {
				t.Errorf("%s %q has the patterns %q, and %q has %q and the tags %q: %v", verb, words, line.Patterns, args, again.Patterns, tags, err)
			}
			for _, name := range []string{ArchFlag, KeepFlag, DumpFlag, CheckFlag, ProfileFlag} {
				if _, left := again.Lookup(name); left {
					t.Errorf("%s %q becomes %q, with -%s", verb, words, args, name)
				}
			}
		}
	})
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`-a '-ldflags=-s -w'	"it's" ''`)
	f.Fuzz(func(t *testing.T, text string) {
		words, err := splitWords(text)
		if err != nil {
			return
		}
		joined, err := joinWords(words)
		if again, _ := splitWords(joined); err != nil || !slices.Equal(again, words) {
			t.Errorf("%q has the words %q, and %q has %q: %v", text, words, joined, again, err)
		}
	})
}

// TestFlagsAreThoseOfGo compares the tables with the flags that the go command documents.
func TestFlagsAreThoseOfGo(t *testing.T) {
	heading := regexp.MustCompile(`(?m)^\t-([a-zA-Z]+)( \S.*)?$`)
	for topic, verb := range map[string]Verb{"build": Build, "test": Test, "testflag": Test} {
		manual, err := exec.Command("go", "help", topic).Output()
		flags := heading.FindAllStringSubmatch(string(manual), -1)
		if err != nil || len(flags) == 0 {
			t.Fatalf("go help %s lists no flags: %v", topic, err)
		}
		for _, flag := range flags {
			want := valued
			if flag[2] == "" {
				want = boolean
			}
			if got := verb.flagKind(flag[1]); got != want && flag[1] != "args" {
				t.Errorf("go help %s has %q, which is of kind %d, want %d", topic, flag[0], got, want)
			}
		}
	}
}

func TestAddTag(t *testing.T) {
	for list, want := range map[string]string{
		"": "ompgo", "a,,b": "a,b,ompgo", "a 'b'": "a,b,ompgo", "ompgo,a": "ompgo,a",
		"a, b": `-tags: "a, b" mixes commas and spaces`, "'a": "-tags: unterminated ' string",
	} {
		got, err := addTag(list, Tag)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("addTag(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestWordsSurviveQuoting(t *testing.T) {
	word := rapid.OneOf(rapid.StringMatching(`[a\\ \t']*`), rapid.StringMatching(`[a\\ \t"]*`))
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(word).Draw(t, "words")
		joined, err := joinWords(words)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := splitWords(joined); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%q splits into %q, %v", joined, got, err)
		}
	})
	if got, err := joinWords([]string{`a '"`}); err == nil {
		t.Errorf("a word with a space and both quotes became %q", got)
	}
}
