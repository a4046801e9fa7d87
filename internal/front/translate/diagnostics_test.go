package translate_test

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// An expectation is a diagnostic that a line of the test data asks for, by ending in
//
//	// ERROR `regexp` at `text`
//
// or WARNING, or HOST for a cause of a translate.HostKernel, once or more.
// The text is what stands at the diagnostic's column. These
// notes are cut off before the source is parsed, so a directive's line can have them.
type expectation struct {
	file    string
	line    int
	warning bool
	message *regexp.Regexp
	text    string
}

var note = regexp.MustCompile(" // (ERROR|WARNING|HOST) `([^`]+)` at `([^`]+)`")

func TestDiagnostics(t *testing.T) {
	eachArchive(t, "diagnostics", func(t *testing.T, _ string, annotated sources) {
		s := annotated.edited(func(text string) string { return note.ReplaceAllString(text, "") })
		var expected, causes []expectation
		for _, file := range annotated.names() {
			if strings.Contains(s[file], "// ERROR") || strings.Contains(s[file], "// WARNING") || strings.Contains(s[file], "// HOST") {
				t.Fatalf("%s has a malformed note", file)
			}
			for i, line := range strings.Split(annotated[file], "\n") {
				for _, m := range note.FindAllStringSubmatch(line, -1) {
					list := &expected
					if m[1] == "HOST" {
						list = &causes
					}
					*list = append(*list, expectation{file, i + 1, m[1] == "WARNING", regexp.MustCompile(m[2]), m[3]})
				}
			}
		}
		result := translate.Translate(s.check(t), translate.Standalone)
		compare(t, s, result.Diagnostics, slices.Clone(expected))
		var found []translate.Diagnostic
		for _, k := range result.HostKernels {
			for _, c := range k.Causes {
				found = append(found, translate.Diagnostic{Pos: c.Pos, Message: c.What + "; " + c.Advice})
			}
		}
		compare(t, s, found, causes)
		if checked := translate.Translate(s.check(t), translate.CheckOnly); !slices.EqualFunc(checked.Diagnostics, result.Diagnostics, sameDiagnostic) {
			t.Errorf("a check alone reports %v", checked.Diagnostics)
		}
		if !slices.IsSortedFunc(result.Diagnostics, func(a, b translate.Diagnostic) int {
			p, q := fset.Position(a.Pos), fset.Position(b.Pos)
			return cmp.Or(cmp.Compare(p.Filename, q.Filename), p.Line-q.Line, p.Column-q.Column)
		}) {
			t.Error("the diagnostics are out of order")
		}
		if fails := slices.ContainsFunc(expected, func(e expectation) bool { return !e.warning }); fails != (len(result.Files) == 0) {
			t.Fatalf("%d files were generated", len(result.Files))
		}
		for name, text := range result.Files {
			s[name] = string(text)
		}
		s.check(t)
	})
}

func sameDiagnostic(a, b translate.Diagnostic) bool {
	return a.Message == b.Message && a.Warning == b.Warning && fset.Position(a.Pos).String() == fset.Position(b.Pos).String()
}

func compare(t *testing.T, s sources, got []translate.Diagnostic, expected []expectation) {
	lineOf := func(file string, line int) string {
		if lines := strings.Split(s[file], "\n"); 0 < line && line <= len(lines) {
			return lines[line-1]
		}
		return ""
	}
	for _, d := range got {
		at := fset.Position(d.Pos)
		line := lineOf(at.Filename, at.Line)
		i := slices.IndexFunc(expected, func(e expectation) bool {
			return e.file == at.Filename && e.line == at.Line && e.warning == d.Warning && e.message.MatchString(d.Message)
		})
		if i < 0 {
			t.Errorf("%s: unexpected: %s\n%s", at, d.Message, line)
			continue
		}
		if rest := line[min(max(at.Column-1, 0), len(line)):]; !strings.HasPrefix(rest, expected[i].text) {
			t.Errorf("%s: %s: the column is that of %q, want %q", at, d.Message, rest, expected[i].text)
		}
		expected = slices.Delete(expected, i, i+1)
	}
	for _, e := range expected {
		t.Errorf("%s:%d: missing: %s\n%s", e.file, e.line, e.message, lineOf(e.file, e.line))
	}
}

const smallest = "package p\n\nfunc f() {\n\t//omp:parallel\n\tprintln()\n}\n"

func TestSourceThatGofmtWouldMove(t *testing.T) {
	s := sources{"p/p.go": strings.Replace(smallest, "\n\n", "\n\n\n", 1)}
	s.generate(t, translate.Overlay)
	result := translate.Translate(s.check(t), translate.Standalone)
	if len(result.Files) != 1 || len(result.Diagnostics) != 1 || !strings.HasPrefix(result.Diagnostics[0].Message, "gofmt would move lines") {
		t.Errorf("got %d files and %v", len(result.Files), result.Diagnostics)
	}
}

func TestNestingLimit(t *testing.T) {
	nest := func(n int) []translate.Diagnostic {
		text := "package p\n\nfunc f(x []int) {\n" + strings.Repeat("//omp:target data map(x)\n{\n", n) + strings.Repeat("}", n+1)
		return translate.Translate(sources{"p/p.go": text}.check(t), translate.Overlay).Diagnostics
	}
	if got := nest(32); len(got) != 0 {
		t.Errorf("32 levels: got %v", got)
	}
	const want = `"target data" is nested too deeply; the limit is 32 directives`
	if got := nest(500); len(got) != 1 || got[0].Message != want || fset.Position(got[0].Pos).Line != 4+2*32 {
		t.Errorf("500 levels: got %v, want %s at the 33rd", got, want)
	}
}

// TestCodeThatDoesNotParse changes a file after it was parsed, and keeps its size.
func TestCodeThatDoesNotParse(t *testing.T) {
	program := sources{"p/p.go": smallest}.check(t)
	program.ReadFile = func(string) ([]byte, error) {
		return []byte(strings.Replace(smallest, "println()", "println((", 1)), nil
	}
	result := translate.Translate(program, translate.Standalone)
	if len(result.Files) > 0 || len(result.Diagnostics) != 1 || !strings.Contains(result.Diagnostics[0].Message, "internal error in the translation") {
		t.Errorf("got %d files and %v", len(result.Files), result.Diagnostics)
	}
}

func TestUnusableFiles(t *testing.T) {
	for _, test := range []struct {
		file, want string
		read       func(string) ([]byte, error)
	}{
		{"p/p.go", "no permission", func(string) ([]byte, error) { return nil, errors.New("no permission") }},
		{"p/p.go", "p/p.go changed while it was being read", func(string) ([]byte, error) { return []byte(smallest + "\n"), nil }},
		{"p/a\nb.go", "a file with directives cannot have a line break in its path", func(string) ([]byte, error) { return []byte(smallest), nil }},
	} {
		for name, style := range styles {
			program := sources{test.file: smallest}.check(t)
			program.ReadFile = test.read
			result := translate.Translate(program, style)
			want := []translate.Diagnostic{{Pos: program.Packages[0].Files[0].Package, Message: test.want}}
			if len(result.Files) > 0 || !slices.Equal(result.Diagnostics, want) {
				t.Errorf("%s: got %d files and %v, want %v", name, len(result.Files), result.Diagnostics, want)
			}
		}
	}
}

func TestAPanicIsAnErrorAtTheDirective(t *testing.T) {
	program := sources{"p/p.go": "package p\n\nfunc f(x []int) {\n\t//omp:target teams distribute\n\tfor i := range x {\n\t\tx[i] = 1\n\t}\n}\n"}.check(t)
	for id := range program.Packages[0].Info.Defs {
		if id.Name == "i" { // The translator relies on every definition being there.
			delete(program.Packages[0].Info.Defs, id)
		}
	}
	result := translate.Translate(program, translate.Overlay)
	if d := result.Diagnostics; len(result.Files) != 0 || len(d) != 1 || fset.Position(d[0].Pos).Line != 4 || !strings.Contains(d[0].Message, "internal error") {
		t.Errorf("got %d files and the diagnostics %v, want an internal error in line 4", len(result.Files), d)
	}
}
