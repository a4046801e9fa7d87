package target

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/layout"
	"github.com/omptarget-go/omptarget/mapping"
)

// A Clause is one clause of a construct. The zero Clause does nothing. A mistake
// in making one is reported by the construct that it is given to.
//
// Data in a clause escapes to the heap, so it cannot move while it is mapped, and
// the mapping keeps it from being collected.
type Clause struct {
	data  mapping.Clause
	kind  clauseKind
	n     int // a count, or the length of a slice
	extra any // as the kind says
}

type clauseKind uint8

const (
	emptyClause clauseKind = iota
	mapClause
	badClause     // extra is the error
	memberClause  // extra is the struct, as a *mapping.Clause
	attachSlice   // extra is the slice's unsafe.Pointer
	attachPointer // extra is the pointer's unsafe.Pointer
	useSlice      // as attachSlice
	usePointer    // as attachPointer
	stridedClause // extra is the []mapping.Dimension
	rawClause     // extra is the []Arg
	dependClause  // n is the Dependence
	noWaitClause  // extra is the *Group
	atClause      // extra is the *Source
	hostClause
	loopClause
	teamsClause
	threadsClause
	limitClause
)

func (k clauseKind) String() string {
	return [...]string{"", "a map clause", "", "Member", "Attach", "AttachVar", "UseDevice", "UseDeviceVar", "Strided", "Raw",
		"a dependence", "NoWait", "At", "If", "Loop", "Teams", "Threads", "ThreadLimit"}[k]
}

func bad(format string, args ...any) Clause {
	return Clause{kind: badClause, extra: invalid(format, args...)}
}

func mapOf(t MapType, p unsafe.Pointer, n int, l *layout.Layout) Clause {
	if t >= 1<<16 {
		return bad("%#x is not a map type", uint64(t))
	}
	size := uintptr(n) * l.Size
	if size == 0 {
		return Clause{}
	}
	return Clause{kind: mapClause, n: n,
		data: mapping.Clause{Begin: p, Size: size, Base: uintptr(p), Layout: l, Type: mapping.Type(t)}}
}

// Slice maps the elements of s, and all that they reach. An empty slice needs no
// mapping, and is always present.
func Slice[T any](t MapType, s []T) Clause {
	return mapOf(t, unsafe.Pointer(unsafe.SliceData(s)), len(s), layout.For[T]())
}

// Var maps the variable *p, and all that it reaches. A nil p needs no mapping.
func Var[T any](t MapType, p *T) Clause {
	if p == nil {
		return Clause{}
	}
	return mapOf(t, unsafe.Pointer(p), 1, layout.For[T]())
}

// String maps the bytes of s. They are always copied in, and never back.
func String(t MapType, s string) Clause {
	cl := mapOf(t, unsafe.Pointer(unsafe.StringData(s)), len(s), layout.For[byte]())
	if cl.kind == mapClause {
		cl.data.Type = cl.data.Type&^(mapping.To|mapping.From) | mapping.Text
	}
	return cl
}

// Section maps s[lo:hi] as a part of s: a kernel that takes s as a [View] keeps
// the indices of s. If lo equals hi it is OpenMP's zero-length section, which
// maps nothing itself, but counts on a mapping that holds s[lo].
func Section[T any](t MapType, s []T, lo, hi int) Clause {
	if lo < 0 || hi < lo || hi > cap(s) {
		return bad("the section [%d:%d] is out of range for a slice of capacity %d", lo, hi, cap(s))
	}
	l := layout.For[T]()
	var first unsafe.Pointer // A pointer past the end would point into another object.
	if lo < cap(s) {
		first = unsafe.Pointer(unsafe.SliceData(s[lo:cap(s)]))
	}
	cl := mapOf(t, first, max(hi-lo, 1), l)
	if cl.kind == mapClause {
		cl.n, cl.data.Size = hi-lo, uintptr(hi-lo)*l.Size
		cl.data.Base = uintptr(unsafe.Pointer(unsafe.SliceData(s)))
	}
	return cl
}

// Member marks cl, which maps a field of *s or a section of one, as a member of
// *s. The members of one struct in one construct share a mapping that reaches from
// the first to the last, and a kernel may take a pointer to the struct.
func Member[S any](s *S, cl Clause) Clause {
	if cl.kind == emptyClause || cl.kind == badClause {
		return cl
	}
	whole := Var(Alloc, s).data
	if cl.kind != mapClause || !encloses(&whole, uintptr(cl.data.Begin), cl.data.Size) {
		return bad("Member needs a clause for memory inside the %v", layout.For[S]().Type)
	}
	if cl.data.Size != 0 {
		cl.kind, cl.extra = memberClause, &whole
	}
	return cl
}

func encloses(cl *mapping.Clause, begin, size uintptr) bool {
	return uintptr(cl.Begin) <= begin && begin+size <= uintptr(cl.Begin)+cl.Size
}

// Attach maps the section [lo:hi] of the slice *field. If the field itself is
// mapped too, and either is new or t has [Always], the device's field is made to
// refer to the device's elements. There it has hi elements, or if lo is not 0 it
// is nil and the section is reached through a [View].
//
// Mapping a struct attaches all its slices without being asked. Attach is for a
// slice that was assigned later, and for a [Mapper].
func Attach[T any](t MapType, field *[]T, lo, hi int) Clause {
	if field == nil {
		return bad("Attach of a nil field")
	}
	return Section(t, *field, lo, hi).through(attachSlice, unsafe.Pointer(field))
}

// AttachVar is [Attach] for a pointer.
func AttachVar[T any](t MapType, field **T) Clause {
	if field == nil {
		return bad("AttachVar of a nil field")
	}
	return Var(t, *field).through(attachPointer, unsafe.Pointer(field))
}

func (cl Clause) through(kind clauseKind, reference unsafe.Pointer) Clause {
	if cl.kind == mapClause {
		cl.kind, cl.extra = kind, reference
	}
	return cl
}

// UseDevice is use_device_addr, for [Device.Data]: if *s is mapped, it is replaced
// by its device copy, which stays mapped for the region. Otherwise it is left as it
// is. The host must not touch the elements of a device copy.
func UseDevice[T any](s *[]T) Clause {
	if s == nil {
		return bad("UseDevice of a nil pointer")
	}
	return Slice(Alloc, *s).through(useSlice, unsafe.Pointer(s))
}

// UseDeviceVar is use_device_ptr: [UseDevice] for a pointer.
func UseDeviceVar[T any](p **T) Clause {
	if p == nil {
		return bad("UseDeviceVar of a nil pointer")
	}
	return Var(Alloc, *p).through(usePointer, unsafe.Pointer(p))
}

// Named gives the clause's data a name for errors and for LIBOMPTARGET_INFO.
func (cl Clause) Named(name string) Clause {
	cl.data.Name = name
	return cl
}

// If runs the construct on the host unless offload is true.
func If(offload bool) Clause {
	if offload {
		return Clause{}
	}
	return Clause{kind: hostClause}
}

// At says where the construct stands, in place of the line of the call. It is for
// front ends, which must not change *source afterwards.
func At(source *Source) Clause {
	if source == nil {
		return Clause{}
	}
	return Clause{kind: atClause, extra: source}
}
