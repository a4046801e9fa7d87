//go:build linux

package standin_test

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

func (h *hsa) lock(p, size uintptr) uintptr { return h.get("hsa_amd_memory_lock", p, size, 0, 0, out) }
func (h *hsa) unlock(p uintptr)             { h.ok("hsa_amd_memory_unlock", p) }

type pointerInfo struct {
	Type              uint32 // 1 for a pool's memory, 2 for a lock
	Agent, Host, Size uintptr
}

func (h *hsa) info(p uintptr) pointerInfo {
	b := h.place(binary.LittleEndian.AppendUint32(nil, 32))[:4:4]
	address := raw.Address(b)
	*at(address + 32) = 99
	h.ok("hsa_amd_pointer_info", p, address, 0, 0, 0)
	equal(h, "what lies past the given size", *at(address + 32), 99)
	b = raw.Bytes(address, uintptr(*at(address)))
	return pointerInfo{*at(address + 4), word(b[8:]), word(b[16:]), word(b[24:])}
}

func TestROCrUserptrLocks(t *testing.T) {
	onROCr(t, "records", standin.ROCr{}, func(h *hsa) {
		p := h.host(page) + 8
		agent := h.lock(p, 100)
		equal(h, "another address that faults", agent != p && agent%page == 8 && faultsForCPU(agent), true)
		equal(h, "the second lock", h.lock(p, 100), agent)
		want := pointerInfo{2, agent, p, 100}
		equal(h, "an interior pointer", h.info(p+99), want)
		equal(h, "the agent pointer", h.info(agent), want)
		equal(h, "one past the end", h.info(p+100), pointerInfo{})
		inner := h.lock(p+10, 10)
		equal(h, "the nearest lock", h.info(p+15), pointerInfo{2, inner, p + 10, 10})
		h.unlock(p)
		h.live("lock", "lock")
		h.unlock(p)
		*at(p + 10) = 5
		equal(h, "the lock that is left", h.load(inner), 5)
		h.violates("an agent pointer", func() { h.unlock(inner) })
		h.live()
	})
	onROCr(t, "two sizes", standin.ROCr{}, func(h *hsa) {
		p := h.host(page)
		h.lock(p, 8)
		h.lock(p, 16)
		h.violates("different sizes", func() { h.unlock(p) })
		h.live("lock", "lock")
	})
	onROCr(t, "pages", standin.ROCr{}, func(h *hsa) {
		b := h.watchedPage()
		h.lock(raw.Address(b), 8)
		equal(h, "the scavenger's call", unix.Madvise(b, unix.MADV_DONTNEED), nil)
		h.violates("freed while it was pinned", func() { h.unlock(raw.Address(b)) })
		equal(h, "mprotect", unix.Mprotect(b, unix.PROT_READ), nil)
		h.gives(hsaError, "hsa_amd_memory_lock", raw.Address(b), 8, 0, 0, out)
	})
}

func TestROCrLocks(t *testing.T) {
	for _, mode := range standin.LockModes {
		onROCr(t, mode.String(), standin.ROCr{Lock: mode}, func(h *hsa) {
			b := h.memory(page)
			p := raw.Address(b)
			h.gives(invalidArgument, "hsa_amd_memory_lock", p, 8, h.words(h.gpu), 0, out)
			equal(h, "a lock for the CPU", h.get("hsa_amd_memory_lock", p+64, 8, h.words(h.cpu), 1, out), p+64)
			h.unlock(p + 64)

			agent := h.d.AppLock(b[:8])
			equal(h, "the same address", agent == p, mode != standin.LockUserptr)
			equal(h, "a hidden lock", h.info(p).Type == 0, mode != standin.LockUserptr)
			h.lock(p, 8)
			h.live("lock")
			h.unlock(p) // A pair is harmless.
			h.live()
			equal(h, "the application's lock", h.d.Locked(b[:8]), true)
			h.violates("not the start of a lock", func() { h.unlock(p + 1) })
			h.violates("another's lock", func() { h.unlock(p) })
			equal(h, "the application's lock", h.d.Locked(b[:8]), mode != standin.LockUserptr)

			pooled := h.pinned(8)
			h.violates("pool memory", func() { h.gives(hsaError, "hsa_amd_memory_lock", pooled, 8, 0, 0, out) })
			h.violates("loses its GPU mapping", func() { h.unlock(pooled) })
			equal(h, "a GPU reaches it", h.d.Read(pooled, make([]byte, 8)), false)

			h.d.Hold()
			h.copy(h.vram(8), h.lock(p+128, 8), 8)
			violations := h.d.Violations(func() { h.unlock(p + 128) })
			equal(h, "a violation for an unlock under a copy", len(violations) > 0, mode != standin.LockIdentity)
		})
	}
}

func TestROCrPointerInfo(t *testing.T) {
	onROCr(t, "new", standin.ROCr{}, func(h *hsa) {
		p := h.vram(100)
		equal(h, "device memory", h.info(p+99), pointerInfo{1, p, p, 100})
		equal(h, "its padding", h.info(p+100), pointerInfo{0, p, p, page})
		h.gives(invalidArgument, "hsa_amd_pointer_info", p, h.host(64), 0, 0, 0)
	})
	onROCr(t, "old", standin.ROCr{Old: true}, func(h *hsa) {
		p := h.vram(100)
		equal(h, "the padding", h.info(p+100), pointerInfo{1, p, p, page})
	})
}

func TestROCrSVM(t *testing.T) {
	const set, accessible = "hsa_amd_svm_attributes_set", 0x200
	onROCr(t, "ranges", standin.ROCr{GPUs: 2, Lock: standin.LockSVM}, func(h *hsa) {
		b := h.memory(3 * page)
		p := raw.Address(b)
		h.gives(0x100d, set, p, 1, h.words(accessible, h.gpu, accessible+1, h.gpu), 2)
		h.gives(invalidArgument, set, p, 1, h.words(5, h.gpu), 1)
		h.ok(set, p+page-1, 2, h.words(accessible, h.gpu), 1)
		equal(h, "open to all", h.rocr.SVM(p), false)
		h.ok(set, p+page-1, 2, h.words(accessible, h.gpus[1]), 1)
		equal(h, "the pages", []bool{h.rocr.SVM(p), h.rocr.SVM(p + 2*page - 1), h.rocr.SVM(p + 2*page)}, []bool{true, true, false})
		equal(h, "the pointer's type", h.info(p).Type, 0)
		h.violates("coarse-grained", func() { h.lock(p, 8) })
		h.unlock(p)
		h.live("svm")
		_, err := unix.MmapPtr(-1, 0, raw.Pointer(p), 3*page, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
		equal(h, "mapping something else there", err, nil)
		h.live()
	})
	onROCr(t, "unsupported", standin.ROCr{NoSVM: true}, func(h *hsa) {
		equal(h, "SVM_SUPPORTED", h.ok("hsa_system_get_info", 0x201, out)[0], 0)
		h.gives(hsaError, set, h.host(page), 1, h.words(accessible, h.gpu), 1)
	})
	onROCr(t, "XNACK", standin.ROCr{XNACK: true}, func(h *hsa) {
		equal(h, "SVM_ACCESSIBLE_BY_DEFAULT", h.ok("hsa_system_get_info", 0x202, out)[0], 1)
		p := h.vram(4)
		h.wait(h.copy(p, h.words(7), 4))
		equal(h, "a copy of plain memory", h.load(p), 7)
	})
}
