package translate_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// literals returns the literals of one kind in a generated program.
func literals(t *testing.T, generated sources, kind token.Token) (list []*ast.BasicLit) {
	for _, p := range generated.check(t).Packages {
		for _, syntax := range p.Files {
			for n := range ast.Preorder(syntax) {
				if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == kind {
					list = append(list, literal)
				}
			}
		}
	}
	return list
}

// TestLinesAreKept replaces each LINE in a source with a number that tells its line,
// and asks where the compiler will think that each copy of the number stands.
func TestLinesAreKept(t *testing.T) {
	const base = 1000
	eachArchive(t, "lines", func(t *testing.T, _ string, s sources) {
		var marked []int
		s = s.edited(func(text string) string {
			lines := strings.Split(text, "\n")
			for i, line := range lines {
				lines[i] = strings.ReplaceAll(line, "LINE", strconv.Itoa(base+i+1))
				if lines[i] != line {
					marked = append(marked, i+1)
				}
			}
			return strings.Join(lines, "\n")
		})
		for name, style := range styles {
			if style == translate.Standalone && gofmt(t, s["p/p.go"]) != s["p/p.go"] {
				continue // It gets a warning instead.
			}
			for ends, newline := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
				t.Run(name+"/"+ends, func(t *testing.T) {
					generated := s.edited(strings.NewReplacer("\n", newline).Replace).generate(t, style)
					var found []int
					// Under another name, so that the source's can come only from a comment.
					for _, literal := range literals(t, sources{"p/generated.go": generated["p/p.go"]}, token.INT) {
						n, _ := strconv.Atoi(literal.Value)
						if at := fset.Position(literal.Pos()); n > base {
							found = append(found, n-base)
							if at.Line != n-base || path.Base(strings.ReplaceAll(at.Filename, `\`, "/")) != "p.go" {
								t.Errorf("line %d is taken for %s:%d: %s", n-base, at.Filename, at.Line, strings.Split(s["p/p.go"], "\n")[n-base-1])
							}
						}
					}
					slices.Sort(found)
					if !slices.Equal(slices.Compact(found), marked) {
						t.Errorf("found lines %v, want %v", slices.Compact(found), marked)
					}
				})
			}
		}
	})
}

func TestQuotesAndBackslashesStayText(t *testing.T) {
	const item = `rows[len("\"\\%s"+` + "`*/`" + `)]`
	const text = "package p\n\nfunc f(rows [][]int, x []int) {\n\t//omp:target map(" + item + ") if(\"\\\\\" != `\"`)\n\tx[0] = 1\n}\n"
	for _, file := range []string{`a"b.go`, `a\"b\n.go`, "a`b'.go", "100%d.go", "a b:12.go", "*.go", "é世.go"} {
		for name, style := range styles {
			t.Run(name+"/"+file, func(t *testing.T) {
				var got []string
				for _, literal := range literals(t, sources{"/p/" + file: text}.generate(t, style), token.STRING) {
					value, _ := strconv.Unquote(literal.Value)
					got = append(got, value)
				}
				for _, want := range []string{file, item, `\`, `"`} {
					if !slices.Contains(got, want) {
						t.Errorf("no string %q among %q", want, got)
					}
				}
			})
		}
	}
}

// staticcheck would report &*p at the user's line.
func TestNoAddressOfADereference(t *testing.T) {
	const text = "package p\n\nfunc f(sums []int, cells []*int, k int) {\n" +
		"\t//omp:target parallel for reduction(+: sums[k]) map(*cells[k])\n\tfor range 8 {\n\t\tsums[k]++\n\t}\n}\n"
	for name, style := range styles {
		for _, p := range (sources{"/p/p.go": text}).generate(t, style).check(t).Packages {
			for _, syntax := range p.Files {
				for n := range ast.Preorder(syntax) {
					if e, ok := n.(*ast.UnaryExpr); ok && e.Op == token.AND {
						if _, ok := ast.Unparen(e.X).(*ast.StarExpr); ok {
							t.Errorf("%s: the code has %s", name, types.ExprString(e))
						}
					}
				}
			}
		}
	}
}

// TestClausesOfCalleesAreReads looks for a field that only a callee's clause names
// among those that the kernel is given.
func TestClausesOfCalleesAreReads(t *testing.T) {
	for _, clause := range []string{"num_threads(s.size)", "schedule(static, s.size)", "if(s.size > 0)"} {
		generated := sources{"p/p.go": `package p

type solver struct {
	data          []int
	size, ignored int
}

func (s *solver) sweep() {
	//omp:parallel for ` + clause + `
	for i := range s.data {
		s.data[i]++
	}
}

func f(s *solver) {
	//omp:target
	s.sweep()
}
`}.generate(t, translate.Standalone)
		if want := `Reads: "size", Writes: "data"`; !strings.Contains(generated["p/p.go"], want) {
			_, uses, _ := strings.Cut(generated["p/p.go"], "omprt.Data")
			t.Errorf("with %s, got omprt.Data%swant %s", clause, uses, want)
		}
	}
}
