package envcfg

import "strconv"

// A variable is one environment variable.
type variable struct {
	name    string
	summary string // a sentence without its full stop
	allowed string // completes "want ..." in a warning
	field   binding
}

const (
	allowedCount = "a number from 1 to 2147483647, or auto"
	allowedLimit = "a size such as 64M, or unlimited (-1)"
)

// variables is sorted by name. To add a variable, add a row here and a field
// to Config, then run "go test ./envcfg -update" to refresh docs/settings.md.
//
// The rows are literals without calls so that the linker lays the table out
// and a program spends nothing on it at start-up.
var variables = []variable{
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
		name:    "LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS",
		summary: "Whether a pointer is attached even when neither it nor its pointee is newly mapped",
		allowed: "false (0, off, no) or true (1, on, yes)",
		field: &field[bool]{
			in:     func(c *Config) *bool { return &c.AttachAlways },
			parse:  parseBool,
			format: strconv.FormatBool,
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
