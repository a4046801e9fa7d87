package tools

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var (
	duration = regexp.MustCompile(`[\d.]+[nµm]?s\b`)
	blanks   = regexp.MustCompile(` +`)
)

// timeless returns the lines of an output without what depends on the machine: the times, and so
// the order of the waste.
func timeless(text string) []string {
	text = blanks.ReplaceAllString(duration.ReplaceAllString(text, "T"), " ")
	return slices.Sorted(strings.Lines(text))
}

func TestManualShowsRealOutput(t *testing.T) {
	harness.SkipIfRace(t)
	steps := regexp.MustCompile("(?s)```\n\\$ ompgo run ([^\n]*) \\.\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	versions := []string{"wrong", "slow", "fast"}
	if len(steps) != len(versions) {
		t.Fatalf("the manual has %d runs, want %d", len(steps), len(versions))
	}
	for i, version := range versions {
		dir := "./testdata/tour/" + version
		r := runOmpgo(t, nil, slices.Concat([]string{"run"}, strings.Fields(steps[i][1]), []string{dir})...)
		if !slices.Equal(timeless(r.Stdout+r.Stderr), timeless(steps[i][2])) {
			t.Errorf("the manual's output of the %s program should be\n%s%s", version, r.Stdout, r.Stderr)
		}
		source, err := os.ReadFile(dir + "/main.go")
		harness.Must(t, err)
		if i == 0 && !strings.Contains(manual(t), string(source)) {
			t.Errorf("the manual does not show %s", dir)
		}
		for _, directive := range regexp.MustCompile(`//omp:.*`).FindAllString(string(source), -1) {
			if !strings.Contains(manual(t), directive) {
				t.Errorf("the manual does not show %s", directive)
			}
		}
	}
}
