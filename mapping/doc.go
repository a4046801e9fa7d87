// Package mapping describes the host-to-target table that each device has. Programs
// change a table through the constructs of package target, and read it with
// target.Device.Mappings.
//
// An [Entry] is a range of host memory that has a device copy. Entries never overlap: a
// clause must fit into one or touch none, and otherwise fails with [ErrOverlap].
//
// # Counts
//
// A construct counts once on each entry, whatever the number and order of its clauses.
// The dynamic count rises on entry to a construct and falls on exit, and `delete` clears
// it. The hold count is that of ompx_hold, and only the end of the same region lowers it.
// A `declare target` variable and an association are infinite, and never leave by a count.
//
// Data is copied in when its entry is made and back when it goes, unless a clause says
// `always`. An entry also stays while a kernel runs on it, or while another entry that was
// deep-copied refers to it.
//
// The device is told exactly once when an entry is made (DataMapped) and once when it goes
// (DataUnmapped), which is when it locks and unlocks host memory: see [rtl.MapListener].
//
// # Failures
//
// A construct that fails changes nothing, and returns an [*Error].
package mapping
