package osmem

import (
	"errors"
	"fmt"
	"os"
	"structs"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Like Linux, Windows does not count the locks of a page: one VirtualUnlock releases the page
// however often it was locked. So this package must not unlock pages that the application has
// locked itself. alreadyLocked finds those pages in the attributes of the working set.

func (system) lock(b []byte) error {
	err := windows.VirtualLock(address(b), uintptr(len(b)))
	if err != nil {
		// A failed call is not documented to leave nothing locked. None of
		// these pages was locked before, so all can be cleared.
		_ = windows.VirtualUnlock(address(b), uintptr(len(b)))
	}
	return os.NewSyscallError("VirtualLock", err)
}

func (system) unlock(b []byte) error {
	return os.NewSyscallError("VirtualUnlock", windows.VirtualUnlock(address(b), uintptr(len(b))))
}

// workingSetEntry is PSAPI_WORKING_SET_EX_INFORMATION of psapi.h. The address is an integer,
// because the start of a page may lie outside the Go object that is being locked.
type workingSetEntry struct {
	_          structs.HostLayout
	address    uintptr
	attributes uintptr
}

func (system) alreadyLocked(r run) ([]run, error) {
	const batchPages = 4096
	var locked []run
	buf := make([]workingSetEntry, min(r.end-r.first, batchPages))
	for first := r.first; first < r.end; first += batchPages {
		batch := buf[:min(r.end-first, batchPages)]
		for i := range batch {
			batch[i] = workingSetEntry{address: (first + page(i)).address()}
		}
		if err := queryWorkingSet(uintptr(unsafe.Pointer(&batch[0])), len(batch)); err != nil {
			return nil, err
		}
		for i, entry := range batch {
			if a := windows.PSAPI_WORKING_SET_EX_BLOCK(entry.attributes); a.Valid() && a.Locked() {
				p := first + page(i)
				locked = appendRun(locked, run{p, p + 1})
			}
		}
	}
	return locked, nil
}

// queryWorkingSet fills in n entries. x/sys takes their address as an integer,
// so go:uintptrescapes is needed to keep them alive and off the movable stack.
//
//go:uintptrescapes
func queryWorkingSet(entries uintptr, n int) error {
	size := uint32(n) * uint32(unsafe.Sizeof(workingSetEntry{}))
	return os.NewSyscallError("QueryWorkingSetEx", windows.QueryWorkingSetEx(windows.CurrentProcess(), entries, size))
}

func isLimitError(err error) bool { return errors.Is(err, windows.ERROR_WORKING_SET_QUOTA) }

// limitAdvice states the limit on locked memory and how to raise it.
func limitAdvice() string {
	var minimum, maximum uintptr
	var flags uint32
	windows.GetProcessWorkingSetSizeEx(windows.CurrentProcess(), &minimum, &maximum, &flags)
	return fmt.Sprintf("the limit is the minimum working set of %d bytes, raise it with SetProcessWorkingSetSize "+
		"(the Windows counterpart of RLIMIT_MEMLOCK and `ulimit -l`)", minimum)
}
