package clang

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Clause is the lists as one clause.
func Clause(lists ...Args) target.Clause { return target.Raw(Join(lists...)) }

// Enter is a `target enter data` that must succeed.
func Enter(t *suite.T, lists ...Args) { t.Must(t.Dev.Enter(Clause(lists...))) }

// Exit is a `target exit data` that must succeed.
func Exit(t *suite.T, lists ...Args) { t.Must(t.Dev.Exit(Clause(lists...))) }

// Update is a `target update` that must succeed.
func Update(t *suite.T, lists ...Args) { t.Must(t.Dev.Update(Clause(lists...))) }

// Data is a `target data` region around body.
func Data(t *suite.T, args Args, body func()) {
	region, err := t.Dev.Data(Clause(args))
	t.Must(err)
	defer func() { t.Must(region.End()) }()
	body()
}

// Word is a pointer's storage as a number, which [suite.Peek] and [suite.Poke] take.
func Word[T any](pointer **T) []uintptr { return unsafe.Slice((*uintptr)(unsafe.Pointer(pointer)), 1) }

// Points checks that element i of the device's *pointer is the device's copy of *want.
// It works on numbers, as the pointer itself may lie outside the device's storage.
func Points[T any](t *suite.T, what string, pointer **T, i uintptr, want *T) bool {
	there := target.MappedPtr(t.Dev, want)
	return t.True(what+" has a pointee on the device, apart from the host's", there != nil && there != want) &&
		suite.Equal(t, "the device's "+what, suite.Peek(t, Word(pointer))[0]+i*unsafe.Sizeof(*want), suite.Address(there))
}

// Peek is [suite.Peek] for one number.
func Peek(t *suite.T, p *int32) int32 { return suite.Peek(t, unsafe.Slice(p, 1))[0] }

// Poke is [suite.Poke] for one number.
func Poke(t *suite.T, p *int32, v int32) { suite.Poke(t, unsafe.Slice(p, 1), []int32{v}) }
