// The agents: two CPUs, the GPUs and, in the new release, one that is neither.
#include "rocr.h"

typedef char name_t[64], uuid_t[21];
typedef uint16_t dimensions_t[3];

static bool exists(int agent) { return is_gpu(agent) ? agent < gpu_count : is_cpu(agent) || (agent == AIE && !config.old); }

// A handle does not fit 32 bits, as the real ones do not.
hsa_agent_t agent_handle(int agent) { return (hsa_agent_t){0x5a6e00000000 + (generation << 16) + (agent << 8)}; }

int find_agent(hsa_agent_t handle) {
	for (int agent = 0; agent <= AIE; agent++)
		if (exists(agent) && agent_handle(agent).handle == handle.handle) return agent;
	if (handle.handle) violation("%#" PRIx64 " is no agent, or one from before hsa_shut_down", handle.handle);
	return NO_AGENT;
}

hsa_status_t gpus_of(const hsa_agent_t *agents, uint32_t n, uint32_t *gpus) {
	*gpus = 0;
	for (uint32_t i = 0; i < n; i++) {
		int agent = find_agent(agents[i]);
		if (is_gpu(agent)) *gpus |= 1u << agent;
		else if (!is_cpu(agent)) return HSA_STATUS_ERROR_INVALID_AGENT;
	}
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*f)(hsa_agent_t, void *), void *data) {
	API();
	if (!f) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	static const int order[] = {CPU0, CPU1, 0, 1, 2, 3, 4, 5, 6, 7, AIE};
	hsa_status_t status = HSA_STATUS_SUCCESS;
	for (size_t i = 0; i < COUNT(order) && !status; i++) {
		hsa_agent_t handle = agent_handle(order[i]);
		if (exists(order[i])) UNLOCKED(status = f(handle, data));
	}
	return status;
}

static hsa_status_t answer_name(void *value, const char *name) {
	strncpy(value, name, sizeof(name_t));
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t handle, hsa_agent_info_t attribute, void *value) {
	API();
	int agent = find_agent(handle);
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	if (agent == NO_AGENT) return HSA_STATUS_ERROR_INVALID_AGENT;
	uint32_t gpu = is_gpu(agent), cpu = is_cpu(agent); // Most answers are 0 but for a GPU.
	switch ((int)attribute) {
	case HSA_AGENT_INFO_NAME: return answer_name(value, gpu ? processor->name : cpu ? "stand-in CPU" : "stand-in AIE");
	case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
		return answer_name(value, gpu ? "ROCr stand-in GPU" : cpu ? "stand-in CPU" : "stand-in AIE");
	case HSA_AGENT_INFO_VENDOR_NAME: return answer_name(value, cpu ? "CPU" : "AMD");
	case HSA_AGENT_INFO_FEATURE:
		ANSWER(uint32_t, gpu ? HSA_AGENT_FEATURE_KERNEL_DISPATCH : cpu ? 0 : HSA_AGENT_FEATURE_AGENT_DISPATCH);
	case HSA_AGENT_INFO_DEVICE: ANSWER(uint32_t, gpu ? HSA_DEVICE_TYPE_GPU : cpu ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_AIE);
	case HSA_AGENT_INFO_PROFILE: ANSWER(uint32_t, cpu || config.lock == IDENTITY ? HSA_PROFILE_FULL : HSA_PROFILE_BASE);
	case HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE: ANSWER(uint32_t, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
	case HSA_AGENT_INFO_WAVEFRONT_SIZE: ANSWER(uint32_t, gpu * processor->wavefront);
	case HSA_AGENT_INFO_WORKGROUP_MAX_DIM: ANSWER(dimensions_t, gpu * 1024, gpu * 1024, gpu * 1024);
	case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: ANSWER(uint32_t, gpu * 1024);
	case HSA_AGENT_INFO_GRID_MAX_DIM: ANSWER(hsa_dim3_t, gpu * UINT32_MAX, gpu * UINT32_MAX, gpu * UINT32_MAX);
	case HSA_AGENT_INFO_GRID_MAX_SIZE: ANSWER(uint32_t, gpu *UINT32_MAX);
	case HSA_AGENT_INFO_QUEUES_MAX: ANSWER(uint32_t, gpu * 128);
	case HSA_AGENT_INFO_QUEUE_MIN_SIZE: ANSWER(uint32_t, gpu * 64);
	case HSA_AGENT_INFO_QUEUE_MAX_SIZE: ANSWER(uint32_t, gpu * 131072);
	case HSA_AGENT_INFO_QUEUE_TYPE: ANSWER(uint32_t, HSA_QUEUE_TYPE_MULTI);
	case HSA_AGENT_INFO_NODE:
	case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: ANSWER(uint32_t, gpu ? 2 + agent : cpu ? agent - CPU0 : 2 + gpu_count);
	case HSA_AGENT_INFO_ISA: ANSWER(uint64_t, gpu *agent_isa().handle);
	case HSA_AGENT_INFO_VERSION_MAJOR:
	case HSA_AGENT_INFO_VERSION_MINOR: ANSWER(uint16_t, 1);
	case HSA_AMD_AGENT_INFO_CHIP_ID: ANSWER(uint32_t, gpu * 0x74a1);
	case HSA_AMD_AGENT_INFO_CACHELINE_SIZE: ANSWER(uint32_t, 64);
	case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: ANSWER(uint32_t, 4);
	case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY: ANSWER(uint32_t, 1000);
	case HSA_AMD_AGENT_INFO_BDFID: ANSWER(uint32_t, gpu *(agent + 1) << 8);
	case HSA_AMD_AGENT_INFO_DOMAIN: ANSWER(uint32_t, 0);
	case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: ANSWER(uint32_t, gpu * 32);
	case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU: ANSWER(uint32_t, gpu * 4);
	case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: ANSWER(bool, cpu);
	case HSA_AMD_AGENT_INFO_UUID:
		// The consumer cards of this stand-in have none, like many real ones.
		if (gpu && processor->wavefront == 64) snprintf(value, sizeof(uuid_t), "GPU-57a4d1b0000000%02x", (uint8_t)agent);
		else strcpy(value, cpu ? "CPU-XX" : "GPU-XX");
		return HSA_STATUS_SUCCESS;
	case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
		if (gpu && !config.old) ANSWER(uint64_t, config.memory - allocated[agent]);
		break;
	case HSA_AMD_AGENT_INFO_NEAREST_CPU:
		if (!config.old) ANSWER(uint64_t, gpu *agent_handle(CPU1 - agent % 2).handle);
	}
	return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}
