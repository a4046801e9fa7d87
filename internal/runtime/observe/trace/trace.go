// Package trace writes what LIBOMPTARGET_PROFILE asks for: a file in Chrome's trace event format,
// which Perfetto opens. In the trace each device appears as a process, and each stream as a thread.
// A stream here is a row for constructs: those that run at the same time get different rows.
//
// trace.go formats the events, and file.go keeps the file valid.
package trace

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A tool writes one trace file. All runtimes that name the file share the tool.
type tool struct {
	mu      sync.Mutex // guards the rest
	out     *file      // nil after a failure
	devices []*track
	lines   map[site.Site]string
	spare   []*watcher
}

// A track is one device in the trace. busy says which of its streams have a running construct.
type track struct {
	device *observe.Device
	busy   []bool
}

var open struct {
	sync.Mutex
	tools map[string]observe.Tool
}

// To returns the tool that writes to the named file. If the file cannot be created, it warns and
// returns nil: a trace is no reason to fail a program.
func To(name string) observe.Tool {
	open.Lock()
	defer open.Unlock()
	t, ok := open.tools[name]
	if !ok {
		if out, err := create(observe.FileName(name)); err != nil {
			warn(err)
		} else {
			t = &tool{out: out, lines: map[site.Site]string{}}
		}
		if open.tools == nil {
			open.tools = map[string]observe.Tool{}
		}
		open.tools[name] = t
	}
	return t
}

func warn(err error) {
	fmt.Fprintf(os.Stderr, "omptarget warning: cannot write the trace of LIBOMPTARGET_PROFILE: %v\n", err)
}

// A watcher collects the events of a construct, and writes them in one piece.
type watcher struct {
	*tool
	construct *observe.Construct
	pid, tid  int
	line      string // the construct's source line, as a JSON string
	text      []byte
}

func (t *tool) Watch(c *observe.Construct) observe.Watcher {
	if c.Operation == observe.Other && c.Site == (site.Site{}) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var w *watcher
	if last := len(t.spare) - 1; last >= 0 {
		w, t.spare = t.spare[last], t.spare[:last]
	} else {
		w = &watcher{tool: t}
	}
	w.construct = c
	return w
}

func (w *watcher) Before(e *observe.Event) {
	if e.Kind != observe.Whole {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.takeStream()
	at := w.construct.Site
	w.line = w.lines[at]
	if w.line == "" {
		if len(w.lines) >= maxLines {
			clear(w.lines)
		}
		source := at.Source()
		source.Column = 0
		w.line = string(appendQuoted(nil, source.String()))
		w.lines[at] = w.line
	}
}

const (
	maxLines = 1 << 14
	// maxText is the most text that a construct buffers before it writes.
	maxText = 32 << 10
)

// takeStream gives the construct the first stream of its device that is free.
func (w *watcher) takeStream() {
	d := w.construct.Device
	i := slices.IndexFunc(w.devices, func(t *track) bool { return t.device == d })
	w.pid, w.tid = i+1, 0
	if i < 0 {
		w.devices = append(w.devices, &track{device: d})
		w.pid = len(w.devices)
		w.name("process_name", "device "+strconv.Itoa(d.Num)+": "+d.Info.Name)
	}
	t := w.devices[w.pid-1]
	stream := slices.Index(t.busy, false)
	isNew := stream < 0
	if isNew {
		stream = len(t.busy)
		t.busy = append(t.busy, false)
	}
	// A viewer takes a thread's number to be unique among all processes.
	t.busy[stream] = true
	w.tid = w.pid*streamsApart + stream
	if isNew {
		w.name("thread_name", "stream "+strconv.Itoa(stream))
	}
}

// streamsApart is the distance between the thread numbers of consecutive devices.
const streamsApart = 1_000_000

// name writes the name of the watcher's device or stream.
func (w *watcher) name(what, name string) {
	w.begin("M", what)
	w.text = append(appendQuoted(append(w.text, `,"args":{"name":`...), name), "}}"...)
	w.flush()
}

// begin starts an event's JSON object. phase is "M" for metadata, or "X" for an event with a
// duration.
func (w *watcher) begin(phase, name string) {
	b := append(append(w.text, separator+`{"ph":"`...), phase...)
	b = strconv.AppendInt(append(b, `","pid":`...), int64(w.pid), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(w.tid), 10)
	w.text = appendQuoted(append(b, `,"name":`...), name)
}

var names = [...]string{observe.Upload: "to device", observe.Download: "from device", observe.Store: "on device",
	observe.Alloc: "allocate", observe.Release: "free", observe.Wait: "wait"}

func (w *watcher) After(e *observe.Event) {
	switch e.Kind {
	case observe.Whole:
		w.span(e, "construct", string(w.construct.Operation))
	case observe.Kernel:
		w.span(e, "kernel", e.Name)
	case observe.Upload, observe.Download, observe.Store:
		w.span(e, "copy", names[e.Kind])
	case observe.Alloc, observe.Release:
		w.span(e, "memory", names[e.Kind])
	case observe.InPlace:
		w.span(e, "memory", "in place")
	case observe.Wait:
		w.span(e, "wait", names[e.Kind])
	}
	if e.Kind != observe.Whole && len(w.text) < maxText {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flush()
	if e.Kind == observe.Whole {
		w.devices[w.pid-1].busy[w.tid%streamsApart] = false
		w.construct = nil
		w.spare = append(w.spare, w)
	}
}

// span appends an event with a duration.
func (w *watcher) span(e *observe.Event, category, name string) {
	w.begin("X", name)
	b := append(append(w.text, `,"cat":"`...), category...)
	b = appendMicroseconds(append(b, `","ts":`...), e.Start)
	b = appendMicroseconds(append(b, `,"dur":`...), e.Took)
	b = append(append(b, `,"args":{"line":`...), w.line...)
	if e.Size != 0 {
		b = strconv.AppendUint(append(b, `,"bytes":`...), uint64(e.Size), 10)
	}
	if e.Kind == observe.InPlace {
		b = appendQuoted(append(b, `,"variable":`...), e.Variable.Root())
	} else if e.Entry != nil {
		b = appendQuoted(append(b, `,"variable":`...), e.Entry.At(uintptr(e.Device-e.Entry.Device)).Root())
	}
	if e.Kind == observe.Kernel {
		b = strconv.AppendInt(append(b, `,"teams":`...), int64(e.Teams), 10)
		b = strconv.AppendInt(append(b, `,"threads":`...), int64(e.Threads), 10)
	}
	w.text = append(b, "}}"...)
}

// flush writes the buffered text. The tool's lock is held.
func (w *watcher) flush() {
	if w.out != nil {
		if err := w.out.write(w.text); err != nil {
			warn(err)
			w.out = nil
		}
	}
	w.text = w.text[:0]
}

func appendMicroseconds(b []byte, d time.Duration) []byte {
	rest := d % time.Microsecond
	b = strconv.AppendInt(b, d.Microseconds(), 10)
	return append(b, '.', byte('0'+rest/100), byte('0'+rest/10%10), byte('0'+rest%10))
}

// appendQuoted appends s as a JSON string. Using encoding/json would link that package into every
// program.
func appendQuoted(b []byte, s string) []byte {
	const digits = "0123456789abcdef"
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r < ' ':
			b = append(b, '\\', 'u', '0', '0', digits[r>>4], digits[r&15])
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}
