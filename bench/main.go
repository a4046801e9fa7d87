// Bench measures the runtime's overheads beside those of LLVM 22's libomptarget on
// its host plugin, and prints the ratios: from Go, and with LLVM's own C program on
// this runtime's C library.
//
//	go run ./bench [-runs n] [workload...]
//
// Each measurement is a process of its own, and the three take turns.
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/target"
)

//go:embed llvm/overheads.c
var peerSource []byte

var (
	runs    = flag.Int("runs", 3, "measurements of each workload, of which the median counts")
	clang   = flag.String("clang", "clang-22", "the compiler that builds LLVM's side")
	alone   = flag.Bool("alone", false, "measure only this runtime, once, in this process")
	profile = flag.String("cpuprofile", "", "with -alone, write a CPU profile to this file")
)

func main() {
	flag.Parse()
	chosen, err := choose(flag.Args())
	must(err)
	if *alone {
		must(measureHere(chosen))
	} else {
		must(compare(chosen))
	}
}

func choose(names []string) ([]workload, error) {
	if len(names) == 0 {
		return workloads, nil
	}
	var chosen []workload
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			var known []string
			for _, w := range workloads {
				known = append(known, w.name)
			}
			return nil, fmt.Errorf("bench: there is no workload %q, only %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

// measureHere prints its results in the same form as the C program.
func measureHere(chosen []workload) error {
	dev, err := target.Default().DefaultDevice()
	if err != nil {
		return err
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	for _, w := range chosen {
		fmt.Printf("%-18s %10.1f %s\n", w.name, w.run(dev), w.unit)
	}
	return nil
}

func compare(chosen []workload) error {
	if *runs < 1 {
		return errors.New("bench: -runs must be positive")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "ompbench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	peer, err := buildPeer(dir)
	if err != nil {
		return err
	}
	library := filepath.Join(dir, "lib")
	if err := buildLibrary(library); err != nil {
		return err
	}
	const columns = " %10s %8s %6s %-6s"
	fmt.Printf("%-18s %-11s %10s"+columns+columns+"\n", "workload", "unit", "LLVM", "Go", "ratio", "goal", "", "C ABI", "ratio", "goal", "")
	for _, w := range chosen {
		var theirs, inGo, inC []float64
		for range *runs {
			a, errA := measure(w, "", peer)
			b, errB := measure(w, "", self, "-alone")
			c, errC := measure(w, library, peer)
			if err := errors.Join(errA, errB, errC); err != nil {
				return err
			}
			theirs, inGo, inC = append(theirs, a), append(inGo, b), append(inC, c)
		}
		llvm := median(theirs)
		fmt.Printf("%-18s %-11s %10.1f%s%s\n", w.name, w.unit, llvm, beside(llvm, median(inGo), w.goal), beside(llvm, median(inC), w.goalInC))
	}
	return nil
}

// beside formats a figure of ours with its ratio to LLVM's.
func beside(llvm, ours, goal float64) string {
	verdict := ""
	if llvm/ours < goal {
		verdict = "missed"
	}
	return fmt.Sprintf(" %10.1f %7.1f× %5.0f× %-6s", ours, llvm/ours, goal, verdict)
}

// buildLibrary builds the C library of the module that holds the current directory.
func buildLibrary(dir string) error {
	out, err := exec.Command("go", "env", "GOMOD").CombinedOutput()
	if err == nil {
		out, err = exec.Command("make", "-C", filepath.Dir(strings.TrimSpace(string(out))), "libomptarget", "BUILD="+dir).CombinedOutput()
	}
	if err != nil {
		return fmt.Errorf("bench: cannot build the C library (see docs/c.md): %w\n%s", err, out)
	}
	return nil
}

func buildPeer(dir string) (string, error) {
	compiler, err := exec.LookPath(*clang)
	if err == nil {
		compiler, err = filepath.EvalSymlinks(compiler)
	}
	if err != nil {
		return "", fmt.Errorf("bench: %w\nInstall LLVM 22 as docs/benchmarks.md says, or measure without it with -alone", err)
	}
	triple, err := exec.Command(compiler, "-dumpmachine").Output()
	if err != nil {
		return "", fmt.Errorf("bench: %s: %w", compiler, err)
	}
	source, program := filepath.Join(dir, "overheads.c"), filepath.Join(dir, "overheads")
	if err := os.WriteFile(source, peerSource, 0o666); err != nil {
		return "", err
	}
	out, err := exec.Command(compiler, "-O2", "-fopenmp", "-fopenmp-version=52", "-fopenmp-extensions",
		"-fopenmp-targets="+strings.TrimSpace(string(triple)), source, "-o", program,
		"-Wl,--enable-new-dtags", // LD_LIBRARY_PATH comes first.
		"-Wl,-rpath,"+filepath.Join(filepath.Dir(compiler), "..", "lib")).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("bench: cannot build LLVM's side (see docs/benchmarks.md): %w\n%s", err, out)
	}
	return program, nil
}

// measure runs one workload in a new process, which looks for libraries in that directory first.
func measure(w workload, libraries string, command ...string) (float64, error) {
	once := func() (string, error) {
		cmd := exec.Command(command[0], append(slices.Clone(command[1:]), w.name)...)
		cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "LD_LIBRARY_PATH="+libraries)
		out, err := cmd.Output()
		if err != nil {
			err = fmt.Errorf("bench: %s of %s: %w", w.name, filepath.Base(command[0]), err)
		}
		return string(out), err
	}
	if w.name == startupName {
		var times []float64
		for range 3 * rounds {
			start := time.Now()
			if _, err := once(); err != nil {
				return 0, err
			}
			times = append(times, float64(time.Since(start).Microseconds()))
		}
		return median(times), nil
	}
	out, err := once()
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(out)
	if len(fields) != 3 || fields[0] != w.name {
		return 0, fmt.Errorf("bench: %s printed %q", w.name, out)
	}
	return strconv.ParseFloat(fields[1], 64)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
