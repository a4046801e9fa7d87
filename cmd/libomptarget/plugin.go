//go:build linux

package main

// #cgo noescape call_kernel
// #include "abi.h"
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/raw"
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
	return &driver{genericDriver: d.(genericDriver)}, nil
}

// These interfaces list everything that the generic plugin's driver and queue implement, so that
// embedding them forwards it all.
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

// A driver is the generic plugin's driver, extended to load images.
type driver struct {
	genericDriver

	mu      sync.Mutex // guards modules
	modules []*module  // oldest first
}

func (d *driver) NewQueue() (rtl.Queue, error) { return d.SharedQueue(), nil }
func (d *driver) SharedQueue() rtl.Queue {
	return &queue{d.genericDriver.SharedQueue().(genericQueue)}
}

type queue struct{ genericQueue }

func (q *queue) CopyFromPeer(dst rtl.Ptr, peer rtl.Driver, src rtl.Ptr, size uintptr) error {
	return q.genericQueue.CopyFromPeer(dst, peer.(*driver).genericDriver, src, size)
}

// Launch calls the kernel on the program's own thread and stack. The kernel starts its teams
// through libomp.
func (q *queue) Launch(l *rtl.Launch) error {
	count := uintptr(len(l.Args)) / raw.Word
	if count > C.MAX_KERNEL_WORDS {
		return fmt.Errorf("it has %d parameters, and at most %d are supported", count, C.MAX_KERNEL_WORDS)
	}
	C.call_kernel(l.Function.(*function).address, (*C.uintptr_t)(unsafe.Pointer(unsafe.SliceData(l.Args))), C.size_t(count))
	return nil
}
