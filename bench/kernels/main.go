// Kernels times compiled kernels beside the same loops in C with OpenMP, and split over
// goroutines by hand, and prints the ratios.
//
//	go run ./cmd/ompgo run -offload-arch=native ./bench/kernels [-runs n] [workload...]
//
// The three take turns, and the best time of each counts. Their results must agree.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

//go:embed c/kernels.c
var peerSource []byte

var (
	runs  = flag.Int("runs", 5, "turns that each side takes")
	turn  = flag.Duration("turn", 200*time.Millisecond, "how long a side repeats a workload in one turn")
	clang = flag.String("clang", "clang-22", "the compiler that builds the C side")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("kernels: ")
	flag.Parse()
	if err := compare(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func compare(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return w.name == name }) {
			return fmt.Errorf("there is no workload %q", name)
		}
	}
	dir, err := os.MkdirTemp("", "kernels")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	peer, err := buildPeer(dir)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "workload\tdirective µs\tC µs\tgoroutines µs\tover C\tover goroutines\t")
	for _, w := range workloads {
		if len(names) > 0 && !slices.Contains(names, w.name) {
			continue
		}
		ours, c, split, err := w.measure(peer)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%.2f×\t%.1f×\t\n", w.name, 1e6*ours, 1e6*c, 1e6*split, c/ours, split/ours)
	}
	return table.Flush()
}

func buildPeer(dir string) (string, error) {
	source, program := filepath.Join(dir, "kernels.c"), filepath.Join(dir, "kernels")
	if err := os.WriteFile(source, peerSource, 0o666); err != nil {
		return "", err
	}
	libraries, err := exec.Command(*clang, "-print-resource-dir").Output()
	if err != nil {
		return "", fmt.Errorf("the C side needs %s and its libomp: %w", *clang, err)
	}
	// Go has no errno to set, and on amd64 fuses no multiplication with an addition.
	out, err := exec.Command(*clang, "-O3", "-march=native", "-fopenmp", "-ffp-contract=off", "-fno-math-errno", source, "-o", program, "-lm",
		"-Wl,-rpath,"+filepath.Join(strings.TrimSpace(string(libraries)), "..", "..")).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the C side: %w\n%s", err, out)
	}
	return program, nil
}

// measure returns the best seconds of each side.
func (w workload) measure(peer string) (ours, c, split float64, err error) {
	ours, c, split = math.Inf(1), math.Inf(1), math.Inf(1)
	timer := func(best *float64) func(func()) {
		return func(run func()) {
			for end := time.Now().Add(*turn); ; {
				start := time.Now()
				run()
				if *best = min(*best, time.Since(start).Seconds()); time.Now().After(end) {
					return
				}
			}
		}
	}
	for range *runs {
		out, err := exec.Command(peer, w.name, fmt.Sprint(turn.Seconds())).Output()
		var seconds, want float64
		if _, scanned := fmt.Sscan(string(out), &seconds, &want); err != nil || scanned != nil {
			return 0, 0, 0, fmt.Errorf("the C side has printed %q: %v", out, err)
		}
		c = min(c, seconds)
		for _, got := range []float64{w.run(timer(&ours), true), w.run(timer(&split), false)} {
			if !(math.Abs(got-want) <= 1e-9*math.Abs(want)) {
				return 0, 0, 0, fmt.Errorf("the checksum is %v, and %v in C", got, want)
			}
		}
	}
	return ours, c, split, nil
}
