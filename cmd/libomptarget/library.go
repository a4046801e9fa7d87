//go:build linux

package main

// #include <stdlib.h>
// #include "abi.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// A library is the offloaded code and variables of one executable or shared library. It holds
// copies of all that a device needs, because another thread may close the original while a device
// loads it.
type library struct {
	descriptor uintptr
	object     object
	image      *target.Image      // nil if no image is for this machine
	imageErr   error              // why image is nil
	kernels    map[uintptr]kernel // by the host's address for the region
	variables  []variable

	unregistered bool // guarded by registering
}

// An object identifies one loading of a file by the dynamic linker.
type object struct {
	name string
	base uintptr
}

// objectAt returns the loaded object that holds an address.
func objectAt(address uintptr) (o object, found bool) {
	var base C.uintptr_t
	name := C.object_at(C.uintptr_t(address), &base)
	defer C.free(unsafe.Pointer(name))
	return object{C.GoString(name), uintptr(base)}, name != nil
}

// kernelParams holds a kernel's first parameter, its launch environment, which is null except on a
// GPU.
type kernelParams struct{ environment uintptr }

type kernel struct {
	*target.Kernel[kernelParams]
	library *library
}

type variable struct {
	bridge.Variable
	// indirect says that this is a function or a vtable. The image's symbol of that name is then a
	// pointer to the device's version.
	indirect bool
	// For a link variable, clang registers a pointer to the variable. refersTo is that pointer's
	// value on the host.
	refersTo rtl.Ptr
}

// A snapshot is the set of registered libraries at one time. It is immutable except for its caches.
type snapshot struct {
	libraries       []*library
	devices         []*device
	kernels         map[uintptr]kernel
	hasUnregistered bool // some library has unregistered

	// These caches are keyed by the addresses of strings. They belong to the snapshot, because such
	// an address may be reused after its library is unloaded.
	sources memo[target.Source]
	names   memo[string]
}

var (
	registering sync.Mutex // held while current is replaced; never while an image loads
	current     atomic.Pointer[snapshot]
)

// publish makes a snapshot of libraries the current one.
func publish(libraries []*library) {
	snap := &snapshot{libraries: libraries, devices: devices, kernels: map[uintptr]kernel{}}
	for _, l := range slices.Backward(libraries) { // The first of several definitions wins.
		for region, k := range l.kernels {
			snap.kernels[region] = k
		}
		snap.hasUnregistered = snap.hasUnregistered || l.unregistered
	}
	if len(libraries) != 0 && !slices.ContainsFunc(libraries, func(l *library) bool { return l.imageErr == nil }) {
		// No image is usable, so report no devices, as LLVM does on a machine without the program's
		// GPU.
		snap.devices = nil
	}
	current.Store(snap)
	if len(libraries) != 0 {
		C.set_device_count(C.int(len(snap.devices)))
	}
}

// currentSnapshot returns the libraries that are still mapped into the process.
//
// A library unregisters in both dlclose and exit, and either may afterwards run destructors that
// still offload. So a library stays in the snapshot until its memory is seen to be unmapped.
func currentSnapshot() *snapshot {
	if snap := current.Load(); !snap.hasUnregistered {
		return snap
	}
	registering.Lock()
	defer registering.Unlock()
	if all, left := current.Load().libraries, remaining(nil); len(left) != len(all) {
		publish(left)
	}
	return current.Load()
}

// remaining returns the current libraries, without those that have unregistered and then been
// unmapped or replaced by arriving. arriving may be nil.
func remaining(arriving *library) []*library {
	return slices.DeleteFunc(slices.Clone(current.Load().libraries), func(l *library) bool {
		if !l.unregistered {
			return false
		}
		o, found := objectAt(l.descriptor)
		return !found || o != l.object || arriving != nil && arriving.object == o
	})
}

// goRegister adds an executable or shared library. Devices load it when they are next used.
//
//export goRegister
func goRegister(d *C.descriptor) {
	l := &library{descriptor: uintptr(unsafe.Pointer(d)), kernels: map[uintptr]kernel{}}
	l.object, _ = objectAt(l.descriptor)
	l.chooseImage(unsafe.Slice(d.images, d.image_count))
	for _, e := range between(d.entries, d.entries_end) {
		l.add(&e)
	}
	registering.Lock()
	defer registering.Unlock()
	publish(append(remaining(l), l))
}

// goUnregister marks a library as unregistered. See currentSnapshot.
//
//export goUnregister
func goUnregister(d *C.descriptor) {
	registering.Lock()
	defer registering.Unlock()
	libraries := remaining(nil)
	for _, l := range libraries {
		l.unregistered = l.unregistered || l.descriptor == uintptr(unsafe.Pointer(d))
	}
	publish(libraries)
}

// between returns a C array that is given by its two ends.
func between[T any](begin, end *T) []T {
	return unsafe.Slice(begin, (uintptr(unsafe.Pointer(end))-uintptr(unsafe.Pointer(begin)))/unsafe.Sizeof(*begin))
}

// chooseImage takes the first image that is for this machine's CPU, and warns about those that are
// not.
func (l *library) chooseImage(images []C.device_image) {
	var refusals error
	for _, image := range images {
		code := between((*byte)(image.begin), (*byte)(image.end))
		if err := checkImage(code); err != nil {
			err = fmt.Errorf("%s: %w", cmp.Or(l.object.name, "the program"), err)
			report("warning", "%v", err)
			refusals = errors.Join(refusals, err)
		} else if l.image == nil {
			l.image = target.NewImage(hostImage(l.object.name, code))
		}
	}
	if l.image == nil {
		l.imageErr = refusals
	}
}

// These are the values of the fields language and flags of an offload_entry.
const (
	openMP        = 1
	indirectEntry = 0x8
	requiresEntry = 0x10
	vtableEntry   = 0x20
)

// add records one kernel, variable or requires directive of the library.
func (l *library) add(e *C.offload_entry) {
	switch name := C.GoString(e.name); {
	case e.language != openMP:
	case e.flags == requiresEntry:
		goRequire(C.int64_t(e.data))
	case e.address == nil:
	case e.size == 0:
		l.kernels[uintptr(e.address)] = kernel{target.ImageKernel[kernelParams](l.image, name), l}
	default:
		v := variable{Variable: bridge.Variable{Name: name, Host: e.address, Size: uintptr(e.size)}}
		v.indirect = e.flags&(indirectEntry|vtableEntry) != 0
		if e.flags&indirectEntry != 0 {
			v.Size = 1 // clang gives the size of a pointer, but the next function may start within that.
		}
		if v.Size == raw.Word && strings.HasSuffix(name, "_decl_tgt_ref_ptr") {
			v.refersTo = *(*rtl.Ptr)(e.address)
		}
		l.variables = append(l.variables, v)
	}
}

// required holds the flags of the first requires directive, or 0.
var required atomic.Uint32

func unified() bool { return target.Requirements(required.Load())&target.UnifiedSharedMemory != 0 }

// goRequire applies the clauses of a requires directive, and aborts if they differ from an earlier
// one's.
//
//export goRequire
func goRequire(flags C.int64_t) {
	const none = 0x1
	needs := uint32(flags) &^ none
	if required.CompareAndSwap(0, needs|none) {
		if err := rt.Require(target.Requirements(needs)); err != nil {
			abort(2, "%v", errors.Unwrap(err))
		}
	}
	for i, clause := range []string{"reverse_offload", "unified_address", "unified_shared_memory", "dynamic_allocators"} {
		if (needs^required.Load())&(2<<i) != 0 {
			abort(2, "'#pragma omp requires %s' not used consistently!", clause)
		}
	}
}
