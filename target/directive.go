package target

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/rtl"
)

// setDirective makes k the kernel of a directive. It is called before k's first launch.
func (k *Kernel[P]) setDirective(d *compiled.Directive) { k.directive = d }

// A form is the version of a directive's kernel that one device runs. If native and gpu are both
// nil, it is the Go form.
type form struct {
	native   *compiled.Native
	gpu      *compiled.GPU
	function rtl.Function // the GPU form's entry point, once loaded

	gaveUp atomic.Bool // the native form has given up, so the Go form runs instead

	device    *Device
	packs     uint32              // see formKey
	variables []compiled.Variable // the package variables that a compiled form uses
	tables    tagTables
}

// chooseForm sets k up to run the form of a directive's kernel that suits the launch's device.
func (k *kernelRun) chooseForm() (err error) {
	d, packs := k.device, k.directive.Registry.NumPacks()
	if k.lastForm == nil || k.lastForm.device != d || k.lastForm.packs != packs {
		k.lastForm, err = d.form(formKey{k.directive, packs})
		if err != nil {
			return err
		}
	}
	f := k.lastForm
	k.native, k.gpu = f.native, f.gpu
	if f.gaveUp.Load() {
		k.native = nil
	}
	if f.gpu != nil {
		k.launch.Function, k.launch.Body = f.function, nil
	}
	return nil
}

// A formKey is a directive, and the number of packs that its form is chosen from.
type formKey struct {
	directive *compiled.Directive
	packs     uint32
}

// form returns d's form of a directive's kernel, loading it on first use.
func (d *Device) form(key formKey) (f *form, err error) {
	if f, ok := d.code.forms.Load(key); ok {
		return f.(*form), nil
	}
	if d.info.RunsGo {
		f = d.cpuForm(key.directive)
	} else {
		f, err = d.gpuForm(key.directive)
		if err != nil {
			return nil, err
		}
	}
	f.packs = key.packs
	d.code.forms.Store(key, f)
	return f, nil
}

// cpuForm returns the native form if there is one that this machine can run, or else the Go form.
// It warns once if native code exists but cannot be used.
func (d *Device) cpuForm(directive *compiled.Directive) *form {
	if d.info.Arch != d.runtime.host.info.Arch { // Native code is compiled only for the host's processor.
		return &form{device: d}
	}
	native, err := directive.Native()
	if native != nil {
		return &form{device: d, native: native, variables: native.Variables}
	}
	if _, affectsAllKernels := errors.AsType[*compiled.MachineError](err); affectsAllKernels {
		d.runtime.warnOnce(fmt.Sprintf("kernels run as Go code: %v", err))
	} else if err != nil {
		d.runtime.warnOnce(fmt.Sprintf("the kernel at %v runs as Go code: %v", directive.Source, err))
	}
	return &form{device: d}
}

// gpuForm loads the GPU form that suits d's architecture.
func (d *Device) gpuForm(directive *compiled.Directive) (*form, error) {
	gpu, err := directive.GPU(d.info.Arch)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongImage, err)
	}
	if len(gpu.Locks) > maxLocks {
		return nil, fmt.Errorf("%w: it has critical sections of %d names, and a GPU's kernel may have %d", ErrWrongImage, len(gpu.Locks), maxLocks)
	}
	image, _ := d.code.images.LoadOrStore(gpu.Image, NewImage(gpu.Image.Bytes))
	module, err := d.module(image.(*Image))
	if err != nil {
		return nil, err
	}
	function, err := module.Function(gpu.Symbol)
	if err != nil {
		return nil, err
	}
	return &form{device: d, gpu: gpu, function: function, variables: gpu.Variables}, nil
}

// hostMemory returns the host memory of a package variable that a kernel uses. For a slice with a
// link clause that memory is the elements, and n is their number.
func hostMemory(v *compiled.Variable) (data unsafe.Pointer, size uintptr, n int) {
	data, t := v.Pointer.UnsafePointer(), v.Pointer.Type().Elem()
	if v.Kind != abi.LinkedSlice {
		return data, t.Size(), 0
	}
	s := (*raw.Header)(data)
	return s.Data, uintptr(s.Len) * t.Elem().Size(), s.Len
}

// startArguments returns the first part of a compiled kernel's arguments, which is the same for the
// native and GPU forms: l, and then an address and a length for each package variable.
func (k *kernelRun) startArguments(l *abi.Launch) ([]byte, error) {
	l.Device, l.ThreadLimit = int32(k.device.num), int32(k.threadLimit)
	args := append(k.argBytes[:0], raw.View(unsafe.Pointer(l), unsafe.Sizeof(*l))...)
	for i := range k.lastForm.variables {
		v := &k.lastForm.variables[i]
		if v.Kind == abi.Tags {
			slots, key, err := k.tagTable()
			if err != nil {
				return nil, k.finalError(err)
			}
			args = raw.AppendWord(raw.AppendWord(args, slots), key)
			continue
		}
		data, size, n := hostMemory(v)
		there := uintptr(data)
		switch {
		case size == 0:
			there = raw.Nowhere()
		case k.isHostLoop():
		case v.Kind != abi.Provided || k.gpu != nil || k.variables.isLocated(data):
			there = k.locate(data, size)
		}
		if there == 0 && v.Kind == abi.Provided {
			return nil, k.fail(&maptable.Clause{Begin: data, Size: size, Name: v.Name}, fmt.Errorf("%w, and the kernel needs all of it", ErrPartlyMapped))
		}
		args = raw.AppendWord(raw.AppendWord(args, there), uintptr(n))
	}
	return args, nil
}

// locate returns the address at which the kernel finds the given host memory, or 0 if the memory is
// not mapped.
func (k *kernelRun) locate(data unsafe.Pointer, size uintptr) uintptr {
	if there := k.implicit.Locate(data); there != 0 {
		return there
	}
	// Look at the launch's own clauses first: a copy made for this launch alone is not in the
	// table.
	for n, c := 0, &k.construct; n < c.Len(); n++ {
		if p, ok := c.Place(n); ok && c.Clause(n).Type&maptable.Private == 0 && p.Holds(uintptr(data), size) {
			return uintptr(p.Translate(uintptr(data)))
		}
	}
	if there, ok := k.device.find(data, size); ok {
		return uintptr(there)
	}
	if k.device.runtime.unified.Load() {
		return uintptr(data)
	}
	return 0
}
