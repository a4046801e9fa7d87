package omprt

import (
	"testing"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// A plan's Access is converted to the runtime's without a table.
func TestAccessHasTheRuntimesBits(t *testing.T) {
	for public, internal := range map[Access]compiled.Access{
		Adds: compiled.Adds, Synchronises: compiled.Synchronises, Awaits: compiled.Awaits, Reslices: compiled.Reslices,
		Grows: compiled.Grows, Compares: compiled.Compares, Reinterprets: compiled.Reinterprets, Replaces: compiled.Replaces,
		HostOnly: compiled.HostOnly, Reduced: compiled.Reduced,
	} {
		if compiled.Access(public) != internal {
			t.Errorf("the fact %#x is %#x in the runtime", public, internal)
		}
	}
}
