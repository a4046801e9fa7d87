// Package conformance checks a plugin against the contract of package rtl.
//
// [CheckPlugin], in check.go, is for a plugin's own tests. It calls the plugin as the runtime would, and
// reports each breach of the contract, called a fault. The cases that were ported from LLVM run
// on a plugin through package [github.com/omptarget-go/omptarget/conformance/runner].
package conformance

import (
	"bytes"
	"context"
	_ "embed" // for ProbeSource
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

// ProbeSource is C for the kernels that [CheckPlugin] launches. Compile it for the
// plugin's devices.
//
//go:embed probe/probe.c
var ProbeSource string

// CheckPlugin exercises a plugin's first two devices, and returns all the faults that it finds as
// one error. It checks each optional interface that the plugin has, and then maps data through a
// runtime with the given settings, including their lock mode.
//
// A plugin that loads images needs the compiled [ProbeSource] among the probes. Probes that
// were compiled for other devices are skipped.
//
// CheckPlugin locks at most 4 MiB of host memory at a time. A check that has not ended after two
// minutes is a fault, and the remaining checks are skipped.
func CheckPlugin(provider rtl.Provider, settings envcfg.Config, probes ...[]byte) error {
	if provider.New == nil {
		return errors.New("the provider has no New function")
	}
	if err := settings.Validate(); err != nil {
		return err
	}
	var faults []error
	for _, check := range checks {
		c := &checker{provider: provider, settings: settings, probes: probes}
		found, ended := c.run(check.run)
		for _, fault := range found {
			faults = append(faults, fmt.Errorf("%s: %w", check.name, fault))
		}
		if !ended || c.driver == nil {
			break
		}
	}
	return errors.Join(faults...)
}

// A check tests one part of the contract. Its name starts the message of each fault that it finds.
type check struct {
	name string
	run  func(*checker)
}

var checks = []check{
	{"devices", checkDevices},
	{"allocation", checkAllocation},
	{"copies", checkCopies},
	{"order", checkOrder},
	{"cancelled waits", checkCancellation},
	{"rectangles", checkRectangles},
	{"fills", checkFills},
	{"peer copies", checkPeerCopies},
	{"markers", checkMarkers},
	{"locks", checkLocks},
	{"overlapping locks", checkOverlappingLocks},
	{"map notifications", checkListener},
	{"Go kernels", checkGoKernels},
	{"images", checkImages},
	{"concurrency", checkConcurrency},
	{"mapping", checkMapping},
}

// A checker is the state of one check. Each check gets a new plugin, with its first device open.
type checker struct {
	provider rtl.Provider
	settings envcfg.Config
	probes   [][]byte

	plugin  rtl.Plugin
	devices []rtl.Info
	driver  rtl.Driver

	faults   []error
	queues   []rtl.Queue
	cleanups []func()
	lent     [][]byte // host memory that was given to queues; it stays reachable until the check has ended
}

// checkTimeout is how long one check may take.
var checkTimeout = 2 * time.Minute

// run runs a check and its cleanups on a goroutine of their own. It reports whether they have ended in time.
func (c *checker) run(check func(*checker)) (faults []error, ended bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.protect(func() {
			c.plugin = c.provider.New(c.settings)
			if c.plugin == nil {
				c.stop("the provider's New function has returned nil")
			}
			var why error
			c.devices, why = c.plugin.Devices()
			if len(c.devices) == 0 {
				c.stop("there are no devices: %v", why)
			}
			c.driver = c.open(0)
			check(c)
		})
		for _, q := range c.queues { // A check that has stopped may have left operations pending on memory that the cleanups free.
			c.protect(func() { c.wait(q) })
		}
		for _, f := range slices.Backward(c.cleanups) {
			c.protect(f)
		}
	}()
	select {
	case <-done:
		return c.faults, true
	case <-time.After(checkTimeout):
		return []error{fmt.Errorf("it has not ended after %v", checkTimeout)}, false
	}
}

// stopped is the panic that ends a check after a fault.
type stopped struct{}

// protect calls f, and records a panic or a bad memory access in it as a fault.
func (c *checker) protect(f func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if v := recover(); v != nil && v != (stopped{}) {
			c.faultf("panic: %v", v)
		}
	}()
	f()
}

func (c *checker) faultf(format string, args ...any) {
	c.faults = append(c.faults, fmt.Errorf(format, args...))
}

// stop records a fault, and ends the check.
func (c *checker) stop(format string, args ...any) {
	c.faultf(format, args...)
	panic(stopped{})
}

// must stops the check with a fault if err is not nil. what names the call that returned err.
func (c *checker) must(what string, err error) {
	if err != nil {
		c.stop("%s: %w", what, err)
	}
}

// cleanup calls undo when the check has ended. Cleanups run in reverse order.
func (c *checker) cleanup(what string, undo func() error) {
	c.cleanups = append(c.cleanups, func() { c.must(what, undo()) })
}

func (c *checker) open(index int) rtl.Driver {
	d, err := c.plugin.Open(index)
	c.must("Open", err)
	c.cleanup("Driver.Close", d.Close)
	return d
}

// openSecond opens the second device, or the first once more if there is no other.
func (c *checker) openSecond() rtl.Driver { return c.open(min(1, len(c.devices)-1)) }

func (c *checker) alloc(d rtl.Driver, kind rtl.Kind, size int) rtl.Ptr {
	p, err := d.Alloc(kind, uintptr(size))
	c.must(fmt.Sprintf("Alloc of %d bytes of %v memory", size, kind), err)
	c.cleanup("Free", func() error { return d.Free(kind, p, uintptr(size)) })
	return p
}

// queue returns a queue as the runtime would get it.
func (c *checker) queue(d rtl.Driver) rtl.Queue {
	if s, ok := d.(rtl.Synchronous); ok {
		return s.SharedQueue()
	}
	q, err := d.NewQueue()
	c.must("NewQueue", err)
	c.cleanup("Queue.Close", q.Close)
	c.queues = append(c.queues, q)
	return q
}

// wait waits for a queue, unless the driver is synchronous. The runtime never waits for a
// synchronous driver's queue.
func (c *checker) wait(q rtl.Queue) {
	if _, done := c.driver.(rtl.Synchronous); !done {
		c.must("Wait", q.Wait(context.Background()))
	}
}

// pageable returns the HostBuffer for b, which is not pinned. A queue may store only a buffer's
// address, which the garbage collector does not see. So every buffer that the checker gives to a
// queue comes from pageable or from [checker.buffer], which both keep it reachable.
func (c *checker) pageable(b []byte) rtl.HostBuffer { return c.buffer(b, 0) }

// buffer is like pageable, for memory that is pinned at the device address pinned. Like the
// runtime, it does not pass that address to a synchronous driver.
func (c *checker) buffer(host []byte, pinned rtl.Ptr) rtl.HostBuffer {
	if _, ok := c.driver.(rtl.Synchronous); ok {
		pinned = 0
	}
	c.lent = append(c.lent, host)
	return rtl.HostBuffer{Bytes: host, Pinned: pinned}
}

// launch enqueues a kernel, and keeps its arguments reachable.
func (c *checker) launch(q rtl.Queue, l *rtl.Launch) {
	c.lent = append(c.lent, l.Args)
	c.must("Launch", q.Launch(l))
}

// put uploads src, and waits for it.
func (c *checker) put(q rtl.Queue, dst rtl.Ptr, src []byte) {
	c.must("Upload", q.Upload(dst, c.pageable(src)))
	c.wait(q)
}

// get downloads size bytes, and waits for them and for all earlier operations.
func (c *checker) get(q rtl.Queue, src rtl.Ptr, size int) []byte {
	dst := make([]byte, size)
	c.must("Download", q.Download(c.pageable(dst), src))
	c.wait(q)
	return dst
}

// same records a fault that names the first byte in which got and want differ, if there is one.
func (c *checker) same(what string, got, want []byte) {
	if !bytes.Equal(got, want) {
		i := 0
		for got[i] == want[i] {
			i++
		}
		c.faultf("%s: byte %d of %d is %#02x, want %#02x", what, i, len(want), got[i], want[i])
	}
}
