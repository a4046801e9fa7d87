// What an application does that uses ROCr beside the plugin. Each thing that it
// holds keeps the runtime initialised.
#include "rocr.h"

void *standin_app_lock(void *p, size_t size) {
	AS_APPLICATION();
	void *agent_pointer = NULL;
	if (!hsa_init() && hsa_amd_memory_lock(p, size, NULL, 0, &agent_pointer)) hsa_shut_down();
	return agent_pointer;
}

bool standin_app_unlock(void *p) {
	AS_APPLICATION();
	return !hsa_amd_memory_unlock(p) && !hsa_shut_down();
}

static hsa_status_t find_fine_pool(hsa_amd_memory_pool_t pool, void *out) {
	uint32_t flags;
	TRY(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
	*(hsa_amd_memory_pool_t *)out = pool;
	return flags == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

void *standin_app_alloc(size_t size) {
	AS_APPLICATION();
	if (hsa_init()) return NULL;
	hsa_agent_t gpus[MAX_GPUS];
	for (int gpu = 0; gpu < gpu_count; gpu++) gpus[gpu] = agent_handle(gpu);
	hsa_amd_memory_pool_t pool;
	void *p;
	hsa_amd_agent_iterate_memory_pools(agent_handle(CPU0), find_fine_pool, &pool);
	return hsa_amd_memory_pool_allocate(pool, size, 0, &p) || hsa_amd_agents_allow_access(gpu_count, gpus, NULL, p) ? NULL : p;
}

bool standin_app_free(void *p) {
	AS_APPLICATION();
	return !hsa_amd_memory_pool_free(p) && !hsa_shut_down();
}
