package rtl

import "github.com/omptarget-go/omptarget/envcfg"

// A Pinned is one range of a device's pinned allocation map, which lists the host memory that the
// device can reach. The runtime, not the plugin, keeps that map. It updates the map whenever the
// device's table gains or loses an entry, and locks or unlocks the entry's memory through the
// [Locker] if LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS asks for that. A plugin that wants to hear of
// every entry implements [MapListener].
type Pinned struct {
	PinnedRegion
	Mappings int  // the number of table entries that lie in the range
	Locks    int  // the program's calls of target.Lock that have had no Unlock yet
	External bool // the application has pinned the range through the vendor's library
}

// PoolStats describes one of the memory pools that the runtime keeps for a device. A pool rounds
// each request up to a block, and cuts small blocks from a larger driver allocation, called a slab.
// Sizes are those of whole blocks.
type PoolStats struct {
	Live     envcfg.Bytes // in blocks that are in use
	Idle     envcfg.Bytes // in driver allocations that nothing uses, which target's Device.Trim gives back
	Reserved envcfg.Bytes // held from the driver: Live, Idle, and free slots of slabs in use
	Blocks   int          // the number of blocks that are in use
	Requests uint64       // blocks handed out so far
	Misses   uint64       // requests that needed a call to the driver
}
