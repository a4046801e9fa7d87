package kernels

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

func TestNativeCodePrintsAndExitsAsGoDoes(t *testing.T) {
	prepare(t)
	const source = "./testdata/printing"
	dir := t.TempDir()
	plain, native := filepath.Join(dir, "plain"), filepath.Join(dir, "native")
	harness.MustRun(t, "", nil, "go", "build", "-o", plain, source)
	if r := build(t, harness.Ompgo(t), "", dir, []string{"native"}, "build", "-o", native, source); r.Status != 0 {
		t.Fatal(r)
	}
	want := harness.Run(t, "", nil, plain)
	if got := harness.Run(t, "", runningOn(t, "native", dir), native); got.Stderr != want.Stderr || got.Status != 3 {
		t.Errorf("got %v\nwant %v", got, want)
	}
	harness.CheckLaunches(t, harness.Run(t, "", append(runningOn(t, "native", dir), harness.TraceLaunches), native).Stderr, resolveNative("native"))
	r := build(t, harness.Ompgo(t), "", dir, []string{"sm_90"}, "build", "-o", native, source)
	if r.Status == 0 || !strings.Contains(r.Stderr, "it calls println") || !strings.Contains(r.Stderr, "it calls os.Exit") {
		t.Errorf("a build for a GPU: %v", r)
	}
}
