package check

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A finding is one mistake, however often it is made. Its exported fields are its JSON.
type finding struct {
	Kind     kind   `json:"kind"`
	Severity string `json:"severity"`
	Variable string `json:"variable"`
	Elements string `json:"elements"` // those of the first occurrence, as a suffix of Variable
	Device   int    `json:"device"`

	Construct report.Line `json:"construct,omitzero"`
	Mapping   report.Line `json:"mapping,omitzero"`
	Unmapping report.Line `json:"unmapping,omitzero"`
	Access    report.Line `json:"access,omitzero"`

	Count   int    `json:"count"` // how many runs of the construct had it
	Message string `json:"message"`
	Mend    string `json:"mend"`

	// These fields describe the first occurrence. offsets grows for as long as the construct first
	// runs.
	first       *watcher
	offsets     span
	entry       *observe.Entry // a copy that does not keep the host's memory alive
	device      uintptr
	made        observe.Operation
	ended       observe.Operation
	skippedCopy report.Line // a clause whose copy was skipped, and would have prevented the finding
	partly      bool        // for absentUpdate: a part of the data is mapped
	mapped      bool        // the finding is about a mapping, not an allocation
	printed     int         // the Count when the finding was last printed

	section      string // the mapped part of Variable, as a clause would write it
	isScratch    bool   // no clause has asked for a copy of the data
	kernelsWrite bool   // kernels write the data too
}

type findingKey struct {
	kind               kind
	construct, mapping report.Line
	variable           string
}

type findings struct {
	byKey map[findingKey]*finding
	list  []*finding
	early *time.Timer // calls printEarly
	ended bool        // the final report has been printed
}

// earlyPrintDelay is how long an error waits for the final report, which has its full count, before
// it is printed on its own. A server may never end, or may end by a signal.
const earlyPrintDelay = 10 * time.Second

// count returns the finding for a key, making it if need be, and counts one occurrence for the
// construct w. w may be nil, and no construct is counted twice.
func (c *checker) count(key findingKey, w *watcher) (f *finding, isNew bool) {
	all := &c.findings
	f = all.byKey[key]
	isNew = f == nil
	if isNew {
		f = &finding{Kind: key.kind, Severity: key.kind.severity(), Construct: key.construct, Mapping: key.mapping, first: w}
		if all.byKey == nil {
			all.byKey = map[findingKey]*finding{}
		}
		all.byKey[key] = f
		all.list = append(all.list, f)
		if f.Severity == isError && all.early == nil {
			all.early = time.AfterFunc(earlyPrintDelay, c.printEarly)
		}
	}
	if w == nil {
		f.Count = max(f.Count, 1)
	} else if !slices.Contains(w.counted, f) {
		f.Count++
		w.counted = append(w.counted, f)
	}
	return f, isNew
}

// record notes a mistake at some offsets of an entry, in the construct w, which may be nil. It
// returns the finding, or nil if there are no offsets.
func (c *checker) record(k kind, w *watcher, s *shadow, offsets span) *finding {
	if offsets.isEmpty() {
		return nil
	}
	key := findingKey{kind: k, mapping: s.made.line, variable: s.At(offsets.begin).Root()}
	if w != nil {
		key.construct = w.line
	}
	f, isNew := c.count(key, w)
	if isNew {
		f.Variable = s.Name(offsets.begin)
		f.Device = s.on.Num
		f.device = uintptr(s.Device)
		f.mapped = s.made.operation != observe.Allocate
		f.made, f.ended = s.made.operation, s.ended.operation
		f.Unmapping = s.ended.line
		f.skippedCopy = s.skippedCopy
		f.section = s.Section(offsets.begin)
		f.isScratch = s.Scratch
		if w != nil && slices.Contains(w.skippedCopies, s) {
			f.skippedCopy = w.line
		}
		v, shift := *s.At(offsets.begin), uintptr(s.Device)-s.Origin()
		v.Base, v.Begin, v.End = v.Base+shift, v.Begin+shift, v.End+shift
		f.entry = &observe.Entry{Device: s.Device, Variables: []observe.Variable{v}}
	}
	f.kernelsWrite = f.kernelsWrite || s.writer.Load() != nil
	if f.first == w && f.device == uintptr(s.Device) {
		f.offsets = f.offsets.join(offsets)
	}
	return f
}

// recordAccess is like record, for the access that the calling goroutine is making, whose source
// line it adds. It reports whether the access belongs to the finding's first occurrence.
func (c *checker) recordAccess(k kind, w *watcher, s *shadow, offsets span) bool {
	f := c.record(k, w, s, offsets)
	if f != nil && f.Access == nowhere {
		f.Access = accessLine()
	}
	return f != nil && f.first == w
}

// accessLine returns the source line of the innermost caller outside the checker.
func accessLine() report.Line {
	const module = "github.com/omptarget-go/omptarget/"
	pcs := make([]uintptr, 24)
	for frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)]); ; {
		f, more := frames.Next()
		if !more || !strings.HasPrefix(f.Function, module+"internal/runtime/observe/check.") && !strings.HasPrefix(f.Function, module+"target/omprt/checked.") {
			return report.Line{File: filepath.Base(f.File), Line: f.Line}
		}
	}
}

// foundFreed reports an access to the memory of a tombstone. If the access is about to crash the
// program, it prints the errors first.
func (c *checker) foundFreed(s *shadow, r span) bool {
	_, isPooled := s.on.Plugin.Owns(s.Device)
	willCrash := !isPooled && faults(uintptr(s.Device)+r.begin)
	if !isPooled && !willCrash { // The system has given the address to somebody else.
		deleteIfPresent(&c.onDevice, uintptr(s.Device), s)
		return false
	}
	isFirst := c.recordAccess(useAfterFree, c.kernelOn(s), s, r)
	if willCrash {
		c.findings.print(os.Stderr, true)
	}
	return isFirst
}

// faults reports whether reading an address outside the Go heap causes a fault.
//
//go:norace
func faults(address uintptr) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	raw.CopyUnseen(make([]byte, 1), raw.Bytes(address, 1))
	return false
}

// foundRefused records a use after free or a double free by a call that the runtime
// has refused, since the program may ignore the error.
func (c *checker) foundRefused(w *watcher, e *observe.Event) {
	if s := c.at(e.Device); s != nil && s.isTombstone() {
		k := useAfterFree
		if w.operation == observe.Free {
			k = doubleFree
		}
		c.record(k, w, s, s.offsets(span{uintptr(e.Device), uintptr(e.Device) + e.Size}, uintptr(s.Device)))
	}
}

// foundAbsent records an update of data that is not mapped.
func (c *checker) foundAbsent(w *watcher, e *observe.Event) {
	v := &e.Variable
	var mapping report.Line
	eachOverlapping(&c.hostSideOf(w.Device).Map, span{v.Begin, v.End}, func(s *shadow, _ span) {
		if s.dev != nil {
			mapping = s.made.line
		}
	})
	if f, isNew := c.count(findingKey{absentUpdate, w.line, mapping, v.Root()}, w); isNew {
		f.section = cmp.Or(v.Name, v.Root())
		f.Variable = v.Root()
		f.Elements = v.Path(v.Begin, v.End)
		f.Device = w.Device.Num
		f.partly = e.PartlyMapped
	}
}

// printEarly prints the errors that have waited for earlyPrintDelay.
func (c *checker) printEarly() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findings.early = nil
	if !c.findings.ended {
		c.findings.print(os.Stderr, true)
	}
}

// print writes the findings that are new, or have been counted again since they were written.
func (all *findings) print(w io.Writer, errorsOnly bool) {
	for _, f := range all.list {
		if f.entry != nil {
			f.Elements = f.entry.Elements(f.offsets.begin, f.offsets.end)
		}
		f.explain()
		if f.printed < f.Count && (!errorsOnly || f.Severity == isError && f.printed == 0) {
			f.printed = f.Count
			_, _ = io.WriteString(w, f.text()) // There is nowhere to complain.
		}
	}
}

// A summary is the checker's part of the JSON.
type summary struct {
	Errors   int       `json:"errors"`
	Notes    int       `json:"notes"`
	Findings []finding `json:"findings"`
}

// Conclude implements report.Section.
func (c *checker) Conclude(text io.Writer) (any, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for it := range c.onDevice.All() {
		if s := it.Value; !s.isTombstone() && !s.Declared && !s.Hidden && s.Parent == nil {
			c.record(stillMapped, &watcher{place: s.made}, s, s.whole())
		}
	}
	all := &c.findings
	errors := slices.DeleteFunc(slices.Clone(all.list), func(f *finding) bool { return f.Severity != isError })
	all.list = slices.DeleteFunc(all.list, func(note *finding) bool {
		return slices.ContainsFunc(errors, func(e *finding) bool {
			return escalations[note.Kind] == e.Kind && note.Mapping == e.Mapping && note.Variable == e.Variable
		})
	})
	// Errors stay in the order of their discovery, as the first may cause the rest.
	slices.SortStableFunc(all.list, func(a, b *finding) int {
		if a.Severity == isError && b.Severity == isError {
			return 0
		}
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), a.Construct.Compare(b.Construct), cmp.Compare(a.Variable, b.Variable))
	})
	all.print(text, false)
	all.ended = true
	s := summary{Errors: len(errors), Notes: len(all.list) - len(errors), Findings: []finding{}}
	for _, f := range all.list {
		s.Findings = append(s.Findings, *f)
	}
	fmt.Fprintf(text, "check: %s, %s\n", report.Plural(s.Errors, "error"), report.Plural(s.Notes, "note"))
	return s, s.Errors != 0
}
