package runner

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

// A console prints the progress and the results of a run.
type console struct {
	out         io.Writer
	verbose     bool
	terminal    bool // out is a terminal, whose last line shows the running case
	done, total int  // numbers of cases
}

func newConsole(out io.Writer, verbose bool, total int) *console {
	c := &console{out: out, verbose: verbose, total: total}
	if f, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		stat, err := f.Stat()
		c.terminal = err == nil && stat.Mode()&os.ModeCharDevice != 0
	}
	return c
}

func (c *console) begin(d device) {
	fmt.Fprintf(c.out, "device %d: %s (%s, plugin %s)\n", d.Number, d.Name, d.Arch, d.Plugin)
}

func (c *console) starting(name string) {
	if c.terminal {
		fmt.Fprintf(c.out, "[%d/%d] %.64s", c.done+1, c.total, name) // A line that wraps could not be erased.
	}
}

func (c *console) ended(r result) {
	c.done++
	if c.terminal {
		fmt.Fprint(c.out, "\r\x1b[K") // Erase the line that starting has printed.
	}
	switch {
	case r.Status == failed:
		fmt.Fprintf(c.out, "FAIL %s\n    %s\n", r.title(), strings.ReplaceAll(r.Message, "\n", "\n    "))
	case !c.verbose:
	case r.Status == skipped:
		fmt.Fprintf(c.out, "skip %s: %s\n", r.title(), r.Message)
	default:
		fmt.Fprintf(c.out, "ok   %s (%.3fs)\n", r.title(), r.Seconds)
	}
}

func (c *console) end(r report) {
	reasons := map[string]int{}
	for _, res := range r.Cases {
		if res.Status == skipped {
			reasons[res.Message]++
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		fmt.Fprintf(c.out, "skipped %d because %s\n", reasons[reason], reason)
	}
	fmt.Fprintf(c.out, "%d passed, %d failed, %d skipped\n", r.Passed, r.Failed, r.Skipped)
}

// listCases prints the name and the description of each case.
func listCases(out io.Writer, cases []*suite.Case) error {
	if len(cases) == 0 {
		return errors.New("no case matches")
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, c := range cases {
		if c.Run == nil {
			fmt.Fprintf(table, "%s\tNot in Go: %s\n", c.Name(), c.NotInGo)
		} else {
			fmt.Fprintf(table, "%s\t%s\n", c.Name(), c.About)
		}
	}
	return table.Flush()
}
