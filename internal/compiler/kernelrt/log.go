package kernelrt

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/compiler/intrinsic"
)

// A native thread does not combine its part of a reduction itself. It appends a record to its log, and the host
// later has the logs of all threads combined in a fixed order, through [Jobs].

// A record is one partial result in a log. Its n elements follow it in memory. fold and op are functions
// without free variables, so their func values outlive the thread.
type record struct {
	fold    func(*record)
	op, dst unsafe.Pointer
	n       int
	size    uintptr // in bytes, with the elements
}

// logResult adds the record that combines part into dst.
func logResult[T any](dst *T, part []T, op func(a, b T) T) {
	addRecord(fold[T], *as[unsafe.Pointer](&op), unsafe.Pointer(dst), len(part),
		unsafe.Slice(as[byte](&part[0]), uintptr(len(part))*unsafe.Sizeof(*dst)))
}

// addRecord appends a record to the thread's log. It is never inlined, so that SIMD lanes call it one after the
// other.
func addRecord(fold func(*record), op, dst unsafe.Pointer, n int, elements []byte) {
	role(intrinsic.PerLane)
	h, size := host(), unsafe.Sizeof(record{})+uintptr(len(elements)+7)&^7
	if size > h.LogCap-h.LogSize {
		request(abi.GrowLog, size, 0)
	}
	r := (*record)(unsafe.Add(h.Log, h.LogSize))
	*r = record{fold, op, dst, n, size}
	copy(unsafe.Slice((*byte)(r.elements()), len(elements)), elements)
	h.LogSize += size
}

func (r *record) elements() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(r), unsafe.Sizeof(*r)) }

// fold combines the elements of a record into its destination.
func fold[T any](r *record) {
	op, dst := *(*func(a, b T) T)(unsafe.Pointer(&r.op)), unsafe.Slice((*T)(r.dst), r.n)
	for i, v := range unsafe.Slice((*T)(r.elements()), r.n) {
		dst[i] = op(dst[i], v)
	}
}

// combineLog folds each record in the size bytes at p.
func combineLog(p unsafe.Pointer, size uintptr) {
	for done := uintptr(0); done < size; {
		r := (*record)(unsafe.Add(p, done))
		r.fold(r)
		done += r.size
	}
}
