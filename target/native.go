package target

import (
	"os"
	"reflect"
	"runtime"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// A nativeThread is the part of a Thread that calls a kernel's native form, and serves the requests
// that the native code makes of the host.
type nativeThread struct {
	// host must be the first field, because serveRequest converts its address to a *nativeThread.
	host   abi.Host
	thread *Thread

	log     resultLog
	private privateMemory
	held    []*sync.Mutex // the locks of the critical sections that the thread is in
	text    []byte        // what the thread is printing

	region   unsafe.Pointer // native code's description of the parallel region being forked
	inRegion func(*Thread)  // runs one thread of that region; made once, to save allocations
	// combiner runs the code that combines log, because this thread may be in the middle of a call.
	combiner *nativeThread
}

// requestCallback is serveRequest as a C function. It is made only once, because a process can have
// only a limited number of callbacks.
var requestCallback struct {
	once    sync.Once
	address uintptr
}

func newNativeThread(t *Thread) *nativeThread {
	n := &nativeThread{thread: t}
	requestCallback.once.Do(func() { requestCallback.address = compiled.ThisMachine.Callback(serveRequest) })
	n.host.Ask = requestCallback.address
	n.host.Failed = (*uintptr)(unsafe.Pointer(&t.run.failure)) // An atomic.Pointer is one word.
	n.inRegion = func(member *Thread) { member.callNative(t.run.native.Jobs, n.region) }
	return n
}

// prepareNative lays out the arguments of a native form.
func (k *kernelRun) prepareNative() (err error) {
	k.argBytes, err = k.startArguments(&abi.Launch{Params: k.params})
	return err
}

// runBody runs one thread of a kernel on the CPU, in the native form or the Go form.
func (k *kernelRun) runBody(t *Thread) {
	if k.native != nil {
		t.callNative(k.native.Main, nil)
	} else {
		k.goBody(t)
	}
}

// callNative runs f on thread t. region is the parallel region to run, or nil for the kernel's
// body.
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
	h.Launch = unsafe.Pointer(&k.argBytes[0])
	h.Team, h.EndTeam = t.team, t.team+1+t.extraTeams
	h.Teams = k.launch.Teams
	h.Thread, h.Threads = t.num, t.numThreads
	if k.native.Jobs != 0 {
		n.log.offer(h, 0)
	}
	compiled.ThisMachine.Call(f, h)
	if h.Fault.Site != 0 {
		p := panicOf(k.native.Form, &h.Fault)
		if k.isHostLoop() {
			p.asOnHost(&h.Fault)
		}
		k.giveUpAt(p, n.private.isRefused || p.isLimit)
		k.failure.CompareAndSwap(nil, p)
		h.Fault = abi.FaultRecord{}
	}
	n.takeResults()
	for len(n.held) != 0 {
		n.unlock(n.held[len(n.held)-1])
	}
	n.private.reset()
}

// takeResults adds to the log the reduction results that native code has written since the last
// call.
func (n *nativeThread) takeResults() {
	if k := n.thread.run; n.log.take(&n.host) && !k.reduces.Load() {
		k.reduces.Store(true)
	}
}

// unlock leaves a critical section, if the thread is in it.
func (n *nativeThread) unlock(mu *sync.Mutex) {
	for i, held := range n.held {
		if held == mu {
			n.held = append(n.held[:i], n.held[i+1:]...)
			mu.Unlock()
			return
		}
	}
}

// serveRequest carries out one request from native code: it implements [abi.Host.Ask]. It returns 1
// if the kernel has failed and the thread must stop; for some requests it returns an address. It
// must not panic, because there are C frames on the stack.
func serveRequest(h *abi.Host, r abi.Request, a, b uintptr) uintptr {
	n := (*nativeThread)(unsafe.Pointer(h))
	t, room := n.thread, uintptr(0)
	n.takeResults()
	switch r {
	case abi.Barrier:
		t.protect((*Thread).Barrier)
	case abi.Combine:
		t.protect((*Thread).Combine)
	case abi.Parallel:
		n.region = *(*unsafe.Pointer)(unsafe.Pointer(&b)) // The region lies on the C stack, or in private memory.
		t.protect(func(t *Thread) { t.Parallel(int(a), n.inRegion) })
		n.region = nil
	case abi.Lock:
		mu := t.run.native.Mutexes[a]
		mu.Lock()
		n.held = append(n.held, mu)
	case abi.Unlock:
		n.unlock(t.run.native.Mutexes[a])
	case abi.Allocate:
		if t.run.canGiveUp && n.private.size() > maxBeforeGivingUp {
			n.private.isRefused = true
			return 0
		}
		return n.private.allocate(a)
	case abi.Release:
		n.private.release(int(a))
	case abi.GrowLog:
		room = a
	case abi.Print:
		n.text = appendPrinted(n.text, reflect.Kind(a), raw.Pointer(b))
	case abi.Flush:
		print(string(n.text))
		n.text = nil
	case abi.Collect:
		runtime.GC()
	case abi.Exit:
		os.Exit(int(a))
	case abi.TeamCancellation:
		return uintptr(unsafe.Pointer(&t.parallel.cancellation))
	}
	if t.run.failure.Load() != nil {
		return 1 // Do not offer the log: another thread may be combining it.
	}
	n.log.offer(h, room)
	return 0
}

// combine applies the reduction results in the thread's log to their variables. n may be nil.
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
	c.host.Results = nil
	n.log = n.log.emptied()
	if k.failure.Load() != nil {
		panic(errAbandoned)
	}
}

// gather appends the log of a later thread to n's, so that one native call can combine the results
// of many threads in order. If the later log is too long to be worth copying, gather combines n's
// log instead. It returns the thread that now collects the results. Either thread may be nil.
func (n *nativeThread) gather(later *nativeThread) *nativeThread {
	const worthCopying = 512 // bytes
	switch {
	case later == nil || len(later.log) == 0:
		return n
	case n == nil || later.log.size() > worthCopying:
		n.combine()
		return later
	}
	n.log = append(n.log, later.log...)
	later.log = later.log[:0]
	return n
}

// A resultLog holds the records of a native thread's partial reduction results. Native code writes
// new records into the spare capacity.
type resultLog []uint64

const (
	logWord  = 8
	firstLog = 512 // bytes, so that a few scalars need not ask for room
)

func (l resultLog) size() uintptr { return uintptr(len(l)) * logWord }

// offer lets native code write to the log's spare capacity, after growing that to at least room
// bytes.
func (l *resultLog) offer(h *abi.Host, room uintptr) {
	if words := int((max(room, 1) + logWord - 1) / logWord); words > cap(*l)-len(*l) {
		*l = append(make(resultLog, 0, max(2*len(*l)+words, firstLog/logWord)), *l...)
	}
	rest := (*l)[len(*l):cap(*l)]
	h.Log, h.LogCap = unsafe.Pointer(&rest[0]), rest.size()
}

// take extends the log over the records that native code has written, and reports whether there
// were any.
func (l *resultLog) take(h *abi.Host) bool {
	if h.LogSize == 0 {
		return false
	}
	*l = (*l)[:len(*l)+int(h.LogSize/logWord)]
	h.Log, h.LogSize, h.LogCap = nil, 0, 0
	return true
}

// emptied returns an empty log, which reuses the memory of l unless that is large.
func (l resultLog) emptied() resultLog {
	if l.size() > maxKeptPrivate {
		return nil
	}
	return l[:0]
}

// A goroutine in a callback from native code keeps its system thread while it waits, as at a
// barrier, and Go ends a process that has 10,000 threads. So teams of more than smallTeam threads
// share a budget of maxSystemThreads, and wait for their turn when it is spent.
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
