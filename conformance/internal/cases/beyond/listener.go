package beyond

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// These cases hold the runtime to its side of [rtl.MapListener], on the device's own plugin.
func init() {
	addInEachMode(suite.Case{
		Variant: "review/D142514:notified", Needs: suite.Locks,
		Env:   []string{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0"}, // Without a pool the plugin sees each allocation.
		About: "The plugin is told of an entry once after its allocation and lock, and once after its copy back.",
	}, notifiedInOrder)
	addInEachMode(suite.Case{
		Variant: "review/D142514:paired",
		About:   "The plugin is told of exactly the entries of the table, whatever made them, and of their end at the close.",
	}, notifiedOfEachEntry)
	addInEachMode(suite.Case{
		Variant: "review/D142514:failed",
		About:   "A plugin that refuses an entry fails the whole construct. One that fails at an entry's end does not keep it.",
	}, failedNotification)
	suite.Add(suite.Case{
		Variant: "review/D142514:unified", Needs: suite.UnifiedMemory, Run: notifiedUnderUnifiedMemory,
		About: "Under unified memory the plugin is told only of data that is mapped with close.",
	})
}

// A recorder wraps a plugin with a listener, and records the calls that the runtime makes.
type recorder struct {
	t *suite.T

	mu     sync.Mutex // guards the fields below
	calls  []string
	mapped map[uintptr]uintptr // the size of each range between its two notifications, by address
	// hook, if it is set, is called at each notification. Its error fails the call.
	hook func(call string, host []byte) error
}

// listenTo returns the case's device in a runtime of its own, whose plugin is recorded.
func listenTo(t *suite.T) (*recorder, *target.Runtime, *target.Device) {
	rec := &recorder{t: t, mapped: map[uintptr]uintptr{}}
	r, d := ownDevice(t, func(p rtl.Plugin) rtl.Plugin { return recordedPlugin{p, rec} })
	t.Cleanup(func() {
		t.Must(r.Close())
		suite.Equal(t, "what the plugin takes for mapped after the close", rec.mapped, map[uintptr]uintptr{})
	})
	return rec, r, d
}

func (r *recorder) record(call string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
}

// during returns the calls that f causes. A call that is repeated at once is listed once.
func (r *recorder) during(f func() error) []string {
	r.calls = nil
	r.t.Must(f())
	return slices.Compact(r.calls)
}

// matchesTable checks that the plugin has been told of the device's entries, and of nothing else.
func (r *recorder) matchesTable(when string, d *target.Device) {
	entries := map[uintptr]uintptr{}
	for _, e := range d.Mappings() {
		entries[e.Host] = e.Size
	}
	suite.Equal(r.t, "what the plugin takes for mapped "+when, r.mapped, entries)
}

type recordedPlugin struct {
	rtl.Plugin
	*recorder
}

func (p recordedPlugin) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	if err != nil {
		return nil, err
	}
	return recordedDriver{d, p.recorder}, nil
}

type recordedDriver struct {
	rtl.Driver
	*recorder
}

func (d recordedDriver) DataMapped(host []byte) error {
	d.record("DataMapped")
	if d.hook != nil {
		if err := d.hook("DataMapped", host); err != nil {
			return err
		}
	}
	if inner, ok := d.Driver.(rtl.MapListener); ok {
		if err := inner.DataMapped(host); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.t.True("DataMapped is called once for an entry", d.mapped[suite.Address(&host[0])] == 0)
	d.mapped[suite.Address(&host[0])] = uintptr(len(host))
	return nil
}

func (d recordedDriver) DataUnmapped(host []byte) (err error) {
	d.record("DataUnmapped")
	if d.hook != nil {
		err = d.hook("DataUnmapped", host)
	}
	if inner, ok := d.Driver.(rtl.MapListener); ok {
		err = errors.Join(err, inner.DataUnmapped(host))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.t.True("DataUnmapped is given the bytes of an earlier DataMapped", d.mapped[suite.Address(&host[0])] == uintptr(len(host)))
	delete(d.mapped, suite.Address(&host[0]))
	return err
}

func (d recordedDriver) Alloc(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	if kind == rtl.DeviceMemory { // Host memory is the runtime's staging memory.
		d.record("Alloc")
	}
	return d.Driver.Alloc(kind, size)
}

func (d recordedDriver) Free(kind rtl.Kind, p rtl.Ptr, size uintptr) error {
	if kind == rtl.DeviceMemory {
		d.record("Free")
	}
	return d.Driver.Free(kind, p, size)
}

func (d recordedDriver) Lock(host []byte) (rtl.Ptr, error) {
	locker, ok := d.Driver.(rtl.Locker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	d.record("Lock")
	return locker.Lock(host)
}

func (d recordedDriver) Unlock(host []byte) error {
	d.record("Unlock")
	return d.Driver.(rtl.Locker).Unlock(host)
}

func (d recordedDriver) NewQueue() (rtl.Queue, error) {
	q, err := d.Driver.NewQueue()
	if err != nil {
		return nil, err
	}
	return recordedQueue{q, d.recorder}, nil
}

type recordedQueue struct {
	rtl.Queue
	*recorder
}

func (q recordedQueue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	q.record("Upload")
	return q.Queue.Upload(dst, src)
}

func (q recordedQueue) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	q.record("Download")
	return q.Queue.Download(dst, src)
}

// rawClause maps b as the C library does, by its address, its size and LLVM's map type.
func rawClause(t target.MapType, b []byte) target.Clause {
	p := unsafe.Pointer(&b[0])
	return target.Raw([]target.Arg{{Base: p, Begin: p, Size: uintptr(len(b)), Type: t}})
}

func notifiedInOrder(t *suite.T, mode envcfg.LockMode) {
	rec, _, d := listenTo(t)

	begin := []string{"Alloc", "Lock", "DataMapped", "Upload"}
	end := []string{"Download", "DataUnmapped", "Unlock", "Free"}
	if mode == envcfg.LockOff {
		begin, end = slices.Delete(begin, 1, 2), slices.Delete(end, 2, 3)
	}
	buffer := make([]byte, 64)
	for what, clauses := range map[string]func(target.MapType) []target.Clause{
		// One plain clause takes the table's fast path, and two take the general one.
		"one clause": func(m target.MapType) []target.Clause { return []target.Clause{target.Slice(m, buffer)} },
		"two clauses": func(m target.MapType) []target.Clause {
			return []target.Clause{target.Slice(m, buffer), target.Slice(m, buffer[8:16])}
		},
		"a raw clause": func(m target.MapType) []target.Clause { return []target.Clause{rawClause(m, buffer)} },
	} {
		enter := func() error { return d.Enter(clauses(target.To)...) }
		exit := func() error { return d.Exit(clauses(target.From)...) }
		buffer[63] = 1
		suite.Equal(t, "the calls for the first enter with "+what, rec.during(enter), begin)
		suite.Equal(t, "the calls for the second enter with "+what, rec.during(enter), nil)
		suite.Equal(t, "the calls for the first exit with "+what, rec.during(exit), nil)
		buffer[63] = 2
		rec.hook = func(string, []byte) error {
			t.True("the copy back has ended before DataUnmapped", buffer[63] == 1)
			return nil
		}
		suite.Equal(t, "the calls for the last exit with "+what, rec.during(exit), end)
		rec.hook = nil
	}
}

func notifiedOfEachEntry(t *suite.T, _ envcfg.LockMode) {
	rec, r, d := listenTo(t)
	declared := new([4]int32)
	t.Must(r.Declare(target.Var(target.To, declared)))
	t.True("the declared variable is present", target.IsPresent(d, declared))
	rec.matchesTable("after a declaration", d)

	rows, associated := [][]int32{suite.Iota[int32](5), nil, suite.Iota[int32](3000)}, suite.Iota[int32](7)
	storage, err := target.Allocate[int32](d, target.DeviceMemory, len(associated))
	t.Must(err)
	for _, step := range []struct {
		what   string
		change int // in the number of entries
		do     func() error
	}{
		{"a deep copy", 3, func() error { return d.Enter(target.Slice(target.To, rows)) }},
		{"an empty slice", 0, func() error { return d.Enter(target.Slice(target.To, associated[:0])) }},
		{"a copy routine", 0, func() error { return target.Copy(d, storage, r.Host(), associated) }},
		{"an association", 1, func() error { return target.Associate(d, associated, storage) }},
		{"its end", -1, func() error { return target.Disassociate(d, associated) }},
		{"a deletion", -3, func() error { return d.Exit(target.Slice(target.Delete, rows)) }},
		{"an association that is left for the close", 1, func() error { return target.Associate(d, associated, storage) }},
		{"a deep copy that is left for the close", 3, func() error { return d.Enter(target.Slice(target.To, rows)) }},
	} {
		before := len(rec.mapped)
		t.Must(step.do())
		suite.Equal(t, "the ranges that the plugin gains by "+step.what, len(rec.mapped)-before, step.change)
		rec.matchesTable("after "+step.what, d)
	}
}

func failedNotification(t *suite.T, _ envcfg.LockMode) {
	rec, _, d := listenTo(t)
	type holdings struct{ Entries, Pins, Blocks int }
	held := func() holdings {
		return holdings{len(d.Mappings()), len(d.Pinned()), d.PoolStats(target.DeviceMemory).Blocks}
	}
	before := held()
	// Not even a cause that the lock mode "on" would ignore may be lost.
	refusal := fmt.Errorf("the listener fails: %w", rtl.ErrLockFailed)
	buffers := [][]byte{make([]byte, 64), make([]byte, 5000), make([]byte, 64)}
	for _, count := range []int{1, len(buffers)} {
		all := func(m target.MapType) (clauses []target.Clause) {
			for _, b := range buffers[:count] {
				clauses = append(clauses, target.Slice(m, b))
			}
			return clauses
		}
		for _, victim := range buffers[:count] {
			for _, failing := range []string{"DataMapped", "DataUnmapped"} {
				rec.hook = func(call string, host []byte) error {
					if call == failing && &host[0] == &victim[0] {
						return refusal
					}
					return nil
				}
				err := d.Enter(all(target.To)...)
				if failing == "DataUnmapped" {
					t.Must(err)
					err = d.Exit(all(target.From)...)
				}
				what := fmt.Sprintf("a failed %s among %d clauses", failing, count)
				t.Is(what, err, refusal)
				suite.Equal(t, "what the device holds after "+what, held(), before)
				rec.matchesTable("after "+what, d)
			}
		}
	}
}

func notifiedUnderUnifiedMemory(t *suite.T) {
	rec, r, d := listenTo(t)
	t.Must(r.Require(target.UnifiedSharedMemory))
	inPlace, copied := make([]byte, 64), make([]byte, 64)
	t.Must(d.Enter(target.Slice(target.To, inPlace), target.Slice(target.To|target.Close, copied)))
	suite.Equal(t, "the sizes of the two ranges, as the plugin knows them",
		[]uintptr{rec.mapped[suite.Address(&inPlace[0])], rec.mapped[suite.Address(&copied[0])]}, []uintptr{0, 64})
}
