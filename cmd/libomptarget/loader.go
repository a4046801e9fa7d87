//go:build linux

package main

// #cgo noescape call_kernel
// #include <dlfcn.h>
// #include "abi.h"
import "C"

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/raw"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
)

// hostImageProvider is the generic plugin, whose devices also load the shared objects
// that clang builds for the host's own architecture.
func hostImageProvider() rtl.Provider {
	provider := generic.Provider()
	newPlugin := provider.New
	provider.New = func(cfg envcfg.Config) rtl.Plugin { return plugin{newPlugin(cfg)} }
	return provider
}

type plugin struct{ rtl.Plugin }

func (p plugin) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	if err != nil {
		return nil, err
	}
	return &driver{d.(genericDriver)}, nil
}

// These are all that the generic plugin's driver and queue can do.
type (
	genericDriver interface {
		rtl.Driver
		rtl.Locker
		rtl.Synchronous
	}
	genericQueue interface {
		rtl.Queue
		rtl.RectCopier
		rtl.PeerCopier
		rtl.Filler
	}
)

type driver struct{ genericDriver }

func (d *driver) NewQueue() (rtl.Queue, error) { return d.SharedQueue(), nil }
func (d *driver) SharedQueue() rtl.Queue {
	return &queue{d.genericDriver.SharedQueue().(genericQueue)}
}

type queue struct{ genericQueue }

func (q *queue) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	return q.genericQueue.CopyFromPeer(dst, peer.(*driver).genericDriver, src, size)
}

// Launch calls the kernel on the program's own thread and stack. It makes its teams
// through libomp.
func (q *queue) Launch(l *rtl.Launch) error {
	count := uintptr(len(l.Args)) / raw.Word
	if count > C.MAX_KERNEL_WORDS {
		return fmt.Errorf("it has %d parameters, and at most %d are supported", count, C.MAX_KERNEL_WORDS)
	}
	C.call_kernel(l.Function.(*function).address, (*C.uintptr_t)(unsafe.Pointer(unsafe.SliceData(l.Args))), C.size_t(count))
	return nil
}

// checkImage says what an image is for, unless that is this machine's CPU.
func checkImage(code []byte) error {
	const machineOffset, cuda, amdgpu = 18, 190, 224
	what := "of an unknown kind"
	if bytes.HasPrefix(code, []byte("BC\xc0\xde")) {
		what = "of LLVM bitcode"
	} else if bytes.HasPrefix(code, []byte("\x7fELF")) && len(code) >= machineOffset+2 {
		switch machine := binary.NativeEndian.Uint16(code[machineOffset:]); machine {
		case uint16(C.host_machine()):
			return nil
		case cuda:
			what = "for an NVIDIA GPU"
		case amdgpu:
			what = "for an AMD GPU"
		default:
			what = fmt.Sprintf("for the ELF machine %d", machine)
		}
	}
	return fmt.Errorf("%w: an image %s is declined, as this library runs only those of -fopenmp-targets=%s-pc-linux-gnu",
		rtl.ErrWrongImage, what, rtl.HostInfo().Arch)
}

// A module is one device's copy of an image. Its file stays open for debuggers to read.
type module struct {
	file   *os.File
	handle unsafe.Pointer
}

func (d *driver) Load(code []byte) (rtl.Module, error) {
	if err := checkImage(code); err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("omptarget-image", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	m := &module{file: os.NewFile(uintptr(fd), "omptarget-image")}
	if _, err = m.file.Write(code); err == nil {
		err = m.open(fd)
	}
	if err != nil {
		m.file.Close()
		return nil, err
	}
	return m, nil
}

func (m *module) open(fd int) error {
	self, err := os.Readlink("/proc/self") // To a debugger, self is the debugger.
	if err != nil {
		return err
	}
	// The dynamic linker knows objects by name, and an earlier one may outlive its descriptor.
	directory := "/proc/" + self + "/fd/"
	for withString(fmt.Sprint(directory, fd), func(path *C.char) C.bool { return C.is_open(path) }) {
		directory += "./"
	}
	return withString(fmt.Sprint(directory, fd), func(path *C.char) error {
		var failure *C.char
		if m.handle = C.open_image(path, &failure); m.handle == nil {
			return fmt.Errorf("dlopen: %s", C.GoString(failure))
		}
		return nil
	})
}

func (m *module) Variable(name string) (rtl.Ptr, uintptr, error) {
	var size C.size_t
	p := withString(name, func(s *C.char) unsafe.Pointer { return C.find_symbol(m.handle, s, &size) })
	if p == nil {
		return 0, 0, fmt.Errorf("%w: %s", rtl.ErrNoSymbol, name)
	}
	return rtl.Ptr(p), uintptr(size), nil
}

func (m *module) Function(name string) (rtl.Function, error) {
	p, _, err := m.Variable(name)
	if err != nil {
		return nil, err
	}
	return &function{C.uintptr_t(p)}, nil
}

func (m *module) Unload() error {
	C.dlclose(m.handle) // It fails only for a handle that is not open.
	return m.file.Close()
}

type function struct{ address C.uintptr_t }

func (*function) MaxThreads() int { return 1 }
