// Tools measures what -check, -profile and the trace cost, and prints two tables: one for the
// examples, and one for the smallest construct, where even the cost of tools that are off would show.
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
	"strconv"
	"strings"
)

var examples = []string{"blur", "cg", "heat", "kmeans", "montecarlo", "nbody", "server"}

const constructs = "./bench/tools/testdata/constructs"

// A config is one way of building and running a program, and one column of a
// table.
type config struct {
	bin    string // the directory of its programs
	traces bool   // run with LIBOMPTARGET_PROFILE set
	isSlow bool   // run only half as many times
}

var (
	bare, off = config{bin: "bare"}, config{bin: "off"}
	tools     = []config{{bin: "check", isSlow: true}, {bin: "off", traces: true}, {bin: "profile", isSlow: true}}
)

var (
	// An example times its offloaded part itself.
	exampleTime   = regexp.MustCompile(` in ([\d.]+)s \(serial Go`)
	constructTime = regexp.MustCompile(`^([\d.e-]+)\n([\d.e-]+)\n`)
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("tools: ")
	runs := flag.Int("runs", 7, "runs of each program, of which the quickest counts; half as many with -check or -profile")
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
		times, err := fastest(dir, name, exampleTime, append([]config{off}, tools...), runs)
		if err != nil {
			return err
		}
		fmt.Printf("| `%s` | %.0f |", name, 1e3*times[0][0])
		for _, t := range times[1:] {
			fmt.Printf(" %.2f× |", t[0]/times[0][0])
		}
		fmt.Println()
	}
	times, err := fastest(dir, filepath.Base(constructs), constructTime, append([]config{bare, off}, tools...), runs)
	if err != nil {
		return err
	}
	fmt.Println("\n| One kernel, ns | Hooks compiled out | Tools off | `-check` | Trace | `-profile` |\n|---|--:|--:|--:|--:|--:|")
	for i, row := range []string{"On resident data", "With 4 KiB to map, both ways"} {
		fmt.Printf("| %s |", row)
		for _, t := range times {
			fmt.Printf(" %.0f |", 1e9*t[i])
		}
		fmt.Println()
	}
	return nil
}

func build(dir string, names []string) error {
	overlay, err := withoutHooks(dir)
	if err != nil {
		return err
	}
	all := []string{constructs}
	for _, name := range names {
		all = append(all, "./examples/"+name)
	}
	ompgo := filepath.Join(dir, "ompgo.exe")
	command := func(bin string, args ...string) []string {
		return append([]string{ompgo, "build", "-offload-arch=none", "-o", filepath.Join(dir, bin) + string(filepath.Separator)}, args...)
	}
	for _, args := range [][]string{
		{"go", "build", "-o", ompgo, "./cmd/ompgo"},
		command("bare", "-overlay="+overlay, constructs),
		command("off", all...),
		append(command("check", "-check"), all...),
		append(command("profile", "-profile"), all...),
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, out)
		}
	}
	return nil
}

// fastest runs a program under each config. The pattern seconds matches the
// times that the program prints, and fastest returns the least value of each
// time for each config.
func fastest(dir, name string, seconds *regexp.Regexp, configs []config, runs int) ([][]float64, error) {
	best := make([][]float64, len(configs))
	for run := range runs { // The configs take turns, because a machine's speed drifts.
		for i, w := range configs {
			if w.isSlow && run%2 != 0 {
				continue
			}
			times, err := w.time(dir, name, seconds)
			if err != nil {
				return nil, err
			}
			for j, t := range best[i] {
				times[j] = min(times[j], t)
			}
			best[i] = times
		}
	}
	return best, nil
}

func (w config) time(dir, name string, seconds *regexp.Regexp) ([]float64, error) {
	cmd := exec.Command(filepath.Join(dir, w.bin, name))
	cmd.Env = append(os.Environ(), "OMPGO_PLUGINS=generic", "TMPDIR="+dir, "LIBOMPTARGET_PROFILE=")
	if w.traces {
		cmd.Env = append(cmd.Env, "LIBOMPTARGET_PROFILE="+filepath.Join(dir, "trace.json"))
	}
	out, err := cmd.CombinedOutput()
	match := seconds.FindStringSubmatch(string(out))
	if err != nil || match == nil {
		return nil, fmt.Errorf("%s/%s has not run to its end (%v)\n%s", w.bin, name, err, out)
	}
	times := make([]float64, len(match)-1)
	for i, text := range match[1:] {
		times[i], err = strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, err
		}
	}
	return times, nil
}
