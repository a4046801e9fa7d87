package target

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/interval"
)

// The kinds of dependence.
type Dependence uint8

const (
	// In waits for the earlier tasks that write the storage.
	In Dependence = iota + 1
	// Out waits for the earlier tasks that read or write it.
	Out
	// InOut is the same as Out.
	InOut
)

// Depend is `depend` on the elements of s. Two dependences conflict even if their storage overlaps
// only in part.
func Depend[T any](d Dependence, s []T) Clause {
	return dependOn(d, unsafe.Pointer(unsafe.SliceData(s)), uintptr(len(s))*unsafe.Sizeof(s[0]))
}

// DependVar is `depend` on the variable *p.
func DependVar[T any](d Dependence, p *T) Clause {
	return dependOn(d, unsafe.Pointer(p), unsafe.Sizeof(*p))
}

func dependOn(d Dependence, p unsafe.Pointer, size uintptr) Clause {
	if d < In || d > InOut {
		return bad("%d is not a kind of dependence", d)
	}
	if p == nil {
		size = 0
	}
	return Clause{ptr: p, n: int(size), head: clauseHead{kind: dependClause, typ: uint16(d)}}
}

// A dependence is a decoded depend clause.
type dependence struct {
	storage unsafe.Pointer // a pointer, so that a variable cannot move under its tasks
	size    uintptr
	writes  bool
}

func dependenceOf(cl *Clause) dependence {
	return dependence{cl.ptr, uintptr(cl.n), Dependence(cl.head.typ) != In}
}

// A storageMap records, for each address range, the latest tasks that have a dependence on it.
type storageMap struct {
	interval.Map[rangeUsers]
}

// rangeUsers are the latest task that writes a range, and the tasks that read it afterwards.
type rangeUsers struct {
	writer  *task
	readers []*task
}

// record orders t after the tasks that its dependence conflicts with.
func (m *storageMap) record(t *task, d dependence) {
	begin := uintptr(d.storage)
	for end := begin + d.size; begin < end; {
		it := m.rangeAt(begin, end)
		u := &it.Value
		t.dependOn(u.writer)
		if d.writes {
			for _, r := range u.readers {
				t.dependOn(r)
			}
			u.writer, u.readers = t, nil
		} else {
			if len(u.readers) == cap(u.readers) {
				u.readers = slices.DeleteFunc(u.readers, func(r *task) bool { return r.state == ended && r.err == nil })
				u.readers = slices.Grow(u.readers, len(u.readers)) // so that the pruning above stays rare
			}
			u.readers = append(u.readers, t)
		}
		begin = it.End
	}
}

// rangeAt returns a range of the map that starts at begin and ends no later than end. It adds a
// range or splits one if need be.
func (m *storageMap) rangeAt(begin, end uintptr) *interval.Item[rangeUsers] {
	switch it := m.First(begin, end); {
	case it == nil:
		m.Insert(begin, end, rangeUsers{})
	case it.Begin > begin:
		m.Insert(begin, it.Begin, rangeUsers{})
	case it.Begin == begin && it.End <= end:
		return it
	default:
		whole := *it
		m.Delete(begin)
		cuts := [...]uintptr{whole.Begin, begin, min(end, whole.End), whole.End}
		for i := range 3 {
			if cuts[i] < cuts[i+1] {
				m.Insert(cuts[i], cuts[i+1], rangeUsers{whole.Value.writer, slices.Clone(whole.Value.readers)})
			}
		}
	}
	return m.At(begin)
}
