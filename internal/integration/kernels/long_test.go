package kernels

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

// longStep is repeated to make a long kernel. It has a loop, a branch, a jump and a variable whose address is kept.
const longStep = `
		for j := range m {
			a += x[i+j+%[1]d]
		}
		if cell := new(a ^ %[1]d); a&3 == 0 {
			last = cell
		}
		if *last%%997 == %[1]d {
			y[i] = -a
			continue
		}`

const longFunction = `
func %s(x, y []int, m int) {
	%s
	for i := range y {
		a, last := i, new(1)%s
		y[i] = a + *last
	}
}
`

const longMain = `package main

import (
	"fmt"
	"slices"
	"strings"
)

func main() {
	x, got, want := make([]int, 300), make([]int, 200), make([]int, 200)
	for i := range x {
		x[i] = i * i
	}
	kernel(x, got, 3)
	plain(x, want, 3)
	fmt.Println(slices.Equal(got, want), slices.Min(want) < 0, slices.Max(want) > 0)
	for _, f := range []func(x, y []int, m int){plain, kernel} {
		func() {
			defer func() { fmt.Println(strings.Contains(fmt.Sprint(recover()), "index out of range [60] with length 60")) }()
			f(x[100:160], got[:1], 3)
		}()
	}
}
`

// Clang's time grows with the square of a function's length. So the build time of a long kernel is linear only if
// its C is in functions of a limited length.
func TestLongKernelIsSplit(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	var steps string
	for k := range 80 {
		steps += fmt.Sprintf(longStep, k+2)
	}
	dir, archs := t.TempDir(), []string{"native", "sm_90"}
	harness.WriteModule(t, dir, "long")
	harness.WriteFile(t, filepath.Join(dir, "main.go"), longMain+
		fmt.Sprintf(longFunction, "kernel", "//omp:target teams distribute parallel for", steps)+fmt.Sprintf(longFunction, "plain", "", steps))
	kept := filepath.Join(dir, "kept")
	if r := build(t, harness.OmpgoAlwaysVectorizing(t), dir, kept, archs, "build", "-o", "long"); r.Status != 0 {
		t.Fatal(r)
	}
	for _, form := range []string{"native", "gpu"} {
		text := harness.ReadFile(t, filepath.Join(kept, "long."+form+".c"))
		for function := range strings.SplitSeq(text, "\n}\n") {
			if len(function) > len(text)/5 {
				t.Errorf("one function has %d of the %d bytes of %s code", len(function), len(text), form)
			}
		}
	}
	for _, arch := range archs {
		r := harness.MustRun(t, dir, append(runningOn(t, arch, kept), harness.TraceLaunches), "./long")
		harness.CheckLaunches(t, r.Stderr, resolveNative(arch))
		if want := "true true true\ntrue\ntrue\n"; r.Stdout != want {
			t.Errorf("%s: got %q, want %q", arch, r.Stdout, want)
		}
	}
}
