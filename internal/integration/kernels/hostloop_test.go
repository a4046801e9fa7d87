package kernels

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

func TestHostLoopsAgreeWithTheirGoCode(t *testing.T) {
	prepare(t)
	programs := map[string]string{}
	for _, archs := range []string{"none", "native,sm_90"} {
		programs[archs] = filepath.Join(t.TempDir(), "hostloops")
		r := harness.Run(t, "", compilerEnv, harness.Ompgo(t), "build", "-offload-arch="+archs, "-ldflags=-w", "-o", programs[archs], "./testdata/hostloops")
		if r.Status != 0 || strings.Contains(r.Stderr, "note") {
			t.Fatal(r)
		}
	}
	packs := harness.Packs(t, programs["native,sm_90"])
	if len(packs) != 1 {
		t.Fatalf("got %d packs, want 1", len(packs))
	}
	for _, k := range packs[0].Kernels {
		if k.HostLoop == (k.GPU.Symbol != "") {
			t.Errorf("line %d: host loop: %v, GPU form: %q", k.Line, k.HostLoop, k.GPU.Symbol)
		}
	}
	for _, setting := range []string{"OMP_TARGET_OFFLOAD=mandatory", "OMP_TARGET_OFFLOAD=disabled", "OMPGO_GENERIC_IN_PLACE=false"} {
		env := []string{"OMPGO_PLUGINS=generic", "GOMAXPROCS=3", setting, harness.TraceLaunches}
		want, got := harness.MustRun(t, "", env, programs["none"]), harness.MustRun(t, "", env, programs["native,sm_90"])
		if got.Stdout != want.Stdout {
			t.Errorf("%s: native code prints\n%s\nand Go code\n%s", setting, got.Stdout, want.Stdout)
		}
		for i, line := range strings.Split(harness.ReadFile(t, "testdata/hostloops/main.go"), "\n") {
			isNative := strings.Contains(got.Stderr, fmt.Sprintf("_l%d runs as native code for ", i+1))
			if isNative != strings.HasSuffix(line, "// native") {
				t.Errorf("%s: line %d, %s: runs native code: %v", setting, i+1, strings.TrimSpace(line), isNative)
			}
		}
	}
}
