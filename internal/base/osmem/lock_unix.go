//go:build linux || darwin

package osmem

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func (system) unlock(b []byte) error { return os.NewSyscallError("munlock", unix.Munlock(b)) }

// isLimitError reports whether err means that the limit on locked memory was reached.
func isLimitError(err error) bool {
	return errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN)
}

// limitAdvice states the limit on locked memory and how to raise it.
func limitAdvice() string {
	var limit unix.Rlimit
	switch err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); {
	case err != nil:
		return "RLIMIT_MEMLOCK is unknown, raise it with `ulimit -l`"
	case limit.Cur == unix.RLIM_INFINITY:
		return "RLIMIT_MEMLOCK (`ulimit -l`) is unlimited, so the system may be short of memory"
	default:
		return fmt.Sprintf("RLIMIT_MEMLOCK is %d bytes, raise it with `ulimit -l` (which counts KiB)", limit.Cur)
	}
}
