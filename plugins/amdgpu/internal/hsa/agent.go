package hsa

import (
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

var (
	iterateAgents    = declare("hsa_iterate_agents")
	iterateISAs      = declare("hsa_agent_iterate_isas")
	iteratePools     = declare("hsa_amd_agent_iterate_memory_pools")
	agentGetInfo     = declare("hsa_agent_get_info")
	isaGetInfo       = declare("hsa_isa_get_info_alt")
	poolGetInfo      = declare("hsa_amd_memory_pool_get_info")
	agentPoolGetInfo = declare("hsa_amd_agent_memory_pool_get_info")
)

// collector is the callback of every iteration. Its data is the list to append to.
var collector = sync.OnceValue(func() uintptr {
	return dynlib.Callback(func(handle uint64, list *[]uint64) Status {
		*list = append(*list, handle)
		return success
	})
})

func handles[H ~uint64](list []uint64) []H {
	typed := make([]H, len(list))
	for i, h := range list {
		typed[i] = H(h)
	}
	return typed
}

func children[H ~uint64](f *function, a Agent) ([]H, error) {
	var list []uint64
	err := f.check(f.Call(uintptr(a), collector(), uintptr(unsafe.Pointer(&list))))
	return handles[H](list), err
}

// Agents lists the processors of all kinds.
func Agents() ([]Agent, error) {
	var list []uint64
	err := iterateAgents.check(iterateAgents.Call(collector(), uintptr(unsafe.Pointer(&list))))
	return handles[Agent](list), err
}

// ISAs lists the instruction sets that a runs, its own first.
func (a Agent) ISAs() ([]ISA, error) { return children[ISA](iterateISAs, a) }

// Pools lists the memory that belongs to a.
func (a Agent) Pools() ([]Pool, error) { return children[Pool](iteratePools, a) }

// Of returns the attribute's value.
func (a AgentAttribute[T]) Of(agent Agent) (T, error) {
	return query[T](agentGetInfo, uint64(agent), uint32(a))
}

// Of returns the attribute's value.
func (a PoolAttribute[T]) Of(p Pool) (T, error) { return query[T](poolGetInfo, uint64(p), uint32(a)) }

// Access says whether a can be given access to memory from p.
func (a Agent) Access(p Pool) (access Access, err error) {
	err = agentPoolGetInfo.check(agentPoolGetInfo.Call(uintptr(a), uintptr(p), poolAccess, uintptr(unsafe.Pointer(&access))))
	return access, err
}

// Name returns a name such as amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-.
func (i ISA) Name() (string, error) {
	length, err := query[uint32](isaGetInfo, uint64(i), isaNameLength)
	if err != nil {
		return "", err
	}
	name := make([]byte, length+1) // The header leaves the NUL out of the length; ROCr does not.
	err = isaGetInfo.check(isaGetInfo.Call(uintptr(i), isaName, uintptr(unsafe.Pointer(&name[0]))))
	return Text(name), err
}
