package target

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// An Image is compiled kernels and their global variables, for one or more kinds of device.
type Image struct {
	binaries [][]byte // alternatives, each for some kind of device
}

// NewImage returns an image that consists of alternative binaries, such as PTX, a cubin or an AMD
// code object. When a device first needs the image, it loads the first binary that is meant for it.
// The bytes must never change afterwards.
func NewImage(forms ...[]byte) *Image { return &Image{binaries: forms} }

// ImageKernel returns the kernel with that name in an image. It is launched like any other,
// and P holds its parameters in their order. Each is laid out as in Go, so a slice is a
// pointer and two 64-bit lengths. After them comes a pointer for each [Raw] argument with
// TARGET_PARAM.
//
// Under [Loop] the device may start fewer threads than there are iterations, so the kernel
// must stride through them.
func ImageKernel[P any](image *Image, name string) *Kernel[P] {
	return &Kernel[P]{kernel: rtl.Kernel{Name: name}, image: image}
}

// ImageVariable returns d's copy of a global variable of an image, as device memory for
// kernels and [Copy]. T must hold no pointers.
//
//go:noinline
func ImageVariable[T any](d *Device, image *Image, name string) ([]T, error) {
	memory := memoryOf[T](nil)
	memory.Name = name
	p, size, err := d.variable(image, name)
	if err == nil {
		err = checkPlain(memory.Layout)
	}
	if err == nil && (memory.Layout.Size == 0 || size%memory.Layout.Size != 0) {
		err = invalid("its %d bytes are no whole number of %v", size, reflect.TypeFor[T]())
	}
	if err != nil {
		return nil, d.fail(site.Caller(), memory, err)
	}
	return sliceAt[T](p, int(size/memory.Layout.Size)), nil
}

// variable returns the address and size of d's copy of an image's variable, and from then on
// accepts that range as device memory.
func (d *Device) variable(image *Image, name string) (rtl.Ptr, uintptr, error) {
	if err := d.ready(); err != nil {
		return 0, 0, err
	}
	d.code.mu.Lock()
	defer d.code.mu.Unlock()
	module, err := d.load(image)
	if err != nil {
		return 0, 0, err
	}
	p, size, err := module.Variable(name)
	if err == nil && size != 0 {
		d.code.addVariable(uintptr(p), size)
	}
	return p, size, err
}

// loadedCode caches the code that a device has loaded.
type loadedCode struct {
	functions sync.Map // *rtl.Kernel to rtl.Function
	forms     sync.Map // formKey to *form
	images    sync.Map // *abi.Image to *Image

	mu      sync.Mutex // guards modules; held while the driver loads one
	modules map[*Image]rtl.Module

	variableMu sync.RWMutex           // guards variables; no lock is taken while it is held
	variables  interval.Map[struct{}] // the ranges that ImageVariable has returned
}

func (c *loadedCode) addVariable(begin, size uintptr) {
	c.variableMu.Lock()
	defer c.variableMu.Unlock()
	if c.variables.First(begin, begin+size) == nil {
		c.variables.Insert(begin, begin+size, struct{}{})
	}
}

// holds reports whether the range lies in a variable that ImageVariable has returned.
func (c *loadedCode) holds(p rtl.Ptr, size uintptr) bool {
	c.variableMu.RLock()
	defer c.variableMu.RUnlock()
	v := c.variables.At(uintptr(p))
	return v != nil && size <= v.End-uintptr(p)
}

// function returns the entry point on d of a kernel from ImageKernel.
func (d *Device) function(kernel *rtl.Kernel, image *Image) (rtl.Function, error) {
	if f, ok := d.code.functions.Load(kernel); ok {
		return f.(rtl.Function), nil
	}
	d.code.mu.Lock()
	defer d.code.mu.Unlock()
	module, err := d.load(image)
	if err != nil {
		return nil, err
	}
	f, err := module.Function(kernel.Name)
	if err == nil {
		d.code.functions.Store(kernel, f)
	}
	return f, err
}

// load returns d's module of an image, loading it on first use. d.code.mu is held.
func (d *Device) load(image *Image) (rtl.Module, error) {
	if module, ok := d.code.modules[image]; ok {
		return module, nil
	}
	switch {
	case image == nil || len(image.binaries) == 0:
		return nil, invalid("the image is empty")
	case d.IsHost():
		return nil, errNoCodeForHost
	}
	var refusals error
	for _, binary := range image.binaries {
		module, err := d.plugin.Load(binary)
		if errors.Is(err, ErrWrongImage) {
			refusals = errors.Join(refusals, err)
			continue
		} else if err != nil {
			return nil, err
		}
		if d.code.modules == nil {
			d.code.modules = map[*Image]rtl.Module{}
		}
		d.code.modules[image] = module
		return module, nil
	}
	return nil, refusals
}

var errNoCodeForHost = fmt.Errorf("%w: the host runs only Go kernels", ErrWrongImage)

// chooseCode finds the code that the launch runs on its device, and loads it if need be.
func (k *kernelRun) chooseCode() (err error) {
	k.construct.NoteKernel(k.device.table, k.directive != nil)
	switch d := k.device; {
	case k.image != nil:
		k.launch.Function, err = d.function(k.launch.Kernel, k.image)
	case k.directive != nil:
		err = k.chooseForm()
	case !d.info.RunsGo:
		err = fmt.Errorf("%w: it is Go code, which %s cannot run", ErrWrongImage, d.info.Name)
	}
	return err
}

// prepareImageArguments lays out the arguments of a kernel from ImageKernel. Its parameters must
// have been translated to device addresses.
func (k *kernelRun) prepareImageArguments() {
	args := raw.View(k.params, k.paramsType.Size())
	if len(k.raw) != 0 {
		args = append(k.argBytes[:0], args...)
		for _, list := range k.raw {
			for i := range list.args {
				if a := &list.args[i]; a.Type&rawTargetParam != 0 {
					args = raw.AppendWord(args, uintptr(a.Device))
				}
			}
		}
		k.argBytes = args
	}
	k.launch.Args = args
}
