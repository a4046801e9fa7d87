package envcfg

import (
	"strconv"
	"time"
)

// A variable is one environment variable.
type variable struct {
	name    string
	summary string // a sentence without its full stop
	allowed string // completes "want ..." in a warning
	field   binding
	// others are alternative names, which are tried in order if the variable is unset.
	others []string
	// verbatim says that the text keeps its case.
	verbatim bool
}

const (
	allowedBool  = "false (0, off, no) or true (1, on, yes)"
	allowedCount = "a number from 1 to 2147483647, or auto"
	allowedFile  = "a file's name, in which %p is the process's ID, or none"
	allowedLimit = "a size such as 64M, or unlimited (-1)"
)

// variables is sorted by name. To add a variable, add a row here and a field
// to Config, then run "go test ./envcfg -update" to refresh docs/settings.md.
//
// The rows are literals without calls so that the linker lays the table out
// and a program spends nothing on it at start-up.
var variables = []variable{
	{
		name:    "LIBOMPTARGET_AMDGPU_HSA_QUEUE_BUSY_TRACKING",
		summary: "Whether a stream takes the least busy hardware queue of an AMD GPU, rather than the next",
		allowed: allowedBool,
		field: &field[bool]{
			in:      func(c *Config) *bool { return &c.AMDGPUBusyTracking },
			initial: true,
			parse:   parseBool,
			format:  strconv.FormatBool,
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE",
		summary: "Packets in each hardware queue, rounded up to a power of two that the GPU allows",
		allowed: "a number from 1 to 1048576",
		field: &field[int]{
			in:      func(c *Config) *int { return &c.AMDGPUQueueSize },
			initial: 512,
			parse:   func(s string) (int, bool) { return parseInteger(s, 1, 1048576) },
			format:  strconv.Itoa,
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES",
		summary: "Size from which a copy locks pageable memory instead of staging it",
		allowed: allowedLimit,
		field: &field[Bytes]{
			in:      func(c *Config) *Bytes { return &c.AMDGPULockFrom },
			initial: mib,
			parse:   parseLimit,
			format:  formatLimit,
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES",
		summary: "Most hardware queues on each AMD GPU",
		allowed: "a number from 1 to 128",
		field: &field[int]{
			in:      func(c *Config) *int { return &c.AMDGPUQueues },
			initial: 4,
			parse:   func(s string) (int, bool) { return parseInteger(s, 1, 128) },
			format:  strconv.Itoa,
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_NUM_INITIAL_HSA_SIGNALS",
		summary: "Signals made when an AMD GPU opens; more are made as needed",
		allowed: "a number from 0 to 4096",
		field: &field[int]{
			in:      func(c *Config) *int { return &c.AMDGPUSignals },
			initial: 64,
			parse:   func(s string) (int, bool) { return parseInteger(s, 0, 4096) },
			format:  strconv.Itoa,
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT",
		summary: "Microseconds that a wait for an AMD GPU spins before it blocks",
		allowed: "a number from 0 to 2147483647",
		field: &field[time.Duration]{
			in:      func(c *Config) *time.Duration { return &c.AMDGPUBusyWait },
			initial: 2 * time.Millisecond,
			parse: func(s string) (time.Duration, bool) {
				n, ok := parseInteger(s, 0, 2147483647)
				return time.Duration(n) * time.Microsecond, ok
			},
			format: func(d time.Duration) string { return strconv.FormatInt(d.Microseconds(), 10) },
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_TEAMS_PER_CU",
		summary: "Teams for each compute unit in a launch that names no number",
		allowed: "a number from 1 to 1024",
		field: &field[int]{
			in:      func(c *Config) *int { return &c.AMDGPUTeamsPerCU },
			initial: 4,
			parse:   func(s string) (int, bool) { return parseInteger(s, 1, 1024) },
			format:  strconv.Itoa,
		},
	},
	{
		name:    "LIBOMPTARGET_AMDGPU_USE_SVM",
		summary: "Whether shared memory comes from HSA SVM where the driver supports it",
		allowed: allowedBool,
		field: &field[bool]{
			in:      func(c *Config) *bool { return &c.AMDGPUUseSVM },
			initial: true,
			parse:   parseBool,
			format:  strconv.FormatBool,
		},
	},
	{
		name:    "LIBOMPTARGET_INFO",
		summary: "What the runtime traces on standard error",
		allowed: "a 32-bit mask such as 0x30, or all (-1)",
		field: &field[InfoFlags]{
			in:     func(c *Config) *InfoFlags { return &c.Info },
			parse:  parseInfo,
			format: formatInfo,
		},
	},
	{
		name:    "LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS",
		summary: "Whether host memory is page-locked while it is mapped",
		allowed: "off (0, false, no), on (1, true, yes) or mandatory",
		field: &field[LockMode]{
			in:      func(c *Config) *LockMode { return &c.LockMapped },
			initial: LockOff,
			parse:   parseLockMode,
			format:  LockMode.String,
		},
	},
	{
		name:    "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD",
		summary: "Largest request that the memory pools serve; 0 turns pooling off",
		allowed: allowedLimit,
		field: &field[Bytes]{
			in:      func(c *Config) *Bytes { return &c.PoolThreshold },
			initial: gib,
			parse:   parseLimit,
			format:  formatLimit,
		},
	},
	{
		name:     "LIBOMPTARGET_PROFILE",
		summary:  "File for a Chrome trace of the constructs, copies and kernels",
		allowed:  allowedFile,
		verbatim: true,
		field: &field[string]{
			in:     func(c *Config) *string { return &c.TraceFile },
			parse:  parseFile,
			format: formatFile,
		},
	},
	{
		name:    "LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS",
		summary: "Whether a pointer is attached even when neither it nor its pointee is newly mapped",
		allowed: allowedBool,
		field: &field[bool]{
			in:     func(c *Config) *bool { return &c.AttachAlways },
			parse:  parseBool,
			format: strconv.FormatBool,
		},
	},
	{
		name:    "OFFLOAD_TRACK_ALLOCATION_TRACES",
		summary: "Whether a C program aborts when it frees memory with the routine for another kind",
		allowed: allowedBool,
		field: &field[bool]{
			in:     func(c *Config) *bool { return &c.CheckFreeKind },
			parse:  parseBool,
			format: strconv.FormatBool,
		},
	},
	{
		name:    "OMPGO_CUDA_STAGING_THRESHOLD",
		summary: "Size from which a copy of pageable memory goes through the plugin's staging buffers instead of the CUDA driver's",
		allowed: allowedLimit,
		field: &field[Bytes]{
			in:      func(c *Config) *Bytes { return &c.CUDAStageFrom },
			initial: mib,
			parse:   parseLimit,
			format:  formatLimit,
		},
	},
	{
		name:    "OMPGO_GENERIC_DEVICES",
		summary: "Number of generic (CPU) devices",
		allowed: "a number from 0 to 64",
		field: &field[int]{
			in:      func(c *Config) *int { return &c.GenericDevices },
			initial: 4,
			parse:   func(s string) (int, bool) { return parseInteger(s, 0, 64) },
			format:  strconv.Itoa,
		},
	},
	{
		name:    "OMPGO_GENERIC_IN_PLACE",
		summary: "Whether the generic devices use data without a clause in place, instead of copying it as a GPU does",
		allowed: allowedBool,
		field: &field[bool]{
			in:      func(c *Config) *bool { return &c.GenericInPlace },
			initial: true,
			parse:   parseBool,
			format:  strconv.FormatBool,
		},
	},
	{
		name:    "OMPGO_GENERIC_MEMORY",
		summary: "Capacity of each generic device; auto is the machine's memory",
		allowed: "a size such as 2G, or auto (0)",
		field: &field[Bytes]{
			in:     func(c *Config) *Bytes { return &c.GenericMemory },
			parse:  parseCapacity,
			format: formatCapacity,
		},
	},
	{
		name:    "OMPGO_GPU_SCRATCH_SIZE",
		summary: "Scratch memory of each GPU thread, for allocations whose size is not known at the launch",
		allowed: "a size such as 1M",
		field: &field[Bytes]{
			in:      func(c *Config) *Bytes { return &c.GPUScratchSize },
			initial: 64 * kib,
			parse:   parseSize,
			format:  formatSize,
		},
	},
	{
		name:    "OMPGO_LOCAL_RANK",
		summary: "Rank of the process on its machine, which picks the default device; Open MPI, MPICH and Slurm supply it",
		allowed: "a number from 0 to 2147483647",
		field: &field[int]{
			in:     func(c *Config) *int { return &c.LocalRank },
			parse:  func(s string) (int, bool) { return parseInteger(s, 0, 2147483647) },
			format: strconv.Itoa,
		},
		// Slurm's comes last: under mpirun in a Slurm job it numbers the launcher's daemon.
		others: []string{"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"},
	},
	{
		name:    "OMPGO_PLUGINS",
		summary: "Plugins to use, in device order",
		allowed: "comma-separated names such as cuda,generic, or all",
		field: &field[[]string]{
			in:     func(c *Config) *[]string { return &c.Plugins },
			parse:  parsePlugins,
			format: formatPlugins,
		},
	},
	{
		name:    "OMPGO_POOL_IDLE_LIMIT",
		summary: "Most unused memory that each pool keeps; a device has one each for device, host and shared memory",
		allowed: allowedLimit,
		field: &field[Bytes]{
			in:      func(c *Config) *Bytes { return &c.PoolIdleLimit },
			initial: gib,
			parse:   parseLimit,
			format:  formatLimit,
		},
	},
	{
		name:     "OMPGO_REPORT_JSON",
		summary:  "File to which a program built with -check or -profile also writes its report, as JSON",
		allowed:  allowedFile,
		verbatim: true,
		field: &field[string]{
			in:     func(c *Config) *string { return &c.ReportFile },
			parse:  parseFile,
			format: formatFile,
		},
	},
	{
		name:    "OMP_DEFAULT_DEVICE",
		summary: "Device of a construct without a device clause; initial is the host",
		allowed: "a device number from 0, or initial (-1)",
		field: &field[int]{
			in:     func(c *Config) *int { return &c.DefaultDevice },
			parse:  parseDevice,
			format: formatDevice,
		},
	},
	{
		name:    "OMP_NUM_TEAMS",
		summary: "Number of teams of a construct without a num_teams clause; auto lets the device choose",
		allowed: allowedCount,
		field: &field[int]{
			in:     func(c *Config) *int { return &c.NumTeams },
			parse:  parseCount,
			format: formatCount,
		},
	},
	{
		name:    "OMP_TARGET_OFFLOAD",
		summary: "Whether constructs run on a device: if there is one (default), always (mandatory) or never (disabled)",
		allowed: "default, mandatory or disabled",
		field: &field[OffloadPolicy]{
			in:      func(c *Config) *OffloadPolicy { return &c.Offload },
			initial: OffloadDefault,
			parse:   parseOffload,
			format:  OffloadPolicy.String,
		},
	},
	{
		name:    "OMP_TEAMS_THREAD_LIMIT",
		summary: "Most threads in one team; auto is the device's limit",
		allowed: allowedCount,
		field: &field[int]{
			in:     func(c *Config) *int { return &c.TeamsThreadLimit },
			parse:  parseCount,
			format: formatCount,
		},
	},
}
