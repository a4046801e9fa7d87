package fakegpu

import (
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// Image is the only image that the devices load. It has the plugin's Kernels, whose
// teams have at most MaxCompiledThreads, and one variable: "table", of TableSize zeros.
const (
	Image              = "fake image"
	MaxCompiledThreads = 200
	TableSize          = 24
)

type module struct {
	device *device
	table  rtl.Ptr
}

func (d *device) Load(image []byte) (rtl.Module, error) {
	if err := d.plugin.call(Load); err != nil {
		return nil, err
	}
	if string(image) != Image {
		return nil, fmt.Errorf("%w: %q is not for a fake GPU", rtl.ErrWrongImage, image)
	}
	table, err := d.Alloc(rtl.DeviceMemory, TableSize)
	if err != nil {
		return nil, err
	}
	clear(raw.Bytes(table, TableSize))
	return module{d, table}, nil
}

func (m module) Function(name string) (rtl.Function, error) {
	if f := m.device.plugin.Kernels[name]; f != nil {
		return function(f), nil
	}
	return nil, fmt.Errorf("%w: %s", rtl.ErrNoSymbol, name)
}

func (m module) Variable(name string) (rtl.Ptr, uintptr, error) {
	if name != "table" {
		return 0, 0, fmt.Errorf("%w: %s", rtl.ErrNoSymbol, name)
	}
	return m.table, TableSize, nil
}

func (m module) Unload() error { return m.device.Free(rtl.DeviceMemory, m.table, TableSize) }

type function func(*rtl.Launch) error

func (function) MaxThreads() int { return MaxCompiledThreads }
