package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// A testCase is a function in testdata/cases, with what its comments say.
type testCase struct {
	name            string
	wants           []string // the text of each "want" comment, after the number of its line
	mapping, access int      // the lines with a "mapping" and an "access" comment, or 0
}

var (
	caseStart = regexp.MustCompile(`^func (\w+)\(\) \{`)
	remark    = regexp.MustCompile(` // (want|mapping|access) ?(.*)`)
)

func readCases(t *testing.T, file string) (cases []*testCase) {
	for i, text := range strings.Split(harness.ReadFile(t, filepath.Join("testdata", "cases", file)), "\n") {
		if m := caseStart.FindStringSubmatch(text); m != nil && m[1] != "init" {
			cases = append(cases, &testCase{name: m[1]})
		}
		switch m := remark.FindStringSubmatch(text); {
		case m == nil:
		case m[1] == "mapping":
			cases[len(cases)-1].mapping = i + 1
		case m[1] == "access":
			cases[len(cases)-1].access = i + 1
		default:
			for want := range strings.SplitSeq(m[2], "; ") {
				cases[len(cases)-1].wants = append(cases[len(cases)-1].wants, fmt.Sprint(i+1, " ", want))
			}
		}
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", file)
	}
	return cases
}

func buildCases(t *testing.T) string {
	return build(t, "./testdata/cases", append(harness.OwnBuildFlags(), "-check", "-profile")...)
}

func TestFindings(t *testing.T) {
	program, kinds := buildCases(t), map[string]bool{}
	for _, c := range slices.Concat(readCases(t, "check.go"), readCases(t, "right.go"), readCases(t, "syntax.go")) {
		t.Run(c.name, func(t *testing.T) {
			r, got := runReporting(t, nil, program, c.name)
			if len(got.Check.Findings) != len(c.wants) {
				t.Fatalf("want %q, got\n%s", c.wants, r.Stderr)
			}
			status := 0
			for i, f := range got.Check.Findings {
				kinds[f.Kind] = true
				said := fmt.Sprintf("%d %s %s %s%s %d", f.Construct.Line, f.Severity, f.Kind, f.Variable, f.Elements, f.Count)
				mend, ok := strings.CutPrefix(c.wants[i], said)
				if !ok || f.Mend == "" || !strings.Contains(f.Mend, strings.TrimSpace(mend)) {
					t.Errorf("want %q, got %q with the mend %q", c.wants[i], said, f.Mend)
				}
				if c.mapping != 0 && f.Mapping.Line != c.mapping || c.access != 0 && f.Access.Line != c.access {
					t.Errorf("want it mapped at line %d and used at %d, got %v and %v", c.mapping, c.access, f.Mapping, f.Access)
				}
				if !strings.Contains(r.Stderr, fmt.Sprintf("check.go:%d: %s: ", f.Construct.Line, f.Severity)) || strings.Count(r.Stderr, f.Mend) != 1 {
					t.Errorf("the text does not have it once:\n%s", r.Stderr)
				}
				if f.Severity == "error" {
					status = 66
				}
			}
			if r.Status != status {
				t.Errorf("the status is %d, want %d\n%s", r.Status, status, r.Stderr)
			}
		})
	}
	checkDocumented(t, kinds, 13)
}

func TestWaste(t *testing.T) {
	program, kinds := buildCases(t), map[string]bool{}
	for _, c := range readCases(t, "waste.go") {
		t.Run(c.name, func(t *testing.T) {
			r, got := runReporting(t, nil, program, c.name)
			var rows []string
			for i, w := range got.Profile.Waste {
				kinds[w.Kind] = true
				rows = append(rows, fmt.Sprint(w.Construct.Line, " ", w.Kind, " ", w.Variable, " ", w.Count))
				if w.Bytes != 8000*w.Count || w.Mend == "" || !strings.Contains(r.Stderr, w.Mend) {
					t.Errorf("%+v lacks its bytes or its mend\n%s", w, r.Stderr)
				}
				if i > 0 && w.Nanoseconds > got.Profile.Waste[i-1].Nanoseconds {
					t.Errorf("the rows are not ranked by time:\n%s", r.Stderr)
				}
			}
			slices.Sort(rows)
			if diff := cmp.Diff(c.wants, rows); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
	checkDocumented(t, kinds, 5)
}

// checkDocumented checks that the cases have shown every kind, and that the manual lists each kind.
func checkDocumented(t *testing.T, kinds map[string]bool, want int) {
	if len(kinds) != want {
		t.Errorf("the cases show %d kinds, want %d: %v", len(kinds), want, kinds)
	}
	for kind := range kinds {
		if !strings.Contains(manual(t), "| `"+kind+"` |") {
			t.Errorf("the manual does not list %s", kind)
		}
	}
}

func TestDirectivesAddUp(t *testing.T) {
	_, got := runReporting(t, nil, buildCases(t), "duplicateUpdates")
	var rows []string
	for _, d := range got.Profile.Directives {
		rows = append(rows, fmt.Sprint(d.Directive, " ", d.Count, " ", d.BytesToDevice, " ", d.BytesFromDevice))
		if d.Nanoseconds < d.KernelNanoseconds+d.CopyNanoseconds {
			t.Errorf("the parts take longer than the whole: %+v", d)
		}
	}
	if diff := cmp.Diff([]string{"target data 1 8000 0", "target update 4 32000 0", "target 4 32 32"}, rows); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestProfileShowsDataInPlace(t *testing.T) {
	program := build(t, "./testdata/cases", append(harness.OwnBuildFlags(), "-profile")...)
	for inPlace, want := range map[bool]string{true: "32000 in place, 0 copied, 0 wasted", false: "0 in place, 64000 copied, 2 wasted"} {
		r, got := runReporting(t, []string{fmt.Sprint("OMPGO_GENERIC_IN_PLACE=", inPlace), "OMPGO_PLUGINS=generic"}, program, "roundTrips")
		if len(got.Profile.Directives) != 1 {
			t.Fatalf("want one directive, got\n%s", r.Stderr)
		}
		d := got.Profile.Directives[0]
		sums := fmt.Sprintf("%d in place, %d copied, %d wasted", d.BytesInPlace, d.BytesToDevice+d.BytesFromDevice, len(got.Profile.Waste))
		if sums != want || strings.Contains(r.Stderr, "OMPGO_GENERIC_IN_PLACE=false") != inPlace {
			t.Errorf("got %s, want %s, and the setting named only for data in place\n%s", sums, want, r.Stderr)
		}
	}
}

func TestEveryEndReports(t *testing.T) {
	for end, want := range map[string]struct {
		status int
		text   string
	}{"exit": {66, ""}, "exit3": {3, ""}, "fatal": {1, "the fatal end\n"}, "panic": {2, "panic: the end\n"}} {
		r, got := runReporting(t, []string{"END=" + end}, buildCases(t), "secondMap")
		if r.Status != want.status || got.Check.Errors != 1 || !strings.Contains(r.Stderr, want.text) {
			t.Errorf("%s: status %d and %d errors, want %d and 1\n%s", end, r.Status, got.Check.Errors, want.status, r.Stderr)
		}
	}
}

func TestTestsAreChecked(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	r := runOmpgo(t, nil, "test", "-check", "-cover", "./testdata/tested", "./testdata/ownmain")
	for _, want := range []string{"PASS\ncoverage: 83.3%", "tested_test.go:10: error: the kernel reads x[0]",
		"torn down\nownmain.go:9: error: the kernel reads x[0]"} {
		if r.Status != 1 || !strings.Contains(r.Stdout, want) || strings.Count(r.Stdout, "\nFAIL\t") != 2 {
			t.Errorf("status %d, want two packages that fail, and %q in\n%s%s", r.Status, want, r.Stdout, r.Stderr)
		}
	}
}

func TestMainInACgoFileReports(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	harness.RequireCgo(t)
	program := build(t, "./testdata/cgo", "-check")
	for _, args := range [][]string{nil, {"exit"}} {
		if r, got := runReporting(t, nil, program, args...); r.Status != 66 || got.Check.Errors != 1 {
			t.Errorf("%v: status %d\n%s", args, r.Status, r.Stderr)
		}
	}
}

func TestMemoryStaysBounded(t *testing.T) {
	harness.SkipIfRace(t)
	harness.SkipIfShort(t)
	r, got := runReporting(t, []string{"LIBOMPTARGET_PROFILE=" + os.DevNull}, buildCases(t), "longRun")
	var early, late int
	if _, err := fmt.Sscan(r.Stdout, &early, &late); err != nil || len(got.Check.Findings) != 1 {
		t.Fatalf("%v\n%s%s", err, r.Stdout, r.Stderr)
	}
	if late > early+256<<10 {
		t.Errorf("the heap has grown from %d to %d bytes in 65,536 mappings", early, late)
	}
}

func TestCheckNeedsGoKernels(t *testing.T) {
	r := runOmpgo(t, nil, "build", "-check", "-offload-arch=sm_90", "./testdata/cases")
	if r.Status != 2 || !strings.Contains(r.Stderr, "-check needs kernels that are Go code") {
		t.Errorf("status %d\n%s", r.Status, r.Stderr)
	}
}

func manual(t *testing.T) string { return harness.ReadFile(t, "../../../docs/check.md") }
