package profile

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// A kind is a kind of waste. The names are in the JSON, and so are fixed.
type kind string

const (
	duplicateTransfer  kind = "duplicate-transfer"
	roundTrip          kind = "round-trip"
	repeatedAllocation kind = "repeated-allocation"
	unusedAllocation   kind = "unused-allocation"
	unusedTransfer     kind = "unused-transfer"
)

type wasteKey struct {
	kind      kind
	line      report.Line
	variable  string
	device    int
	direction observe.Kind
}

// A waste is a row of the report's table of waste. Its exported fields are its JSON.
type waste struct {
	Kind      kind          `json:"kind"`
	Construct report.Line   `json:"construct"`
	Variable  string        `json:"variable"`
	Device    int           `json:"device"`
	Earlier   report.Line   `json:"earlier,omitzero"` // the copy that this one repeats or reverses
	Count     int           `json:"count"`
	Bytes     int64         `json:"bytes"`
	Time      time.Duration `json:"nanoseconds"`
	Mend      string        `json:"mend"`

	direction    observe.Kind
	isUpdate     bool // the copy came from an update or a device routine
	isAllocation bool // the memory is the program's own allocation, not a mapping
}

func (w *waste) add(times int, size uintptr, took time.Duration) {
	w.Count += times
	w.Bytes += int64(times) * int64(size)
	w.Time += time.Duration(times) * took
}

// add counts an entry's waste, at the line that causes it.
func (p *profile) add(key wasteKey, e *entry, size uintptr, took time.Duration) *waste {
	key.variable, key.device = e.At(0).Root(), e.on.num
	w := p.waste[key]
	if w == nil {
		w = &waste{Kind: key.kind, Construct: key.line, Variable: key.variable, Device: key.device, direction: key.direction, isAllocation: e.Host == nil}
		p.waste[key] = w
	}
	w.add(1, size, took)
	return w
}

// mend returns the change to the source that the report suggests.
func (w *waste) mend() string {
	name, isUpload := w.Variable, w.direction == observe.Upload
	switch {
	case w.Kind == repeatedAllocation && w.isAllocation:
		return "allocate it once, and use it again"
	case w.Kind == repeatedAllocation:
		return fmt.Sprintf("put //omp:target data map(alloc: %s) around its uses, and copy it with target update", name)
	case w.Kind == unusedAllocation && w.isAllocation:
		return "remove the allocation, which nothing uses"
	case w.Kind == unusedAllocation:
		return fmt.Sprintf("remove %s from the map clause: no kernel uses it", name)
	case w.Kind == unusedTransfer:
		return fmt.Sprintf("do not copy %s here, as with map(alloc: %[1]s): no kernel reads this copy", name)
	case w.isUpdate && isUpload:
		return fmt.Sprintf("remove the copy, or make it only when the host has changed %s", name)
	case w.isUpdate:
		return fmt.Sprintf("remove the copy, or make it only when a kernel has changed %s", name)
	case w.Kind == roundTrip && isUpload:
		return fmt.Sprintf("put //omp:target data map(tofrom: %s) around the kernels", name)
	case isUpload:
		return fmt.Sprintf("put //omp:target data map(to: %s) around the kernels", name)
	}
	return fmt.Sprintf("write map(to: %s), or map(release: %[1]s) at an exit: the host has these values", name)
}

// A summary is the profile's part of the JSON.
type summary struct {
	Directives []directive `json:"directives"`
	Waste      []waste     `json:"waste"`
}

// Conclude implements report.Section.
func (p *profile) Conclude(text io.Writer) (any, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.devices {
		for _, e := range d.entries {
			p.retire(e)
		}
	}
	s := summary{[]directive{}, []waste{}}
	for d := range maps.Values(p.directives) {
		s.Directives = append(s.Directives, *d)
	}
	for w := range maps.Values(p.waste) {
		w.Mend = w.mend()
		if w.Count > 0 {
			s.Waste = append(s.Waste, *w)
		}
	}
	slices.SortFunc(s.Directives, func(a, b directive) int {
		return cmp.Or(a.Construct.Compare(b.Construct), cmp.Compare(a.Directive, b.Directive), a.Device-b.Device)
	})
	slices.SortFunc(s.Waste, func(a, b waste) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), a.Construct.Compare(b.Construct), cmp.Compare(a.Variable, b.Variable))
	})
	s.print(text)
	return s, false
}

// maxRows is the most rows of waste that are printed. The JSON has them all.
const maxRows = 20

func (s *summary) print(text io.Writer) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LINE\tDIRECTIVE\tDEVICE\tCOUNT\tTIME\tKERNEL\tCOPIES\tTO DEVICE\tFROM DEVICE\tIN PLACE")
	var total, wasted time.Duration
	for _, d := range s.Directives {
		total += d.Time
		fmt.Fprintf(table, "%v\t%s\t%d\t%d\t%s\t%s\t%s\t%v\t%v\t%v\n", d.Construct, d.Directive, d.Device, d.Count,
			short(d.Time), short(d.KernelTime), short(d.CopyTime), envcfg.Bytes(d.To), envcfg.Bytes(d.From), envcfg.Bytes(d.InPlace))
	}
	if len(s.Waste) != 0 {
		fmt.Fprintln(table, "\nLINE\tWASTE\tVARIABLE\tCOUNT\tTIME\tBYTES\tMEND")
	}
	for i, w := range s.Waste {
		wasted += w.Time
		if i < maxRows {
			fmt.Fprintf(table, "%v\t%s\t%s\t%d\t%s\t%v\t%s\n", w.Construct, strings.ReplaceAll(string(w.Kind), "-", " "), w.Variable, w.Count,
				short(w.Time), envcfg.Bytes(w.Bytes), w.Mend)
		}
	}
	_ = table.Flush() // It writes to memory, so it cannot fail.
	if more := len(s.Waste) - maxRows; more > 0 {
		fmt.Fprintf(text, "and %d more, which OMPGO_REPORT_JSON lists\n", more)
	}
	// Under the checker, the CPU already copies all that a GPU would.
	if !observe.OnCPU() && slices.ContainsFunc(s.Directives, func(d directive) bool { return d.InPlace != 0 }) {
		fmt.Fprintln(text, "data used in place is never waste; OMPGO_GENERIC_IN_PLACE=false makes the CPU copy it as a GPU would")
	}
	if len(s.Waste) == 0 {
		fmt.Fprintf(text, "profile: %s in directives, no waste\n", short(total))
	} else {
		fmt.Fprintf(text, "profile: %s in directives, %s of it waste\n", short(total), short(wasted))
	}
}

// short formats a time with three digits.
func short(d time.Duration) string {
	step := time.Duration(1)
	for d/step >= 1000 {
		step *= 10
	}
	return d.Round(step).String()
}
