package target

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// A Clause is one clause of a construct. The zero Clause does nothing. The functions that make
// clauses return no error: an invalid argument is reported by the construct that receives the
// clause.
//
// Data in a clause escapes to the heap, so it cannot move while it is mapped, and the mapping keeps
// it from being collected.
type Clause struct {
	// The compiler keeps a struct in registers only up to four fields and four words. One more word
	// would cost as much as the lookup in the table, so the rare clauses that need more room are
	// boxed: ptr then points to a wideClause.
	ptr   unsafe.Pointer // the data; see clauseKind for the other uses
	n     int            // the number of elements, or the argument of Teams and the like
	label *layout.Label  // the element type and the name of the data
	head  clauseHead
}

// A clauseHead holds the small fields of a Clause in one word.
type clauseHead struct {
	kind clauseKind
	typ  uint16 // a MapType or a Dependence
	lo   uint32 // the lower bound of a section
}

// A wideClause is the unabridged version of a Clause, with a field for everything that any kind of
// clause needs.
type wideClause struct {
	data  maptable.Clause
	kind  clauseKind
	orNil bool // set by Clause.OrNil
	n     int  // the number of elements
	extra any  // see clauseKind
}

// wide converts cl to a wideClause. If cl has neither data nor an error, only the kind is set.
func (cl *Clause) wide() wideClause {
	switch cl.head.kind {
	case boxedClause:
		return *(*wideClause)(cl.ptr)
	case mapClause, stringClause, narrowClause:
		return wideClause{kind: cl.head.kind, n: cl.n, data: maptable.Clause{Begin: cl.ptr, Size: cl.size(),
			Base: cl.base(), Layout: cl.label.Layout, Name: cl.label.Name, Type: maptable.Type(cl.head.typ)}}
	}
	return wideClause{kind: cl.head.kind}
}

// size returns the number of bytes that an unboxed map clause covers.
func (cl *Clause) size() uintptr { return uintptr(cl.n) * cl.label.Layout.Size }

// base returns the address of element 0, which for a section lies before the data.
func (cl *Clause) base() uintptr { return uintptr(cl.ptr) - uintptr(cl.head.lo)*cl.label.Layout.Size }

// box returns a Clause that points to a copy of w on the heap.
func (w wideClause) box() Clause {
	return Clause{ptr: unsafe.Pointer(&w), head: clauseHead{kind: boxedClause}}
}

// A clauseKind tells the clauses apart, and says how the fields of Clause and wideClause are used.
// The kinds from badClause to contextClause occur only in a wideClause.
type clauseKind uint8

const (
	emptyClause clauseKind = iota
	mapClause
	stringClause
	narrowClause
	boxedClause   // ptr is the *wideClause
	badClause     // extra is the error
	memberClause  // extra is the struct, as a *maptable.Clause
	attachSlice   // extra is the slice's unsafe.Pointer
	attachPointer // extra is the pointer's unsafe.Pointer
	useSlice      // extra is as for attachSlice
	usePointer    // extra is as for attachPointer
	useView       // extra is the View's unsafe.Pointer
	stridedClause // extra is the []mapping.Dimension
	contextClause // extra is the context.Context
	rawClause     // ptr is the first of n Args
	dependClause  // n is the size of the storage in bytes
	noWaitClause  // ptr is the *Group
	errorClause   // ptr is the *error
	atClause      // ptr is the *Source
	hostClause    // from If(false)
	loopClause
	teamsClause
	threadsClause
	limitClause
)

func (k clauseKind) String() string {
	return [...]string{"", "a map clause", "String", "Only", "", "", "Member", "Attach", "AttachVar", "UseDevice", "UseDeviceVar", "UseDeviceSection",
		"Strided", "Context", "Raw", "a dependence", "NoWait", "StoreError", "At", "If", "Loop", "Teams", "Threads", "ThreadLimit"}[k]
}

// bad returns a clause that makes its construct fail with ErrInvalid.
func bad(format string, args ...any) Clause {
	return wideClause{kind: badClause, extra: invalid(format, args...)}.box()
}

// option returns a clause that names no data.
func option(kind clauseKind, n int, p unsafe.Pointer) Clause {
	return Clause{ptr: p, n: n, head: clauseHead{kind: kind}}
}

// mapOf returns the clause that maps n elements at p, or the empty clause if there are no bytes.
func mapOf(t MapType, p unsafe.Pointer, n int, elem reflect.Type) Clause {
	l := layout.Of(elem)
	if t > math.MaxUint16 {
		return bad("%#x is not a map type", uint64(t))
	}
	if n == 0 || l.Size == 0 || p == nil {
		return Clause{}
	}
	return Clause{p, n, l.Unnamed(), clauseHead{kind: mapClause, typ: uint16(t)}}
}

// Slice maps the elements of s, and all that they reach through slices, pointers and strings. An
// empty slice needs no mapping, and is always present.
func Slice[T any](t MapType, s []T) Clause {
	return mapOf(t, unsafe.Pointer(unsafe.SliceData(s)), len(s), reflect.TypeFor[T]())
}

// Var maps the variable *p, and all that it reaches. A nil p needs no mapping.
func Var[T any](t MapType, p *T) Clause {
	return mapOf(t, unsafe.Pointer(p), 1, reflect.TypeFor[T]())
}

// String maps the bytes of s. They are always copied in, and never back.
func String(t MapType, s string) Clause {
	cl := mapOf(t&^ToFrom, unsafe.Pointer(unsafe.StringData(s)), len(s), reflect.TypeFor[byte]())
	if cl.head.kind == mapClause {
		cl.head.kind = stringClause
	}
	return cl
}

// Section maps s[lo:hi] as a part of s: a kernel that takes s as a [View] keeps the indices of s.
// If lo equals hi it is OpenMP's zero-length section, which maps nothing itself, but raises the
// reference count of a mapping that holds s[lo].
func Section[T any](t MapType, s []T, lo, hi int) Clause {
	if lo < 0 || hi < lo || hi > cap(s) {
		return bad("the section [%d:%d] is out of range for a slice of capacity %d", lo, hi, cap(s))
	}
	cl := mapOf(t, unsafe.Pointer(unsafe.SliceData(s[lo:cap(s)])), 1, reflect.TypeFor[T]())
	if cl.head.kind != mapClause {
		return cl
	}
	cl.n = hi - lo
	cl.head.lo = uint32(lo)
	if lo < cap(s) && uint64(lo) <= math.MaxUint32 {
		return cl
	}
	w := cl.wide()
	w.data.Base = uintptr(unsafe.Pointer(unsafe.SliceData(s)))
	if lo == cap(s) {
		w.data.Begin = nil // There is no s[lo].
	}
	return w.box()
}

// Member marks cl, which maps a field of *s or a section of one, as a member of
// *s. The members of one struct in one construct share a mapping that reaches from
// the first to the last, and a kernel may take a pointer to the struct.
func Member[S any](s *S, cl Clause) Clause {
	member := cl.wide()
	if member.kind == emptyClause || member.kind == badClause {
		return cl
	}
	whole := new(Var(Alloc, s)).wide().data
	if member.kind != mapClause || member.data.Size != 0 && !encloses(&whole, uintptr(member.data.Begin), member.data.Size) {
		return bad("Member needs a clause for memory inside the %v", reflect.TypeFor[S]())
	}
	if member.data.Size == 0 {
		return cl
	}
	return cl.with(memberClause, &whole)
}

// encloses reports whether the size bytes at begin lie within the range of cl.
func encloses(cl *maptable.Clause, begin, size uintptr) bool {
	return uintptr(cl.Begin) <= begin && begin+size <= uintptr(cl.Begin)+cl.Size
}

// Attach maps the section [lo:hi] of the slice *field. If the field itself is mapped too, the
// device's copy of the field is made to refer to the device's copy of the elements. That happens
// when the field or the section is newly mapped, or t has [Always]. On the device the slice then
// has hi elements. If lo is not 0, it is nil instead, and a kernel reaches the section through a
// [View].
//
// Mapping a struct attaches all its slices without being asked. Attach is for a slice that was
// assigned later, and for a [Mapper].
func Attach[T any](t MapType, field *[]T, lo, hi int) Clause {
	if field == nil {
		return bad("Attach of a nil field")
	}
	return Section(t, *field, lo, hi).with(attachSlice, unsafe.Pointer(field))
}

// AttachVar is [Attach] for a pointer.
func AttachVar[T any](t MapType, field **T) Clause {
	if field == nil {
		return bad("AttachVar of a nil field")
	}
	return Var(t, *field).with(attachPointer, unsafe.Pointer(field))
}

// with converts a map clause to another kind. It returns any other clause unchanged.
func (cl Clause) with(kind clauseKind, extra any) Clause {
	w := cl.wide()
	if w.kind != mapClause {
		return cl
	}
	w.kind, w.extra = kind, extra
	return w.box()
}

// UseDevice is use_device_addr, for [Device.Data]: if *s is mapped, it is replaced
// by its device copy, which stays mapped for the region. Otherwise it is left as it
// is. The host must not touch the elements of a device copy.
func UseDevice[T any](s *[]T) Clause {
	if s == nil {
		return bad("UseDevice of a nil pointer")
	}
	return Slice(Alloc, *s).with(useSlice, unsafe.Pointer(s))
}

// UseDeviceVar is use_device_ptr: [UseDevice] for a pointer.
func UseDeviceVar[T any](p **T) Clause {
	if p == nil {
		return bad("UseDeviceVar of a nil pointer")
	}
	return Var(Alloc, *p).with(usePointer, unsafe.Pointer(p))
}

// UseDeviceSection is [UseDevice] for the section [lo:hi] of a slice that may be mapped only in
// part. If a mapping holds element lo, *v is changed to refer to the device's copies of all the
// elements in that mapping, at the same indices.
func UseDeviceSection[T any](v *View[T], lo, hi int) Clause {
	if v == nil {
		return bad("UseDeviceSection of a nil pointer")
	}
	return Section(Alloc, v.part, lo-v.lo, hi-v.lo).with(useView, unsafe.Pointer(v))
}

// OrNil is fb_nullify, for [UseDevice] and [UseDeviceVar]: data that is not mapped is
// replaced by nil. On the host and under [UnifiedSharedMemory] it is left as it is.
func (cl Clause) OrNil() Clause {
	switch w := cl.wide(); w.kind {
	case emptyClause, badClause:
		return cl
	case useSlice, usePointer:
		w.orNil = true
		return w.box()
	}
	return bad("OrNil needs UseDevice or UseDeviceVar")
}

// Named gives the clause's data a name for errors and for LIBOMPTARGET_INFO.
func (cl Clause) Named(name string) Clause {
	if cl.label != nil {
		cl.label = cl.label.Layout.Named(name)
	} else if cl.head.kind == boxedClause {
		w := *(*wideClause)(cl.ptr)
		w.data.Name = name
		return w.box()
	}
	return cl
}

// If runs the construct on the host unless offload is true.
func If(offload bool) Clause {
	if offload {
		return Clause{}
	}
	return option(hostClause, 0, nil)
}

// At gives the construct's source position, for messages to use instead of the line of the call. It
// is for front ends, which must not change *source afterwards.
func At(source *Source) Clause {
	if source == nil {
		return Clause{}
	}
	return option(atClause, 0, unsafe.Pointer(source))
}
