// Package profile adds up the time and bytes of each directive, and finds the copies and
// allocations that a program could do without. It works on every kind of device.
//
// It tells equal data by a hash. Its own work, and what it reads back from a device for that,
// is left out of the times.
package profile

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A profile is all that is known of a process.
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
	line   report.Line
	verb   observe.Verb
	device int
}

// A directive is a row of the first table. Its fields are its JSON.
type directive struct {
	Construct  report.Line   `json:"construct"`
	Directive  observe.Verb  `json:"directive"`
	Device     int           `json:"device"`
	Count      int           `json:"count"`
	Time       time.Duration `json:"nanoseconds"`
	KernelTime time.Duration `json:"kernelNanoseconds"`
	CopyTime   time.Duration `json:"copyNanoseconds"`
	To         uint64        `json:"bytesToDevice"`
	From       uint64        `json:"bytesFromDevice"`
}

// A watcher is one construct.
type watcher struct {
	*profile
	construct *observe.Construct
	line      report.Line
	total     directive

	allocating time.Duration // since the last entry was made
	freed      *entry        // the last to go, whose release is to come
	copying    piece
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
		w.total.To, w.total.CopyTime = w.total.To+uint64(e.Size), w.total.CopyTime+e.Took
		w.afterCopy(e)
	case observe.Download:
		w.total.From, w.total.CopyTime = w.total.From+uint64(e.Size), w.total.CopyTime+e.Took
		w.afterCopy(e)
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

// end adds the construct to its directive. A data region is one, at both its ends.
func (w *watcher) end(took time.Duration) {
	key, count := directiveKey{w.line, w.construct.Verb, w.construct.Device.Num}, 1
	if key.verb == observe.EndData {
		key.verb, count = observe.Data, 0
	}
	if key.line == (report.Line{}) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.directives[key]
	if d == nil {
		d = &directive{Construct: key.line, Directive: key.verb, Device: key.device}
		w.directives[key] = d
	}
	d.Count, d.Time = d.Count+count, d.Time+took
	d.KernelTime, d.CopyTime = d.KernelTime+w.total.KernelTime, d.CopyTime+w.total.CopyTime
	d.To, d.From = d.To+w.total.To, d.From+w.total.From
}
