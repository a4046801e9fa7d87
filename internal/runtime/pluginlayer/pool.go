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
	// Blocks up to maxSlot are cut from slabs of at least slabSize. Larger ones
	// are a span each.
	maxSlot  = 32 << 10
	slabSize = 64 << 10
	// maxRequest keeps the arithmetic on sizes from overflowing.
	maxRequest = math.MaxInt / 2
	// A lane for small blocks keeps at most laneIdle bytes of unused slabs.
	laneIdle = 8 << 20
	maxLanes = 32
)

// A pool hands out one kind of memory of one device.
type pool struct {
	// Immutable.
	device    *Device
	kind      rtl.Kind
	threshold uintptr // larger requests go straight to the driver
	small     []lane  // a power of two of them, so that goroutines seldom meet
	large     lane
}

// A lane is a part of a pool with a lock of its own.
type lane struct {
	mu        sync.Mutex // guards the fields below, and the lane's spans
	vacant    []spanList // by class
	unused    spanList
	idleLimit envcfg.Bytes
	stats     rtl.PoolStats
	_         [64]byte
}

func (p *pool) init(d *Device, kind rtl.Kind, cfg envcfg.Config) {
	p.device, p.kind = d, kind
	p.threshold = uintptr(min(cfg.PoolThreshold, maxRequest))
	lanes := 1
	// Beside a GPU's driver a lock costs nothing, and each lane would ask it for slabs of its own.
	for kind == rtl.DeviceMemory && !d.IsAsynchronous() && lanes < min(2*runtime.GOMAXPROCS(0), maxLanes) {
		lanes *= 2
	}
	p.small = make([]lane, lanes)
	each := min(cfg.PoolIdleLimit/envcfg.Bytes(4*lanes), laneIdle)
	for i := range p.small {
		p.small[i].idleLimit = each
	}
	p.large.idleLimit = cfg.PoolIdleLimit - each*envcfg.Bytes(lanes)
}

// alloc returns a block that is free again once it has been freed shares times.
func (p *pool) alloc(size uintptr, shares uint16, hint uint32) (Block, error) {
	if size > maxRequest {
		return Block{}, fmt.Errorf("%w: no device has %v", rtl.ErrOutOfMemory, envcfg.Bytes(size))
	}
	if size <= p.threshold {
		class, slotSize := classify(size)
		l, slots := &p.large, uintptr(1)
		if slotSize <= maxSlot {
			l = &p.small[int(hint)&(len(p.small)-1)]
		}
		if b, ok := l.take(class, shares); ok {
			return b, nil
		}
		if slotSize <= maxSlot {
			slots = max(slabSize/slotSize, 4)
		}
		if b, err := p.grow(l, class, slotSize, slots, shares); !errors.Is(err, rtl.ErrOutOfMemory) {
			return b, err
		}
	} else if b, err := p.grow(&p.large, unpooled, size, 1, shares); !errors.Is(err, rtl.ErrOutOfMemory) {
		return b, err
	}
	// Give back what is idle, and ask for not a byte more than is needed.
	if err := p.device.Trim(); err != nil {
		return Block{}, err
	}
	return p.grow(&p.large, unpooled, size, 1, shares)
}

func (l *lane) take(class sizeClass, shares uint16) (b Block, ok bool) {
	l.mu.Lock()
	if int(class) < len(l.vacant) {
		if s := l.vacant[class].newest; s != nil {
			if s.unused() {
				l.unused.remove(unusedList, s)
				l.stats.Idle -= envcfg.Bytes(s.size())
			}
			b, ok = l.occupy(s, shares), true
			if len(s.free) == 0 {
				l.vacant[class].remove(vacantList, s)
			}
		}
	}
	l.mu.Unlock()
	return b, ok
}

func (l *lane) occupy(s *span, shares uint16) Block {
	last := len(s.free) - 1
	slot := s.free[last]
	s.free = s.free[:last]
	s.shares[slot] = shares
	l.stats.Live += envcfg.Bytes(s.slotSize)
	l.stats.Blocks++
	l.stats.Requests++
	return Block{s, slot}
}

// grow gets a span from the driver, and returns its first slot.
func (p *pool) grow(l *lane, class sizeClass, slotSize, slots uintptr, shares uint16) (Block, error) {
	base, err := p.device.driver.Alloc(p.kind, slotSize*slots)
	if err != nil {
		return Block{}, err
	}
	s := &span{pool: p, lane: l, base: base, slotSize: slotSize, class: class,
		shares: make([]uint16, slots), free: make([]uint16, slots)}
	for i := range s.free {
		s.free[i] = uint16(len(s.free) - 1 - i)
	}
	spans.add(s)

	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.vacant) <= int(class) {
		l.vacant = append(l.vacant, spanList{})
	}
	if slots > 1 {
		l.vacant[class].push(vacantList, s)
	}
	l.stats.Reserved += envcfg.Bytes(s.size())
	l.stats.Misses++
	return l.occupy(s, shares), nil
}

// release gives up shares of b.
func (b Block) release(shares uint16) error {
	s := b.span
	l := s.lane
	l.mu.Lock()
	var surplus []*span
	s.shares[b.slot] -= shares
	if s.shares[b.slot] == 0 {
		surplus = l.vacate(s, b.slot)
	}
	l.mu.Unlock()
	if surplus == nil {
		return nil
	}
	return s.pool.destroy(surplus...)
}

// vacate frees a slot, and returns the spans that must go back to the driver.
func (l *lane) vacate(s *span, slot uint16) []*span {
	l.stats.Live -= envcfg.Bytes(s.slotSize)
	l.stats.Blocks--
	size := envcfg.Bytes(s.size())
	if len(s.shares) == 1 && (s.class == unpooled || size > l.idleLimit) {
		l.stats.Reserved -= size
		return []*span{s}
	}
	s.free = append(s.free, slot)
	if len(s.free) == 1 {
		l.vacant[s.class].push(vacantList, s)
	}
	if !s.unused() {
		return nil
	}
	l.unused.push(unusedList, s)
	l.stats.Idle += size
	if l.stats.Idle <= l.idleLimit {
		return nil
	}
	return l.evict(l.idleLimit)
}

// evict takes out the spans that have been unused longest, down to keep bytes.
func (l *lane) evict(keep envcfg.Bytes) (list []*span) {
	for l.stats.Idle > keep {
		s := l.unused.oldest
		l.unused.remove(unusedList, s)
		l.vacant[s.class].remove(vacantList, s)
		l.stats.Idle -= envcfg.Bytes(s.size())
		l.stats.Reserved -= envcfg.Bytes(s.size())
		list = append(list, s)
	}
	return list
}

func (p *pool) destroy(list ...*span) (err error) {
	for _, s := range list {
		spans.remove(s)
		err = errors.Join(err, p.device.driver.Free(p.kind, s.base, s.size()))
	}
	return err
}

// eachLane calls f for each lane, with its lock held.
func (p *pool) eachLane(f func(*lane)) {
	locked := func(l *lane) {
		l.mu.Lock()
		defer l.mu.Unlock()
		f(l)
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
		d.pools[i].eachLane(func(l *lane) { idle = append(idle, l.evict(0)...) })
		err = errors.Join(err, d.pools[i].destroy(idle...))
	}
	return err
}

// PoolStats describes the pool of one kind of memory.
func (d *Device) PoolStats(kind rtl.Kind) (sum rtl.PoolStats) {
	if kind >= kinds {
		return sum
	}
	d.pools[kind].eachLane(func(l *lane) {
		sum.Live += l.stats.Live
		sum.Idle += l.stats.Idle
		sum.Reserved += l.stats.Reserved
		sum.Blocks += l.stats.Blocks
		sum.Requests += l.stats.Requests
		sum.Misses += l.stats.Misses
	})
	return sum
}

// Owns reports whether p lies in memory that the device's pools hold, and of
// which kind. It is quick to say no for a Go pointer.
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
		return d.allocs.missing(p, "is")
	}
	slot, offset := uintptr(p-s.base)/s.slotSize, uintptr(p-s.base)%s.slotSize
	s.lane.mu.Lock()
	defer s.lane.mu.Unlock()
	switch {
	case s.shares[slot] == 0:
		return d.allocs.missing(p, "has been freed, and is")
	case size > s.slotSize-offset:
		return fmt.Errorf("the end of %d bytes at %#x is %w", size, p, rtl.ErrNotAllocated)
	}
	return nil
}
