// Package mapping describes the host-to-target table that each device has. Programs
// change a table through the constructs of package target, and read it with
// target.Device.Mappings.
//
// This package has only the types that programs see. The table's code and its tests are in
// [github.com/omptarget-go/omptarget/internal/runtime/maptable].
//
// An [Entry] is a range of host memory that has a device copy. Entries never overlap: a
// clause must fit into one or touch none, and otherwise fails with [ErrOverlap].
//
// # Counts
//
// A construct counts once on each entry, whatever the number and order of its clauses.
// The dynamic count rises on entry to a construct and falls on exit, and `delete` clears
// it. The hold count is that of ompx_hold, and only the end of the same region lowers it.
// A `declare target` variable and an association have an infinite count, which no construct
// changes.
//
// Data is copied in only when its entry is created, and back only when the entry is removed,
// unless a clause says `always`. Whatever its counts, an entry stays while a kernel runs on it,
// or while another entry that was deep-copied refers to it.
//
// The device is notified exactly once when an entry is created (DataMapped), and once when it is
// removed (DataUnmapped). That is when it locks and unlocks host memory: see [rtl.MapListener].
//
// # Failures
//
// A construct that fails changes nothing, and returns an [*Error].
package mapping
