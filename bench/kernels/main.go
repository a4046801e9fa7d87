// Kernels times each of several loops in three versions, or sides: as a
// compiled kernel, in C with OpenMP, and split over goroutines by hand. It
// prints the ratios.
//
//	go run ./cmd/ompgo run -offload-arch=native ./bench/kernels [-runs n] [workload...]
//
// The sides take turns, each time in a new process, because the addresses at
// which a process's memory happens to lie can change its time a lot. Each
// process reports its fastest pass over the data, and the median of those times
// counts. The sides' checksums must agree.
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

//go:embed c/kernels.c
var peerSource []byte

var (
	runs  = flag.Int("runs", 7, "turns that each side takes")
	turn  = flag.Duration("turn", 200*time.Millisecond, "how long a side repeats a workload in one turn")
	clang = flag.String("clang", "clang-22", "the compiler that builds the C side")
	side  = flag.String("side", "", "measure only the side \"directive\" or \"goroutines\", in this process")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("kernels: ")
	flag.Parse()
	chosen, err := choose(flag.Args())
	switch {
	case err != nil:
	case *runs < 1:
		err = errors.New("-runs must be positive")
	case *side == "":
		err = compare(chosen)
	case *side == "directive" || *side == "goroutines":
		for _, w := range chosen {
			w.measureHere(*side == "directive")
		}
	default:
		err = fmt.Errorf("there is no side %q", *side)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func choose(names []string) (chosen []workload, err error) {
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no workload %q", name)
		}
		chosen = append(chosen, workloads[i])
	}
	if chosen == nil {
		return workloads, nil
	}
	return chosen, nil
}

func compare(chosen []workload) error {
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
	for _, w := range chosen {
		seconds, err := w.measure(peer)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		c, ours, split := seconds[0], seconds[1], seconds[2]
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
	// These flags match Go, which sets no errno, and on amd64 does not fuse a
	// multiplication with an addition.
	out, err := exec.Command(*clang, "-O3", "-march=native", "-fopenmp", "-ffp-contract=off", "-fno-math-errno", source, "-o", program, "-lm",
		"-Wl,-rpath,"+filepath.Join(strings.TrimSpace(string(libraries)), "..", "..")).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the C side: %w\n%s", err, out)
	}
	return program, nil
}

// measureHere runs one side in this process. It prints the seconds of the
// fastest pass and the checksum, as the C side does.
func (w workload) measureHere(offload bool) {
	best := math.Inf(1)
	sum := w.run(func(pass func()) {
		runtime.GC() // Otherwise a collection would run during the first passes.
		for end := time.Now().Add(*turn); math.IsInf(best, 1) || time.Now().Before(end); {
			start := time.Now()
			pass()
			best = min(best, time.Since(start).Seconds())
		}
	}, offload)
	fmt.Println(best, sum)
}

// measure returns the median seconds of C, the directive and the goroutines.
func (w workload) measure(peer string) (medians [3]float64, err error) {
	self, err := os.Executable()
	if err != nil {
		return medians, err
	}
	var times [3][]float64
	var sums [3]float64
	for range *runs {
		for i, args := range [][]string{
			{peer, w.name, fmt.Sprint(turn.Seconds())},
			{self, "-turn", turn.String(), "-side", "directive", w.name},
			{self, "-turn", turn.String(), "-side", "goroutines", w.name},
		} {
			out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
			var seconds float64
			if _, scanned := fmt.Sscan(string(out), &seconds, &sums[i]); err != nil || scanned != nil {
				return medians, fmt.Errorf("%v has printed %q: %w", args, out, cmp.Or(err, scanned))
			}
			if !(math.Abs(sums[i]-sums[0]) <= 1e-9*math.Abs(sums[0])) {
				return medians, fmt.Errorf("the checksum of %v is %v, and %v in C", args, sums[i], sums[0])
			}
			times[i] = append(times[i], seconds)
		}
	}
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][*runs/2]
	}
	return medians, nil
}
