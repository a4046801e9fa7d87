package runner

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// The test binary is also the command and its workers. These variables say what else it has.
const (
	asCommand    = "OMPCONFORM_TEST_COMMAND"     // It is ompconform, with the sample cases.
	forceKernels = "OMPCONFORM_TEST_ANY_KERNELS" // No case is skipped for its kernels.
)

const patience = 5 * time.Minute

func TestMain(m *testing.M) {
	// This comes after the cases' declared variables have made the default runtime, as the
	// init function of a plugin may.
	if os.Getenv("OMPGO_PLUGINS") == "bare" {
		rtl.Register(rtl.Provider{Name: "bare", New: func(cfg envcfg.Config) rtl.Plugin { return bare{generic.Provider().New(cfg)} }})
	}
	if os.Getenv(forceKernels) != "" {
		for _, c := range suite.All() {
			c.Needs &^= suite.Kernels
		}
	}
	if os.Getenv(asCommand) != "" {
		addSamples()
		Main()
	}
	serveIfWorker()
	// The outcomes must not depend on the settings of whoever runs the tests.
	_, settings := envcfg.Parse(os.LookupEnv)
	for _, s := range settings {
		os.Unsetenv(s.Name)
	}
	os.Setenv("OMPGO_LOCAL_RANK", "0")
	os.Exit(m.Run())
}

// bare is the least that a plugin can be: no Go kernels, and no optional interface.
type bare struct{ rtl.Plugin }

func (p bare) Devices() ([]rtl.Info, error) {
	list, err := p.Plugin.Devices()
	for i := range list {
		list[i].Name, list[i].RunsGo = "Bare", false
		list[i].UnifiedMemory = os.Getenv(forceKernels) != "" // So that no case is skipped for that.
	}
	return list, err
}

func (p bare) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	if os.Getenv("OMPCONFORM_TEST_BAD_CLOSE") != "" {
		return unclosable{d}, err
	}
	return struct{ rtl.Driver }{d}, err
}

type unclosable struct{ rtl.Driver }

func (unclosable) Close() error { return errors.New("the driver is busy") }

func pass(t *suite.T) { t.True("it runs", true) }

// addSamples adds cases that do all that a case should not.
func addSamples() {
	add := func(name string, needs suite.Needs, run func(*suite.T), env ...string) {
		suite.Add(suite.Case{Variant: name, About: "A sample.", Needs: needs, Env: env, Run: run})
	}
	leak := func(name string, f func(t *suite.T) error) {
		add("bad/"+name, 0, func(t *suite.T) {
			pass(t)
			t.Must(f(t))
		})
	}
	leak("entry", func(t *suite.T) error { return t.Dev.Enter(target.Slice(target.To, make([]int32, 3)).Named("lost")) })
	leak("allocation", func(t *suite.T) error {
		_, err := target.Allocate[byte](t.Dev, target.DeviceMemory, 100)
		return err
	})
	leak("lock", func(t *suite.T) error {
		_, err := target.Lock(t.Dev, make([]byte, 100))
		return err
	})
	leak("default", func(t *suite.T) error { return t.Runtime.SetDefaultDevice(2) })
	leak("must", func(*suite.T) error { return errors.New("a step has failed") })
	leak("goexit", func(*suite.T) error { runtime.Goexit(); return nil })
	leak("panic", func(*suite.T) error { panic("in the case") })
	leak("exit", func(*suite.T) error { os.Exit(0); return nil })
	leak("crash", func(*suite.T) error {
		fmt.Fprintln(os.Stderr, strings.Repeat("a long trace\n", 10_000))
		go panic("on another goroutine")
		select {}
	})
	add("bad/nothing", 0, func(t *suite.T) { t.Must(nil) })
	add("bad/unequal", 0, func(t *suite.T) { suite.Equal(t, "the list", []int{1, 2}, []int{1, 3}) })
	add("bad/zz_passes", 0, pass)
	add("hang", 0, func(*suite.T) { time.Sleep(time.Hour) })

	add("sample/fails", 0, func(t *suite.T) { t.True("1 < 0 & \x01", false) })
	add("sample/passes", 0, func(t *suite.T) {
		fmt.Print("a driver's chatter without a line end")
		pass(t)
	})
	add("sample/two", suite.TwoDevices, func(t *suite.T) { t.True("the other device is another", t.Other != nil && t.Other != t.Dev) })
	add("needs/kernels", suite.Kernels, pass)
	add("needs/locks", suite.Locks, pass)
	add("needs/unified", suite.UnifiedMemory, pass)
	where := func(t *suite.T) {
		t.Must(fmt.Errorf("device %d, %s, lock %q", t.Dev.Num(), t.Dev.Info().Name, os.Getenv(lockVariable)))
	}
	add("where/any", 0, where)
	add("where/own", 0, where, lockVariable+"=mandatory")
}

// A commandRun is how ompconform has ended.
type commandRun struct {
	t              *testing.T
	status         int
	stdout, stderr string
}

func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Env = append(append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0"), env...)
	return cmd
}

func ompconform(t *testing.T, env []string, args ...string) commandRun {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return commandRun{t, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// want checks the exit status, and that standard error has the text, or is empty if that is.
func (r commandRun) want(status int, stderr string) commandRun {
	r.t.Helper()
	if r.status != status || !strings.Contains(r.stderr, stderr) || stderr == "" && r.stderr != "" {
		r.t.Errorf("got the status %d, want %d and %q on standard error\nstdout: %s\nstderr: %s", r.status, status, stderr, r.stdout, r.stderr)
	}
	return r
}

// prints checks that standard output has the texts in that order, and ends with the last.
func (r commandRun) prints(texts ...string) {
	r.t.Helper()
	rest := r.stdout
	for _, text := range texts {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			r.t.Fatalf("%q does not come in its turn:\n%s", text, r.stdout)
		}
	}
	if rest != "" {
		r.t.Errorf("the output goes on with %q", rest)
	}
}
