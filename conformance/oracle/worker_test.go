//go:build linux

package oracle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A job is a program for a worker.
type job struct {
	Program   string
	Forbidden departure // one that is not allowed for
	Fatal     bool      // LLVM is to get the construct at FatalStep even though ours fails it
	FatalStep int
}

// An outcome is what came of a job.
type outcome struct {
	Operations tally[string] // that were compared, by kind
	Departures tally[departure]
	Refusals   []refusal
	Difference *difference
	Step       int  // of the difference
	Spent      bool // the worker has ended

	output string // of a worker that died, in its last step
}

type tally[K comparable] map[K]int

func (t tally[K]) add(more tally[K]) (sum int) {
	for k, n := range more {
		t[k], sum = t[k]+n, sum+n
	}
	return sum
}

// workerVariable names LLVM's library, and makes the test binary a worker.
const workerVariable = "OMPGO_ORACLE_WORKER"

func TestMain(m *testing.M) {
	library := os.Getenv(workerVariable)
	if library == "" {
		os.Exit(m.Run())
	}
	if err := serve(library, os.Stdin, os.NewFile(3, "outcomes")); err != nil {
		fmt.Fprintln(os.Stderr, "the worker cannot go on:", err)
		os.Exit(1)
	}
}

// serve does jobs of one setting, for as long as LLVM can be brought back to its start.
func serve(library string, jobs io.Reader, outcomes io.Writer) error {
	runtime.LockOSThread()
	memory, err := newHostMemory()
	err = cmp.Or(err, unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
	if err != nil {
		return err
	}
	var l *llvm
	for in, out := json.NewDecoder(jobs), json.NewEncoder(outcomes); ; {
		var j job
		if err := in.Decode(&j); err != nil {
			return err
		}
		p, err := parseProgram(j.Program)
		if err == nil && l == nil {
			l, err = loadLLVM(library, p.setting.unified)
		}
		if err != nil {
			return err
		}
		m, err := play(j, p, l, memory)
		if err != nil {
			return err
		}
		m.Spent = m.Difference != nil || j.Forbidden != "" || !m.clear()
		if err := cmp.Or(l.forgetOutput(), out.Encode(m.outcome)); err != nil || m.Spent {
			return err
		}
	}
}

// A referee hands programs of one setting to workers, and outlives them.
type referee struct {
	library  string
	setting  setting
	patience time.Duration // for one program

	worker   *exec.Cmd // or nil
	jobs     io.WriteCloser
	outcomes *os.File
	output   *os.File
}

func (r *referee) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_APPEND); err != nil {
		return err
	}
	r.output = os.NewFile(uintptr(fd), "output")
	outcomes, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	cmd := exec.Command(self)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, r.outcomes = r.output, r.output, []*os.File{theirs}, outcomes
	cmd.Env = []string{workerVariable + "=" + r.library, "GOTRACEBACK=single", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"),
		"LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS=" + r.setting.lock,
		fmt.Sprint("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=", r.setting.attachAlways), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	r.jobs, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	err = cmd.Start()
	if err == nil {
		r.worker = cmd
	}
	return err
}

// stop ends the worker, and returns all that it has printed for its last job.
func (r *referee) stop() string {
	if r.worker == nil {
		return ""
	}
	_ = r.worker.Process.Kill() // It may have ended by itself.
	_ = r.worker.Wait()
	output, _ := io.ReadAll(io.NewSectionReader(r.output, 0, 1<<30))
	r.output.Close()
	r.outcomes.Close()
	r.worker = nil
	return string(output)
}

// The subjects of the differences in which a worker is lost.
const (
	aborted = "LLVM aborts"
	crashed = "the worker dies"
	hung    = "the worker hangs"
)

// run does a job. The death or silence of the worker is a difference like any other.
func (r *referee) run(j job) (o outcome, err error) {
	if r.worker == nil {
		if err := r.start(); err != nil {
			return o, err
		}
	}
	if err := r.outcomes.SetReadDeadline(time.Now().Add(r.patience)); err != nil {
		return o, err
	}
	err = json.NewEncoder(r.jobs).Encode(j)
	if err == nil {
		err = json.NewDecoder(r.outcomes).Decode(&o)
	}
	if err == nil {
		if o.Spent {
			r.stop()
		}
		return o, nil
	}
	o.output = r.stop()
	if i := strings.LastIndex(o.output, stepMarker); i >= 0 {
		var step string
		step, o.output, _ = strings.Cut(o.output[i+len(stepMarker):], "\n")
		o.Step, _ = strconv.Atoi(step)
	} else if !errors.Is(err, os.ErrDeadlineExceeded) {
		return o, fmt.Errorf("the worker did not reach the program:\n%s", o.output)
	}
	o.output, _, _ = strings.Cut(o.output, "\ngoroutine 2 ") // The others are the collector's.
	switch words, _, _ := strings.Cut(o.output, "SIGABRT"); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		o.Difference = &difference{hung, fmt.Sprint("there is no answer after ", r.patience)}
	case strings.Contains(words, "omptarget fatal error"):
		o.Difference = &difference{aborted, words}
	default:
		o.Difference = &difference{crashed, o.output}
	}
	return o, nil
}

// confirm has LLVM try a construct that has failed here. There is no difference if it
// aborts there, for the same cause.
func (r *referee) confirm(p program, f refusal, forbidden departure) (outcome, error) {
	o, err := r.run(job{Program: p.String(), Forbidden: forbidden, Fatal: true, FatalStep: f.Step})
	if d := o.Difference; d != nil && d.Subject == aborted && o.Step == f.Step {
		o.Difference = nil
		if f.Alone && !strings.Contains(d.Detail, causes[f.Cause].message) {
			o.Difference = &difference{"causes", fmt.Sprintf("ours is %q, and LLVM says\n%s", causes[f.Cause].err, d.Detail)}
		}
	}
	return o, err
}

// judge runs a program, and if its last operation fails here confirms that too.
func (r *referee) judge(p program, forbidden departure) (outcome, error) {
	o, err := r.run(job{Program: p.String(), Forbidden: forbidden})
	if n := len(o.Refusals); err == nil && o.Difference == nil && n != 0 && o.Refusals[n-1].Step == len(p.ops)-1 {
		return r.confirm(p, o.Refusals[n-1], forbidden)
	}
	return o, err
}
