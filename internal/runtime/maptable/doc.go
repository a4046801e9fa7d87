// Package maptable implements the host-to-target table that package mapping describes:
// which host ranges have a device copy, who keeps them there, and when bytes move.
// Its tests drive it through package target, and lie in package mapping.
//
// A [Construct] collects the clauses of one directive and applies them to a
// [Table] as a whole. It counts once for each entry, whatever the number and
// order of its clauses, and a failure undoes all of it.
//
// # What keeps an entry
//
// An entry stays while any of these is not zero:
//
//   - its dynamic count and its hold count, as in OpenMP;
//   - the kernels that run on it, and the constructs that are working on it;
//   - the edges to it: references in other entries that a deep copy followed.
//
// # Locks
//
// The table is cut into shards by address. An entry is listed in every shard that
// its range touches, and its changing fields are guarded by the shard of its first
// byte, its home. Shards are locked in ascending order, through a guard. No shard
// is locked during a call to the [Device], to a mapper or to the log.
//
// While an entry is being filled or drained it has an owner, and is absent to
// everyone else; so is one that a kernel has to itself, see alone.go. Only a construct that wants to map it waits. Such a construct
// claims its ranges in address order, so it never waits for an entry below one
// that it owns, and no two can wait for each other.
//
// An entry that only an edge or another construct's work still keeps is copied back
// without an owner. It is marked as leaving meanwhile, and such copies take turns.
// The construct that owes the copy keeps the entry from the moment that it lets go of its
// own count or edge, so that no other can remove it uncopied. Where that other may yet fail, see
// bequest.go.
package maptable
