package kernels

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var (
	// expectation matches a comment in refused.go that gives the start of an expected reason. The error must
	// be at the comment's line, unless the comment names another position, as in "refused at deep.go:7".
	expectation = regexp.MustCompile(`// refused(?: at (\S+))?: (.*)`)
	// refusal matches an error of ompgo, and captures its position and its reason.
	refusal = regexp.MustCompile(`(?m)^(\S+:\d+):\d+: the kernel at refused.go:\d+ cannot be compiled for [^:]+: (.*)`)
)

// TestRefusalsHaveTheirPositionAndChain checks that each refusal names the line at fault, and the chain of
// calls from the kernel to that line.
func TestRefusalsHaveTheirPositionAndChain(t *testing.T) {
	prepare(t)
	source := harness.ReadFile(t, "testdata/refused/refused.go")
	for _, arch := range []string{"x86-64", "gfx942"} {
		r := build(t, harness.Ompgo(t), "", t.TempDir(), []string{arch}, "build", "./testdata/refused")
		if r.Status == 0 {
			t.Errorf("%s: the build succeeds", arch)
		}
		var got []string
		for _, match := range refusal.FindAllStringSubmatch(r.Stderr, -1) {
			got = append(got, filepath.Base(match[1])+": "+match[2])
		}
		for i, line := range strings.Split(source, "\n") {
			match := expectation.FindStringSubmatch(line)
			if match == nil {
				continue
			}
			want := cmp.Or(match[1], fmt.Sprint("refused.go:", i+1)) + ": " + match[2]
			if found := slices.IndexFunc(got, func(text string) bool { return strings.HasPrefix(text, want) }); found < 0 {
				t.Errorf("%s: no error starts with %s", arch, want)
			} else {
				got = slices.Delete(got, found, found+1)
			}
		}
		if t.Failed() || len(got) > 0 {
			t.Fatalf("%s: unexpected are %q, in:\n%s", arch, got, r.Stderr)
		}
	}
}
