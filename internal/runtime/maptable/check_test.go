//go:build invariants

package maptable

import (
	"io"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/invariants"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A checkRig is a sound table with one mapped entry, for a test to damage.
type checkRig struct {
	guard  // all shards are locked
	memory []byte
	entry  *entry
	c      Construct
}

func newCheckRig() *checkRig {
	r := &checkRig{memory: make([]byte, 4<<granuleBits)}
	r.table = NewTable(Options{Log: info.New(io.Discard, 0)})
	r.c.Start(r.table, nil, site.Site{})
	r.lock(allShards)
	r.entry = r.add(0, 2<<granuleBits)
	return r
}

// add maps memory[lo:hi] with a count of 1.
func (r *checkRig) add(lo, hi uintptr) *entry {
	host := unsafe.Pointer(&r.memory[lo])
	primary := shardOf(uintptr(host))
	e := r.table.shards[primary].newEntry(primary)
	e.host, e.size, e.notified = host, hi-lo, notifiedUnpinned
	e.retain(dynamicRef, 1)
	r.insert(e)
	r.primaryShard(e).publish(e)
	return e
}

func (r *checkRig) removeEntry() {
	r.entry.setState(entryRemoving)
	r.remove(r.entry)
}

// list lists the table as a program would, which checks all of it.
func (r *checkRig) list() {
	r.unlock()
	r.table.Entries()
}

func TestChecksAcceptASoundTable(t *testing.T) {
	r := newCheckRig()
	r.removeEntry()
	if r.add(0, 8) != r.entry {
		t.Error("the entry has not been reused")
	}
	r.add(8, 16)
	r.list()
	r.c.Clear()
}

func TestChecksCatchDamage(t *testing.T) {
	for _, tc := range []struct {
		want   string
		damage func(r *checkRig)
	}{
		{"kernel count that underflows", func(r *checkRig) { r.entry.release(kernelRef, 1) }},
		{"count that overflows", func(r *checkRig) { r.entry.retain(useRef, 1<<32) }},
		{"retained after its removal", func(r *checkRig) {
			r.removeEntry()
			r.entry.retain(dynamicRef, 1)
		}},
		{"released after its removal", func(r *checkRig) {
			r.removeEntry()
			r.entry.release(dynamicRef, 1)
		}},
		{"copied by a construct that does not own it", func(r *checkRig) {
			r.entry.setState(entryRemoving)
			r.c.beginTransfer(r.entry)
		}},
		{"given to a kernel during its removal", func(r *checkRig) {
			r.entry.setState(entryRemoving)
			r.entry.retain(kernelRef, 1)
		}},

		{"an entry goes from mapped to free", func(r *checkRig) { r.remove(r.entry) }},
		{"an entry goes from removing to removing", func(r *checkRig) {
			r.c.markForRemoval(r.entry)
			r.c.markForRemoval(r.entry)
		}},
		{"copied back without a transfer", func(r *checkRig) { r.entry.setState(entryCopyingBack) }},
		{"copied back while a mapping is open", func(r *checkRig) {
			r.c.beginTransfer(r.entry)
			r.entry.setState(entryCopyingBack)
		}},
		{"becomes mapped with a transfer in flight", func(r *checkRig) {
			r.c.beginTransfer(r.entry)
			r.entry.setState(entryRemoving)
			r.entry.setState(entryMapped)
		}},
		{"recycled under a running kernel", func(r *checkRig) {
			r.entry.retain(kernelRef, 1)
			r.removeEntry()
		}},
		{"recycled while a construct uses it", func(r *checkRig) {
			r.c.keep(r.entry)
			r.removeEntry()
		}},
		{"recycled with a transfer in flight", func(r *checkRig) {
			r.c.beginTransfer(r.entry)
			r.removeEntry()
		}},
		{"reused without having been reset", func(r *checkRig) {
			r.removeEntry()
			r.entry.dirty = true
			r.add(0, 8)
		}},

		{"overlaps another entry", func(r *checkRig) { r.add(2<<granuleBits-1, 3<<granuleBits) }},
		{"listed in a shard that is not locked", func(r *checkRig) {
			r.unlock()
			r.add(3<<granuleBits, 4<<granuleBits)
		}},
		{"has no reference, and nobody is removing it", func(r *checkRig) {
			r.entry.release(dynamicRef, 1)
			r.list()
		}},
		{"both an infinite and a finite dynamic count", func(r *checkRig) {
			r.entry.lifetime = lifetimeGlobal
			r.list()
		}},
		{"has an owner in a state that has none", func(r *checkRig) {
			r.entry.owner = &r.c
			r.list()
		}},
		{"without the plugin layer's knowledge", func(r *checkRig) {
			r.entry.notified = notNotified
			r.list()
		}},
		{"listed under another range", func(r *checkRig) {
			r.entry.size--
			r.list()
		}},
		{"missing from one of its shards", func(r *checkRig) {
			r.lowest(r.entry.shards &^ (1 << r.entry.primary)).delete(r.entry)
			r.list()
		}},

		{"a construct goes from finishing to acquiring", func(r *checkRig) { // It is applied twice.
			r.unlock()
			_ = r.c.Enter()
			_ = r.c.Enter()
		}},
		{"a construct goes from active to collecting", func(r *checkRig) { // Its End is forgotten.
			r.unlock()
			_ = r.c.Begin()
			r.c.Clear()
		}},
		{"mode goes from kernel to undoable", func(r *checkRig) {
			r.unlock()
			_ = r.c.Begin()
			_ = r.c.Exit()
		}},
		{"entries that it has yet to remove", func(r *checkRig) {
			r.c.markForRemoval(r.entry)
			r.c.Clear()
		}},
		{"references that it has yet to release", func(r *checkRig) {
			r.c.keep(r.entry)
			r.c.Clear()
		}},
		{"copies that it has yet to make", func(r *checkRig) {
			r.c.copies = append(r.c.copies, plannedCopy{})
			r.c.Clear()
		}},
		{"still referenced after its exclusive kernel", func(r *checkRig) {
			id := r.c.newClaim(r.entry)
			r.c.claims[id].flags = claimCreated
			r.unlock()
			r.c.checkExclusive()
		}},
	} {
		t.Run(tc.want, func(t *testing.T) {
			r := newCheckRig()
			defer func() {
				got := recover()
				if v, ok := got.(invariants.Violation); !ok || !strings.Contains(v.Error(), tc.want) {
					t.Errorf("got the panic %v, want a violation that says %q", got, tc.want)
				}
			}()
			tc.damage(r)
		})
	}
}
