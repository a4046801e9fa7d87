package kernels

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

// A refusedKernel is a kernel of the language tests that lacks a compiled form.
type refusedKernel struct {
	Test        string // the function that contains its directive
	Native, GPU string // why it lacks each form, without source positions, or "" if it has the form
}

func refusedEverywhere(test, reason string) refusedKernel { return refusedKernel{test, reason, reason} }

// languageSuites lists the packages in ../language/testdata that have tests, each with all its
// kernels that the compiler must refuse. Every other kernel must compile, as native code and for the GPU.
var languageSuites = map[string][]refusedKernel{
	"names":   nil,
	"unified": nil,
	"lang": {
		refusedEverywhere("TestCalleeStoresReferencesInVariables", "it calls lang.lazyAt, which calls sync.(*Once).Do, which only runs on the host"),
		refusedEverywhere("TestAliasThatACalleeCannotFollowFails", "it calls lang.firstOfRow, which uses a map"),
		refusedEverywhere("TestAliasThatACalleeCannotFollowFails", "it calls lang.firstOfRow, which uses a map"),
		refusedEverywhere("TestAliasThatACalleeCannotFollowFails", "it calls lang.firstOfRow, which uses a map"),
		refusedEverywhere("TestIndirectWritesAreCopiedBack", "it uses a map"),
		refusedEverywhere("TestIndirectWritesAreCopiedBack", "it uses a channel"),
	},
}

// spinningTests have a thread that spins until another thread has done something. They would
// hang on a stand-in, which runs one thread at a time.
var spinningTests = []string{"TestAtomicReadAndWrite", "TestReaderThatEndsLastCopiesBackForAWriter", "TestReadersOfOverlappingParts"}

// cannotGiveUp matches the one launch that chooses its Go form. Its kernel allocates and recurses, and uses resident data.
var cannotGiveUp = regexp.MustCompile(`Launching kernel lang\.TestCalleesSeeTheDevicesCopy_l\d+ `)

func TestLanguage(t *testing.T) {
	prepare(t)
	for suite, want := range languageSuites {
		t.Run(suite, func(t *testing.T) {
			if suite != "unified" {
				harness.SkipIfShort(t)
			}
			t.Parallel()
			testLanguageSuite(t, suite, want)
		})
	}
}

func testLanguageSuite(t *testing.T, suite string, want []refusedKernel) {
	dir, kept := filepath.Join("../language/testdata", suite), t.TempDir()
	program := filepath.Join(kept, "tests")
	machine := standin.CUDA{GPUs: 4, Arch: 90, PageableAccess: suite == "unified"}
	// With -offload-arch a refusal would fail the build. So ompgo finds the CPU and the stand-in's
	// GPU by itself, and then leaves a refused kernel as Go code.
	harness.MustRun(t, dir, append(standin.Env(t, machine), compilerEnv...),
		harness.Ompgo(t), "test", "-c", "-o", program, "-offload-keep="+kept, "-ldflags=-w")

	got, goLaunches := readRefusals(t, program)
	inOrder := cmpopts.SortSlices(func(a, b refusedKernel) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
	if diff := cmp.Diff(want, got, inOrder); diff != "" {
		t.Fatalf("the refusals differ from languageSuites (-want +got):\n%s", diff)
	}

	t.Run("native", func(t *testing.T) {
		withAndWithoutTrace(t, "native", runningOn(t, "native", kept), func(t *testing.T, env []string) string {
			trace := mustPass(t, dir, env, program, "-compiled").Stderr
			for _, launch := range append(goLaunches, cannotGiveUp) {
				trace = launch.ReplaceAllString(trace, "")
			}
			return trace
		})
	})

	t.Run("sm_90", func(t *testing.T) {
		machine.Kernels = standin.KeptKernels(t, kept)
		env := append(standin.Env(t, machine), "OMPGO_PLUGINS=cuda", "OMP_DEFAULT_DEVICE=0")
		reasons := map[string][]string{} // by test
		for _, k := range want {
			if k.GPU != "" {
				reasons[k.Test] = append(reasons[k.Test], k.GPU)
			}
		}
		skipped := slices.AppendSeq(slices.Clone(spinningTests), maps.Keys(reasons))
		withAndWithoutTrace(t, "sm_90", env, func(t *testing.T, env []string) string {
			return mustPass(t, dir, env, program, "-compiled", "-test.skip=^("+strings.Join(skipped, "|")+")$").Stderr
		})
		// A GPU cannot fall back on Go code. The failed launch ends the process, so each test gets its own.
		for test, reasons := range reasons {
			r := harness.Run(t, dir, env, program, "-compiled", harness.TimeoutFlag(t), "-test.run=^"+test+"$")
			output := withoutPositions(r.Stdout + r.Stderr)
			isGiven := func(reason string) bool { return strings.Contains(output, "a GPU cannot run it: "+reason) }
			if r.Status == 0 || !slices.ContainsFunc(reasons, isGiven) {
				t.Errorf("%s does not fail for one of the reasons %q: %v", test, reasons, r)
			}
		}
	})
}

// readRefusals returns the refused kernels among those that a program embeds. For each that has no
// native form, it also returns the pattern of its launches in the trace.
func readRefusals(t *testing.T, program string) (refused []refusedKernel, goLaunches []*regexp.Regexp) {
	for _, pack := range harness.Packs(t, program) {
		for _, k := range pack.Kernels {
			if k.Native.Symbol != "" && k.GPU.Symbol != "" || k.HostLoop {
				continue
			}
			function := enclosingFunction(t, k)
			refused = append(refused, refusedKernel{function, withoutPositions(k.Native.Refusal), withoutPositions(k.GPU.Refusal)})
			if k.Native.Symbol == "" {
				goLaunches = append(goLaunches, regexp.MustCompile(fmt.Sprintf(`Launching kernel \S+\.%s_l%d `, function, k.Line)))
			}
		}
	}
	return refused, goLaunches
}

// reasonPosition matches the positions in a reason such as "a.go:3:9: it calls f (a.go:3), which uses a map".
var reasonPosition = regexp.MustCompile(`\S+\.go:[\d:]+ | \(\S+\.go:\d+\)`)

func withoutPositions(text string) string { return reasonPosition.ReplaceAllString(text, "") }

// enclosingFunction returns the name of the function that contains a kernel's directive, or else the directive's position.
func enclosingFunction(t *testing.T, k abi.Kernel) string {
	dir := strings.TrimSuffix(strings.TrimPrefix(k.Package, harness.Module), "_test")
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, filepath.Join(harness.Root(t), dir, k.File), nil, parser.SkipObjectResolution)
	harness.Must(t, err)
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && fset.Position(f.Pos()).Line <= k.Line && k.Line <= fset.Position(f.End()).Line {
			return f.Name.Name
		}
	}
	return fmt.Sprintf("%s:%d", k.File, k.Line)
}
