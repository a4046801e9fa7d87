// Start-up, devices and the names of errors.
#include "driver.h"

const char library[] = "CUDA";
struct config config;

static bool initialised;
static int installed[MAX_GPUS]; // the card behind each ordinal

void configure(void) {
	config = (struct config){
		.arch = setting("ARCH", 80),
		.version = setting("VERSION", 13020),
		.init_error = setting("INIT_ERROR", 0),
		.blocking = setting("BLOCKING", 0),
		.refuse_shared_pages = setting("REFUSE_SHARED_PAGES", 0),
		.alias_registered = setting("ALIAS_REGISTERED", 0),
		.round_ranges = setting("ROUND_RANGES", 0),
		.pageable_access = setting("PAGEABLE_ACCESS", 0),
		.managed = !setting("NO_MANAGED", 0),
		.peers = !setting("NO_PEERS", 0),
		.memory = setting("MEMORY", 4ull << 30),
	};
}

// The list ends before its first entry that names no card.
static void choose_visible_devices(void) {
	const char *list = getenv("CUDA_VISIBLE_DEVICES");
	int cards = gpu_count;
	uint32_t seen = 0;
	for (gpu_count = 0; gpu_count < cards;) {
		char *end = NULL;
		long card = list ? strtol(list, &end, 10) : gpu_count;
		if ((list && end == list) || card < 0 || card >= cards || among(seen, card)) return;
		seen |= 1u << card;
		installed[gpu_count++] = card;
		if (list) list = *end == ',' ? end + 1 : "";
	}
}

CUresult init_status(void) {
	if (config.init_error == CUDA_ERROR_STUB_LIBRARY) return CUDA_ERROR_STUB_LIBRARY;
	return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuInit(unsigned flags) {
	FALLIBLE();
	if (flags) return CUDA_ERROR_INVALID_VALUE;
	if (initialised) return CUDA_SUCCESS;
	TRY(config.init_error);
	choose_visible_devices();
	if (!gpu_count) return CUDA_ERROR_NO_DEVICE;
	start_engine();
	initialised = true;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
	FALLIBLE();
	if (init_status() == CUDA_ERROR_STUB_LIBRARY) return CUDA_ERROR_STUB_LIBRARY;
	if (!version) return CUDA_ERROR_INVALID_VALUE;
	*version = config.version;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
	API();
	if (!count) return CUDA_ERROR_INVALID_VALUE;
	*count = gpu_count;
	return CUDA_SUCCESS;
}

static CUresult check_query(const void *out, CUdevice d) {
	return !out ? CUDA_ERROR_INVALID_VALUE : is_device(d) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGet(CUdevice *d, int ordinal) {
	API();
	TRY(check_query(d, ordinal));
	*d = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice d) {
	API();
	TRY(check_query(size > 0 ? name : NULL, d));
	fill_garbage(name, size);
	snprintf(name, size, "CUDA stand-in GPU");
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice d) {
	API();
	TRY(check_query(uuid, d));
	memcpy(uuid->bytes, "stand-in device", sizeof uuid->bytes);
	uuid->bytes[sizeof uuid->bytes - 1] = installed[d];
	return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice d) {
	API();
	TRY(check_query(bytes, d));
	*bytes = config.memory;
	return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice d, CUdevice peer) {
	API();
	TRY(check_query(can, d));
	TRY(check_query(can, peer));
	*can = config.peers && d != peer;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice d) {
	API();
	TRY(check_query(value, d));
#define IS(name, n)                                                                                                              \
	case CU_DEVICE_ATTRIBUTE_##name: return *value = (n), CUDA_SUCCESS
	switch ((int)attribute) {
		IS(MAX_THREADS_PER_BLOCK, MAX_THREADS);
		IS(MAX_BLOCK_DIM_X, MAX_THREADS);
		IS(MAX_BLOCK_DIM_Y, MAX_THREADS);
		IS(MAX_BLOCK_DIM_Z, 64);
		IS(MAX_GRID_DIM_X, INT32_MAX);
		IS(MAX_GRID_DIM_Y, UINT16_MAX);
		IS(MAX_GRID_DIM_Z, UINT16_MAX);
		IS(MAX_SHARED_MEMORY_PER_BLOCK, DEFAULT_SHARED);
		IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MAX_SHARED);
		IS(WARP_SIZE, 32);
		IS(MAX_PITCH, MAX_PITCH);
		IS(MULTIPROCESSOR_COUNT, 4);
		IS(MAX_THREADS_PER_MULTIPROCESSOR, 2048);
		IS(INTEGRATED, 0);
		IS(CAN_MAP_HOST_MEMORY, 1);
		IS(PCI_BUS_ID, 1 + installed[d]);
		IS(UNIFIED_ADDRESSING, 1);
		IS(COMPUTE_CAPABILITY_MAJOR, config.arch / 10);
		IS(COMPUTE_CAPABILITY_MINOR, config.arch % 10);
		IS(MANAGED_MEMORY, config.managed);
		IS(CONCURRENT_MANAGED_ACCESS, config.managed);
		IS(PAGEABLE_MEMORY_ACCESS, config.pageable_access);
		IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, !config.alias_registered);
		IS(HOST_REGISTER_SUPPORTED, 1);
		IS(READ_ONLY_HOST_REGISTER_SUPPORTED, 1);
	}
	return CUDA_ERROR_INVALID_VALUE;
}

static CUresult describe(CUresult error, const char **name, const char **text) {
	if (init_status() == CUDA_ERROR_STUB_LIBRARY) return CUDA_ERROR_STUB_LIBRARY;
	if (!name || !text) return CUDA_ERROR_INVALID_VALUE;
#define NAME(e)                                                                                                                  \
	case CUDA_##e: return *name = "CUDA_" #e, *text = "the stand-in's " #e, CUDA_SUCCESS
	switch ((int)error) {
		NAME(SUCCESS);
		NAME(ERROR_INVALID_VALUE);
		NAME(ERROR_OUT_OF_MEMORY);
		NAME(ERROR_NOT_INITIALIZED);
		NAME(ERROR_DEINITIALIZED);
		NAME(ERROR_STUB_LIBRARY);
		NAME(ERROR_NO_DEVICE);
		NAME(ERROR_INVALID_DEVICE);
		NAME(ERROR_INVALID_IMAGE);
		NAME(ERROR_INVALID_CONTEXT);
		NAME(ERROR_NO_BINARY_FOR_GPU);
		NAME(ERROR_ECC_UNCORRECTABLE);
		NAME(ERROR_PEER_ACCESS_UNSUPPORTED);
		NAME(ERROR_INVALID_PTX);
		NAME(ERROR_JIT_COMPILER_NOT_FOUND);
		NAME(ERROR_UNSUPPORTED_PTX_VERSION);
		NAME(ERROR_OPERATING_SYSTEM);
		NAME(ERROR_INVALID_HANDLE);
		NAME(ERROR_NOT_FOUND);
		NAME(ERROR_NOT_READY);
		NAME(ERROR_ILLEGAL_ADDRESS);
		NAME(ERROR_LAUNCH_OUT_OF_RESOURCES);
		NAME(ERROR_LAUNCH_TIMEOUT);
		NAME(ERROR_PEER_ACCESS_ALREADY_ENABLED);
		NAME(ERROR_PEER_ACCESS_NOT_ENABLED);
		NAME(ERROR_CONTEXT_IS_DESTROYED);
		NAME(ERROR_ASSERT);
		NAME(ERROR_TOO_MANY_PEERS);
		NAME(ERROR_HOST_MEMORY_ALREADY_REGISTERED);
		NAME(ERROR_HOST_MEMORY_NOT_REGISTERED);
		NAME(ERROR_ILLEGAL_INSTRUCTION);
		NAME(ERROR_MISALIGNED_ADDRESS);
		NAME(ERROR_LAUNCH_FAILED);
		NAME(ERROR_NOT_SUPPORTED);
		NAME(ERROR_SYSTEM_DRIVER_MISMATCH);
		NAME(ERROR_UNKNOWN);
	}
	*name = *text = NULL;
	return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
	FALLIBLE();
	return describe(error, name, &(const char *){0});
}

CUresult cuGetErrorString(CUresult error, const char **text) {
	FALLIBLE();
	return describe(error, &(const char *){0}, text);
}
