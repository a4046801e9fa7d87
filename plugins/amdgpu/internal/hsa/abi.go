package hsa

// The declarations of hsa.h and hsa_ext_amd.h. The comment after each constant and type
// and the tag of each field name their counterparts in C, which a test compares them with.

import "structs"

// Handles. In C each is a struct of one integer, which is passed like the integer.
type (
	Agent      uint64 // hsa_agent_t
	ISA        uint64 // hsa_isa_t
	Pool       uint64 // hsa_amd_memory_pool_t
	Signal     uint64 // hsa_signal_t
	Reader     uint64 // hsa_code_object_reader_t
	Executable uint64 // hsa_executable_t
	Symbol     uint64 // hsa_executable_symbol_t
)

// Enumerations.
type (
	Status      uint32 // hsa_status_t
	DeviceType  uint32 // hsa_device_type_t
	Segment     uint32 // hsa_amd_segment_t
	PoolFlags   uint32 // hsa_amd_memory_pool_global_flag_t
	Access      uint32 // hsa_amd_memory_pool_access_t
	PointerType uint32 // hsa_amd_pointer_type_t
	WaitState   uint32 // hsa_wait_state_t
	SymbolKind  uint32 // hsa_symbol_kind_t
	EventType   uint32 // hsa_amd_event_type_t
	Direction   uint32 // hsa_amd_copy_direction_t
)

// Attributes, each with the type that the library writes. No query is told a length.
type (
	SystemAttribute[T any] uint32
	AgentAttribute[T any]  uint32
	PoolAttribute[T any]   uint32
	SymbolAttribute[T any] uint32
)

// The statuses that the plugin tells apart.
const (
	success               Status = 0      // HSA_STATUS_SUCCESS
	failure               Status = 0x1000 // HSA_STATUS_ERROR
	InvalidAllocation     Status = 0x1003 // HSA_STATUS_ERROR_INVALID_ALLOCATION
	OutOfResources        Status = 0x1008 // HSA_STATUS_ERROR_OUT_OF_RESOURCES
	IncompatibleArguments Status = 0x100D // HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
	InvalidCodeObject     Status = 0x1010 // HSA_STATUS_ERROR_INVALID_CODE_OBJECT
	InvalidSymbolName     Status = 0x1013 // HSA_STATUS_ERROR_INVALID_SYMBOL_NAME
	InvalidISAName        Status = 0x1017 // HSA_STATUS_ERROR_INVALID_ISA_NAME
)

// Attributes of the system.
const (
	TimestampFrequency     SystemAttribute[uint64]  = 3     // HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY
	BuildVersion           SystemAttribute[uintptr] = 0x200 // HSA_AMD_SYSTEM_INFO_BUILD_VERSION
	SVMSupported           SystemAttribute[bool]    = 0x201 // HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED
	SVMAccessibleByDefault SystemAttribute[bool]    = 0x202 // HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
)

// Attributes of an agent, and their values.
const (
	AgentName       AgentAttribute[[64]byte]   = 0      // HSA_AGENT_INFO_NAME
	AgentFeatures   AgentAttribute[uint32]     = 2      // HSA_AGENT_INFO_FEATURE
	WorkgroupMaxDim AgentAttribute[[3]uint16]  = 7      // HSA_AGENT_INFO_WORKGROUP_MAX_DIM
	GridMaxDim      AgentAttribute[[3]uint32]  = 9      // HSA_AGENT_INFO_GRID_MAX_DIM
	QueuesMax       AgentAttribute[uint32]     = 12     // HSA_AGENT_INFO_QUEUES_MAX
	QueueMinSize    AgentAttribute[uint32]     = 13     // HSA_AGENT_INFO_QUEUE_MIN_SIZE
	QueueMaxSize    AgentAttribute[uint32]     = 14     // HSA_AGENT_INFO_QUEUE_MAX_SIZE
	AgentNode       AgentAttribute[uint32]     = 16     // HSA_AGENT_INFO_NODE
	AgentDevice     AgentAttribute[DeviceType] = 17     // HSA_AGENT_INFO_DEVICE
	ComputeUnits    AgentAttribute[uint32]     = 0xA002 // HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
	ProductName     AgentAttribute[[64]byte]   = 0xA009 // HSA_AMD_AGENT_INFO_PRODUCT_NAME
	AgentUUID       AgentAttribute[[21]byte]   = 0xA011 // HSA_AMD_AGENT_INFO_UUID
	NearestCPU      AgentAttribute[Agent]      = 0xA113 // HSA_AMD_AGENT_INFO_NEAREST_CPU

	KernelDispatch            = 1 // HSA_AGENT_FEATURE_KERNEL_DISPATCH
	CPU            DeviceType = 0 // HSA_DEVICE_TYPE_CPU
	GPU            DeviceType = 1 // HSA_DEVICE_TYPE_GPU

	isaNameLength = 0 // HSA_ISA_INFO_NAME_LENGTH
	isaName       = 1 // HSA_ISA_INFO_NAME
)

// Attributes of a memory pool, and their values.
const (
	PoolSegment      PoolAttribute[Segment]   = 0 // HSA_AMD_MEMORY_POOL_INFO_SEGMENT
	PoolGlobalFlags  PoolAttribute[PoolFlags] = 1 // HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS
	PoolSize         PoolAttribute[uint64]    = 2 // HSA_AMD_MEMORY_POOL_INFO_SIZE
	PoolAllocAllowed PoolAttribute[bool]      = 5 // HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED

	GlobalSegment Segment = 0 // HSA_AMD_SEGMENT_GLOBAL
	GroupSegment  Segment = 3 // HSA_AMD_SEGMENT_GROUP

	Kernarg       PoolFlags = 1 // HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT
	FineGrained   PoolFlags = 2 // HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED
	CoarseGrained PoolFlags = 4 // HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED

	poolAccess          = 0 // HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS
	NeverAllowed Access = 0 // HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
)

// Attributes of a symbol, and their values.
const (
	SymbolType      SymbolAttribute[SymbolKind] = 0  // HSA_EXECUTABLE_SYMBOL_INFO_TYPE
	VariableSize    SymbolAttribute[uint32]     = 9  // HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE
	KernargSize     SymbolAttribute[uint32]     = 11 // HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE
	GroupSize       SymbolAttribute[uint32]     = 13 // HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE
	PrivateSize     SymbolAttribute[uint32]     = 14 // HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE
	DynamicStack    SymbolAttribute[bool]       = 15 // HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK
	VariableAddress SymbolAttribute[uint64]     = 21 // HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS
	KernelObject    SymbolAttribute[uint64]     = 22 // HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT

	VariableSymbol SymbolKind = 0 // HSA_SYMBOL_KIND_VARIABLE
	KernelSymbol   SymbolKind = 1 // HSA_SYMBOL_KIND_KERNEL
)

// Arguments and results of single functions.
const (
	PoolPointer   PointerType = 1 // HSA_EXT_POINTER_TYPE_HSA
	LockedPointer PointerType = 2 // HSA_EXT_POINTER_TYPE_LOCKED

	Blocked WaitState = 0 // HSA_WAIT_STATE_BLOCKED
	Active  WaitState = 1 // HSA_WAIT_STATE_ACTIVE

	HostToDevice Direction = 1 // hsaHostToDevice
	DeviceToHost Direction = 2 // hsaDeviceToHost

	lessThan      = 2     // HSA_SIGNAL_CONDITION_LT
	multiProducer = 0     // HSA_QUEUE_TYPE_MULTI
	fullProfile   = 1     // HSA_PROFILE_FULL
	roundToZero   = 1     // HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO
	svmAccessible = 0x200 // HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE
)

// The parts of a packet's header.
const (
	dispatchType = 2  // HSA_PACKET_TYPE_KERNEL_DISPATCH
	barrierType  = 3  // HSA_PACKET_TYPE_BARRIER_AND
	barrierShift = 8  // HSA_PACKET_HEADER_BARRIER
	acquireShift = 9  // HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
	releaseShift = 11 // HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE
	systemScope  = 2  // HSA_FENCE_SCOPE_SYSTEM

	dimensionsShift = 0 // HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS
)

// System events, and the reasons for a memory fault.
const (
	MemoryFault       EventType = 0 // HSA_AMD_GPU_MEMORY_FAULT_EVENT
	HardwareException EventType = 1 // HSA_AMD_GPU_HW_EXCEPTION_EVENT

	pageNotPresent = 1 << 0  // HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT
	readOnly       = 1 << 1  // HSA_AMD_MEMORY_FAULT_READ_ONLY
	notExecutable  = 1 << 2  // HSA_AMD_MEMORY_FAULT_NX
	hostOnly       = 1 << 3  // HSA_AMD_MEMORY_FAULT_HOST_ONLY
	dramECC        = 1 << 4  // HSA_AMD_MEMORY_FAULT_DRAMECC
	imprecise      = 1 << 5  // HSA_AMD_MEMORY_FAULT_IMPRECISE
	sramECC        = 1 << 6  // HSA_AMD_MEMORY_FAULT_SRAMECC
	hang           = 1 << 31 // HSA_AMD_MEMORY_FAULT_HANG
)

// A Dispatch is the packet that launches a kernel.
type Dispatch struct {
	_           structs.HostLayout
	header      uint16    `c:"header"`
	setup       uint16    `c:"setup"`
	Workgroup   [3]uint16 `c:"workgroup_size_x,workgroup_size_y,workgroup_size_z"`
	_           uint16    `c:"reserved0"`
	Grid        [3]uint32 `c:"grid_size_x,grid_size_y,grid_size_z"` // in work-items
	PrivateSize uint32    `c:"private_segment_size"`
	GroupSize   uint32    `c:"group_segment_size"`
	Kernel      uint64    `c:"kernel_object"`
	Kernarg     uint64    `c:"kernarg_address"`
	_           uint64    `c:"reserved2"`
	Completion  Signal    `c:"completion_signal"`
} // hsa_kernel_dispatch_packet_t

// A Barrier is the packet that holds back the rest of its queue until all of its
// dependencies are 0. The zero Signal stands for none.
type Barrier struct {
	_            structs.HostLayout
	header       uint16    `c:"header"`
	_            uint16    `c:"reserved0"`
	_            uint32    `c:"reserved1"`
	Dependencies [5]Signal `c:"dep_signal"`
	_            uint64    `c:"reserved2"`
	Completion   Signal    `c:"completion_signal"`
} // hsa_barrier_and_packet_t

type queueHeader struct {
	_        structs.HostLayout
	_        uint32 `c:"type"`
	_        uint32 `c:"features"`
	packets  uint64 `c:"base_address"`
	doorbell Signal `c:"doorbell_signal"`
	size     uint32 `c:"size"`
	_        uint32 `c:"reserved1"`
	_        uint64 `c:"id"`
} // hsa_queue_t

// PointerInfo describes the allocation or lock that holds an address.
type PointerInfo struct {
	_          structs.HostLayout
	structSize uint32      `c:"size"`
	Type       PointerType `c:"type"`
	AgentBase  uintptr     `c:"agentBaseAddress"`
	HostBase   uintptr     `c:"hostBaseAddress"`
	Size       uintptr     `c:"sizeInBytes"`
	_          uintptr     `c:"userData"`
	Owner      Agent       `c:"agentOwner"`
	_          uint32      `c:"global_flags"`
} // hsa_amd_pointer_info_t

type pitched struct {
	_     structs.HostLayout
	base  uintptr `c:"base"`
	pitch uintptr `c:"pitch"`
	_     uintptr `c:"slice"`
} // hsa_pitched_ptr_t

type triple struct {
	_ structs.HostLayout
	x uint32 `c:"x"`
	y uint32 `c:"y"`
	z uint32 `c:"z"`
} // hsa_dim3_t

type svmAttribute struct {
	_         structs.HostLayout
	attribute uint64 `c:"attribute"`
	value     uint64 `c:"value"`
} // hsa_amd_svm_attribute_pair_t

// An Event is a report from the kernel driver. Only a MemoryFault has an address and reasons.
type Event struct {
	_       structs.HostLayout
	Type    EventType `c:"event_type"`
	Agent   Agent     `c:"memory_fault.agent"`
	Address uint64    `c:"memory_fault.virtual_address"`
	reasons uint32    `c:"memory_fault.fault_reason_mask"`
} // hsa_amd_event_t
