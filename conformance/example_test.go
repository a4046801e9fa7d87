//go:build unix

package conformance_test

import (
	"context"
	"fmt"
	"syscall"
	"unsafe"

	"github.com/omptarget-go/omptarget/conformance"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

// tiny is the least that a plugin can be. It has no state, so one type is its Plugin, its
// Driver and its Queue. Its device is the host's cores, with memory of its own.
type tiny struct{}

func (tiny) Devices() ([]rtl.Info, error) {
	info := rtl.HostInfo()
	info.Name, info.UID, info.Memory = "tiny", "tiny-0", envcfg.Unlimited
	return []rtl.Info{info}, nil
}

func (tiny) Open(index int) (rtl.Driver, error) {
	if index != 0 {
		return nil, fmt.Errorf("there is no tiny device %d", index)
	}
	return tiny{}, nil
}

func (tiny) Alloc(_ rtl.Kind, size uintptr) (rtl.Ptr, error) {
	b, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", rtl.ErrOutOfMemory, err)
	}
	return rtl.Ptr(unsafe.Pointer(&b[0])), nil
}

// tinyBytes returns device memory. It lies outside the Go heap, so its address may be a pointer.
func tinyBytes(p rtl.Ptr, size int) []byte { return unsafe.Slice(*(**byte)(unsafe.Pointer(&p)), size) }

func (tiny) Free(_ rtl.Kind, p rtl.Ptr, size uintptr) error {
	return syscall.Munmap(tinyBytes(p, int(size)))
}

func (tiny) Upload(dst rtl.Ptr, src rtl.HostBuffer) error {
	copy(tinyBytes(dst, len(src.Bytes)), src.Bytes)
	return nil
}

func (tiny) Download(dst rtl.HostBuffer, src rtl.Ptr) error {
	copy(dst.Bytes, tinyBytes(src, len(dst.Bytes)))
	return nil
}

func (tiny) Copy(dst, src rtl.Ptr, size uintptr) error {
	copy(tinyBytes(dst, int(size)), tinyBytes(src, int(size)))
	return nil
}

func (tiny) Launch(l *rtl.Launch) error {
	l.RunOnHost()
	return nil
}

func (tiny) NewQueue() (rtl.Queue, error) { return tiny{}, nil }
func (tiny) Wait(context.Context) error   { return nil }
func (tiny) Close() error                 { return nil }

// A whole plugin, and its check. Its own package would also give the provider to [rtl.Register].
func ExampleCheckPlugin() {
	provider := rtl.Provider{Name: "tiny", New: func(envcfg.Config) rtl.Plugin { return tiny{} }}
	fmt.Println(conformance.CheckPlugin(provider, envcfg.Default()))
	// Output: <nil>
}
