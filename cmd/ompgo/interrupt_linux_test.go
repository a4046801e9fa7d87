package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// A heldModule is a module with a compiled kernel, and an ompgo cache of its own. A build of it can
// be held: paused at the moment when ompgo calls go, clang or lld.
type heldModule struct {
	*testing.T
	dir string
	env []string
}

// wrapper is the script that takes the place of go, clang and lld. It holds a call that matches the
// pattern $HOLD and has not been held before: it leaves a partial output file as a compiler would,
// reports the call on file descriptor 3, and waits until descriptor 4 is closed.
const wrapper = `#!/bin/sh
call="${0##*/} $*"
case $call in $HOLD)
	if mkdir "$HELD/$(echo "$call" | cksum)" 2>/dev/null; then
		case $call in *'-o kernels.'*) echo half >"${call##* }" ;; esac
		echo "$call" >&3
		read -r _ <&4
	fi
esac
exec '%s' "$@"
`

const heldMain = `package main

func main() {
	x := []int{0}
	//omp:target
	x[0] = answer()
	println("answer", x[0])
}
`

func newHeldModule(t *testing.T) *heldModule {
	if !runsImages {
		t.Skip("no compiled kernels on this system")
	}
	if harness.Race {
		t.Skip("the race detector sees nothing between processes, and TestScripts runs the same builds under it")
	}
	t.Parallel()
	h, m := findHost(t), &heldModule{T: t, dir: t.TempDir()}
	for _, name := range []string{"bin", "held", "tmp"} {
		harness.Must(m, os.Mkdir(m.path(name), 0o777))
	}
	for name, program := range map[string]string{"go": "go", "clang": "clang-22", "ld.lld": "ld.lld-22"} {
		m.write("bin/"+name, fmt.Sprintf(wrapper, tools.Program(t, program)))
	}
	harness.WriteModule(t, m.dir, "example.com/m")
	m.write("main.go", heldMain)
	m.setAnswer(1)
	m.env = append(h.environment(m.dir), "PATH="+m.path("bin")+":"+os.Getenv("PATH"), "OMPGO_CLANG="+m.path("bin/clang"),
		"OMPGO_OFFLOAD_ARCH=native", "HELD="+m.path("held"), "TMPDIR="+m.path("tmp"))
	return m
}

func (m *heldModule) path(name string) string { return filepath.Join(m.dir, name) }

func (m *heldModule) write(name, text string) {
	// A child that another test forks meanwhile would hold a script open, which then cannot run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	harness.Must(m, os.WriteFile(m.path(name), []byte(text), 0o777))
}

// setAnswer changes what the kernel calls, in a file that has no directive.
func (m *heldModule) setAnswer(n int) {
	m.write("answer.go", fmt.Sprintf("package main\n\nfunc answer() int { return %d }\n", n))
}

// A build is a run of ompgo in a process group of its own.
type build struct {
	*heldModule
	cmd     *exec.Cmd
	program string
	output  bytes.Buffer
	held    string   // the call at which it waits, or "" if it has ended
	alive   *os.File // reaches EOF once all the build's processes have ended
	gate    *os.File // Closing it releases the held call.
}

// start starts to build a program. It returns when the build is held at a call that matches the shell
// pattern hold, or has ended.
func (m *heldModule) start(program, hold string) *build {
	alive, report, err := os.Pipe()
	harness.Must(m, err)
	wait, gate, err := os.Pipe()
	harness.Must(m, err)
	m.Cleanup(func() { alive.Close(); gate.Close() })
	r := &build{heldModule: m, cmd: exec.Command("ompgo", "build", "-o", program), program: program, alive: alive, gate: gate}
	r.cmd.Dir, r.cmd.Env, r.cmd.ExtraFiles = m.dir, append([]string{"HOLD=" + hold}, m.env...), []*os.File{report, wait}
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.SysProcAttr = &r.output, &r.output, &syscall.SysProcAttr{Setpgid: true}
	harness.Must(m, errors.Join(r.cmd.Start(), report.Close(), wait.Close()))
	r.held, err = bufio.NewReader(alive).ReadString('\n')
	if err != io.EOF {
		harness.Must(m, err)
	}
	return r
}

// mustBeHeld fails if the build has ended.
func (r *build) mustBeHeld() *build {
	r.Helper()
	if r.held == "" {
		r.Fatalf("the build was never held: %v\n%s", r.cmd.Wait(), &r.output)
	}
	return r
}

// finish lets the build go on to its end.
func (r *build) finish() *build {
	r.Helper()
	if err := errors.Join(r.gate.Close(), r.cmd.Wait()); err != nil {
		r.Fatalf("building %s: %v\n%s", r.program, err, &r.output)
	}
	return r
}

// answers runs the program, and checks what its native kernel gives.
func (r *build) answers(want int) {
	r.Helper()
	cmd := exec.Command(r.path(r.program))
	cmd.Env = []string{"LIBOMPTARGET_INFO=0x10"}
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.HasSuffix(out, fmt.Appendln(nil, "answer", want)) || !bytes.Contains(out, []byte("runs its code for")) {
		r.Fatalf("%s does not print the answer %d from a native kernel: %v\n%s", r.program, want, err, out)
	}
}

// kill sends a signal to ompgo alone, or to its process group as a terminal does, and waits for all
// the build's processes to end.
func (r *build) kill(s syscall.Signal, group bool) {
	r.Helper()
	pid := r.cmd.Process.Pid
	if group {
		pid = -pid
	}
	harness.Must(r, syscall.Kill(pid, s))
	harness.Must(r, r.alive.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(r.alive); err != nil {
		r.Fatalf("after the signal %q, this is still running: %s", s, r.held)
	}
	if r.cmd.Wait() == nil {
		r.Fatalf("the build succeeds after the signal %q during %s", s, r.held)
	}
}

// Each build is killed one call later than the build before, and starts with the cache that the killed builds have left.
func TestKilledBuildsLeaveNothingBroken(t *testing.T) {
	harness.SkipIfShort(t)
	if signal.Ignored(os.Interrupt) { // In the background of a script. Children would inherit that.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	m, killed := newHeldModule(t), ""
	r := m.start("program", "*")
	for i := 0; r.held != ""; i, r = i+1, m.start("program", "*") {
		killed += r.held
		if strings.Contains(r.held, "kernels.c") {
			r.kill(syscall.SIGKILL, false)
		} else {
			r.kill(syscall.SIGINT, i%2 == 0)
		}
	}
	r.finish().answers(1)
	for _, call := range []string{"go env", "go list", "clang --version", "kernels.c", "ld.lld", "go build"} {
		if !strings.Contains(killed, call) {
			t.Errorf("no build was killed during %q, only during\n%s", call, killed)
		}
	}
	if litter, err := os.ReadDir(m.path("tmp")); err != nil || len(litter) > 0 {
		t.Errorf("the temporary directory has %v: %v", litter, err)
	}
}

func TestBuildsShareTheCache(t *testing.T) {
	harness.SkipIfShort(t)
	m := newHeldModule(t)
	linking := m.start("linking", "ld.lld *").mustBeHeld()
	compiling := m.start("compiling", "clang *kernels.c*").mustBeHeld()
	harness.Must(m, os.Remove(m.path(".home/ompgo/pruned"))) // This makes the next build prune the cache.
	translated := m.start("translated", "go build *").mustBeHeld()
	m.start("killed", "go env *").mustBeHeld().kill(syscall.SIGKILL, true)
	for _, r := range []*build{compiling, linking, translated} {
		r.finish().answers(1)
	}
}

// What is compiled must be what the cache's key was made from.
func TestEditDuringABuildIsNotCached(t *testing.T) {
	m := newHeldModule(t)
	r := m.start("program", "go list *-export*").mustBeHeld()
	m.setAnswer(2)
	r.finish()
	m.setAnswer(1)
	m.start("program", "").finish().answers(1)
}
