package standin

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// A Driver controls the stand-in of this process. Its methods may be called from
// any goroutine.
type Driver struct {
	t           testing.TB
	lib         *dynlib.Library
	ignoreLeaks bool

	mu     sync.Mutex
	locked [][]byte // keeps alive the memory that AppLock was given
}

// HSA controls the stand-in for ROCr.
type HSA struct{ *Driver }

// CU controls the stand-in for the CUDA driver.
type CU struct{ *Driver }

func load(t testing.TB, soname string) *Driver {
	t.Helper()
	lib, err := dynlib.Open(soname)
	must(t, err)
	if lib.Func("standin_live") == 0 {
		t.Fatalf("the %s of this process is not the stand-in", soname)
	}
	return &Driver{t: t, lib: lib}
}

// Symbol returns the address of one of the library's functions, or 0.
func (d *Driver) Symbol(name string) uintptr { return uintptr(d.lib.Func(name)) }

// control returns one of the functions that the stand-in exports for tests.
func (d *Driver) control(name string) dynlib.Func { return d.lib.Func("standin_" + name) }

// lines calls a control that returns text for its caller to free.
func (d *Driver) lines(control string) []string {
	text := d.control(control).Call()
	defer d.control("free").Call(text)
	return strings.FieldsFunc(dynlib.String(text), func(r rune) bool { return r == '\n' })
}

func isTrue(result uintptr) bool { return byte(result) != 0 }

func (d *Driver) checkName(function string) {
	d.t.Helper()
	if function != "" && d.Symbol(function) == 0 {
		d.t.Errorf("the stand-in has no function %s", function)
	}
}

// CallCounts returns how often each function has been called, by its exported name.
func (d *Driver) CallCounts() map[string]int {
	counts := make(map[string]int)
	for _, line := range d.lines("calls") {
		name, n, _ := strings.Cut(line, " ")
		counts[name], _ = strconv.Atoi(n) // The stand-in printed it.
	}
	return counts
}

// Calls returns how often a function has been called. "" stands for all.
func (d *Driver) Calls(function string) (calls int) {
	d.t.Helper()
	d.checkName(function)
	for name, n := range d.CallCounts() {
		if function == "" || name == function {
			calls += n
		}
	}
	return calls
}

// Fail plans a [Failure], counted from now, in place of any earlier plan. n = 0 plans
// no failure. A resource that the failure keeps from being freed does not count as a leak.
func (d *Driver) Fail(function string, n int, s Status) {
	d.t.Helper()
	d.checkName(function)
	name := append([]byte(function), 0)
	d.control("fail").Call(uintptr(unsafe.Pointer(&name[0])), uintptr(n), uintptr(s))
}

// Failed returns the function at which the planned failure has happened, or "".
func (d *Driver) Failed() string { return dynlib.String(d.control("failed").Call()) }

// Hold keeps the devices from starting any work until Release.
func (d *Driver) Hold() { d.control("hold").Call(1) }

// Release ends a Hold.
func (d *Driver) Release() { d.control("hold").Call(0) }

// Pending returns the number of operations that have been submitted and have not ended.
func (d *Driver) Pending() int { return int(d.control("pending").Call()) }

// Live lists what would be a leak now. Each line starts with a kind, such as "memory",
// "lock", "svm", "signal", "queue", "executable", "context", "stream", "event" or "module".
func (d *Driver) Live() []string { return d.lines("live") }

// IgnoreLeaks lets the test end with live resources.
func (d *Driver) IgnoreLeaks() { d.ignoreLeaks = true }

func (d *Driver) checkLeaks() {
	if live := d.Live(); len(live) > 0 && !d.ignoreLeaks && !d.t.Failed() {
		d.t.Errorf("leaked:\n%s", strings.Join(live, "\n"))
	}
}

// Violations returns the violations during f, which then do not end the process.
func (d *Driver) Violations(f func()) (violations []string) {
	d.control("collect").Call()
	defer func() { violations = d.lines("collected") }()
	f()
	return nil
}

// Read fills b from memory that some GPU reaches at p, and reports whether one does.
func (d *Driver) Read(p uintptr, b []byte) bool { return d.access(p, b, 0) }

// Write is the reverse of Read.
func (d *Driver) Write(p uintptr, b []byte) bool { return d.access(p, b, 1) }

func (d *Driver) access(p uintptr, b []byte, write uintptr) bool {
	return isTrue(d.control("access").Call(p, uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), write))
}

// Locked reports whether one lock or registration, anyone's, covers b.
func (d *Driver) Locked(b []byte) bool {
	return isTrue(d.control("locked").Call(uintptr(unsafe.Pointer(&b[0])), uintptr(len(b))))
}

// AppLock pins b as an application would, through the vendor's library, and returns
// the device's address for it.
func (d *Driver) AppLock(b []byte) uintptr {
	d.t.Helper()
	d.mu.Lock()
	d.locked = append(d.locked, b)
	d.mu.Unlock()
	p := d.control("app_lock").Call(uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
	if p == 0 {
		d.t.Errorf("the application cannot lock %d bytes at %p", len(b), b)
	}
	return p
}

// AppUnlock undoes AppLock.
func (d *Driver) AppUnlock(b []byte) {
	d.t.Helper()
	if !isTrue(d.control("app_unlock").Call(uintptr(unsafe.Pointer(&b[0])))) {
		d.t.Errorf("the application cannot unlock %p", b)
	}
}

// AppAlloc allocates pinned host memory that every GPU reaches, as an application would.
func (d *Driver) AppAlloc(size int) []byte {
	d.t.Helper()
	p := d.control("app_alloc").Call(uintptr(size))
	if p == 0 {
		d.t.Errorf("the application cannot allocate %d bytes", size)
		return make([]byte, size)
	}
	return raw.Bytes(p, uintptr(size))
}

// AppFree undoes AppAlloc.
func (d *Driver) AppFree(b []byte) {
	d.t.Helper()
	if !isTrue(d.control("app_free").Call(raw.Address(b))) {
		d.t.Errorf("the application cannot free %p", b)
	}
}

// QueueError makes the next dispatch suspend its queue and report s.
func (d *HSA) QueueError(s Status) { d.control("queue_error").Call(uintptr(s)) }

// MemoryFault makes the next dispatch or copy fault, which stops its GPU for good.
func (d *HSA) MemoryFault() { d.control("memory_fault").Call() }

// FailCopy makes the next copy end with a negative signal.
func (d *HSA) FailCopy() { d.control("fail_copy").Call() }

// SVM reports whether p lies in an SVM range that every GPU may access.
func (d *HSA) SVM(p uintptr) bool { return isTrue(d.control("svm").Call(p)) }

// StickyError makes the next copy or kernel fail its context for good, with s.
func (d *CU) StickyError(s Status) { d.control("sticky_error").Call(uintptr(s)) }
