// Package language tests what directives do. The tests are the packages in testdata,
// which only mean something under ompgo. To run a few of them:
//
//	go run ./cmd/ompgo test -run Atomic ./internal/integration/language/testdata/lang
package language

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// suites are the packages with tests. The go command skips testdata in a pattern.
var suites = []string{"./testdata/lang", "./testdata/names", "./testdata/unified"}

func TestSourcesArePlainGo(t *testing.T) {
	watchSources(t)
	if out, err := exec.Command("go", append([]string{"vet"}, suites...)...).CombinedOutput(); err != nil {
		t.Errorf("go vet: %v\n%s", err, out)
	}
}

func TestDirectives(t *testing.T) {
	watchSources(t)
	ompgo := filepath.Join(t.TempDir(), "ompgo.exe")
	if out, err := exec.Command("go", "build", "-o", ompgo, "../../../cmd/ompgo").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	args := []string{"test", "-offload-arch=none", "-json", "-count=1", "-timeout=5m"}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command(ompgo, append(args, suites...)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isSetting), "OMPGO_PLUGINS=generic")
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()

	passed, output := map[string]int{}, map[[2]string]string{}
	for line := range strings.Lines(stdout.String()) {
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
	if err != nil {
		t.Fatalf("ompgo test: %v\n%s", err, &stderr)
	}
	for _, suite := range suites {
		if passed[path.Base(suite)] == 0 {
			t.Errorf("no test of %s ran", suite)
		}
	}
	checkWarnings(t, stderr.String())
}

func isSetting(variable string) bool {
	return strings.HasPrefix(variable, "OMP") || strings.HasPrefix(variable, "LIBOMPTARGET_")
}

var warning = regexp.MustCompile(`(?m)^(.+):(\d+):\d+: warning: .*`)

// checkWarnings reports each warning about a line that does not say that it expects one.
func checkWarnings(t *testing.T, stderr string) {
	for _, w := range warning.FindAllStringSubmatch(stderr, -1) {
		text, err := os.ReadFile(w[1])
		if err != nil {
			t.Fatal(err)
		}
		line, _ := strconv.Atoi(w[2])
		if !strings.Contains(strings.Split(string(text), "\n")[line-1], "// warning") {
			t.Errorf("a warning about correct code: %s", w[0])
		}
	}
}

// watchSources lists the module's directories, so that the go command's test cache
// notices a change in files that only child processes read.
func watchSources(t *testing.T) {
	err := filepath.WalkDir("../../..", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
