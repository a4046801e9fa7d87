//go:build linux && cgo

package main

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A loadedLibrary is a library on one device, with the variables that it has in the table.
type loadedLibrary struct {
	*library
	mapped []bridge.Variable
}

// catchUp unloads the libraries that have gone, and loads the new ones. So a device
// that the program never uses is never opened, and runs no constructors.
func (d *device) catchUp(r *roster) error {
	if d.seen.Load() == r || d == host {
		return nil
	}
	return d.reload()
}

var errInConstructor = errors.New("a constructor of a device's variable cannot offload to that device, which is still loading")

func (d *device) reload() error {
	if d.loader.Load() == int64(unix.Gettid()) { // A call from C stays on its thread.
		return errInConstructor
	}
	gone, err := d.follow()
	// An image may be the last to need a shared library, whose destructors may offload.
	for _, l := range slices.Backward(gone) {
		err = errors.Join(err, hooks.Unload(d.Device, l.image))
	}
	if err != nil {
		return fmt.Errorf("cannot load the program's images on device %d: %w", d.Num(), err)
	}
	return nil
}

// follow brings the device's table up to date, and returns the libraries that have left it.
func (d *device) follow() (gone []*library, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loader.Store(int64(unix.Gettid()))
	defer d.loader.Store(0)
	r := current.Load()
	d.loaded = slices.DeleteFunc(d.loaded, func(l loadedLibrary) bool {
		if slices.Contains(r.libraries, l.library) {
			return false
		}
		for _, v := range l.mapped {
			err = errors.Join(err, hooks.RemoveVariable(d.Device, v))
		}
		gone = append(gone, l.library)
		return true
	})
	for _, l := range r.libraries {
		if err == nil && l.image != nil && !slices.ContainsFunc(d.loaded, func(there loadedLibrary) bool { return there.library == l }) {
			err = d.load(l)
		}
	}
	if err == nil {
		d.seen.Store(r)
	}
	return gone, err
}

func (d *device) load(l *library) error {
	module, err := hooks.Load(d.Device, l.image)
	if err != nil {
		return err
	}
	loaded := loadedLibrary{library: l}
	for _, v := range l.variables {
		mapped, err := d.locate(module, v)
		if err == nil {
			err = hooks.AddVariable(d.Device, mapped)
		}
		switch {
		case err == nil:
			loaded.mapped = append(loaded.mapped, mapped)
		case errors.Is(err, target.ErrInUse): // An earlier library defines it too.
		case errors.Is(err, target.ErrNoSymbol):
			report("error", "Failed to load symbol %s", v.Name)
		default:
			return err
		}
	}
	d.loaded = append(d.loaded, loaded)
	return nil
}

// locate finds the device's side of a variable.
func (d *device) locate(module rtl.Module, v variable) (bridge.Variable, error) {
	p, size, err := module.Variable(v.Name)
	if err != nil {
		return v.Variable, err
	}
	v.Device = p
	word := unsafe.Slice((*rtl.Ptr)(raw.Pointer(p)), 1)
	switch {
	case v.indirect:
		address := make([]rtl.Ptr, 1)
		err = target.Copy(host.Device, address, d.Device, word)
		v.Device = address[0]
	case size < v.Size:
		err = fmt.Errorf("%s has %d bytes on the host, and only %d on the device", v.Name, v.Size, size)
	case v.refersTo != 0 && unified():
		err = target.Copy(d.Device, word, host.Device, []rtl.Ptr{v.refersTo})
	}
	return v.Variable, err
}
