package target

import (
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// A nativeThread is the part of a Thread that calls native code, and answers it.
type nativeThread struct {
	host   abi.Host // first, so that ask gets from one to the other
	thread *Thread

	log     resultLog
	private privateMemory
	held    []*sync.Mutex

	region   unsafe.Pointer // that it has forked
	inRegion func(*Thread)  // runs a thread of that; bound once
	combiner *nativeThread  // for log, as this one may be in the middle of a call
}

// askFunction is ask for C. A process gets only so many callbacks.
var askFunction struct {
	once    sync.Once
	address uintptr
}

func newNativeThread(t *Thread) *nativeThread {
	n := &nativeThread{thread: t}
	askFunction.once.Do(func() { askFunction.address = compiled.ThisMachine.Callback(ask) })
	n.host.Ask = askFunction.address
	n.inRegion = func(member *Thread) { member.callNative(t.run.native.Jobs, n.region) }
	return n
}

// packNative lays out the arguments of a native form.
func (k *kernelRun) packNative() (err error) {
	k.packed, err = k.startArguments(&abi.Launch{Params: k.params})
	return err
}

// runBody is what each thread of a launch does.
func (k *kernelRun) runBody(t *Thread) {
	if k.native != nil {
		t.callNative(k.native.Main, nil)
	} else {
		k.goBody(t)
	}
}

func (t *Thread) callNative(f compiled.Func, region unsafe.Pointer) {
	if t.native == nil {
		t.native = newNativeThread(t)
	}
	h := &t.native.host
	h.Region = region
	t.native.call(f)
	h.Region = nil
}

// call runs f to its end, and records its panic as the kernel's failure.
func (n *nativeThread) call(f compiled.Func) {
	t, h := n.thread, &n.host
	k := t.run
	h.Launch, h.Team, h.EndTeam = unsafe.Pointer(&k.packed[0]), t.team, t.team+1+t.further
	h.Teams, h.Thread, h.Threads = k.launch.Teams, t.num, t.number
	if k.native.Jobs != 0 {
		n.log.offer(h, 0)
	}
	compiled.ThisMachine.Call(f, h)
	if h.Fault.Site != 0 {
		k.failure.CompareAndSwap(nil, panicOf(k.native.Form, &h.Fault))
		h.Fault = abi.FaultRecord{}
	}
	n.takeResults()
	for len(n.held) != 0 {
		n.unlock(n.held[len(n.held)-1])
	}
	n.private.reset()
}

func (n *nativeThread) takeResults() {
	if k := n.thread.run; n.log.take(&n.host) && !k.reduces.Load() {
		k.reduces.Store(true)
	}
}

func (n *nativeThread) unlock(mu *sync.Mutex) {
	for i, held := range n.held {
		if held == mu {
			n.held = append(n.held[:i], n.held[i+1:]...)
			mu.Unlock()
			return
		}
	}
}

// ask is [abi.Host.Ask]. No panic may leave it, as C's frames lie below.
func ask(h *abi.Host, r abi.Request, a, b uintptr) uintptr {
	n := (*nativeThread)(unsafe.Pointer(h))
	t, room := n.thread, uintptr(0)
	n.takeResults()
	switch r {
	case abi.Barrier:
		t.protect((*Thread).Barrier)
	case abi.Combine:
		t.protect((*Thread).Combine)
	case abi.Parallel:
		n.region = *(*unsafe.Pointer)(unsafe.Pointer(&b)) // It lies on C's stack, or in private memory.
		t.protect(func(t *Thread) { t.Parallel(int(a), n.inRegion) })
		n.region = nil
	case abi.Lock:
		mu := t.run.native.Mutexes[a]
		mu.Lock()
		n.held = append(n.held, mu)
	case abi.Unlock:
		n.unlock(t.run.native.Mutexes[a])
	case abi.Allocate:
		return n.private.allocate(a)
	case abi.Release:
		n.private.release(int(a))
	case abi.GrowLog:
		room = a
	}
	if t.run.failure.Load() != nil {
		return 1 // Another thread may be combining the log.
	}
	n.log.offer(h, room)
	return 0
}

// combine finishes the results that the thread has handed in. n may be nil.
func (n *nativeThread) combine() {
	if n == nil || len(n.log) == 0 {
		return
	}
	if n.combiner == nil {
		n.combiner = newNativeThread(n.thread)
	}
	c, k := n.combiner, n.thread.run
	c.host.Results, c.host.ResultsSize = unsafe.Pointer(&n.log[0]), n.log.size()
	c.call(k.native.Jobs)
	c.host.Results, n.log = nil, n.log.emptied()
	if k.failure.Load() != nil {
		panic(errAbandoned)
	}
}

// gather adds the results of a later thread, which may be nil, to n's, so that one call
// combines many. It returns the thread that those after it are for.
func (n *nativeThread) gather(later *nativeThread) *nativeThread {
	const worthCopying = 512 // bytes
	switch {
	case later == nil || len(later.log) == 0:
		return n
	case n == nil || later.log.size() > worthCopying:
		n.combine()
		return later
	}
	n.log, later.log = append(n.log, later.log...), later.log[:0]
	return n
}

// A resultLog is the records that a thread has handed in, with room for more behind them.
type resultLog []uint64

const (
	logWord  = 8
	firstLog = 512 // bytes, so that a few scalars need not ask for room
)

func (l resultLog) size() uintptr { return uintptr(len(l)) * logWord }

// offer gives the thread the rest of the log, which is to have at least room bytes.
func (l *resultLog) offer(h *abi.Host, room uintptr) {
	if words := int((max(room, 1) + logWord - 1) / logWord); words > cap(*l)-len(*l) {
		*l = append(make(resultLog, 0, max(2*len(*l)+words, firstLog/logWord)), *l...)
	}
	rest := (*l)[len(*l):cap(*l)]
	h.Log, h.LogCap = unsafe.Pointer(&rest[0]), rest.size()
}

// take adds what the thread has written, and reports whether that was anything.
func (l *resultLog) take(h *abi.Host) bool {
	if h.LogSize == 0 {
		return false
	}
	*l = (*l)[:len(*l)+int(h.LogSize/logWord)]
	h.Log, h.LogSize, h.LogCap = nil, 0, 0
	return true
}

func (l resultLog) emptied() resultLog {
	if l.size() > maxKeptPrivate {
		return nil
	}
	return l[:0]
}

// A goroutine that native code has called back from keeps its system thread while it waits,
// and Go ends a process that has 10,000. So large teams take turns.
const (
	maxSystemThreads = 4096
	smallTeam        = 8
)

var systemThreads = struct {
	sync.Cond
	used int
}{Cond: sync.Cond{L: new(sync.Mutex)}}

func takeSystemThreads(n int) {
	s := &systemThreads
	s.L.Lock()
	defer s.L.Unlock()
	for s.used != 0 && s.used+n > maxSystemThreads {
		s.Wait()
	}
	s.used += n
}

func returnSystemThreads(n int) {
	s := &systemThreads
	s.L.Lock()
	defer s.L.Unlock()
	s.used -= n
	s.Broadcast()
}
