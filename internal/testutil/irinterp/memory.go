package irinterp

import (
	"fmt"
	"maps"
	"slices"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// An address has the number of its object in the high half, and the offset in the low half. So an index that is
// out of range does not land in another object. The number 0 is nil's, and those of a run's own objects start at
// firstLocal.
const firstLocal = 1 << 30

func idOf(address uint64) int { return int(address >> 32) }

// Inputs are the objects that exist before a run. No run changes them, so that many can start from them.
type Inputs struct {
	objects []object
	statics map[*ir.Data]uint64
}

type object struct {
	name     string
	bytes    []byte
	constant bool
}

// Add adds an object that starts with the given bytes, and returns its address.
func (in *Inputs) Add(name string, bytes []byte) uint64 {
	in.objects = append(in.objects, object{name: name, bytes: bytes})
	return uint64(len(in.objects)) << 32
}

// Static returns the address of constant data, which is the same in every run.
func (in *Inputs) Static(d *ir.Data) uint64 {
	if address := in.statics[d]; address != 0 {
		return address
	}
	if in.statics == nil {
		in.statics = map[*ir.Data]uint64{}
	}
	bytes := slices.Clone(d.Bytes)
	address := in.Add("constant data", bytes)
	in.statics[d] = address
	in.objects[idOf(address)-1].constant = true
	for _, offset := range slices.Sorted(maps.Keys(d.Words)) {
		word := d.Words[offset]
		bits := word.Unsigned()
		if word.Op == ir.Static {
			bits = in.Static(word.Aux.(*ir.Data))
		}
		Put(bytes[offset:][:8], bits)
	}
	return address
}

// Put fills bytes with the low bytes of a number, in little-endian order.
func Put(bytes []byte, x uint64) {
	for i := range bytes {
		bytes[i] = byte(x >> (8 * i))
	}
}

// Memory is the memory of one run: the inputs as the run has changed them, and the objects that it has made.
type Memory struct {
	*Inputs
	written map[int][]byte // the run's copy of each input that it has written
	locals  [][]byte
}

// NewMemory returns the memory for a run.
func (in *Inputs) NewMemory() *Memory { return &Memory{Inputs: in, written: map[int][]byte{}} }

// New returns the address of size zero bytes. What the run writes there is no part of its outcome.
func (m *Memory) New(size int64) uint64 {
	const maxSize = 1 << 24
	if uint64(size) > maxSize {
		end(TooLong, "it allocates %d bytes", size)
	}
	m.locals = append(m.locals, make([]byte, size))
	return uint64(firstLocal+len(m.locals)-1) << 32
}

func (m *Memory) isInput(id int) bool { return 0 < id && id <= len(m.objects) }

// bytesOf returns the contents of an object, or nil if there is none.
func (m *Memory) bytesOf(id int) []byte {
	switch {
	case firstLocal <= id && id < firstLocal+len(m.locals):
		return m.locals[id-firstLocal]
	case !m.isInput(id):
		return nil
	case m.written[id] != nil:
		return m.written[id]
	}
	return m.objects[id-1].bytes
}

// readable returns the size bytes at an address, which must lie in one object.
func (m *Memory) readable(address uint64, size int64) []byte {
	if size == 0 {
		return nil
	}
	bytes, offset := m.bytesOf(idOf(address)), int64(uint32(address))
	if size < 0 || size > int64(len(bytes))-offset {
		end(Undefined, "an access of %d bytes at %#x lies outside every object", size, address)
	}
	return bytes[offset:][:size]
}

func (m *Memory) writable(address uint64, size int64) []byte {
	if id := idOf(address); size != 0 && m.isInput(id) && m.written[id] == nil {
		if m.objects[id-1].constant {
			end(Undefined, "it writes constant data")
		}
		m.written[id] = slices.Clone(m.objects[id-1].bytes)
	}
	return m.readable(address, size)
}

// Load reads a number of at most 8 bytes.
func (m *Memory) Load(address uint64, size int64) (x uint64) {
	for i, b := range m.readable(address, size) {
		x |= uint64(b) << (8 * i)
	}
	return x
}

// Store writes a number of at most 8 bytes.
func (m *Memory) Store(address uint64, size int64, x uint64) { Put(m.writable(address, size), x) }

// Move copies bytes between ranges that may overlap.
func (m *Memory) Move(to, from uint64, size int64) {
	copy(m.writable(to, size), m.readable(from, size))
}

// difference describes the first byte of the inputs that two runs have left different, or returns "".
func (m *Memory) difference(earlier *Memory) string {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(m.written)), maps.Keys(earlier.written))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		got, want := m.bytesOf(id), earlier.bytesOf(id)
		for i := range got {
			if got[i] != want[i] {
				return fmt.Sprintf("byte %d of %s is %#x, want %#x", i, m.objects[id-1].name, got[i], want[i])
			}
		}
	}
	return ""
}

// Text reads a string.
func (m *Memory) Text(address uint64, size int64) string { return string(m.readable(address, size)) }
