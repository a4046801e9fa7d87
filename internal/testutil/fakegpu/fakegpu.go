// Package fakegpu is a plugin for tests. It behaves as badly as the contract lets a
// GPU behave: operations run as late as they may, new memory is full of
// garbage, and any call can be made to fail. It fails the test when the runtime
// breaks its own side of the contract, or leaves anything behind.
//
// Unlike the stand-ins in package standin, which imitate a vendor's driver below a real plugin,
// it is written in Go and takes the place of the whole plugin.
package fakegpu

import (
	"cmp"
	"fmt"
	"sync"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// A Call is a kind of call to the plugin.
type Call string

// The kinds of call. A queue's operation that is made to fail reports that at the next wait.
const (
	Open     Call = "open"
	Alloc    Call = "alloc"
	Free     Call = "free"
	Lock     Call = "lock"
	Unlock   Call = "unlock"
	NewQueue Call = "new queue"
	Upload   Call = "upload"
	Download Call = "download"
	Copy     Call = "copy"
	Fill     Call = "fill"
	Load     Call = "load"
	Launch   Call = "launch"
	Record   Call = "record"
	After    Call = "after"
	Wait     Call = "wait"
)

// Garbage fills memory that has not been written.
const Garbage = 0xA5

// PinOffset is what the device adds to the address of locked host memory.
const PinOffset = 1 << 40

// A Plugin has two devices. Set its fields before a device opens.
type Plugin struct {
	// Bare leaves out every optional interface.
	Bare bool
	// Memory is what each device has, or 0 for plenty.
	Memory uintptr
	// NoUnifiedMemory makes the devices report that they have no unified memory.
	NoUnifiedMemory bool
	// MaxThreads is what a team may have, or 0 for 8.
	MaxThreads int
	// NoGo makes the devices report that they cannot run Go kernels.
	NoGo bool
	// Arch is the devices' architecture. The default is "fake".
	Arch string
	// Kernels are the functions of [Image].
	Kernels map[string]func(*rtl.Launch) error

	t testing.TB

	mu       sync.Mutex // guards the fields below, and the devices
	hook     func(Call) error
	calls    map[Call]int
	external []rtl.PinnedRegion
}

// New returns a plugin that reports to t.
func New(t testing.TB) *Plugin { return &Plugin{t: t, calls: map[Call]int{}} }

// Provider returns p under the name "fake".
func (p *Plugin) Provider() rtl.Provider {
	return rtl.Provider{Name: "fake", New: func(envcfg.Config) rtl.Plugin { return p }}
}

// Intercept has hook called, with no lock held, as each call takes effect. An error
// from it fails that call.
func (p *Plugin) Intercept(hook func(Call) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Calls returns how many calls of one kind have taken effect or failed.
func (p *Plugin) Calls(c Call) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[c]
}

// PinExternally pins host as an application does, through the vendor's own library.
func (p *Plugin) PinExternally(host []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	begin := raw.Address(host)
	p.external = append(p.external, rtl.PinnedRegion{Host: begin, Size: uintptr(len(host)), Device: rtl.Ptr(begin + PinOffset)})
}

func (p *Plugin) call(c Call) error {
	p.mu.Lock()
	p.calls[c]++
	hook := p.hook
	p.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(c)
}

func (p *Plugin) violation(format string, args ...any) error {
	err := fmt.Errorf("fakegpu: "+format, args...)
	p.t.Error(err)
	return err
}

// Devices implements [rtl.Plugin].
func (p *Plugin) Devices() (list []rtl.Info, _ error) {
	for i := range 2 {
		list = append(list, rtl.Info{Name: "fake GPU", UID: fmt.Sprint("fake-", i), Arch: cmp.Or(p.Arch, "fake"), Memory: envcfg.Bytes(p.Memory),
			Cores: 2, Teams: 3, Threads: 2, MaxTeams: 64, MaxThreads: cmp.Or(p.MaxThreads, 8), UnifiedMemory: !p.NoUnifiedMemory, RunsGo: !p.NoGo})
	}
	return list, nil
}

// Open implements [rtl.Plugin].
func (p *Plugin) Open(int) (rtl.Driver, error) {
	if err := p.call(Open); err != nil {
		return nil, err
	}
	d := &device{plugin: p}
	if p.Bare {
		return struct{ rtl.Driver }{d}, nil
	}
	return d, nil
}

type device struct {
	plugin  *Plugin
	memory  interval.Map[rtl.Kind]
	used    uintptr
	locked  interval.Map[struct{}]
	queues  int
	markers int
}

func (d *device) Alloc(kind rtl.Kind, size uintptr) (rtl.Ptr, error) {
	p := d.plugin
	if err := p.call(Alloc); err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if kind == rtl.DeviceMemory && p.Memory != 0 && size > p.Memory-d.used {
		return 0, rtl.ErrOutOfMemory
	}
	memory, err := osmem.Map(size)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", rtl.ErrOutOfMemory, err)
	}
	raw.Fill(raw.View(memory, size), Garbage)
	d.memory.Insert(uintptr(memory), uintptr(memory)+size, kind)
	if kind == rtl.DeviceMemory {
		d.used += size
	}
	return rtl.Ptr(memory), nil
}

// Free frees the memory even when it is made to fail.
func (d *device) Free(kind rtl.Kind, ptr rtl.Ptr, size uintptr) error {
	p := d.plugin
	failure := p.call(Free)
	p.mu.Lock()
	defer p.mu.Unlock()
	it := d.memory.At(uintptr(ptr))
	if it == nil || *it != (interval.Item[rtl.Kind]{Begin: uintptr(ptr), End: uintptr(ptr) + size, Value: kind}) {
		return p.violation("free of %d bytes of %v memory at %#x, which is no allocation", size, kind, ptr)
	}
	d.memory.Delete(uintptr(ptr))
	if kind == rtl.DeviceMemory {
		d.used -= size
	}
	if err := osmem.Unmap(raw.Pointer(ptr), size); err != nil {
		return err
	}
	return failure
}

func (d *device) Lock(host []byte) (rtl.Ptr, error) {
	p := d.plugin
	if err := p.call(Lock); err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	begin := raw.Address(host)
	end := begin + uintptr(len(host))
	if _, external := p.findExternal(begin); external || d.locked.First(begin, end) != nil || d.memory.First(begin, end) != nil {
		return 0, p.violation("lock of %d bytes at %#x, which are pinned already", len(host), begin)
	}
	d.locked.Insert(begin, end, struct{}{})
	return rtl.Ptr(begin + PinOffset), nil
}

// Unlock unlocks the memory even when it is made to fail.
func (d *device) Unlock(host []byte) error {
	p := d.plugin
	failure := p.call(Unlock)
	p.mu.Lock()
	defer p.mu.Unlock()
	begin := raw.Address(host)
	if it := d.locked.At(begin); it == nil || it.Begin != begin || it.End != begin+uintptr(len(host)) {
		return p.violation("unlock of %d bytes at %#x, which the runtime has not locked", len(host), begin)
	}
	d.locked.Delete(begin)
	return failure
}

func (d *device) FindPinned(host []byte) (rtl.PinnedRegion, bool, error) {
	d.plugin.mu.Lock()
	defer d.plugin.mu.Unlock()
	r, found := d.plugin.findExternal(raw.Address(host))
	return r, found, nil
}

func (p *Plugin) findExternal(addr uintptr) (rtl.PinnedRegion, bool) {
	for _, r := range p.external {
		if addr-r.Host < r.Size {
			return r, true
		}
	}
	return rtl.PinnedRegion{}, false
}

func (d *device) Close() error {
	d.plugin.mu.Lock()
	defer d.plugin.mu.Unlock()
	if !d.memory.Empty() || !d.locked.Empty() || d.queues != 0 || d.markers != 0 {
		return d.plugin.violation("closed with memory (%v), locks (%v), %d queues or %d markers left",
			!d.memory.Empty(), !d.locked.Empty(), d.queues, d.markers)
	}
	return nil
}

// bytes returns device memory, which must lie in one live allocation.
func (d *device) bytes(ptr rtl.Ptr, size uintptr) ([]byte, error) {
	d.plugin.mu.Lock()
	defer d.plugin.mu.Unlock()
	if it := d.memory.At(uintptr(ptr)); size == 0 || it == nil || uintptr(ptr)+size > it.End {
		return nil, d.plugin.violation("access to %d bytes at %#x, which are not in an allocation", size, ptr)
	}
	return raw.Bytes(ptr, size), nil
}

// checkPinned checks that a buffer which is said to be pinned is, from end to end.
func (d *device) checkPinned(b rtl.HostBuffer) error {
	if b.Pinned == 0 {
		return nil
	}
	p := d.plugin
	p.mu.Lock()
	defer p.mu.Unlock()
	begin := raw.Address(b.Bytes)
	want, limit := rtl.Ptr(begin+PinOffset), uintptr(0)
	if it := d.locked.At(begin); it != nil {
		limit = it.End
	} else if r, found := p.findExternal(begin); found {
		limit = r.Host + r.Size
	} else if it := d.memory.At(begin); it != nil && it.Value != rtl.DeviceMemory {
		want, limit = rtl.Ptr(begin), it.End
	}
	if b.Pinned != want || begin+uintptr(len(b.Bytes)) > limit {
		return p.violation("%d bytes at %#x are not pinned at %#x", len(b.Bytes), begin, b.Pinned)
	}
	return nil
}
