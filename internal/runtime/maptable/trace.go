package maptable

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// The lines of LIBOMPTARGET_INFO have LLVM's formats. Separate passes over the clauses write them,
// with no lock held.

const suppressed = " (update suppressed)"

func (c *Construct) tracing() bool {
	return c.table.log.On(envcfg.InfoMappingExists | envcfg.InfoMappingChanged | envcfg.InfoTransfers | envcfg.InfoEmptyMapping)
}

// dynamicCount formats the dynamic count. Any edges to the entry add 1 to it, as LLVM counts
// the data that a mapper reaches.
func dynamicCount(e mapping.Entry) string {
	if e.Infinite {
		return "INF"
	}
	return strconv.FormatUint(e.Dynamic+uint64(min(e.Reached, 1)), 10)
}

// inspect returns the state of a claim's entry, and whether the construct is removing it.
func (c *Construct) inspect(cl *claim) (e mapping.Entry, removing bool) {
	g := guard{table: c.table}
	defer g.unlock()
	g.lockPrimary(cl.entry)
	if !cl.valid() {
		return mapping.Entry{Host: cl.begin, Device: cl.device}, false
	}
	return cl.entry.summary(), cl.entry.owner == c && cl.entry.state == entryRemoving
}

func (c *Construct) traceBegin() {
	t := c.table
	seen, uploads := make([]claimFlags, len(c.claims)), c.initialUploads()
	for i := range c.items {
		it := &c.items[i]
		if it.Type&lookupOnly != 0 || it.Size == 0 && it.Type&reached != 0 {
			continue
		}
		if it.claim == noClaim {
			if it.Size != 0 {
				t.log.Printf(envcfg.InfoMappingChanged, t.device, "Return HstPtrBegin %s Size=%d for unified shared memory", info.Address(it.begin()), it.Size)
			} else if it.Begin != nil && it.Type&(Private|Implicit) == 0 {
				t.log.Printf(envcfg.InfoEmptyMapping, t.device, "variable %s does not have a valid device counterpart", info.Name(it.Name))
			}
			continue
		}
		cl, before := &c.claims[it.claim], seen[it.claim]
		seen[it.claim] |= countFlag(it.Type)
		state, _ := c.inspect(cl)
		created := cl.flags&claimCreated != 0
		switch name := ", Name=" + info.Name(it.Name); {
		case created && cl.entry.unlisted:
		case created && before == 0:
			c.traceCreation(cl.entry, state)
		case before&countFlag(it.Type) == 0:
			t.traceExisting(state, &it.Clause, it.begin(), " (incremented)", name)
		default:
			t.traceExisting(state, &it.Clause, it.begin(), suppressed, name)
		}
		if p := &uploads[i]; p.size != 0 {
			c.traceCopy(layout.In, cl.entry, p.begin(), p.size)
		}
	}
}

// initialUploads returns what each item copies into a new entry, indexed like c.items.
func (c *Construct) initialUploads() []plannedCopy {
	copies := make([]plannedCopy, len(c.items))
	for i := range c.items {
		if it := &c.items[i]; it.Type&(To|lookupOnly) == To && it.claim != noClaim && c.claims[it.claim].flags&claimCreated != 0 {
			p := &copies[i]
			p.handle, p.layout = c.claims[it.claim].handle, it.Layout
			p.host, p.size = c.claims[it.claim].clip(it)
		}
	}
	return withoutRepeats(copies)
}

// withoutRepeats removes from each copy the bytes that another copy covers too. Those bytes are
// transferred once, and the trace must say so.
func withoutRepeats(copies []plannedCopy) []plannedCopy {
	var o order
	for i := range copies {
		if p := &copies[i]; p.size != 0 {
			o.add(p.begin(), p.end(), itemID(i))
		}
	}
	var last *plannedCopy
	for _, k := range o.sorted() {
		switch p := &copies[k.item]; {
		case last == nil || p.entry != last.entry || p.begin() >= last.end():
			last = p
		case p.layout != last.layout && !(p.layout.IsPlain() && last.layout.IsPlain()): // They copy different bytes.
		case p.end() <= last.end():
			p.size = 0
		default:
			p.host, p.size = unsafe.Add(p.host, last.end()-p.begin()), p.end()-last.end()
			last = p
		}
	}
	return copies
}

func (c *Construct) traceCreation(e *entry, state mapping.Entry) {
	c.table.log.Printf(envcfg.InfoMappingChanged, c.table.device,
		"Creating new map entry with HstPtrBase=%s, HstPtrBegin=%s, TgtAllocBegin=%s, TgtPtrBegin=%s, Size=%d, DynRefCount=%s, HoldRefCount=%d, Name=%s",
		info.Address(e.base), info.Address(e.begin()), info.Address(e.device-rtl.Ptr(e.padBefore)), info.Address(e.device),
		e.size, dynamicCount(state), state.Hold, info.Name(e.name))
}

// traceExisting writes the line for a clause whose entry exists. action is printed after the count
// that cl selects. name is the line's ", Name=..." suffix, or "" unless the construct is beginning
// a mapping.
func (t *Table) traceExisting(e mapping.Entry, cl *Clause, host uintptr, action, name string) {
	var implicit, onDynamic, onHold string
	if cl.Type&Implicit != 0 && name != "" {
		implicit = " (implicit)"
	}
	onDynamic = action
	if cl.Type&Hold != 0 {
		onDynamic, onHold = "", action
	}
	t.log.Printf(envcfg.InfoMappingExists, t.device,
		"Mapping exists%s with HstPtrBegin=%s, TgtPtrBegin=%s, Size=%d, DynRefCount=%s%s, HoldRefCount=%d%s%s",
		implicit, info.Address(host), info.Address(e.Device+rtl.Ptr(host-e.Host)), cl.Size,
		dynamicCount(e), onDynamic, e.Hold, onHold, name)
}

func (c *Construct) traceEnd() {
	seen := make([]claimFlags, len(c.claims))
	for i := c.numClauses - 1; i >= 0; i-- {
		it := &c.items[i]
		if it.claim == noClaim || it.Type&Private != 0 {
			continue
		}
		state, removing := c.inspect(&c.claims[it.claim])
		action := "decremented"
		if it.Type&Delete != 0 {
			action = "reset"
		} else if seen[it.claim]&countFlag(it.Type) != 0 {
			action, removing = "update suppressed", false
		}
		seen[it.claim] |= countFlag(it.Type)
		if removing {
			action += ", delayed deletion"
		}
		c.table.traceExisting(state, &it.Clause, it.begin(), " ("+action+")", "")
	}
}

func (c *Construct) traceUpdate() {
	for i := range c.items {
		if it := &c.items[i]; it.claim != noClaim {
			state, _ := c.inspect(&c.claims[it.claim])
			c.table.traceExisting(state, &it.Clause, it.begin(), suppressed, "")
		}
	}
}

func (c *Construct) traceCopies(dir layout.Moves) {
	for _, p := range withoutRepeats(slices.Clone(c.copies)) {
		if p.size != 0 && (dir == layout.In || !p.isEmpty()) {
			c.traceCopy(dir, p.entry, p.begin(), p.size)
		}
	}
}

func (c *Construct) traceCopy(dir layout.Moves, e *entry, host, size uintptr) {
	c.table.log.Copy(c.table.device, dir == layout.In, host, uintptr(e.translate(host)), size, e.name)
}

func (c *Construct) traceRemovals() {
	for i := len(c.removals) - 1; i >= 0; i-- {
		if e := c.removals[i]; e.notified != notNotified {
			c.table.log.Printf(envcfg.InfoMappingChanged, c.table.device, "Removing map entry with HstPtrBegin=%s, TgtPtrBegin=%s, Size=%d, Name=%s",
				info.Address(e.begin()), info.Address(e.device), e.size, info.Name(e.name))
		}
	}
}

// Format returns the entries of a device in the form of LLVM's table dump.
func Format(device int, entries []mapping.Entry, after site.Source) string {
	line := func(format string, args ...any) string {
		return info.Line(envcfg.InfoDumpTable, device, format, args...)
	}
	if len(entries) == 0 {
		return line("OpenMP Host-Device pointer mappings table empty")
	}
	const columns = "%-18s %-18s %-8v %-11s %-12v %s"
	var b strings.Builder
	b.WriteString(line("OpenMP Host-Device pointer mappings after block at %s:", info.Position(after)))
	b.WriteString(line(columns, "Host Ptr", "Target Ptr", "Size (B)", "DynRefCount", "HoldRefCount", "Declaration"))
	for _, e := range entries {
		b.WriteString(line(columns, info.Address(e.Host), info.Address(e.Device), e.Size, dynamicCount(e), e.Hold,
			fmt.Sprintf("%s at %s", e.Name, info.Position(e.Source))))
	}
	return b.String()
}
