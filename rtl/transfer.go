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

// An Engine is the part of a GPU's queue that [Transfers] builds on. Its copies are given
// pinned memory that lies within one lock, or pageable memory as [TransferPolicy.DirectBelow] allows.
// It may also be a [RectCopier].
//
// A copy that returns [errors.ErrUnsupported] has enqueued nothing, and is staged instead.
// When a wait fails with any error but its context's, no operation is running any more.
type Engine interface {
	Upload(dst Ptr, src HostBuffer) error
	Download(dst HostBuffer, src Ptr) error
	Wait(ctx context.Context) error
	Recorder
}

// A TransferPolicy says how one device copies host memory, and keeps the staging memory of
// its queues. Pinned memory is copied directly. Pageable memory is staged, except at
// the sizes that DirectBelow and LockFrom name. Set the fields before the first use.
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
	rects  RectCopier // the engine, or nil if it is not one

	ring    []*chunk // staging memory in use, oldest first
	written extent   // covers the caller's memory that the engine may still write
	failure error    // the first failure that has kept a download from being delivered
	mover   mover

	mu       sync.Mutex // guards the fields below, because markers are waited for on other goroutines
	held     []*piece   // the locks that pending copies use, oldest first
	released int        // how many pieces have left the front of held
}

// An extent is the smallest range of addresses that covers some others. The zero extent is empty.
type extent struct{ begin, end uintptr }

func extentOf(host []byte) extent {
	begin := raw.Address(host)
	return extent{begin, begin + uintptr(len(host))}
}

func (h extent) overlaps(o extent) bool { return h.begin < o.end && o.begin < h.end }

func (h *extent) add(o extent) {
	if h.end == 0 {
		*h = o
	} else if o.end != 0 {
		*h = extent{min(h.begin, o.begin), max(h.end, o.end)}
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

func (t *Transfers) initialized() bool { return t != nil && t.policy != nil }

// check refuses the arguments that the contract of [Queue] rules out.
func (t *Transfers) check(device Ptr, host HostBuffer) error {
	switch {
	case !t.initialized():
		return errNoTransfers
	case device == 0:
		return errors.New("the device's address is 0")
	case len(host.Bytes) == 0:
		return errEmptyBuffer
	}
	return nil
}

// A copyRequest is a copy in either direction. Its rect is zero if the bytes are contiguous.
type copyRequest struct {
	direction direction
	host      HostBuffer
	device    Ptr
	rect      Rect
}

// Upload implements [Queue].
func (t *Transfers) Upload(dst Ptr, src HostBuffer) error {
	return t.copy(copyRequest{direction: toDevice, host: src, device: dst})
}

// Download implements [Queue].
func (t *Transfers) Download(dst HostBuffer, src Ptr) error {
	return t.copy(copyRequest{direction: toHost, host: dst, device: src})
}

func (t *Transfers) copy(req copyRequest) error {
	if err := t.check(req.device, req.host); err != nil {
		return err
	}
	if err := t.deliverBefore(req.host.Bytes); err != nil {
		return err
	}
	if req.host.Pinned != 0 && !t.policy.Locks.overlaps(req.host.Bytes) {
		if err := t.direct(req); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	for rest := req.host.Bytes; len(rest) > 0; {
		req.host = HostBuffer{Bytes: rest}
		n, err := t.copyFirstPart(req)
		if err != nil {
			return err
		}
		rest = rest[n:]
		req.device += Ptr(n)
	}
	return nil
}

// copyFirstPart copies the bytes that lie in the same piece of the lock table as the first byte,
// and returns their number.
func (t *Transfers) copyFirstPart(req copyRequest) (int, error) {
	p, part, err := t.take(req.host.Bytes)
	if err != nil {
		return 0, err
	}
	req.host.Bytes = part
	switch {
	case p.pinned():
		req.host.Pinned = p.translate(part)
		err = t.direct(req)
		t.hold(p)
	case p.state == pageable && t.goesDirect(len(part)):
		err = t.direct(req)
		_ = t.policy.Locks.release(p) // Only an unlock can fail.
	default:
		err = errors.ErrUnsupported
		_ = t.policy.Locks.release(p)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = t.stage(req)
	}
	return len(part), err
}

// goesDirect reports whether the engine is given size bytes of pageable memory itself. An engine
// that takes pageable memory at all also gets a larger copy, if no staging memory can be allocated.
func (t *Transfers) goesDirect(size int) bool {
	below := t.policy.DirectBelow
	return uintptr(size) < below || below > 0 && t.startRing() != nil
}

// take is [LockTable.take] for a copy of host. It locks the memory if the policy says so and the driver agrees.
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
func (t *Transfers) direct(req copyRequest) error {
	if req.direction == toHost {
		t.written.add(extentOf(req.host.Bytes))
	}
	return t.enqueue(req)
}

func (t *Transfers) enqueue(req copyRequest) error {
	switch {
	case req.rect.Rows == 0 && req.direction == toDevice:
		return t.engine.Upload(req.device, req.host)
	case req.rect.Rows == 0:
		return t.engine.Download(req.host, req.device)
	case req.direction == toDevice:
		return t.rects.UploadRect(req.device, req.host, req.rect)
	default:
		return t.rects.DownloadRect(req.host, req.device, req.rect)
	}
}

// hold keeps a piece in use until the copy that was just enqueued has been waited for.
func (t *Transfers) hold(p *piece) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = append(t.held, p)
}

// countHeld returns how many pieces have ever been held, and whether any is held now.
func (t *Transfers) countHeld() (total int, some bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.released + len(t.held), len(t.held) > 0
}

// releaseHeld releases those of the first n pieces ever held that are still held. It keeps the
// mutex meanwhile, so that no wait returns while another wait is still unlocking the same memory.
func (t *Transfers) releaseHeld(n int) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n = min(n-t.released, len(t.held))
	if n <= 0 {
		return nil
	}
	for _, p := range t.held[:n] {
		err = errors.Join(err, t.policy.Locks.release(p))
	}
	t.held = slices.Delete(t.held, 0, n)
	t.released += n
	return err
}

// Wait implements [Queue].
func (t *Transfers) Wait(ctx context.Context) error {
	if !t.initialized() {
		return errNoTransfers
	}
	if ctx == nil {
		return errors.New("the context is nil")
	}
	// A full chunk is delivered while the later ones are still on their way.
	for _, c := range t.ring {
		if c.marker != nil && len(c.deliveries) > 0 {
			if err := t.complete(ctx, c); interrupted(ctx, err) {
				return err
			}
		}
	}
	err := t.engine.Wait(ctx)
	if interrupted(ctx, err) {
		return err
	}
	return t.finish(cmp.Or(err, t.failure))
}

// finish ends all copies, after the engine has ended all its operations with the result err.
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
	t.written = extent{}
	t.failure = nil
	return cmp.Or(err, t.releaseHeld(math.MaxInt))
}

// Close releases the locks and staging memory of copies that were not waited for, without
// delivering any download. The engine must have ended all its operations.
func (t *Transfers) Close() error {
	if !t.initialized() {
		return errNoTransfers
	}
	t.failure = nil
	for _, c := range t.ring {
		c.reset()
	}
	return t.finish(nil)
}

// Record implements [Recorder]. Only the host can finish a staged download, so
// Record first waits for the staged downloads.
func (t *Transfers) Record() (Marker, error) {
	if !t.initialized() {
		return nil, errNoTransfers
	}
	if err := t.deliverAll(); err != nil {
		return nil, err
	}
	m, err := t.engine.Record()
	if total, some := t.countHeld(); err == nil && (some || t.written.end != 0) {
		m = &transferMarker{m, t, total, t.written}
	}
	return m, err
}

// After implements [Recorder].
func (t *Transfers) After(m Marker) error {
	if !t.initialized() {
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

// A transferMarker is a marker that follows direct copies of the caller's memory. The caller may free
// that memory once the marker is reached. So a wait for the marker releases the locks of those
// copies, even though the queue may still be busy.
type transferMarker struct {
	Marker
	transfers *Transfers
	held      int // how many pieces had ever been held when it was recorded
	written   extent
}

func (m *transferMarker) Wait(ctx context.Context) error {
	err := m.Marker.Wait(ctx)
	if interrupted(ctx, err) {
		return err
	}
	return cmp.Or(err, m.transfers.releaseHeld(m.held))
}

// interrupted reports whether a wait returned err because ctx ended.
func interrupted(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
}
