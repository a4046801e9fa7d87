package translate_test

import (
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// A hint is a row of the table of hints in docs/directives.md: a clause or
// modifier that need not change the generated code.
type hint struct {
	spelling string // a clause's name, or a name and a keyword, as in "schedule(auto)"
	on       string // the only directive on which it is a hint, or ""
}

func documentedHints(t *testing.T) map[hint]bool {
	text, err := os.ReadFile("../../../docs/directives.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "## Hints")
	section, _, _ = strings.Cut(section, "\n## ")
	code := regexp.MustCompile("`([^`]+)`")
	hints := map[hint]bool{}
	for line := range strings.Lines(section) {
		cells := strings.Split(line, " | ")
		if len(cells) != 3 {
			continue
		}
		directives := code.FindAllStringSubmatch(cells[1], -1)
		if directives == nil {
			directives = [][]string{{"", ""}}
		}
		for _, spelling := range code.FindAllStringSubmatch(cells[0], -1) {
			for _, on := range directives {
				hints[hint{spelling[1], on[1]}] = true
			}
		}
	}
	return hints
}

// parserWords returns every word in a string literal of the parser's source. So
// a new clause or modifier is tested without being listed here.
func parserWords(t *testing.T) []string {
	names, _ := filepath.Glob("../directive/*.go")
	words := map[string]bool{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, literal := range regexp.MustCompile(`"([a-z_]+)"`).FindAllSubmatch(text, -1) {
			if !strings.HasSuffix(name, "_test.go") {
				words[string(literal[1])] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(words))
}

// parseDirective returns the directive that a text is, or else the first mistake.
func parseDirective(text string) (*directive.Directive, string) {
	src := "package p\n//omp:" + text + "\nvar _ int\n"
	fset := token.NewFileSet()
	file, _ := parser.ParseFile(fset, "", src, parser.ParseComments|parser.SkipObjectResolution)
	list, mistakes := directive.Parse(fset, file, []byte(src))
	if len(mistakes) > 0 {
		return nil, mistakes[0].Message
	}
	return list[0], ""
}

// clauseProgram returns a program with one directive, whose clauses can name
// the variables here. The directive stands where it has something to do.
func clauseProgram(text string, constructs directive.Set) sources {
	const loops = "for i := range x {\nfor j := range 2 {\nn += x[i] + j + *p + y[0].a[0]\n}\n}"
	around, statement, declaration := "", loops, ""
	text = "//omp:" + text + "\n"
	switch {
	case constructs.Has(directive.Declarative):
		declaration, text = text, ""
		around, statement = "//omp:target map(y)\n", "//omp:atomic\nglobal++"
	case constructs.Has(directive.StandAlone):
		statement = ""
	case constructs == directive.Atomic:
		statement = "n++"
		for word, form := range map[string]string{"read": "n = *p", "write": "n = 1", "compare": "if n < 1 { n = 1 }", "capture": "{ *p = n; n++ }"} {
			if strings.Contains(text, word) {
				statement = form
			}
		}
		around = "//omp:target parallel\n"
	case constructs.Has(directive.Target | directive.TargetData | directive.Teams):
	case constructs.Has(directive.Distribute):
		around = "//omp:target teams\n"
	case constructs.Has(directive.Parallel):
	default:
		around = "//omp:target parallel\n"
	}
	return sources{"p/p.go": fmt.Sprintf(`package p
%s
var other int
var global int
type pair struct{ a, b []int }
//omp:declare mapper(m: v pair) map(v.a)

func f(x []int, y []pair, p *int, n int, b bool) {
//omp:target update to(x) nowait
%s{
%s%s
}
}
`, declaration, around, text, statement)}
}

// codeOf returns the generated code of a program, in each style that runs, or
// its diagnostics.
func codeOf(t *testing.T, s sources) (code string) {
	program := s.check(t)
	for _, style := range []translate.Style{translate.Overlay, translate.Device} {
		result := translate.Translate(program, style)
		for _, d := range result.Diagnostics {
			if !d.Warning {
				return d.Message
			}
		}
		code += tokens(string(result.Files["p/p.go"]))
	}
	return code
}

func TestEveryClauseIsUsedOrAHint(t *testing.T) {
	bases := []string{"target data map(x)", "target enter data map(x)", "target exit data map(x)", "target update to(x)", "atomic", "critical",
		"single", "barrier", "taskwait", "declare target", "declare mapper(v pair) map(v.a)", "declare reduction(r: int: omp_out += omp_in)",
		"requires unified_address", "requires dynamic_allocators"}
	for set := directive.Set(1); set < 2*directive.Simd; set++ {
		if d, _ := parseDirective(set.String()); d != nil {
			bases = append(bases, set.String())
		}
	}
	// Each clause is tried with the first of these arguments that it takes. If a
	// keyword may be added or changed, each is tried in the place of the "?".
	arguments := map[string][]string{
		"map": {"(y)", "(?: y)", "(?(m): y)"}, "to": {"(y)", "(?: y)", "(?(m): y)"}, "from": {"(y)", "(?: y)", "(?(m): y)"},
		"if": {"(b)", "(?: b)"}, "device": {"(2)", "(?: 2)"}, "depend": {"(in: x)", "(?: x)"}, "initializer": {"(omp_priv = 1)"},
		"defaultmap": {"(to)", "(?)", "(to: ?)"}, "reduction": {"(+: n)", "(?, +: n)"},
		"schedule": {"(static)", "(?)", "(?: static)"}, "dist_schedule": {"(static)", "(static, 2)"}, "order": {"(concurrent)", "(?: concurrent)"},
		"use_device_ptr": {"(p)", "(?: p)"}, "is_device_ptr": {"(p)"}, "enter": {"(global)"}, "link": {"(global)"},
		"default": {"(shared)", "(?)"}, "device_type": {"(any)", "(?)"}, "atomic_default_mem_order": {"(seq_cst)", "(?)"},
	}
	const longest = "target teams distribute parallel for simd"
	words, hints, needed, tried := parserWords(t), documentedHints(t), map[hint]bool{}, 0
	for _, base := range bases {
		d, _ := parseDirective(base)
		plain := codeOf(t, clauseProgram(base, d.Constructs))
		for _, name := range words {
			if _, mistake := parseDirective(base + " " + name); strings.Contains(mistake, "unknown") || strings.Contains(mistake, "not ") {
				continue
			}
			forms := arguments[name]
			if forms == nil {
				forms = []string{"", "(2)", "(n)"}
			}
			spellings := map[string]string{} // the text of each, by its name in the table of hints
			for _, form := range forms {
				keywords := []string{""}
				if strings.Contains(form, "?") {
					// The loop constructs share the code for their keywords, so the longest stands for all.
					if name != "if" && d.Constructs.Has(directive.Teams|directive.Parallel|directive.Loops) && base != longest {
						continue
					}
					keywords = words
				}
				for _, keyword := range keywords {
					spelling, clause := name, name+strings.Replace(form, "?", keyword, 1)
					if keyword != "" {
						spelling += "(" + keyword + ")"
					}
					if with, _ := parseDirective(base + " " + clause); with != nil && with.Constructs == d.Constructs && spellings[spelling] == "" {
						spellings[spelling] = clause
					}
				}
				if len(spellings) == 0 && arguments[name] != nil {
					break
				}
			}
			var first string
			for _, spelling := range slices.Sorted(maps.Keys(spellings)) {
				clause := spellings[spelling]
				program := clauseProgram(base+" "+clause, d.Constructs)
				if d.Constructs == directive.DeclareMapper {
					program = clauseProgram(base+" "+strings.Replace(clause, "y)", "v.b)", 1), d.Constructs)
				}
				code := codeOf(t, program)
				tried++
				if spelling == name {
					first = code
				}
				// A modifier must also differ from the clause without it. The keywords of these two only select among a few effects.
				isSelector := name == "if" || name == "atomic_default_mem_order"
				if code != plain && (code != first || clause == spellings[name] || isSelector) {
					continue
				}
				on := d.Constructs.String()
				excuses := []hint{{spelling, ""}, {spelling, on}, {name, ""}, {name, on}}
				if i := slices.IndexFunc(excuses, func(h hint) bool { return hints[h] }); i >= 0 {
					needed[excuses[i]] = true
				} else {
					t.Errorf("%s changes nothing on %q, and docs/directives.md does not list %s as a hint", clause, base, spelling)
				}
			}
		}
	}
	for h := range hints {
		if !needed[h] {
			t.Errorf("docs/directives.md lists %v as a hint, but it changes the code or is not accepted", h)
		}
	}
	if tried < 500 {
		t.Errorf("only %d clauses were tried", tried)
	}
}
