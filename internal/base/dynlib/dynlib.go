// Package dynlib opens shared libraries and calls their functions without cgo.
//
// It builds on every platform; where it cannot work, [Open] returns an error. On Linux a program
// that imports it is dynamically linked, so package target must not import it.
package dynlib

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// A Library is an open shared library. It is never closed: drivers leave threads
// and exit handlers behind that need their code.
type Library struct {
	name   string
	handle uintptr
}

// Open loads a library by its path, or by a name that the system's loader looks for.
// On a platform without support the error wraps [errors.ErrUnsupported].
func Open(name string) (*Library, error) {
	handle, err := open(name, false)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", name, err)
	}
	return &Library{name, handle}, nil
}

// Share loads a library with global scope, so that libraries loaded later can use its functions
// without naming it.
func Share(name string) error {
	_, err := open(name, true)
	return err
}

// Func returns the function with that name, or 0 if the library has none.
func (l *Library) Func(name string) Func { return Func(lookup(l.handle, name)) }

// Bind sets each variable to the function with its name. The error lists all
// that the library lacks.
func (l *Library) Bind(funcs map[string]*Func) error {
	var missing []string
	for name, f := range funcs {
		*f = l.Func(name)
		if *f == 0 {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return nil
	}
	slices.Sort(missing)
	return fmt.Errorf("%s lacks %s", l.name, strings.Join(missing, ", "))
}

// A Func is a C function whose parameters and result are integers or pointers. If the result is
// narrower than a word, its upper bits are garbage.
type Func uintptr

// Call calls f. A Go pointer that is converted to uintptr in the argument list
// itself stays valid until the call returns; its object moves to the heap.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) uintptr { return call(f, args) }

// CallRaw is like Call, but allocates nothing and does not keep Go pointers valid. Any address
// among args must lie outside Go's memory, or in a heap object that the caller keeps alive.
func (f Func) CallRaw(args ...uintptr) uintptr {
	// purego makes its argument list escape, so pass it a pooled list that is on the heap already.
	list := argumentLists.Get().(*[]uintptr)
	*list = append((*list)[:0], args...)
	result := call(f, *list)
	argumentLists.Put(list)
	return result
}

var argumentLists = sync.Pool{New: func() any { return new([]uintptr) }}

// String copies the C string at p, which lies outside Go's memory. Null gives "".
func String(p uintptr) string {
	if p == 0 {
		return ""
	}
	var n uintptr
	for *(*byte)(unsafe.Add(raw.Pointer(p), n)) != 0 {
		n++
	}
	return string(raw.Bytes(p, n))
}
