package target

import (
	"fmt"

	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// Requirements are the clauses of a `requires` directive. The values are LLVM's.
type Requirements uint32

// The requirements.
const (
	// UnifiedAddress holds on every device.
	UnifiedAddress Requirements = 0x4
	// UnifiedSharedMemory makes kernels use host memory in place. Only a clause
	// with [Close], and an association, make a mapping.
	UnifiedSharedMemory Requirements = 0x8
	// DynamicAllocators holds on every device.
	DynamicAllocators Requirements = 0x10
)

// Require states what the program needs of every device. Call it before any construct. A second
// call must give the same requirements as the first.
//
//go:noinline
func (r *Runtime) Require(needs Requirements) error {
	if !r.exists() {
		return noRuntime(site.Caller())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return r.host.fail(site.Caller(), nil, ErrClosed)
	}
	if unknown := needs &^ (UnifiedAddress | UnifiedSharedMemory | DynamicAllocators); unknown != 0 {
		return r.host.fail(site.Caller(), nil, invalid("no device meets the requirements %#x", uint32(unknown)))
	}
	if r.required != nil && *r.required != needs {
		return r.host.fail(site.Caller(), nil, invalid("'requires' is not used consistently: %#x after %#x", uint32(needs), uint32(*r.required)))
	}
	r.required = &needs
	r.unified.Store(needs&UnifiedSharedMemory != 0)
	r.epoch.Add(1)
	return nil
}

// Declare is `declare target`. The data of the clause, from [Var] or [Slice] with [To], gets a copy
// on every device that is never unmapped. Whenever a device opens, its copy starts from the value
// that the data has at this call. After that, only [Always] and [Device.Update] copy it. A kernel
// reaches it through a parameter.
//
//go:noinline
func (r *Runtime) Declare(variable Clause) error {
	at, cl := site.Caller(), variable.wide()
	if !r.exists() {
		return noRuntime(at)
	}
	if cl.kind == badClause {
		return r.host.fail(at, &cl.data, cl.extra.(error))
	}
	if cl.kind != mapClause || MapType(cl.data.Type) != To || cl.data.Size == 0 {
		return r.host.fail(at, &cl.data, invalid("Declare takes a Var or Slice clause of type To, and not an empty one"))
	}
	g, err := maptable.NewGlobal(cl.data, at)
	if err != nil {
		return r.host.explain(err, DeviceMemory)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return r.host.fail(at, &cl.data, ErrClosed)
	}
	for _, other := range r.globals {
		if source, overlaps := other.Overlaps(&cl.data); overlaps {
			return r.host.fail(at, &cl.data, fmt.Errorf("%w: it was declared at %v already", ErrInvalid, source))
		}
	}
	r.globals = append(r.globals, g)
	r.epoch.Add(1)
	return nil
}
