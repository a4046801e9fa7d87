package target

import (
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
	"github.com/omptarget-go/omptarget/rtl"
)

func init() {
	bridge.Provide(&bridge.Hooks[*Runtime, *Device, *Image]{
		Trust:  func(r *Runtime) { r.trusting = true },
		Owner:  (*Runtime).ownerOf,
		Load:   (*Device).module,
		Unload: (*Device).unload,
		SetDirective: func(kernel any, d *compiled.Directive) {
			kernel.(interface{ setDirective(*compiled.Directive) }).setDirective(d)
		},
		AddVariable: func(d *Device, v bridge.Variable) error {
			return d.onVariable(v, func(c *maptable.Construct, cl *maptable.Clause) error { return c.AddVariable(cl, v.Device) })
		},
		RemoveVariable: func(d *Device, v bridge.Variable) error {
			return d.onVariable(v, (*maptable.Construct).RemoveVariable)
		},
	})
}

func (d *Device) onVariable(v bridge.Variable, f func(*maptable.Construct, *maptable.Clause) error) error {
	cl := &maptable.Clause{Begin: v.Host, Size: v.Size, Name: v.Name}
	return d.onTable(site.Site{}, cl, func(c *maptable.Construct) error { return f(c, cl) })
}

func (d *Device) module(image *Image) (rtl.Module, error) {
	if err := d.ready(); err != nil {
		return nil, err
	}
	d.code.mu.Lock()
	defer d.code.mu.Unlock()
	return d.load(image)
}

// unload holds no lock while the image's destructors run.
func (d *Device) unload(image *Image) error {
	d.code.mu.Lock()
	module, ok := d.code.modules[image]
	delete(d.code.modules, image)
	d.code.functions.Clear() // Those of other images are looked up again.
	d.code.mu.Unlock()
	if !ok {
		return nil
	}
	return module.Unload()
}
