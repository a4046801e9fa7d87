package amdgpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/codeobject"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// LLVM gathers the constructors and destructors of global variables in these kernels.
const (
	constructors = "amdgcn.device.init"
	destructors  = "amdgcn.device.fini"
)

const (
	// dynamicStack is the least that is added to the stack of each thread, where recursion or calls
	// through pointers keep the compiler from knowing the need.
	dynamicStack = 16 << 10
	// maxStack is what every GPU can give a thread: 8191 KiB for a wave of 64. Asking for more
	// than it can fails the hardware queue.
	maxStack = 8191 << 10 / 64
)

// A module is a loaded code object.
type module struct {
	device     *device
	kernels    map[string]*codeobject.Kernel
	image      []byte // an aligned copy outside the Go heap, because ROCr reads it until the unload
	reader     hsa.Reader
	executable hsa.Executable
	unloaded   atomic.Bool
}

// A function is a kernel of a module.
type function struct {
	*codeobject.Kernel
	device                 *device
	module                 *module
	object                 uint64
	kernargSize            uintptr // never 0
	groupSize, privateSize uint32  // the static bytes of LDS for a team, and of stack for a thread
	dynamicStack           bool
}

func (f *function) MaxThreads() int {
	return int(min(f.Kernel.MaxThreads, uint32(f.device.info.MaxThreads)))
}

func (d *device) Load(image []byte) (rtl.Module, error) {
	object, err := codeobject.Parse(image)
	if foreign, ok := errors.AsType[*codeobject.ForeignError](err); ok {
		return nil, d.wrongImage(foreign.Kind)
	}
	if err := cmp.Or(err, d.lost()); err != nil {
		return nil, err
	}
	if target, mismatch := object.Mismatch(d.targets); mismatch {
		return nil, d.wrongImage("for " + target.String())
	}
	m := &module{device: d, kernels: object.Kernels}
	if err := m.load(image); err != nil {
		return nil, errors.Join(d.explainLoad(object, err), m.release())
	}
	if err := m.runIfPresent(constructors); err != nil {
		return nil, errors.Join(err, m.release())
	}
	return m, nil
}

func (d *device) wrongImage(kind string) error {
	return fmt.Errorf("%w: the image is %s, and the device is %v", rtl.ErrWrongImage, kind, d.targets[0])
}

func (d *device) explainLoad(o *codeobject.Object, err error) error {
	switch {
	case errors.Is(err, hsa.IncompatibleArguments) || errors.Is(err, hsa.InvalidISAName):
		return fmt.Errorf("%w: %w", d.wrongImage("for "+o.Targets[0].String()), err)
	case errors.Is(err, hsa.InvalidCodeObject) && o.Version >= 6:
		return fmt.Errorf("%w; before ROCm 6.2, compile with -mcode-object-version=5: %w",
			d.wrongImage(fmt.Sprintf("a code object of version %d for %v that %s refuses", o.Version, o.Targets[0], d.info.Driver)), err)
	}
	return fmt.Errorf("cannot load the code object: %w", err)
}

func (m *module) load(image []byte) error {
	size := uintptr(len(image))
	memory, err := osmem.Map(size)
	if err != nil {
		return err
	}
	m.image = raw.View(memory, size)
	copy(m.image, image)
	m.reader, err = hsa.NewReader(raw.Address(m.image), size)
	if err != nil {
		return err
	}
	m.executable, err = hsa.NewExecutable()
	if err != nil {
		return err
	}
	return m.executable.Load(m.device.agent, m.reader)
}

// runIfPresent runs the named kernel on one thread and waits for it, if the module has such a kernel.
func (m *module) runIfPresent(name string) error {
	if m.kernels[name] == nil {
		return nil
	}
	f, err := m.Function(name)
	if err != nil {
		return err
	}
	e := &engine{device: m.device}
	return cmp.Or(e.Launch(&rtl.Launch{Function: f, Teams: 1, Threads: 1}), e.Wait(context.Background()))
}

func (m *module) Unload() error {
	if m.unloaded.Load() {
		return errors.New("the module has been unloaded already")
	}
	var err error
	if m.device.lost() == nil {
		err = m.runIfPresent(destructors)
	}
	return errors.Join(err, m.release())
}

func (m *module) release() (err error) {
	m.unloaded.Store(true)
	if m.device.lost() != nil {
		return nil // Packets that will never complete may refer to it.
	}
	if m.executable != 0 {
		err = m.executable.Destroy()
	}
	if m.reader != 0 {
		err = errors.Join(err, m.reader.Destroy())
	}
	if m.image != nil && err == nil { // Otherwise ROCr still has its address.
		err = osmem.Unmap(raw.Pointer(raw.Address(m.image)), uintptr(len(m.image)))
	}
	return err
}

// symbol finds a symbol of that kind. Without one it returns 0, and no error.
func (m *module) symbol(name string, kind hsa.SymbolKind) (hsa.Symbol, error) {
	if strings.ContainsRune(name, 0) || name == "" {
		return 0, nil
	}
	s, err := m.executable.Symbol(m.device.agent, name)
	if errors.Is(err, hsa.InvalidSymbolName) {
		return 0, nil
	}
	if q := (&queries{err}); ask(q, hsa.SymbolType.Of, s) != kind || q.err != nil {
		return 0, q.err
	}
	return s, nil
}

func (m *module) Function(name string) (rtl.Function, error) {
	k := m.kernels[name]
	if k == nil {
		return nil, fmt.Errorf("%w: kernel %q", rtl.ErrNoSymbol, name)
	}
	s, err := m.symbol(k.Symbol, hsa.KernelSymbol)
	if s == 0 && err == nil {
		return nil, fmt.Errorf("%w: %q, the descriptor of kernel %q", rtl.ErrNoSymbol, k.Symbol, name)
	}
	q := &queries{err}
	f := &function{Kernel: k, device: m.device, module: m, object: ask(q, hsa.KernelObject.Of, s),
		groupSize: ask(q, hsa.GroupSize.Of, s), privateSize: ask(q, hsa.PrivateSize.Of, s)}
	// ROCr 5.2 reports that no kernel has a dynamic stack, so the metadata counts too.
	f.dynamicStack = k.DynamicStack || ask(q, hsa.DynamicStack.Of, s)
	// The GPU reads as many bytes as the descriptor says, and Fill writes as many as the metadata says.
	f.kernargSize = uintptr(max(ask(q, hsa.KernargSize.Of, s), k.SegmentSize, k.SegmentAlign))
	if q.err == nil && f.kernargSize > codeobject.MaxSegmentSize {
		q.err = fmt.Errorf("its descriptor asks for %d bytes of arguments", f.kernargSize)
	}
	if q.err != nil {
		return nil, fmt.Errorf("cannot look up kernel %q: %w", name, q.err)
	}
	return f, nil
}

func (m *module) Variable(name string) (rtl.Ptr, uintptr, error) {
	s, err := m.symbol(name, hsa.VariableSymbol)
	if s == 0 && err == nil {
		return 0, 0, fmt.Errorf("%w: variable %q", rtl.ErrNoSymbol, name)
	}
	q := &queries{err}
	address, size := ask(q, hsa.VariableAddress.Of, s), ask(q, hsa.VariableSize.Of, s)
	if q.err != nil {
		return 0, 0, fmt.Errorf("cannot look up variable %q: %w", name, q.err)
	}
	return rtl.Ptr(address), uintptr(size), nil
}
