package rtl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
)

func noPlugin(envcfg.Config) Plugin { return nil }

func emptyRegistry(t *testing.T) {
	saved := registry.providers
	registry.providers = nil
	t.Cleanup(func() { registry.providers = saved })
}

func wantRegistered(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, p := range Registered() {
		got = append(got, p.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("registered: %q, want %q", got, want)
	}
}

func TestRegisteredIsByNameWithFallbacksLast(t *testing.T) {
	emptyRegistry(t)
	Register(Provider{Name: "generic", Fallback: true, New: noPlugin})
	Register(Provider{Name: "zeta", New: noPlugin})
	Register(Provider{Name: "cpu", Fallback: true, New: noPlugin})
	Register(Provider{Name: "cuda", New: noPlugin})
	Registered()[0].Name = "changed by a caller"
	wantRegistered(t, "cuda", "zeta", "cpu", "generic")
}

func TestRegisterRefuses(t *testing.T) {
	emptyRegistry(t)
	Register(Provider{Name: "cuda", New: noPlugin})
	for want, p := range map[string]Provider{
		"Name":                       {New: noPlugin},
		"New":                        {Name: "other"},
		`"cuda" is registered twice`: {Name: "cuda", Fallback: true, New: noPlugin},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panic: %s, want one that says %s", got, want)
				}
			}()
			Register(p)
		})
	}
	wantRegistered(t, "cuda")
}
