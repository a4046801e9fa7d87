package footprint

import "unsafe"

// A machine is the storage for one evaluation of a program.
type machine struct {
	*Program
	params    unsafe.Pointer
	depth     Depth
	registers []register // one for each instruction and constant
	zero      int32      // a register that holds 0

	scope
	facts    []form      // the forms that the blocks around have shown not to be negative
	narrowed []narrowing // what to undo at the ends of those blocks

	accesses              []access
	regions               []Region // the accesses of the last pass
	writes                []int32  // the write instructions that can run
	stored                class    // what may be written at unknown addresses
	mayPanic              bool
	lostReads, lostWrites Params
	loaded                Params
	scan                  scan
	scanned               bool // the evaluation has visited the elements of some place

	history
}

// A register has what a pass has found out about an instruction.
type register struct {
	form // the value, or the offset of the place in its object
	span // the values of the instruction's own symbol
	// counter says that the symbol takes each of those values.
	counter bool
	// unstable says that the result depends on memory that the kernel may write. Two uses of it may
	// then see different values.
	unstable bool
	// yielded says that a choice has a value.
	yielded bool
	// distrusted says that the kernel may write what this instruction loads.
	distrusted bool
	status     status // of a place
	memory     *memory
}

// A scope is what holds in one block.
type scope struct {
	// certain says that the block runs for all values of the counters.
	certain bool
	// shared is at least the product of the trip counts of the directives' loops around the block.
	shared int64
}

type narrowing struct {
	symbol uint16
	before span
}

func newMachine(p *Program) *machine {
	m := &machine{Program: p, registers: make([]register, len(p.code)), zero: p.count}
	for i, in := range p.code {
		switch in.op {
		case opConstant:
			m.registers[i].set(in.n)
		case opLoad, opWrite:
			m.registers[i].memory = new(memory)
		}
	}
	return m
}

func (m *machine) form(i int32) *form { return &m.registers[i].form }

// setSpan makes the result of instruction i a symbol of its own, unless it has only one value.
func (m *machine) setSpan(i int32, s span) {
	r := &m.registers[i]
	if s.isOne() {
		r.set(s.lo)
		return
	}
	r.span, r.counter = s, false
	r.constant, r.n, r.symbols[0], r.factors[0] = 0, 1, uint16(i), 1
}

func (m *machine) pass() {
	m.scope = scope{certain: true, shared: 1}
	m.facts, m.narrowed, m.accesses, m.writes = m.facts[:0], m.narrowed[:0], m.accesses[:0], m.writes[:0]
	m.stored, m.mayPanic, m.lostReads, m.lostWrites, m.loaded = 0, false, 0, 0, 0
	for _, i := range m.loads {
		m.registers[i].memory.used = false
	}
	m.run(0, m.count)
}

// run evaluates the instructions [from, to).
func (m *machine) run(from, to int32) {
	for i := from; i < to; i++ {
		in, r := &m.code[i], &m.registers[i]
		r.unstable = m.registers[in.a].unstable || m.registers[in.b].unstable || r.distrusted
		switch in.op {
		case opParam, opField, opIndex, opReach, opArray:
			m.locate(i, in)
		case opLoad:
			m.load(i, in)
		case opLen:
			m.setSpan(i, m.registers[in.a].memory.length)
		case opAny:
			m.setSpan(i, spans[in.kind])
		case opChoice:
			r.yielded = false
			m.setSpan(i, everything)
		case opYield:
			m.yield(in.a, in.b)
		case opLess, opULess, opEqual, opWithin, opBoth, opEither, opNot: // Each use decides it anew, with the facts that hold there.
			m.setSpan(i, span{0, 1})
		case opIf, opUnless, opMaybe, opFor, opShare:
			m.block(i, in)
			i = in.end
		case opRead, opWrite:
			m.access(i, in)
		case opNeed:
			m.mayPanic = m.mayPanic || !m.proves(in.a, true)
		case opStore:
			m.stored |= in.class
		case opLose:
			m.lostWrites |= 1 << in.n
			fallthrough
		case opShow:
			m.lostReads |= 1 << in.n
		default:
			m.calculate(i, in)
		}
	}
}

// yield adds the values of register i to those of a choice.
func (m *machine) yield(choice, i int32) {
	r, values := &m.registers[choice], m.values(i)
	r.unstable = r.unstable || m.registers[i].unstable
	if !r.yielded {
		r.yielded, r.form, r.span = true, *m.form(i), values
		return
	}
	m.setSpan(choice, r.span.hull(values))
}
