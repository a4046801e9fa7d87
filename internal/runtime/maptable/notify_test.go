package maptable_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// A notifyRig is a table whose constructs go through recording devices.
type notifyRig struct {
	table  *maptable.Table
	fake   *fakegpu.Plugin
	plugin *pluginlayer.Device
	memory []byte // lies in one granule

	mu     sync.Mutex // guards events
	events []notifyEvent
}

// A notifyEvent is a successful call about memory[Lo:Hi], or with -1 about other memory.
type notifyEvent struct {
	Mapped bool
	Lo, Hi int
}

func notifyMapped(lo, hi int) notifyEvent   { return notifyEvent{true, lo, hi} }
func notifyUnmapped(lo, hi int) notifyEvent { return notifyEvent{false, lo, hi} }

func newNotifyRig(t *testing.T) *notifyRig {
	const granule = 8 << 10
	r, cfg := &notifyRig{fake: fakegpu.New(t), memory: make([]byte, 2*granule)}, envcfg.Default()
	r.memory = r.memory[-raw.Address(r.memory)%granule:][:granule]
	cfg.LockMapped = envcfg.LockMandatory
	var err error
	r.plugin, err = pluginlayer.Open(r.fake, 0, cfg)
	modelMust(t, err)
	r.table = maptable.NewTable(maptable.Options{Log: info.New(t.Output(), 0), Streams: r})
	t.Cleanup(func() {
		if n := len(r.table.Entries()) + len(r.plugin.Pinned()) + r.plugin.PoolStats(rtl.DeviceMemory).Blocks; n != 0 {
			t.Errorf("%d entries, pins and blocks are left", n)
		}
		modelMust(t, r.plugin.Close())
	})
	return r
}

type notifyDevice struct {
	pluginlayer.Stream
	rig *notifyRig
}

func (r *notifyRig) Get() maptable.Device {
	d := &notifyDevice{rig: r}
	d.Bind(r.plugin)
	return d
}

func (r *notifyRig) Put(maptable.Device) {}

func (r *notifyRig) record(mapped bool, host []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := notifyEvent{mapped, -1, -1}
	if lo := raw.Address(host) - raw.Address(r.memory); lo < uintptr(len(r.memory)) {
		e.Lo, e.Hi = int(lo), int(lo)+len(host)
	}
	r.events = append(r.events, e)
}

func (d *notifyDevice) DataMapped(host []byte) (bool, error) {
	pinned, err := d.Stream.DataMapped(host)
	if err == nil {
		d.rig.record(true, host)
	}
	return pinned, err
}

func (d *notifyDevice) DataUnmapped(host []byte, pinned bool) error {
	d.rig.record(false, host)
	return d.Stream.DataUnmapped(host, pinned)
}

func (r *notifyRig) clause(t maptable.Type, lo, hi int) *maptable.Clause {
	p := unsafe.Pointer(&r.memory[lo])
	return &maptable.Clause{Begin: p, Size: uintptr(hi - lo), Base: uintptr(p), Type: t}
}

func (r *notifyRig) apply(verb func(*maptable.Construct) error, clauses ...*maptable.Clause) error {
	var c maptable.Construct
	defer c.Clear()
	c.Start(r.table, r.Get(), site.Site{})
	for _, cl := range clauses {
		c.Add(cl)
	}
	return verb(&c)
}

func (r *notifyRig) enter(clauses ...*maptable.Clause) error {
	return r.apply((*maptable.Construct).Enter, clauses...)
}

func (r *notifyRig) exit(clauses ...*maptable.Clause) error {
	return r.apply((*maptable.Construct).Exit, clauses...)
}

func (r *notifyRig) update(clauses ...*maptable.Clause) error {
	return r.apply((*maptable.Construct).Update, clauses...)
}

func (r *notifyRig) kernel(clauses ...*maptable.Clause) error {
	return r.apply(func(c *maptable.Construct) error {
		if err := c.Begin(); err != nil {
			return err
		}
		return c.End(true)
	}, clauses...)
}

var errNotifyDeclined = errors.New("the one-clause path has declined")

func notifyFastPath(done bool, err error) error {
	if !done {
		return errNotifyDeclined
	}
	return err
}

func (r *notifyRig) enterOne(cl *maptable.Clause) error {
	_, done, err := r.table.EnterOne(cl.Begin, cl.Size, cl.Base, 0, &layout.Label{}, cl.Type, site.Site{})
	return notifyFastPath(done, err)
}

func (r *notifyRig) exitOne(cl *maptable.Clause) error {
	return notifyFastPath(r.table.ExitOne(cl.Begin, cl.Size, &layout.Label{}, cl.Type, site.Site{}))
}

// failNext fails the nth call of a kind from now on.
func (r *notifyRig) failNext(call fakegpu.Call, n int) {
	r.fake.Intercept(func(c fakegpu.Call) error {
		if c == call {
			n--
			if n == 0 {
				return errFaultInjected
			}
		}
		return nil
	})
}

// A notifyCheck is given a construct's result, and checks the events since the last one.
// Those of a construct may come in any order of address.
type notifyCheck func(got, want error, events ...notifyEvent)

func TestPluginHearsOfEachEntryOnce(t *testing.T) {
	const to, from = maptable.To, maptable.From
	on, off := notifyMapped, notifyUnmapped
	for name, script := range map[string]func(*testing.T, *notifyRig, notifyCheck){
		"counts": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			check(r.enter(r.clause(to, 0, 64)), nil, on(0, 64))
			check(r.enter(r.clause(to|maptable.Always, 8, 16), r.clause(maptable.Hold, 0, 64)), nil)
			check(r.kernel(r.clause(to|from, 0, 64), r.clause(0, 4, 4)), nil)
			check(r.update(r.clause(from, 0, 64)), nil)
			check(r.exit(r.clause(maptable.Delete, 0, 64)), nil)
			check(r.exit(r.clause(from|maptable.Hold, 8, 16)), nil, off(0, 64))
			check(r.exit(r.clause(from, 0, 64)), nil)
		},
		"one-clause path": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			check(r.enterOne(r.clause(to, 0, 64)), nil, on(0, 64))
			check(r.enterOne(r.clause(to, 8, 16)), nil)
			check(r.exitOne(r.clause(from, 0, 64)), nil)
			r.failNext(fakegpu.Download, 1)
			check(r.exitOne(r.clause(from, 8, 16)), errFaultInjected)
			check(r.exitOne(r.clause(from, 8, 16)), nil, off(0, 64))
			r.failNext(fakegpu.Upload, 1)
			check(r.enterOne(r.clause(to, 0, 64)), errFaultInjected, on(0, 64), off(0, 64))
			r.failNext(fakegpu.Lock, 1)
			check(r.enterOne(r.clause(to, 0, 64)), errFaultInjected)
		},
		"merged clauses": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			check(r.kernel(r.clause(to, 16, 48), r.clause(from, 0, 32), r.clause(0, 48, 50)), nil,
				on(0, 48), off(0, 48), on(48, 50), off(48, 50))
		},
		"private copies": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			check(r.kernel(r.clause(maptable.Private, 0, 8), r.clause(maptable.Private|to, 8, 16)), nil)
		},
		"unified memory": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			r.table.RequireUnifiedMemory()
			check(r.enter(r.clause(to, 0, 8), r.clause(to|maptable.Close, 8, 16)), nil, on(8, 16))
			check(r.exit(r.clause(from, 0, 8), r.clause(from, 8, 16)), nil, off(8, 16))
		},
		"deep copy": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			rows := [][]byte{r.memory[100:120], r.memory[110:130]}
			deep := &maptable.Clause{Begin: unsafe.Pointer(&rows[0]), Size: 2 * unsafe.Sizeof(rows[0]), Layout: layout.For[[]byte](), Type: to}
			deep.Base = uintptr(deep.Begin)
			check(r.enter(deep), nil, on(-1, -1), on(100, 130))
			rows[0], rows[1], deep.Type = r.memory[200:210], nil, to|maptable.Always
			check(r.enter(deep), nil, off(100, 130), on(200, 210))
			deep.Type = maptable.Delete
			check(r.exit(deep), nil, off(-1, -1), off(200, 210))
		},
		"association": func(t *testing.T, r *notifyRig, check notifyCheck) {
			storage, err := r.plugin.Alloc(rtl.DeviceMemory, 64, site.Site{})
			modelMust(t, err)
			associate := func(c *maptable.Construct) error { return c.Associate(r.clause(0, 0, 64), storage) }
			r.failNext(fakegpu.Lock, 1)
			check(r.apply(associate), errFaultInjected)
			check(r.apply(associate), nil, on(0, 64))
			check(r.apply(associate), nil)
			check(r.exit(r.clause(maptable.Delete, 0, 64)), nil)
			check(r.apply(func(c *maptable.Construct) error { return c.Disassociate(r.clause(0, 0, 64)) }), nil, off(0, 64))
			modelMust(t, r.plugin.Free(storage, site.Site{}))
		},
		"undone constructs": func(_ *testing.T, r *notifyRig, check notifyCheck) {
			check(r.enter(r.clause(to, 100, 200)), nil, on(100, 200))
			clauses := []*maptable.Clause{r.clause(to, 0, 8), r.clause(to, 8, 16), r.clause(to, 100, 200)}
			check(r.enter(clauses[0], r.clause(to, 150, 250)), mapping.ErrOverlap)
			r.failNext(fakegpu.Lock, 2)
			check(r.enter(clauses...), errFaultInjected, on(0, 8), off(0, 8))
			r.failNext(fakegpu.Upload, 1)
			check(r.enter(clauses...), errFaultInjected, on(0, 8), off(0, 8), on(8, 16), off(8, 16))
			r.failNext(fakegpu.Download, 1)
			check(r.exit(r.clause(from, 100, 200)), errFaultInjected)
			check(r.apply((*maptable.Construct).RemoveAll), nil, off(100, 200))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newNotifyRig(t)
			script(t, r, func(got, want error, events ...notifyEvent) {
				t.Helper()
				if !errors.Is(got, want) {
					t.Fatalf("got the error %v, want %v", got, want)
				}
				slices.SortStableFunc(r.events, func(a, b notifyEvent) int { return a.Lo - b.Lo })
				if diff := cmp.Diff(events, r.events); diff != "" {
					t.Errorf("events (-want +got):\n%s", diff)
				}
				r.events = nil
			})
		})
	}
}

// stickNextTransfer makes the next transfer close stuck, and wait for resume to be closed.
func (r *notifyRig) stickNextTransfer() (stuck, resume chan struct{}) {
	stuck, resume = make(chan struct{}), make(chan struct{})
	r.fake.Intercept(func(c fakegpu.Call) error {
		if c == fakegpu.Upload || c == fakegpu.Download {
			r.fake.Intercept(nil)
			close(stuck)
			<-resume
		}
		return nil
	})
	return stuck, resume
}

func TestEntryOutlastsItsTransfers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newNotifyRig(t)
		modelMust(t, r.enter(r.clause(maptable.To, 0, 64)))
		stuck, resume := r.stickNextTransfer()
		done := make(chan error, 2)
		go func() { done <- r.update(r.clause(maptable.From, 0, 64)) }()
		<-stuck
		go func() { done <- r.exit(r.clause(maptable.Delete, 0, 64)) }()
		synctest.Wait()
		if len(r.plugin.Pinned()) != 1 || r.plugin.PoolStats(rtl.DeviceMemory).Blocks != 1 {
			t.Error("the entry was unlocked or freed in the middle of an update")
		}
		close(resume)
		modelMust(t, errors.Join(<-done, <-done))
	})
}

// While a transfer of memory[0:64] is stuck, constructs on its neighbours finish. One that
// maps the same bytes waits only if the entry is being filled or drained.
func TestNoLockIsHeldAcrossATransfer(t *testing.T) {
	const to, from, always = maptable.To, maptable.From, maptable.Always
	type verb = func(*notifyRig, *maptable.Clause) error
	enter := func(r *notifyRig, cl *maptable.Clause) error { return r.enter(cl) }
	exit := func(r *notifyRig, cl *maptable.Clause) error { return r.exit(cl) }
	update := func(r *notifyRig, cl *maptable.Clause) error { return r.update(cl) }
	for _, tc := range []struct {
		name  string
		count int // before
		verb  verb
		typ   maptable.Type
		waits bool
	}{
		{"fill", 0, enter, to, true},
		{"fill the one-clause path", 0, (*notifyRig).enterOne, to, true},
		{"drain", 1, exit, from, true},
		{"drain the one-clause path", 1, (*notifyRig).exitOne, from, true},
		{"always to", 1, enter, always | to, false},
		{"always from", 2, exit, always | from, false},
		{"update to", 1, update, to, false},
		{"update from", 1, update, from, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newNotifyRig(t)
				for range tc.count {
					modelMust(t, r.enter(r.clause(to, 0, 64)))
				}
				stuck, resume := r.stickNextTransfer()
				first, second := make(chan error, 1), make(chan error, 1)
				go func() { first <- tc.verb(r, r.clause(tc.typ, 0, 64)) }()
				<-stuck
				go func() { second <- r.enter(r.clause(to, 0, 64)) }()
				synctest.Wait()

				next := r.clause(to|from, 64, 128)
				err := errors.Join(r.enter(next), r.update(next), r.kernel(next), r.exit(next))
				listed := len(r.table.Entries()) // It locks every shard.
				if waits := len(second) == 0; waits != tc.waits || waits != (listed == 0) {
					t.Errorf("a second Enter waits: %v, with %d entries listed; want %v", waits, listed, tc.waits)
				}
				close(resume)
				modelMust(t, errors.Join(err, <-first, <-second, r.exit(r.clause(maptable.Delete, 0, 64))))
			})
		})
	}
}

// If the entry were visible first, a Disassociate could remove it before its record is made, and
// the record would keep the device's memory from being freed for ever.
func TestAssociationIsRecordedBeforeItIsVisible(t *testing.T) {
	const device = 0x1000 // never touched
	r := newNotifyRig(t)
	cl := r.clause(0, 0, 8)
	disassociate := func(c *maptable.Construct) error { return c.Disassociate(cl) }
	unlock, associated := r.table.LockAssociations(), make(chan error)
	go func() { associated <- r.apply(func(c *maptable.Construct) error { return c.Associate(cl, device) }) }()
	for deadline := time.Now().Add(50 * time.Millisecond); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, visible := r.table.Find(raw.Address(r.memory)); visible {
			t.Error("the entry is visible, and its association is not recorded")
			break
		}
	}
	unlock()
	modelMust(t, <-associated)
	if err := r.table.CheckUnassociated(device, 8); !errors.Is(err, rtl.ErrInUse) {
		t.Errorf("the associated memory is not in use: %v", err)
	}
	modelMust(t, errors.Join(r.apply(disassociate), r.table.CheckUnassociated(device, 8)))
}
