package target

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
	_ "github.com/omptarget-go/omptarget/plugins/generic" // Every program can run on its own cores.
	"github.com/omptarget-go/omptarget/rtl"
)

// chooseProviders sets r.providers to the plugins that the settings name, or else to all of from.
func (r *Runtime) chooseProviders(from []rtl.Provider) error {
	var names []string
	for _, p := range from {
		if p.New == nil {
			return invalid("plugin %q has no New function", p.Name)
		}
		names = append(names, p.Name)
	}
	if r.settings.Plugins == nil {
		r.providers = slices.Clone(from)
	}
	for _, name := range r.settings.Plugins {
		i := slices.Index(names, name)
		if i < 0 {
			return invalid("there is no plugin %q, only %s", name, strings.Join(names, ", "))
		}
		r.providers = append(r.providers, from[i])
	}
	return nil
}

// chooseRegistered is chooseProviders for the default runtime. An unknown name is treated like any
// bad value in the environment: it gives a warning, and the default applies.
func (r *Runtime) chooseRegistered() {
	all := rtl.Registered()
	if err := r.chooseProviders(all); err != nil {
		fmt.Fprintf(os.Stderr, "omptarget warning: ignoring OMPGO_PLUGINS: %v; using all\n", strings.TrimPrefix(err.Error(), ErrInvalid.Error()+": "))
		r.providers = all
	}
}

// A PluginStatus is what one plugin found.
type PluginStatus struct {
	Name    string
	Devices []*Device
	Reason  error // why there are none
}

// discover asks each plugin for its devices, on the first call only.
func (r *Runtime) discover() {
	r.discovery.Do(func() {
		if r.deferProviders {
			r.chooseRegistered()
		}
		for _, provider := range r.providers {
			r.plugins = append(r.plugins, r.probe(provider))
		}
	})
}

// probe makes one plugin, and appends its devices to r.devices.
func (r *Runtime) probe(provider rtl.Provider) PluginStatus {
	status := PluginStatus{Name: provider.Name}
	if r.settings.Offload == envcfg.OffloadDisabled {
		status.Reason = errors.New("OMP_TARGET_OFFLOAD is disabled")
		return status
	}
	plugin := provider.New(r.settings)
	if plugin == nil {
		status.Reason = invalid("its New function has returned nil")
		return status
	}
	found, err := plugin.Devices()
	for i, info := range found {
		d := &Device{runtime: r, num: len(r.devices), info: info, source: plugin, index: i}
		r.devices = append(r.devices, d)
		status.Devices = append(status.Devices, d)
	}
	if len(found) == 0 {
		status.Reason = err
		if err == nil {
			status.Reason = errors.New("it found no device")
		}
	}
	return status
}

// Plugins returns what each plugin found, in the order of the devices.
func (r *Runtime) Plugins() []PluginStatus {
	if !r.exists() {
		return nil
	}
	r.discover()
	list := slices.Clone(r.plugins)
	for i := range list {
		list[i].Devices = slices.Clone(list[i].Devices)
	}
	return list
}
