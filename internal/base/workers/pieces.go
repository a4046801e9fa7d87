package workers

import (
	"runtime/debug"
	"sync/atomic"
)

// pieces is the task of one call of InPieces.
type pieces struct {
	total, size uintptr
	do          func(begin, end uintptr)

	panicOnFault bool                // the caller's setting, which holds for the workers too
	fault        atomic.Pointer[any] // what a piece has panicked with
}

func (p *pieces) Do(i int) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(p.panicOnFault))
	defer func() {
		if value := recover(); value != nil {
			kept := value // Only a fault allocates.
			p.fault.CompareAndSwap(nil, &kept)
		}
	}()
	p.do(uintptr(i)*p.size, min(uintptr(i+1)*p.size, p.total))
}

// InPieces divides [0, total) into pieces of the given size, and calls do for each, on several
// cores. A fault on a worker has the same effect as on the caller: under [debug.SetPanicOnFault] it
// becomes a panic of the calling goroutine.
func InPieces(total, size uintptr, do func(begin, end uintptr)) {
	p := &pieces{total: total, size: size, do: do, panicOnFault: debug.SetPanicOnFault(false)}
	debug.SetPanicOnFault(p.panicOnFault)
	Each(int((total+size-1)/size), p)
	if value := p.fault.Load(); value != nil {
		panic(*value)
	}
}
