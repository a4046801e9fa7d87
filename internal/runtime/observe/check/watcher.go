package check

import (
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
	"github.com/omptarget-go/omptarget/rtl"
)

// A watcher follows one construct. Shadows keep it after the construct has ended, so that a finding
// can name the construct.
type watcher struct {
	Device *observe.Device
	place
	deferred bool
	failed   bool // its kernel has panicked or been stopped, so its writes are meant to be lost

	changed       []*shadow // for a task: the entries that the host had changed when it was queued
	given         []*shadow // the entries that its kernel was given
	reachesAny    bool      // its kernel may reach any entry
	skippedCopies []*shadow // the entries for which its clauses skipped a copy
	filling       []*shadow // the entries that the upload in progress writes
	downloads     []pendingDownload
	counted       []*finding // the findings that have counted this construct
}

func (c *checker) Watch(construct *observe.Construct) observe.Watcher {
	if !construct.Device.IsInProcess() {
		return nil
	}
	return &watcher{Device: construct.Device, place: place{construct.Operation, c.lines.Of(construct.Site)}, deferred: construct.Deferred}
}

// seesHostChanges reports whether the host's changes to s should have reached w's kernel. w may be
// nil. For a task, only changes from before its directive count: the host may prepare the next data
// while the task waits or runs.
func (w *watcher) seesHostChanges(s *shadow) bool {
	return w == nil || !w.deferred || slices.Contains(w.changed, s)
}

func (w *watcher) Before(e *observe.Event) {
	if e.Kind != observe.Upload && e.Kind != observe.Download && e.Kind != observe.Store && e.Kind != observe.Kernel {
		return
	}
	c := &global
	c.mu.Lock()
	defer c.mu.Unlock()
	defer flush()
	s := c.at(e.Device)
	if s != nil && s.states == nil {
		s = nil
	}
	switch {
	case e.Kind == observe.Kernel:
		w.launch(e)
	case e.Kind == observe.Download:
		w.download(e, s)
	case e.Kind == observe.Upload:
		w.upload(e)
	case s != nil:
		r := s.offsets(span{uintptr(e.Device), uintptr(e.Device) + e.Size}, uintptr(s.Device))
		s.refresh(r)
		s.deviceWrites(r)
		s.writer.Store(w)
	}
}

func (w *watcher) After(e *observe.Event) {
	var fresh *shadow
	switch e.Kind {
	case observe.Alloc, observe.Release, observe.Store, observe.Exposed:
		return
	case observe.Mapped:
		// Two kinds of entry are not tracked: a kernel's own copy, which holds only what the kernel
		// uses, and host or shared memory, which the host reaches directly.
		fresh = &shadow{Entry: e.Entry, on: w.Device, made: w.place}
		if !fresh.Hidden && fresh.Kind == rtl.DeviceMemory {
			fresh.startTracking()
		}
	}
	c := &global
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.Kind {
	case observe.Mapped:
		c.add(fresh)
		flush()
	case observe.Upload:
		for _, s := range w.filling {
			s.copying--
		}
		w.filling = nil
	case observe.Download:
		w.finishDownloads(false)
	case observe.Kernel:
		w.failed = e.Failed
		w.endKernel()
	case observe.Unmapped:
		w.finishDownloads(true)
		w.unmap(c.at(e.Entry.Device))
	case observe.Whole:
		w.finishDownloads(true)
		w.changed, w.given, w.skippedCopies = nil, nil, nil
	case observe.Found:
		w.noteSkippedCopy(e)
	case observe.Queued:
		c.eachOnHost(span{e.Variable.Begin, e.Variable.End}, func(s *shadow, r span) {
			if s.dev != nil && s.copying == 0 {
				s.refresh(r)
				if s.union(r)&(stale|moved) != 0 {
					w.changed = append(w.changed, s)
				}
			}
		})
	case observe.Absent:
		c.foundAbsent(w, e)
	case observe.Refused:
		c.foundRefused(w, e)
	}
}

// launch is called before a kernel runs. It reports the reassigned fields whose old slices the
// kernel has been given.
func (w *watcher) launch(e *observe.Event) {
	c := &global
	c.beginKernel()
	for _, p := range e.Pointers {
		if s := c.at(p); s != nil {
			w.given = append(w.given, s)
		}
	}
	c.running = append(c.running, w)
	w.reachesAny = e.ReachesAny
	if e.Compiled {
		flush()
		c.markAllUnknown(&shadow{on: w.Device})
	}
	c.reassigned = slices.DeleteFunc(c.reassigned, func(field reassignedField) bool {
		s := field.in
		if s.dev == nil || !c.isReassigned(s, field.offset) {
			return true
		}
		isTaken := slices.Contains(e.Pointers, rtl.Ptr(wordAt(s.dev, field.offset)))
		if isTaken {
			c.record(swappedReference, w, s, span{field.offset, field.offset + raw.Word})
		}
		return isTaken
	})
}

// endKernel is called after a kernel has run.
func (w *watcher) endKernel() {
	c := &global
	c.running = slices.DeleteFunc(c.running, func(other *watcher) bool { return other == w })
	for _, s := range w.given {
		// The kernel's writes may all have hit lines that were cached for a neighbouring entry, and
		// so not have set the writer.
		if s.host != nil && s.dev != nil && s.Size <= 2*chunkSize && s.writer.Load() == nil && s.copying == 0 && s.mattersOnHost(s.whole()) {
			s.writer.Store(w)
		}
	}
	flush()
}

// noteSkippedCopy remembers a clause that copied nothing because its data was present. If the data
// is stale, the mend can suggest adding "always" to that clause.
func (w *watcher) noteSkippedCopy(e *observe.Event) {
	s := global.at(e.Entry.Device)
	switch {
	case !e.CopySkipped || s == nil || s.host == nil || s.copying != 0:
	case w.operation == observe.Target:
		w.skippedCopies = append(w.skippedCopies, s)
	default:
		r := s.offsets(span{e.Variable.Begin, e.Variable.End}, uintptr(s.Host))
		s.refresh(r)
		if s.union(r)&stale != 0 {
			s.skippedCopy = w.line
		}
	}
}

// unmap finds the kernels' writes that are lost with an entry. It does not touch the host's memory,
// which a program may free before it deletes the mapping.
func (w *watcher) unmap(s *shadow) {
	c := &global
	s.ended = w.place
	if s.host != nil && !w.failed {
		var all span
		for b := range s.blocks(s.whole()) {
			if s.kinds&(unset|garbage) != 0 {
				s.noticeDevice(b)
			}
		}
		s.eachNewer(s.whole(), func(i uintptr) {
			s.states[i] = lost
			all.end = i + 1
			if s.kinds&lost == 0 {
				s.kinds |= lost
				all.begin = i
			}
		})
		if !s.Scratch && !s.Declared && !all.isEmpty() {
			c.record(lostWrite, s.writer.Load(), s, all)
		}
	}
	c.remove(s)
	flush()
}

// nowhere is the zero Line, which stands for no position.
var nowhere report.Line
