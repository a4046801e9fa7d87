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

// A console tells a person how the run goes.
type console struct {
	out         io.Writer
	verbose     bool
	terminal    bool // its last line shows the progress
	done, total int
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
		fmt.Fprint(c.out, "\r\x1b[K")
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

func list(out io.Writer, rows []*suite.Case) error {
	if len(rows) == 0 {
		return errors.New("no case matches")
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, c := range rows {
		if c.Run == nil {
			fmt.Fprintf(table, "%s\tNot in Go: %s\n", c.Name(), c.NotInGo)
		} else {
			fmt.Fprintf(table, "%s\t%s\n", c.Name(), c.About)
		}
	}
	return table.Flush()
}
