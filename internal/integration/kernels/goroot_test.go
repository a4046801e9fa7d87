package kernels

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/ast"
	gobuild "go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var (
	goTests   = flag.Int("gotests", 6, "how many of the tests in $GOROOT/test to try, chosen by -seed; -1 means all")
	goTestsBy = flag.String("gonames", "", "the tests in $GOROOT/test to try instead, separated by spaces, such as fixedbugs/bug369.go")
)

// An outcome is what becomes of one of Go's tests inside a target region, if it is not wrong.
type outcome string

const (
	passedNatively outcome = "passed as native code"
	passedAsGo     outcome = "passed as Go code"
	leftOpen       outcome = "differ where the language allows it"
	failsWithGo    outcome = "fail with plain Go too"
)

// TestGoDistribution runs the self-checking programs that come with Go, each with the body of main in a target region.
func TestGoDistribution(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	root := filepath.Join(strings.TrimSpace(harness.MustRun(t, "", nil, "go", "env", "GOROOT").Stdout), "test")
	names := runTestsUnder(t, root)
	if *goTestsBy != "" {
		names = strings.Fields(*goTestsBy)
	} else if *goTests >= 0 {
		rand.New(rand.NewPCG(*firstSeed, 0)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		names = names[:min(*goTests, len(names))]
	}
	open := readOpenBehaviour(t)
	var mu sync.Mutex
	counts := map[outcome]int{}
	t.Cleanup(func() { t.Logf("of %d tests: %v", len(names), counts) })
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(root, name)
			result, err := tryInRegion(t, root, path)
			switch {
			case err == nil:
			case open[name] != "":
				result = leftOpen
			case tryWithGo(t, root, path) != nil: // It needs something that Go's own runner provides.
				result = failsWithGo
			default:
				t.Fatal(err)
			}
			t.Log(result)
			mu.Lock()
			defer mu.Unlock()
			counts[result]++
		})
	}
}

// runTestsUnder returns the tests that are one file, for this machine, and are run without flags.
func runTestsUnder(t *testing.T, root string) (names []string) {
	if _, err := os.Stat(root); err != nil {
		t.Skipf("this installation of Go lacks its tests: %v", err) // A toolchain that the go command has downloaded does.
	}
	harness.Must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".dir" { // It is a part of a test with several files.
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || filepath.Ext(name) != ".go" {
			return err
		}
		path := filepath.Join(root, name)
		text := harness.ReadFile(t, path)
		matches, _ := gobuild.Default.MatchFile(filepath.Split(path))
		if matches && strings.HasPrefix(text, "// run\n") && !strings.Contains(text, `import "C"`) {
			names = append(names, name)
		}
		return nil
	}))
	if len(names) == 0 {
		t.Fatalf("%s has no tests", root)
	}
	return names
}

// readOpenBehaviour returns, by name, the reason why each listed test may fail.
func readOpenBehaviour(t *testing.T) map[string]string {
	reasons := map[string]string{}
	for line := range strings.Lines(harness.ReadFile(t, "testdata/goroot.txt")) {
		if name, reason, _ := strings.Cut(line, " "); name != "#" {
			reasons[name] = strings.TrimSpace(reason)
		}
	}
	return reasons
}

// tryInRegion builds the test at path, and runs it in the directory root. It returns an error for a wrong result.
func tryInRegion(t *testing.T, root, path string) (outcome, error) {
	dir := t.TempDir()
	harness.WriteModule(t, dir, "gotest")
	harness.WriteFile(t, filepath.Join(dir, "main.go"), wrapMain(t, path))
	// Without a named arch, a kernel that does not compile stays Go code.
	built := harness.Run(t, dir, append(compilerEnv, "OMPGO_PLUGINS=generic"), harness.Ompgo(t), "build", "-ldflags=-w", "-o", "program")
	if built.Status != 0 {
		t.Fatal(built)
	}
	program := filepath.Join(dir, "program")
	if err := runGoTest(t, root, path, program); err != nil {
		return "", err
	}
	if !slices.ContainsFunc(harness.Packs(t, program), func(p abi.Pack) bool { return len(p.Images) > 0 }) {
		return passedAsGo, nil
	}
	// A launch may still choose the Go form, or turn to it when native code gives up.
	trace := harness.Run(t, root, []string{harness.TraceLaunches}, program).Stderr
	if n := strings.Count(trace, " runs its code for "); n == 0 || n != strings.Count(trace, " info: Launching kernel ") {
		return passedAsGo, nil
	}
	return passedNatively, nil
}

// tryWithGo builds the test at path as it is, with the go command, and runs it in the directory root.
func tryWithGo(t *testing.T, root, path string) error {
	program := filepath.Join(t.TempDir(), "program")
	harness.MustRun(t, root, nil, "go", "build", "-o", program, path)
	return runGoTest(t, root, path, program)
}

// runGoTest runs a program that has been built from the test at path. It returns an error for a wrong result.
func runGoTest(t *testing.T, root, path, program string) error {
	want, err := os.ReadFile(strings.TrimSuffix(path, ".go") + ".out")
	if !errors.Is(err, fs.ErrNotExist) {
		harness.Must(t, err)
	}
	// A miscompiled loop may never end.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var got strings.Builder
	cmd := harness.Command(root, nil, program)
	cmd.Stdout, cmd.Stderr = &got, &got
	harness.Must(t, cmd.Start())
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil || got.String() != string(want) {
		return fmt.Errorf("%v\n%.2000s\nwant:\n%.500s", err, &got, want)
	}
	return nil
}

// wrapMain returns the text of a program with the body of main in a target region. The lines keep their numbers.
func wrapMain(t *testing.T, path string) string {
	fset, text := token.NewFileSet(), harness.ReadFile(t, path)
	file, err := parser.ParseFile(fset, path, text, parser.SkipObjectResolution)
	harness.Must(t, err)
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == "main" && fn.Recv == nil {
			begin, end := fset.Position(fn.Body.Pos()), fset.Position(fn.Body.End())
			// In a function literal the body may still return and defer.
			return fmt.Sprintf("//line %s:1\n%s{\n//omp:target\n//line %s:%d\nfunc() %s() }%s",
				path, text[:begin.Offset], begin.Filename, begin.Line, text[begin.Offset:end.Offset], text[end.Offset:])
		}
	}
	t.Fatalf("%s has no main function", path)
	return ""
}
