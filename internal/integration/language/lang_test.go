// Package language tests what directives do. The tests are the packages in testdata,
// whose directives take effect only when ompgo builds them. To run a few of them:
//
//	go run ./cmd/ompgo test -run Atomic ./internal/integration/language/testdata/lang
package language

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// suites lists the packages with tests one by one, because a pattern such as ./... skips testdata.
var suites = []string{"./testdata/dynamic", "./testdata/funcs", "./testdata/host", "./testdata/lang", "./testdata/names", "./testdata/reflection", "./testdata/unified"}

// TestSourcesArePlainGo checks that the suites pass go vet without ompgo, when directives are only comments.
func TestSourcesArePlainGo(t *testing.T) {
	harness.SkipIfRace(t)
	harness.DependOnFiles(t, "testdata")
	harness.DependOnPackages(t, harness.Module+"/target/...")
	harness.MustRun(t, "", nil, "go", append([]string{"vet"}, suites...)...)
}

// TestDirectives runs the suites with the Go form of each kernel. Package
// internal/integration/kernels runs them with compiled kernels.
func TestDirectives(t *testing.T) {
	harness.DependOnFiles(t, "testdata")
	args := []string{"test", "-offload-arch=none", "-json", "-count=1", "-ldflags=-w", harness.TimeoutFlag(t)}
	args = append(args, harness.OwnBuildFlags()...)
	if harness.Race {
		args = append(args, "-vet=off") // The run without the race detector vets the same translation.
	}
	r := harness.Run(t, "", []string{"OMPGO_PLUGINS=generic"}, harness.Ompgo(t), append(args, suites...)...)

	passed := map[string]int{}       // the number of tests that have passed in each suite
	output := map[[2]string]string{} // what each test has printed, by package and test; deleted when the test passes
	for line := range strings.Lines(r.Stdout) {
		var e struct{ Action, Package, Test, Output string }
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		key := [2]string{e.Package, e.Test}
		output[key] += e.Output
		if e.Action == "pass" || e.Action == "skip" && e.Test == "" {
			delete(output, key)
		}
		if e.Action == "pass" && e.Test != "" {
			passed[path.Base(e.Package)]++
		}
	}
	for _, text := range output {
		t.Error(text)
	}
	if r.Status != 0 {
		t.Fatalf("ompgo test: exit status %d\n%s", r.Status, r.Stderr)
	}
	for _, suite := range suites {
		if passed[path.Base(suite)] == 0 {
			t.Errorf("no test of %s ran", suite)
		}
	}
	checkWarnings(t, r.Stderr)
}

// TestNotes checks that a build prints one note for each kernel that can only run as Go code. The line
// of such a directive ends in "// note: " and the start of the reason.
func TestNotes(t *testing.T) {
	harness.SkipIfRace(t)
	harness.DependOnFiles(t, "testdata/host")
	// A translation that comes from the cache has no notes, and -offload-keep makes a new one.
	stderr := harness.MustRun(t, "", nil, harness.Ompgo(t), "test", "-offload-arch=none", "-offload-keep="+t.TempDir(), "-n", "./testdata/host").Stderr
	wanted := 0
	for i, line := range strings.Split(harness.ReadFile(t, "testdata/host/host_test.go"), "\n") {
		if _, reason, ok := strings.Cut(line, " // note: "); ok && strings.Contains(line, "//omp:") {
			wanted++
			if !regexp.MustCompile(fmt.Sprintf(`host_test.go:%d:\d+: note: this kernel stays Go code: %s`, i+1, regexp.QuoteMeta(reason))).MatchString(stderr) {
				t.Errorf("line %d has no note with the reason %q", i+1, reason)
			}
		}
	}
	if notes := regexp.MustCompile(`(?m)^.*: note: .*`).FindAllString(stderr, -1); len(notes) != wanted {
		t.Errorf("got %d notes, want %d:\n%s", len(notes), wanted, strings.Join(notes, "\n"))
	}
}

var warning = regexp.MustCompile(`(?m)^(.+):(\d+):\d+: warning: .*`)

// checkWarnings fails the test for each unexpected warning of ompgo. A source line that should cause a
// warning has the comment "// warning".
func checkWarnings(t *testing.T, stderr string) {
	for _, w := range warning.FindAllStringSubmatch(stderr, -1) {
		line, _ := strconv.Atoi(w[2])
		if !strings.Contains(strings.Split(harness.ReadFile(t, w[1]), "\n")[line-1], "// warning") {
			t.Errorf("a warning about correct code: %s", w[0])
		}
	}
}
