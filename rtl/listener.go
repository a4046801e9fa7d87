package rtl

// MapListener is a [Driver] that is told when host memory gets an entry in its device's
// host-to-target table, and when that entry is removed. A plugin can use the time in between
// to prepare the memory for copies, for example by registering it with a network adapter.
// LLVM's plugins get the same two calls, as __tgt_rtl_data_notify_mapped and
// __tgt_rtl_data_notify_unmapped.
//
// # Order
//
// The runtime does these steps for each entry, in this order:
//
//  1. It allocates the entry's device memory.
//  2. It locks host through the [Locker], if LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS says so.
//  3. It calls DataMapped.
//  4. It enqueues the entry's copies and kernels, and waits for them. The copy back is the last.
//  5. It calls DataUnmapped.
//  6. It unlocks host, if step 2 locked it and nothing else uses that lock.
//  7. It frees the device memory.
//
// Steps 1 and 7 usually reach only the runtime's memory pool. Steps 3 and 5 happen in every lock
// mode, and whether or not the driver is a Locker. If step 1 or 2 fails the construct, as a
// failed lock does in the mode "mandatory", neither method is called.
//
// # Which memory
//
// The calls are made once for an entry, and not when its reference counts change. Each range
// that a deep copy reaches has an entry of its own. A `declare target` variable has one from
// the device's first use, and so has memory that the program associates with device memory of
// its own; steps 1 and 7 are left out where the device memory is not the table's.
//
// Memory that has no entry causes no call: private and firstprivate data, an empty slice, the
// buffers of the device memory routines, and whatever a kernel uses in place, as under unified
// shared memory without the modifier `close`. So a queue must still copy any host memory.
//
// # Pairing and concurrency
//
// Each DataMapped that succeeds is followed by exactly one DataUnmapped with the same bytes. When a
// runtime closes it makes that call for all entries that are left, before [Driver.Close].
//
// The ranges that are mapped on one device at a time never overlap, though they may share a
// page. Other devices may have ranges that overlap them in any way. Calls for different entries
// come from many goroutines at once. A method may block, which delays all constructs that need
// the same memory. It must not call the runtime.
type MapListener interface {
	// DataMapped reports a new entry for host, which is not empty. The memory may be read-only or
	// pinned already, and the program may lock it later. It neither moves nor is collected until
	// DataUnmapped has returned. The program may change it at any time, so the plugin must not
	// write it, nor use its contents outside a copy.
	//
	// An error fails the construct in every lock mode. The runtime then undoes the whole construct:
	// it calls DataUnmapped for the other entries that the construct has made, but not for this one.
	DataMapped(host []byte) error

	// DataUnmapped reports that the entry for host is being removed. The plugin must not touch the
	// bytes, which a C program may have freed, and must not keep the slice after it has returned.
	//
	// An error is returned to the program, but the removal is not undone: the entry, its lock and
	// its device memory are released, and the call is not repeated.
	DataUnmapped(host []byte) error
}
