package raw

import (
	"runtime/debug"
	"testing"
)

func TestFaultsPassesOtherPanicsOn(t *testing.T) {
	defer func() {
		if got := recover(); got != "a mapper's panic" {
			t.Errorf("recovered %v", got)
		}
		if debug.SetPanicOnFault(false) {
			t.Error("the goroutine still panics on faults")
		}
	}()
	Faults(func() { panic("a mapper's panic") })
}
