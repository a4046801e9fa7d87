package translate_test

import (
	"flag"
	"go/ast"
	"go/format"
	"go/scanner"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/omptarget-go/omptarget/internal/front/translate"
	"github.com/omptarget-go/omptarget/target/omprt"
)

var update = flag.Bool("update", false, "rewrite the generated files in testdata/golden")

func TestGolden(t *testing.T) {
	eachArchive(t, "golden", func(t *testing.T, name string, s sources) {
		archive := readArchive(t, name)
		want := txtar.Format(archive)
		archive.Files = slices.DeleteFunc(archive.Files, func(f txtar.File) bool { return s[f.Name] == "" })
		generated := s.generate(t, translate.Standalone)
		for _, file := range generated.names() {
			text := generated[file]
			if diff := cmp.Diff(text, gofmt(t, text)); diff != "" {
				t.Errorf("gofmt changes the code for %s:\n%s", file, diff)
			}
			archive.Files = append(archive.Files, txtar.File{Name: strings.TrimSuffix(file, ".go") + generatedSuffix, Data: []byte(text)})
		}
		if got := txtar.Format(archive); *update {
			if err := os.WriteFile(name, got, 0o666); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("the generated code differs; if that is meant, run with -update (-want +got):\n%s", diff)
		}
	})
}

func gofmt(t *testing.T, text string) string {
	t.Helper()
	formatted, err := format.Source([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return string(formatted)
}

func TestFormatIsTheRuntimes(t *testing.T) {
	if translate.Format != omprt.Format {
		t.Errorf("translate.Format is %d, but omprt.Format is %d", translate.Format, omprt.Format)
	}
}

func TestOutputIsDeterministic(t *testing.T) {
	eachArchive(t, "golden", func(t *testing.T, _ string, s sources) {
		for _, style := range styles {
			want, program := s.generate(t, style), s.check(t)
			for run := range 4 { // The same packages again, as their variants and vet have them.
				slices.Reverse(program.Packages)
				if diff := cmp.Diff(want, filesOf(t, translate.Translate(program, style))); diff != "" {
					t.Fatalf("run %d differs:\n%s", run, diff)
				}
			}
		}
	})
}

func TestCheckOnlyMakesNoFiles(t *testing.T) {
	eachArchive(t, "golden", func(t *testing.T, _ string, s sources) {
		if result := translate.Translate(s.check(t), translate.CheckOnly); len(result.Files) > 0 || len(result.Diagnostics) > 0 {
			t.Errorf("got %d files and diagnostics %v", len(result.Files), result.Diagnostics)
		}
	})
}

var (
	directiveLine = regexp.MustCompile(`//omp:.*`)
	keyword       = regexp.MustCompile(`\b(target|teams|distribute|parallel|for|enter|exit|update|declare|mapper|reduction|map|to|from|tofrom|nowait|depend|atomic|collapse|schedule)\b`)
	column        = regexp.MustCompile(`Column : \d+`)
)

// eachDirective returns an edit of what follows the prefix of each directive.
func eachDirective(edit func(string) string) func(string) string {
	return func(text string) string {
		return directiveLine.ReplaceAllStringFunc(text, func(line string) string { return edit(strings.TrimPrefix(line, "//omp:")) })
	}
}

func TestWaysOfWritingGiveTheSameCode(t *testing.T) {
	prefix := func(p string) func(string) string { return eachDirective(func(d string) string { return p + d }) }
	ways := map[string]func(string) string{
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"byte-order mark":  func(text string) string { return "\uFEFF" + text },
		"no last newline":  strings.TrimSpace,
		"no indentation":   strings.NewReplacer("\t", "").Replace,
		"omp and a space":  prefix("//omp "),
		"space and omp":    prefix("// omp:"),
		"pragma":           prefix("//#pragma omp "),
		"sentinel":         prefix("//$omp "),
		"upper case":       eachDirective(func(d string) string { return "//OMP:" + keyword.ReplaceAllStringFunc(d, strings.ToUpper) }),
		"trailing comment": eachDirective(func(d string) string { return "//omp:" + d + ` // not map(to: "x") */` }),
		"loose spacing": eachDirective(func(d string) string {
			return "//omp:" + strings.NewReplacer("(", " ( ", ")", " ) ", ": ", " :\t", ",", " , ", " ", " \t ").Replace(d) + " "
		}),
	}
	eachArchive(t, "golden", func(t *testing.T, _ string, s sources) {
		want := s.generate(t, translate.Standalone).edited(tokens)
		for way, edit := range ways {
			written := s.edited(edit)
			for way, s := range map[string]sources{way: written, way + ", then gofmt": written.edited(func(text string) string { return gofmt(t, text) })} {
				t.Run(way, func(t *testing.T) {
					got := filesOf(t, translate.Translate(s.check(t), translate.Standalone))
					if diff := cmp.Diff(want, got.edited(tokens)); diff != "" {
						t.Errorf("(-plain +this way):\n%s", diff)
					}
				})
			}
			t.Run(way+", overlay", func(t *testing.T) { written.generate(t, translate.Overlay) })
		}
	})
}

// tokens returns code without its comments, its layout and the columns of its directives.
func tokens(text string) string {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, 0)
	var b strings.Builder
	for _, tok, literal := s.Scan(); tok != token.EOF; _, tok, literal = s.Scan() {
		if literal == "" {
			literal = tok.String()
		}
		b.WriteString(literal + " ")
	}
	return column.ReplaceAllString(b.String(), "Column")
}

func TestHeader(t *testing.T) {
	const body = "\n\npackage p\n\nfunc f() {\n\t//omp:parallel\n\t{\n\t}\n}\n"
	for constraint, want := range map[string]string{
		"//go:build ompgo":                        "//go:build !ompgo",
		"//go:build linux && ompgo":               "//go:build linux && !ompgo",
		"//go:build ompgo && !(arm || wasm)":      "//go:build !ompgo && !(arm || wasm)",
		"// Licence.\n\n//go:build ompgo":         "//go:build !ompgo",
		"//go:build ompgo\n// +build ompgo":       "//go:build !ompgo",
		"\uFEFF//go:build (ompgo && a) || !ompgo": "//go:build (!ompgo && a) || ompgo",
	} {
		generated := sources{"p/p.go": constraint + body}.generate(t, translate.Standalone)
		got := regexp.MustCompile(`(?m)^//(go:| \+)build .*`).FindAllString(generated["p/p.go"], -1)
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%q became %q, want %q", constraint, got, want)
		}
		if !ast.IsGenerated(generated.check(t).Packages[0].Files[0]) {
			t.Errorf("with %q, the file is not marked as generated", constraint)
		}
	}
}
