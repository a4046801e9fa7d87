package rtl

import "github.com/omptarget-go/omptarget/envcfg"

// A Pinned is one range of a device's pinned allocation map: host memory that the device
// can reach. The runtime keeps that map. It is told of each new entry of the device's table
// (DataMapped) and of each that goes (DataUnmapped), and calls the [Locker] as
// LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS says.
type Pinned struct {
	PinnedRegion
	Mappings int  // table entries that lie in it
	Locks    int  // calls of Lock that have not been undone
	External bool // the application pinned it
}

// PoolStats describes one of the memory pools that the runtime keeps for a device.
// Sizes are those of whole blocks.
type PoolStats struct {
	Live     envcfg.Bytes // handed out
	Idle     envcfg.Bytes // in driver allocations that nothing uses, which Trim returns
	Reserved envcfg.Bytes // held from the driver: Live, Idle, and free slots of slabs in use
	Blocks   int          // handed out
	Requests uint64       // blocks handed out so far
	Misses   uint64       // those among them that took a call to the driver
}
