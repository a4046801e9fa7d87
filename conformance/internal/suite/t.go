package suite

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
	"github.com/omptarget-go/omptarget/target"
)

// A T is one run of a case. Its checks may be called from any goroutine, but not from a kernel. A
// failed check lets the case go on, unless its documentation says otherwise.
type T struct {
	// Runtime is the default runtime, which directives use.
	Runtime *target.Runtime
	// Dev is the default device, or the host if the case's Env disables all devices.
	Dev *target.Device
	// Other is a second device, for a case that needs TwoDevices.
	Other *target.Device

	stderr string // the file that the process's standard error goes to

	mu       sync.Mutex // guards the fields below
	checks   int
	failures []string
	cleanups []func()
}

// check counts a check, and records its failure at the line of the case.
func (t *T) check(ok bool, format string, args ...any) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checks++
	if !ok {
		t.failures = append(t.failures, caller()+fmt.Sprintf(format, args...))
	}
	return ok
}

// caller returns the positions of the case's functions on the stack, outermost first.
func caller() (prefix string) {
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if strings.Contains(f.Function, "/internal/cases/") {
			prefix = fmt.Sprintf("%s:%d: %s", filepath.Base(f.File), f.Line, prefix)
		}
	}
	return prefix
}

// True checks that ok is true. what states the condition, for the message.
func (t *T) True(what string, ok bool) bool { return t.check(ok, "not so: %s", what) }

// Equal checks that got is want, and otherwise shows their difference.
func Equal[V any](t *T, what string, got, want V, options ...cmp.Option) bool {
	diff := cmp.Diff(want, got, options...)
	return t.check(diff == "", "%s (-want +got):\n%s", what, strings.TrimRight(diff, "\n"))
}

// Must fails and ends the case if err is not nil. It is for steps that the rest of the case depends
// on. A Must that succeeds does not count as a check.
func (t *T) Must(err error) {
	if err != nil {
		t.check(false, "%v", err)
		runtime.Goexit()
	}
}

// Is checks that errors.Is(err, cause). It returns the [target.Error] that err wraps, or the zero
// Error if there is none.
func (t *T) Is(what string, err, cause error) target.Error {
	t.check(errors.Is(err, cause), "%s: got the error %v, want the cause %v", what, err, cause)
	if e, ok := errors.AsType[*target.Error](err); ok {
		return *e
	}
	return target.Error{}
}

// Fails is like [T.Is] for the error that a directive in f panics with.
func (t *T) Fails(what string, cause error, f func()) target.Error {
	return t.Is(what, Catch(f), cause)
}

// Catch returns the error that a directive in f panics with, or nil.
func Catch(f func()) (err error) {
	defer func() {
		if v := recover(); v != nil {
			e, ok := v.(error)
			if _, isRuntimes := errors.AsType[*target.Error](e); !ok || !isRuntimes {
				panic(v)
			}
			err = e
		}
	}()
	f()
	return nil
}

// Cleanup calls f when the case has ended. Cleanups run in reverse order.
func (t *T) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}
