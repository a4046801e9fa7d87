package device

import "unsafe"

// A record is one result in a native thread's log. Its elements follow it. The functions
// are declared ones, so their values outlive the thread.
type record struct {
	fold    func(*record)
	op, dst unsafe.Pointer
	n       int
	size    uintptr // with the elements
}

// log adds a record of n elements, and returns where they go.
func log[T any](fold func(*record), op func(a, b T) T, dst *T, n int) unsafe.Pointer {
	r := addRecord(unsafe.Sizeof(record{}) + (uintptr(n)*unsafe.Sizeof(*dst)+7)&^7)
	r.fold, r.op, r.dst, r.n = fold, *(*unsafe.Pointer)(unsafe.Pointer(&op)), unsafe.Pointer(dst), n
	return r.elements()
}

// addRecord is a call of its own, so that lanes make it one after the other.
//
//go:noinline
func addRecord(size uintptr) *record {
	h := host()
	if size > h.LogCap-h.LogSize {
		request(GrowLog, size, 0)
	}
	r := (*record)(unsafe.Add(h.Log, h.LogSize))
	r.size = size
	h.LogSize += size
	return r
}

func (r *record) elements() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(r), unsafe.Sizeof(*r)) }

func fold[T any](r *record) {
	op, dst := *(*func(a, b T) T)(unsafe.Pointer(&r.op)), unsafe.Slice((*T)(r.dst), r.n)
	for i, v := range unsafe.Slice((*T)(r.elements()), r.n) {
		dst[i] = op(dst[i], v)
	}
}

func combineLog(p unsafe.Pointer, size uintptr) {
	for done := uintptr(0); done < size; {
		r := (*record)(unsafe.Add(p, done))
		r.fold(r)
		done += r.size
	}
}
