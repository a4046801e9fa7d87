//go:build linux

package main

// #include "abi.h"
import "C"

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/target"
)

// goData carries out a construct that maps, unmaps or updates data.
//
//export goData
func goData(operation C.data_operation, at *C.location, num C.int64_t, count C.int32_t, arrays *C.map_arrays) {
	snap := currentSnapshot()
	source := snap.source(at)
	defer explainFault(source)
	d := snap.offloadTo(int(num), source)
	if d == host {
		return
	}
	c := newCall(snap)
	err := c.decode(arrays, int(count))
	switch {
	case err != nil:
	case operation == C.DATA_BEGIN:
		err = d.Enter(target.Raw(c.args), target.At(source))
		if err == nil {
			c.returnAddresses(arrays)
		}
	case operation == C.DATA_END:
		err = d.Exit(target.Raw(c.args), target.At(source))
	default:
		err = d.Update(target.Raw(c.args), target.At(source))
	}
	if err != nil {
		failConstruct(source, operation == C.DATA_UPDATE, err)
	}
	c.recycle()
}

// argumentsVersion is the version of kernel_arguments that clang 19 to 22 write.
const argumentsVersion = 3

// goLaunch launches the kernel of a target region. It returns false if the caller must run the
// region on the host instead.
//
//export goLaunch
func goLaunch(at *C.location, num C.int64_t, region C.uintptr_t, arguments *C.kernel_arguments) C.bool {
	snap := currentSnapshot()
	source := snap.source(at)
	defer explainFault(source)
	d := snap.offloadTo(int(num), source)
	if d == host {
		return false
	}
	c := newCall(snap)
	var err error
	switch k, found := snap.kernels[uintptr(region)]; {
	case !found:
		err = fmt.Errorf("host ptr 0x%016x does not have a matching target pointer", uintptr(region))
	case k.library.imageErr != nil:
		err = k.library.imageErr
	case arguments.version != argumentsVersion:
		err = fmt.Errorf("the kernel's arguments have version %d, and clang 22's have %d", arguments.version, argumentsVersion)
	default:
		err = c.decode(&arguments.arrays, int(arguments.count))
		if err == nil {
			err = k.Launch(d.Device, kernelParams{}, target.Raw(c.args), target.At(source))
		}
	}
	if err != nil {
		failConstruct(source, false, err)
	}
	c.recycle()
	return true
}

var errNoDevices = errors.New("OMP_TARGET_OFFLOAD is mandatory, and no device can run the program's images")

// offloadTo returns the device with the number num, after loading all libraries on it. It returns
// host if there are no devices and offloading is optional. Any failure aborts the program.
func (snap *snapshot) offloadTo(num int, source *target.Source) *device {
	if len(snap.devices) == 0 {
		if settings.Offload == envcfg.OffloadMandatory {
			failConstruct(source, false, errNoDevices)
		}
		return host
	}
	d := snap.device(num)
	if err := d.refresh(snap); err != nil {
		failConstruct(source, false, err)
	}
	return d
}

var unknownSource target.Source

// source returns the parsed source position of a construct.
func (snap *snapshot) source(at *C.location) *target.Source {
	if at == nil || at.position == nil {
		return &unknownSource
	}
	return snap.sources.get(uintptr(unsafe.Pointer(at.position)), parseSource)
}

// clang writes ";file;function;line;column;;" for a construct, and ";item;file;line;column;;" for
// an item of a map clause. Without -g it writes unknownPosition for both. The name of a file may
// itself hold semicolons.
const unknownPosition = ";unknown;unknown;0;0;;"

func stringAt(address uintptr) string { return C.GoString((*C.char)(raw.Pointer(address))) }

func parseSource(address uintptr) target.Source { return sourceOf(stringAt(address)) }

// sourceOf parses clang's position string for a construct. An unknown position gives the zero
// Source.
func sourceOf(position string) (s target.Source) {
	fields := strings.Split(strings.TrimSuffix(position, ";;"), ";")
	if n := len(fields); n >= 5 && position != unknownPosition {
		s.File = strings.Join(fields[1:n-3], ";")
		s.Line, _ = strconv.Atoi(fields[n-2]) // 0 is unknown.
		s.Column, _ = strconv.Atoi(fields[n-1])
	}
	return s
}

// parseName returns the text of a map clause's item, such as "x[0:n]", from clang's position string
// at address. It returns "" if the position is unknown.
func parseName(address uintptr) string {
	position := stringAt(address)
	if fields := strings.Split(position, ";"); len(fields) >= 5 && position != unknownPosition {
		return fields[1]
	}
	return ""
}
