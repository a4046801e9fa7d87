package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/locktest"
)

const lockMode = "LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS="

// An invocation is one run of the program. The outputs are patterns for the whole text.
type invocation struct {
	env, args      string
	status         int
	stdout, stderr string
}

func correct(elements, device string) string {
	return `saxpy: ` + elements + ` elements, 3 launches on device ` + device + `, \d+ cores\): correct, \S+ GB/s\n`
}

func (v invocation) check(t *testing.T, program string) (stderr string) {
	t.Helper()
	r := harness.Run(t, "", strings.Fields("OMPGO_PLUGINS=generic "+v.env), program, strings.Fields("-steps 3 "+v.args)...)
	matches := func(pattern, text string) bool { return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(text) }
	if r.Status != v.status || !matches(v.stdout, r.Stdout) || !matches(v.stderr, r.Stderr) {
		t.Errorf("%s saxpy %s: status %d\n%s%swant status %d, output %#q and errors %#q",
			v.env, v.args, r.Status, r.Stdout, r.Stderr, v.status, v.stdout, v.stderr)
	}
	return r.Stderr
}

func checkLockModes(t *testing.T, program string) {
	for _, mode := range []string{"off", "on", "mandatory"} {
		invocation{env: lockMode + mode, stdout: correct("524288", `0 \(CPU`)}.check(t, program)
	}
}

func TestProgram(t *testing.T) {
	harness.SkipIfRace(t)
	program := harness.Build(t, "examples/saxpy")
	t.Run("lock modes", func(t *testing.T) { checkLockModes(t, program) })

	t.Run("devices and arguments", func(t *testing.T) {
		for _, v := range []invocation{
			{env: "OMP_DEFAULT_DEVICE=3", args: "-n 1001", stdout: correct("1001", `3 \(CPU`)},
			{env: "OMP_TARGET_OFFLOAD=disabled", args: "-n 1", stdout: correct("1", `0 \(host`)},
			{env: "OMP_DEFAULT_DEVICE=9", status: 1, stderr: `omptarget: .*OMP_DEFAULT_DEVICE.*\n`},
			{env: "OMPGO_GENERIC_MEMORY=3M", status: 1, stderr: `omptarget: .*main\.go:\d+: device 0: [xy] .*out of memory.*\n`},
			{args: "-n 0", status: 2, stderr: `saxpy: .*positive.*\n`},
			{args: "extra", status: 2, stderr: `saxpy: .*no other arguments\n`},
		} {
			v.check(t, program)
		}
	})

	t.Run("trace", func(t *testing.T) {
		const (
			prefix  = `omptarget device 0 info: `
			p       = `0x[0-9a-f]{16}`
			created = prefix + `Creating new map entry with HstPtrBase=` + p + `, HstPtrBegin=(` + p + `), TgtAllocBegin=` + p +
				`, TgtPtrBegin=(` + p + `), Size=4000, DynRefCount=1, HoldRefCount=0, Name=(\w)\n`
			removed = prefix + `Removing map entry with HstPtrBegin=(` + p + `), TgtPtrBegin=(` + p + `), Size=4000, Name=(\w)\n`
		)
		trace := invocation{env: "LIBOMPTARGET_INFO=8", args: "-n 1000",
			stdout: correct("1000", `0 \(CPU`), stderr: created + created + removed + removed}.check(t, program)
		entries := func(pattern string) (list []string) {
			for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(trace, -1) {
				list = append(list, m[3]+" "+m[1]+" "+m[2])
			}
			return slices.Sorted(slices.Values(list))
		}
		if in, out := entries(created), entries(removed); len(in) != 2 || in[0][0] != 'x' || in[1][0] != 'y' || !slices.Equal(in, out) {
			t.Errorf("created %q and removed %q, want x and y both times", in, out)
		}
	})
}

func TestUnderAnOrdinaryUsersLockLimit(t *testing.T) {
	harness.SkipIfRace(t)
	if !locktest.Limited(t, 8<<20) {
		return
	}
	program := harness.Build(t, "examples/saxpy")
	checkLockModes(t, program)
	const tooLarge = "1100000" // 4.2 MiB a slice
	for _, v := range []invocation{
		{env: lockMode + "on", args: "-n " + tooLarge, stdout: correct(tooLarge, `0 \(CPU`)},
		{env: lockMode + "mandatory", args: "-n " + tooLarge, status: 1, stderr: `omptarget: .*cannot lock host memory.*ulimit -l.*\n`},
	} {
		v.check(t, program)
	}
}
