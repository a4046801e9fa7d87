package conformance

import (
	"fmt"

	"github.com/omptarget-go/omptarget/rtl"
)

// lock locks host until the check ends.
func (c *checker) lock(locker rtl.Locker, host []byte) rtl.HostBuffer {
	pinned, err := locker.Lock(host)
	c.must(fmt.Sprintf("Lock of %d bytes", len(host)), err)
	c.cleanup("Unlock", func() error { return locker.Unlock(host) })
	return c.buffer(host, pinned)
}

// roundTrip checks that a device can read and write a buffer.
func (c *checker) roundTrip(what string, d rtl.Driver, host rtl.HostBuffer, seed int) {
	q, size := c.queue(d), len(host.Bytes)
	p := c.alloc(d, rtl.DeviceMemory, size)
	copy(host.Bytes, noise(seed, size))
	c.must("Upload from "+what, q.Upload(p, host))
	c.same("an upload from "+what, c.get(q, p, size), noise(seed, size))
	c.put(q, p, noise(seed+1, size))
	c.must("Download to "+what, q.Download(host, p))
	c.wait(q)
	c.same("a download to "+what, host.Bytes, noise(seed+1, size))
}

// notPinned checks that a [rtl.PinFinder] does not take host for memory that the application has pinned.
func (c *checker) notPinned(what string, host []byte) {
	finder, ok := c.driver.(rtl.PinFinder)
	if !ok {
		return
	}
	if r, found, err := finder.FindPinned(host); found || err != nil {
		c.faultf("FindPinned of %s gives %+v and %v, want nothing", what, r, err)
	}
}

// checkLocks locks one range, and then locks and unlocks adjacent ranges that share pages with it.
// Copies must work on all the ranges throughout.
func checkLocks(c *checker) {
	memory := make([]byte, 40_000)
	c.notPinned("pageable memory", memory)
	locker, ok := c.driver.(rtl.Locker)
	if !ok {
		return
	}
	kept := c.lock(locker, memory[101:9000])
	if _, synchronous := c.driver.(rtl.Synchronous); kept.Pinned == 0 && !synchronous {
		c.faultf("Lock gives no address for memory that nothing else has locked")
	}
	c.notPinned("the plugin's own lock", kept.Bytes[5:])
	for i, neighbour := range [][]byte{memory[:101], memory[9000:9001], memory[9000:], memory[9000:20_000]} {
		pinned, err := locker.Lock(neighbour)
		c.must("Lock of a neighbour", err)
		c.roundTrip("a locked neighbour", c.driver, c.buffer(neighbour, pinned), i)
		c.must("Unlock of a neighbour", locker.Unlock(neighbour))
		c.roundTrip("a buffer whose neighbour was unlocked", c.driver, kept, 10+i)
		c.roundTrip("memory that was unlocked", c.driver, c.pageable(neighbour), 20+i)
	}
	c.roundTrip("partly locked memory", c.driver, c.pageable(memory[:5000]), 30)
	c.roundTrip("memory that a lock starts", c.driver, c.pageable(memory[101:]), 31)
}

// checkOverlappingLocks has two devices lock overlapping ranges of one buffer. A program does that
// when it splits a grid among devices, and the parts share their borders.
func checkOverlappingLocks(c *checker) {
	first, ok := c.driver.(rtl.Locker)
	if !ok {
		return
	}
	other := c.openSecond()
	memory := make([]byte, 60_000)
	for i, r := range [][2]int{{10_000, 30_000}, {10_000, 20_000}, {10_000, 50_000}, {20_000, 40_000}, {0, 20_000}, {0, 60_000}, {15_000, 15_008}} {
		mine, theirs, what := memory[10_000:30_000], memory[r[0]:r[1]], fmt.Sprintf("[%d:%d] beside [10000:30000]", r[0], r[1])
		myAddress, err := first.Lock(mine)
		c.must("Lock", err)
		theirAddress, err := other.(rtl.Locker).Lock(theirs)
		c.must("Lock of "+what, err)
		c.roundTrip("the first lock, with "+what, c.driver, c.buffer(mine, myAddress), i)
		c.must("Unlock", first.Unlock(mine))
		c.roundTrip(what+", which was unlocked", other, c.buffer(theirs, theirAddress), 10+i)
		c.must("Unlock of "+what, other.(rtl.Locker).Unlock(theirs))
	}
}
