package load

import "testing"

func TestInRuntime(t *testing.T) {
	for path, want := range map[string]bool{
		runtimeModule + "/target":                                  true,
		runtimeModule + "/target/omprt":                            true,
		runtimeModule + "/rtl_test":                                true,
		runtimeModule + "/target [x/rtl.test]":                     true,
		runtimeModule + "/internal/runtime/site":                   true,
		runtimeModule + "/internal/front/testdata/x":               false,
		runtimeModule + "/internal/compiler/kernelrt/outline":      true,
		runtimeModule + "/internal/integration/kernels/testdata/x": false,
		runtimeModule + "/examples/heat":                           false,
		runtimeModule + "-fork/target":                             false,
		"example.com/target":                                       false,
	} {
		if got := inRuntime(path); got != want {
			t.Errorf("%s: got %t, want %t", path, got, want)
		}
	}
}
