package osmem

import (
	"os"

	"golang.org/x/sys/unix"
)

// lock needs no cleanup, as the kernel unwires what a failed call had wired.
// A munlock here would take away a wiring of the application's.
func (system) lock(b []byte) error { return os.NewSyscallError("mlock", unix.Mlock(b)) }

// alreadyLocked has nothing to find. Wiring nests per call on macOS, so our one
// munlock of a page undoes only our one mlock.
func (system) alreadyLocked(run) ([]run, error) { return nil, nil }
