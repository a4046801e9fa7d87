package rtl

import (
	"fmt"
	"sync"

	"github.com/omptarget-go/omptarget/internal/interval"
	"github.com/omptarget-go/omptarget/internal/raw"
	"github.com/omptarget-go/omptarget/internal/site"
)

// An Allocation is memory that the program asked for itself.
type Allocation struct {
	Kind Kind
	Ptr  Ptr
	Size uintptr
	Site site.Site
}

type allocation struct {
	Allocation
	block Block
}

type allocations struct {
	mu   sync.Mutex // guards live
	live interval.Map[allocation]
}

// Alloc allocates memory for the program, from the place at. Host and shared
// memory is entered in the pinned allocation map.
func (d *Device) Alloc(kind Kind, size uintptr, at site.Site) (Ptr, error) {
	if kind >= kinds || size == 0 {
		return 0, fmt.Errorf("cannot allocate %d bytes of %v memory", size, kind)
	}
	block, err := d.pools[kind].alloc(size, 1, 0)
	if err != nil {
		return 0, err
	}
	p := block.Ptr()
	if kind != DeviceMemory {
		if err := d.pins.adopt(raw.Bytes(p, size), p); err != nil {
			_ = block.release(1) // The first failure is the one to report.
			return 0, err
		}
	}
	d.allocs.add(allocation{Allocation{kind, p, size, at}, block})
	return p, nil
}

// Free frees a result of Alloc. Host and shared memory must be neither mapped
// nor locked any more.
func (d *Device) Free(p Ptr) error {
	a, err := d.allocs.take(p)
	if err != nil {
		return err
	}
	if a.Kind != DeviceMemory {
		if err := d.pins.disown(uintptr(p)); err != nil {
			d.allocs.add(a)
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

func (as *allocations) take(p Ptr) (allocation, error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	it := as.live.At(uintptr(p))
	if it == nil {
		return allocation{}, fmt.Errorf("%#x is %w: it was freed already, or came from elsewhere", p, ErrNotAllocated)
	}
	a := it.Value
	if a.Ptr != p {
		return allocation{}, fmt.Errorf("%#x is %w: it lies %d bytes into the allocation from %v",
			p, ErrNotAllocated, p-a.Ptr, a.Site.Source())
	}
	as.live.Delete(uintptr(p))
	return a, nil
}
