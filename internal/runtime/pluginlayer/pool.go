package pluginlayer

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

const (
	// Blocks up to maxSlot are cut from slabs of at least slabSize. A larger block
	// has a span to itself.
	maxSlot  = 32 << 10
	slabSize = 64 << 10
	// maxRequest keeps the arithmetic on sizes from overflowing.
	maxRequest = math.MaxInt / 2
	// A stripe for small blocks keeps at most stripeIdleLimit bytes of unused slabs.
	stripeIdleLimit = 8 << 20
	maxStripes      = 32
)

// A pool hands out one kind of memory of one device.
type pool struct {
	// These fields never change after init, though the stripes' contents do.
	device    *Device
	kind      rtl.Kind
	threshold uintptr  // larger requests go straight to the driver
	small     []stripe // for blocks up to maxSlot; their number is a power of two
	large     stripe   // for all larger blocks
}

// A stripe is a part of a pool with a lock of its own.
type stripe struct {
	mu        sync.Mutex   // guards the fields below, and the stripe's spans
	vacant    []spanList   // the spans that have a free slot, by size class
	unused    spanList     // the spans that have no slot in use
	idleLimit envcfg.Bytes // the most bytes that unused may hold
	stats     rtl.PoolStats
	_         [64]byte // keeps neighbouring stripes off each other's cache lines
}

func (p *pool) init(d *Device, kind rtl.Kind, cfg envcfg.Config) {
	p.device, p.kind = d, kind
	p.threshold = uintptr(min(cfg.PoolThreshold, maxRequest))
	stripes := 1
	// A GPU gets one stripe. Contention is negligible beside its driver's calls, and each stripe would
	// ask the driver for slabs of its own.
	for kind == rtl.DeviceMemory && !d.IsAsynchronous() && stripes < min(2*runtime.GOMAXPROCS(0), maxStripes) {
		stripes *= 2
	}
	p.small = make([]stripe, stripes)
	each := min(cfg.PoolIdleLimit/envcfg.Bytes(4*stripes), stripeIdleLimit)
	for i := range p.small {
		p.small[i].idleLimit = each
	}
	p.large.idleLimit = cfg.PoolIdleLimit - each*envcfg.Bytes(stripes)
}

// alloc returns a block that has the given number of shares. hint chooses the stripe for a small block.
func (p *pool) alloc(size uintptr, shares uint16, hint uint32) (Block, error) {
	if size > maxRequest {
		return Block{}, fmt.Errorf("%w: no device has %v", rtl.ErrOutOfMemory, envcfg.Bytes(size))
	}
	if size <= p.threshold {
		class, slotSize := classify(size)
		st, slots := &p.large, uintptr(1)
		if slotSize <= maxSlot {
			st = &p.small[int(hint)&(len(p.small)-1)]
		}
		if b, ok := st.take(class, shares); ok {
			return b, nil
		}
		if slotSize <= maxSlot {
			slots = max(slabSize/slotSize, 4)
		}
		if b, err := p.grow(st, class, slotSize, slots, shares); !errors.Is(err, rtl.ErrOutOfMemory) {
			return b, err
		}
	} else if b, err := p.grow(&p.large, unpooled, size, 1, shares); !errors.Is(err, rtl.ErrOutOfMemory) {
		return b, err
	}
	// The driver is out of memory. Return the idle spans to it, and ask for exactly size bytes.
	if err := p.device.Trim(); err != nil {
		return Block{}, err
	}
	return p.grow(&p.large, unpooled, size, 1, shares)
}

// take returns a free slot of a size class, if one of the stripe's spans has one.
func (st *stripe) take(class sizeClass, shares uint16) (b Block, ok bool) {
	st.mu.Lock()
	if int(class) < len(st.vacant) {
		if s := st.vacant[class].newest; s != nil {
			if s.unused() {
				st.unused.remove(unusedList, s)
				st.stats.Idle -= envcfg.Bytes(s.size())
			}
			b, ok = st.occupy(s, shares), true
			if len(s.free) == 0 {
				st.vacant[class].remove(vacantList, s)
			}
		}
	}
	st.mu.Unlock()
	return b, ok
}

// occupy marks one of the free slots of s as used. The caller holds mu.
func (st *stripe) occupy(s *span, shares uint16) Block {
	last := len(s.free) - 1
	slot := s.free[last]
	s.free = s.free[:last]
	s.shares[slot] = shares
	st.stats.Live += envcfg.Bytes(s.slotSize)
	st.stats.Blocks++
	st.stats.Requests++
	return Block{s, slot}
}

// grow gets a span from the driver, and returns its first slot.
func (p *pool) grow(st *stripe, class sizeClass, slotSize, slots uintptr, shares uint16) (Block, error) {
	base, err := p.device.driver.Alloc(p.kind, slotSize*slots)
	if err != nil {
		return Block{}, err
	}
	s := &span{pool: p, stripe: st, base: base, slotSize: slotSize, class: class,
		shares: make([]uint16, slots), free: make([]uint16, slots)}
	for i := range s.free {
		s.free[i] = uint16(len(s.free) - 1 - i)
	}
	spans.add(s)

	st.mu.Lock()
	defer st.mu.Unlock()
	for len(st.vacant) <= int(class) {
		st.vacant = append(st.vacant, spanList{})
	}
	if slots > 1 {
		st.vacant[class].push(vacantList, s)
	}
	st.stats.Reserved += envcfg.Bytes(s.size())
	st.stats.Misses++
	return st.occupy(s, shares), nil
}

// release gives up the given number of the block's shares, and frees the block if no share is left.
func (b Block) release(shares uint16) error {
	s := b.span
	st := s.stripe
	st.mu.Lock()
	var surplus []*span
	s.shares[b.slot] -= shares
	if s.shares[b.slot] == 0 {
		surplus = st.vacate(s, b.slot)
	}
	st.mu.Unlock()
	if surplus == nil {
		return nil
	}
	return s.pool.destroy(surplus...)
}

// vacate frees a slot, and returns the spans that must go back to the driver.
func (st *stripe) vacate(s *span, slot uint16) []*span {
	st.stats.Live -= envcfg.Bytes(s.slotSize)
	st.stats.Blocks--
	size := envcfg.Bytes(s.size())
	if len(s.shares) == 1 && (s.class == unpooled || size > st.idleLimit) {
		st.stats.Reserved -= size
		return []*span{s}
	}
	s.free = append(s.free, slot)
	if len(s.free) == 1 {
		st.vacant[s.class].push(vacantList, s)
	}
	if !s.unused() {
		return nil
	}
	st.unused.push(unusedList, s)
	st.stats.Idle += size
	if st.stats.Idle <= st.idleLimit {
		return nil
	}
	return st.evict(st.idleLimit)
}

// evict removes and returns the spans that have been unused longest, until at most keep bytes are idle.
func (st *stripe) evict(keep envcfg.Bytes) (list []*span) {
	for st.stats.Idle > keep {
		s := st.unused.oldest
		st.unused.remove(unusedList, s)
		st.vacant[s.class].remove(vacantList, s)
		st.stats.Idle -= envcfg.Bytes(s.size())
		st.stats.Reserved -= envcfg.Bytes(s.size())
		list = append(list, s)
	}
	return list
}

// destroy returns spans to the driver.
func (p *pool) destroy(list ...*span) (err error) {
	for _, s := range list {
		spans.remove(s)
		err = errors.Join(err, p.device.driver.Free(p.kind, s.base, s.size()))
	}
	return err
}

// eachStripe calls f for each stripe, with its lock held.
func (p *pool) eachStripe(f func(*stripe)) {
	locked := func(st *stripe) {
		st.mu.Lock()
		defer st.mu.Unlock()
		f(st)
	}
	for i := range p.small {
		locked(&p.small[i])
	}
	locked(&p.large)
}

// Trim returns the idle memory of all pools to the driver.
func (d *Device) Trim() (err error) {
	for i := range d.pools {
		var idle []*span
		d.pools[i].eachStripe(func(st *stripe) { idle = append(idle, st.evict(0)...) })
		err = errors.Join(err, d.pools[i].destroy(idle...))
	}
	return err
}

// PoolStats describes the pool of one kind of memory.
func (d *Device) PoolStats(kind rtl.Kind) (sum rtl.PoolStats) {
	if kind >= kinds {
		return sum
	}
	d.pools[kind].eachStripe(func(st *stripe) {
		sum.Live += st.stats.Live
		sum.Idle += st.stats.Idle
		sum.Reserved += st.stats.Reserved
		sum.Blocks += st.stats.Blocks
		sum.Requests += st.stats.Requests
		sum.Misses += st.stats.Misses
	})
	return sum
}

// Owns reports whether p lies in memory that the device's pools hold, and returns that memory's
// kind. It takes no lock for an address in the Go heap.
func (d *Device) Owns(p rtl.Ptr) (rtl.Kind, bool) {
	if s := spans.find(p); s != nil && s.pool.device == d {
		return s.pool.kind, true
	}
	return 0, false
}

// CheckRange returns an error that wraps [rtl.ErrNotAllocated] unless size bytes at p
// lie in one block that is in use.
func (d *Device) CheckRange(p rtl.Ptr, size uintptr) error {
	s := spans.find(p)
	if s == nil || s.pool.device != d {
		return d.allocs.notAllocatedError(p, "is")
	}
	slot, offset := uintptr(p-s.base)/s.slotSize, uintptr(p-s.base)%s.slotSize
	s.stripe.mu.Lock()
	defer s.stripe.mu.Unlock()
	switch {
	case s.shares[slot] == 0:
		return d.allocs.notAllocatedError(p, "has been freed, and is")
	case size > s.slotSize-offset:
		return fmt.Errorf("the end of %d bytes at %#x is %w", size, p, rtl.ErrNotAllocated)
	}
	return nil
}
