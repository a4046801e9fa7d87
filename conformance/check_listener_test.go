package conformance

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
)

// A listenerFlaw is one way in which a listeningPlugin breaks the contract of [rtl.MapListener].
type listenerFlaw int

const (
	noFlaw listenerFlaw = iota
	writesTheMemory
	writesTheSameBytes
	uploadsASnapshot
	refusesSharedPages
	sharesOneTable
	refusesLockedMemory
	reportsMappedAsPinned
	keepsTheSlice
	forgetsToUnmap
	takesOneCallAtATime
)

// A listeningPlugin is the generic plugin with a listener that keeps a table of mapped ranges.
type listeningPlugin struct {
	rtl.Plugin
	flaw listenerFlaw

	mu     sync.Mutex // guards the fields below, and the tables of all devices
	shared map[uintptr]mappedRange
	kept   [][]byte
}

type mappedRange struct{ host, snapshot []byte }

type listeningDriver struct {
	rtl.Driver
	*listeningPlugin
	mapped map[uintptr]mappedRange // by address
	locked sync.Map                // has the address of each lock
	calls  atomic.Int32            // that are in progress
}

func (p *listeningPlugin) Open(index int) (rtl.Driver, error) {
	inner, err := p.Plugin.Open(index)
	d := &listeningDriver{Driver: inner, listeningPlugin: p, mapped: map[uintptr]mappedRange{}}
	if p.flaw == sharesOneTable {
		d.mapped = p.shared
	}
	return d, err
}

func (d *listeningDriver) DataMapped(host []byte) error {
	if d.flaw == takesOneCallAtATime {
		defer d.calls.Add(-1)
		if d.calls.Add(1) > 1 {
			return errors.New("busy")
		}
		time.Sleep(time.Millisecond)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	begin, page := raw.Address(host), uintptr(os.Getpagesize())
	if _, known := d.mapped[begin]; known {
		return errors.New("mapped already")
	}
	switch d.flaw {
	case writesTheMemory:
		host[len(host)-1]++
	case writesTheSameBytes:
		copy(host, bytes.Clone(host))
	case refusesSharedPages:
		for other, r := range d.mapped {
			if (other+uintptr(len(r.host))-1)/page == begin/page || (begin+uintptr(len(host))-1)/page == other/page {
				return errors.New("its page is taken")
			}
		}
	case refusesLockedMemory:
		if _, locked := d.locked.Load(begin); locked {
			return errors.New("locked already")
		}
	case keepsTheSlice:
		d.kept = append(d.kept, host)
	}
	d.mapped[begin] = mappedRange{host, bytes.Clone(host)}
	return nil
}

func (d *listeningDriver) DataUnmapped(host []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.mapped[raw.Address(host)].host) != len(host) {
		return errors.New("not mapped")
	}
	if d.flaw != forgetsToUnmap {
		delete(d.mapped, raw.Address(host))
	}
	return nil
}

func (d *listeningDriver) rangeAt(host []byte) (r mappedRange, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, found = d.mapped[raw.Address(host)]
	return r, found
}

func (d *listeningDriver) Lock(host []byte) (rtl.Ptr, error) {
	d.locked.Store(raw.Address(host), true)
	return d.Driver.(rtl.Locker).Lock(host)
}

func (d *listeningDriver) Unlock(host []byte) error {
	d.locked.Delete(raw.Address(host))
	return d.Driver.(rtl.Locker).Unlock(host)
}

func (d *listeningDriver) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	_, found := d.rangeAt(host)
	return rtl.PinnedRegion{}, found && d.flaw == reportsMappedAsPinned, nil
}

func (d *listeningDriver) NewQueue() (rtl.Queue, error) {
	q, err := d.Driver.NewQueue()
	if d.flaw == uploadsASnapshot {
		q = snapshotQueue{q, d}
	}
	return q, err
}

// A snapshotQueue uploads the bytes that a range had when it was mapped.
type snapshotQueue struct {
	rtl.Queue
	driver *listeningDriver
}

func (q snapshotQueue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	if r, found := q.driver.rangeAt(src.Bytes); found && len(r.host) == len(src.Bytes) {
		src = rtl.HostBuffer{Bytes: r.snapshot}
	}
	return q.Queue.Upload(dst, src)
}

func listening(flaw listenerFlaw) rtl.Provider {
	return rtl.Provider{Name: "listening", New: func(cfg envcfg.Config) rtl.Plugin {
		return &listeningPlugin{Plugin: generic.Provider().New(cfg), flaw: flaw, shared: map[uintptr]mappedRange{}}
	}}
}

func TestSoundListenerPasses(t *testing.T) {
	settings := envcfg.Default()
	settings.LockMapped = envcfg.LockMandatory
	if err := CheckPlugin(listening(noFlaw), settings); err != nil {
		t.Error(err)
	}
}

func TestFlawedListenersAreFound(t *testing.T) {
	all := checks
	defer func() { checks = all }()
	checks = slices.DeleteFunc(slices.Clone(all), func(c check) bool { return c.name != "map notifications" })
	for flaw, want := range map[listenerFlaw]string{
		writesTheMemory:       "1 bytes after DataMapped: byte 0",
		writesTheSameBytes:    "panic: runtime error: invalid memory address",
		uploadsASnapshot:      "an upload from 5000 bytes that are mapped",
		refusesSharedPages:    "DataMapped of a neighbour: its page is taken",
		sharesOneTable:        "beside another device's [10000:30000]: mapped already",
		refusesLockedMemory:   "DataMapped of locked memory: locked already",
		reportsMappedAsPinned: "FindPinned of mapped memory",
		keepsTheSlice:         "still refers to memory after DataUnmapped",
		forgetsToUnmap:        "DataMapped of 1 bytes: mapped already",
		takesOneCallAtATime:   "one of several ranges at once: busy",
	} {
		if err := CheckPlugin(listening(flaw), envcfg.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("flaw %d gives the faults\n%v\nwant one with %q", flaw, err, want)
		}
	}
}
