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

// A workspace is the memory that one launch of a GPU form has to itself. It is kept as the
// kernel leaves it, so the next launch need not clear it.
type workspace struct {
	state rtl.Ptr          // a abi.State, and then the lock words
	fault *abi.FaultRecord // in host memory

	// Guarded by the lock of its workspaces.
	users  int    // its launch, and those that have it as their Leader
	serial uint64 // of its launch
	dirty  bool
}

const (
	lockSize  = 4
	maxLocks  = 64
	stateSize = (unsafe.Sizeof(abi.State{}) + maxLocks*lockSize + 255) &^ 255
	faultSize = unsafe.Sizeof(abi.FaultRecord{})
	batch     = 64 // workspaces in one allocation of the driver
)

func (w *workspace) lockWord(i int) rtl.Ptr {
	return w.state + rtl.Ptr(unsafe.Sizeof(abi.State{})) + rtl.Ptr(i*lockSize)
}

// workspaces are those of one device.
type workspaces struct {
	mu       sync.Mutex // guards the rest; taken last
	idle     []*workspace
	launches uint64
}

// take returns a workspace that is fit for the stream's next kernel. It must be released even
// if there is an error too.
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
	w.users, w.serial, w.dirty = 1, ws.launches, false
	return w, dirty
}

func (ws *workspaces) grow(d *pluginlayer.Device) error {
	faults, err := d.Reserve(rtl.HostMemory, batch*faultSize)
	if err != nil {
		return err
	}
	states, err := d.Reserve(rtl.DeviceMemory, batch*stateSize)
	if err != nil {
		return err
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for i := range uintptr(batch) {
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

// publish lets the kernels that follow t's on the device see there whether it has failed.
func (t *task) publish(w *workspace) {
	ws := &t.kernelOn.workspaces
	ws.mu.Lock()
	defer ws.mu.Unlock()
	t.workspace = w
}

// withdraw undoes publish, once the host knows.
func (t *task) withdraw(succeeded bool) {
	t.panicked.Store(!succeeded)
	t.publish(nil)
}

// chooseLeader makes sure that t's compiled kernel does nothing after a leader's panic, which
// does not stop a queue. A kernel that can look is left to look at the latest leader, whose
// workspace the caller must release. The host waits for all others that may yet panic.
func (t *task) chooseLeader(canLook bool) (latest *workspace, err error) {
	if len(t.leaders) == 0 {
		return nil, nil
	}
	ws := &t.kernelOn.workspaces
	ws.mu.Lock()
	for _, l := range t.leaders {
		if w := l.workspace; canLook && w != nil && (latest == nil || w.serial > latest.serial) {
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
