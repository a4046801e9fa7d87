package amdgpu

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/codeobject"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// A system is the machine as ROCr describes it. It does not change.
type system struct {
	gpus      []*gpu
	gpuAgents []hsa.Agent
	cpuAgents []hsa.Agent
	svm       bool   // shared memory comes from SVM
	frequency uint64 // ticks per second, in the timeouts of waits
}

// A gpu holds the properties of one of the system's GPUs.
type gpu struct {
	system  *system
	agent   hsa.Agent
	info    rtl.Info
	targets []codeobject.Target // the targets whose code it runs, its own first

	maxTeamMemory uintptr
	maxRings      int
	ringSize      uint32

	device, host, kernarg pool
}

// A pool is where one kind of memory comes from.
type pool struct {
	handle  hsa.Pool
	owner   hsa.Agent
	segment hsa.Segment
	flags   hsa.PoolFlags // 0 unless it can be allocated from
	size    uint64
	allowed []hsa.Agent // the GPUs that can be given access
}

// explainInit adds the likely cause to a failure of hsa_init, which reports them all
// as a lack of resources.
func explainInit(err error) error {
	const node = "/dev/kfd"
	f, cause := os.OpenFile(node, os.O_RDWR, 0)
	switch {
	case cause == nil:
		_ = f.Close() // Nothing was written.
	case errors.Is(cause, fs.ErrNotExist):
		return fmt.Errorf("there is no %s, so the amdgpu kernel driver is not loaded or not visible here (%w)", node, err)
	case errors.Is(cause, fs.ErrPermission):
		return fmt.Errorf("this user may not open %s, which usually takes the group render (%w)", node, err)
	}
	return fmt.Errorf("ROCr does not start: %w", err)
}

// queries keeps the first error of a series of calls of [ask].
type queries struct{ err error }

// ask returns the answer to a query, or the zero value if an earlier query of q has failed.
func ask[H, T any](q *queries, query func(H) (T, error), subject H) (answer T) {
	if q.err == nil {
		answer, q.err = query(subject)
	}
	return answer
}

// discover finds the GPUs. It is an error if there is none.
func discover(cfg envcfg.Config) (*system, error) {
	agents, err := hsa.Agents()
	q, s := &queries{err}, new(system)
	var hostPools []pool
	for _, a := range agents {
		switch ask(q, hsa.AgentDevice.Of, a) {
		case hsa.CPU:
			s.cpuAgents = append(s.cpuAgents, a)
			hostPools = append(hostPools, poolsOf(q, a)...)
		case hsa.GPU:
			if ask(q, hsa.AgentFeatures.Of, a)&hsa.KernelDispatch != 0 {
				s.gpuAgents = append(s.gpuAgents, a)
			}
		}
	}
	s.frequency = ask(q, hsa.SystemAttribute[uint64].Get, hsa.TimestampFrequency)
	s.findAllowed(q, hostPools)
	for _, a := range s.gpuAgents {
		s.gpus = append(s.gpus, s.describeGPU(q, a, hostPools, cfg))
	}
	switch {
	case q.err != nil:
		return nil, fmt.Errorf("cannot list the AMD GPUs: %w", q.err)
	case len(s.gpus) == 0:
		return nil, errors.New("ROCr finds no GPU; ROCR_VISIBLE_DEVICES may hide them")
	}
	// A release of ROCr that does not know these attributes lacks the features.
	svm, _ := hsa.SVMSupported.Get()
	xnack, _ := hsa.SVMAccessibleByDefault.Get()
	s.svm = svm && hsa.HasSVM() && cfg.AMDGPUUseSVM
	driver := driverVersion()
	for _, g := range s.gpus {
		g.info.Driver, g.info.UnifiedMemory = driver, svm && xnack
	}
	return s, nil
}

func driverVersion() string {
	if text, err := hsa.BuildVersion.Get(); err == nil && text != 0 {
		return "ROCr " + strings.Trim(dynlib.String(text), `"`)
	}
	return "ROCr"
}

func poolsOf(q *queries, a hsa.Agent) (list []pool) {
	for _, handle := range ask(q, hsa.Agent.Pools, a) {
		p := pool{handle: handle, owner: a, segment: ask(q, hsa.PoolSegment.Of, handle), size: ask(q, hsa.PoolSize.Of, handle)}
		if p.segment == hsa.GlobalSegment && p.size > 0 && ask(q, hsa.PoolAllocAllowed.Of, handle) {
			p.flags = ask(q, hsa.PoolGlobalFlags.Of, handle)
		}
		list = append(list, p)
	}
	return list
}

// findAllowed sets the field allowed of each pool.
func (s *system) findAllowed(q *queries, pools []pool) {
	for i := range pools {
		for _, a := range s.gpuAgents {
			if p := &pools[i]; p.flags != 0 && ask(q, a.Access, p.handle) != hsa.NeverAllowed {
				p.allowed = append(p.allowed, a)
			}
		}
	}
}

func (s *system) describeGPU(q *queries, a hsa.Agent, hostPools []pool, cfg envcfg.Config) *gpu {
	const defaultThreads = 256 // a wave of 64 for each of a compute unit's four SIMDs
	g := &gpu{system: s, agent: a}
	for _, isa := range ask(q, hsa.Agent.ISAs, a) {
		g.targets = append(g.targets, ask(q, codeobject.ParseTarget, ask(q, hsa.ISA.Name, isa)))
	}
	own := poolsOf(q, a)
	s.findAllowed(q, own)
	arch, product := ask(q, hsa.AgentName.Of, a), ask(q, hsa.ProductName.Of, a)
	units := int(ask(q, hsa.ComputeUnits.Of, a))
	maxThreads, maxGrid := ask(q, hsa.WorkgroupMaxDim.Of, a)[0], ask(q, hsa.GridMaxDim.Of, a)[0]
	smallest, largest := ask(q, hsa.QueueMinSize.Of, a), ask(q, hsa.QueueMaxSize.Of, a)
	g.maxRings = max(1, min(cfg.AMDGPUQueues, int(ask(q, hsa.QueuesMax.Of, a))))
	g.ringSize = min(max(1<<bits.Len(uint(max(cfg.AMDGPUQueueSize, 2)-1)), smallest), largest)
	uid := s.uidOf(q, a)
	if q.err != nil {
		return nil
	}
	if !g.choosePools(own, hostPools) || len(g.targets) == 0 || maxThreads == 0 {
		q.err = fmt.Errorf("%s lacks an instruction set, or memory that it shares with the host", uid)
		return nil
	}
	maxTeams := int(maxGrid / uint32(maxThreads)) // The grid counts threads.
	g.info = rtl.Info{
		Name: cmp.Or(strings.TrimSpace(hsa.Text(product[:])), "AMD GPU"), UID: uid, Arch: hsa.Text(arch[:]),
		Memory: envcfg.Bytes(g.device.size), Cores: units,
		Teams: min(max(units*cfg.AMDGPUTeamsPerCU, 1), maxTeams), Threads: min(defaultThreads, int(maxThreads)),
		MaxTeams: maxTeams, MaxThreads: int(maxThreads),
	}
	return g
}

// uidOf returns a GPU's UUID. Many GPUs have none, and the partitions of one GPU may share one, so the node's number tells those apart.
func (s *system) uidOf(q *queries, a hsa.Agent) string {
	uuid := ask(q, hsa.AgentUUID.Of, a)
	uid := hsa.Text(uuid[:])
	if uid == "GPU-XX" || slices.ContainsFunc(s.gpus, func(g *gpu) bool { return g != nil && g.info.UID == uid }) {
		uid = fmt.Sprintf("%s-node%d", uid, ask(q, hsa.AgentNode.Of, a))
	}
	return uid
}

// choosePools picks the GPU's three pools, and reports whether it has found them all.
// It goes by flags alone, as the order of pools differs between releases. Host
// memory comes from the NUMA node next to the GPU, if the release can name it.
func (g *gpu) choosePools(own, host []pool) bool {
	if nearest, err := hsa.NearestCPU.Of(g.agent); err == nil {
		near := slices.DeleteFunc(slices.Clone(host), func(p pool) bool { return p.owner != nearest })
		host = append(near, host...)
	}
	choose := func(chosen *pool, from []pool, with, without hsa.PoolFlags) bool {
		for _, p := range from {
			if p.flags&(with|without) == with && slices.Contains(p.allowed, g.agent) {
				*chosen = p
				return true
			}
		}
		return false
	}
	for _, p := range own {
		if p.segment == hsa.GroupSegment {
			g.maxTeamMemory = uintptr(p.size)
		}
	}
	// The GPU does not cache kernarg memory, and an APU may have no memory of its own.
	return choose(&g.kernarg, host, hsa.FineGrained|hsa.Kernarg, 0) &&
		(choose(&g.host, host, hsa.FineGrained, hsa.Kernarg) || choose(&g.host, host, hsa.FineGrained, 0)) &&
		(choose(&g.device, own, hsa.CoarseGrained, 0) || choose(&g.device, own, hsa.FineGrained, 0) ||
			choose(&g.device, host, hsa.FineGrained, 0))
}
