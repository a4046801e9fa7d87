package fakegpu

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A queue runs its operations only when something waits for them. After a failure
// it skips the rest, until that failure has been collected by Wait.
type queue struct {
	device *device

	mu       sync.Mutex // guards the fields below
	pending  []func() error
	enqueued int  // operations so far
	done     int  // operations that have run or been skipped
	running  bool // An operation is running now.
	advanced sync.Cond
	failure  error
	failedAt int
	past     []pastFailure
}

// A pastFailure is a failure that the queue's Wait has returned already. A marker whose position
// is in (from, to] must still report it.
type pastFailure struct {
	from, to int
	err      error
}

func (d *device) NewQueue() (rtl.Queue, error) {
	if err := d.plugin.call(NewQueue); err != nil {
		return nil, err
	}
	d.count(&d.queues, 1)
	q := &queue{device: d}
	q.advanced.L = &q.mu
	if d.plugin.Bare {
		return struct{ rtl.Queue }{q}, nil
	}
	return q, nil
}

func (d *device) count(counter *int, change int) {
	d.plugin.mu.Lock()
	defer d.plugin.mu.Unlock()
	*counter += change
}

func (q *queue) enqueue(c Call, op func() error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.enqueued++
	q.pending = append(q.pending, func() error {
		if err := q.device.plugin.call(c); err != nil {
			return err
		}
		return op()
	})
	return nil
}

// runUpTo runs the first n operations ever enqueued, and returns a failure among them.
func (q *queue) runUpTo(n int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.done < min(n, q.enqueued) {
		if q.running {
			q.advanced.Wait()
			continue
		}
		op := q.pending[0]
		q.pending = q.pending[1:]
		if q.failure == nil {
			q.failure, q.failedAt = q.runUnlocked(op), q.done
		}
		q.done++
		q.advanced.Broadcast()
	}
	for _, f := range q.past {
		if f.from < n && n <= f.to {
			return f.err
		}
	}
	if q.failedAt < n {
		return q.failure
	}
	return nil
}

func (q *queue) runUnlocked(op func() error) error {
	q.running = true
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		q.running = false
	}()
	return op()
}

func (q *queue) Wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := cmp.Or(q.runUpTo(math.MaxInt), q.device.plugin.call(Wait))
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure != nil {
		q.past, q.failure = append(q.past, pastFailure{q.failedAt, q.done, q.failure}), nil
	}
	return err
}

func (q *queue) Close() error {
	q.device.count(&q.device.queues, -1)
	if len(q.pending) != 0 {
		return q.device.plugin.violation("a queue is closed with %d operations pending", len(q.pending))
	}
	return nil
}

func (q *queue) transfer(c Call, device rtl.Ptr, host rtl.HostBuffer, r rtl.Rect) error {
	return q.enqueue(c, func() error {
		there, err := q.device.bytes(device, (r.Rows-1)*r.DevicePitch+r.RowBytes)
		err = cmp.Or(err, q.device.checkPinned(host))
		if err != nil {
			return err
		}
		for i := range r.Rows {
			dst, src := there[i*r.DevicePitch:][:r.RowBytes], host.Bytes[i*r.HostPitch:][:r.RowBytes]
			if c == Download {
				dst, src = src, dst
			}
			copy(dst, src)
		}
		return nil
	})
}

func oneRow(b rtl.HostBuffer) rtl.Rect { return rtl.Rect{Rows: 1, RowBytes: uintptr(len(b.Bytes))} }

func (q *queue) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	return q.UploadRect(dst, src, oneRow(src))
}

func (q *queue) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	return q.DownloadRect(dst, src, oneRow(dst))
}

func (q *queue) UploadRect(dst rtl.Ptr, src rtl.HostBuffer, r rtl.Rect) error {
	return q.transfer(Upload, dst, src, r)
}

func (q *queue) DownloadRect(dst rtl.HostBuffer, src rtl.Ptr, r rtl.Rect) error {
	return q.transfer(Download, src, dst, r)
}

func (q *queue) Copy(dst, src rtl.Ptr, size uintptr) error {
	return q.CopyFromPeer(dst, q.device, src, size)
}

func (q *queue) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	from, ok := peer.(*device)
	if !ok {
		return errors.ErrUnsupported
	}
	return q.enqueue(Copy, func() error {
		to, errTo := q.device.bytes(dst, size)
		bytes, errFrom := from.bytes(src, size)
		copy(to, bytes)
		return cmp.Or(errTo, errFrom)
	})
}

func (q *queue) Fill(dst rtl.Ptr, value byte, size uintptr) error {
	return q.enqueue(Fill, func() error {
		bytes, err := q.device.bytes(dst, size)
		raw.Fill(bytes, value)
		return err
	})
}

func (q *queue) Launch(l *rtl.Launch) error {
	return q.enqueue(Launch, func() error {
		if f, compiled := l.Function.(function); compiled {
			return f(l)
		}
		l.RunOnHost()
		return nil
	})
}

type marker struct {
	queue    *queue
	position int
}

func (q *queue) Record() (rtl.Marker, error) {
	if err := q.device.plugin.call(Record); err != nil {
		return nil, err
	}
	q.device.count(&q.device.markers, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	return marker{q, q.enqueued}, nil
}

func (q *queue) After(m rtl.Marker) error {
	if m := m.(marker); m.queue != q {
		return q.enqueue(After, func() error { return m.queue.runUpTo(m.position) })
	}
	return nil
}

func (m marker) Wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return m.queue.runUpTo(m.position)
}

func (m marker) Release() { m.queue.device.count(&m.queue.device.markers, -1) }
