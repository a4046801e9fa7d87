package mapping_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Mapping a range that lies within an entry raises that entry's reference count. Mapping a range
// that only partly overlaps an entry is an error.
func Example() {
	runtime, err := target.New(target.Config{Config: envcfg.Default(), Providers: []rtl.Provider{generic.Provider()}})
	check(err)
	defer runtime.Close()
	dev, err := runtime.Device(0)
	check(err)

	x := make([]int64, 100)
	check(dev.Enter(target.Slice(target.To, x[:50]).Named("x[:50]")))
	check(dev.Enter(target.Slice(target.To, x[10:20])))
	for _, entry := range dev.Mappings() {
		fmt.Printf("%s has %d bytes and the count %d\n", entry.Name, entry.Size, entry.Dynamic)
	}

	err = dev.Enter(target.Slice(target.To, x[40:60]).Named("x[40:60]"))
	if failure, ok := errors.AsType[*mapping.Error](err); ok && errors.Is(err, mapping.ErrOverlap) {
		fmt.Println(failure.Name, "overlaps", failure.Conflict.Name)
	}
	// Output:
	// x[:50] has 400 bytes and the count 2
	// x[40:60] overlaps x[:50]
}

func ExampleError() {
	fmt.Println(&mapping.Error{Device: 1, Source: mapping.Source{File: "main.go", Line: 12},
		Name: "x", Host: 0x1000, Size: 80, Err: mapping.ErrNotPresent})
	// Output:
	// omptarget: main.go:12: device 1: x (80 bytes at 0x1000): is not mapped, and the present modifier requires that
}
