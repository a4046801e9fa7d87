// Package check has the assertions of the language tests. It has no directives, so it
// does not depend on what they test.
package check

import (
	"errors"
	"flag"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/target"
)

// Compiled is set by the tests of the kernel compiler, which run these too.
var Compiled = flag.Bool("compiled", false, "kernels are compiled, so a panic has no stack, and its value is made anew")

// Clean fails the test if it leaves anything mapped but declare target variables.
func Clean(t *testing.T) {
	before := len(mapped())
	t.Cleanup(func() {
		if after := mapped(); len(after) != before {
			t.Errorf("left mapped: %+v", after)
		}
	})
}

func mapped() (list []target.Mapping) {
	for num := range target.Default().NumDevices() {
		for _, m := range Device(num).Mappings() {
			if !m.Infinite && (m.Reached == 0 || m.Dynamic+m.Hold != 0) {
				list = append(list, m)
			}
		}
	}
	return list
}

// Device returns a device of the default runtime.
func Device(num int) *target.Device {
	d, err := target.Default().Device(num)
	if err != nil {
		panic(err)
	}
	return d
}

// Present reports whether *p is mapped on device 0.
func Present[T any](p *T) bool { return target.IsPresent(Device(0), p) }

// Fetch returns what device 0 has for s, or nil unless all of s is mapped.
func Fetch[T any](s []T) []T {
	there := target.MappedSlice(Device(0), s)
	if there == nil {
		return nil
	}
	here := make([]T, len(s))
	if err := target.Copy(target.Default().Host(), here, Device(0), there); err != nil {
		panic(err)
	}
	return here
}

// Same fails the test unless got and want are deeply equal.
func Same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// List is Same for a slice and its elements.
func List[S ~[]E, E any](t *testing.T, what string, got S, want ...E) {
	t.Helper()
	Same(t, what, []E(got), want)
}

// All fails the test unless s has elements, and each is want.
func All[S ~[]E, E comparable](t *testing.T, what string, s S, want E) {
	t.Helper()
	if len(s) == 0 {
		t.Errorf("%s is empty", what)
	}
	for i, got := range s {
		if got != want {
			t.Errorf("%s: element %d is %v, want %v", what, i, got, want)
			return
		}
	}
}

// Count returns first, first+1 and so on.
func Count(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

// Recovered returns what f panics with, or nil.
func Recovered(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

// Fails checks that f panics with the runtime's error, whose text has all the words.
// A nil cause stands for any.
func Fails(t *testing.T, f func(), cause error, words ...string) *target.Error {
	t.Helper()
	value := Recovered(f)
	err, _ := value.(error)
	e, ok := errors.AsType[*target.Error](err)
	if !ok || cause != nil && !errors.Is(err, cause) {
		t.Fatalf("got the panic %v, want a target.Error caused by %v", value, cause)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("the error does not say %q: %v", w, err)
		}
	}
	return e
}

// Below returns the place n lines below its call.
func Below(n int) target.Source {
	_, file, line, _ := runtime.Caller(1)
	return target.Source{File: file, Line: line + n}
}
