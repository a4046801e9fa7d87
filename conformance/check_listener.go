package conformance

import (
	"fmt"
	"runtime"
	"time"
	"unsafe"
	"weak"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// whileMapped calls DataMapped for host, then f, and then DataUnmapped. It checks that neither
// notification changes host's bytes. DataUnmapped is called even if f stops the check.
func (c *checker) whileMapped(d rtl.Driver, what string, host []byte, f func()) {
	listener := d.(rtl.MapListener)
	notify := func(name string, method func([]byte) error) {
		before := append([]byte(nil), host...)
		c.must(name+" of "+what, method(host))
		c.same(what+" after "+name, host, before)
	}
	notify("DataMapped", listener.DataMapped)
	defer notify("DataUnmapped", listener.DataUnmapped)
	f()
}

// checkListener gives an [rtl.MapListener] each kind of range that the runtime may give it.
func checkListener(c *checker) {
	if _, ok := c.driver.(rtl.MapListener); !ok {
		return
	}
	c.listenerTakesAnyMemory()
	c.listenerKeepsNeighboursApart()
	c.listenerKeepsDevicesApart()
	c.listenerLeavesLocksAlone()
	c.listenerDropsMemory()
	c.concurrently(4, func(c *checker, i int) {
		host := noise(i, 5000)
		for range 50 {
			c.whileMapped(c.driver, "one of several ranges at once", host, runtime.Gosched)
		}
	})
}

// listenerTakesAnyMemory maps Go memory of several sizes, the driver's own host memory, and
// read-only memory.
func (c *checker) listenerTakesAnyMemory() {
	for i, size := range []int{1, 5000, 1<<20 + 1} {
		host, what := noise(i, size), fmt.Sprintf("%d bytes", size)
		// The second round maps the same range again. roundTrip changes the bytes before it uploads them.
		for round := range 2 {
			c.whileMapped(c.driver, what, host, func() { c.roundTrip(what+" that are mapped", c.driver, c.pageable(host), 10+round) })
			c.roundTrip(what+" that were mapped", c.driver, c.pageable(host), 20+round)
		}
	}

	const size = 100
	pinned := c.alloc(c.driver, rtl.HostMemory, size)
	host := c.buffer(raw.Bytes(pinned, size), pinned)
	c.whileMapped(c.driver, "the device's host memory", host.Bytes, func() { c.roundTrip("mapped host memory", c.driver, host, 30) })

	const constant = "a string that lies in read-only memory"
	readOnly := unsafe.Slice(unsafe.StringData(constant), len(constant))
	c.whileMapped(c.driver, "read-only memory", readOnly, func() {
		q, p := c.queue(c.driver), c.alloc(c.driver, rtl.DeviceMemory, len(readOnly))
		c.put(q, p, readOnly)
		c.same("an upload from mapped read-only memory", c.get(q, p, len(readOnly)), readOnly)
	})
}

// listenerKeepsNeighboursApart maps and unmaps ranges that share pages with a range that stays
// mapped.
func (c *checker) listenerKeepsNeighboursApart() {
	memory := noise(1, 20_000)
	kept := memory[101:9000]
	c.whileMapped(c.driver, "a range inside a page", kept, func() {
		for i, neighbour := range [][]byte{memory[:101], memory[9000:9001], memory[9000:]} {
			c.whileMapped(c.driver, "a neighbour", neighbour, func() { c.roundTrip("a mapped neighbour", c.driver, c.pageable(neighbour), i) })
			c.roundTrip("a range whose neighbour was unmapped", c.driver, c.pageable(kept), 10+i)
		}
		c.roundTrip("partly mapped memory", c.driver, c.pageable(memory), 20)
	})
}

// listenerKeepsDevicesApart has two devices map equal, nested and partly overlapping ranges.
func (c *checker) listenerKeepsDevicesApart() {
	other, memory := c.openSecond(), noise(1, 40_000)
	mine := memory[10_000:30_000]
	c.whileMapped(c.driver, "the first device's range", mine, func() {
		for i, r := range [][2]int{{10_000, 30_000}, {10_000, 20_000}, {20_000, 40_000}, {0, 40_000}} {
			theirs, what := memory[r[0]:r[1]], fmt.Sprintf("[%d:%d] beside another device's [10000:30000]", r[0], r[1])
			c.whileMapped(other, what, theirs, func() { c.roundTrip(what, other, c.pageable(theirs), i) })
			c.roundTrip("a range that another device has unmapped", c.driver, c.pageable(mine), 10+i)
		}
	})
}

// listenerLeavesLocksAlone locks memory before it is mapped, as the lock modes do, and while it
// is mapped, as a program may. Each lock must outlast the mapping.
func (c *checker) listenerLeavesLocksAlone() {
	host := noise(1, 5000)
	c.whileMapped(c.driver, "pageable memory", host, func() { c.notPinned("mapped memory", host) })
	locker, ok := c.driver.(rtl.Locker)
	if !ok {
		return
	}
	before, during := c.lock(locker, noise(2, 5000)), c.pageable(noise(3, 5000))
	c.whileMapped(c.driver, "locked memory", before.Bytes, func() { c.roundTrip("locked and mapped memory", c.driver, before, 4) })
	c.whileMapped(c.driver, "pageable memory", during.Bytes, func() { during = c.lock(locker, during.Bytes) })
	c.roundTrip("memory that was locked before its mapping", c.driver, before, 5)
	c.roundTrip("memory that was locked during its mapping", c.driver, during, 6)
}

// listenerDropsMemory checks that the garbage collector can free memory that was unmapped.
func (c *checker) listenerDropsMemory() {
	host := noise(1, 5000)
	reference := weak.Make(&host[0])
	c.whileMapped(c.driver, "memory that is then dropped", host, func() {})
	// Try several times: a sync.Pool drops its pointers only after two collections, and another
	// goroutine may hold a pointer for a moment.
	for range 20 {
		runtime.GC()
		if reference.Value() == nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
	c.faultf("the plugin still refers to memory after DataUnmapped")
}
