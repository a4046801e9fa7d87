// Package hsa binds ROCr, AMD's HSA runtime, without cgo. It holds no policy: a
// function here is one call of the library, or little more.
//
// Nothing may be called before [Load] has succeeded. The calls that every launch or
// copy makes allocate nothing.
package hsa

import (
	"bytes"
	"fmt"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// Library is the name that ROCr is loaded by.
const Library = "libhsa-runtime64.so.1"

// fallback is where AMD's packages put the library, which is not always on the loader's path.
const fallback = "/opt/rocm/lib/" + Library

// A function is a function of the library, with its name for errors.
type function struct {
	dynlib.Func
	name string
}

var functions []*function

func declare(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

// Load opens the library, once for the process.
func Load() error { return load() }

var load = sync.OnceValue(func() error {
	lib, err := dynlib.Open(Library)
	if err != nil {
		var again error
		lib, again = dynlib.Open(fallback)
		if again != nil {
			return err
		}
	}
	required := map[string]*dynlib.Func{}
	for _, f := range functions {
		required[f.name] = &f.Func
	}
	svmAttributesSet.Func = lib.Func(svmAttributesSet.name)
	return lib.Bind(required)
})

// check returns the error for a status that f has returned, or nil.
func (f *function) check(result uintptr) error {
	if s := Status(result); s != success {
		return fmt.Errorf("%s: %w", f.name, s)
	}
	return nil
}

var (
	initialise    = declare("hsa_init")
	shutDown      = declare("hsa_shut_down")
	statusString  = declare("hsa_status_string")
	systemGetInfo = declare("hsa_system_get_info")
)

// Init starts the library, or adds a use to it.
func Init() error { return initialise.check(initialise.CallRaw()) }

// ShutDown undoes one Init. The last one invalidates every handle.
func ShutDown() error { return shutDown.check(shutDown.CallRaw()) }

// Error returns the library's own text for the status.
func (s Status) Error() string {
	var text uintptr
	if Status(statusString.Call(uintptr(s), uintptr(unsafe.Pointer(&text)))) != success || text == 0 {
		return fmt.Sprintf("HSA status %#x", uint32(s))
	}
	return dynlib.String(text)
}

// Get returns the attribute's value.
func (a SystemAttribute[T]) Get() (value T, err error) {
	err = systemGetInfo.check(systemGetInfo.Call(uintptr(a), uintptr(unsafe.Pointer(&value))))
	return value, err
}

// query calls a function of the form get_info(handle, attribute, &value).
func query[T any](f *function, handle uint64, attribute uint32) (value T, err error) {
	err = f.check(f.Call(uintptr(handle), uintptr(attribute), uintptr(unsafe.Pointer(&value))))
	if err != nil {
		err = fmt.Errorf("attribute %#x: %w", attribute, err)
	}
	return value, err
}

// Text returns the C string at the start of b.
func Text(b []byte) string {
	b, _, _ = bytes.Cut(b, []byte{0})
	return string(b)
}

// A scratch is heap memory for a call to read or write, which saves making a local escape.
type scratch struct {
	word    uintptr
	pointer PointerInfo
	sides   [2]pitched
	triples [3]triple
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch       { return scratches.Get().(*scratch) }
func (s *scratch) giveBack() { scratches.Put(s) }
