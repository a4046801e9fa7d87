//go:build linux

package oracle

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

// A difference is a disagreement between the runtimes. Shrinking keeps its subject.
type difference struct{ Subject, Detail string }

func (d *difference) Error() string { return d.Subject + ": " + d.Detail }

func differ(subject, format string, args ...any) error {
	return &difference{subject, fmt.Sprintf(format, args...)}
}

// A match is one program running on both runtimes.
type match struct {
	job     job
	setting setting
	llvm    *llvm
	ours    [devices + 1]*target.Device // by side
	mem     arena
	noise   *rand.ChaCha8

	tables  [devices]table
	regions [devices][]region
	buffers [devices][]pair // for associations
	locks   [devices][]int  // where each lock that is still held starts

	step     int
	departed []departure // in this step
	defined  []arg       // what this step must have copied in, whether or not LLVM traces that
	outcome
}

type region struct {
	target.Region
	args  []arg
	typed bool
}

// stepMarker starts the line that tells a dead worker's last step.
const stepMarker = "oracle: step "

// play runs a program, which starts with LLVM's tables empty.
func play(j job, p program, l *llvm, memory hostMemory) (m *match, err error) {
	cfg, _ := envcfg.Parse(os.LookupEnv)
	cfg.Plugins, cfg.GenericDevices = []string{"generic"}, devices
	runtime, err := target.New(target.Config{Config: cfg})
	if err == nil && p.setting.unified {
		err = runtime.Require(target.UnifiedSharedMemory)
	}
	noise := sha256.Sum256(fmt.Append(nil, j.Program, j.Forbidden)) // Recycled memory must not hold the right bytes by chance.
	m = &match{job: j, setting: p.setting, llvm: l, mem: memory.arena(p.arena), noise: rand.NewChaCha8(noise)}
	for d := 0; d < len(m.ours) && err == nil; d++ {
		m.ours[d], err = runtime.Device(d)
	}
	if err != nil {
		return nil, err
	}
	m.Operations, m.Departures = tally[string]{}, tally[departure]{}
	m.noise.Read(m.mem)
	for m.step = range p.ops {
		fmt.Fprintf(os.Stderr, "%s%d\n", stepMarker, m.step)
		m.departed, m.defined = nil, nil
		if err := m.do(p.ops[m.step]); errors.As(err, &m.Difference) {
			m.Step = m.step
			break
		} else if err != nil {
			return nil, fmt.Errorf("%v: %w", p.ops[m.step], err)
		}
	}
	return m, runtime.Close()
}

// departs counts a use of a departure, and reports whether it is allowed.
func (m *match) departs(d departure) bool {
	if d == m.job.Forbidden {
		return false
	}
	if !slices.Contains(m.departed, d) {
		m.departed = append(m.departed, d)
		m.Departures[d]++
	}
	return true
}

// errVoid is an operation that has nothing to work on, or that a departure rules out.
var errVoid = errors.New("void")

func (m *match) do(o op) (err error) {
	kind := string(o.verb)
	if o.verb.construct() {
		kind, err = m.construct(o)
	} else {
		err = routines[o.verb](m, o)
	}
	if err == errVoid {
		return nil
	}
	if err == nil {
		err = m.compare()
	}
	m.Operations[kind]++
	return err
}

// inTurn lets each runtime work on the same host bytes, and compares what they leave.
func (m *match) inTurn(ours func() error, llvm func(ourResult error, before []byte) error) error {
	before := bytes.Clone(m.mem)
	result := ours()
	after := bytes.Clone(m.mem)
	copy(m.mem, before)
	if err := llvm(result, before); err != nil {
		return err
	}
	if s, same := mismatch(after, m.mem); !same {
		return differ("host bytes", "they differ within %v", s)
	}
	return nil
}

func (m *match) construct(o op) (kind string, err error) {
	ours, w, err := m.prepare(&o)
	if err != nil {
		return "", err
	}
	kind = string(o.verb) + ", raw"
	if w.typed {
		kind = string(o.verb) + ", typed"
	}
	return kind, m.inTurn(ours, func(failure error, before []byte) error {
		if failure != nil { // LLVM is spared it, so the comparison shows that it has changed nothing.
			kind = "failed " + kind
			return m.refused(o, failure)
		}
		results := m.tell(o)
		m.undoRestores(o, before)
		if !o.verb.begins() {
			return nil
		}
		if err := m.compare(); err != nil {
			return err
		}
		return m.compareAddresses(o, w, results)
	})
}

// prepare returns our side of a construct. The end of a region gets its arguments.
func (m *match) prepare(o *op) (run func() error, w wording, err error) {
	d, open := m.ours[o.device], &m.regions[o.device]
	if o.verb == end {
		if len(*open) == 0 {
			return nil, w, errVoid
		}
		r := (*open)[len(*open)-1]
		*open, o.args = (*open)[:len(*open)-1], slices.Clone(r.args)
		for i := range o.args {
			o.args[i].typ &^= present // as clang does
		}
		return r.End, wording{typed: r.typed}, nil
	}
	if o.verb.begins() {
		m.mem.aim(o.args)
	}
	w, ok := typedWording(o.verb, m.mem, m.tables[o.device], o.args)
	if !ok || !o.typed {
		w = rawWording(m.mem, o.args)
	}
	return func() error {
		switch o.verb {
		case enter:
			return d.Enter(w.clauses...)
		case exit:
			return d.Exit(w.clauses...)
		case update:
			return d.Update(w.clauses...)
		}
		r, err := d.Data(w.clauses...)
		if err == nil {
			*open = append(*open, region{r, o.args, w.typed})
		}
		return err
	}, w, nil
}

// tell gives LLVM a construct, and returns the results of a beginning by argument.
func (m *match) tell(o op) (results []uintptr) {
	l, old := m.llvm, m.tables[o.device]
	switch o.verb {
	case update:
		l.construct(l.update, o.device, m.mem, m.restateUpdate(old, o.args).args)
	case exit, end:
		l.construct(l.end, o.device, m.mem, m.restateEnd(old, o.args).args)
	default:
		r := m.restateBegin(old, o.args)
		var bases []uintptr
		l.traced(func() { bases = l.construct(l.begin, o.device, m.mem, r.args) })
		if r.uploads != nil {
			l.construct(l.update, o.device, m.mem, r.uploads)
		}
		explicit := slices.DeleteFunc(slices.Clone(o.args), func(a arg) bool { return a.typ&(to|implicit) != to })
		m.defined = append(explicit, r.uploads...)
		for _, i := range r.index {
			results = append(results, bases[i])
		}
	}
	return results
}

// undoRestores puts back the attached host pointers that LLVM has given older values.
func (m *match) undoRestores(o op, before []byte) {
	for _, a := range piecesOf(o.args) {
		if e := m.tables[o.device].meeting(a.span); e != nil && a.typ.any(from) && !o.verb.begins() {
			for slot := range e.attached {
				if now, old := m.mem[slot:slot+word], before[slot:slot+word]; !bytes.Equal(now, old) && m.departs(hostPointers) {
					copy(now, old)
				}
			}
		}
	}
}

// compareAddresses checks the results of a construct that has begun, and that its new
// structs are aligned alike.
func (m *match) compareAddresses(o op, w wording, results []uintptr) error {
	for i, a := range o.args {
		e := m.tables[o.device].meeting(a.span)
		isParent := i+1 < len(o.args) && !a.typ.any(member|ptrAndObj) && o.args[i+1].typ.any(member)
		// LLVM promises an alignment only where the parent has made the entry.
		if isParent && e != nil && e.fresh && a.span == e.span && m.departed == nil &&
			!slices.ContainsFunc(partsOf(o.args[:i]), func(p part) bool { return p.overlaps(e.span) }) {
			base := m.mem.address(a.base) | 16
			if alignment := base & -base; (e.device.ours-e.device.llvm)%alignment != 0 {
				return differ("alignments", "the copies of %v differ modulo %d", e.span, alignment)
			}
		}
		if !a.typ.any(returnParam) {
			continue
		}
		got, base := pair{w.result(i), results[i]}, m.mem.address(a.base)
		if got == (pair{0, base}) && a.typ.any(nullify) && m.departs(nullified) {
			continue
		}
		same := func(e *entry) bool { return got == e.at(a.base) }
		if got == (pair{base, base}) && a.typ.any(nullify) && !m.setting.unified || got != (pair{base, base}) && !slices.ContainsFunc(m.tables[o.device], same) {
			return differ("results", "%v gives different addresses", a)
		}
	}
	return nil
}

// clear takes back all that the program has left in LLVM, and reports whether it could.
func (m *match) clear() bool {
	l := m.llvm
	for d, r := range l.report() {
		for _, row := range r.table {
			lo := m.mem.offset(row.host)
			for _, kind := range []bits{hold, 0} {
				l.construct(l.end, side(d), m.mem, []arg{{span: span{lo, lo + 1}, typ: del | kind, base: lo}})
			}
			if row.dynamic == infinite {
				l.disassociate(row.host, l.number[d])
			}
		}
		for _, b := range m.buffers[d] {
			l.free(b.llvm, l.number[d])
		}
		for _, lo := range m.locks[d] {
			l.unlock(m.mem.address(lo), l.number[d])
		}
	}
	left := l.report()
	return !slices.ContainsFunc(left[:], func(r report) bool { return r.table != nil })
}
