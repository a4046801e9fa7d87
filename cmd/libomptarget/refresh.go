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

// A loadedLibrary is a library that one device has loaded. mapped lists the library's `declare
// target` variables that have been added to the device's table.
type loadedLibrary struct {
	*library
	mapped []bridge.Variable
}

// refresh makes the device match the snapshot snap: it unloads the libraries that have gone, and loads
// the new ones. Because this happens on use, a device that the program never uses is never opened,
// and runs no constructors.
func (d *device) refresh(snap *snapshot) error {
	if d.matched.Load() == snap || d == host {
		return nil
	}
	return d.reload()
}

var errInConstructor = errors.New("a constructor of a device's variable cannot offload to that device, which is still loading")

// reload is the slow path of refresh.
func (d *device) reload() error {
	// A call from C stays on its OS thread. So if this thread is already loading an image, the call
	// comes from one of that image's constructors, and waiting for d.mu would deadlock.
	if d.loadingThread.Load() == int64(unix.Gettid()) {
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

// updateLoaded loads the libraries that are new in the current snapshot. For each library that is
// no longer in the snapshot, it removes the variables from the device's table, and returns the
// library for the caller to unload.
func (d *device) updateLoaded() (gone []*library, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loadingThread.Store(int64(unix.Gettid()))
	defer d.loadingThread.Store(0)
	snap := current.Load()
	d.loaded = slices.DeleteFunc(d.loaded, func(l loadedLibrary) bool {
		if slices.Contains(snap.libraries, l.library) {
			return false
		}
		for _, v := range l.mapped {
			err = errors.Join(err, hooks.RemoveVariable(d.Device, v))
		}
		gone = append(gone, l.library)
		return true
	})
	for _, l := range snap.libraries {
		isLoaded := slices.ContainsFunc(d.loaded, func(loaded loadedLibrary) bool { return loaded.library == l })
		if err == nil && l.image != nil && !isLoaded {
			err = d.load(l)
		}
	}
	if err == nil {
		d.matched.Store(snap)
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

// locate returns v with its device address filled in. For a variable with a link clause, the
// image's symbol is a pointer to the variable. Under unified shared memory, locate sets that
// pointer to the host's variable.
func (d *device) locate(module rtl.Module, v variable) (bridge.Variable, error) {
	p, size, err := module.Variable(v.Name)
	if err != nil {
		return v.Variable, err
	}
	v.Device = p
	symbol := unsafe.Slice((*rtl.Ptr)(raw.Pointer(p)), 1) // used only if the symbol holds a pointer
	switch {
	case v.indirect:
		address := make([]rtl.Ptr, 1)
		err = target.Copy(host.Device, address, d.Device, symbol)
		v.Device = address[0]
	case size < v.Size:
		err = fmt.Errorf("%s has %d bytes on the host, and only %d on the device", v.Name, v.Size, size)
	case v.refersTo != 0 && unified():
		err = target.Copy(d.Device, symbol, host.Device, []rtl.Ptr{v.refersTo})
	}
	return v.Variable, err
}
