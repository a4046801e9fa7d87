package rtl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/base/workers"
)

// Pageable memory goes through a ring of pinned chunks: the host fills or empties one while
// the device works on the others. All of the host's share is done by the queue's own
// goroutine, so the device never waits for the host, and no callback is needed.
const (
	chunkSize = 2 << 20
	ringSize  = 4
	// One core copies more slowly than the bus, so a chunk is shared out in parts of this size.
	movePart = 512 << 10
)

// A chunk is pinned memory that copies use from front to back.
type chunk struct {
	memory     []byte
	used       int
	marker     Marker // after its last copy; nil while more may follow
	deliveries []rows // of its downloads
	awaiting   hull   // of the host memory of those, which spares a run of rows the search
}

// rows is a copy on the host, between the caller's memory and a chunk, where the rows touch.
type rows struct {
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
func (t *Transfers) stage(j job) error {
	for rest := j.host.Bytes; len(rest) > 0; {
		n := min(len(rest), chunkSize)
		if err := t.stageRows(j, rows{host: rest[:n]}, n); err != nil {
			return err
		}
		rest, j.device = rest[n:], j.device+Ptr(n)
	}
	return nil
}

// stageRows copies r, which takes size bytes of one chunk, as j.
func (t *Transfers) stageRows(j job, r rows, size int) error {
	if j.direction == toDevice && t.written.overlaps(hullOf(r.host)) {
		if err := t.catchUp(); err != nil {
			return err
		}
	}
	c, err := t.chunkWithRoom(size)
	if err != nil {
		return err
	}
	const cacheLine = 64 // The host and the device should not work on the same one.
	r.staged = c.memory[c.used:][:size]
	c.used += (size + cacheLine - 1) &^ (cacheLine - 1)
	if j.direction == toDevice {
		t.mover.move(r, toDevice)
	}
	j.host = HostBuffer{Bytes: r.staged, Pinned: Ptr(raw.Address(r.staged))}
	if err := t.enqueue(j); err != nil {
		return err
	}
	if j.direction == toHost {
		c.deliveries = append(c.deliveries, r)
		c.awaiting.add(hullOf(r.host))
	}
	return nil
}

// startRing makes sure that the ring has a chunk. With one, any copy can be staged.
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

// chunkWithRoom returns the newest chunk, after moving on to another if it must.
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
	} else if !gaveUp(ctx, err) {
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

// deliverBefore keeps a copy of host in order with the staged downloads to it.
func (t *Transfers) deliverBefore(host []byte) error {
	for _, c := range t.ring {
		if !c.awaiting.overlaps(hullOf(host)) {
			continue
		}
		for _, r := range c.deliveries {
			if hullOf(r.host).overlaps(hullOf(host)) {
				return t.deliverAll()
			}
		}
	}
	return nil
}

// catchUp waits for all that the engine has been given, so that the host may read what it wrote.
func (t *Transfers) catchUp() error {
	m, err := t.engine.Record()
	if err != nil {
		return err
	}
	defer m.Release()
	if err := m.Wait(context.Background()); err != nil {
		return err
	}
	t.written = hull{}
	return nil
}

// A mover is the task of moving rows into or out of a chunk.
type mover struct {
	rows
	direction direction
}

func (m *mover) move(r rows, d direction) {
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
