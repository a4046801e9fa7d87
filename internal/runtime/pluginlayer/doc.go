// Package pluginlayer is the runtime's side of the plugin contract in package rtl. It does
// once, for all plugins, what LLVM's plugins share in their common code. Read device.go first,
// and then stream.go.
//
// A [Device] wraps an open driver, and adds memory pools (pool.go), the pinned allocation
// map (pinned.go) and the notifications of new and removed entries (notify.go). Work on a device
// goes through a [Stream], which batches small copies (batch.go) and has a fallback for each
// optional interface that the driver lacks.
//
// The pools have these terms:
//
//   - A span is one allocation from the driver. It is cut into slots of equal size, and
//     a span with several slots is a slab.
//   - A [Block] is a slot that is in use. Several table entries may lie in one block. Each of
//     them owns a share of it, and the block is free again when all shares have been released.
//   - A stripe is a part of a pool that has its own mutex, so that goroutines seldom contend.
//
// The package holds two of its locks at once in only one place: [Device.CheckRange] locks a stripe,
// and then the mutex that guards the list of the program's own allocations.
package pluginlayer
