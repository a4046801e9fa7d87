//go:build linux

package main

// #include <dlfcn.h>
// #include "abi.h"
import "C"

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/elfimage"
	"github.com/omptarget-go/omptarget/rtl"
)

// checkImage returns nil if an image is for this machine's CPU, and otherwise an error that says
// what it is for.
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

// hostImage encodes an image for driver.Load: the name of the file that it came from, a zero byte,
// and a copy of the code.
func hostImage(origin string, code []byte) []byte {
	return slices.Concat([]byte(filepath.Base(origin)), []byte{0}, code)
}

// A module is one device's copy of an image. Its file stays open for debuggers to read.
type module struct {
	driver *driver
	origin string
	code   []byte
	base   C.uintptr_t // the load address, to which the addresses in code are relative
	file   *os.File
	handle unsafe.Pointer
}

// Load writes an image from hostImage to a file in memory, and opens that with dlopen.
func (d *driver) Load(image []byte) (rtl.Module, error) {
	origin, code, _ := bytes.Cut(image, []byte{0})
	if err := checkImage(code); err != nil {
		return nil, err
	}
	if _, err := elfimage.Segments(code); err != nil {
		return nil, err
	}
	d.mu.Lock()
	earlier := slices.Clone(d.modules)
	d.mu.Unlock()
	fd, err := unix.MemfdCreate("omptarget-image", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	m := &module{driver: d, origin: string(origin), code: code, file: os.NewFile(uintptr(fd), "omptarget-image")}
	_, err = m.file.Write(bindImports(code, earlier))
	if err == nil {
		err = m.open(fd)
	}
	if err != nil {
		m.file.Close()
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.modules = append(d.modules, m)
	return m, nil
}

func (m *module) open(fd int) error {
	self, err := os.Readlink("/proc/self") // In a debugger, /proc/self would be the debugger.
	if err != nil {
		return err
	}
	// The dynamic linker identifies objects by name, and an earlier object may have outlived a
	// descriptor with this number. So lengthen the path until it is unused.
	directory := "/proc/" + self + "/fd/"
	for withString(fmt.Sprint(directory, fd), func(path *C.char) C.bool { return C.is_open(path) }) {
		directory += "./"
	}
	return withString(fmt.Sprint(directory, fd), func(path *C.char) error {
		image := C.open_image(path)
		if image.handle == nil {
			return fmt.Errorf("dlopen: %s", C.GoString(image.failure))
		}
		m.handle, m.base = image.handle, image.base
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
	m.driver.mu.Lock()
	m.driver.modules = slices.DeleteFunc(m.driver.modules, func(other *module) bool { return other == m })
	m.driver.mu.Unlock()
	C.dlclose(m.handle) // It fails only for a handle that is not open.
	return m.file.Close()
}

type function struct{ address C.uintptr_t }

func (*function) MaxThreads() int { return 1 }
