// Package mapping describes the host-to-target table that each device has. Programs
// change a table through the constructs of package target, and read it with
// target.Device.Mappings.
//
// This package has only the types that programs see. The table's code and its tests are in
// [github.com/omptarget-go/omptarget/internal/runtime/maptable].
//
// An [Entry] is a range of host memory that has a device copy. Entries never overlap: a
// clause's range must lie within one entry or overlap none. Otherwise the construct fails with
// [ErrOverlap], except that an implicit clause uses the part that is mapped, and that an exit or an
// update skips the range.
//
// # Counts
//
// A program controls two reference counts of an entry. A construct changes a count by one,
// however many of its clauses name the entry's data, and in whatever order. The dynamic count
// rises when a construct maps the data and falls when a construct unmaps it, and `delete`
// resets it to zero. A clause with the modifier ompx_hold raises the hold count instead, and
// only the end of the same region lowers it.
//
// An association is an entry that target.Associate has made for device memory of the program's
// own. Associations and `declare target` variables have an infinite count, which no construct
// changes.
//
// A map clause copies data to the device only when its entry is created, and back only when the
// entry is removed, unless the clause says `always`. Whatever its counts, an entry stays while
// a kernel uses it, or while a deep copy has attached a reference in another entry to it.
//
// A driver that implements [rtl.MapListener] is notified exactly once when an entry is created
// (DataMapped), and once when the entry is removed (DataUnmapped). If the lock mode says so, the
// runtime locks the entry's host memory before the first call, and unlocks it after the second.
//
// # Failures
//
// A construct that fails returns an [*Error]. If it fails to map its data, its counts, allocations
// and locks are undone. If the copy back of an `exit data` fails, the data stays mapped. If the copy
// back of a kernel or a data region fails, the data is unmapped all the same.
package mapping
