package footprint

import (
	"math"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
)

// This file evaluates places, loads and accesses. An address is only ever kept as an integer.

// maxBytes is more than the size of any object.
const maxBytes = 1 << 48

// A status says how much is known of the address of a place.
type status uint8

const (
	single    status = iota // it lies in one known object
	scattered               // it lies in one of many objects, which a scan can visit
	unknown
	absent // the kernel panics before it gets there
)

// A memory is what a pass knows about the place of a load or a write.
type memory struct {
	used   bool
	status status
	shape  shape // the bytes of the place in its object
	extent span  // the addresses of those bytes, or everything

	// The rest is for the load of a reference.
	base     int64 // the address of a single object
	length   span
	capacity int64 // the largest
}

// locate evaluates an instruction that gives a part of another place.
func (m *machine) locate(i int32, in *instruction) {
	r, of := &m.registers[i], &m.registers[in.a]
	r.form, r.status = of.form, of.status
	switch {
	case in.op == opParam, in.op == opField:
		r.constant += in.n
		return
	case r.status >= unknown:
		return
	case in.op == opArray:
		if of.memory.length.lo < in.n {
			r.status = unknown
		}
		return
	}
	count := in.n
	if m.code[in.a].elements {
		count = of.memory.length.hi
		if in.op == opReach {
			count = of.memory.capacity
		}
	}
	index, _ := m.box(m.form(in.b))
	valid := span{0, count - 1}
	if valid.holds(index) && m.accumulate(&r.form, in.size, m.form(in.b)) {
		return
	}
	index = m.values(in.b).common(valid)
	if index.lo > index.hi {
		r.status = absent
		return
	}
	m.setSpan(i, index)
	own := r.form
	r.form = of.form
	if !m.accumulate(&r.form, in.size, &own) {
		r.status = unknown
	}
}

// use fills in the first part of the memory of a load or write.
func (m *machine) use(mem *memory, place int32) {
	mem.used, mem.status, mem.extent = true, m.registers[place].status, everything
	if mem.status >= unknown {
		return
	}
	m.shapeOf(&mem.shape, place)
	if mem.status == single {
		base := m.base(m.code[place].source)
		mem.extent = span{base + mem.shape.begin, base + mem.shape.end() - 1}
	}
}

// base returns the address of the single object that a load has given.
func (m *machine) base(source int32) int64 {
	if source == inParams {
		return int64(uintptr(m.params))
	}
	return m.registers[source].memory.base
}

func (m *machine) load(i int32, in *instruction) {
	r, from := &m.registers[i], &m.code[in.a]
	mem, sc := r.memory, &m.scan
	sc.start(in.kind, in.size)
	status := unknown
	if offset := m.form(in.a); from.source == inParams && offset.n == 0 && m.registers[in.a].status == single {
		status = single
		m.takeInput(i, offset.constant, false)
	} else {
		status = m.loadFromHost(i, in)
	}
	if status <= scattered && (sc.failed || sc.values.lo > sc.values.hi) {
		status = unknown
	}
	if in.kind < kindPointer {
		if status >= unknown {
			sc.values = spans[in.kind]
		}
		m.setSpan(i, sc.values)
		return
	}
	r.set(0)
	r.status, mem.base, mem.length, mem.capacity = status, sc.base, sc.values, sc.capacity
	switch {
	case status >= unknown && in.kind == kindPointer:
		mem.length = span{0, 1}
	case status >= unknown && in.size == 0:
		mem.length = span{0, math.MaxInt64}
	case status >= unknown:
		mem.length = span{0, maxBytes}
	case in.kind == kindPointer && mem.length.hi == 0:
		r.status = absent
	}
}

// loadFromHost has the scan take the values that load i may give, and returns the status of what they refer to.
func (m *machine) loadFromHost(i int32, in *instruction) status {
	mem, from := m.registers[i].memory, &m.code[in.a]
	m.use(mem, in.a)
	isOne := mem.status == single && mem.shape.n == 0
	switch {
	case mem.status >= unknown:
		return mem.status
	case m.registers[i].distrusted, !isOne && (m.depth == Flat || in.kind == kindBool):
		return unknown
	case from.source != inParams:
		m.loaded |= 1 << from.param
	}
	if isOne && from.source != inParams {
		m.takeInput(i, mem.extent.lo, true)
		return single
	}
	m.visit(i, takeValues)
	if m.scan.failed {
		return unknown
	} else if isOne {
		return single
	} else if mem.status == scattered {
		mem.extent = m.scan.extent
	}
	return scattered
}

// maxListed limits the regions that a launch lists for scattered objects.
const maxListed = 64

func (m *machine) access(i int32, in *instruction) {
	place, status := &m.code[in.a], m.registers[in.a].status
	if status == absent || place.size == 0 {
		return
	}
	a := access{param: place.param, write: in.op == opWrite}
	if a.write {
		m.use(m.registers[i].memory, in.a)
		m.writes = append(m.writes, i)
	}
	switch {
	case status == single:
		a.exact = m.shapeOf(&a.shape, in.a) && m.certain
		a.begin += m.base(place.source)
		m.record(&a)
	case status == scattered && m.list(&a, in.a):
	case a.write:
		m.lostWrites |= 1 << a.param
	default:
		m.lostReads |= 1 << a.param
	}
}

// isOnHost reports whether the host may read the bytes at an address.
func isOnHost(address, size int64) bool {
	return pluginlayer.CheckHost(uintptr(address), uintptr(size)) == nil
}

// peek reads a number that another goroutine may be writing. The caller tolerates any value.
//
//go:norace
//go:nocheckptr
func peek[T int8 | int16 | int32 | int64](address int64) int64 {
	return int64(*(*T)(raw.Pointer(uintptr(address))))
}

// peekNumber reads an integer or a bool.
func peekNumber(address int64, k kind) int64 {
	switch k {
	case kindInt8:
		return peek[int8](address)
	case kindBool, kindUint8:
		return peek[int8](address) & math.MaxUint8
	case kindInt16:
		return peek[int16](address)
	case kindUint16:
		return peek[int16](address) & math.MaxUint16
	case kindInt32:
		return peek[int32](address)
	case kindUint32:
		return peek[int32](address) & math.MaxUint32
	}
	return peek[int64](address)
}

// peekReference reads a reference to elements of the given size. It reports whether that is
// plausible, and for a view whether it is whole.
func peekReference(address int64, k kind, size int64) (base, length, capacity int64, ok bool) {
	const (
		word      = int64(unsafe.Sizeof(address))
		firstPage = 4096
	)
	base = peek[int64](address)
	switch k {
	case kindPointer:
		if base == 0 {
			return 0, 0, 0, true
		}
		length, capacity = 1, 1
	case kindString:
		length = peek[int64](address + word)
		capacity = length
	default:
		length, capacity = peek[int64](address+word), peek[int64](address+2*word)
		if k == kindView && (peek[int64](address+3*word) != 0 || peek[int64](address+4*word) != length) {
			return 0, 0, 0, false
		}
	}
	bytes, fits := multiply(capacity, size)
	return base, length, capacity, 0 <= length && length <= capacity && fits && bytes < maxBytes && (bytes == 0 || firstPage <= base && base < 1<<56)
}
