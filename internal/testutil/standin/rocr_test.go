//go:build linux

package standin_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

const (
	hsaError        = 0x1000
	invalidArgument = 0x1001

	fine, extended, kernarg, coarse = 2, 8, 3, 4 // the flags of pools
)

// An hsa is an initialised stand-in for ROCr.
type hsa struct {
	api
	rocr       *standin.HSA
	cpus, gpus []uintptr
	cpu, gpu   uintptr // the first
}

// onROCr runs a subtest, which need not clean up after itself.
func onROCr(t *testing.T, name string, c standin.ROCr, body func(*hsa)) {
	t.Run(name, func(t *testing.T) {
		c.Kernels = standin.HostKernels(t, kernels)
		c.Run(t, func(d *standin.HSA) {
			d.IgnoreLeaks()
			h := &hsa{api: api{t, d.Driver}, rocr: d}
			h.ok("hsa_init")
			for _, agent := range h.list("hsa_iterate_agents") {
				switch h.get32("hsa_agent_get_info", agent, 17, out) {
				case 0:
					h.cpus = append(h.cpus, agent)
				case 1:
					h.gpus = append(h.gpus, agent)
				}
			}
			h.cpu, h.gpu = h.cpus[0], h.gpus[0]
			body(h)
		})
	})
}

func (h *hsa) list(iterator string, of ...uintptr) (handles []uintptr) {
	h.ok(iterator, append(of, dynlib.Callback(func(handle, _ uintptr) uintptr {
		handles = append(handles, handle)
		return 0
	}), 0)...)
	return handles
}

func (h *hsa) pools(agent uintptr) (pools []uintptr, flags []uint32) {
	pools = h.list("hsa_amd_agent_iterate_memory_pools", agent)
	for _, pool := range pools {
		flags = append(flags, h.get32("hsa_amd_memory_pool_get_info", pool, 1, out))
	}
	return pools, flags
}

func (h *hsa) pool(agent uintptr, want uint32) uintptr {
	pools, flags := h.pools(agent)
	return pools[slices.Index(flags, want)]
}

func (h *hsa) alloc(agent uintptr, flags uint32, size uintptr) uintptr {
	return h.get("hsa_amd_memory_pool_allocate", h.pool(agent, flags), size, 0, out)
}

func (h *hsa) vram(size uintptr) uintptr { return h.alloc(h.gpu, coarse, size) }

func (h *hsa) allow(p uintptr, agents ...uintptr) uintptr {
	h.ok("hsa_amd_agents_allow_access", uintptr(len(agents)), h.words(agents...), 0, p)
	return p
}

func (h *hsa) pinned(size uintptr) uintptr { return h.allow(h.alloc(h.cpu, fine, size), h.gpus...) }

func TestROCrStart(t *testing.T) {
	t.Run("no driver", func(t *testing.T) {
		standin.ROCr{NoDriver: true}.Run(t, func(d *standin.HSA) {
			a := api{t, d.Driver}
			a.gives(0x1008, "hsa_init")
			a.gives(0x1008, "hsa_init")
			a.gives(0x100b, "hsa_shut_down")
			a.ok("hsa_status_string", 0x1008, out)
		})
	})
	onROCr(t, "leaks at the last shutdown", standin.ROCr{}, func(h *hsa) {
		h.lock(h.host(page), 8)
		h.ok("hsa_init")
		h.ok("hsa_shut_down")
		h.violates("leaked: lock", func() { h.ok("hsa_shut_down") })
		h.ok("hsa_init")
		h.live()
		h.violates("from before hsa_shut_down", func() { h.gives(0x1004, "hsa_agent_get_info", h.gpu, 17, out) })
	})
	onROCr(t, "the application's start", standin.ROCr{}, func(h *hsa) {
		h.d.AppAlloc(1)
		h.ok("hsa_shut_down")
		h.violates("the application's hsa_init", func() { h.call("hsa_shut_down") })
	})
}

func TestROCrQueries(t *testing.T) {
	onROCr(t, "widths", standin.ROCr{}, func(h *hsa) {
		width := func(result []byte) int { return len(bytes.TrimRight(result, "\xff")) }
		for attribute, want := range map[uintptr]int{0: 64, 6: 4, 7: 6, 0xa011: 21} {
			equal(h, "the width of an agent's attribute", width(h.ok("hsa_agent_get_info", h.gpu, attribute, out)), want)
		}
		equal(h, "the width of SVM_SUPPORTED", width(h.ok("hsa_system_get_info", 0x201, out)), 1)
		equal(h, "the width of ALLOC_ALLOWED", width(h.ok("hsa_amd_memory_pool_get_info", h.pool(h.gpu, coarse), 5, out)), 1)
		equal(h, "the CPU agents", len(h.cpus), 2)
		if name := h.ok("hsa_agent_get_info", h.gpu, 0xa009, out); !bytes.Contains(name, []byte("stand-in")) {
			h.Errorf("the product is %q", name)
		}
	})
	for _, c := range []struct {
		name   string
		config standin.ROCr
		isa    string
		flags  []uint32
	}{
		{"default", standin.ROCr{}, "gfx942:sramecc+:xnack-", []uint32{coarse, fine, extended, kernarg}},
		{"another seed", standin.ROCr{Seed: 2, XNACK: true}, "gfx942:sramecc+:xnack+", []uint32{fine, extended, kernarg, coarse}},
		{"old APU", standin.ROCr{Old: true, Lock: standin.LockIdentity, Arch: "gfx1030"}, "gfx1030", []uint32{fine, kernarg}},
	} {
		onROCr(t, c.name, c.config, func(h *hsa) {
			_, flags := h.pools(h.cpu)
			equal(h, "the CPU's pools", flags, c.flags)
			isa := h.list("hsa_agent_iterate_isas", h.gpu)[0]
			name := h.ok("hsa_isa_get_info_alt", isa, 1, out)[:h.get32("hsa_isa_get_info_alt", isa, 0, out)]
			equal(h, "the ISA", string(name), "amdgcn-amd-amdhsa--"+c.isa+"\x00")
		})
	}
}

func TestROCrMemory(t *testing.T) {
	onROCr(t, "device memory", standin.ROCr{Memory: 4 * page}, func(h *hsa) {
		p := h.vram(8)
		equal(h, "a fault", faultsForCPU(p), true)
		h.store(p, 1)
		h.ok("hsa_amd_memory_pool_free", p)
		h.violates("not the base", func() { h.gives(0x1003, "hsa_amd_memory_pool_free", p) })
		equal(h, "the next address", h.vram(8), p)
		equal(h, "fresh memory", h.load(p), garbage*0x01010101)
		pool := h.pool(h.gpu, coarse)
		h.gives(invalidArgument, "hsa_amd_memory_pool_allocate", pool, 0, 0, out)
		h.gives(0x1008, "hsa_amd_memory_pool_allocate", pool, 4*page, 0, out)
		h.gives(0x1003, "hsa_amd_memory_pool_allocate", pool, 5*page, 0, out)
	})
	onROCr(t, "access", standin.ROCr{GPUs: 2}, func(h *hsa) {
		p, device := h.alloc(h.cpu, fine, 8), h.vram(8)
		equal(h, "a GPU reaches it", h.d.Read(p, make([]byte, 8)), false)
		h.gives(0x1003, "hsa_amd_agents_allow_access", 1, h.words(h.gpu), 0, p+4)
		h.wait(h.copy(device, h.allow(p, h.gpu), 8))
		h.allow(p, h.gpus[1])
		h.faultHandler()
		h.violates("cannot reach its source", func() { h.copy(device, p, 8) })
		h.ok("hsa_amd_memory_pool_free", h.pinned(8))
	})
	onROCr(t, "no peers", standin.ROCr{GPUs: 2, NoPeers: true}, func(h *hsa) {
		equal(h, "the access", h.get32("hsa_amd_agent_memory_pool_get_info", h.gpus[1], h.pool(h.gpu, coarse), 0, out), 0)
		h.gives(0x1008, "hsa_amd_agents_allow_access", 1, h.words(h.gpus[1]), 0, h.vram(8))
	})
}
