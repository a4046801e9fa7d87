package rtl

import (
	"context"

	"github.com/omptarget-go/omptarget/envcfg"
)

// A Ptr is an address on a device. It keeps nothing alive.
type Ptr uintptr

// A Kind says who can reach a piece of memory.
type Kind uint8

const (
	// DeviceMemory is reached by the device alone.
	DeviceMemory Kind = iota
	// HostMemory lies on the host, and the device reaches it at the same address.
	HostMemory
	// SharedMemory has one address on both sides, and may migrate between them.
	SharedMemory

	kinds = iota
)

// String returns "device", "host" or "shared".
func (k Kind) String() string {
	if k >= kinds {
		return "invalid"
	}
	return [...]string{"device", "host", "shared"}[k]
}

// A Plugin is one kind of device.
type Plugin interface {
	// Devices lists the devices without opening them. When there are none, the
	// error says why. The runtime then goes on without this plugin.
	Devices() ([]Info, error)
	// Open starts the device that has this index in the result of Devices.
	Open(index int) (Driver, error)
}

// Info describes a device.
type Info struct {
	Name   string       `json:"name"`
	UID    string       `json:"uid"` // unique on this machine
	Arch   string       `json:"arch"`
	Driver string       `json:"driver,omitempty"` // the vendor's library and its version
	Memory envcfg.Bytes `json:"memory"`
	Cores  int          `json:"cores"` // cores, compute units or multiprocessors

	// Teams and Threads are the launch size that fills the device.
	Teams   int `json:"teams"`
	Threads int `json:"threads"`
	// MaxTeams and MaxThreads bound every launch.
	MaxTeams   int `json:"maxTeams"`
	MaxThreads int `json:"maxThreads"`

	// UnifiedMemory is set if kernels can reach any host memory.
	UnifiedMemory bool `json:"unifiedMemory"`
	// RunsGo is set if the device runs the Go form of a kernel, [Launch.Body].
	RunsGo bool `json:"runsGo"`
}

// A Driver is an open device. Its methods are called from many goroutines at
// once, on any thread. It may also implement [Locker], [PinFinder], [MapListener],
// [Loader] and [Synchronous].
type Driver interface {
	// Alloc returns size bytes outside the Go heap, aligned to at least 256. No other memory
	// in the process, on the host or on any device, has the same address.
	// size is not 0. Lack of memory is an error that wraps [ErrOutOfMemory].
	Alloc(kind Kind, size uintptr) (Ptr, error)
	// Free takes back one result of Alloc, given the same kind and size.
	Free(kind Kind, p Ptr, size uintptr) error
	// NewQueue makes a queue. Queues are reused, so this may be slow.
	NewQueue() (Queue, error)
	// Close is called last, after every queue is closed and all memory is freed.
	Close() error
}

// A HostBuffer is the host's side of a copy. It is never empty, and never lies on a goroutine's stack.
type HostBuffer struct {
	Bytes []byte
	// Pinned is the device's address for Bytes[0] if all of Bytes is pinned, or 0.
	Pinned Ptr
}

// A Queue carries out operations in order. They may run at any time up to the
// end of the next Wait. One goroutine uses a Queue at a time. It may also implement
// [RectCopier], [PeerCopier], [Filler], [Recorder] and [Interoper].
//
// The caller lends a queue the memory of each operation: a [HostBuffer], a [Launch] with its
// Args, and any host memory whose address is among those. The queue may keep only the address,
// which the garbage collector does not see. So the caller keeps that memory reachable, and makes
// no conflicting access to it, until a Wait of the queue or of a later [Marker] has returned
// something other than its context's error. That holds even if the operation's own call has
// failed, as a part of it may have been enqueued. A direct caller writes:
//
//	err := cmp.Or(q.Upload(dst, rtl.HostBuffer{Bytes: src}), q.Wait(context.Background()))
//	runtime.KeepAlive(src) // Without this, src may be freed during the wait.
//
// A queue whose failed Wait leaves an operation able to run must keep that memory reachable itself.
type Queue interface {
	// Upload copies from the host to the device.
	Upload(dst Ptr, src HostBuffer) error
	// Download copies from the device to the host.
	Download(dst HostBuffer, src Ptr) error
	// Copy copies within the device. The two ranges do not overlap.
	Copy(dst, src Ptr, size uintptr) error
	// Launch runs a kernel.
	Launch(*Launch) error
	// Wait returns when all operations have ended, with the first failure among
	// them. If ctx ends first it may return ctx's error, and be called again.
	Wait(ctx context.Context) error
	Close() error
}

// Synchronous is a [Driver] whose operations have ended when their call returns.
// The runtime then makes no queues, never waits, neither stages nor batches copies,
// and leaves [HostBuffer.Pinned] zero.
type Synchronous interface {
	// SharedQueue returns a queue that any number of goroutines may use at once.
	SharedQueue() Queue
}

// Locker is a [Driver] that can pin host memory. On other drivers every lock fails.
//
// One device never locks overlapping bytes, but buffers may share a page, and
// several devices may lock ranges that overlap in any way. A driver whose locks are
// process-wide must count them, and must leave a lock of the application's own in
// place. A [LockTable] does both.
type Locker interface {
	// Lock pins host, and returns the device's address for it. The address may be 0 if
	// host overlaps another lock, so that the device sees it as several ranges that do not
	// follow each other. The caller keeps host alive until Unlock.
	Lock(host []byte) (Ptr, error)
	// Unlock is given the same bytes as Lock.
	Unlock(host []byte) error
}

// A PinnedRegion is a range of pinned host memory, with the device's address for its first byte.
type PinnedRegion struct {
	Host   uintptr
	Size   uintptr
	Device Ptr
}

// PinFinder is a [Driver] that can tell when the application has pinned memory
// through the vendor's own library. The runtime never locks or unlocks such memory.
type PinFinder interface {
	// FindPinned returns the range that the application has pinned around host[0]. It does
	// not report device memory, or memory that the plugin has pinned itself.
	FindPinned(host []byte) (region PinnedRegion, found bool, err error)
}

// A Rect is the shape of a strided copy: Rows rows of RowBytes each. A pitch is the distance
// in bytes from the start of one row to the start of the next. A Rect is never empty.
type Rect struct {
	Rows, RowBytes         uintptr
	HostPitch, DevicePitch uintptr
}

// RectCopier is a [Queue] that copies a [Rect] in one operation. The host buffer reaches from
// the first byte of the first row to the last byte of the last row. On other queues the runtime
// copies row by row.
type RectCopier interface {
	UploadRect(dst Ptr, src HostBuffer, r Rect) error
	DownloadRect(dst HostBuffer, src Ptr, r Rect) error
}

// PeerCopier is a [Queue] that copies straight from another device. On other queues, or when
// CopyFromPeer returns [errors.ErrUnsupported], the runtime copies through the host.
type PeerCopier interface {
	CopyFromPeer(dst Ptr, peer Driver, src Ptr, size uintptr) error
}

// Filler is a [Queue] that sets every byte of a range of device memory to one value. On other
// queues the runtime uploads a buffer full of that value.
type Filler interface {
	Fill(dst Ptr, value byte, size uintptr) error
}

// Recorder is a [Queue] that can wait for another queue on the device, as with CUDA's events.
// With other queues the host waits for the first queue before it gives work to the second.
type Recorder interface {
	// Record returns a Marker for all operations enqueued so far.
	Record() (Marker, error)
	// After holds later operations back until m, from any queue of the same
	// device, is reached. m may be released as soon as After returns.
	After(m Marker) error
}

// A Marker is a point in a queue. It may be waited for while another goroutine
// uses that queue.
type Marker interface {
	// Wait is like [Queue.Wait] for the operations before the marker. It reports a
	// failure among them even if the queue's Wait has done so already.
	Wait(ctx context.Context) error
	Release()
}
