package target

import (
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

// init gives the C library and package omprt the unexported functions that they need.
func init() {
	bridge.Provide(&bridge.Hooks[*Runtime, *Device, *Image]{
		Trust:  func(r *Runtime) { r.trustPointers = true },
		Owner:  (*Runtime).ownerOf,
		Load:   (*Device).module,
		Unload: (*Device).unload,
		SetDirective: func(kernel any, d *compiled.Directive) {
			kernel.(interface{ setDirective(*compiled.Directive) }).setDirective(d)
		},
		TeamCancellation: func(thread any) *uint32 { return &thread.(*Thread).parallel.cancellation },
		AddVariable: func(d *Device, v bridge.Variable) error {
			return d.onVariable(v, func(c *maptable.Construct, cl *maptable.Clause) error { return c.AddVariable(cl, v.Device) })
		},
		RemoveVariable: func(d *Device, v bridge.Variable) error {
			return d.onVariable(v, (*maptable.Construct).RemoveVariable)
		},
	})
}

// onVariable calls f with a construct on d's table and a clause that describes v.
func (d *Device) onVariable(v bridge.Variable, f func(*maptable.Construct, *maptable.Clause) error) error {
	cl := &maptable.Clause{Begin: v.Host, Size: v.Size, Name: v.Name}
	return d.onTable(site.Site{}, cl, func(c *maptable.Construct) error { return f(c, cl) })
}

// module returns d's module of an image, opening the device and loading the image if need be.
func (d *Device) module(image *Image) (rtl.Module, error) {
	if err := d.ready(); err != nil {
		return nil, err
	}
	d.code.mu.Lock()
	defer d.code.mu.Unlock()
	return d.load(image)
}

// unload removes an image from d. It holds no lock while the image's destructors run.
func (d *Device) unload(image *Image) error {
	d.code.mu.Lock()
	module, ok := d.code.modules[image]
	delete(d.code.modules, image)
	d.code.functions.Clear() // The functions of other images will be looked up again.
	d.code.mu.Unlock()
	if !ok {
		return nil
	}
	return module.Unload()
}
