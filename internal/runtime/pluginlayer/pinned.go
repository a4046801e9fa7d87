package pluginlayer

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A pinMap is the pinned allocation map: the host ranges that the device can reach.
type pinMap struct {
	// These three never change after init.
	mode   envcfg.LockMode
	locker rtl.Locker    // or nil
	finder rtl.PinFinder // or nil

	count atomic.Int64 // the number of ranges, so that a lookup in an empty map needs no mutex

	mu     sync.RWMutex // guards ranges and their pins; held while the driver locks host memory
	ranges interval.Map[*pin]
}

// A pin is one range of the map. It counts table entries and the program's locks separately, so
// that a surplus Unlock cannot unpin memory that is still mapped, and unmapping cannot unpin memory
// that the program has locked.
type pin struct {
	begin, end uintptr
	device     rtl.Ptr
	origin     pinOrigin
	host       []byte // the slice that the driver has locked, which keeps Go memory alive
	mappings   int
	locks      int
}

// A pinOrigin says who has pinned a range. lockedByUs means this package, through the driver's
// Lock. lockedByApplication means the application, without the runtime's knowledge.
type pinOrigin uint8

const (
	lockedByUs pinOrigin = iota
	lockedByApplication
	allocated // host or shared memory from Device.Alloc
)

func (m *pinMap) init(driver rtl.Driver, mode envcfg.LockMode) {
	m.mode = mode
	m.locker, _ = driver.(rtl.Locker)
	m.finder, _ = driver.(rtl.PinFinder)
}

// translate returns the device's address for a host address in p, or 0 if the driver has given no
// device address for the range.
func (p *pin) translate(host uintptr) rtl.Ptr {
	if p.device == 0 {
		return 0
	}
	return p.device + rtl.Ptr(host-p.begin)
}

func (m *pinMap) insert(p *pin) *pin {
	m.ranges.Insert(p.begin, p.end, p)
	m.count.Add(1)
	return p
}

func (m *pinMap) remove(p *pin) error {
	m.ranges.Delete(p.begin)
	m.count.Add(-1)
	if p.origin == lockedByUs {
		return m.locker.Unlock(p.host)
	}
	return nil
}

func (m *pinMap) removeIfUnused(p *pin) error {
	if p.mappings > 0 || p.locks > 0 || p.origin == allocated {
		return nil
	}
	return m.remove(p)
}

func overlapError(host []byte, begin, end uintptr) error {
	return fmt.Errorf("%w: %d bytes at %#x reach out of the %d pinned bytes at %#x",
		rtl.ErrLockOverlap, len(host), raw.Address(host), end-begin, begin)
}

// acquire returns the pin that holds host. If there is none and the application has pinned host,
// acquire makes a pin for that range. Failing that, it locks host if the argument lock is set, and
// otherwise returns nil. The caller holds mu.
func (m *pinMap) acquire(host []byte, lock bool) (*pin, error) {
	begin := raw.Address(host)
	end := begin + uintptr(len(host))
	other := m.ranges.First(begin, end)
	switch {
	case other == nil:
	case other.Begin <= begin && end <= other.End:
		return other.Value, nil
	case other.Begin <= begin || lock:
		return nil, overlapError(host, other.Begin, other.End)
	default:
		return nil, nil
	}
	if p, err := m.addExternal(host); p != nil || err != nil || !lock {
		return p, err
	}
	if m.locker == nil {
		return nil, fmt.Errorf("%w: %w", rtl.ErrLockFailed, errors.ErrUnsupported)
	}
	device, err := m.locker.Lock(host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", rtl.ErrLockFailed, err)
	}
	return m.insert(&pin{begin: begin, end: end, device: device, host: host}), nil
}

// addExternal makes a pin for the range around host, if the application has pinned that range.
func (m *pinMap) addExternal(host []byte) (*pin, error) {
	if m.finder == nil {
		return nil, nil
	}
	r, found, err := m.finder.FindPinned(host)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", rtl.ErrLockFailed, err)
	}
	if !found {
		return nil, nil
	}
	p := &pin{begin: r.Host, end: r.Host + r.Size, device: r.Device, origin: lockedByApplication}
	begin := raw.Address(host)
	end := begin + uintptr(len(host))
	if end > p.end {
		return nil, overlapError(host, p.begin, p.end)
	}
	if m.ranges.First(p.begin, p.end) != nil { // Another part of the range has a pin already, so the new pin covers only host.
		p.begin, p.end, p.device = begin, end, p.translate(begin)
	}
	return m.insert(p), nil
}

// mayPin reports whether a new table entry could lie in pinned memory. It takes no lock.
func (m *pinMap) mayPin() bool {
	return m.mode != envcfg.LockOff || m.finder != nil || m.count.Load() != 0
}

// addMapping counts a new table entry in the pinned range that holds host, after locking
// host if the lock mode says so. It reports whether there is such a range.
func (m *pinMap) addMapping(host []byte) (pinned bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, err := m.acquire(host, m.mode != envcfg.LockOff)
	if p != nil {
		p.mappings++
		return true, nil
	}
	if m.mode != envcfg.LockMandatory && errors.Is(err, rtl.ErrLockFailed) {
		err = nil
	}
	return false, err
}

// removeMapping undoes an addMapping that has reported true.
func (m *pinMap) removeMapping(host []byte) error {
	return m.release(raw.Address(host), func(p *pin) *int { return &p.mappings })
}

// Lock pins host until Unlock, and returns the device's address for it, as [rtl.Locker.Lock] does.
// Locking a part of a pinned range only raises that range's count of locks.
func (d *Device) Lock(host []byte) (rtl.Ptr, error) {
	if len(host) == 0 {
		return 0, fmt.Errorf("%w: the buffer is empty", rtl.ErrLockFailed)
	}
	m := &d.pins
	m.mu.Lock()
	defer m.mu.Unlock()
	p, err := m.acquire(host, true)
	if err != nil {
		return 0, err
	}
	p.locks++
	return p.translate(raw.Address(host)), nil
}

// Unlock undoes one Lock of the range that holds the address.
func (d *Device) Unlock(host uintptr) error {
	return d.pins.release(host, func(p *pin) *int { return &p.locks })
}

// release lowers one counter of the pin that holds the address host, and removes the pin if nothing
// uses it any more. The function uses picks the counter: mappings or locks.
func (m *pinMap) release(host uintptr, uses func(*pin) *int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	it := m.ranges.At(host)
	if it == nil || *uses(it.Value) == 0 {
		return fmt.Errorf("%w at %#x", rtl.ErrNotLocked, host)
	}
	*uses(it.Value)--
	return m.removeIfUnused(it.Value)
}

// Pinned lists the pinned allocation map, by address.
func (d *Device) Pinned() (list []rtl.Pinned) {
	d.pins.mu.RLock()
	defer d.pins.mu.RUnlock()
	for it := range d.pins.ranges.All() {
		p := it.Value
		list = append(list, rtl.Pinned{
			PinnedRegion: rtl.PinnedRegion{Host: p.begin, Size: p.end - p.begin, Device: p.device},
			Mappings:     p.mappings, Locks: p.locks, External: p.origin == lockedByApplication,
		})
	}
	return list
}

// buffer returns the HostBuffer with which the driver copies host. The buffer counts as pinned only
// if all of it lies in one pin.
func (m *pinMap) buffer(host []byte) rtl.HostBuffer {
	b := rtl.HostBuffer{Bytes: host}
	if m.count.Load() == 0 {
		return b
	}
	begin := raw.Address(host)
	m.mu.RLock()
	defer m.mu.RUnlock()
	if it := m.ranges.At(begin); it != nil && begin+uintptr(len(host)) <= it.End {
		b.Pinned = it.Value.translate(begin)
	}
	return b
}

// addAllocation makes a pin for host or shared memory, which the driver allocates pinned.
func (m *pinMap) addAllocation(host []byte, device rtl.Ptr) error {
	begin := raw.Address(host)
	end := begin + uintptr(len(host))
	m.mu.Lock()
	defer m.mu.Unlock()
	if other := m.ranges.First(begin, end); other != nil {
		return overlapError(host, other.Begin, other.End)
	}
	m.insert(&pin{begin: begin, end: end, device: device, origin: allocated})
	return nil
}

// removeAllocation undoes addAllocation, unless the memory is still mapped or locked.
func (m *pinMap) removeAllocation(host uintptr) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.ranges.At(host).Value
	if p.mappings > 0 || p.locks > 0 {
		return fmt.Errorf("the locked buffer at %#x is %w, by %d mappings and %d locks", host, rtl.ErrInUse, p.mappings, p.locks)
	}
	return m.remove(p)
}

func (m *pinMap) close() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for it := m.ranges.Next(0); it != nil; it = m.ranges.Next(0) {
		err = errors.Join(err, m.remove(it.Value))
	}
	return err
}
