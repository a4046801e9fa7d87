package target_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
	"github.com/omptarget-go/omptarget/target"
	_ "github.com/omptarget-go/omptarget/target/omprt/native"
)

type formParams struct {
	s   []int
	sum *int
	n   int
}

// These are the package variables that the native forms use.
var (
	declaredVariable, absentVariable = 10, 20
	linkedSlice                      = []int{30, 0}
	constantTable                    = [2]int{40, 0}

	formVariables = []abi.Variable{{Name: "declared", Kind: abi.Declared}, {Name: "absent", Kind: abi.Declared},
		{Name: "linked", Kind: abi.LinkedSlice}, {Name: "constant", Kind: abi.Provided}}
	oneFault = []abi.Fault{{File: "user.go", Line: 9, Kind: abi.Message, Format: "it failed"}}
)

func describe(native, gpu abi.Form) abi.Kernel {
	t := reflect.TypeFor[formParams]()
	return abi.Kernel{Package: t.PkgPath(), File: "user.go", Line: 7, Column: 2, ParamsSize: t.Size(), Native: native, GPU: gpu}
}

func registryOf(packs ...abi.Pack) *compiled.Registry {
	r := new(compiled.Registry)
	for _, p := range packs {
		r.Register(string(p.Encode()))
	}
	compiled.Provide(r, "declared", &declaredVariable)
	compiled.Provide(r, "absent", &absentVariable)
	compiled.Provide(r, "linked", &linkedSlice)
	compiled.Provide(r, "constant", &constantTable)
	return r
}

// directive returns the kernel of the directive that the tests' packs describe. Its Go form sets *sum to -1.
func directive(packs ...abi.Pack) *target.Kernel[formParams] {
	k := target.NewKernel("test", func(_ *target.Thread, p *formParams) { *p.sum = -1 })
	bridge.Get[*target.Runtime, *target.Device, *target.Image]().SetDirective(k, &compiled.Directive{
		Registry: registryOf(packs...), Source: target.Source{File: "dir/user.go", Line: 7, Column: 2}, Params: reflect.TypeFor[formParams]()})
	return k
}

func packOf(k abi.Kernel, images ...abi.Image) abi.Pack {
	return abi.Pack{Kernels: []abi.Kernel{k}, Images: images}
}

func logTo(log *bytes.Buffer, flags envcfg.InfoFlags) setting {
	return func(c *target.Config) { c.Log, c.Info = log, flags }
}

func nativeImage(t *testing.T) abi.Image {
	archs := compiled.ThisMachine.Archs()
	if len(archs) == 0 {
		t.Skip("this system runs no native kernels")
	}
	path := filepath.Join(t.TempDir(), "native.so")
	if out, err := exec.Command(tools.Program(t, "cc"), "-O1", "-shared", "-fPIC", "-nostdlib", "-o", path, "testdata/native.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	image, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return abi.Image{Arch: archs[len(archs)-1], Bytes: image}
}

func TestNativeForms(t *testing.T) {
	image := nativeImage(t)
	kernel := func(symbol string) *target.Kernel[formParams] {
		form := abi.Form{Symbol: symbol, Jobs: "jobs", Locks: []string{"test"}, Faults: oneFault}
		if symbol == "variables" {
			form.Variables = formVariables
		}
		return directive(packOf(describe(form, abi.Form{}), image))
	}
	sumOf := func(r *rig, k *target.Kernel[formParams], s []int, n int, clauses ...target.Clause) (sum int) {
		r.Helper()
		r.ok(k.Launch(r.dev, formParams{s, &sum, n}, clauses...))
		return sum
	}
	fails := func(r *rig, k *target.Kernel[formParams], s []int, n int, clauses ...target.Clause) {
		r.Helper()
		sum := 0
		p := r.panicked(k.Launch(r.dev, formParams{s, &sum, n}, clauses...), "panic at user.go:9: it failed")
		same(r, "the value and the sum", []any{p.Value, sum}, []any{"it failed", 0})
	}
	for name, test := range map[string]func(r *rig){
		"a loop that needs libm": func(r *rig) {
			var log bytes.Buffer
			r, k, s := onGeneric(r.T, logTo(&log, envcfg.InfoKernel)), kernel("roots"), []int{1, 8, 27, 64, 125}
			sumOf(r, k, s, 0, target.Loop(len(s)))
			same(r, "s", s, count(1, 5))
			r.dev = r.host
			same(r, "the host's sum", sumOf(r, k, nil, 0), -1)
			same(r, "traced forms", strings.Count(log.String(), "Kernel test runs its code for "+image.Arch+"\n"), 1)
		},
		"results are combined in order": func(r *rig) {
			k := kernel("reduce")
			same(r, "of threads", sumOf(r, k, []int{1}, 0, target.Teams(3), target.Threads(2)), 123456)
			fails(r, k, []int{-1}, 0, target.Teams(3))
			long, want := count(0, 500), 0
			for team := range 3 {
				for _, v := range long {
					want = want*10 + v + team
				}
			}
			same(r, "of long logs", sumOf(r, k, long, 0, target.Teams(3)), want)
		},
		"combine": func(r *rig) {
			s := make([]int, 3)
			sumOf(r, kernel("combine"), s, 0, target.Threads(3))
			same(r, "what each saw", s, []int{123, 123, 123})
		},
		"large teams": func(r *rig) {
			s := make([]int, 100)
			sum := sumOf(r, kernel("combine"), s, 0, target.Threads(len(s)))
			same(r, "what the last saw", s[len(s)-1], sum)
		},
		"parallel": func(r *rig) {
			k, s := kernel("fork_three"), []int{0}
			fails(r, k, s, 1)
			sumOf(r, k, s, -1)
			same(r, "after the region", s[0], 123)
		},
		"critical": func(r *rig) {
			k := kernel("critical")
			fails(r, k, nil, 7, target.Threads(4))
			mu := compiled.Critical("test")
			same(r, "it is free after a panic", mu.TryLock(), true)
			mu.Unlock()
			same(r, "the count", sumOf(r, k, nil, -1, target.Teams(2), target.Threads(4)), 400)
		},
		"private memory": func(r *rig) {
			k := kernel("allocate")
			for size, want := range map[int]int{3: 3, 1 << 20: 3, 1<<24 - 1: 3, 1 << 25: 3, 1 << 60: 0} {
				same(r, "clean rounds", sumOf(r, k, nil, size), want)
			}
		},
		"variables": func(r *rig) { checkVariables(r, kernel("variables")) },
		"present data allocates nothing": func(r *rig) {
			if raceEnabled {
				r.Skip("the race detector makes sync.Pool drop what it is given")
			}
			k, p := kernel("reduce"), formParams{s: count(0, 4), sum: new(0)}
			region, err := r.dev.Data(target.Slice(target.To, p.s), target.Var(target.To, p.sum))
			r.ok(err)
			same(r, "allocations", testing.AllocsPerRun(100, func() { r.ok(k.Launch(r.dev, p, target.Loop(100))) }), 0)
			r.ok(region.End())
		},
	} {
		t.Run(name, func(t *testing.T) { test(onGeneric(t)) })
	}
}

// checkVariables takes a kernel that reports the first element of each variable plus its Len, or -1.
func checkVariables(r *rig, k *target.Kernel[formParams]) {
	region, err := r.dev.Data(target.Var(target.To, &declaredVariable))
	r.ok(err)
	declaredVariable++
	s := make([]int, 4)
	r.ok(k.Launch(r.dev, formParams{s: s}, target.Slice(target.To, linkedSlice)))
	same(r, "the variables", s, []int{10, -1, 32, 40})
	declaredVariable--
	r.ok(region.End())
	r.ok(r.rt.Require(target.UnifiedSharedMemory))
	r.ok(k.Launch(r.dev, formParams{s: s}))
	same(r, "under unified memory", s, []int{10, 20, 32, 40})
}

func TestGoFormRunsInsteadAndSaysWhyOnce(t *testing.T) {
	image, good := nativeImage(t), describe(abi.Form{Symbol: "roots"}, abi.Form{})
	stale := good
	stale.ParamsSize++
	for want, pack := range map[string]abi.Pack{
		"the native code is for x86-64-v9": packOf(good, abi.Image{Arch: "x86-64-v9"}),
		"cannot load":                      packOf(good, abi.Image{Arch: image.Arch, Bytes: []byte("no library")}),
		"lacks the functions of none":      packOf(describe(abi.Form{Symbol: "none"}, abi.Form{}), image),
		"run ompgo gen again":              packOf(stale, image),
		"the variable lost":                packOf(describe(abi.Form{Symbol: "roots", Variables: []abi.Variable{{Name: "lost", Kind: abi.Provided}}}, abi.Form{}), image),
		"":                                 packOf(describe(abi.Form{Refusal: "the build has said so"}, abi.Form{}), image),
	} {
		var log bytes.Buffer
		r, k := onGeneric(t, logTo(&log, 0)), directive(pack)
		for range 2 {
			sum := 0
			r.ok(k.Launch(r.dev, formParams{sum: &sum}))
			same(r, "the sum", sum, -1)
		}
		if got := log.String(); !strings.Contains(got, want) || strings.Count(got, "as Go code: ") != min(len(want), 1) {
			t.Errorf("the log is %q, want %q once", got, want)
		}
	}
}
