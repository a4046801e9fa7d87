// Package profile adds up the time and bytes of each directive, and finds waste: the copies and
// allocations that a program could do without. It is the tool behind ompgo's -profile, and works on
// every kind of device.
//
// It recognises equal data by a hash. Its own work is left out of the times, and that includes
// reading device memory back to hash it.
//
// Read profile.go first. entry.go finds wasted allocations, transfer.go finds wasted copies, and
// waste.go prints the report.
package profile

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A profile is the state of the tool. A process has one.
type profile struct {
	lines report.Lines
	seed  maphash.Seed

	mu         sync.Mutex // guards the rest, and all that it refers to
	directives map[directiveKey]*directive
	waste      map[wasteKey]*waste
	devices    map[*observe.Device]*device
}

// Install turns the profile on. It is for an init function.
func Install() {
	p := &profile{seed: maphash.MakeSeed(), directives: map[directiveKey]*directive{}, waste: map[wasteKey]*waste{},
		devices: map[*observe.Device]*device{}}
	observe.Install(p)
	report.Add("profile", p)
}

type directiveKey struct {
	line      report.Line
	operation observe.Operation
	device    int
}

// A directive is a row of the report's table of times. Its fields are its JSON.
type directive struct {
	Construct  report.Line       `json:"construct"`
	Directive  observe.Operation `json:"directive"`
	Device     int               `json:"device"`
	Count      int               `json:"count"`
	Time       time.Duration     `json:"nanoseconds"`
	KernelTime time.Duration     `json:"kernelNanoseconds"`
	CopyTime   time.Duration     `json:"copyNanoseconds"`
	To         uint64            `json:"bytesToDevice"`
	From       uint64            `json:"bytesFromDevice"`
	InPlace    uint64            `json:"bytesInPlace"`
}

// A watcher follows one construct.
type watcher struct {
	*profile
	construct *observe.Construct
	line      report.Line
	total     directive

	allocating time.Duration // the time spent allocating since the last entry was made
	freed      *entry        // the entry that was unmapped last, whose Release event follows
	copying    pendingCopy
}

func (p *profile) Watch(c *observe.Construct) observe.Watcher {
	return &watcher{profile: p, construct: c, line: p.lines.Of(c.Site)}
}

func (w *watcher) Before(e *observe.Event) {
	if e.Kind == observe.Upload || e.Kind == observe.Download {
		w.beforeCopy(e)
	}
}

func (w *watcher) After(e *observe.Event) {
	switch e.Kind {
	case observe.Upload:
		w.total.To += uint64(e.Size)
		w.total.CopyTime += e.Took
		w.afterCopy(e)
	case observe.Download:
		w.total.From += uint64(e.Size)
		w.total.CopyTime += e.Took
		w.afterCopy(e)
	case observe.InPlace:
		w.total.InPlace += uint64(e.Size)
	case observe.Store, observe.Exposed:
		w.total.CopyTime += e.Took
		w.expose(e)
	case observe.Kernel:
		w.total.KernelTime += e.Took
		w.launched(e)
	case observe.Alloc:
		w.allocating += e.Took
	case observe.Mapped:
		w.mapped(e.Entry)
	case observe.Unmapped:
		w.unmapped(e.Entry)
	case observe.Release:
		w.released(e.Took)
	case observe.Whole:
		w.end(e.Took)
	}
}

// end adds the construct's totals to its directive's row. The two ends of a data region share a
// row, and count as one run.
func (w *watcher) end(took time.Duration) {
	key, count := directiveKey{w.line, w.construct.Operation, w.construct.Device.Num}, 1
	if key.operation == observe.EndData {
		key.operation, count = observe.Data, 0
	}
	if key.line == (report.Line{}) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.directives[key]
	if d == nil {
		d = &directive{Construct: key.line, Directive: key.operation, Device: key.device}
		w.directives[key] = d
	}
	d.Count += count
	d.Time += took
	d.KernelTime += w.total.KernelTime
	d.CopyTime += w.total.CopyTime
	d.To += w.total.To
	d.From += w.total.From
	d.InPlace += w.total.InPlace
}
