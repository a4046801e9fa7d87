package locktest

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func mapPages(t *testing.T, n int) []byte {
	t.Helper()
	b, err := unix.Mmap(-1, 0, n*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Munmap(b) })
	return b
}

func TestLocked(t *testing.T) {
	b := mapPages(t, 3)
	before := Locked(t)
	if err := unix.Mlock(b); err != nil {
		t.Fatal(err)
	}
	if got := Locked(t) - before; got != uint64(len(b)) {
		t.Errorf("Locked rose by %d, want %d", got, len(b))
	}
}

func TestLimitBindsEveryThread(t *testing.T) {
	t.Run("a name (with) [pattern]+ characters/and a slash", func(t *testing.T) {
		b := mapPages(t, 2)
		if !Limited(t, uint64(len(b)/2)) {
			if err := unix.Mlock(b); err != nil {
				t.Errorf("the parent is limited too: %v", err)
			}
			return
		}
		if err := unix.Mlock(b[:len(b)/2]); err != nil {
			t.Errorf("within the limit: %v", err)
		}
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				runtime.LockOSThread() // the thread ends, so the next goroutine gets another
				if err := unix.Mlock(b); !errors.Is(err, unix.ENOMEM) {
					t.Errorf("over the limit: got %v, want ENOMEM", err)
				}
			})
		}
		wg.Wait()
	})
}

// The test starts itself as a parent whose child ends in each possible way.
func TestParentReportsTheChild(t *testing.T) {
	const endingEnv = "LOCKTEST_ENDING"
	if ending := os.Getenv(endingEnv); ending != "" {
		if !Limited(t, 0) {
			return
		}
		switch ending {
		case "fail":
			t.Error("the child's complaint")
		case "skip":
			t.Skip("the child's excuse")
		case "exit":
			unix.Exit(0)
		}
		return
	}
	exe, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ ending, verdict, detail string }{
		{"pass", "PASS", ""},
		{"fail", "FAIL", "the child's complaint"},
		{"skip", "SKIP", "the child's excuse"},
		{"exit", "FAIL", "did not run the test"},
	} {
		cmd := exec.Command(exe, "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), endingEnv+"="+c.ending, "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		if (err != nil) != (c.verdict == "FAIL") ||
			!strings.Contains(string(out), "\n--- "+c.verdict+": "+t.Name()) ||
			!strings.Contains(string(out), c.detail) {
			t.Errorf("%s: want %s with %q, got error %v and:\n%s", c.ending, c.verdict, c.detail, err, out)
		}
	}
}
