package osmem

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// On Linux x/sys makes raw system calls. That matters here: the sanitizers,
// which include the race detector's runtime, can turn libc's mlock into a no-op.

func (system) lock(b []byte) error {
	err := unix.Mlock(b)
	if err != nil {
		// The kernel flags the range one mapping at a time and then faults it
		// in, and undoes nothing when either step fails. None of these pages
		// was locked before, so all can be cleared. If munlock fails, it does
		// so where mlock did, past the pages that were flagged.
		_ = unix.Munlock(b)
	}
	return os.NewSyscallError("mlock", err)
}

// alreadyLocked also returns pages under MLOCK_ONFAULT that have not been
// touched. They keep that mode, and are locked from their first use.
func (system) alreadyLocked(r run) ([]run, error) {
	if found, err := anyLocked(r); err != nil || !found {
		return nil, err
	}
	if r.end-r.first == 1 {
		return []run{r}, nil
	}
	var locked []run
	for p := r.first; p < r.end; p++ {
		one := run{p, p + 1}
		found, err := anyLocked(one)
		if err != nil {
			return nil, err
		}
		if found {
			locked = appendRun(locked, one)
		}
	}
	return locked, nil
}

// anyLocked reports whether some page of r is locked. With these flags msync
// only walks the mappings in the range, and fails with EBUSY at a locked one.
func anyLocked(r run) (bool, error) {
	// The address must be a page boundary, which unix.Msync would need as a
	// slice that starts outside the caller's object.
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, r.first.address(), r.size(), unix.MS_ASYNC|unix.MS_INVALIDATE)
	if errno == 0 || errno == unix.EBUSY {
		return errno == unix.EBUSY, nil
	}
	err := os.NewSyscallError("msync", errno)
	if errors.Is(err, unix.ENOMEM) {
		err = fmt.Errorf("part of the range is not mapped: %w", err)
	}
	return false, err
}
