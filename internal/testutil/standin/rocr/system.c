// Start-up, shutdown and what is true of the whole system.
#include "rocr.h"

const char library[] = "ROCR";
struct config config;
uint32_t init_count;
uint64_t generation;

static uint32_t application_inits;

void configure(void) {
	choose_processor(text_setting("ARCH"));
	config = (struct config){
		.lock = setting("LOCK", USERPTR),
		.old = setting("OLD", 0),
		.xnack = setting("XNACK", 0) && processor->xnack,
		.svm = !setting("NO_SVM", 0),
		.peers = !setting("NO_PEERS", 0),
		.driver = !setting("NO_DRIVER", 0),
		.memory = setting("MEMORY", 4ull << 30),
		.ticks_per_second = setting("TICKS_PER_SECOND", 1000000000),
	};
}

bool reaches_all_host_memory(void) { return config.lock == IDENTITY || config.xnack; }

char *reach(int gpu, uintptr_t address, size_t size) {
	if (in_arena(address)) return area_bytes(area_at(address), gpu, address, size);
	bool reached = reaches_all_host_memory() || locks_cover(gpu, address, size) || svm_covers(gpu, address, size);
	return reached ? (char *)address : NULL;
}

hsa_status_t hsa_init(void) {
	FALLIBLE();
	if (!config.driver) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	start_engine();
	start_event_threads();
	application_inits += as_application;
	if (init_count++ == 0) generation++;
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down(void) {
	API();
	if (!as_application && init_count == application_inits)
		return REFUSE(HSA_STATUS_ERROR, "it takes away the application's hsa_init");
	if (init_count == 1 && on_own_thread) return REFUSE(HSA_STATUS_ERROR, "a handler's thread would wait for itself");
	application_inits -= as_application;
	if (--init_count) return HSA_STATUS_SUCCESS;
	abandon_copies(~0u);
	end_events();
	end_context(ALL_CONTEXTS);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value) {
	API();
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	switch ((int)attribute) {
	case HSA_SYSTEM_INFO_VERSION_MAJOR: ANSWER(uint16_t, 1);
	case HSA_SYSTEM_INFO_VERSION_MINOR: ANSWER(uint16_t, config.old ? 1 : 14);
	case HSA_SYSTEM_INFO_TIMESTAMP: ANSWER(uint64_t, (__int128)now() * config.ticks_per_second / 1000000000);
	case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: ANSWER(uint64_t, config.ticks_per_second);
	case HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT: ANSWER(uint64_t, UINT64_MAX);
	case HSA_SYSTEM_INFO_ENDIANNESS: ANSWER(uint32_t, HSA_ENDIANNESS_LITTLE);
	case HSA_SYSTEM_INFO_MACHINE_MODEL: ANSWER(uint32_t, HSA_MACHINE_MODEL_LARGE);
	case HSA_AMD_SYSTEM_INFO_BUILD_VERSION: ANSWER(const char *, config.old ? "5.2.3 stand-in" : "6.3.3 stand-in");
	case HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED: ANSWER(bool, config.svm);
	case HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT: ANSWER(bool, config.xnack);
	case HSA_AMD_SYSTEM_INFO_XNACK_ENABLED:
		if (!config.old) ANSWER(bool, config.xnack);
	}
	return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char **text) {
	FALLIBLE();
	if (!text) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
#define NAME(s)                                                                                                                  \
	case HSA_STATUS_##s: return *text = "HSA_STATUS_" #s ": from the stand-in.", HSA_STATUS_SUCCESS
	switch ((int)status) {
		NAME(SUCCESS);
		NAME(INFO_BREAK);
		NAME(ERROR);
		NAME(ERROR_INVALID_ARGUMENT);
		NAME(ERROR_INVALID_QUEUE_CREATION);
		NAME(ERROR_INVALID_ALLOCATION);
		NAME(ERROR_INVALID_AGENT);
		NAME(ERROR_INVALID_SIGNAL);
		NAME(ERROR_INVALID_QUEUE);
		NAME(ERROR_OUT_OF_RESOURCES);
		NAME(ERROR_INVALID_PACKET_FORMAT);
		NAME(ERROR_NOT_INITIALIZED);
		NAME(ERROR_INCOMPATIBLE_ARGUMENTS);
		NAME(ERROR_INVALID_ISA);
		NAME(ERROR_INVALID_ISA_NAME);
		NAME(ERROR_INVALID_CODE_OBJECT);
		NAME(ERROR_INVALID_CODE_OBJECT_READER);
		NAME(ERROR_INVALID_EXECUTABLE);
		NAME(ERROR_INVALID_EXECUTABLE_SYMBOL);
		NAME(ERROR_FROZEN_EXECUTABLE);
		NAME(ERROR_INVALID_SYMBOL_NAME);
		NAME(ERROR_VARIABLE_UNDEFINED);
		NAME(ERROR_EXCEPTION);
		NAME(ERROR_INVALID_MEMORY_POOL);
		NAME(ERROR_MEMORY_APERTURE_VIOLATION);
		NAME(ERROR_ILLEGAL_INSTRUCTION);
		NAME(ERROR_MEMORY_FAULT);
	}
	return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}
