package effects_test

import (
	"fmt"
	"go/ast"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// TestKernels analyses each function in testdata whose comment is one of
//
//	// Finds: x reads a b writes c; y writes .
//	// At least: x writes c
//	// Access: x Adds Reslices; y none
//	// Refused: regexp
//
// The first wants exactly those paths. The second lets the analysis find more. Both
// forbid a need for the host's memory. The third wants exactly those facts. The last
// wants a problem if clauses map the data, and a need for the host's memory otherwise.
func TestKernels(t *testing.T) {
	names, err := filepath.Glob("testdata/*.go")
	if err != nil || len(names) == 0 {
		t.Fatalf("no test data: %v", err)
	}
	for _, name := range names {
		s := check(t, name, nil)
		for _, decl := range s.syntax.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok && decl.Doc != nil {
				t.Run(strings.TrimSuffix(filepath.Base(name), ".go")+"/"+decl.Name.Name, func(t *testing.T) { testKernel(t, s, decl) })
			}
		}
	}
}

func testKernel(t *testing.T, s *source, decl *ast.FuncDecl) {
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	k, roots := s.kernel(decl)
	problems := effects.Analyze(s, k)
	verb, wanted, _ := strings.Cut(strings.TrimSpace(decl.Doc.Text()), ": ")
	if verb == "Refused" {
		if (k.Causes == nil) == (problems == nil) {
			t.Errorf("without clauses: causes %v and problems %v, want either", k.Causes, problems)
		}
		if problems != nil && !strings.Contains(wanted, "device") {
			t.Errorf("without clauses: problems %v", problems)
		}
		k, roots = s.kernel(decl)
		for _, r := range roots {
			r.Mapped = true
		}
		problems = effects.Analyze(s, k)
		if !slices.ContainsFunc(problems, func(p effects.Problem) bool { return regexp.MustCompile(wanted).MatchString(p.Message) }) {
			t.Errorf("problems %v, want one like %q", problems, wanted)
		}
		return
	}
	for _, p := range problems {
		t.Errorf("%s: %s", s.fset.Position(p.Pos), p.Message)
	}
	if verb != "Access" && k.Causes != nil {
		t.Errorf("needs the host's memory: %v", k.Causes)
	}
	for want := range strings.SplitSeq(wanted, "; ") {
		name, paths, _ := strings.Cut(want, " ")
		switch root := roots[name]; {
		case root == nil || !slices.Contains([]string{"Finds", "At least", "Access"}, verb):
			t.Fatalf("cannot understand %q", decl.Doc.Text())
		case verb == "Access":
			if got := describeAccess(root); got != want {
				t.Errorf("%s, want %s", got, want)
			}
		case verb == "Finds" && describe(root) != want:
			t.Errorf("%s, want %s", describe(root), want)
		case !covers(root, paths):
			t.Errorf("too little: %s, want at least %s", describe(root), want)
		}
	}
}

// covers reports whether a root's uses include the paths. What is written is copied in too.
func covers(r *effects.Root, paths string) bool {
	reads, writes := r.Uses()
	var found []string
	for word := range strings.FieldsSeq(paths) {
		switch word {
		case "reads":
			found = slices.Concat(reads, writes)
		case "writes":
			found = writes
		default:
			if !slices.ContainsFunc(found, func(p string) bool { return p == "." || p == word || strings.HasPrefix(word, p+".") }) {
				return false
			}
		}
	}
	return true
}

func TestClauseExpressions(t *testing.T) {
	s := check(t, "p.go", `package p
type T struct { n, unused int; bins []int; rows [][]int }
func kernel(p *T) { _, _, _ = p.n, p.bins, p.rows }`)
	decl := s.function("kernel")
	fields := decl.Body.List[0].(*ast.AssignStmt).Rhs
	n, bins, rows := fields[0:1], fields[1:2], fields[2:3]
	for _, test := range []struct {
		reads, writes, elements, copies []ast.Expr
		want                            string
	}{
		{reads: n, want: "p reads n"},
		{reads: rows, want: "p reads rows"},
		{writes: n, want: "p writes n"},
		{reads: n, elements: bins, want: "p reads n writes bins"},
		{copies: rows, want: "p writes rows"},
	} {
		k, roots := s.kernel(decl)
		k.Body, k.Reads, k.Writes, k.Elements, k.Copies = new(ast.BlockStmt), test.reads, test.writes, test.elements, test.copies
		if problems := effects.Analyze(s, k); problems != nil || describe(roots["p"]) != test.want {
			t.Errorf("%s with problems %v, want %s", describe(roots["p"]), problems, test.want)
		}
	}
}

// TestLargePrograms bounds the work by the calls that are followed, of which each
// program here makes more than a thousand million when it runs.
func TestLargePrograms(t *testing.T) {
	const depth, budget = 30, 200_000
	const matrices = `type M struct { rows, stride int; data []float64; unused []int }
func (m *M) row(i int) []float64 { return m.data[i*m.stride:][:m.stride] }
func (m *M) slice(i int) *M { return &M{rows: m.rows - i, stride: m.stride, data: m.data[i*m.stride:]} }
func kernel(dst, src *M) { f0(dst, src) }
func f30(dst, src *M) *M { copy(dst.row(dst.rows), src.row(src.rows)); return dst }
`
	for name, body := range map[string]string{
		"doubling":      "NEXT(dst, src); NEXT(dst, src); return dst",
		"results":       "return NEXT(NEXT(dst, src), src)",
		"views":         "NEXT(dst.slice(1), src.slice(1)); return NEXT(dst.slice(2), src.slice(2))",
		"struct copies": "d, s := *dst, *src; NEXT(&d, &s); return NEXT(&d, src)",
		"closures":      "g := func(d *M) *M { return NEXT(d, src) }; return NEXT(g(g(dst)), src)",
		"cycles":        "NEXT(dst, src); if dst.rows > 0 { f0(dst, src) }; return NEXT(dst, src)",
	} {
		t.Run(name, func(t *testing.T) {
			text := "package p\n" + matrices
			for i := range depth {
				text += fmt.Sprintf("func f%d(dst, src *M) *M { %s }\n", i, strings.ReplaceAll(body, "NEXT", fmt.Sprint("f", i+1)))
			}
			s := check(t, "p.go", text)
			k, roots := s.kernel(s.function("kernel"))
			problems := effects.Analyze(s, k)
			dst, src := roots["dst"], roots["src"]
			if problems != nil || !covers(dst, "reads rows stride writes data") || !covers(src, "reads rows stride data") || covers(dst, "reads unused") {
				t.Errorf("%s; %s; problems %v", describe(dst), describe(src), problems)
			}
			if s.calls > budget {
				t.Errorf("followed %d calls, want at most %d", s.calls, budget)
			}
		})
	}
}
