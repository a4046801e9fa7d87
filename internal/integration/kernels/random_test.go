package kernels

import (
	"flag"
	"fmt"
	"go/format"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "that of the first random kernel, and of the stand-ins")
	kernels   = flag.Uint64("kernels", 20, "how many random kernels to try")
	archs     = flag.String("archs", "", "run random kernels only on these, in the form of -offload-arch")
	keep      = flag.String("keep", "", "leave the programs of random kernels in this directory")
)

func TestRandomKernelsAgreeWithGo(t *testing.T) {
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

func tryKernels(t *testing.T, first, n uint64) {
	dir := t.TempDir()
	if *keep != "" {
		dir = filepath.Join(*keep, fmt.Sprint(first))
		must(t, os.RemoveAll(dir))
	}
	p := writeProgram(t, dir, first, n)
	all := append(slices.Sorted(maps.Keys(levels())), "sm_80")
	if *archs != "" {
		all = strings.Split(*archs, ",")
	}
	kept := filepath.Join(dir, "kept")
	if stderr, err := build(t, eager, dir, kept, all, "build", "-o", "random"); err != nil {
		t.Fatalf("ompgo build: %v\n%s\n%s", err, stderr, p.cited(stderr))
	}
	if native, err := os.ReadFile(filepath.Join(kept, "random.native.c")); err == nil {
		lanes := uint64(strings.Count(string(native), "  LANES("))
		t.Logf("%d of %d kernels run in lanes", lanes, n)
		if n >= 20 && (lanes < n/4 || lanes == n) {
			t.Error("too few kernels try one of the two kinds of native code")
		}
	}
	for _, arch := range all {
		stdout, stderr, err := run(dir, append(runningOn(t, arch, kept), traceLaunches), "./random")
		checkLaunches(t, stderr, arch)
		var seed uint64
		for line := range strings.Lines(stdout) {
			if _, err := fmt.Sscanf(line, "running %d", &seed); err == nil {
			} else if strings.HasPrefix(line, "agreed") {
				t.Logf("%s %s", arch, line)
			} else {
				t.Errorf("%s: %s%s", arch, line, p.show(seed))
			}
		}
		if err != nil {
			t.Errorf("%s: %v\n%s%s", arch, err, withoutTrace(stderr), p.show(seed))
		}
	}
}

// A program has the text of each of its kernels, and the seed for each line of its files.
type program struct {
	texts map[uint64]string
	seeds map[string][]uint64
}

const preamble = `package main

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
)

var _, _, _, _ = cmp.Compare[int], fmt.Sprint, math.Abs, bits.Len
`

// A plain loop has the same lines as its kernel, and lets each iteration panic by itself.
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
		kernel, helpers := generate(seed)
		for i, text := range []string{kernel, helpers} {
			formatted, err := format.Source([]byte(text))
			if err != nil {
				t.Fatalf("seed %d: %v\n%s", seed, err, text)
			}
			add([]string{"kernels.go", "helpers.go"}[i], seed, string(formatted))
		}
		columns := slices.DeleteFunc(slices.Clone(allTypes), func(typ string) bool { return !strings.Contains(kernel, "d."+typ+".") })
		list += fmt.Sprintf("{%d, kernel%[1]d, plain%[1]d, %#v},\n", seed, columns)
	}
	files["helpers.go"] += list + "}\n"
	files["plain.go"] = toPlain.Replace(files["kernels.go"])

	must(t, os.CopyFS(dir, os.DirFS("testdata/random")))
	writeModule(t, dir)
	for name, text := range files {
		writeFile(t, dir, name, text)
	}
	return p
}

// show returns the kernel with a seed, unless it has done so before.
func (p *program) show(seed uint64) string {
	defer delete(p.texts, seed)
	return fmt.Sprintf("The kernel is that of -seed %d -kernels 1.\n%s", seed, p.texts[seed])
}

var position = regexp.MustCompile(`(kernels\.go|helpers\.go):(\d+)`)

// cited returns the first kernel that a message has a position in.
func (p *program) cited(message string) string {
	match := position.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	line, _ := strconv.Atoi(match[2])
	return p.show(p.seeds[match[1]][line-1])
}
