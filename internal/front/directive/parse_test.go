package directive

import (
	goparser "go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExtent(t *testing.T) {
	const directive = "//omp:target \\\r\n\t// nowait // why"
	r := mustParse(t, "\uFEFF"+directive+"\r\npackage p\r\n")
	if len(r.directives) != 1 {
		t.Fatal(r.report())
	}
	d := r.directives[0]
	if d.Find(NoWait) == nil || d.Find(Map) != nil {
		t.Errorf("Find is wrong about %s", describe(d))
	}
	if got := r.src[r.fset.Position(d.Pos).Offset:r.fset.Position(d.End).Offset]; got != directive {
		t.Errorf("the directive covers %q, want %q", got, directive)
	}
}

// Code in a directive follows the file's own line directives, and none inside itself.
func TestLineDirectives(t *testing.T) {
	for lines, want := range map[string]string{
		"//line gen.y:70:1\n//omp:target if(ok)":                "gen.y:70:17",
		"//omp:target if(/*line y.go:9:9*/ok)":                  "x.go:4:34",
		"//omp:target if(\\ //line y.go:9:9\n//omp:ok)":         "x.go:5:7",
		"//omp:target if(\"/*line y.go:9:9*/\" == \\\n//omp:s)": "x.go:5:7",
	} {
		r := mustParse(t, inFunction(lines))
		if len(r.directives) != 1 {
			t.Fatal(r.report())
		}
		node := r.directives[0].Find(If).Value.Node
		last := node.Pos()
		if strings.Contains(lines, "==") {
			last = node.End() - 1
		}
		if got := r.fset.Position(last).String(); got != want {
			t.Errorf("%s\nthe last name is at %s, want %s", lines, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(n int) string { return "//omp:target if" + strings.Repeat("(", n) + "x" + strings.Repeat(")", n) }
	long := func(n int) string { return "//omp:target if(" + strings.Repeat("x", n-len("target if()")) + ")" }
	item := func(n int) string { return "//omp:target map(" + strings.Repeat("x", n) + ")" }
	for _, test := range []struct{ lines, message, at string }{
		{nested(100), "", ""},
		{nested(101), `"(" is nested too deeply; the limit is 100 brackets`, "x.go:4:116"},
		{item(4096), "", ""},
		{item(4097), `"` + strings.Repeat("x", 60) + `..." is 4097 bytes long; the limit for one item is 4096`, "x.go:4:18"},
		{long(65536), "", ""},
		{long(65537), "directive is 65537 bytes long; the limit is 65536", "x.go:4:1"},
		{"//omp:target map(x" + strings.Repeat(", \\\n// x", 1000) + ")", "", ""},
		{"//omp:target map(x" + strings.Repeat(",x", 1023) + ")", "", ""},
		{"//omp:target map(x" + strings.Repeat(",x", 1023) + ") map(y, z) map(w)", "the directive lists too many items; the limit is 1024", "x.go:4:2071"},
		{"//omp:" + strings.Repeat("z", 1000), `unknown construct "` + strings.Repeat("z", 60) + `..."`, "x.go:4:7"},
	} {
		r := mustParse(t, inFunction(test.lines))
		if len(r.directives)+len(r.errors) != 1 {
			t.Fatalf("%.40s: %d directives and %d errors", test.lines, len(r.directives), len(r.errors))
		}
		var message, at string
		for _, e := range r.errors {
			message, at = e.Message, r.fset.Position(e.Pos).String()
		}
		if message != test.message || at != test.at {
			t.Errorf("%.40s: got %s %q, want %s %q", test.lines, at, message, test.at, test.message)
		}
	}
}

func TestMistakesAreNotListedWithoutEnd(t *testing.T) {
	if r := mustParse(t, inFunction("//omp:target"+strings.Repeat(" zork", 10_000))); len(r.errors) != maxErrors {
		t.Errorf("got %d errors, want %d", len(r.errors), maxErrors)
	}
}

func TestOtherSource(t *testing.T) {
	fset := token.NewFileSet()
	file, err := goparser.ParseFile(fset, "x.go", inFunction("//omp:barrier"), goparser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	if directives, errors := Parse(fset, file, []byte("package p")); directives != nil || len(errors) != 1 || !strings.Contains(errors[0].Message, "not the one") {
		t.Errorf("got %v and %v, want only an error about the source text", directives, errors)
	}
}

func FuzzParse(f *testing.F) {
	paths, err := filepath.Glob("testdata/cases/*")
	if err != nil || paths == nil {
		f.Fatalf("no seeds: %v", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		seed := ""
		for line := range strings.Lines(string(data)) {
			if strings.HasPrefix(line, "/") {
				seed += line
				if !strings.Contains(line, " \\") {
					f.Add(seed)
					seed = ""
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, lines string) {
		for _, src := range []string{inFunction(lines), "package p\n\n" + lines + "\nvar x int\n"} {
			r, err := tryParse(src)
			if err != nil {
				continue
			}
			r.check(t)
			if strings.HasPrefix(lines, "//omp:target ") && r.summary() == "" && !strings.Contains(lines, `"C"`) {
				t.Errorf("%q is skipped in silence", lines)
			}
			if strings.Contains(lines, "\r") {
				continue
			}
			if crlf, err := tryParse(strings.ReplaceAll(src, "\n", "\r\n")); err == nil && crlf.summary() != r.summary() {
				t.Errorf("with LF:\n%swith CRLF:\n%s", r.summary(), crlf.summary())
			}
		}
	})
}
