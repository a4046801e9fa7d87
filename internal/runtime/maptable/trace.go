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

// The lines of LIBOMPTARGET_INFO have LLVM's formats. They are written in passes
// of their own, in the order of the clauses, and with no lock held.

const suppressed = " (update suppressed)"

func (c *Construct) tracing() bool {
	return c.table.log.On(envcfg.InfoMappingExists | envcfg.InfoMappingChanged | envcfg.InfoTransfers | envcfg.InfoEmptyMapping)
}

// dynamicCount shows references from other entries as LLVM shows a mapper's.
func dynamicCount(e mapping.Entry) string {
	if e.Infinite {
		return "INF"
	}
	return strconv.FormatUint(e.Dynamic+uint64(min(e.Reached, 1)), 10)
}

// look returns the state of a claim's entry, and whether the construct is removing it.
func (c *Construct) look(cl *claim) (e mapping.Entry, dying bool) {
	g := guard{table: c.table}
	defer g.release()
	g.holdHome(cl.entry)
	if !cl.valid() {
		return mapping.Entry{Host: cl.begin, Device: cl.device}, false
	}
	return cl.entry.counts(), cl.entry.owner == c && cl.entry.draining
}

func (c *Construct) traceBegin() {
	t := c.table
	seen, uploads := make([]claimed, len(c.claims)), c.freshUploads()
	for i := range c.items {
		it := &c.items[i]
		if it.Type&glance != 0 || it.Size == 0 && it.Type&reached != 0 {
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
		seen[it.claim] |= countOf(it.Type)
		state, _ := c.look(cl)
		fresh := cl.did&claimFresh != 0
		switch name := ", Name=" + info.Name(it.Name); {
		case fresh && cl.entry.hidden:
		case fresh && before == 0:
			c.traceCreation(cl.entry, state)
		case before&countOf(it.Type) == 0:
			t.traceExisting(state, &it.Clause, it.begin(), " (incremented)", name)
		default:
			t.traceExisting(state, &it.Clause, it.begin(), suppressed, name)
		}
		if m := &uploads[i]; m.size != 0 {
			c.traceCopy(layout.In, cl.entry, m.begin(), m.size)
		}
	}
}

// freshUploads returns what each item copies into a new entry.
func (c *Construct) freshUploads() []move {
	moves := make([]move, len(c.items))
	for i := range c.items {
		if it := &c.items[i]; it.Type&(To|glance) == To && it.claim != noClaim && c.claims[it.claim].did&claimFresh != 0 {
			m := &moves[i]
			m.handle, m.layout = c.claims[it.claim].handle, it.Layout
			m.host, m.size = c.claims[it.claim].clip(it)
		}
	}
	return withoutRepeats(moves)
}

// withoutRepeats takes from each move the bytes that another copies as well. The
// device is sent those once, and the lines must say so.
func withoutRepeats(moves []move) []move {
	var o order
	for i := range moves {
		if m := &moves[i]; m.size != 0 {
			o.add(m.begin(), m.end(), itemID(i))
		}
	}
	var last *move
	for _, k := range o.sorted() {
		switch m := &moves[k.item]; {
		case last == nil || m.entry != last.entry || m.begin() >= last.end():
			last = m
		case m.layout != last.layout && !(m.layout.IsPlain() && last.layout.IsPlain()): // They move different bytes.
		case m.end() <= last.end():
			m.size = 0
		default:
			m.host, m.size = unsafe.Add(m.host, last.end()-m.begin()), m.end()-last.end()
			last = m
		}
	}
	return moves
}

func (c *Construct) traceCreation(e *entry, state mapping.Entry) {
	c.table.log.Printf(envcfg.InfoMappingChanged, c.table.device,
		"Creating new map entry with HstPtrBase=%s, HstPtrBegin=%s, TgtAllocBegin=%s, TgtPtrBegin=%s, Size=%d, DynRefCount=%s, HoldRefCount=%d, Name=%s",
		info.Address(e.base), info.Address(e.begin()), info.Address(e.device-rtl.Ptr(e.lead)), info.Address(e.device),
		e.size, dynamicCount(state), state.Hold, info.Name(e.name))
}

// traceExisting reports an action on the count that cl selects. Only the lines of
// a construct's beginning have a name.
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
	seen := make([]claimed, len(c.claims))
	for i := c.clauses - 1; i >= 0; i-- {
		it := &c.items[i]
		if it.claim == noClaim || it.Type&Private != 0 {
			continue
		}
		state, dying := c.look(&c.claims[it.claim])
		action := "decremented"
		if it.Type&Delete != 0 {
			action = "reset"
		} else if seen[it.claim]&countOf(it.Type) != 0 {
			action, dying = "update suppressed", false
		}
		seen[it.claim] |= countOf(it.Type)
		if dying {
			action += ", delayed deletion"
		}
		c.table.traceExisting(state, &it.Clause, it.begin(), " ("+action+")", "")
	}
}

func (c *Construct) traceUpdate() {
	for i := range c.items {
		if it := &c.items[i]; it.claim != noClaim {
			state, _ := c.look(&c.claims[it.claim])
			c.table.traceExisting(state, &it.Clause, it.begin(), suppressed, "")
		}
	}
}

func (c *Construct) traceMoves(dir layout.Moves) {
	for _, m := range withoutRepeats(slices.Clone(c.moves)) {
		if m.size != 0 && (dir == layout.In || m.layout.HasPlain()) {
			c.traceCopy(dir, m.entry, m.begin(), m.size)
		}
	}
}

func (c *Construct) traceCopy(dir layout.Moves, e *entry, host, size uintptr) {
	format, from, to := "Copying data from host to device, HstPtr=%s, TgtPtr=%s, Size=%d, Name=%s", host, uintptr(e.translate(host))
	if dir == layout.Out {
		format, from, to = "Copying data from device to host, TgtPtr=%s, HstPtr=%s, Size=%d, Name=%s", to, from
	}
	c.table.log.Printf(envcfg.InfoTransfers, c.table.device, format, info.Address(from), info.Address(to), size, info.Name(e.name))
}

func (c *Construct) traceRemovals() {
	for i := len(c.dying) - 1; i >= 0; i-- {
		if e := c.dying[i]; e.told {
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
