package kernels

import (
	"flag"
	"fmt"
	"go/format"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random kernel, and of the stand-ins")
	kernels   = flag.Uint64("kernels", 20, "how many random kernels to try")
	archs     = flag.String("archs", "", "run random kernels only on these archs, listed as for -offload-arch")
	keep      = flag.String("keep", "", "leave the programs of random kernels in this directory")
)

func TestRandomKernelsAgreeWithGo(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	const batch = 40
	for done := uint64(0); done < *kernels; done += batch {
		first, n := *firstSeed+done, min(batch, *kernels-done)
		t.Run(fmt.Sprint("from", first), func(t *testing.T) {
			t.Parallel()
			tryKernels(t, first, n)
		})
	}
}

// findPass interprets a program's kernels after each pass of the compiler.
func findPass(t *testing.T, dir string) harness.Result {
	return harness.Run(t, dir, nil, harness.Build(t, "internal/testutil/oracle/findpass"))
}

// This test needs no clang. It tries a fifth as many kernels as the one above.
func TestNoPassChangesARandomKernel(t *testing.T) {
	harness.SkipIfShort(t)
	harness.SkipIfRace(t)
	if runtime.GOOS != "linux" {
		t.Skip("the kernel runtime is compiled for Linux")
	}
	harness.DependOnFiles(t, "testdata/random")
	t.Parallel()
	dir := t.TempDir()
	p := writeProgram(t, dir, *firstSeed, (*kernels+4)/5)
	if r := findPass(t, dir); r.Status != 0 {
		t.Errorf("%v\n%s", r, p.cited(r.Stdout+r.Stderr))
	} else if strings.Contains(r.Stdout, " 0 runs") {
		t.Errorf("no kernel has run to its end: %s", r.Stdout)
	} else {
		t.Log(r.Stdout)
	}
}

func tryKernels(t *testing.T, first, n uint64) {
	dir := t.TempDir()
	if *keep != "" {
		dir = filepath.Join(*keep, fmt.Sprint(first))
		harness.Must(t, os.RemoveAll(dir))
	}
	p := writeProgram(t, dir, first, n)
	all := append(slices.Sorted(maps.Keys(cpuLevels())), "sm_80")
	if *archs != "" {
		all = strings.Split(*archs, ",")
	}
	kept := filepath.Join(dir, "kept")
	if r := build(t, harness.OmpgoAlwaysVectorizing(t), dir, kept, all, "build", "-o", "random"); r.Status != 0 {
		t.Fatalf("%v\n%s", r, p.cited(r.Stderr))
	}
	if native, err := os.ReadFile(filepath.Join(kept, "random.native.c")); err == nil {
		lanes := uint64(strings.Count(string(native), "  LANES("))
		t.Logf("%d of %d kernels run in lanes", lanes, n)
		if n >= 20 && (lanes < n/4 || lanes == n) {
			t.Error("too few kernels try one of the two kinds of native code")
		}
	}
	for _, arch := range all {
		t.Run(arch, func(t *testing.T) {
			withAndWithoutTrace(t, arch, runningOn(t, arch, kept), func(t *testing.T, env []string) string {
				r := harness.Run(t, dir, env, "./random")
				p.checkOutput(t, r)
				return r.Stderr
			})
		})
	}
	if t.Failed() {
		t.Logf("The interpreter says: %v", findPass(t, dir))
	}
}

// checkOutput reports each difference that the program has printed, and its crash, with the kernel at fault.
func (p *program) checkOutput(t *testing.T, r harness.Result) {
	var seed uint64 // of the kernel that was started last
	for line := range strings.Lines(r.Stdout) {
		if _, err := fmt.Sscanf(line, "running %d", &seed); err == nil {
			continue
		}
		if strings.HasPrefix(line, "agreed") {
			t.Log(strings.TrimSpace(line))
		} else {
			t.Errorf("%s%s", line, p.show(seed))
		}
	}
	if r.Status != 0 {
		t.Errorf("exit status %d\n%s%s", r.Status, harness.WithoutTrace(r.Stderr), p.show(seed))
	}
}

// A program is the generated source of a batch of random kernels.
type program struct {
	texts map[uint64]string   // by seed: the kernel and its helpers, with line numbers
	seeds map[string][]uint64 // by file: the seed that each line comes from, or 0
}

const preamble = `package main

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

var _, _, _, _, _ = cmp.Compare[int], fmt.Sprint, math.Abs, bits.Len, slices.Clone[[]int]
`

// toPlain turns kernels into the plain Go loops that they are compared with. A plain loop keeps its
// kernel's line numbers, and recovers from the panic of each iteration separately.
var toPlain = strings.NewReplacer("func kernel", "func plain", "//omp:", "//", beginMark, "try(func() { for range 1 {", endMark, "}})")

func writeProgram(t *testing.T, dir string, first, n uint64) *program {
	p := &program{map[uint64]string{}, map[string][]uint64{}}
	files := map[string]string{}
	add := func(name string, seed uint64, text string) {
		for line := range strings.Lines(text) {
			p.seeds[name] = append(p.seeds[name], seed)
			if seed != 0 {
				p.texts[seed] += fmt.Sprintf("%s:%-5d %s", name, len(p.seeds[name]), line)
			}
		}
		files[name] += text
	}
	add("kernels.go", 0, preamble)
	add("helpers.go", 0, preamble)
	list := "var kernels = []kernel{\n"
	for seed := first; seed < first+n; seed++ {
		kernel, helpers, typeArgs := generate(seed)
		for i, text := range []string{kernel, helpers} {
			formatted, err := format.Source([]byte(text))
			if err != nil {
				t.Fatalf("seed %d: %v\n%s", seed, err, text)
			}
			add([]string{"kernels.go", "helpers.go"}[i], seed, string(formatted))
		}
		columns := slices.DeleteFunc(slices.Clone(allTypes), func(typ string) bool { return !strings.Contains(kernel, "d."+typ+".") })
		list += fmt.Sprintf("{%d, kernel%[1]d%[2]s, plain%[1]d%[2]s, %#v},\n", seed, typeArgs, columns)
	}
	files["helpers.go"] += list + "}\n"
	files["plain.go"] = toPlain.Replace(files["kernels.go"])

	harness.Must(t, os.CopyFS(dir, os.DirFS("testdata/random")))
	harness.WriteModule(t, dir, "random")
	for name, text := range files {
		harness.WriteFile(t, filepath.Join(dir, name), text)
	}
	return p
}

// show describes the kernel with a seed. Only the first call for a seed includes its source.
func (p *program) show(seed uint64) string {
	defer delete(p.texts, seed)
	return fmt.Sprintf("The kernel is that of -seed %d -kernels 1.\n%s", seed, p.texts[seed])
}

var position = regexp.MustCompile(`(kernels\.go|helpers\.go):(\d+)`)

// cited describes the kernel that contains the first source position in a message.
func (p *program) cited(message string) string {
	match := position.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	line, _ := strconv.Atoi(match[2])
	if seeds := p.seeds[match[1]]; line <= len(seeds) { // The list of all kernels comes after them.
		return p.show(seeds[line-1])
	}
	return ""
}
