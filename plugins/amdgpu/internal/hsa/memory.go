package hsa

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
)

var (
	poolAllocate = declare("hsa_amd_memory_pool_allocate")
	poolFree     = declare("hsa_amd_memory_pool_free")
	allowAccess  = declare("hsa_amd_agents_allow_access")
	memoryLock   = declare("hsa_amd_memory_lock")
	memoryUnlock = declare("hsa_amd_memory_unlock")
	pointerInfo  = declare("hsa_amd_pointer_info")
	asyncCopy    = declare("hsa_amd_memory_async_copy")
	rectCopy     = declare("hsa_amd_memory_async_copy_rect")

	// These come from the C library, which is among ROCr's dependencies.
	malloc = declare("malloc")
	free   = declare("free")

	svmAttributesSet = &function{name: "hsa_amd_svm_attributes_set"} // optional
)

// Allocate returns whole pages, which only the pool's owner can reach at first.
func (p Pool) Allocate(size uintptr) (address uintptr, err error) {
	err = poolAllocate.check(poolAllocate.Call(uintptr(p), size, 0, uintptr(unsafe.Pointer(&address))))
	return address, err
}

// Free frees a result of Allocate.
func Free(address uintptr) error { return poolFree.check(poolFree.CallRaw(address)) }

// AllowAccess replaces the agents that can reach a result of Allocate, besides its
// owner. The list is not empty.
func AllowAccess(agents []Agent, address uintptr) error {
	return allowAccess.check(allowAccess.Call(uintptr(len(agents)), uintptr(unsafe.Pointer(&agents[0])), 0, address))
}

// Lock pins host for all GPUs, and returns their address for it. The caller keeps
// host alive and off the stack until Unlock.
func Lock(host []byte) (uintptr, error) {
	s := borrow()
	defer s.giveBack()
	err := memoryLock.check(memoryLock.CallRaw(raw.Address(host), uintptr(len(host)), 0, 0, uintptr(unsafe.Pointer(&s.word))))
	return s.word, err
}

// Unlock drops a lock that starts where host does, whoever took it.
func Unlock(host []byte) error {
	defer runtime.KeepAlive(host)
	return memoryUnlock.check(memoryUnlock.CallRaw(raw.Address(host)))
}

// Pointer says what the library knows of an address. If the result's Type is not one of the constants
// that this package declares, its other fields may be stale.
func Pointer(address uintptr) (PointerInfo, error) {
	s := borrow()
	defer s.giveBack()
	s.pointer = PointerInfo{structSize: uint32(unsafe.Sizeof(s.pointer))}
	err := pointerInfo.check(pointerInfo.CallRaw(address, uintptr(unsafe.Pointer(&s.pointer)), 0, 0, 0))
	return s.pointer, err
}

// Allowed lists the agents that can reach memory from a pool.
func Allowed(address uintptr) ([]Agent, error) {
	out := new(struct {
		info  PointerInfo
		count uint32
		list  uintptr
	})
	out.info.structSize = uint32(unsafe.Sizeof(out.info))
	err := pointerInfo.check(pointerInfo.Call(address, uintptr(unsafe.Pointer(&out.info)),
		uintptr(malloc.Func), uintptr(unsafe.Pointer(&out.count)), uintptr(unsafe.Pointer(&out.list))))
	if err != nil || out.list == 0 {
		return nil, err
	}
	defer free.CallRaw(out.list)
	return slices.Clone(unsafe.Slice((*Agent)(raw.Pointer(out.list)), out.count)), nil
}

// HasSVM reports whether the library is new enough for [ShareWith].
func HasSVM() bool { return svmAttributesSet.Func != 0 }

// ShareWith lets the agents reach the pages of a range of ordinary memory until it is
// unmapped. The list is not empty, and has no agent twice.
func ShareWith(agents []Agent, address, size uintptr) error {
	list := make([]svmAttribute, len(agents))
	for i, a := range agents {
		list[i] = svmAttribute{attribute: svmAccessible, value: uint64(a)}
	}
	return svmAttributesSet.check(svmAttributesSet.Call(address, size, uintptr(unsafe.Pointer(&list[0])), uintptr(len(list))))
}

// A Place is one side of a copy: an address that GPUs can reach, and whose memory it is.
type Place struct {
	Address uintptr
	Agent   Agent
}

// Copy enqueues a copy. The copy waits until the value of the signal after is 0, unless after is the zero
// Signal. When it ends it subtracts 1 from done. A failure makes done negative, and a copy of 0 bytes
// never changes done.
func Copy(dst, src Place, size uintptr, after, done Signal) error {
	s := borrow()
	defer s.giveBack()
	count, list := s.dependencies(after)
	return asyncCopy.check(asyncCopy.CallRaw(dst.Address, uintptr(dst.Agent), src.Address, uintptr(src.Agent), size, count, list, uintptr(done)))
}

func (s *scratch) dependencies(after Signal) (count, list uintptr) {
	s.word = uintptr(after)
	if after == 0 {
		return 0, 0
	}
	return 1, uintptr(unsafe.Pointer(&s.word))
}

// RectUnit is what the DMA engines count pitches in.
const RectUnit = 4

// Rows are one side of a [Rect].
type Rows struct{ Address, Pitch uintptr }

// Fit reports whether the DMA engines can describe rows of that width. The engines round the address
// down to a multiple of RectUnit, and a row must end within one pitch of the rounded address.
func (r Rows) Fit(width uintptr) bool {
	return r.Pitch%RectUnit == 0 && r.Address%RectUnit+width <= r.Pitch
}

// A Rect is a copy of rows that Fit, between the host and a GPU.
type Rect struct {
	Direction     Direction
	Dst, Src      Rows
	Width, Height uint32
}

// CopyRect is like [Copy]. It fails where ROCr does not use the GPU's DMA engines, as under HSA_ENABLE_SDMA=0.
func (a Agent) CopyRect(r Rect, after, done Signal) error {
	s := borrow()
	defer s.giveBack()
	for i, side := range [...]Rows{r.Dst, r.Src} {
		offset := side.Address % RectUnit
		s.sides[i], s.triples[i] = pitched{base: side.Address - offset, pitch: side.Pitch}, triple{x: uint32(offset)}
	}
	s.triples[2] = triple{x: r.Width, y: r.Height, z: 1}
	count, list := s.dependencies(after)
	return rectCopy.check(rectCopy.CallRaw(
		uintptr(unsafe.Pointer(&s.sides[0])), uintptr(unsafe.Pointer(&s.triples[0])),
		uintptr(unsafe.Pointer(&s.sides[1])), uintptr(unsafe.Pointer(&s.triples[1])),
		uintptr(unsafe.Pointer(&s.triples[2])), uintptr(a), uintptr(r.Direction), count, list, uintptr(done)))
}
