//go:build linux

package oracle

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// An arena is the host memory of a program. The runtimes take turns on the same one, so
// that a host pointer has one value.
type arena []byte

// hostMemory is where arenas lie. Each straddles its middle, which is aligned as
// coarsely as anything that the runtime divides addresses by.
type hostMemory []byte

const hostAlignment = 1 << 16

func newHostMemory() (hostMemory, error) {
	return unix.Mmap(-1, 0, 3*hostAlignment, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func (m hostMemory) arena(size int) arena {
	middle := 2*hostAlignment - int(raw.Address(m)%hostAlignment)
	return arena(m[middle-size/2&^15:][:size])
}

func (m arena) address(offset int) uintptr { return raw.Address(m) + uintptr(offset) }
func (m arena) offset(address uintptr) int { return int(address - raw.Address(m)) }
func (m arena) of(s span) []byte           { return m[s.lo:s.hi] }

// wire returns an argument as a compiler would write it.
func (m arena) wire(a arg) (base, begin, size uintptr) {
	switch {
	case a.typ.any(attach):
		return m.address(a.pointer), m.address(a.lo), word
	case a.typ.any(ptrAndObj):
		return m.address(a.pointer), m.address(a.lo), uintptr(a.size())
	}
	return m.address(a.base), m.address(a.lo), uintptr(a.size())
}

// aim makes the pointers of a construct point at their bases.
func (m arena) aim(args []arg) {
	for _, a := range args {
		if a.typ.any(ptrAndObj | attach) {
			binary.NativeEndian.PutUint64(m[a.pointer:], uint64(m.address(a.base)))
		}
	}
}
