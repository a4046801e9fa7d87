package kernels

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

func TestNativeCodeGivesUpForGo(t *testing.T) {
	prepare(t)
	dir := t.TempDir()
	program := filepath.Join(dir, "garbage")
	if r := harness.Run(t, "", compilerEnv, harness.Ompgo(t), "build", "-ldflags=-w", "-o", program, "./testdata/garbage"); r.Status != 0 || r.Stderr != "" {
		t.Fatal(r)
	}
	const want = "[3 3 3 3] [3 3 3 3] 60180\n[4 100004 200004 300004]\n[5005 105005 205005 305005]\n[16 0 16 16]\n"
	for _, setting := range []string{"OMPGO_GENERIC_IN_PLACE=true", "OMPGO_GENERIC_IN_PLACE=false"} {
		r := harness.Run(t, "", []string{"OMPGO_PLUGINS=generic", setting, harness.TraceLaunches}, program)
		launches, native := strings.Count(r.Stderr, " info: Launching kernel "), strings.Count(r.Stderr, " runs its code for ")
		if r.Stdout != want || launches != 10 || native != 5 {
			t.Errorf("%s: %d of %d launches are native, want 5 of 10, and the output\n%s%v", setting, native, launches, want, r)
		}
	}
	r := harness.Run(t, "", []string{"OMPGO_PLUGINS=generic", "LIBOMPTARGET_INFO=0x20"}, program)
	if copies := regexp.MustCompile(`from host to device.*Name=sums`).FindAllString(r.Stderr, -1); len(copies) != 1 {
		t.Errorf("sums is copied %d times, want only for the launch that can recurse:\n%v", len(copies), r)
	}
}
