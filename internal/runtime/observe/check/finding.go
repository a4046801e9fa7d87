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
	Elements string `json:"elements"` // of the first time, as a suffix of Variable
	Device   int    `json:"device"`

	Construct report.Line `json:"construct,omitzero"`
	Mapping   report.Line `json:"mapping,omitzero"`
	Unmapping report.Line `json:"unmapping,omitzero"`
	Access    report.Line `json:"access,omitzero"`

	Count   int    `json:"count"` // of the runs of its construct
	Message string `json:"message"`
	Mend    string `json:"mend"`

	// The first time. The elements grow for as long as that lasts.
	first   *watcher
	offsets span
	entry   *observe.Entry // without its host's memory
	device  uintptr
	made    observe.Verb
	ended   observe.Verb
	idle    report.Line
	partly  bool
	mapped  bool // it is about a mapping, and no allocation
	printed int  // how much of Count

	section   string // what is mapped of Variable, as a clause says it
	isScratch bool   // no clause has asked for a copy of it
	isAhead   bool   // kernels write it too
}

type findingKey struct {
	kind               kind
	construct, mapping report.Line
	variable           string
}

type findings struct {
	byKey map[findingKey]*finding
	list  []*finding
	early *time.Timer
	ended bool
}

// patienceToPrint is how long an error waits for the end of the program, and so for its count.
// A server may never end, or end by a signal.
const patienceToPrint = 10 * time.Second

// count returns the finding with a key, having counted w, which may be nil.
func (c *checker) count(key findingKey, w *watcher) (f *finding, isNew bool) {
	all := &c.findings
	f = all.byKey[key]
	isNew = f == nil
	if isNew {
		f = &finding{Kind: key.kind, Severity: key.kind.severity(), Construct: key.construct, Mapping: key.mapping, first: w}
		if all.byKey == nil {
			all.byKey = map[findingKey]*finding{}
		}
		all.byKey[key], all.list = f, append(all.list, f)
		if f.Severity == isError && all.early == nil {
			all.early = time.AfterFunc(patienceToPrint, c.printEarly)
		}
	}
	if w == nil {
		f.Count = max(f.Count, 1)
	} else if !slices.Contains(w.counted, f) {
		f.Count, w.counted = f.Count+1, append(w.counted, f)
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
		f.Variable, f.Device, f.device, f.mapped = s.Name(offsets.begin), s.on.Num, uintptr(s.Device), s.made.verb != observe.Allocate
		f.made, f.ended, f.Unmapping, f.idle = s.made.verb, s.ended.verb, s.ended.line, s.idle
		f.section, f.isScratch = s.Section(offsets.begin), s.Scratch
		if w != nil && slices.Contains(w.idle, s) {
			f.idle = w.line
		}
		v, shift := *s.At(offsets.begin), uintptr(s.Device)-s.Origin()
		v.Base, v.Begin, v.End = v.Base+shift, v.Begin+shift, v.End+shift
		f.entry = &observe.Entry{Device: s.Device, Variables: []observe.Variable{v}}
	}
	f.isAhead = f.isAhead || s.writer.Load() != nil
	if f.first == w && f.device == uintptr(s.Device) {
		f.offsets = f.offsets.join(offsets)
	}
	return f
}

// found is record for the access that is being made. It reports whether that is part of the
// finding's first time.
func (c *checker) found(k kind, w *watcher, s *shadow, offsets span) bool {
	f := c.record(k, w, s, offsets)
	if f != nil && f.Access == nowhere {
		f.Access = accessLine()
	}
	return f != nil && f.first == w
}

// accessLine returns the innermost line of the program's own.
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

// foundFreed is for an access to the memory of a tombstone.
func (c *checker) foundFreed(s *shadow, r span) bool {
	_, isPooled := s.on.Plugin.Owns(s.Device)
	willCrash := !isPooled && faults(uintptr(s.Device)+r.begin)
	if !isPooled && !willCrash { // The system has given the address to somebody else.
		drop(&c.onDevice, uintptr(s.Device), s)
		return false
	}
	isNews := c.found(useAfterFree, c.kernelOn(s), s, r)
	if willCrash {
		c.findings.print(os.Stderr, true)
	}
	return isNews
}

// faults reports whether reading an address outside the Go heap does.
//
//go:norace
func faults(address uintptr) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	raw.CopyUnseen(make([]byte, 1), raw.Bytes(address, 1))
	return false
}

// foundRefused is for a call that the runtime has refused, whose error a program may drop.
func (c *checker) foundRefused(w *watcher, e *observe.Event) {
	if s := c.at(e.Device); s != nil && s.isTombstone() {
		k := useAfterFree
		if w.verb == observe.Free {
			k = doubleFree
		}
		c.record(k, w, s, s.offsets(span{uintptr(e.Device), uintptr(e.Device) + e.Size}, uintptr(s.Device)))
	}
}

func (c *checker) foundAbsent(w *watcher, e *observe.Event) {
	v := &e.Variable
	var mapping report.Line
	each(&c.hostSideOf(w.Device).Map, span{v.Begin, v.End}, func(s *shadow, _ span) {
		if s.dev != nil {
			mapping = s.made.line
		}
	})
	if f, isNew := c.count(findingKey{absentUpdate, w.line, mapping, v.Root()}, w); isNew {
		f.section = cmp.Or(v.Name, v.Root())
		f.Variable, f.Elements, f.Device, f.partly = v.Root(), v.Path(v.Begin, v.End), w.Device.Num, e.Idle
	}
}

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

func (c *checker) Conclude(text io.Writer) (any, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for it := range c.onDevice.All() {
		if s := it.Value; !s.isTombstone() && !s.Lasting && !s.Hidden && s.Parent == nil {
			c.record(stillMapped, &watcher{place: s.made}, s, s.whole())
		}
	}
	all := &c.findings
	errors := slices.DeleteFunc(slices.Clone(all.list), func(f *finding) bool { return f.Severity != isError })
	all.list = slices.DeleteFunc(all.list, func(note *finding) bool {
		return slices.ContainsFunc(errors, func(e *finding) bool {
			return harms[note.Kind] == e.Kind && note.Mapping == e.Mapping && note.Variable == e.Variable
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
