package profile

import (
	"time"

	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
	"github.com/omptarget-go/omptarget/rtl"
)

// minSize is the least data that counts as waste. A reduction's variable is mapped for each
// kernel, and there is no better way.
const minSize = 128

// A device is what is known of one.
type device struct {
	num     int
	entries map[*observe.Entry]*entry
	// roams counts the kernels that may have used any entry, and kernels all.
	roams, kernels int

	allocated recent[allocation, struct{}]
	copied    recent[region, *content]
}

// A recent is a map that forgets what has not been put for long.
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

// An allocation is known again by its host's memory, or if it has none by its line. Go reuses
// addresses, so the name must agree too.
type allocation struct {
	host, size uintptr
	name       string
	line       report.Line
}

// An entry is a live one.
type entry struct {
	*observe.Entry
	on     *device
	line   report.Line
	cost   time.Duration // of making it
	wasted *waste        // that its release belongs to, or nil

	own, before int  // how many times it has been used by name, and the device's count when it was made
	exposed     bool // the program has its address
	edits       int  // copies into it

	unread   []upload   // since the last use
	contents []*content // that it holds
}

// An upload is a copy that has yet to be used.
type upload struct {
	begin, end uintptr // offsets
	uses       int     // of the entry until then
	line       report.Line
	took       time.Duration
}

// maxKept bounds the lists of an entry.
const maxKept = 64

// uses returns a number that starts at 0, and rises whenever a kernel may have used e.
func (e *entry) uses() int { return e.own + e.anyKernels() - e.before }

func (e *entry) anyKernels() int {
	if e.Lasting {
		return e.on.kernels
	}
	return e.on.roams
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
	e.before, d.entries[seen] = e.anyKernels(), e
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
	if e.Roams {
		d.roams++
	}
	for _, p := range e.Pointers {
		if used := d.entries[w.construct.Device.Find(p)]; used != nil {
			used.own++
		}
	}
}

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

// retire counts what was done for an entry in vain, as it goes or the program ends.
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
	if e.uses() == 0 && !e.Lasting {
		if e.wasted != nil { // It is the graver of the two.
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
