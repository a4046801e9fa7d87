package kernels

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

func TestSubset(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	const setVersion = "-ldflags=-w -X " + harness.Module + "/internal/integration/kernels/testdata/subset/table.version=linked"
	program := buildTests(t, harness.Ompgo(t), "testdata/subset", runnableArchs, "-tags=salted", setVersion)
	for _, arch := range runnableArchs {
		t.Run(arch, func(t *testing.T) {
			runTests(t, program, arch)
			if arch != "native" {
				t.Run("stray", func(t *testing.T) { runTests(t, program, arch, "-test.run=StandInFaults", "-stray") })
			}
		})
	}
}

func TestInterfaces(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	program := buildTests(t, harness.Ompgo(t), "testdata/interfaces", runnableArchs)
	for _, arch := range runnableArchs {
		t.Run(arch, func(t *testing.T) { runTests(t, program, arch) })
	}
}

func TestScratchMemory(t *testing.T) {
	prepare(t)
	program := buildTests(t, harness.Ompgo(t), "testdata/scratch", runnableArchs)
	for _, arch := range runnableArchs {
		t.Run(arch, func(t *testing.T) { runTests(t, program, arch) })
	}
}

func TestControlFlowInLanes(t *testing.T) {
	prepare(t)
	program := buildTests(t, harness.OmpgoAlwaysVectorizing(t), "testdata/flow", []string{"native"})
	sources, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "*.native.c"))
	if len(sources) != 1 {
		t.Fatalf("the C is in %q, want one file", sources)
	}
	if !strings.Contains(harness.ReadFile(t, sources[0]), "  LANES(") {
		t.Error("the kernel does not run in lanes")
	}
	runTests(t, program, "native")
}

// The tests in testdata/resident check for themselves which path each native launch takes.
func TestLaunchesOnResidentData(t *testing.T) {
	prepare(t)
	program := buildTests(t, harness.Ompgo(t), "testdata/resident", runnableArchs)
	for _, arch := range runnableArchs {
		t.Run(arch, func(t *testing.T) { runTests(t, program, arch) })
	}
}

func TestGonum(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	harness.DependOnFiles(t, "gonum")
	archs := []string{"native", "sm_90"}
	program := buildTests(t, harness.Ompgo(t), "gonum", archs)
	for _, arch := range archs {
		t.Run(arch, func(t *testing.T) { runTests(t, program, arch) })
	}
}

func TestPackageWithCgo(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	harness.RequireCgo(t)
	runTests(t, buildTests(t, harness.Ompgo(t), "testdata/withc", []string{"native"}), "native")
}
