// Package maptable implements the host-to-target table that package mapping describes:
// which host ranges have a device copy, what keeps each one mapped, and when data is copied.
//
// Read refcount.go and state.go first. They define what keeps an entry in the table, and
// draw the states of entries and constructs. Then follow a construct through begin.go and
// end.go. The tests lie beside the code, and most drive it through package target.
// testdata/rules.md explains the scripts that state the mapping rules. With the build tag
// "invariants", the table checks its own state: see check.go.
//
// # Terms
//
//   - An entry is a range of host memory that has a copy on the device.
//   - A [Construct] is one execution of a directive. It applies its clauses to a [Table] as a
//     whole: it changes each count of an entry only once, whatever the number and order of its
//     clauses, and a failure undoes all of it.
//   - A [Clause] is one host range with its map type, so map(to: x, y) gives two.
//   - An item is an element of Construct.items: a clause, memory that a deep copy reaches from a
//     clause, or one side of an attachment. Several references may lead to one item.
//   - A reference is a pointer, slice or string inside mapped data, or an interface that is followed.
//   - A count is one of an entry's reference counts. refcount.go lists them: dynamicRef names the
//     dynamic count, useRef the use count, and so on. In this package's identifiers, "ref" means a
//     count. To retain is to raise a count, and to release is to lower it.
//   - A mapping of an entry is one unit of its dynamic or hold count, which a map clause has added.
//   - To keep an entry is to stop it from being removed. Mappings, edges and constructs at work all
//     keep entries: see keeperSet. A construct keeps an entry that it works on by raising the
//     entry's use count. Construct.keep does so until the construct ends.
//   - A survivor is an entry that a construct has released, and does not remove.
//   - A claim is a construct's record of one entry: which of its items lie in the entry, and which
//     counts it has changed.
//   - A link records the device's value of one reference inside an entry.
//   - An edge is a link that a deep copy made to another entry. It keeps that entry mapped.
//   - An unlisted entry belongs to one construct, and no lookup finds it. A private
//     variable has such an entry.
//
// # The general path and the fast paths
//
// A Construct handles every case. Two fast paths handle the commonest cases without one:
// a data construct with one clause (oneclause.go), and a launch whose data is all present
// (resident.go). A fast path that does not apply changes nothing, and tells its caller so.
//
// All paths change counts through entry.retain and entry.release, and all ask entry.keepers whether
// anything still keeps an entry.
//
// # Locks
//
// The table is divided into shards by address. An entry is listed in every shard that its
// range touches. The shard of its first byte is its primary shard, whose lock guards the
// entry's mutable fields. Shards are locked in ascending order, through the type guard. No shard
// is locked during a call to the [Device], to a mapper or to the log.
//
// While an entry is being filled or removed, one construct owns it, and it is absent to all
// others. Only a construct that wants to map the entry waits for the owner. Such a construct
// acquires its ranges in address order, so it never waits for an entry below one that it
// owns, and no two constructs can wait for each other.
//
// # No copy back is lost
//
// A construct that releases the last mapping of an entry owes the copy back. Usually it also
// removes the entry, and copies while it owns it. But an edge, or another construct that is
// at work on the entry, may keep the entry for longer, and that other construct knows nothing
// of the copy. Three rules cover this case:
//
//   - The construct that owes the copy raises the use count under the same lock under which it
//     releases its mapping or edge. So nobody can remove the entry before the copy is made.
//   - It copies without owning the entry, which is in the state entryCopyingBack meanwhile.
//     Table.copyBackMu serializes such copies, and a construct that maps the entry waits for them.
//   - The counts of a construct that may still fail are marked as pending. If only
//     pending counts remain after a release, the releasing construct still copies back. For the
//     edges of a construct that may still fail, see deferred.go.
package maptable
