package target

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// tagTables has the tables by which a compiled form recognises the host's interface and func values. A table is
// replaced whenever a launch meets a new type or function, which happens a bounded number of times. Running kernels
// may still use the older tables, so none is freed.
type tagTables struct {
	mu     sync.Mutex // is held while latest is replaced
	latest atomic.Pointer[placedTable]
}

// A placedTable is a table with the address at which the device finds its slots.
type placedTable struct {
	*abi.TagTable
	slots uintptr
	older *placedTable // keeps the memory alive, because native code has only its address
}

// tagTable returns the address of the slots and the key of a table with all the words that the launch has admitted.
func (k *kernelRun) tagTable() (slots, key uintptr, err error) {
	f := k.lastForm
	placed := f.tables.latest.Load()
	if placed == nil || placed.TagTable != f.currentTable() {
		placed, err = k.placeTagTable()
		if err != nil {
			return 0, 0, err
		}
	}
	return placed.slots, uintptr(placed.Key), nil
}

func (f *form) currentTable() *abi.TagTable {
	if f.gpu != nil {
		return f.gpu.Tags.Table()
	}
	return f.native.Tags.Table()
}

// placeTagTable makes the form's current table available to its device.
func (k *kernelRun) placeTagTable() (*placedTable, error) {
	f := k.lastForm
	f.tables.mu.Lock()
	defer f.tables.mu.Unlock()
	table, older := f.currentTable(), f.tables.latest.Load()
	if older != nil && older.TagTable == table {
		return older, nil
	}
	start := unsafe.Pointer(&table.Slots[0]) // The device reads the slots as bytes.
	placed := &placedTable{table, uintptr(start), older}
	if f.gpu != nil {
		slots := raw.View(start, uintptr(len(table.Slots))*unsafe.Sizeof(table.Slots[0]))
		there, err := k.device.plugin.Reserve(rtl.DeviceMemory, uintptr(len(slots)))
		if err != nil {
			return nil, err
		}
		// Launches on other streams use the table too, so the copy must be complete.
		var s pluginlayer.Stream
		s.Bind(k.device.plugin)
		if err := cmp.Or(s.Upload(there, slots, 0), s.Wait(context.Background())); err != nil {
			return nil, err
		}
		placed.slots = uintptr(there)
	}
	f.tables.latest.Store(placed)
	return placed, nil
}
