// Package envcfg reads the runtime's environment variables.
//
// Each variable is one row of the table in table.go, which also supplies the text of "ompgo env"
// and of docs/settings.md. The rest of the runtime receives a [Config] and never reads these
// variables itself.
//
// A bad value is never fatal: it yields one warning, and the default applies.
package envcfg

import "fmt"

import "time"

// Config holds the runtime's settings. The zero Config turns pooling off and
// has no generic devices, so start from [Default] or [Load].
type Config struct {
	// Offload (OMP_TARGET_OFFLOAD) says whether constructs run on devices.
	Offload OffloadPolicy

	// DefaultDevice (OMP_DEFAULT_DEVICE) is the number of the device that a
	// construct without a device clause uses, or -1 for the host.
	DefaultDevice int

	// LocalRank (OMPGO_LOCAL_RANK, or an MPI launcher's own variable) numbers the process among
	// those of its job on this machine. While DefaultDevice is 0, ranks are assigned round-robin to
	// the devices of the first plugin that has any. LocalRank is 0 if OMP_DEFAULT_DEVICE is set.
	LocalRank int

	// NumTeams (OMP_NUM_TEAMS) is the number of teams of a construct without
	// a num_teams clause. Zero lets the device choose.
	NumTeams int

	// TeamsThreadLimit (OMP_TEAMS_THREAD_LIMIT) is the most threads in one
	// team. Zero means the device's limit.
	TeamsThreadLimit int

	// Info (LIBOMPTARGET_INFO) selects what the runtime traces.
	Info InfoFlags

	// TraceFile (LIBOMPTARGET_PROFILE) names the file for a Chrome trace of the
	// constructs, or is empty. A "%p" in it stands for the process's ID.
	TraceFile string

	// ReportFile (OMPGO_REPORT_JSON) names the file for the JSON report of a program that was built
	// with -check or -profile, or is empty. It may hold "%p" too.
	ReportFile string

	// LockMapped (LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS) says whether host
	// memory is page-locked while it is mapped.
	LockMapped LockMode

	// PoolThreshold (LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD) is the largest
	// request that the memory pools serve. Zero turns pooling off. It may be
	// [Unlimited].
	PoolThreshold Bytes

	// PoolIdleLimit (OMPGO_POOL_IDLE_LIMIT) is the most unused memory that one
	// pool keeps. A device has a pool each for device, host and shared memory.
	// It may be [Unlimited].
	PoolIdleLimit Bytes

	// GPUScratchSize (OMPGO_GPU_SCRATCH_SIZE) is the scratch memory that each
	// GPU thread gets for allocations whose size is not known at the launch.
	GPUScratchSize Bytes

	// AttachAlways (LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS) attaches a
	// pointer even when neither it nor its pointee is newly mapped.
	AttachAlways bool

	// CheckFreeKind (OFFLOAD_TRACK_ALLOCATION_TRACES) makes it an error for a C
	// program to free memory with the routine for another kind.
	CheckFreeKind bool

	// Plugins (OMPGO_PLUGINS) names the plugins to use, in lower case and in
	// device order. Nil means all of them. This package does not check that a
	// plugin of each name exists.
	Plugins []string

	// GenericDevices (OMPGO_GENERIC_DEVICES) is the number of generic (CPU)
	// devices.
	GenericDevices int

	// GenericInPlace (OMPGO_GENERIC_IN_PLACE) lets the generic devices use the host's own memory
	// for data that no clause names. Otherwise they copy it, as a GPU does.
	GenericInPlace bool

	// GenericMemory (OMPGO_GENERIC_MEMORY) is the capacity of each generic
	// device. Zero means the machine's memory.
	GenericMemory Bytes

	// AMDGPUQueues (LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES) is the most hardware
	// queues on each AMD GPU.
	AMDGPUQueues int

	// AMDGPUQueueSize (LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE) is the number of packets in each
	// hardware queue.
	AMDGPUQueueSize int

	// AMDGPUBusyTracking (LIBOMPTARGET_AMDGPU_HSA_QUEUE_BUSY_TRACKING) gives a stream the least
	// busy hardware queue, rather than the next in turn.
	AMDGPUBusyTracking bool

	// AMDGPUTeamsPerCU (LIBOMPTARGET_AMDGPU_TEAMS_PER_CU) is the default number
	// of teams for each compute unit.
	AMDGPUTeamsPerCU int

	// AMDGPULockFrom (LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES) is the size from
	// which a copy locks pageable memory instead of staging it. It may be
	// [Unlimited].
	AMDGPULockFrom Bytes

	// AMDGPUSignals (LIBOMPTARGET_AMDGPU_NUM_INITIAL_HSA_SIGNALS) is the number
	// of signals made when a device opens.
	AMDGPUSignals int

	// AMDGPUBusyWait (LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT) is how long a wait
	// spins before it blocks.
	AMDGPUBusyWait time.Duration

	// AMDGPUUseSVM (LIBOMPTARGET_AMDGPU_USE_SVM) takes shared memory from HSA's
	// shared virtual memory where the driver supports it.
	AMDGPUUseSVM bool

	// CUDAStageFrom (OMPGO_CUDA_STAGING_THRESHOLD) is the size from which the
	// CUDA plugin stages pageable memory itself. It may be [Unlimited].
	CUDAStageFrom Bytes
}

// Default returns the configuration of an empty environment.
func Default() Config {
	var c Config
	for _, v := range variables {
		v.field.reset(&c)
	}
	return c
}

// Validate returns an error if a field has a value that its variable could not give it. A zero
// value is always valid, and the names of files and plugins are not checked.
func (c Config) Validate() error {
	var zero, scratch Config
	c.Plugins = nil
	for _, v := range variables {
		if text := v.field.get(&c); !v.verbatim && text != v.field.get(&zero) && !v.field.set(&scratch, normalize(text)) {
			return fmt.Errorf("the setting %s is %s: want %s", v.name, text, v.allowed)
		}
	}
	return nil
}
