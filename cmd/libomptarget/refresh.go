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

// A loadedLibrary is a library that one device has loaded, with the variables that it has added to
// the device's table.
type loadedLibrary struct {
	*library
	mapped []bridge.Variable
}

// refresh makes the device match the snapshot r: it unloads the libraries that have gone, and loads
// the new ones. Because this happens on use, a device that the program never uses is never opened,
// and runs no constructors.
func (d *device) refresh(r *snapshot) error {
	if d.matched.Load() == r || d == host {
		return nil
	}
	return d.reload()
}

var errInConstructor = errors.New("a constructor of a device's variable cannot offload to that device, which is still loading")

// reload is the slow path of refresh.
func (d *device) reload() error {
	if d.loader.Load() == int64(unix.Gettid()) { // A call from C stays on its thread.
		return errInConstructor
	}
	gone, err := d.updateLoaded()
	// Unload with no lock held. An image may be the last user of a shared library, whose
	// destructors may offload.
	for _, l := range slices.Backward(gone) {
		err = errors.Join(err, hooks.Unload(d.Device, l.image))
	}
	if err != nil {
		return fmt.Errorf("cannot load the program's images on device %d: %w", d.Num(), err)
	}
	return nil
}

// updateLoaded loads the new libraries, and removes from the table the variables of those that have
// gone. It returns the latter for the caller to unload.
func (d *device) updateLoaded() (gone []*library, err error) {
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
		d.matched.Store(r)
	}
	return gone, err
}

// load loads a library's image, and maps its `declare target` variables onto the image's copies.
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

// locate finds the device's address for a variable. Under unified shared memory it also points a
// link variable's reference at the host's variable.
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
