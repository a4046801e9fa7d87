//go:build linux && cgo

package main

import (
	"sync"
	"sync/atomic"
)

// A memo caches the results of parsing the program's constant strings, keyed by their addresses.
// Every construct looks some up, so a recent one costs only a load and a comparison.
type memo[T any] struct {
	recent [256]atomic.Pointer[memoEntry[T]]
	all    sync.Map // uintptr to *memoEntry[T]
}

type memoEntry[T any] struct {
	address uintptr
	value   T
}

// get returns the value for an address. parse makes it the first time.
func (m *memo[T]) get(address uintptr, parse func(uintptr) T) *T {
	slot := &m.recent[uint64(address)*0x9e3779b97f4a7c15>>56]
	if e := slot.Load(); e != nil && e.address == address {
		return &e.value
	}
	found, ok := m.all.Load(address)
	if !ok {
		found, _ = m.all.LoadOrStore(address, &memoEntry[T]{address, parse(address)})
	}
	e := found.(*memoEntry[T])
	slot.Store(e)
	return &e.value
}
