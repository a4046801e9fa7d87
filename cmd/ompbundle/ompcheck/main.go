// Ompcheck tests the runtime on this machine's NVIDIA and AMD GPUs, and writes a report.
// It runs in the folder that ompbundle builds.
//
// Usage:
//
//	ompcheck [-o report.md] [-limit duration] [-short] [-run regexp]
//
// For each vendor with a GPU it runs the plugin contract checker and the
// conformance suite in every lock mode, and then benchmarks. Each of these
// steps is a separate process with its own share of the time limit, so a step
// that crashes or hangs does not stop the others. The exit status is 1 if a
// step fails or there is no GPU.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	_ "github.com/omptarget-go/omptarget/plugins/amdgpu"
	_ "github.com/omptarget-go/omptarget/plugins/cuda"
)

var plugins = []string{"cuda", "amdgpu"}

type options struct {
	self   string        // the path of this program, which lies in the bundle's folder
	report string        // the path of the report to write
	limit  time.Duration // for all steps together
	short  bool
	cases  string // a regexp for the names of the conformance cases to run
}

// file returns the path of a file in the bundle.
func (o options) file(elem ...string) string {
	return filepath.Join(filepath.Dir(o.self), filepath.Join(elem...))
}

func main() {
	var o options
	flag.StringVar(&o.report, "o", "report.md", "the `file` to write")
	flag.DurationVar(&o.limit, "limit", 7*time.Minute+30*time.Second, "how long all steps together may take")
	flag.BoolVar(&o.short, "short", false, "measure only a little, to try the bundle out")
	flag.Func("run", "take only the conformance cases whose names match this `regexp`", func(s string) error {
		o.cases = s
		_, err := regexp.Compile(s)
		return err
	})
	step := flag.String("step", "", "do only the step with this `name`, in this process, on the plugin of OMPGO_PLUGINS")
	flag.Parse()
	if flag.NArg() > 0 || o.limit <= 0 {
		fmt.Fprintln(os.Stderr, "ompcheck takes no arguments but flags, and -limit must be positive")
		os.Exit(2)
	}
	var err error
	o.self, err = os.Executable()
	if err == nil && *step != "" {
		err = doStep(o, *step)
	} else if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = checkAll(ctx, o)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ompcheck:", err)
		os.Exit(1)
	}
}
