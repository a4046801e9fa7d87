// Tools measures what -check, -profile and the trace cost on the examples, and prints a table.
// Run it in the root of the module:
//
//	go run ./bench/tools
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var examples = []string{"blur", "cg", "heat", "kmeans", "montecarlo", "nbody", "server"}

// A way is one column. The first is what the others are compared with.
type way struct {
	flag   string // of ompgo build
	traces bool
}

var ways = []way{{}, {flag: "-check"}, {traces: true}, {flag: "-profile"}}

// An example times its offloaded part itself.
var timing = regexp.MustCompile(` in ([\d.]+)s \(serial Go`)

func main() {
	log.SetFlags(0)
	log.SetPrefix("tools: ")
	runs := flag.Int("runs", 7, "runs of each program, of which the quickest counts")
	only := flag.String("only", strings.Join(examples, ","), "the examples, with commas between")
	flag.Parse()
	if *runs < 1 || flag.NArg() > 0 {
		log.Fatal("-runs must be positive, and there are no other arguments")
	}
	if err := measure(strings.Split(*only, ","), *runs); err != nil {
		log.Fatal(err)
	}
}

func measure(names []string, runs int) error {
	dir, err := os.MkdirTemp("", "tools")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build(dir, names); err != nil {
		return err
	}
	fmt.Println("| Example | Go kernels, ms | `-check` | Trace | `-profile` |\n|---|--:|--:|--:|--:|")
	for _, name := range names {
		times := make([][]float64, len(ways))
		for range runs { // The ways take turns, as a machine's speed drifts.
			for i, w := range ways {
				seconds, err := w.time(dir, name)
				if err != nil {
					return err
				}
				times[i] = append(times[i], seconds)
			}
		}
		plain := slices.Min(times[0])
		fmt.Printf("| `%s` | %.0f |", name, 1000*plain)
		for _, list := range times[1:] {
			fmt.Printf(" %.2f× |", slices.Min(list)/plain)
		}
		fmt.Println()
	}
	return nil
}

func build(dir string, names []string) error {
	for _, w := range ways {
		args := []string{"run", "./cmd/ompgo", "build", "-offload-arch=none", "-o", w.programs(dir) + string(filepath.Separator)}
		if w.flag != "" {
			args = append(args, w.flag)
		}
		for _, name := range names {
			args = append(args, "./examples/"+name)
		}
		if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
		}
	}
	return nil
}

func (w way) programs(dir string) string { return filepath.Join(dir, "bin"+w.flag) }

func (w way) time(dir, name string) (seconds float64, err error) {
	cmd := exec.Command(filepath.Join(w.programs(dir), name))
	if cmd.Env = append(os.Environ(), "OMPGO_PLUGINS=generic", "TMPDIR="+dir, "LIBOMPTARGET_PROFILE="); w.traces {
		cmd.Env = append(cmd.Env, "LIBOMPTARGET_PROFILE="+filepath.Join(dir, "trace.json"))
	}
	out, err := cmd.CombinedOutput()
	match := timing.FindSubmatch(out)
	if err != nil || match == nil {
		return 0, fmt.Errorf("%s %s has not run to its end (%v)\n%s", name, w.flag, err, out)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
