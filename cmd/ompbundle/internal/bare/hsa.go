package bare

import (
	"errors"
	"math"
	"slices"
	"structs"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// hsa implements GPU with one queue and one signal. HSA has no streams, so each
// operation spins until it has ended. HSA cannot copy pageable memory either,
// so such memory is locked around its copy.
type hsa struct {
	driver
	copy, lock, unlock, store, wait, addWriteIndex function

	cpu, gpu             uintptr // agents
	hostPool, devicePool uintptr
	signal               uintptr
	queue                *queue
	kernel               packet // the fields that are the same in every dispatch packet
	kernarg              *kernarg
	image                []byte
	locked               uintptr // the GPU's address for locked memory, as hsa_amd_memory_lock returns it
}

// These types have the layouts of hsa_queue_t and hsa_kernel_dispatch_packet_t
// in hsa.h, and of probe_step's arguments in a code object of version 5.
type (
	queue struct {
		_                 structs.HostLayout
		_                 [2]uint32
		packets, doorbell uintptr
		size              uint32
	}
	packet struct {
		_                        structs.HostLayout
		header                   uint32
		workgroup                [4]uint16
		grid                     [3]uint32
		private, group           uint32
		object, kernarg, _, done uintptr
	}
	kernarg struct {
		_ structs.HostLayout
		Step
		teams      [3]uint32
		threads    [3]uint16
		_          [46]byte
		dimensions uint16
	}
)

// These are the attributes and enumerated values of hsa.h and hsa_ext_amd.h
// that this file uses, and the constants of its dispatch packet.
const (
	agentDevice, cpuDevice, gpuDevice          = 17, 0, 1
	poolSegment, poolFlags, globalSegment      = 0, 1, 0
	kernargPool, finePool, coarsePool          = 1, 2, 4
	symbolGroup, symbolPrivate, symbolObject   = 13, 14, 22
	lessThan, activeWait                       = 2, 1
	fullProfile, roundToZero                   = 1, 1
	dispatchHeader, oneDimension, kernargBytes = 0x1402, 1 << 16, 4096
)

// collect returns a C callback for HSA's iteration functions, which appends
// each handle to a list.
var collect = sync.OnceValue(func() uintptr {
	return dynlib.Callback(func(handle uintptr, list *[]uintptr) uint32 {
		*list = append(*list, handle)
		return 0
	})
})

func openHSA(image []byte) (GPU, error) {
	const name = "libhsa-runtime64.so.1"
	lib, err := dynlib.Open(name)
	if err != nil {
		lib, err = dynlib.Open("/opt/rocm/lib/" + name)
		if err != nil {
			return nil, err
		}
	}
	g := &hsa{driver: driver{lib: lib}, image: slices.Clone(image)}
	g.copy, g.lock, g.unlock = g.find("hsa_amd_memory_async_copy"), g.find("hsa_amd_memory_lock"), g.find("hsa_amd_memory_unlock")
	g.store, g.wait = g.find("hsa_signal_store_screlease"), g.find("hsa_signal_wait_scacquire")
	g.addWriteIndex = g.find("hsa_queue_add_write_index_relaxed")

	g.setUp("hsa_init")
	g.onClose("hsa_shut_down", 0)
	g.cpu, g.gpu = g.agent(cpuDevice), g.agent(gpuDevice)
	g.hostPool, g.devicePool = g.pool(g.cpu, finePool), g.pool(g.gpu, coarsePool)
	g.setUp("hsa_signal_create", 0, 0, 0, uintptr(unsafe.Pointer(&g.signal)))
	g.onClose("hsa_signal_destroy", g.signal)
	g.load()
	g.kernel.kernarg = g.allocate(g.pool(g.cpu, kernargPool|finePool), kernargBytes)
	var q uintptr
	g.setUp("hsa_queue_create", g.gpu, 64, 0, 0, 0, math.MaxUint32, math.MaxUint32, uintptr(unsafe.Pointer(&q)))
	g.onClose("hsa_queue_destroy", q)
	if g.err != nil {
		return nil, g.err
	}
	clear(raw.Bytes(g.kernel.kernarg, kernargBytes))
	g.queue, g.kernarg = (*queue)(raw.Pointer(q)), (*kernarg)(raw.Pointer(g.kernel.kernarg))
	return g, nil
}

// info calls one of HSA's get_info functions, for an attribute of up to eight
// bytes.
func (g *hsa) info(function string, handle, attribute uintptr) (value uintptr) {
	g.setUp(function, handle, attribute, uintptr(unsafe.Pointer(&value)))
	return value
}

// first returns the first wanted handle in list, and records a failure if there
// is none.
func (g *hsa) first(list []uintptr, wanted func(uintptr) bool) uintptr {
	i := slices.IndexFunc(list, wanted)
	if i < 0 {
		g.err = errors.Join(g.err, errors.New("an agent or a memory pool is missing"))
		return 0
	}
	return list[i]
}

func (g *hsa) agent(device uintptr) uintptr {
	var agents []uintptr
	g.setUp("hsa_iterate_agents", collect(), uintptr(unsafe.Pointer(&agents)))
	return g.first(agents, func(a uintptr) bool { return g.info("hsa_agent_get_info", a, agentDevice) == device })
}

func (g *hsa) pool(agent, flags uintptr) uintptr {
	var pools []uintptr
	g.setUp("hsa_amd_agent_iterate_memory_pools", agent, collect(), uintptr(unsafe.Pointer(&pools)))
	return g.first(pools, func(p uintptr) bool {
		const info = "hsa_amd_memory_pool_get_info"
		return g.info(info, p, poolSegment) == globalSegment && g.info(info, p, poolFlags)&flags == flags
	})
}

// load loads the image, and fills in g.kernel.
func (g *hsa) load() {
	var reader, executable, symbol uintptr
	g.setUp("hsa_code_object_reader_create_from_memory", raw.Address(g.image), uintptr(len(g.image)), uintptr(unsafe.Pointer(&reader)))
	g.onClose("hsa_code_object_reader_destroy", reader)
	g.setUp("hsa_executable_create_alt", fullProfile, roundToZero, 0, uintptr(unsafe.Pointer(&executable)))
	g.onClose("hsa_executable_destroy", executable)
	g.setUp("hsa_executable_load_agent_code_object", executable, g.gpu, reader, 0, 0)
	g.setUp("hsa_executable_freeze", executable, 0)
	g.setUp("hsa_executable_get_symbol_by_name", executable, uintptr(unsafe.Pointer(cString(Kernel+".kd"))),
		uintptr(unsafe.Pointer(&g.gpu)), uintptr(unsafe.Pointer(&symbol)))
	const info = "hsa_executable_symbol_get_info"
	g.kernel = packet{object: g.info(info, symbol, symbolObject), done: g.signal,
		group: uint32(g.info(info, symbol, symbolGroup)), private: uint32(g.info(info, symbol, symbolPrivate))}
}

func (g *hsa) allocate(pool uintptr, size int) (p uintptr) {
	g.setUp("hsa_amd_memory_pool_allocate", pool, uintptr(size), 0, uintptr(unsafe.Pointer(&p)))
	g.onClose("hsa_amd_memory_pool_free", p)
	g.setUp("hsa_amd_agents_allow_access", 1, uintptr(unsafe.Pointer(&g.gpu)), 0, p)
	return p
}

func (g *hsa) Enter()                 {}
func (g *hsa) Wait() error            { return g.err }
func (g *hsa) Alloc(size int) uintptr { return g.allocate(g.devicePool, size) }

func (g *hsa) AllocPinned(size int) []byte {
	p := g.allocate(g.hostPool, size)
	if g.err != nil {
		return make([]byte, size)
	}
	return raw.Bytes(p, uintptr(size))
}

func (g *hsa) Upload(dst uintptr, src []byte, pinned bool)   { g.transfer(src, dst, pinned, true) }
func (g *hsa) Download(dst []byte, src uintptr, pinned bool) { g.transfer(dst, src, pinned, false) }

func (g *hsa) transfer(host []byte, device uintptr, pinned, up bool) {
	address, size := raw.Address(host), uintptr(len(host))
	if !pinned {
		g.call(g.lock, address, size, 0, 0, uintptr(unsafe.Pointer(&g.locked)))
		defer g.call(g.unlock, address)
		address = g.locked
	}
	if g.err != nil {
		return
	}
	g.store.CallRaw(g.signal, 1)
	if up {
		g.call(g.copy, device, g.gpu, address, g.cpu, size, 0, 0, g.signal)
	} else {
		g.call(g.copy, address, g.cpu, device, g.gpu, size, 0, 0, g.signal)
	}
	g.spin()
}

// spin busy-waits until the signal falls to 0. A negative value reports a
// failed copy.
func (g *hsa) spin() {
	for value := 1; g.err == nil && value != 0; {
		value = int(g.wait.CallRaw(g.signal, lessThan, 1, ^uintptr(0), activeWait))
		if value < 0 {
			g.err = errors.New("a bare copy has failed")
		}
	}
}

// Launch dispatches the kernel and waits for it. It need not check for room in
// the queue, because every earlier packet has completed.
func (g *hsa) Launch(teams, threads int, args Step) {
	if g.err != nil {
		return
	}
	*g.kernarg = kernarg{Step: args, teams: [3]uint32{uint32(teams), 1, 1}, threads: [3]uint16{uint16(threads), 1, 1}, dimensions: 1}
	g.store.CallRaw(g.signal, 1)
	id := g.addWriteIndex.CallRaw(uintptr(unsafe.Pointer(g.queue)), 1)
	p := (*packet)(raw.Pointer(g.queue.packets + id%uintptr(g.queue.size)*unsafe.Sizeof(packet{})))
	next := g.kernel
	next.workgroup, next.grid = [4]uint16{uint16(threads), 1, 1}, [3]uint32{uint32(teams * threads), 1, 1}
	copy((*[16]uint32)(unsafe.Pointer(p))[1:], (*[16]uint32)(unsafe.Pointer(&next))[1:])
	atomic.StoreUint32(&p.header, dispatchHeader|oneDimension) // Writing the header hands the packet to the GPU.
	g.store.CallRaw(g.queue.doorbell, id)
	g.spin()
}
