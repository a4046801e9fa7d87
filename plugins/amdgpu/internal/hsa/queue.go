package hsa

import (
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

var (
	queueCreate     = declare("hsa_queue_create")
	queueDestroy    = declare("hsa_queue_destroy")
	queueInactivate = declare("hsa_queue_inactivate")
	loadReadIndex   = declare("hsa_queue_load_read_index_scacquire")
	addWriteIndex   = declare("hsa_queue_add_write_index_relaxed")
)

// A Queue is a ring of AQL packets that a GPU reads. Nothing else writes to it, and one
// goroutine uses it at a time.
type Queue struct {
	id       uintptr // in errorHandlers
	handle   uintptr
	doorbell Signal
	slots    []slot
	written  uint64 // packets so far
	read     uint64 // as of the last look
}

// A slot is a packet in the ring. The GPU may read it as soon as its first word is valid.
type slot struct {
	first atomic.Uint32
	rest  [15]uint32
}

var (
	errorHandlers sync.Map // from a Queue's id to its func(Status)
	lastQueueID   atomic.Uintptr

	errorCallback = sync.OnceValue(func() uintptr {
		return dynlib.Callback(func(s Status, _, id uintptr) {
			if handler, ok := errorHandlers.Load(id); ok {
				handler.(func(Status))(s)
			}
		})
	})
)

// NewQueue makes a queue of size packets, a power of two. If the queue fails, it stops
// for good, completes no signal, and calls failed on a thread that must not be blocked.
func (a Agent) NewQueue(size uint32, failed func(Status)) (*Queue, error) {
	const unknown = math.MaxUint32 // how much private and group memory its kernels need
	q := &Queue{id: lastQueueID.Add(1)}
	var handle uintptr
	err := queueCreate.check(queueCreate.Call(uintptr(a), uintptr(size), multiProducer, errorCallback(), q.id,
		unknown, unknown, uintptr(unsafe.Pointer(&handle))))
	if err != nil {
		return nil, err
	}
	errorHandlers.Store(q.id, failed)
	header := (*queueHeader)(raw.Pointer(handle))
	q.handle, q.doorbell = handle, header.doorbell
	q.slots = unsafe.Slice((*slot)(raw.Pointer(uintptr(header.packets))), header.size)
	return q, nil
}

// Inactivate stops the queue, and abandons its packets.
func (q *Queue) Inactivate() error { return queueInactivate.check(queueInactivate.CallRaw(q.handle)) }

// Destroy is Inactivate, and frees the queue. ROCr never returns from it if the queue has
// met a memory fault: it waits for an exception handler that has gone.
func (q *Queue) Destroy() error {
	defer errorHandlers.Delete(q.id)
	return queueDestroy.check(queueDestroy.CallRaw(q.handle))
}

// HasRoom reports whether n packets can be written.
func (q *Queue) HasRoom(n uint64) bool {
	size := uint64(len(q.slots))
	if q.written+n-q.read > size {
		q.read = uint64(loadReadIndex.CallRaw(q.handle))
	}
	return q.written+n-q.read <= size
}

// Every packet sees all that any agent has released, and releases all that it writes.
const fences = systemScope<<acquireShift | systemScope<<releaseShift

// Submit writes a barrier, a dispatch of one dimension, or both, for which there is room.
// If serial is set, the dispatch starts only when all packets before it have completed.
func (q *Queue) Submit(b *Barrier, d *Dispatch, serial bool) {
	var count uintptr
	if b != nil {
		count++
	}
	if d != nil {
		count++
	}
	q.written = uint64(addWriteIndex.CallRaw(q.handle, count))
	if b != nil {
		b.header = barrierType | fences
		q.publish((*[16]uint32)(unsafe.Pointer(b)))
	}
	if d != nil {
		d.header, d.setup = dispatchType|fences, 1<<dimensionsShift
		if serial {
			d.header |= 1 << barrierShift
		}
		q.publish((*[16]uint32)(unsafe.Pointer(d)))
	}
	q.doorbell.Store(int64(q.written - 1))
}

func (q *Queue) publish(packet *[16]uint32) {
	s := &q.slots[q.written&uint64(len(q.slots)-1)]
	s.rest = [15]uint32(packet[1:])
	s.first.Store(packet[0])
	q.written++
}
