// Processors and target ids.
#include "rocr.h"

// The fields of a code object's e_flags.
enum { MACH_MASK = 0xff, XNACK_SHIFT = 8, SRAMECC_SHIFT = 10 };
enum feature { UNSUPPORTED, ANY, OFF, ON };

static const struct processor processors[] = {
	{"gfx942", 0x4c, 64, true, true, false},
	{"gfx900", 0x2c, 64, true, false, true},
	{"gfx906", 0x2f, 64, true, true, true},
	{"gfx908", 0x30, 64, true, true, true},
	{"gfx90a", 0x3f, 64, true, true, true},
	{"gfx1010", 0x33, 32, true, false, true},
	{"gfx1030", 0x36, 32, false, false, true},
	{"gfx1100", 0x41, 32, false, false, false},
	{"gfx1101", 0x46, 32, false, false, false},
	{"gfx1200", 0x48, 32, false, false, false},
	{"gfx1201", 0x4e, 32, false, false, false},
};

const struct processor *processor;

void choose_processor(const char *name) {
	for (size_t i = 0; i < COUNT(processors) && !processor; i++)
		if (!*name || !strcmp(name, processors[i].name)) processor = &processors[i];
	if (!processor) die("an unknown processor");
}

static bool feature_matches(uint32_t field, bool on) { return (field & 3) < OFF || ((field & 3) == ON) == on; }

hsa_status_t check_target(uint32_t flags) {
	uint32_t mach = flags & MACH_MASK;
	if (mach == processor->mach) {
		bool match = feature_matches(flags >> XNACK_SHIFT, config.xnack) && feature_matches(flags >> SRAMECC_SHIFT, true);
		return match ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
	}
	for (size_t i = 0; i < COUNT(processors); i++)
		if (processors[i].mach == mach && (processors[i].in_old_release || !config.old))
			return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
	return HSA_STATUS_ERROR_INVALID_ISA_NAME;
}

hsa_isa_t agent_isa(void) { return (hsa_isa_t){(uintptr_t)processor}; }

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t handle, hsa_status_t (*f)(hsa_isa_t, void *), void *data) {
	API();
	int agent = find_agent(handle);
	if (!f) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	if (agent == NO_AGENT) return HSA_STATUS_ERROR_INVALID_AGENT;
	hsa_status_t status = HSA_STATUS_SUCCESS;
	if (is_gpu(agent)) UNLOCKED(status = f(agent_isa(), data));
	return status;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
	API();
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	if (isa.handle != agent_isa().handle) return REFUSE(HSA_STATUS_ERROR_INVALID_ISA, "%#" PRIx64 " is no ISA", isa.handle);
	char name[64];
	const char *xnack = !processor->xnack ? "" : config.xnack ? ":xnack+" : ":xnack-";
	uint32_t size = 1 + sprintf(name, "amdgcn-amd-amdhsa--%s%s%s", processor->name, processor->sramecc ? ":sramecc+" : "", xnack);
	switch (attribute) {
	case HSA_ISA_INFO_NAME_LENGTH: ANSWER(uint32_t, size);
	case HSA_ISA_INFO_NAME: return memcpy(value, name, size), HSA_STATUS_SUCCESS;
	case HSA_ISA_INFO_WORKGROUP_MAX_SIZE: ANSWER(uint32_t, 1024);
	case HSA_ISA_INFO_GRID_MAX_SIZE: ANSWER(uint64_t, UINT64_MAX);
	default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	}
}
