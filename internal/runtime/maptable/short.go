package maptable

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// One clause of plain data is the commonest construct, and needs none of a
// Construct's lists: it has nothing to order, to count once or to undo but itself.
// This short way does the usual cases in half the time. Whenever it meets anything
// else it changes nothing and reports that it is not done, and a Construct takes over.

// A StreamPool has a Device for as long as the short way needs one.
type StreamPool interface {
	Get() Device
	Put(Device)
}

// loner owns the entries that the short way fills and drains.
var loner Construct

func (t *Table) hasShortWay() bool {
	return !t.log.On(envcfg.InfoAll) && !t.unified.Load() && !t.observed
}

// EnterOne tries Enter for one clause that is not empty, with no type but To and Present.
// If it is done, device is the address for host. pointer, if not 0, is the address of a
// pointer to attach to it, without Always.
func (t *Table) EnterOne(host unsafe.Pointer, size, base, pointer uintptr, label *layout.Label, typ Type, at site.Site) (device rtl.Ptr, done bool, err error) {
	if !t.hasShortWay() || pointer != 0 && t.attachAlways {
		return 0, false, nil
	}
	begin := uintptr(host)
	home := shardOf(begin)
	s := &t.shards[home]
	s.mu.Lock()
	if e := s.at(begin); e != nil {
		done = e.home == home && e.owner == nil && e.lasting == counted && !e.leaving && begin+size <= e.end()
		if done {
			e.dynamic++
			device = e.translate(begin)
		}
		s.mu.Unlock()
		return device, done, nil
	}
	if typ&Present != 0 || !label.Layout.IsPlain() || (begin^(begin+size-1))>>granuleBits != 0 || s.entries.First(begin, begin+size) != nil ||
		pointer != 0 && (pointer-begin < size || !t.lacks(pointer, s)) {
		s.mu.Unlock()
		return 0, false, nil
	}
	g := guard{t, 1 << home}
	e := g.newEntry(begin)
	e.host, e.size, e.base, e.dynamic = host, size, base, 1
	e.owner, e.layout, e.name, e.site = &loner, label.Layout, label.Name, at
	g.list(e)
	s.recent = e
	s.mu.Unlock()

	d := t.lender.Get()
	err = e.fillAlone(d, typ)
	if err != nil {
		err = NewError(t.device, at, e.clause(), err)
		_ = e.freeAlone(d) // The first failure is the one to report.
	}
	t.lender.Put(d)

	s.mu.Lock()
	if err == nil {
		device, e.owner = e.device, nil
		s.signal()
	} else {
		s.unlist(e)
		s.recycle(e)
	}
	s.mu.Unlock()
	return device, true, err
}

// lacks reports whether it is sure that no entry holds a host address. The shard held is
// locked, so it must not wait for another.
func (t *Table) lacks(host uintptr, held *shard) bool {
	s := &t.shards[shardOf(host)]
	if s == held {
		return s.at(host) == nil
	}
	if !s.mu.TryLock() {
		return false
	}
	absent := s.at(host) == nil
	s.mu.Unlock()
	return absent
}

func (e *entry) fillAlone(d Device, typ Type) (err error) {
	err = pluginlayer.CheckHost(e.begin(), e.size)
	if err != nil {
		return err
	}
	e.block, err = d.AllocBlock(e.size, 1)
	if err != nil {
		return err
	}
	e.device = e.block.Ptr()
	e.pinned, err = d.DataMapped(e.bytes())
	if err != nil {
		return err
	}
	e.told = true
	if typ&To == 0 {
		return nil
	}
	return firstOf(d.Upload(e.device, e.bytes(), 0), d.Wait(context.Background()))
}

func (e *entry) freeAlone(d Device) (err error) {
	if e.told {
		err = d.DataUnmapped(e.bytes(), e.pinned)
	}
	if e.block != noBlock {
		err = firstOf(err, d.FreeBlock(e.block, 1))
	}
	return err
}

// firstOf is cmp.Or without its call to compare interfaces.
func firstOf(a, b error) error {
	if a != nil {
		return a
	}
	return b
}

// ExitOne tries Exit for one clause that is not empty, with no type but From, Delete
// and Present.
func (t *Table) ExitOne(host unsafe.Pointer, size uintptr, label *layout.Label, typ Type, at site.Site) (done bool, err error) {
	if !t.hasShortWay() {
		return false, nil
	}
	begin := uintptr(host)
	home := shardOf(begin)
	s := &t.shards[home]
	s.mu.Lock()
	e := s.at(begin)
	switch {
	case e == nil || e.home != home || e.owner != nil || e.dynamic == 0 || begin+size > e.end():
	case e.dynamic > 1+uint64(e.pending) && typ&Delete == 0:
		e.dynamic--
		s.mu.Unlock()
		return true, nil
	default:
		done = e.hold == 0 && e.kernels|e.running|e.pending|e.strong|e.weak|e.transfers == 0 && e.links == nil &&
			e.shards == 1<<home && label.Layout.IsPlain()
	}
	if !done {
		s.mu.Unlock()
		return false, nil
	}
	e.owner, e.draining = &loner, true
	s.mu.Unlock()

	d, copied := t.lender.Get(), true
	if typ&From != 0 {
		err = firstOf(d.Download(raw.View(host, size), e.translate(begin), 0), d.Wait(context.Background()))
		copied = err == nil
	}
	if copied {
		err = e.freeAlone(d)
	}
	t.lender.Put(d)
	if err != nil {
		err = NewError(t.device, at, &Clause{Begin: host, Size: size, Layout: label.Layout, Name: cmp.Or(label.Name, e.name)}, err)
	}

	s.mu.Lock()
	if copied {
		s.unlist(e)
		s.recycle(e)
	} else {
		e.owner, e.draining = nil, false
		s.signal()
	}
	s.mu.Unlock()
	return true, err
}
