package pluginlayer

import (
	"context"
	"sync"

	"github.com/omptarget-go/omptarget/rtl"
)

// An Event stands for operations that a stream has enqueued and handed over by [Stream.Record].
// Other streams of the device can be ordered after it without the host waiting.
// It is safe for concurrent use. A nil Event has happened already.
type Event struct {
	device *Device
	lent   [][]byte // host memory that the operations use, which must stay reachable until they have ended

	mu     sync.Mutex // guards the fields below; held while marker is passed to a queue's After
	marker rtl.Marker // nil once the event has been waited for
	queue  rtl.Queue  // the queue of the operations, until a stream takes it over in After
}

// Record hands the stream's pending operations over to an event, which the caller must wait for in
// place of the stream. If the driver's queue is not an [rtl.Recorder], or staged copies are
// pending, Record waits for the stream and returns a nil Event.
func (s *Stream) Record() (*Event, error) {
	recorder, ok := s.queue.(rtl.Recorder)
	if ok && len(s.batch.blocks) == 0 {
		if marker, err := recorder.Record(); err == nil {
			e := &Event{device: s.device, lent: s.batch.lent, marker: marker, queue: s.queue}
			s.queue, s.batch.lent = nil, nil
			return e, nil
		}
	}
	return nil, s.Wait(context.Background())
}

// After makes the stream's later operations wait until e, an event of the same device, has
// happened. The first idle stream to follow an event takes over the event's queue, so a chain of
// kernels stays in one queue and needs no synchronisation at all.
func (s *Stream) After(e *Event) error {
	if e == nil {
		return nil
	}
	if s.queue == nil {
		e.mu.Lock()
		s.queue, e.queue = e.queue, nil
		e.mu.Unlock()
		if s.queue != nil {
			return nil
		}
	}
	q, err := s.flushedQueue()
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.marker == nil {
		return nil
	}
	return q.(rtl.Recorder).After(e.marker)
}

// Wait returns when the event's operations have ended, with the first failure
// among them. Only the goroutine that recorded the event calls it. If it returns
// ctx's error it must be called again.
func (e *Event) Wait(ctx context.Context) error {
	if e == nil || e.marker == nil {
		return nil
	}
	err := e.marker.Wait(ctx)
	if interrupted(ctx, err) {
		return err
	}
	e.mu.Lock()
	marker, q := e.marker, e.queue
	e.marker, e.queue, e.lent = nil, nil, nil
	e.mu.Unlock()
	marker.Release()
	if q != nil {
		// Nothing is pending on q. Waiting lets the queue recycle its resources, and clears any
		// failure, which the marker has reported already.
		_ = q.Wait(context.Background())
		e.device.returnQueue(q)
	}
	return err
}
