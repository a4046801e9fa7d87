// Package omprt is the runtime support for the code that ompgo generates. Do not call it yourself.
//
// Generated code is kept in users' repositories, so nothing here may ever change its meaning or go
// away. A new format only adds to the package. Generated code never uses a predeclared name,
// because the user may have redeclared it; that is the reason for functions such as [Len].
// Functions that return a constant true do so in order to run in a package variable's initializer.
//
// Read omprt.go first: a [Site] stands for one directive, and finds its device and kernel.
package omprt

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/target"
)

// Format is the newest format of generated code that this runtime runs.
const Format = 1

// CheckFormat panics if a generated file is too new for this runtime.
func CheckFormat(format int, file string) bool {
	if format < 1 || format > Format {
		panic(fmt.Sprintf("omptarget: %s was generated in format %d, and this runtime knows formats up to %d; "+
			"upgrade the module github.com/omptarget-go/omptarget, or run ompgo gen again", file, format, Format))
	}
	compiled.Program.NoteDirectives()
	return true
}

// Check panics with the failure of a construct. Its result lets it initialise a variable.
func Check(err error) bool {
	if err != nil {
		panic(err)
	}
	return true
}

// A Site is one directive in the user's source.
type Site struct {
	Source target.Source
	// Plan is nil but for a kernel that needs one.
	Plan *Plan

	// A directive in generic code has a kernel for each instantiation.
	kernels atomic.Pointer[[]any]
	adding  sync.Mutex
}

// At returns the clause that names the directive's position.
func (s *Site) At() target.Clause { return target.At(&s.Source) }

// Check is like the function [Check], but first sets the error's position to the directive's. It is
// for calls that take no At clause.
func (s *Site) Check(err error) bool {
	if e, ok := err.(*target.Error); ok {
		e.Source = s.Source
	}
	return Check(err)
}

// Default returns the device of a directive that names none.
func (s *Site) Default() *target.Device {
	d, err := target.Default().DefaultDevice()
	s.Check(err)
	return d
}

// Device returns the device that a directive names.
func (s *Site) Device(num int) *target.Device {
	d, err := target.Default().Device(num)
	s.Check(err)
	return d
}

// Host returns the device of a directive whose if clause is false.
func Host() *target.Device { return target.Default().Host() }

// Kernel returns the directive's kernel, making it on the first call. Kernels are cached by the
// type P, so each instantiation of a generic body must have a different P.
func Kernel[P any](s *Site, name string, body func(*target.Thread, *P)) *target.Kernel[P] {
	if k, ok := find[*target.Kernel[P]](s); ok {
		return k
	}
	return remember(s, func() *target.Kernel[P] {
		k := target.NewKernel(name, body)
		bridge.Get[*target.Runtime, *target.Device, *target.Image]().SetDirective(k, s.directive(reflect.TypeFor[P]()))
		return k
	})
}

// find returns the site's kernel of type K, if it has one yet.
func find[K any](s *Site) (k K, ok bool) {
	if list := s.kernels.Load(); list != nil {
		for _, k := range *list {
			if k, ok := k.(K); ok {
				return k, true
			}
		}
	}
	return k, false
}

// remember returns the site's kernel of type K. It calls create for one unless another goroutine has.
func remember[K any](s *Site, create func() K) K {
	s.adding.Lock()
	defer s.adding.Unlock()
	k, ok := find[K](s)
	if !ok {
		k = create()
		list := []any{k}
		if old := s.kernels.Load(); old != nil {
			list = append(list, *old...)
		}
		s.kernels.Store(&list)
	}
	return k
}

// A hostRegion is the parameters of a region on the host. The body lies in a nested struct, because
// a function is refused as a direct parameter of a kernel.
type hostRegion struct {
	closure struct{ body func(*target.Thread) }
}

// OnHost runs a parallel or teams region outside any target region.
func OnHost(s *Site, name string, body func(*target.Thread), clauses ...target.Clause) error {
	var p hostRegion
	p.closure.body = body
	k := Kernel(s, name, func(t *target.Thread, p *hostRegion) { p.closure.body(t) })
	return launchOnHost(s, k, p, clauses)
}

func launchOnHost[P any](s *Site, k *target.Kernel[P], params P, clauses []target.Clause) error {
	all := append(make([]target.Clause, 0, 8), clauses...) // A constant capacity keeps them off the heap.
	return k.Launch(Host(), params, append(all, s.At(), target.If(false))...)
}

// Begin takes the results of [target.Device.Data]. It returns the region, or panics with the error.
func Begin(r target.Region, err error) target.Region {
	Check(err)
	return r
}

// End ends a function's nested data regions, innermost first, and panics with the first failure.
// Regions that are not open are skipped.
func End(regions []target.Region) {
	var first error
	for i := len(regions) - 1; i >= 0; i-- {
		if err := regions[i].End(); first == nil {
			first = err
		}
	}
	Check(first)
}

// Wait waits for a function's tasks, or for those that the dependences name.
func Wait(tasks *target.Group, depends ...target.Clause) {
	Check(tasks.Wait(context.Background(), depends...))
}

// Declare gives a variable a copy on every device.
func Declare[T any](s *Site, name string, v *T) bool {
	if unsafe.Sizeof(*v) == 0 {
		return true
	}
	return s.Check(target.Default().Declare(target.Var(target.To, v).Named(name)))
}

// Require is the requires directive. Packages add to what others have required.
func Require(s *Site, needs target.Requirements) bool {
	if needs&target.UnifiedSharedMemory == 0 {
		return true // Every device meets the other requirements.
	}
	return s.Check(target.Default().Require(target.UnifiedSharedMemory))
}

// Global returns the running device's copy of a declare target variable, or nil if it
// has a link clause and is not mapped.
func Global[T any](t *target.Thread, v *T) *T {
	if there := target.MappedPtr(t.Device(), v); there != nil {
		return there
	}
	return inPlace(t, v, unsafe.Sizeof(*v) == 0)
}

// GlobalSlice is Global for a slice with a link clause, whose header is never mapped.
func GlobalSlice[S ~[]E, E any](t *target.Thread, s *S) *S {
	if there := S(target.MappedSlice(t.Device(), *s)); there != nil {
		return &there
	}
	return inPlace(t, s, len(*s) == 0)
}

// hostMemory is a sample of ordinary host memory, for asking whether a device can reach such
// memory.
var hostMemory [1]byte

// inPlace returns the host's own variable v if it is empty or the device can reach it, or else nil.
func inPlace[T any](t *target.Thread, v *T, empty bool) *T {
	if empty || target.IsAccessible(t.Device(), hostMemory[:]) {
		return v
	}
	return nil
}

// Linked returns there, the result of [Global] for a variable with a link clause. It panics if
// there is nil.
func Linked[T any](there *T, name string) *T {
	if there == nil {
		panic("the declare target variable " + name + " is not on the device; name it in a map clause")
	}
	return there
}

// Critical calls body while no other critical section of that name runs.
func Critical(name string, body func()) {
	mu := compiled.Critical(name)
	mu.Lock()
	defer mu.Unlock()
	body()
}

// A Mapper is a declare mapper directive. Its clauses are given after it is made, so
// that mappers can refer to each other without a cycle of initialisations.
type Mapper[T any] struct {
	*target.Mapper[T]
	list func(*T, *target.Parts)
}

// NewMapper returns a mapper that has yet to be defined.
func NewMapper[T any]() *Mapper[T] {
	m := new(Mapper[T])
	m.Mapper = target.NewMapper(func(v *T, parts *target.Parts) { m.list(v, parts) })
	return m
}

// Define gives the mapper its clauses.
func (m *Mapper[T]) Define(list func(*T, *target.Parts)) bool {
	m.list = list
	return true
}
