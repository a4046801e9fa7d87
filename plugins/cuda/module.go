package cuda

import (
	"fmt"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A module is a loaded image.
type module struct {
	device *device
	handle cu.Module
	image  []byte // kept alive for the driver, which loads each kernel at its first use

	mu        sync.Mutex // guards functions
	functions map[string]*function
}

func (d *device) Load(image []byte) (rtl.Module, error) {
	description, err := d.card.inspect(image)
	if err != nil {
		return nil, err
	}
	// The image is copied because an embedded file need not be aligned, and because PTX must end in NUL.
	m := &module{device: d, image: slices.Concat(image, []byte{0}), functions: map[string]*function{}}
	var log string
	r, err := d.do("cuModuleLoadDataEx", func() (r cu.Result) {
		m.handle, log, r = d.api.LoadModule(m.image)
		return r
	})
	if err == nil {
		return m, nil
	}
	if r == cu.ErrNoBinaryForGPU || r == cu.ErrUnsupportedPTXVersion {
		err = fmt.Errorf("%w with the %s: %w", d.card.wrongImage(description), d.card.Driver, err)
	} else {
		err = fmt.Errorf("cannot load %s: %w", description, err)
	}
	if log != "" {
		err = fmt.Errorf("%w\n%s", err, log)
	}
	return nil, err
}

func (m *module) Unload() error {
	d := m.device
	return d.cleanUp("cuModuleUnload", func() cu.Result { return d.api.UnloadModule(m.handle) })
}

func (m *module) Variable(name string) (rtl.Ptr, uintptr, error) {
	d := m.device
	var p cu.DevicePtr
	var size uintptr
	r, err := d.do("cuModuleGetGlobal", func() (r cu.Result) {
		p, size, r = d.api.Global(m.handle, name)
		return r
	})
	if r == cu.ErrNotFound {
		err = fmt.Errorf("%w: the variable %q", rtl.ErrNoSymbol, name)
	}
	if err != nil {
		return 0, 0, err
	}
	return rtl.Ptr(p), size, nil
}

// Function returns the same *function each time for one name. A function caches limits that the
// driver keeps for each kernel, and a second copy of them could go out of date.
func (m *module) Function(name string) (rtl.Function, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.functions[name]; f != nil {
		return f, nil
	}
	d := m.device
	f := &function{device: d, name: name}
	r, err := d.do("cuModuleGetFunction", func() (r cu.Result) {
		f.handle, r = d.api.Function(m.handle, name)
		return r
	})
	if r == cu.ErrNotFound {
		return nil, fmt.Errorf("%w: the kernel %q", rtl.ErrNoSymbol, name)
	}
	if err == nil {
		err = f.queryLimits()
	}
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", name, err)
	}
	m.functions[name] = f
	return f, nil
}
