package profile

import (
	"time"

	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
	"github.com/omptarget-go/omptarget/rtl"
)

// minSize is the size of the smallest data that can count as waste. Smaller data is typically a
// reduction's variable, which has to be mapped for each kernel.
const minSize = 128

// A device is the profile's state for one device.
type device struct {
	num     int
	entries map[*observe.Entry]*entry
	// kernels counts all kernels, and reachingAny those that may have used any entry.
	reachingAny, kernels int

	allocated recent[allocation, struct{}]
	copied    recent[extent, *content]
}

// A recent is a map that forgets old keys. It keeps at least the last maxRecent keys that were put.
type recent[K comparable, V any] struct{ young, old map[K]V }

const maxRecent = 1 << 15

func (r *recent[K, V]) get(key K) (V, bool) {
	if v, ok := r.young[key]; ok {
		return v, true
	}
	v, ok := r.old[key]
	return v, ok
}

func (r *recent[K, V]) put(key K, v V) {
	if r.young == nil || len(r.young) == maxRecent {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = v
}

// An allocation is the key by which a repeated allocation is recognised: the host memory of a
// mapping, or else the source line. Go reuses addresses, so the name must agree too.
type allocation struct {
	host, size uintptr
	name       string
	line       report.Line
}

// An entry is the profile's state for a live mapping or allocation.
type entry struct {
	*observe.Entry
	on     *device
	line   report.Line
	cost   time.Duration // the time taken to allocate it
	wasted *waste        // the row that the time to free it is added to, or nil

	own, before int  // uses of this very entry, and anyKernels when it was made
	exposed     bool // the program has its address
	edits       int  // how many copies into it there have been

	unread   []upload   // the uploads since its last use
	contents []*content // the results of the copies to and from it
}

// An upload is a copy to the device that no kernel has used yet.
type upload struct {
	begin, end uintptr // offsets
	uses       int     // entry.uses at the time of the copy
	line       report.Line
	took       time.Duration
}

// maxKept bounds the lists of an entry.
const maxKept = 64

// uses returns a number that starts at 0, and rises whenever a kernel may have used e.
func (e *entry) uses() int { return e.own + e.anyKernels() - e.before }

// anyKernels counts the kernels that may have used e without being given it.
func (e *entry) anyKernels() int {
	if e.Declared {
		return e.on.kernels
	}
	return e.on.reachingAny
}

// version rises whenever the device's copy may have changed.
func (e *entry) version() int { return e.own + e.edits + e.on.kernels }

func (w *watcher) device() *device {
	d := w.devices[w.construct.Device]
	if d == nil {
		d = &device{num: w.construct.Device.Num, entries: map[*observe.Entry]*entry{}}
		w.devices[w.construct.Device] = d
	}
	return d
}

func (w *watcher) mapped(seen *observe.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	cost := w.allocating
	w.allocating = 0
	if seen.Size < minSize {
		return
	}
	d := w.device()
	e := &entry{Entry: seen, on: d, line: w.line, cost: cost}
	e.before = e.anyKernels()
	d.entries[seen] = e
	key := allocation{host: uintptr(seen.Host), size: seen.Size, name: seen.At(0).Root()}
	if seen.Host == nil {
		key.line = w.line
	}
	if _, again := d.allocated.get(key); again {
		e.wasted = w.add(wasteKey{kind: repeatedAllocation, line: w.line}, e, seen.Size, cost)
	}
	d.allocated.put(key, struct{}{})
}

func (w *watcher) launched(e *observe.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.device()
	d.kernels++
	if e.ReachesAny {
		d.reachingAny++
	}
	for _, p := range e.Pointers {
		if used := d.entries[w.construct.Device.Find(p)]; used != nil {
			used.own++
		}
	}
}

// expose counts a use of an entry by a device routine, or by the program through its device
// address.
func (w *watcher) expose(e *observe.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if used := w.device().entries[e.Entry]; used != nil {
		used.own++
		used.exposed = used.exposed || e.Kind == observe.Exposed
	}
}

func (w *watcher) unmapped(seen *observe.Entry) {
	w.mu.Lock()
	d := w.device()
	e := d.entries[seen]
	delete(d.entries, seen)
	w.freed = e
	if e != nil {
		w.retire(e)
	}
	w.mu.Unlock()
	if e != nil {
		w.leaveContents(e)
	}
}

// retire counts the unused uploads and the unused allocation of an entry. It is called when the
// entry is removed or the program ends.
func (p *profile) retire(e *entry) {
	if e.exposed || e.Kind != rtl.DeviceMemory { // The host may use memory of the other kinds itself.
		return
	}
	for _, u := range e.unread {
		if u.uses == e.uses() {
			p.add(wasteKey{kind: unusedTransfer, line: u.line}, e, u.end-u.begin, u.took)
		}
	}
	e.unread = nil
	if e.uses() == 0 && !e.Declared {
		// Count the allocation as unused, which is worse than repeated, and not as both.
		if e.wasted != nil {
			e.wasted.add(-1, e.Size, e.cost)
		}
		e.wasted = p.add(wasteKey{kind: unusedAllocation, line: e.line}, e, e.Size, e.cost)
	}
}

func (w *watcher) released(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.freed != nil && w.freed.wasted != nil {
		w.freed.wasted.Time += took
	}
}
