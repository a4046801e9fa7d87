package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

// A subject is the plugin that a step tests, with its settings.
type subject struct {
	options
	provider rtl.Provider
	settings envcfg.Config
}

// doStep runs one step in this process. It is what "ompcheck -step" does.
func doStep(o options, name string) error {
	s := subject{options: o}
	s.settings = envcfg.Load()
	providers := rtl.Registered()
	i := slices.IndexFunc(providers, func(p rtl.Provider) bool {
		return slices.Contains(plugins, p.Name) && slices.Equal(s.settings.Plugins, []string{p.Name})
	})
	if i < 0 {
		return fmt.Errorf("a step needs OMPGO_PLUGINS to be %s", strings.Join(plugins, " or "))
	}
	s.provider = providers[i]

	names := []string{"devices", "contract"}
	switch name {
	case "devices":
		devices, why := s.provider.New(s.settings).Devices()
		if len(devices) == 0 {
			return message{Reason: fmt.Sprint(why)}.send()
		}
		return message{Devices: devices}.send()
	case "contract":
		images, err := s.images("*")
		if err != nil {
			return err
		}
		return conformance.CheckPlugin(s.provider, s.settings, images...)
	}
	for _, b := range benchmarks {
		names = append(names, b.name)
		if b.name == name {
			return s.measure(b.run)
		}
	}
	return fmt.Errorf("there is no step %q, only %s", name, strings.Join(names, ", "))
}

// images returns the bundle's images that match a pattern. It fails if there
// are none.
func (o options) images(pattern string) (images [][]byte, err error) {
	folder := o.file("images")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if match, _ := filepath.Match(pattern, entry.Name()); match {
			image, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			images = append(images, image)
		}
	}
	if images == nil {
		return nil, fmt.Errorf("%s has no %s; ompbundle -amd names the AMD processors to compile for", folder, pattern)
	}
	return images, nil
}
