package rtl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/base/workers"
)

// Pageable memory is staged through a ring of pinned chunks: the host fills or empties one chunk while
// the device works on the others. The goroutine that uses the queue does all of the host's copying,
// so the device never waits for the host, and the driver never has to call back into Go.
//
// A staged download has two steps. The device writes it to a chunk, and later the host
// delivers it, which means that it copies the bytes from the chunk to the caller's memory.
const (
	chunkSize = 2 << 20
	ringSize  = 4
	// One core copies memory more slowly than the bus transfers it, so several cores fill or empty
	// a chunk. Each takes a part of movePart bytes at a time.
	movePart = 512 << 10
)

// A chunk is one pinned staging buffer. Successive copies take successive ranges of it, until it is
// sealed, which closes it to further copies.
type chunk struct {
	memory       []byte
	used         int
	marker       Marker       // completes after the chunk's last copy; nil until the chunk is sealed
	deliveries   []stagedRows // its downloads that have yet to be delivered
	destinations extent       // covers the host memory of deliveries, so that most copies need not search them
}

// stagedRows is a copy on the host, between the caller's memory and a chunk. In the caller's
// memory the rows start pitch bytes apart, and in the chunk they follow each other without a gap.
type stagedRows struct {
	host, staged    []byte
	rowBytes, pitch int // both 0 for contiguous bytes
}

func (c *chunk) reset() {
	if c.marker != nil {
		c.marker.Release()
	}
	clear(c.deliveries)
	*c = chunk{memory: c.memory, deliveries: c.deliveries[:0]}
}

func (p *TransferPolicy) takeChunk() (*chunk, error) {
	p.mu.Lock()
	var c *chunk
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if c != nil {
		return c, nil
	}
	memory, err := p.Memory.Alloc(HostMemory, chunkSize)
	if err != nil {
		return nil, fmt.Errorf("cannot allocate staging memory: %w", err)
	}
	return &chunk{memory: raw.Bytes(memory, chunkSize)}, nil
}

func (p *TransferPolicy) putChunks(chunks []*chunk) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, chunks...)
}

// Close frees the staging memory, after all of the device's queues have closed.
func (p *TransferPolicy) Close() (err error) {
	if p == nil {
		return nil
	}
	for _, c := range p.idle {
		err = errors.Join(err, p.Memory.Free(HostMemory, Ptr(raw.Address(c.memory)), chunkSize))
	}
	p.idle = nil
	return err
}

// stage copies contiguous bytes through the ring.
func (t *Transfers) stage(req copyRequest) error {
	for rest := req.host.Bytes; len(rest) > 0; {
		n := min(len(rest), chunkSize)
		if err := t.stageRows(req, stagedRows{host: rest[:n]}, n); err != nil {
			return err
		}
		rest = rest[n:]
		req.device += Ptr(n)
	}
	return nil
}

// stageRows stages one copy that fits into a chunk. r describes the caller's memory, which takes
// size bytes in the chunk. The engine gets req with those bytes as its host buffer.
func (t *Transfers) stageRows(req copyRequest, r stagedRows, size int) error {
	// The host is about to read the source of the upload, so an earlier download into it must end
	// first.
	if req.direction == toDevice && t.written.overlaps(extentOf(r.host)) {
		if err := t.waitForEngine(); err != nil {
			return err
		}
	}
	c, err := t.chunkWithRoom(size)
	if err != nil {
		return err
	}
	const cacheLine = 64 // The host and the device should not work on the same cache line.
	r.staged = c.memory[c.used:][:size]
	c.used += (size + cacheLine - 1) &^ (cacheLine - 1)
	if req.direction == toDevice {
		t.mover.move(r, toDevice)
	}
	req.host = HostBuffer{Bytes: r.staged, Pinned: Ptr(raw.Address(r.staged))}
	if err := t.enqueue(req); err != nil {
		return err
	}
	if req.direction == toHost {
		c.deliveries = append(c.deliveries, r)
		c.destinations.add(extentOf(r.host))
	}
	return nil
}

// startRing makes sure that the ring has a chunk. One chunk is enough to stage any copy.
func (t *Transfers) startRing() error {
	if len(t.ring) > 0 {
		return nil
	}
	c, err := t.policy.takeChunk()
	if err == nil {
		t.ring = append(t.ring, c)
	}
	return err
}

// chunkWithRoom returns a chunk that has size bytes free. If the newest chunk is full or sealed, it
// adds a chunk to the ring, or else waits for the oldest and reuses it.
func (t *Transfers) chunkWithRoom(size int) (*chunk, error) {
	if err := t.startRing(); err != nil {
		return nil, err
	}
	c := t.ring[len(t.ring)-1]
	if c.marker == nil && c.used+size <= chunkSize {
		return c, nil
	}
	if err := t.seal(c); err != nil {
		return nil, err
	}
	if len(t.ring) < ringSize {
		if c, err := t.policy.takeChunk(); err == nil { // Otherwise a shorter ring will do.
			t.ring = append(t.ring, c)
			return c, nil
		}
	}
	c = t.ring[0]
	if err := t.complete(context.Background(), c); err != nil {
		return nil, err
	}
	c.reset()
	t.ring = append(slices.Delete(t.ring, 0, 1), c)
	return c, nil
}

// seal closes a chunk to further copies, and records the marker that follows its last one.
func (t *Transfers) seal(c *chunk) error {
	if c.marker != nil {
		return nil
	}
	m, err := t.engine.Record()
	if err == nil {
		c.marker = m
	}
	return err
}

// complete waits for the copies of a sealed chunk, and delivers its downloads.
func (t *Transfers) complete(ctx context.Context, c *chunk) error {
	if t.failure != nil {
		return t.failure
	}
	err := c.marker.Wait(ctx)
	if err == nil {
		t.deliver(c)
	} else if !interrupted(ctx, err) {
		t.failure = err
	}
	return err
}

func (t *Transfers) deliver(c *chunk) {
	for _, r := range c.deliveries {
		t.mover.move(r, toHost)
	}
	c.deliveries = slices.Delete(c.deliveries, 0, len(c.deliveries))
}

// deliverAll waits for all staged downloads, and delivers them.
func (t *Transfers) deliverAll() error {
	for _, c := range t.ring {
		if len(c.deliveries) == 0 {
			continue
		}
		if err := t.seal(c); err != nil {
			return err
		}
		if err := t.complete(context.Background(), c); err != nil {
			return err
		}
	}
	return nil
}

// deliverBefore is called before a new copy to or from host. If an undelivered download writes any
// part of host, it delivers all staged downloads, so that the new copy cannot overtake that
// download.
func (t *Transfers) deliverBefore(host []byte) error {
	for _, c := range t.ring {
		if !c.destinations.overlaps(extentOf(host)) {
			continue
		}
		for _, r := range c.deliveries {
			if extentOf(r.host).overlaps(extentOf(host)) {
				return t.deliverAll()
			}
		}
	}
	return nil
}

// waitForEngine waits for all operations that the engine has been given, so that the host may read
// the memory that they wrote.
func (t *Transfers) waitForEngine() error {
	m, err := t.engine.Record()
	if err != nil {
		return err
	}
	defer m.Release()
	if err := m.Wait(context.Background()); err != nil {
		return err
	}
	t.written = extent{}
	return nil
}

// A mover copies rows into or out of a chunk, as a task for the worker pool.
type mover struct {
	stagedRows
	direction direction
}

func (m *mover) move(r stagedRows, d direction) {
	*m = mover{r, d}
	if parts := (len(r.staged) + movePart - 1) / movePart; parts > 1 {
		workers.Each(parts, m)
	} else {
		m.Do(0)
	}
	*m = mover{}
}

// Do moves the rows that start in one part of the staged bytes.
func (m *mover) Do(part int) {
	begin, end := part*movePart, min((part+1)*movePart, len(m.staged))
	if m.rowBytes == 0 {
		m.moveBytes(m.host[begin:end], m.staged[begin:end])
		return
	}
	for row := (begin + m.rowBytes - 1) / m.rowBytes; row*m.rowBytes < end; row++ {
		m.moveBytes(m.host[row*m.pitch:][:m.rowBytes], m.staged[row*m.rowBytes:][:m.rowBytes])
	}
}

func (m *mover) moveBytes(host, staged []byte) {
	if m.direction == toDevice {
		copy(staged, host)
	} else {
		copy(host, staged)
	}
}
