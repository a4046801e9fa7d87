package osmem

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
)

// Lock locks the pages under b into RAM until the matching [Unlock]. The
// caller must keep b referenced and mapped until then. An empty b is a no-op.
//
// Locks nest, and buffers may overlap or share a page: a page stays locked
// while any Lock covers it. A page that the application had locked by its own
// means before the first Lock is left as it is. The system keeps no count, so
// the application must not lock or unlock a page while a Lock covers it.
//
// A Lock that fails changes nothing. Its error wraps the system's error number.
func Lock(b []byte) error { return process.lock(system{}, b) }

// Unlock undoes one [Lock] of exactly the same bytes. If there is none, it
// returns an error and changes nothing. An empty b is a no-op.
//
// If the system fails to unlock a page, Unlock reports that, but still counts the Lock as undone.
// The caller is about to let go of the buffer, and a leftover count would make the next buffer at
// that address seem locked.
func Unlock(b []byte) error { return process.unlock(system{}, b) }

// Locked returns how many bytes lie in the pages that Lock has locked.
func Locked() uintptr {
	process.mu.Lock()
	defer process.mu.Unlock()
	return process.locked
}

// process is the only locker outside tests, as page locks are process-wide.
var process locker

// A pageLockAPI is the operating system's interface for locking whole pages, which tests replace. Its
// lock and unlock take bytes of the caller's buffer and round outwards themselves, so no pointer
// ever leaves the object.
type pageLockAPI interface {
	// alreadyLocked returns, in order, the pages of r that are locked now and
	// whose lock an unlock of ours would destroy.
	alreadyLocked(r run) ([]run, error)
	// lock locks all the pages under b or, if it fails, none. It is given only
	// pages that alreadyLocked did not return.
	lock(b []byte) error
	unlock(b []byte) error
}

// system is the pageLockAPI of the real operating system.
type system struct{}

// A locker makes the operating system's page locks nest. Its zero value is ready for use.
type locker struct {
	// mu guards the other fields. It is held across system calls, because a
	// count must never promise a lock that the kernel has yet to grant.
	mu      sync.Mutex
	buffers ledger
	pages   pageTable
	locked  uintptr // bytes in the pages that we locked, not the application
}

func (l *locker) lock(k pageLockAPI, b []byte) error {
	if len(b) == 0 {
		return nil
	}
	escape(b)
	defer runtime.KeepAlive(b)
	l.mu.Lock()
	defer l.mu.Unlock()

	pages := pagesUnder(b)
	ours, theirs, err := splitByOwner(k, l.pages.uncounted(pages))
	if err != nil {
		return fmt.Errorf("cannot lock %d bytes at %#x: %w", len(b), address(b), err)
	}
	for i, r := range ours {
		if err := k.lock(r.clip(b)); err != nil {
			return errors.Join(l.lockError(b, ours, err), unlockRuns(k, b, ours[:i]))
		}
	}
	l.buffers.add(b)
	l.pages.retain(pages)
	for _, r := range theirs {
		l.pages.markTheirs(r)
	}
	l.locked += totalSize(ours)
	return nil
}

func (l *locker) unlock(k pageLockAPI, b []byte) error {
	if len(b) == 0 {
		return nil
	}
	defer runtime.KeepAlive(b)
	l.mu.Lock()
	defer l.mu.Unlock()

	if !l.buffers.remove(b) {
		return fmt.Errorf("cannot unlock %d bytes at %#x: not locked", len(b), address(b))
	}
	freed := l.pages.release(pagesUnder(b))
	l.locked -= totalSize(freed)
	return unlockRuns(k, b, freed)
}

// lockError explains why the runs wanted for b could not all be locked.
func (l *locker) lockError(b []byte, wanted []run, err error) error {
	if !isLimitError(err) {
		return fmt.Errorf("cannot lock %d bytes at %#x: %w", len(b), address(b), err)
	}
	return fmt.Errorf("cannot lock %d bytes at %#x (%d more in whole pages, with %d already locked by the offload runtime): %w; %s",
		len(b), address(b), totalSize(wanted), l.locked, err, limitAdvice())
}

// splitByOwner divides runs that no Lock covers into those that are ours to
// lock and those that the application has locked.
func splitByOwner(k pageLockAPI, runs []run) (ours, theirs []run, err error) {
	for _, r := range runs {
		locked, err := k.alreadyLocked(r)
		if err != nil {
			return nil, nil, err
		}
		next := r.first
		for _, t := range locked {
			ours = appendRun(ours, run{next, t.first})
			next = t.end
		}
		ours = appendRun(ours, run{next, r.end})
		theirs = append(theirs, locked...)
	}
	return ours, theirs, nil
}

// unlockRuns unlocks runs of the pages under b, carrying on past a failure.
func unlockRuns(k pageLockAPI, b []byte, runs []run) error {
	var errs []error
	for _, r := range runs {
		part := r.clip(b)
		if err := k.unlock(part); err != nil {
			errs = append(errs, fmt.Errorf("cannot unlock %d bytes at %#x: %w", len(part), address(part), err))
		}
	}
	return errors.Join(errs...)
}

// escape makes the compiler keep b's array off the stack, where it could move
// away from the pages that were locked. The store never runs.
func escape(b []byte) {
	if sink.enabled {
		sink.b = b
	}
}

var sink struct {
	enabled bool
	b       []byte
}
