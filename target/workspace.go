package target

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A workspace is the memory that one launch of a GPU form has to itself. A kernel that succeeds
// leaves its workspace ready for the next, so a launch need not clear it.
type workspace struct {
	state rtl.Ptr          // device memory: an abi.State, and then the lock words
	fault *abi.FaultRecord // in host memory

	// workspaces.mu guards the rest.
	users  int    // how many launches use it: its own, and those that follow that as their leader
	serial uint64 // its launch's number; later launches have higher numbers
	dirty  bool   // it is new or its kernel has failed, so it must be cleared
}

const (
	lockSize                = 4
	maxLocks                = 64
	stateSize               = (unsafe.Sizeof(abi.State{}) + maxLocks*lockSize + 255) &^ 255
	faultSize               = unsafe.Sizeof(abi.FaultRecord{})
	workspacesPerAllocation = 64
)

// lockWord returns the address of the lock for the kernel's i'th named critical section.
func (w *workspace) lockWord(i int) rtl.Ptr {
	return w.state + rtl.Ptr(unsafe.Sizeof(abi.State{})) + rtl.Ptr(i*lockSize)
}

// workspaces is the pool of one device's workspaces.
type workspaces struct {
	mu       sync.Mutex // guards the rest; no lock is taken while it is held
	idle     []*workspace
	launches uint64
}

// take returns a workspace for the next kernel on s, and enqueues its clearing if it is dirty. The
// caller must release the workspace even if there is an error too.
func (ws *workspaces) take(d *pluginlayer.Device, s *pluginlayer.Stream) (*workspace, error) {
	w, dirty := ws.pop()
	for ; w == nil; w, dirty = ws.pop() {
		if err := ws.grow(d); err != nil {
			return nil, err
		}
	}
	if !dirty {
		return w, nil
	}
	*w.fault = abi.FaultRecord{}
	return w, s.Fill(w.state, 0, stateSize)
}

// pop takes an idle workspace, or returns nil if there is none.
func (ws *workspaces) pop() (w *workspace, dirty bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	last := len(ws.idle) - 1
	if last < 0 {
		return nil, false
	}
	w, ws.idle = ws.idle[last], ws.idle[:last]
	ws.launches++
	dirty = w.dirty
	w.users = 1
	w.serial = ws.launches
	w.dirty = false
	return w, dirty
}

// grow allocates more idle workspaces.
func (ws *workspaces) grow(d *pluginlayer.Device) error {
	faults, err := d.Reserve(rtl.HostMemory, workspacesPerAllocation*faultSize)
	if err != nil {
		return err
	}
	states, err := d.Reserve(rtl.DeviceMemory, workspacesPerAllocation*stateSize)
	if err != nil {
		return err
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for i := range uintptr(workspacesPerAllocation) {
		ws.idle = append(ws.idle, &workspace{state: states + rtl.Ptr(i*stateSize),
			fault: (*abi.FaultRecord)(raw.Pointer(faults + rtl.Ptr(i*faultSize))), dirty: true})
	}
	return nil
}

// release ends one use of w, which may be nil.
func (ws *workspaces) release(w *workspace, failed bool) {
	if w == nil {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.dirty = w.dirty || failed
	w.users--
	if w.users == 0 {
		ws.idle = append(ws.idle, w)
	}
}

// publish makes w known as the workspace of t's kernel. Kernels enqueued behind it can then read w
// on the device to learn whether it has failed.
func (t *task) publish(w *workspace) {
	ws := &t.kernelOn.workspaces
	ws.mu.Lock()
	defer ws.mu.Unlock()
	t.workspace = w
}

// withdraw undoes publish once the host knows whether t's kernel has succeeded.
func (t *task) withdraw(succeeded bool) {
	t.panicked.Store(!succeeded)
	t.publish(nil)
}

// chooseLeader makes sure that t's compiled kernel does nothing after a leader has panicked, since
// a panic does not stop a queue.
//
// A GPU form can check one leader's workspace on the device; the caller says so with canCheck.
// chooseLeader then returns the workspace of the latest leader, which the caller must release. For
// every other leader that may still panic, it waits on the host.
func (t *task) chooseLeader(canCheck bool) (latest *workspace, err error) {
	if len(t.leaders) == 0 {
		return nil, nil
	}
	ws := &t.kernelOn.workspaces
	ws.mu.Lock()
	for _, l := range t.leaders {
		if w := l.workspace; canCheck && w != nil && (latest == nil || w.serial > latest.serial) {
			latest = w
		}
	}
	if latest != nil {
		latest.users++
	}
	others := slices.DeleteFunc(slices.Clone(t.leaders), func(l *task) bool { return l.workspace == nil || l.workspace == latest })
	ws.mu.Unlock()
	for _, l := range others {
		<-l.ended
	}
	if t.followsPanic() {
		err = t.awaitLeaders()
	}
	return latest, err
}
