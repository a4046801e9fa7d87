package rtl

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
)

// A Provider makes one plugin for each runtime.
type Provider struct {
	// Name is the lower-case name that OMPGO_PLUGINS knows the plugin by.
	Name string
	// Fallback puts the plugin's devices after those of all others.
	Fallback bool
	// New must be cheap: finding the devices is the job of [Plugin.Devices].
	New func(envcfg.Config) Plugin
}

var registry struct {
	sync.Mutex
	providers []Provider
}

// Register offers a plugin to every runtime made afterwards, and to the default one
// until that has looked for devices. Call it from an init function.
// It panics if p is incomplete or its name is taken.
func Register(p Provider) {
	registry.Lock()
	defer registry.Unlock()
	if p.Name == "" || p.New == nil {
		panic("rtl: Register needs a Name and a New function")
	}
	if slices.ContainsFunc(registry.providers, func(q Provider) bool { return q.Name == p.Name }) {
		panic(fmt.Sprintf("rtl: plugin %q is registered twice", p.Name))
	}
	registry.providers = append(registry.providers, p)
}

// Registered returns the providers in the order of their devices: by name, and
// fallbacks last.
func Registered() []Provider {
	registry.Lock()
	defer registry.Unlock()
	rank := func(p Provider) int {
		if p.Fallback {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(slices.Values(registry.providers), func(a, b Provider) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name))
	})
}
