package rtl

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// A HostLocker is a vendor's bare calls for pinned memory, for a [LockTable].
//
// Lock pins memory for all of the vendor's devices. It is never given bytes that the table
// has locked already. If it refuses because someone else has pinned some of the bytes
// or their pages, its error wraps [ErrLockOverlap]. If the vendor cannot pin that kind of
// memory at all, such as read-only pages, the error wraps [errors.ErrUnsupported]. The table's
// own Lock then succeeds without an address, and copies of the memory are staged.
//
// Unlock must work even after the device that took the lock has closed. If it fails, the table
// keeps the bytes alive for the rest of the process, and stages their copies. The table reports
// the failure unless it wraps [errors.ErrUnsupported].
//
// FindPinned reports pinned host memory whoever has pinned it, the table included.
type HostLocker interface {
	Locker
	PinFinder
}

// A LockTable owns the locks of one vendor's library, which are process-wide, on behalf
// of all devices of all runtimes. A plugin keeps one in a package variable, and
// forwards the methods of [Locker] and [PinFinder] to it. The zero table is ready.
//
// Requests may be equal, nested or partly overlapping, which no vendor's library copes
// with. So the table keeps disjoint pieces and locks only the gaps between them. After locks of
// x[0:100] and x[50:150] it has the pieces x[0:100], used twice, and x[100:150]. A piece is
// unlocked when the last lock or copy that uses any part of it has ended.
type LockTable struct {
	count atomic.Int64 // the number of pieces, so that a look at an empty table takes no mutex

	mu      sync.Mutex // guards the fields below, and the pieces; never held while the driver is called
	changed sync.Cond  // signalled when a piece leaves the state changing, or is removed
	pieces  interval.Map[*piece]
	spare   []*piece // removed pieces, for reuse
}

// A piece is a range of host memory that is all in one state. It stays in the table as long as it has uses.
type piece struct {
	host   []byte // a slice, so that it keeps Go memory alive
	state  pieceState
	uses   int          // the locks and pending copies that need it
	region PinnedRegion // the range that the driver has pinned, in the states locked and external
	locker HostLocker   // the locker that must unlock it, in the state locked
}

type pieceState uint8

const (
	changing   pieceState = iota // The driver is being called about it, and other goroutines wait.
	locked                       // The table has locked it.
	external                     // The application has pinned it, or the driver has allocated it.
	unlockable                   // The driver refuses it: it shares a page with someone else's lock, or is read-only.
	pageable                     // It must not be locked until the driver call that was given it has returned.
	leaked                       // Its unlock has failed. It keeps one use for ever.
)

var pageSize = uintptr(os.Getpagesize())

// isUsedByLock reports whether a call of [LockTable.Lock] can be among the piece's uses.
func (p *piece) isUsedByLock() bool {
	return p.state != changing && p.state != pageable && (p.state != leaked || p.uses > 1)
}

func (p *piece) pinned() bool { return p.state == locked || p.state == external }

// translate returns the device's address for a part of a pinned piece.
func (p *piece) translate(host []byte) Ptr {
	return p.region.Device + Ptr(raw.Address(host)-p.region.Host)
}

// Lock implements [Locker]. It returns 0 if the addresses of host's pieces do not
// follow each other on the device.
func (t *LockTable) Lock(locker HostLocker, host []byte) (Ptr, error) {
	if err := t.check(locker); err != nil {
		return 0, err
	}
	var first Ptr
	for done := 0; done < len(host); {
		p, part, err := t.take(locker, host[done:], true)
		if err != nil {
			return 0, errors.Join(err, t.Unlock(host[:done]))
		}
		switch {
		case !p.pinned():
			first = 0
		case done == 0:
			first = p.translate(part)
		case p.translate(part) != first+Ptr(done):
			first = 0
		}
		done += len(part)
	}
	return first, nil
}

// Unlock implements [Locker].
func (t *LockTable) Unlock(host []byte) (err error) {
	if t == nil {
		return errNoTable
	}
	begin := raw.Address(host)
	var few [4]*piece
	pieces := few[:0]
	t.mu.Lock()
	for at := begin; at < begin+uintptr(len(host)); {
		it := t.pieces.At(at)
		if it == nil || !it.Value.isUsedByLock() {
			t.mu.Unlock()
			return fmt.Errorf("%w at %#x", ErrNotLocked, at)
		}
		pieces = append(pieces, it.Value)
		at = it.End
	}
	t.mu.Unlock()
	for _, p := range pieces {
		err = errors.Join(err, t.release(p))
	}
	return err
}

// FindPinned implements [PinFinder].
func (t *LockTable) FindPinned(locker HostLocker, host []byte) (region PinnedRegion, found bool, err error) {
	if err := t.check(locker); err != nil {
		return PinnedRegion{}, false, err
	}
	if len(host) == 0 {
		return PinnedRegion{}, false, errEmptyBuffer
	}
	p, _, err := t.take(locker, host[:1], false)
	if err != nil {
		return PinnedRegion{}, false, err
	}
	found = p.state == external
	if found {
		region = p.region
	}
	return region, found, t.release(p)
}

var (
	errEmptyBuffer = errors.New("the host's buffer is empty")
	errNoTable     = errors.New("the lock table is nil")
)

func (t *LockTable) check(locker HostLocker) error {
	switch {
	case t == nil:
		return errNoTable
	case locker == nil:
		return errors.New("the locker is nil")
	}
	return nil
}

// overlaps reports whether any piece overlaps host.
func (t *LockTable) overlaps(host []byte) bool {
	if t.count.Load() == 0 {
		return false
	}
	begin := raw.Address(host)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pieces.First(begin, begin+uintptr(len(host))) != nil
}

// take adds a use to the piece that holds host[0], and returns the piece with the part of host
// that it covers. Where there is no piece, take makes one. It locks the new piece only if lock
// is set, and otherwise the piece is external or pageable.
func (t *LockTable) take(locker HostLocker, host []byte, lock bool) (*piece, []byte, error) {
	p, part, fresh := t.reserve(host, lock)
	if !fresh {
		return p, part, nil
	}
	settled, err := t.classifyOrLock(locker, part, lock)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.remove(p)
		return nil, nil, err
	}
	if begin := raw.Address(part); len(settled.host) < len(part) {
		t.pieces.Delete(begin)
		t.pieces.Insert(begin, begin+uintptr(len(settled.host)), p)
	}
	*p = settled
	p.uses = 1
	t.changed.Broadcast()
	return p, p.host, nil
}

// reserve is the part of take that needs no driver. If no piece holds host[0], reserve fills the gap
// up to the next piece with a fresh one in the state changing, which the caller must settle.
func (t *LockTable) reserve(host []byte, lock bool) (p *piece, part []byte, fresh bool) {
	begin := raw.Address(host)
	end := begin + uintptr(len(host))
	t.mu.Lock()
	defer t.mu.Unlock()
	it := t.pieces.First(begin, end)
	for it != nil && it.Begin <= begin {
		p = it.Value
		if p.state != changing && (p.state != pageable || !lock) {
			p.uses++
			return p, host[:min(end, it.End)-begin], false
		}
		if t.changed.L == nil {
			t.changed.L = &t.mu
		}
		t.changed.Wait()
		it = t.pieces.First(begin, end)
	}
	if it != nil {
		end = it.Begin
	}
	if last := len(t.spare) - 1; last >= 0 {
		p, t.spare = t.spare[last], t.spare[:last]
	} else {
		p = new(piece)
	}
	p.host = host[:end-begin]
	t.pieces.Insert(begin, end, p)
	t.count.Add(1)
	return p, p.host, true
}

// classifyOrLock returns the piece that starts a gap. It asks the driver whether that memory is
// pinned already. If it is not and lock is set, it locks as much of the gap as it can.
func (t *LockTable) classifyOrLock(locker HostLocker, gap []byte, lock bool) (piece, error) {
	begin := raw.Address(gap)
	r, found, err := locker.FindPinned(gap)
	switch {
	case err != nil:
		return piece{}, err
	case found && begin-r.Host < r.Size && !t.isOwnLockRounded(r):
		return piece{host: gap[:min(uintptr(len(gap)), r.Host+r.Size-begin)], state: external, region: r}, nil
	case !lock:
		return piece{host: gap, state: pageable}, nil
	}
	// No driver can list the application's locks within a range, so halve the range until no such lock is in the way.
	for {
		size := uintptr(len(gap))
		device, err := locker.Lock(gap)
		if errors.Is(err, errors.ErrUnsupported) {
			return piece{host: gap, state: unlockable}, nil
		} else if !errors.Is(err, ErrLockOverlap) {
			return piece{host: gap, state: locked, region: PinnedRegion{begin, size, device}, locker: locker}, err
		}
		inFirstPage := pageSize - begin%pageSize
		if size <= inFirstPage {
			return piece{host: gap, state: unlockable}, nil
		}
		gap = gap[:inFirstPage+(size-inFirstPage)/2&^(pageSize-1)]
	}
}

// isOwnLockRounded reports whether r is one of the table's own locks, which the driver reports in whole pages.
func (t *LockTable) isOwnLockRounded(r PinnedRegion) bool {
	if (r.Host|r.Size)%pageSize != 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for it := range t.pieces.Overlapping(r.Host, r.Host+pageSize) {
		if it.Value.state == locked && it.Begin >= r.Host && r.Host+r.Size-it.End < pageSize {
			return true
		}
	}
	return false
}

// release undoes one take.
func (t *LockTable) release(p *piece) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.uses--
	if p.uses > 0 {
		return nil
	}
	if p.state == locked {
		p.state = changing
		t.mu.Unlock()
		err = p.locker.Unlock(p.host)
		t.mu.Lock()
	}
	if err == nil {
		t.remove(p)
		return nil
	}
	// The driver may still hold the physical pages. If the collector freed the memory and the system gave
	// its addresses new pages, a copy that took them for pinned would reach the old ones.
	p.state, p.uses = leaked, 1
	t.changed.Broadcast()
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (t *LockTable) remove(p *piece) {
	const maxSpare = 64
	t.pieces.Delete(raw.Address(p.host))
	t.count.Add(-1)
	*p = piece{}
	if len(t.spare) < maxSpare {
		t.spare = append(t.spare, p)
	}
	t.changed.Broadcast()
}
