package pluginlayer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/rtl"
)

var errNoLoader = fmt.Errorf("%w: its plugin loads no images", rtl.ErrWrongImage)

// modules are the images that a device has loaded, oldest first.
type modules []*module

// A module is a driver's module that removes itself from its device's list when it is unloaded.
type module struct {
	rtl.Module
	device *Device
}

func (m *module) Unload() error {
	d := m.device
	d.mu.Lock()
	d.modules = slices.DeleteFunc(d.modules, func(other *module) bool { return other == m })
	d.mu.Unlock()
	return m.Module.Unload()
}

// Load loads an image. The module stays loaded until its Unload is called or the device closes.
func (d *Device) Load(image []byte) (rtl.Module, error) {
	loader, ok := d.driver.(rtl.Loader)
	if !ok {
		return nil, errNoLoader
	}
	loaded, err := loader.Load(image)
	if err != nil {
		return nil, err
	}
	m := &module{loaded, d}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.modules = append(d.modules, m)
	return m, nil
}

func (ms modules) unload() (err error) {
	for i := len(ms) - 1; i >= 0; i-- {
		err = errors.Join(err, ms[i].Module.Unload())
	}
	return err
}
