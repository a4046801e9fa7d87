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
// Lock pins for all of the vendor's devices. It is never given bytes that the table
// has locked already. If it refuses because someone else has pinned some of the bytes
// or their pages, its error wraps [ErrLockOverlap]. If the vendor pins no memory of that
// sort, such as a constant's, it wraps [errors.ErrUnsupported]: the table's lock then
// succeeds without an address, and copies are staged. Unlock must work even after the
// device that locked has closed. If it fails, the table keeps the bytes alive for good and
// stages their copies, and reports the failure unless it wraps [errors.ErrUnsupported].
// FindPinned reports host memory whoever pinned it.
type HostLocker interface {
	Locker
	PinFinder
}

// A LockTable owns the locks of one vendor's library, which are process-wide, on behalf
// of all devices of all runtimes. A plugin keeps one in a package variable, and
// forwards the methods of [Locker] and [PinFinder] to it. The zero table is ready.
//
// Requests may be equal, nested or partly overlapping, which no vendor's library copes
// with. So the table keeps disjoint pieces and locks only the gaps between them. After
// x[0:100] and x[50:150] it has x[0:100], used twice, and x[100:150]. A piece is unlocked
// when the last lock or copy that uses any of it has gone.
type LockTable struct {
	count atomic.Int64 // of pieces, so that an empty table costs no lock

	mu      sync.Mutex // guards the rest, and the pieces; never held while the driver is called
	changed sync.Cond  // a piece has settled or gone
	pieces  interval.Map[*piece]
	spare   []*piece
}

// A piece is a range of host memory in one state, which lasts as long as it has uses.
type piece struct {
	host   []byte // it keeps a Go object alive
	state  pieceState
	uses   int
	region PinnedRegion // what the driver has pinned, if locked or foreign
	locker HostLocker   // that locked it
}

type pieceState uint8

const (
	changing pieceState = iota // the driver is being called; everyone else waits
	locked                     // by the table
	foreign                    // pinned by the application, or allocated by the driver
	refused                    // part of a page that is resident for someone else's sake, or a constant
	pageable                   // must stay so until a call that was given it returns
	stranded                   // by an unlock that failed; it keeps one use for ever
)

var pageSize = uintptr(os.Getpagesize())

func (p *piece) pinned() bool { return p.state == locked || p.state == foreign }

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
		if it == nil || it.Value.state == changing || it.Value.state == pageable || it.Value.state == stranded && it.Value.uses == 1 {
			t.mu.Unlock()
			return fmt.Errorf("%w at %#x", ErrNotLocked, at)
		}
		pieces, at = append(pieces, it.Value), it.End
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
	found = p.state == foreign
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

// touches reports whether any piece overlaps host.
func (t *LockTable) touches(host []byte) bool {
	if t.count.Load() == 0 {
		return false
	}
	begin := raw.Address(host)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pieces.First(begin, begin+uintptr(len(host))) != nil
}

// take adds a use to the piece that holds host[0], and returns it with the part of host
// that it covers. Where there is none it makes one, which is pageable unless lock is set.
func (t *LockTable) take(locker HostLocker, host []byte, lock bool) (*piece, []byte, error) {
	p, part, fresh := t.reserve(host, lock)
	if !fresh {
		return p, part, nil
	}
	settled, err := t.examine(locker, part, lock)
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

// reserve is the first half of take. A fresh piece fills the gap at host[0], and is changing.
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

// examine asks the driver what the start of a gap is, or locks as much of it as it can.
func (t *LockTable) examine(locker HostLocker, gap []byte, lock bool) (piece, error) {
	begin := raw.Address(gap)
	r, found, err := locker.FindPinned(gap)
	switch {
	case err != nil:
		return piece{}, err
	case found && begin-r.Host < r.Size && !t.roundedFromOurs(r):
		return piece{host: gap[:min(uintptr(len(gap)), r.Host+r.Size-begin)], state: foreign, region: r}, nil
	case !lock:
		return piece{host: gap, state: pageable}, nil
	}
	// No driver can list the application's locks within a range, so halve it until none is in the way.
	for {
		size := uintptr(len(gap))
		device, err := locker.Lock(gap)
		if errors.Is(err, errors.ErrUnsupported) {
			return piece{host: gap, state: refused}, nil
		} else if !errors.Is(err, ErrLockOverlap) {
			return piece{host: gap, state: locked, region: PinnedRegion{begin, size, device}, locker: locker}, err
		}
		inFirstPage := pageSize - begin%pageSize
		if size <= inFirstPage {
			return piece{host: gap, state: refused}, nil
		}
		gap = gap[:inFirstPage+(size-inFirstPage)/2&^(pageSize-1)]
	}
}

// roundedFromOurs reports whether r is a lock of the table's that the driver has widened to pages.
func (t *LockTable) roundedFromOurs(r PinnedRegion) bool {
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
	// The driver may hold on to the physical pages. If the addresses were given others, a copy
	// that took them for pinned would miss its data.
	p.state, p.uses = stranded, 1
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
	*p = (piece{})
	if len(t.spare) < maxSpare {
		t.spare = append(t.spare, p)
	}
	t.changed.Broadcast()
}
