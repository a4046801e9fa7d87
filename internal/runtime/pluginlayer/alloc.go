package pluginlayer

import (
	"fmt"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// An Allocation is memory that the program asked for itself.
type Allocation struct {
	Kind rtl.Kind
	Ptr  rtl.Ptr
	Size uintptr
	Site site.Site
}

// An allocation is an Allocation with the pool's block that holds it.
type allocation struct {
	Allocation
	block Block
}

// allocations records a device's live Allocations, and those that were freed most recently.
type allocations struct {
	mu    sync.Mutex // guards the fields below
	live  interval.Map[allocation]
	freed [64]freedAllocation // a ring of the latest allocations to be freed, for error messages
	next  int                 // the index of the oldest in freed
}

// A freedAllocation is an allocation that the program has freed, with the site of that call.
type freedAllocation struct {
	Allocation
	at site.Site
}

// Alloc allocates memory for the program. at is the site of the program's call. Host and shared
// memory is entered in the pinned allocation map.
func (d *Device) Alloc(kind rtl.Kind, size uintptr, at site.Site) (rtl.Ptr, error) {
	if kind >= kinds || size == 0 {
		return 0, fmt.Errorf("cannot allocate %d bytes of %v memory", size, kind)
	}
	block, err := d.pools[kind].alloc(size, 1, 0)
	if err != nil {
		return 0, err
	}
	p := block.Ptr()
	if kind != rtl.DeviceMemory {
		if err := d.pins.addAllocation(raw.Bytes(p, size), p); err != nil {
			_ = block.release(1) // The first failure is the one to report.
			return 0, err
		}
	}
	d.allocs.add(allocation{Allocation{kind, p, size, at}, block})
	return p, nil
}

// Free frees a result of Alloc. at is the site of the program's call. Host and shared memory must
// be neither mapped nor locked any more.
func (d *Device) Free(p rtl.Ptr, at site.Site) error {
	a, err := d.allocs.take(p, at)
	if err != nil {
		return err
	}
	if a.Kind != rtl.DeviceMemory {
		if err := d.pins.removeAllocation(uintptr(p)); err != nil {
			d.allocs.restore(a)
			return err
		}
	}
	return a.block.release(1)
}

// Allocations lists the results of Alloc that have not been freed, by address.
func (d *Device) Allocations() (list []Allocation) {
	d.allocs.mu.Lock()
	defer d.allocs.mu.Unlock()
	for it := range d.allocs.live.All() {
		list = append(list, it.Value.Allocation)
	}
	return list
}

func (as *allocations) add(a allocation) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.live.Insert(uintptr(a.Ptr), uintptr(a.Ptr)+a.Size, a)
}

// restore undoes a take.
func (as *allocations) restore(a allocation) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.live.Insert(uintptr(a.Ptr), uintptr(a.Ptr)+a.Size, a)
	if f := as.lastFreed(a.Ptr); f != nil {
		*f = freedAllocation{}
	}
}

// take removes the allocation that starts at p, and remembers it as freed at a site.
func (as *allocations) take(p rtl.Ptr, at site.Site) (allocation, error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	it := as.live.At(uintptr(p))
	if it == nil {
		if f := as.lastFreed(p); f != nil {
			return allocation{}, f.explain(p)
		}
		return allocation{}, fmt.Errorf("%#x is %w: it was freed already, or came from elsewhere", p, rtl.ErrNotAllocated)
	}
	a := it.Value
	if a.Ptr != p {
		return allocation{}, fmt.Errorf("%#x is %w: it lies %d bytes into the allocation from %v",
			p, rtl.ErrNotAllocated, p-a.Ptr, a.Site.Source())
	}
	as.live.Delete(uintptr(p))
	as.freed[as.next] = freedAllocation{a.Allocation, at}
	as.next = (as.next + 1) % len(as.freed)
	return a, nil
}

// lastFreed returns the latest freed allocation that held p, or nil if none is remembered. The caller holds mu.
func (as *allocations) lastFreed(p rtl.Ptr) *freedAllocation {
	for age := range len(as.freed) {
		if f := &as.freed[(as.next+len(as.freed)-1-age)%len(as.freed)]; uintptr(p-f.Ptr) < f.Size {
			return f
		}
	}
	return nil
}

func (f *freedAllocation) explain(p rtl.Ptr) error {
	return fmt.Errorf("%#x is %w: the %d bytes that were allocated there at %v were freed at %v",
		p, rtl.ErrNotAllocated, f.Size, f.Site.Source(), f.at.Source())
}

// notAllocatedError returns the error for an address that is in no block in use. If the program has
// freed it lately, the error names the sites of the allocation and of the free. Otherwise
// state is the words between the address and "not allocated memory".
func (as *allocations) notAllocatedError(p rtl.Ptr, state string) error {
	as.mu.Lock()
	defer as.mu.Unlock()
	if f := as.lastFreed(p); f != nil {
		return f.explain(p)
	}
	return fmt.Errorf("%#x %s %w", p, state, rtl.ErrNotAllocated)
}
