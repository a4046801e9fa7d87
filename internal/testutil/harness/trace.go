package harness

import (
	"regexp"
	"strings"
	"testing"
)

// TraceLaunches is the environment setting that makes the runtime print each kernel launch, and the
// arch of the image that it runs, to standard error. Like any tracing, it switches the runtime's
// fast paths off.
const TraceLaunches = "LIBOMPTARGET_INFO=16"

var traceLine = regexp.MustCompile(`.* device -?\d+ info: .*\n`)

// WithoutTrace returns a program's output without the lines of the runtime's trace.
func WithoutTrace(output string) string { return traceLine.ReplaceAllString(output, "") }

// CheckLaunches checks that a trace has launches, and that every launch has run the image for arch.
func CheckLaunches(t testing.TB, trace, arch string) {
	t.Helper()
	all := strings.Count(trace, " info: Launching kernel ")
	compiled := strings.Count(trace, " runs its code for "+arch+"\n")
	if all == 0 || compiled != all {
		t.Errorf("%d of %d launches have run the code for %s", compiled, all, arch)
	}
}
