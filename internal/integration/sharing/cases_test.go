package sharing

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

var rounds = flag.Int("rounds", 5, "how often TestCases repeats each case")

// refusedOnCopies lists the cases that fail on a device which works on a copy, each with the
// variable that the error must name. All others must give Go's result there.
var refusedOnCopies = map[string]string{
	"TestStoreOfNil":                             "pointers",
	"TestStoreOfPointers":                        "nodes",
	"TestStoreOfStrings":                         "words",
	"TestStoreOfNewSlices":                       "rows",
	"TestStoreOfInterfaces":                      "values",
	"TestStoreOfMaps":                            "sets",
	"TestStoreOfAStructClearsItsInterfaceAndMap": "results",
	"TestStoreThroughATypeParameter":             "agents",
	"TestStoreOfAScalarsAddress":                 "numbers?|names?",
	"TestStoreOfClosures":                        "funcs",
	"TestStoreInAScalarBehindHostOnlyData":       "set",
	"TestErrorReachesTheData":                    "errWithData",
	"TestCalleeTestsAPackageMap":                 "settings",
}

// refusedOnGPUs is the same for a GPU, which also cannot run a kernel that may block.
var refusedOnGPUs = func() map[string]string {
	refused := maps.Clone(refusedOnCopies)
	refused["TestKernelWaitsForTheHost"] = "ready"
	refused["TestKernelWaitsWithGoto"] = "ready"
	refused["TestLibraryClosureReachesTheData"] = "GPU cannot run"
	delete(refused, "TestErrorReachesTheData") // Its copy has the errors that compiled code looks into.
	refused["TestCalleeLocksAPackageMutex"] = "GPU cannot run"
	refused["TestCalleeSendsOnAPackageChannel"] = "GPU cannot run"
	refused["TestCalleeFollowsAnAtomicPointer"] = "GPU cannot run"
	refused["TestKernelWaitsAndThenReadsVariables"] = "GPU cannot run"
	return refused
}()

func TestCases(t *testing.T) {
	const dir = "testdata/cases"
	harness.DependOnFiles(t, dir)
	onCPU := func(t *testing.T, program string) {
		t.Run("in place", func(t *testing.T) {
			runCases(t, inPlace, program, nil)
			t.Run("cost", func(t *testing.T) { checkInPlace(t, program) })
		})
		t.Run("on copies", func(t *testing.T) {
			runCases(t, onCopies, program, refusedOnCopies)
			t.Run("cost", func(t *testing.T) { checkCopies(t, onCopies, program) })
		})
	}
	t.Parallel()
	t.Run("Go", func(t *testing.T) {
		t.Parallel()
		onCPU(t, buildTests(t, dir, nil, "-offload-arch=none"))
	})
	t.Run("compiled", func(t *testing.T) {
		requireCompiler(t)
		t.Parallel()
		// With -offload-arch, a kernel that only Go can run would fail the build. So ompgo finds the
		// CPU and the stand-ins' GPUs by itself.
		program := buildTests(t, dir, standin.Env(t, standin.ForArch("sm_90", "", 0), standin.ForArch("gfx942", "", 0)))
		onCPU(t, program)
		t.Run("is native", func(t *testing.T) {
			r := mustPass(t, append(slices.Clip(inPlace), harness.TraceLaunches), program, "-test.skip=Store|Append|Waits|Equals|Reaches|Callee(Locks|Sends|Follows)")
			arch := regexp.MustCompile(`runs its code for (x86-64\S*)`).FindStringSubmatch(r.Stderr)
			if arch == nil {
				t.Fatal("no launch has run native code")
			}
			harness.CheckLaunches(t, r.Stderr, arch[1])
		})
		for _, arch := range []string{"sm_90", "gfx942"} {
			t.Run(arch, func(t *testing.T) {
				env := onStandin(t, arch, program)
				runCases(t, env, program, refusedOnGPUs)
				t.Run("cost", func(t *testing.T) { checkCopies(t, env, program) })
			})
		}
	})
}

var skipped = regexp.MustCompile(`refused: (.*)\n--- SKIP: (\w+)`)

// runCases runs all cases, and checks that exactly those in refused fail, with the words given there.
func runCases(t *testing.T, env []string, program string, refused map[string]string) {
	t.Helper()
	r := mustPass(t, env, program, fmt.Sprint("-rounds=", *rounds))
	missing := maps.Clone(refused)
	for _, match := range skipped.FindAllStringSubmatch(r.Stdout, -1) {
		message, name := match[1], match[2]
		t.Logf("%s: %s", name, message)
		if words, ok := refused[name]; !ok {
			t.Errorf("%s is refused: %s", name, message)
		} else if !regexp.MustCompile(`\b` + words + `\b`).MatchString(message) {
			t.Errorf("the error of %s lacks %q: %s", name, words, message)
		}
		delete(missing, name)
	}
	for name := range missing {
		t.Errorf("%s is listed as refused, but has run", name)
	}
}

// runAlone runs one case at its full size, in a process of its own.
func runAlone(t *testing.T, env []string, program, name string) harness.Result {
	t.Helper()
	if harness.Race || runtime.GOOS != "linux" {
		t.Skip("peak memory is known only on Linux, and without the race detector")
	}
	return mustPass(t, env, program, "-large", "-test.run=^"+name+"$")
}

// checkInPlace checks that a launch in place copies and allocates nothing, and that the trace says so.
func checkInPlace(t *testing.T, program string) {
	for name, want := range map[string][]string{
		"TestTileOfALargeImage":           {"m.Pix"},
		"TestUpdateOfALargeSlice":         {"x"},
		"TestScanOfRecordsBehindPointers": {"documents", "query", "scores"},
	} {
		runAlone(t, inPlace, program, name)
		file := filepath.Join(t.TempDir(), "trace.json")
		if r := runAlone(t, append(slices.Clip(inPlace), "LIBOMPTARGET_PROFILE="+file, traceCopies), program, name); copyLine.MatchString(r.Stderr) {
			t.Errorf("%s makes copies:\n%s", name, r.Stderr)
		}
		var trace []struct {
			Name, Cat string
			Args      struct{ Variable string }
		}
		harness.Must(t, json.Unmarshal([]byte(harness.ReadFile(t, file)), &trace))
		var got []string
		for _, e := range trace {
			if e.Name == "in place" {
				got = append(got, e.Args.Variable)
			} else if e.Cat == "memory" {
				t.Errorf("the trace of %s has the event %q for %s", name, e.Name, e.Args.Variable)
			}
		}
		if slices.ContainsFunc(want, func(variable string) bool { return !slices.Contains(got, variable) }) {
			t.Errorf("%s uses %q in place, want %q", name, got, want)
		}
	}
}

const traceCopies = "LIBOMPTARGET_INFO=32"

var copyLine = regexp.MustCompile(`Copying data from (host|device) to .*Size=(\d+)`)

// checkCopies checks that a device receives only a kernel's footprint, and that a deep copy is compact.
func checkCopies(t *testing.T, env []string, program string) {
	const tile, header = 64 * 64, 128 // The image's own struct travels too.
	r := runAlone(t, append(slices.Clip(env), traceCopies), program, "TestTileOfALargeImage")
	moved := map[string]int{}
	for _, match := range copyLine.FindAllStringSubmatch(r.Stderr, -1) {
		size, err := strconv.Atoi(match[2])
		harness.Must(t, err)
		moved[match[1]] += size
	}
	if moved["host"] < tile || moved["host"] > tile+header || moved["device"] != tile {
		t.Errorf("a tile of %d bytes moves as %d to the device and %d back:\n%s", tile, moved["host"], moved["device"], strings.TrimSpace(r.Stderr))
	}
	runAlone(t, env, program, "TestListOfSmallNodes")
}
