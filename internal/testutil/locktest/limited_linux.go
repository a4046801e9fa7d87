package locktest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// childEnv is set in the subprocess.
const childEnv = "LOCKTEST_CHILD"

func limited(t *testing.T, limit uint64) bool {
	t.Helper()
	if os.Getenv(childEnv) != "" {
		setLimit(t, limit)
		return true
	}
	out, err := runWithoutCapability(childCommand(t))
	reported := func(verdict string) bool {
		return strings.Contains(out, "--- "+verdict+": "+t.Name()+" (")
	}
	switch {
	case err != nil:
		t.Errorf("subprocess limited to %d locked bytes: %v\n%s", limit, err, out)
	case reported("SKIP"):
		t.Skipf("subprocess skipped the test:\n%s", out)
	case !reported("PASS"):
		t.Errorf("subprocess did not run the test:\n%s", out)
	}
	return false
}

// setLimit lowers the soft limit only, so that a later call may raise it.
func setLimit(t *testing.T, limit uint64) {
	t.Helper()
	_, caps, err := capabilities()
	if err != nil {
		t.Fatal(err)
	}
	if caps[0].Effective&ipcLock != 0 {
		t.Fatal("the subprocess still has CAP_IPC_LOCK, which overrides the limit")
	}
	var rlimit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &rlimit); err != nil {
		t.Fatalf("reading RLIMIT_MEMLOCK: %v", err)
	}
	rlimit.Cur = limit
	if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &rlimit); err != nil {
		t.Fatalf("setting RLIMIT_MEMLOCK to %d under a hard limit of %d: %v", limit, rlimit.Max, err)
	}
}

// childCommand returns a command that runs t and no other test.
func childCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	exe, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := []string{"-test.v", "-test.run=" + pattern}
	if deadline, ok := t.Deadline(); ok {
		// The child times out first, so that its stacks are the ones shown.
		args = append(args, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	for _, name := range []string{"test.short", "test.gocoverdir"} {
		if f := flag.Lookup(name); f != nil {
			args = append(args, "-"+name+"="+f.Value.String())
		}
	}
	cmd := exec.Command(exe, args...)
	// By default the race detector sleeps for a second at exit.
	cmd.Env = append(os.Environ(), childEnv+"=1", "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	return cmd
}

// runWithoutCapability runs cmd without CAP_IPC_LOCK and returns its output.
//
// Capabilities belong to a thread, and a Go program that uses cgo cannot change
// them on all of its threads. So one thread gives the capability up and starts
// the child, all of whose threads inherit the loss. The user stays the same,
// and with it the access to the test's files.
func runWithoutCapability(cmd *exec.Cmd) (string, error) {
	var out []byte
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked: the thread ends with the goroutine
		err := dropCapability()
		if err == nil {
			out, err = cmd.CombinedOutput()
		}
		done <- err
	}()
	err := <-done
	return string(out), err
}

const ipcLock = 1 << unix.CAP_IPC_LOCK

// dropCapability takes CAP_IPC_LOCK from this thread and the programs it
// starts. Doing so needs no privilege.
func dropCapability() error {
	header, caps, err := capabilities()
	if err != nil {
		return err
	}
	caps[0].Effective &^= ipcLock
	caps[0].Permitted &^= ipcLock
	caps[0].Inheritable &^= ipcLock
	if err := unix.Capset(&header, &caps[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	// Otherwise root regains every capability at exec.
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

func capabilities() (header unix.CapUserHeader, caps [2]unix.CapUserData, err error) {
	header.Version = unix.LINUX_CAPABILITY_VERSION_3
	err = os.NewSyscallError("capget", unix.Capget(&header, &caps[0]))
	return header, caps, err
}
