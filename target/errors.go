package target

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// An Error is the failure of a construct or of a device routine. It names the
// device, the source line, the data and, for a conflict, the earlier mapping.
type Error = mapping.Error

// A Source is a position in a source file.
type Source = mapping.Source

// The causes that callers can tell apart with [errors.Is].
var (
	// ErrInvalid is an argument or clause that is malformed, or not allowed in that call.
	ErrInvalid = maptable.ErrInvalid
	// ErrNoDevice is a device that does not exist, or cannot be used.
	ErrNoDevice = errors.New("no such device")
	// ErrClosed is the use of a runtime after Close.
	ErrClosed = errors.New("the runtime is closed")
	// ErrOverlap is a range that overlaps a mapping without fitting into it.
	ErrOverlap = mapping.ErrOverlap
	// ErrNotPresent is absent data under the [Present] modifier.
	ErrNotPresent = mapping.ErrNotPresent
	// ErrPartlyMapped is a slice or pointer whose data is mapped only in part, where the device
	// needs all of it. A kernel can use the mapped part through a [View].
	ErrPartlyMapped = errors.New("is only partly mapped")
	// ErrNotAssociated is a [Disassociate] without its [Associate].
	ErrNotAssociated = mapping.ErrNotAssociated
	// ErrOutOfMemory is a failed allocation. See [OutOfMemoryError].
	ErrOutOfMemory = rtl.ErrOutOfMemory
	// ErrNotAllocated is memory that has been freed, or is not the device's.
	ErrNotAllocated = rtl.ErrNotAllocated
	// ErrNotHostMemory is device memory where the host's is needed, as in a map clause.
	ErrNotHostMemory = rtl.ErrNotHostMemory
	// ErrInUse is memory that is still mapped, locked or held.
	ErrInUse = rtl.ErrInUse
	// ErrWrongImage is a kernel or image that has no form which the device can run.
	ErrWrongImage = rtl.ErrWrongImage
	// ErrNoSymbol is a name that an image lacks.
	ErrNoSymbol = rtl.ErrNoSymbol
	// ErrLockFailed is host memory that the system would not lock.
	ErrLockFailed = rtl.ErrLockFailed
	// ErrLockOverlap is a range that overlaps locked memory without fitting into it.
	ErrLockOverlap = rtl.ErrLockOverlap
	// ErrNotLocked is an [Unlock] without its [Lock].
	ErrNotLocked = rtl.ErrNotLocked
)

// invalid returns an error that wraps ErrInvalid.
func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// fail wraps err in an Error that names the device, the site and, if cl is not nil, the data. An
// err that is an Error already is returned unchanged. d may be nil.
func (d *Device) fail(at site.Site, cl *maptable.Clause, err error) error {
	return d.failIn(observe.Other, at, cl, err)
}

// failIn is like fail, but also tells the checker, the profile and the trace which operation has
// failed.
func (d *Device) failIn(operation observe.Operation, at site.Site, cl *maptable.Clause, err error) error {
	if e, ok := err.(*Error); ok {
		return e
	}
	d.watchFailure(operation, at, cl, err)
	num := InitialDevice
	if d != nil {
		num = d.num
	}
	return maptable.NewError(num, at, cl, err)
}

// An OutOfMemoryError is the cause of an [Error] when a device has no room.
type OutOfMemoryError struct {
	Kind      Kind
	Requested envcfg.Bytes
	Live      envcfg.Bytes // the memory of that kind that is in use, after the failed construct was undone
	Owners    []Owner      // the five largest owners at most, largest first
	Err       error        // the plugin's error
}

// An Owner is a variable and a source line, with the total of the device memory that the line has
// allocated for the variable and that is still in use.
type Owner struct {
	Name   string
	Source Source
	Size   envcfg.Bytes
}

func (e *OutOfMemoryError) Unwrap() error { return e.Err }

func (e *OutOfMemoryError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v; asked for %v of %v memory with %v live", e.Err, e.Requested, e.Kind, e.Live)
	separator := "; the largest owners are "
	for _, o := range e.Owners {
		fmt.Fprintf(&b, "%s%s (%v, %v)", separator, o.Name, o.Size, o.Source)
		separator = ", "
	}
	return b.String()
}

// explain adds detail to an Error about memory. For ErrNotHostMemory it names the device that owns
// the memory, and for ErrOutOfMemory it lists the largest owners of that kind of memory.
func (d *Device) explain(err error, kind Kind) error {
	e, ok := errors.AsType[*Error](err)
	if ok && e.Err == ErrNotHostMemory {
		e.Err = fmt.Errorf("%w; it belongs to %s", e.Err, d.runtime.nameOwner(rtl.Ptr(e.Host)))
	}
	if !ok || d.IsHost() || !errors.Is(e.Err, ErrOutOfMemory) {
		return err
	}
	sizes := map[Owner]envcfg.Bytes{}
	if kind == DeviceMemory {
		for _, m := range d.table.Entries() {
			if !m.Associated {
				sizes[Owner{Name: m.Name, Source: m.Source}] += envcfg.Bytes(m.Size)
			}
		}
	}
	for _, a := range d.plugin.Allocations() {
		if a.Kind == kind {
			sizes[Owner{Name: "an allocation", Source: a.Site.Source()}] += envcfg.Bytes(a.Size)
		}
	}
	owners := slices.SortedFunc(maps.Keys(sizes), func(a, b Owner) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source.Line, b.Source.Line))
	})
	const maxOwners = 5
	owners = owners[:min(len(owners), maxOwners)]
	for i, o := range owners {
		owners[i].Size = sizes[o]
	}
	e.Err = &OutOfMemoryError{kind, envcfg.Bytes(e.Size), d.plugin.PoolStats(kind).Live, owners, e.Err}
	return err
}

// A PanicError is the cause of an [Error] when a kernel or a mapper has panicked.
type PanicError struct {
	Value  any    // the argument of panic
	Source Source // where the panic happened
	Stack  []byte // the stack of the goroutine that panicked; nil for a compiled kernel

	skipsDeferred string // see [abi.Form.SkipsDeferred]
	// isLimit says that Go code would not have panicked, and gaveUp that the launch is therefore made again.
	isLimit, gaveUp bool
}

func (e *PanicError) Error() string {
	text := fmt.Sprintf("panic at %v: %v", e.Source, e.Value)
	if e.skipsDeferred != "" {
		text += " (the compiled kernel cannot run its deferred calls during a panic: " + e.skipsDeferred + ")"
	}
	return text
}

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// newPanicError must be called by the deferred function that recovered value.
func newPanicError(value any) *PanicError {
	return &PanicError{Value: value, Source: site.OfPanic(), Stack: debug.Stack()}
}
