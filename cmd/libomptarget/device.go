//go:build linux

package main

// #include "abi.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// start sets these variables, before any thread's first call returns.
var (
	hooks    *bridge.Hooks[*target.Runtime, *target.Device, *target.Image]
	settings envcfg.Config
	rt       *target.Runtime
	devices  []*device
	host     *device
)

// A device is a device of the runtime, with the libraries that it has loaded.
type device struct {
	*target.Device
	uid *C.char

	matched       atomic.Pointer[snapshot] // the snapshot whose libraries the device has loaded
	mu            sync.Mutex               // guards loaded; held while an image's constructors run
	loaded        []loadedLibrary
	loadingThread atomic.Int64 // the thread that holds mu, or 0
}

// start makes the runtime and its devices. It runs once, on the first call into Go.
func start() {
	var all []envcfg.Setting
	settings, all = envcfg.Parse(getenv)
	for _, s := range all {
		if s.Warning != "" {
			report("warning", "%s", s.Warning)
		}
	}
	cfg := target.Config{Config: settings, Providers: []rtl.Provider{hostImageProvider()}}
	cfg.Plugins = nil // Ignore OMPGO_PLUGINS: there is only one provider.
	var err error
	rt, err = target.New(cfg)
	if err != nil {
		abort(1, "%v", err)
	}
	hooks = bridge.Get[*target.Runtime, *target.Device, *target.Image]()
	hooks.Trust(rt)

	wrap := func(d *target.Device) *device { return &device{Device: d, uid: C.CString(d.Info().UID)} }
	host = wrap(rt.Host())
	for _, d := range rt.Plugins()[0].Devices {
		devices = append(devices, wrap(d))
	}
	publish(nil)
	if d, err := rt.DefaultDevice(); err == nil && settings.LocalRank != 0 && d.Num() != 0 {
		C.preset_default_device(C.int(d.Num()))
	}
}

// device returns the device with that number, and aborts if there is none.
func (snap *snapshot) device(num int) *device {
	switch n := len(snap.devices); {
	case 0 <= num && num < n:
		return snap.devices[num]
	case num != n && num != target.InitialDevice:
		abort(num, `"invalid value" device number '%d' out of range, only %d devices available`, num, n)
	}
	return host
}

// deviceOf returns a device without loading any library. It is for routines that do not use the
// table.
func deviceOf(num C.int) *device { return current.Load().device(int(num)) }

// loadedDevice returns a device whose table has the variables of all libraries.
func loadedDevice(num C.int) *device {
	snap := currentSnapshot()
	d := snap.device(int(num))
	// A call from an image's constructor sees the table without that image's variables.
	if err := d.refresh(snap); err != nil && !errors.Is(err, errInConstructor) {
		abort(int(num), "%v", err)
	}
	return d
}

//export goCountDevices
func goCountDevices() C.int { return C.int(len(current.Load().devices)) }

const invalidDevice = -2 // omp_invalid_device

//export goDeviceFromUID
func goDeviceFromUID(uid *C.char) C.int {
	count := goCountDevices()
	switch d, found := rt.DeviceByUID(C.GoString(uid)); {
	case found && d.IsHost():
		return count
	case found && count != 0:
		return C.int(d.Num())
	}
	return invalidDevice
}

//export goUIDFromDevice
func goUIDFromDevice(num C.int) *C.char {
	if num == invalidDevice {
		return nil
	}
	return deviceOf(num).uid
}

//export goPrintDevice
func goPrintDevice(num C.int64_t) C.int {
	about := deviceOf(C.int(num)).Info()
	printText(fmt.Sprintf("Name: %s\nUID: %s\nArchitecture: %s\nCores: %d\nMemory: %v\n",
		about.Name, about.UID, about.Arch, about.Cores, about.Memory))
	return 1
}

//export goSetInfo
func goSetInfo(flags C.uint32_t) { rt.SetInfo(envcfg.InfoFlags(flags)) }

//export goDumpTables
func goDumpTables() {
	for num := range current.Load().devices {
		loadedDevice(C.int(num))
	}
	var text strings.Builder
	_ = rt.DumpTables(&text) // Writing to a Builder cannot fail.
	printText(text.String())
}
