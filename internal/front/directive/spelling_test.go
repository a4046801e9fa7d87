package directive

import (
	"go/format"
	"slices"
	"strings"
	"testing"
)

var prefixes = []string{
	"//omp:", "//omp ", "// omp:", "// omp ", "//omp: ", "//omp : ", "//\tomp:", "//   omp\t", "//OMP:", "//Omp ",
	"//#pragma omp ", "//#pragma omp:", "// # pragma  omp ", "//#PRAGMA OMP ", "//$omp ", "//!$omp ", "// !$OMP ",
}

func gofmt(t *testing.T, src string) string {
	t.Helper()
	out, err := format.Source([]byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// expectSame checks a file as it is, as Windows would save it, and after gofmt.
func expectSame(t *testing.T, src, want string) {
	t.Helper()
	for _, src := range []string{src, "\uFEFF" + strings.ReplaceAll(src, "\n", "\r\n"), gofmt(t, src)} {
		r := mustParse(t, src)
		r.check(t)
		if got := r.summary(); got != want+"\n" {
			t.Errorf("%s\ngot  %swant %s", src, got, want)
		}
	}
}

func TestSpellingsOfAStatementDirective(t *testing.T) {
	const want = "target teams loop | map type=to +always X a[i:n]={a}[{i}:{n}:] | reduction operator=max Y | nowait"
	for _, prefix := range prefixes {
		for _, body := range []string{
			"target teams loop map(always, to: X, a[i:n]) reduction(max: Y) nowait",
			"TARGET Teams LOOP MAP(ALWAYS,TO:X,a[i:n]),REDUCTION(MAX:Y),NoWait",
			"target\tteams  loop map ( always to : X , a [ i : n ] )reduction (max :Y) , nowait \t",
			"target teams loop map(always, to: X, a[i:n]) reduction(max: Y) nowait // it's (almost) done",
			"target teams loop /* a */ map(always, to: X, a[i:n]) reduction(max: Y) nowait /* b */",
			"\\\n// target teams\\  \n" + prefix + "loop map(always, to: X, \\ // why\n//\ta[i:n]) reduction(max: Y) \\\n" + prefix + "nowait",
		} {
			lines := "\n// Prose above.\n" + prefix + body + "\n// Prose below.\nfor range 3 {}"
			expectSame(t, inFunction(strings.ReplaceAll(lines, "\n", "\n\t")), want)
		}
	}
}

func TestPastedSpaces(t *testing.T) {
	for _, prefix := range append(slices.Clone(prefixes), "//omp\uFF1A") {
		for _, space := range []string{"\u00a0", "\u202f", "\u3000", "\u200b", "\f"} {
			lines := strings.ReplaceAll(prefix+"target if(s == \"@\") \\ \n"+prefix+"nowait ", " ", space)
			r := mustParse(t, inFunction(strings.ReplaceAll(lines, "@", "\u00a0")))
			r.check(t)
			if len(r.directives) != 1 || r.directives[0].Find(NoWait) == nil || !strings.HasSuffix(r.directives[0].Find(If).Value.Source, "\"\u00a0\"") {
				t.Errorf("%+q gives %s", lines, r.report())
			}
		}
	}
}

func TestSpellingsAboveADeclaration(t *testing.T) {
	const want = "declare mapper variable=v type={T} | map type=tofrom v.A"
	for _, doc := range []string{"@", "// T is a type.\n@", "// T is a type.\n//\n@\n//\n// More.", "@\n// T is a type."} {
		file := func(directive string) string {
			return "package p\n\n" + strings.Replace(doc, "@", directive, 1) + "\ntype T struct{}\n"
		}
		for _, prefix := range prefixes {
			expectSame(t, file(prefix+"declare mapper(v T) map(v.A)"), want)
			expectSame(t, file(prefix+"declare mapper(v T) \\\n"+prefix+"map(v.A)"), want)
		}
		expectSame(t, file("// omp declare mapper(v T) \\\n//     map(v.A)"), want)
		expectSame(t, file("// omp declare \\\n// mapper(v T) \\\n//     map(v.A)"), want)
		expectSame(t, file("//#pragma omp declare mapper(v T) \\\n//     map(v.A)"), want)
	}
	// gofmt puts a bare // between these lines, and makes a heading of the last.
	expectSame(t, "package p\n\n// omp:declare mapper(v T) \\\n//omp:map(v.A)\ntype T struct{}\n", want)
	expectSame(t, "package p\n\n// X is one.\n//\n// OMP DECLARE TARGET\n//\n// More.\nvar X int\n", "declare target")
}

func TestContinuationTornByGofmt(t *testing.T) {
	for _, lines := range []string{
		"//omp:declare mapper(v T) \\\n// map(v.A)",
		"//omp:declare mapper(v T) \\\n//omp: map(v.A)",
		"//omp:declare mapper(v T) map(v.A) \\\n//   map(v.B)\n//omp:declare target",
		"// omp:declare mapper(v T) map(v.A) \\\n//omp:map(v.B)\n// T is a type.",
	} {
		src := "package p\n\n" + lines + "\ntype T struct{}\n"
		if r := mustParse(t, src); r.errors != nil {
			t.Errorf("before gofmt:\n%s", r.report())
		}
		r := mustParse(t, gofmt(t, src))
		if r.directives != nil || !slices.ContainsFunc(r.errors, func(e Error) bool { return strings.Contains(e.Message, "gofmt") }) {
			t.Errorf("%s\ngot %swant an error that blames gofmt", r.src, r.summary())
		}
	}
}

// Every word is tried after every beginning of a legal name.
func TestConstructNames(t *testing.T) {
	want := []string{
		"target", "target data", "target enter data", "target exit data", "target update",
		"distribute", "distribute simd", "distribute parallel for", "distribute parallel for simd", "for", "for simd",
		"atomic", "critical", "single", "masked", "parallel masked", "master", "parallel master", "scan", "barrier", "taskwait", "tile", "unroll", "declare target", "declare mapper", "declare reduction", "requires",
	}
	for _, name := range []string{
		"teams", "teams loop", "teams distribute", "teams distribute simd", "teams distribute parallel for",
		"teams distribute parallel for simd", "parallel", "parallel for", "parallel for simd", "parallel loop", "simd", "loop",
	} {
		want = append(want, name, "target "+name)
	}
	needs := map[string]string{
		"target data": " map(x)", "target enter data": " map(x)", "target exit data": " map(x)", "target update": " to(x)",
		"declare mapper": "(v T) map(v)", "declare reduction": "(f: T: g())", "requires": " unified_address", "scan": " inclusive(x)", "tile": " sizes(2)",
	}
	var got []string
	var try func(name string)
	try = func(name string) {
		for _, spelled := range []string{"//omp " + name, "//omp:" + strings.ReplaceAll(name, " ", "_")} {
			r := mustParse(t, inFunction(spelled+needs[name]))
			if len(r.directives) == 1 && r.directives[0].Constructs.String() == strings.Replace(name, "master", "masked", 1) {
				got = append(got, name)
			} else if len(r.errors) == 0 && name != "" && name != "atomic update" && spelled[5] == ':' {
				t.Errorf("%s gives no error but %q", spelled, r.summary())
			}
		}
		if name == "" || slices.ContainsFunc(want, func(w string) bool { return strings.HasPrefix(w+" ", name+" ") }) {
			for _, word := range constructWords {
				try(extend(name, word))
			}
		}
	}
	try("")
	want = slices.Sorted(slices.Values(slices.Repeat(want, 2)))
	if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestMayContainIgnoresOrdinaryText(t *testing.T) {
	for _, src := range []string{
		"", "/", "//", "/*", "// om", "// #", "//!", "// pragma once",
		"// compare the components", "// Compile it", "//ompgo", "// omp_out", "// OMP_NUM_TEAMS", "// see omp:target",
		"x := omp.F(a / omp)", "A int `omp:\"-\"`", "// omp:\"-\" is a tag", "//go:build ompgo", "//\nomp := 1",
		`import "github.com/omptarget-go/omptarget/target"`, "// https://openmp.org",
	} {
		if MayContain([]byte(src)) {
			t.Errorf("MayContain(%q) is true", src)
		}
	}
}

func TestSuggest(t *testing.T) {
	candidates := []string{"map", "max", "to", "x", "firstprivate", "Größe"}
	for word, want := range map[string]string{
		"mpa": "map", "MAX": "max", "mapp": "map", "ma": "map", "ot": "to", "fristprivat": "firstprivate", "gröse": "Größe",
		"pam": "", "y": "", "": "", "private": "", "mapping": "",
	} {
		if got, ok := Suggest(word, candidates); got != want || ok != (want != "") {
			t.Errorf("Suggest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
