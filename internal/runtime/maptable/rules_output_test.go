package maptable_test

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

var rulesCauses = []struct {
	word string
	err  error
}{
	{"invalid", target.ErrInvalid}, {"no-device", target.ErrNoDevice}, {"overlap", target.ErrOverlap},
	{"not-present", target.ErrNotPresent}, {"partly-mapped", target.ErrPartlyMapped},
	{"not-associated", target.ErrNotAssociated}, {"out-of-memory", target.ErrOutOfMemory},
	{"not-allocated", target.ErrNotAllocated}, {"in-use", target.ErrInUse}, {"lock-failed", target.ErrLockFailed},
	{"lock-overlap", target.ErrLockOverlap}, {"not-locked", target.ErrNotLocked},
}

// errRulesRefused is the failure of a call that a script has told the plugin to refuse.
var errRulesRefused = errors.New("the driver refuses")

// report prints the log so far, and err if it is not nil.
func (m *rulesMachine) report(err error) {
	m.printLog()
	if err == nil {
		return
	}
	m.lastError = err
	var causes []string
	for _, c := range rulesCauses {
		if errors.Is(err, c.err) {
			causes = append(causes, c.word)
		}
	}
	if len(causes) == 0 && errors.Is(err, errRulesRefused) {
		// A refused copy may surface in a later wait, where only the one-clause path knows the range.
		m.print("error refused")
		return
	}
	if _, ok := errors.AsType[*target.PanicError](err); ok {
		causes = append(causes, "panic")
	}
	line := "error " + cmp.Or(strings.Join(causes, ","), err.Error())
	if e, ok := errors.AsType[*target.Error](err); !ok {
		line += ", which is no *target.Error"
	} else if e.Host != 0 {
		line += " " + m.span(e.Host, e.Size)
		if e.Conflict != nil {
			line += " against " + m.span(e.Conflict.Host, e.Conflict.Size)
		}
	}
	m.print("%s", line)
}

// printState prints the device's table, and its pinned ranges if it has any.
func (m *rulesMachine) printState() {
	if m.verbose {
		return
	}
	counts := func(name string, n uint64) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(",%s=%d", name, n)
	}
	var table, pins string
	for _, e := range m.device.Mappings() {
		dynamic := fmt.Sprint(e.Dynamic)
		if e.Infinite {
			dynamic = "inf"
		}
		table += " " + m.span(e.Host, e.Size) + "=" + dynamic + counts("hold", e.Hold) + counts("reached", uint64(e.Reached))
	}
	m.print("table%s", cmp.Or(table, " empty"))
	for _, p := range m.device.Pinned() {
		pins += " " + m.span(p.Host, p.Size) + counts("maps", uint64(p.Mappings)) + counts("locks", uint64(p.Locks))
		if p.External {
			pins += ",external"
		}
	}
	if pins != "" {
		m.print("pins%s", pins)
	}
}

var (
	rulesCopyLine       = regexp.MustCompile(`Copying data from (\w+) .*HstPtr=(\w+),.* Size=(\d+)`)
	rulesCreationLine   = regexp.MustCompile(`Creating .*HstPtrBegin=(\w+),.* TgtPtrBegin=(\w+), Size=(\d+)`)
	rulesLogAddress     = regexp.MustCompile(`0x[0-9a-f]{16}\b`)
	rulesErrorAddress   = regexp.MustCompile(`0x[0-9a-f]+`)
	rulesCallerPosition = regexp.MustCompile(`rules_command_test\.go:\d+:0`)
)

// printLog prints the runtime's lines, or else the copies among them in address order.
func (m *rulesMachine) printLog() {
	log := m.log.String()
	m.log.Reset()
	if m.verbose {
		m.printLines(log)
		return
	}
	copies := rulesCopyLine.FindAllStringSubmatch(log, -1)
	slices.SortStableFunc(copies, func(a, b []string) int { return cmp.Compare(a[2], b[2]) })
	for _, way := range []struct{ word, from string }{{"in", "host"}, {"out", "device"}} {
		line := way.word
		for _, c := range copies {
			if c[1] == way.from {
				line += " " + m.span(uintptr(m.number(c[2])), uintptr(m.number(c[3])))
			}
		}
		if line != way.word {
			m.print("%s", line)
		}
	}
}

// printLines replaces the addresses in lines of LLVM's formats. A device address is named through
// the entry of the host address on its line, so a wrong translation shows as a wrong offset.
func (m *rulesMachine) printLines(text string) {
	m.seen = append(m.seen, m.device.Mappings()...)
	for line := range strings.Lines(rulesCallerPosition.ReplaceAllString(text, "CALLER")) {
		if c := rulesCreationLine.FindStringSubmatch(line); c != nil {
			m.seen = append(m.seen, target.Mapping{Host: uintptr(m.number(c[1])), Device: rtl.Ptr(m.number(c[2])), Size: uintptr(m.number(c[3]))})
		}
		var entry target.Mapping
		for _, s := range rulesLogAddress.FindAllString(line, -1) {
			for _, e := range m.seen {
				if uintptr(m.number(s))-e.Host < e.Size {
					entry = e
				}
			}
		}
		line = rulesLogAddress.ReplaceAllStringFunc(strings.TrimSuffix(line, "\n"), func(s string) string {
			address := uintptr(m.number(s))
			if name, ok := m.locate(address); ok {
				return "&" + name
			}
			name, _ := m.locate(address - uintptr(entry.Device) + entry.Host)
			return "&dev:" + name
		})
		if strings.HasSuffix(line, " ") {
			line += "$" // An editor would drop the blank.
		}
		m.print("%s", line)
	}
}

// printMessage prints the text of the last error.
func (m *rulesMachine) printMessage() {
	m.need(m.lastError != nil, "there has been no error")
	m.print("%s", rulesErrorAddress.ReplaceAllStringFunc(m.lastError.Error(), func(s string) string {
		return m.pointer(uintptr(m.number(s)), 0)
	}))
}
