package rtl

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// An Engine is the part of a GPU's queue that [Transfers] builds on. Its copies are
// given pinned memory that lies in one lock, or what [TransferPolicy.DirectBelow] lets through.
// It may also be a [RectCopier].
//
// A copy that returns [errors.ErrUnsupported] has enqueued nothing, and is staged
// instead. A wait that fails, unless by its context, has left no operation running.
type Engine interface {
	Upload(dst Ptr, src HostBuffer) error
	Download(dst HostBuffer, src Ptr) error
	Wait(ctx context.Context) error
	Recorder
}

// A TransferPolicy says how one device copies host memory, and keeps the staging memory of
// its queues. Pinned memory is copied as it is. Pageable memory is staged, but for
// the sizes named here. Set the fields before the first use.
type TransferPolicy struct {
	Locks  *LockTable
	Locker HostLocker
	// Memory allocates the staging memory, as [HostMemory].
	Memory Driver

	// DirectBelow is the size below which the engine is given pageable memory itself.
	DirectBelow uintptr
	// LockFrom, unless it is 0, is the size from which pageable memory is locked for the copy.
	LockFrom uintptr

	mu   sync.Mutex // guards idle
	idle []*chunk
}

// Transfers copies between any host memory and a device, for one queue. That queue
// forwards the methods of the same names to it. As for any [Queue], the caller keeps the
// host memory of a copy reachable until the copy has been waited for.
//
// A copy is split where locks begin and end, and each part is copied directly or staged.
// A lock that a copy uses stays in place until the copy has been waited for, whoever took it.
type Transfers struct {
	policy *TransferPolicy
	engine Engine
	rects  RectCopier // or nil

	ring    []*chunk // staging memory in use, oldest first
	written hull     // of the host memory that the engine may still write
	failure error    // that has cost a download its delivery
	mover   mover

	mu       sync.Mutex // guards the rest, as markers are waited for on other goroutines
	held     []*piece
	released int // how many pieces have left the front of held
}

// A hull is the least range that holds some others. The zero hull is empty.
type hull struct{ begin, end uintptr }

func hullOf(host []byte) hull {
	begin := raw.Address(host)
	return hull{begin, begin + uintptr(len(host))}
}

func (h hull) overlaps(o hull) bool { return h.begin < o.end && o.begin < h.end }

func (h *hull) add(o hull) {
	if h.end == 0 {
		*h = o
	} else if o.end != 0 {
		*h = hull{min(h.begin, o.begin), max(h.end, o.end)}
	}
}

// NewTransfers returns the transfers of one queue. It panics if p is incomplete.
func (p *TransferPolicy) NewTransfers(engine Engine) *Transfers {
	if p == nil || p.Locks == nil || p.Locker == nil || p.Memory == nil || engine == nil {
		panic("rtl: NewTransfers needs Locks, a Locker, Memory and an engine")
	}
	rects, _ := engine.(RectCopier)
	return &Transfers{policy: p, engine: engine, rects: rects}
}

type direction uint8

const (
	toDevice direction = iota
	toHost
)

var errNoTransfers = errors.New("the Transfers are nil, or did not come from NewTransfers")

func (t *Transfers) exists() bool { return t != nil && t.policy != nil }

// check refuses a copy that no queue is given.
func (t *Transfers) check(device Ptr, host HostBuffer) error {
	switch {
	case !t.exists():
		return errNoTransfers
	case device == 0:
		return errors.New("the device's address is 0")
	case len(host.Bytes) == 0:
		return errEmptyBuffer
	}
	return nil
}

// A job is a copy in either direction. Its rect is zero if the bytes are contiguous.
type job struct {
	direction direction
	host      HostBuffer
	device    Ptr
	rect      Rect
}

// Upload implements [Queue].
func (t *Transfers) Upload(dst Ptr, src HostBuffer) error {
	return t.copy(job{direction: toDevice, host: src, device: dst})
}

// Download implements [Queue].
func (t *Transfers) Download(dst HostBuffer, src Ptr) error {
	return t.copy(job{direction: toHost, host: dst, device: src})
}

func (t *Transfers) copy(j job) error {
	if err := t.check(j.device, j.host); err != nil {
		return err
	}
	if err := t.deliverBefore(j.host.Bytes); err != nil {
		return err
	}
	if j.host.Pinned != 0 && !t.policy.Locks.touches(j.host.Bytes) {
		if err := t.direct(j); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	for rest := j.host.Bytes; len(rest) > 0; {
		j.host = HostBuffer{Bytes: rest}
		n, err := t.copyFirstPart(j)
		if err != nil {
			return err
		}
		rest, j.device = rest[n:], j.device+Ptr(n)
	}
	return nil
}

// copyFirstPart copies as much as lies in one piece, and returns how much that is.
func (t *Transfers) copyFirstPart(j job) (int, error) {
	p, part, err := t.take(j.host.Bytes)
	if err != nil {
		return 0, err
	}
	j.host.Bytes = part
	switch {
	case p.pinned():
		j.host.Pinned = p.translate(part)
		err = t.direct(j)
		t.hold(p)
	case p.state == pageable && (uintptr(len(part)) < t.policy.DirectBelow || t.policy.DirectBelow > 0 && t.startRing() != nil):
		err = t.direct(j)
		_ = t.policy.Locks.release(p) // Only an unlock can fail.
	default:
		err = errors.ErrUnsupported
		_ = t.policy.Locks.release(p)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = t.stage(j)
	}
	return len(part), err
}

// take takes the piece at host[0], which is locked first if the policy says so.
func (t *Transfers) take(host []byte) (*piece, []byte, error) {
	policy := t.policy
	if policy.LockFrom != 0 && uintptr(len(host)) >= policy.LockFrom {
		if p, part, err := policy.Locks.take(policy.Locker, host, true); err == nil {
			return p, part, nil
		}
	}
	return policy.Locks.take(policy.Locker, host, false)
}

// direct gives the engine the caller's own memory.
func (t *Transfers) direct(j job) error {
	if j.direction == toHost {
		t.written.add(hullOf(j.host.Bytes))
	}
	return t.enqueue(j)
}

func (t *Transfers) enqueue(j job) error {
	switch {
	case j.rect.Rows == 0 && j.direction == toDevice:
		return t.engine.Upload(j.device, j.host)
	case j.rect.Rows == 0:
		return t.engine.Download(j.host, j.device)
	case j.direction == toDevice:
		return t.rects.UploadRect(j.device, j.host, j.rect)
	default:
		return t.rects.DownloadRect(j.host, j.device, j.rect)
	}
}

func (t *Transfers) hold(p *piece) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = append(t.held, p)
}

// holds returns how many pieces have ever been held, and whether any still is.
func (t *Transfers) holds() (total int, some bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.released + len(t.held), len(t.held) > 0
}

// letGo releases what is left of the first n pieces that were ever held. It keeps the
// mutex meanwhile, so that no wait returns while another is still unlocking its memory.
func (t *Transfers) letGo(n int) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n = min(n-t.released, len(t.held))
	if n <= 0 {
		return nil
	}
	for _, p := range t.held[:n] {
		err = errors.Join(err, t.policy.Locks.release(p))
	}
	t.held, t.released = slices.Delete(t.held, 0, n), t.released+n
	return err
}

// Wait implements [Queue].
func (t *Transfers) Wait(ctx context.Context) error {
	if !t.exists() {
		return errNoTransfers
	}
	if ctx == nil {
		return errors.New("the context is nil")
	}
	// A full chunk is delivered while the later ones are still on their way.
	for _, c := range t.ring {
		if c.marker != nil && len(c.deliveries) > 0 {
			if err := t.complete(ctx, c); gaveUp(ctx, err) {
				return err
			}
		}
	}
	err := t.engine.Wait(ctx)
	if gaveUp(ctx, err) {
		return err
	}
	return t.finish(cmp.Or(err, t.failure))
}

// finish ends all copies, once the engine has drained with err.
func (t *Transfers) finish(err error) error {
	if len(t.ring) > 0 {
		for _, c := range t.ring {
			if err == nil {
				t.deliver(c)
			}
			c.reset()
		}
		t.policy.putChunks(t.ring)
		t.ring = slices.Delete(t.ring, 0, len(t.ring))
	}
	t.written, t.failure = hull{}, nil
	return cmp.Or(err, t.letGo(math.MaxInt))
}

// Close releases what a queue holds that was not waited for. The engine has drained.
func (t *Transfers) Close() error {
	if !t.exists() {
		return errNoTransfers
	}
	t.failure = nil
	for _, c := range t.ring {
		c.reset()
	}
	return t.finish(nil)
}

// Record implements [Recorder]. Only the host can finish a staged download, so
// Record waits for those.
func (t *Transfers) Record() (Marker, error) {
	if !t.exists() {
		return nil, errNoTransfers
	}
	if err := t.deliverAll(); err != nil {
		return nil, err
	}
	m, err := t.engine.Record()
	if total, some := t.holds(); err == nil && (some || t.written.end != 0) {
		m = &transferMarker{m, t, total, t.written}
	}
	return m, err
}

// After implements [Recorder].
func (t *Transfers) After(m Marker) error {
	if !t.exists() {
		return errNoTransfers
	}
	if m == nil {
		return errors.New("the marker is nil")
	}
	if tm, ok := m.(*transferMarker); ok {
		t.written.add(tm.written)
		m = tm.Marker
	}
	return t.engine.After(m)
}

// A transferMarker follows copies of the caller's own memory. The caller may free that once
// the marker is reached, so the locks must go then, though the queue is still busy.
type transferMarker struct {
	Marker
	transfers *Transfers
	holds     int
	written   hull
}

func (m *transferMarker) Wait(ctx context.Context) error {
	err := m.Marker.Wait(ctx)
	if gaveUp(ctx, err) {
		return err
	}
	return cmp.Or(err, m.transfers.letGo(m.holds))
}

// gaveUp reports whether a wait returned err because ctx ended.
func gaveUp(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
}
