// Bench compares the runtime's overheads with those of LLVM 22's libomptarget
// on its host plugin, and prints the ratios. LLVM runs a C program,
// bench/llvm/overheads.c. This runtime runs the same workloads in three ways:
// as a Go program with native kernels, as a Go program with Go kernels, and as
// the same C program on this runtime's C library.
//
//	go run ./bench [-runs n] [-scale n] [workload...]
//
// Each measurement is a process of its own, and the programs take turns.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

var (
	runs  = flag.Int("runs", 3, "measurements of each workload, of which the median counts")
	scale = flag.Int("scale", 1, "if not 1, compare the Go program at `n` times each size with itself, which needs no LLVM")
	clang = flag.String("clang", "clang-22", "the compiler that builds LLVM's side")
)

type workload struct {
	name, unit string
	goal       float64 // how many times better than LLVM the Go program is meant to be
	goalInC    float64 // the same for the C program on this runtime's library
}

// startup is timed from outside, as a whole process.
var startup = workload{"startup", "µs", 4, 3}

var workloads = []workload{
	{"map_new", "ns/pair", 10, 4},
	{"map_new_2threads", "ns/pair", 20, 8},
	{"map_present_1k", "ns/pair", 10, 4},
	{"map_present_1m", "ns/pair", 5, 3},
	{"launch", "ns/launch", 10, 4},
	{"launch_loop", "ns/launch", 3, 1},
	{"nowait_chain", "ns/task", 3, 1},
	{"deep_copy_2k", "ns/row", 100, 25},
	{"update_column", "ns/element", 5, 5},
	{"map_large", "ns/MiB", 3, 3},
	{"entry_bytes", "B/entry", 3, 3},
	startup,
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	chosen, err := choose(flag.Args())
	if err != nil {
		return err
	}
	if *runs < 1 || *scale < 1 {
		return errors.New("-runs and -scale must be positive")
	}
	dir, err := os.MkdirTemp("", "ompbench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *scale != 1 {
		return compareSizes(dir, chosen)
	}
	return compareWithLLVM(dir, chosen)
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
			return nil, fmt.Errorf("there is no workload %q, only %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

func compareWithLLVM(dir string, chosen []workload) error {
	llvm, inC, err := buildC(dir)
	if err != nil {
		return err
	}
	native, errNative := buildGo(dir, "native")
	inGo, errGo := buildGo(dir, "none")
	if err := errors.Join(errNative, errGo); err != nil {
		return err
	}
	const side = " %10s %8s %-6s"
	fmt.Printf("%-18s %-11s %10s"+side+side+" %5s"+side+" %5s\n", "workload", "unit", "LLVM",
		"native", "", "", "Go kernels", "", "", "goal", "C ABI", "", "", "goal")
	for _, w := range chosen {
		m, err := measureInTurn(w, llvm, native, inGo, inC)
		if err != nil {
			return err
		}
		peer := m[0].value
		fmt.Printf("%-18s %-11s %10.1f%s%s %4.0f×%s %4.0f×\n", w.name, w.unit, peer,
			withRatio(peer, m[1].value, w.goal), withRatio(peer, m[2].value, w.goal), w.goal, withRatio(peer, m[3].value, w.goalInC), w.goalInC)
	}
	return nil
}

// withRatio formats one of our figures with its ratio to LLVM's, and marks a
// missed goal.
func withRatio(llvm, ours, goal float64) string {
	verdict := ""
	if llvm/ours < goal {
		verdict = "missed"
	}
	return fmt.Sprintf(" %10.1f %7.1f× %-6s", ours, llvm/ours, verdict)
}

// compareSizes prints the cost of a unit of work at both sizes, and the peak memory of the processes.
func compareSizes(dir string, chosen []workload) error {
	usual, err := buildGo(dir, "auto")
	if err != nil {
		return err
	}
	scaled := program{command: append(slices.Clone(usual.command), "-scale", strconv.Itoa(*scale))}
	times := fmt.Sprint("×", *scale)
	fmt.Printf("%-18s %-11s %10s %10s %7s %9s %9s %7s\n", "workload", "unit", "×1", times, "ratio", "MiB ×1", "MiB "+times, "ratio")
	for _, w := range chosen {
		if w == startup { // Startup has no size to scale.
			continue
		}
		m, err := measureInTurn(w, usual, scaled)
		if err != nil {
			return err
		}
		fmt.Printf("%-18s %-11s %10.1f %10.1f %7.2f %9.1f %9.1f %7.2f\n", w.name, w.unit,
			m[0].value, m[1].value, m[1].value/m[0].value, m[0].peak, m[1].peak, m[1].peak/m[0].peak)
	}
	return nil
}
