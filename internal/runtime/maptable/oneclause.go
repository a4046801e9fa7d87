package maptable

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/invariants"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// This file is the fast path for a data construct with one clause of plain data. That is the
// commonest construct, and it needs none of a Construct's lists: there are no items to sort, no two
// clauses share an entry, and a failure has only the one clause to undo. The fast path does the
// usual cases in half the time. In any other case it changes nothing and reports that it is not
// done, and the caller uses a Construct.

// A StreamPool lends the one-clause fast path a Device for the length of one construct.
type StreamPool interface {
	Get() Device
	Put(Device)
}

// EnterOne tries Enter for one clause that is not empty, and has no type but To and Present. If
// done is true, device is the device address of host. pointer, if not 0, is the address of a
// pointer to attach to the data, without Always.
func (t *Table) EnterOne(host unsafe.Pointer, size, base, pointer uintptr, label *layout.Label, typ Type, at site.Site) (device rtl.Ptr, done bool, err error) {
	if t.needsGeneralPath() || pointer != 0 && t.attachAlways {
		return 0, false, nil
	}
	begin := uintptr(host)
	primary := shardOf(begin)
	s := &t.shards[primary]
	s.mu.Lock()
	if e := s.at(begin); e != nil {
		if e.primary != primary || e.state != entryMapped || begin+size > e.end() {
			s.mu.Unlock()
			return 0, false, nil
		}
		e.retain(dynamicRef, 1)
		device = e.translate(begin)
		s.fastPaths[fastEnter]++
		s.mu.Unlock()
		return device, true, nil
	}
	inOneGranule := (begin^(begin+size-1))>>granuleBits == 0
	if typ&Present != 0 || !label.Layout.IsPlain() || !inOneGranule || s.entries.First(begin, begin+size) != nil {
		s.mu.Unlock()
		return 0, false, nil
	}
	// The attachment has an effect only if the pointer itself is mapped, by this clause or by an
	// earlier construct. That case needs a Construct.
	if pointer != 0 && (pointer-begin < size || !t.isSurelyAbsent(pointer, s)) {
		s.mu.Unlock()
		return 0, false, nil
	}
	e := s.newEntry(primary)
	e.host, e.size, e.base = host, size, base
	e.layout, e.name, e.site = label.Layout, label.Name, at
	e.retain(dynamicRef, 1)
	e.shards = 1 << primary
	if invariants.Enabled {
		(&guard{t, e.shards}).checkVacant(e)
	}
	s.entries.Insert(begin, begin+size, e)
	t.noteSection(e)
	s.lastFound = e
	s.fastPaths[fastEnter]++
	s.mu.Unlock()

	d := t.streams.Get()
	err = e.allocateAndFill(d, typ)
	if err != nil {
		err = NewError(t.device, at, e.clause(), err)
		_ = e.freeStorage(d) // The first failure is the one to report.
	}
	t.streams.Put(d)

	s.mu.Lock()
	if err == nil {
		device = e.device
		s.publish(e)
	} else {
		e.setState(entryRemoving)
		s.delete(e)
		s.recycle(e)
	}
	s.mu.Unlock()
	return device, true, err
}

// isSurelyAbsent reports whether it is certain that no entry contains a host address. The caller
// has locked one shard, so waiting for another could break the lock order. If the address's shard
// is busy, the answer is therefore false.
func (t *Table) isSurelyAbsent(host uintptr, locked *shard) bool {
	s := &t.shards[shardOf(host)]
	if s == locked {
		return s.at(host) == nil
	}
	if !s.mu.TryLock() {
		return false
	}
	absent := s.at(host) == nil
	s.mu.Unlock()
	return absent
}

// allocateAndFill gives a new entry a block of its own, notifies the plugin layer, and
// uploads the data if typ says so.
func (e *entry) allocateAndFill(d Device, typ Type) (err error) {
	err = pluginlayer.CheckHost(e.begin(), e.size)
	if err != nil {
		return err
	}
	e.block, err = d.AllocBlock(e.size, 1)
	if err != nil {
		return err
	}
	e.device = e.block.Ptr()
	pinned, err := d.DataMapped(e.bytes())
	if err != nil {
		return err
	}
	e.notified = notificationFor(pinned)
	if typ&To == 0 {
		return nil
	}
	return firstOf(d.Upload(e.device, e.bytes(), 0), d.Wait(context.Background()))
}

// freeStorage notifies the plugin layer that e is being removed, and frees e's share of its block.
func (e *entry) freeStorage(d Device) (err error) {
	if e.notified != notNotified {
		err = d.DataUnmapped(e.bytes(), e.notified == notifiedPinned)
	}
	if e.block != noBlock {
		err = firstOf(err, d.FreeBlock(e.block, 1))
	}
	return err
}

// ExitOne tries Exit for one clause that is not empty, and has no type but From, Delete
// and Present.
func (t *Table) ExitOne(host unsafe.Pointer, size uintptr, label *layout.Label, typ Type, at site.Site) (done bool, err error) {
	if t.needsGeneralPath() {
		return false, nil
	}
	begin := uintptr(host)
	primary := shardOf(begin)
	s := &t.shards[primary]
	s.mu.Lock()
	e := s.at(begin)
	if e == nil || e.primary != primary || e.isOwned() || begin+size > e.end() {
		s.mu.Unlock()
		return false, nil
	}
	released := e.release(dynamicRef, refsToRelease(typ))
	if e.isKeptByMapping() {
		s.fastPaths[fastExit]++
		s.mu.Unlock()
		return true, nil
	}
	// Only a Construct can deal with an entry that something else keeps, that is being copied, that
	// contains references, or that is listed in more than one shard.
	if e.keepers(0) != 0 || e.count(transferRef) != 0 || e.links != nil || !label.Layout.IsPlain() || e.shards != 1<<primary {
		e.retain(dynamicRef, released)
		s.mu.Unlock()
		return false, nil
	}
	e.setState(entryRemoving)
	s.fastPaths[fastExit]++
	s.mu.Unlock()

	d := t.streams.Get()
	if typ&From != 0 {
		err = firstOf(d.Download(raw.View(host, size), e.translate(begin), 0), d.Wait(context.Background()))
	}
	copied := err == nil
	if copied {
		err = e.freeStorage(d)
	}
	t.streams.Put(d)
	if err != nil {
		err = NewError(t.device, at, &Clause{Begin: host, Size: size, Layout: label.Layout, Name: cmp.Or(label.Name, e.name)}, err)
	}

	s.mu.Lock()
	if copied {
		s.delete(e)
		s.recycle(e)
	} else { // The data stays mapped, so that the Exit can be tried again.
		e.retain(dynamicRef, released)
		s.publish(e)
	}
	s.mu.Unlock()
	return true, err
}
