package standin

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// childVariable holds the name of the test that a child process is there for.
const childVariable = "STANDIN_TEST"

// Run runs the current test or benchmark again in a child process that has this
// stand-in, and calls body only there. A test may call it once. The test fails on
// a violation, and on anything that is still live after body and its cleanups.
func (c ROCr) Run(t testing.TB, body func(*HSA)) {
	t.Helper()
	if d := enter(t, c); d != nil {
		body(&HSA{d})
	}
}

// Run is like [ROCr.Run].
func (c CUDA) Run(t testing.TB, body func(*CU)) {
	t.Helper()
	if d := enter(t, c); d != nil {
		body(&CU{d})
	}
}

// enter returns the stand-in in the child. In the parent it runs the child, and returns nil.
func enter(t testing.TB, c Config) *Driver {
	t.Helper()
	switch os.Getenv(childVariable) {
	case "":
		env := environment(t, c)
		if c.collects() {
			env = append(env, clobberEnv())
		}
		rerun(t, env)
		return nil
	case t.Name():
		d := load(t, c.library().soname)
		t.Cleanup(d.checkLeaks)
		if c.collects() {
			d.forceCollections()
		}
		fmt.Println(entered)
		return d
	}
	t.Fatalf("a stand-in is already running for %s", os.Getenv(childVariable))
	return nil
}

// entered is printed by the child, so that the parent can tell a pass from a child that ran no test.
const entered = "running on a stand-in driver"

func rerun(t testing.TB, env []string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, childFlags(t)...)
	// The race detector would sleep for a second at the exit.
	cmd.Env = append(os.Environ(), childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	cmd.Env = append(cmd.Env, env...)
	bytes, err := cmd.CombinedOutput()
	out := string(bytes)
	switch {
	case err != nil:
		t.Fatalf("on the stand-in: %v\n%s", err, out)
	case !strings.Contains(out, entered):
		t.Fatalf("the child process did not reach the stand-in:\n%s", out)
	case strings.Contains(out, "--- SKIP: "+t.Name()+" "):
		t.Skip(out)
	}
	if b, ok := t.(*testing.B); ok {
		reportMetrics(b, out)
	} else if testing.Verbose() {
		t.Log(out)
	}
}

func childFlags(t testing.TB) []string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	pattern := strings.Join(levels, "/")

	var flags []string
	flag.Visit(func(f *flag.Flag) {
		switch f.Name {
		case "test.short", "test.benchtime", "test.benchmem", "test.gocoverdir":
		default:
			if strings.HasPrefix(f.Name, "test.") {
				return
			}
		}
		flags = append(flags, "-"+f.Name+"="+f.Value.String())
	})
	test, ok := t.(*testing.T)
	if !ok {
		return append(flags, "-test.run=^$", "-test.bench="+pattern)
	}
	if deadline, ok := test.Deadline(); ok {
		// A child that hangs prints its stacks before the parent gives up.
		flags = append(flags, "-test.timeout="+max(time.Until(deadline)*9/10, time.Millisecond).String())
	}
	return append(flags, "-test.v", "-test.run="+pattern)
}

// reportMetrics replaces the parent's results with the child's.
func reportMetrics(b *testing.B, out string) {
	for line := range strings.Lines(out) {
		if !strings.Contains(line, " ns/op") {
			continue
		}
		fields := strings.Fields(line)
		for i := len(fields) - 2; i > 0; i -= 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				b.ReportMetric(value, fields[i+1])
			}
		}
	}
}
