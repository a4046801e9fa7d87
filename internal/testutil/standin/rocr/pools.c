// Memory pools and their allocations. An area's tag is its pool's flags.
#include "rocr.h"

enum {
	GROUP_POOL = 0,
	KERNARG = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT,
	FINE = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
	COARSE = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
	EXTENDED = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED,
};

static const int pool_flags[] = {FINE, EXTENDED, FINE | KERNARG, COARSE, GROUP_POOL};

struct pool {
	int owner, flags;
};

uint64_t allocated[AIE];

static bool exists(struct pool p) {
	if (p.owner == AIE || (is_gpu(p.owner) && p.owner >= gpu_count)) return false;
	if (p.flags == EXTENDED) return !config.old;
	if (is_gpu(p.owner)) return p.flags == COARSE || p.flags == GROUP_POOL;
	return p.flags != GROUP_POOL && (p.flags != COARSE || config.lock != IDENTITY);
}

static hsa_amd_memory_pool_t pool_handle(struct pool p) {
	return (hsa_amd_memory_pool_t){agent_handle(p.owner).handle + 16 + 8 * p.flags};
}

static hsa_status_t find_pool(hsa_amd_memory_pool_t handle, struct pool *p) {
	for (int owner = 0; owner < AIE; owner++)
		for (size_t i = 0; i < COUNT(pool_flags); i++) {
			*p = (struct pool){owner, pool_flags[i]};
			if (exists(*p) && pool_handle(*p).handle == handle.handle) return HSA_STATUS_SUCCESS;
		}
	if (handle.handle) violation("%#" PRIx64 " is no pool", handle.handle);
	return (hsa_status_t)HSA_STATUS_ERROR_INVALID_MEMORY_POOL;
}

static uint64_t capacity(struct pool p) {
	return p.flags == GROUP_POOL ? 64 << 10 : is_gpu(p.owner) ? config.memory : 16ull << 30;
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
	hsa_agent_t handle, hsa_status_t (*f)(hsa_amd_memory_pool_t, void *), void *data) {
	API();
	int agent = find_agent(handle);
	if (!f) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	if (agent == NO_AGENT) return HSA_STATUS_ERROR_INVALID_AGENT;
	hsa_status_t status = HSA_STATUS_SUCCESS;
	size_t first = setting("SEED", 0) + agent;
	for (size_t i = 0; i < COUNT(pool_flags) && !status; i++) {
		struct pool p = {agent, pool_flags[(first + i) % COUNT(pool_flags)]};
		hsa_amd_memory_pool_t pool = pool_handle(p);
		if (exists(p)) UNLOCKED(status = f(pool, data));
	}
	return status;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle, hsa_amd_memory_pool_info_t attribute, void *value) {
	API();
	struct pool p;
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	TRY(find_pool(handle, &p));
	bool global = p.flags != GROUP_POOL;
	switch (attribute) {
	case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: ANSWER(uint32_t, global ? HSA_AMD_SEGMENT_GLOBAL : HSA_AMD_SEGMENT_GROUP);
	case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: ANSWER(uint32_t, p.flags);
	case HSA_AMD_MEMORY_POOL_INFO_SIZE: ANSWER(size_t, capacity(p));
	case HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE: ANSWER(size_t, global *capacity(p));
	case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: ANSWER(bool, global);
	case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
	case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT: ANSWER(size_t, global *PAGE);
	case HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL: ANSWER(bool, is_cpu(p.owner));
	default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	}
}

static hsa_amd_memory_pool_access_t access_of(int agent, struct pool p) {
	if (agent == p.owner || (is_cpu(agent) && is_cpu(p.owner))) return HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT;
	bool linked = is_gpu(agent) && (is_cpu(p.owner) || (config.peers && p.flags == COARSE));
	return linked ? HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT : HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(
	hsa_agent_t agent_in, hsa_amd_memory_pool_t pool, hsa_amd_agent_memory_pool_info_t attribute, void *value) {
	API();
	struct pool p;
	int agent = find_agent(agent_in);
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	if (agent == NO_AGENT) return HSA_STATUS_ERROR_INVALID_AGENT;
	TRY(find_pool(pool, &p));
	if (attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) ANSWER(uint32_t, access_of(agent, p));
	return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

static void drop_allocation(struct resource *resource) {
	struct area *r = (struct area *)resource;
	allocated[r->owner] -= round_up(r->size, PAGE);
	free_area(r);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t handle, size_t size, uint32_t flags, void **out) {
	API();
	struct pool p;
	if (!size || !out) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	TRY(find_pool(handle, &p));
	if (flags) return REFUSE(HSA_STATUS_ERROR_INVALID_ARGUMENT, "the flags are %#x", flags);
	if (p.flags == GROUP_POOL || size > capacity(p)) return HSA_STATUS_ERROR_INVALID_ALLOCATION;
	if (round_up(size, PAGE) > capacity(p) - allocated[p.owner]) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	struct area *r = new_area(is_gpu(p.owner) ? DEVICE_AREA : HOST_AREA, size, 0);
	if (!r) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	allocated[p.owner] += round_up(size, PAGE);
	r->owner = p.owner;
	r->tag = p.flags;
	r->gpus = is_gpu(p.owner) ? 1u << p.owner : 0;
	r->resource.drop = drop_allocation;
	track(&r->resource, "memory", r->base, 0);
	*out = (void *)r->base;
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_free(void *p) {
	API(excuse((uintptr_t)p));
	if (!p) return HSA_STATUS_SUCCESS;
	struct area *r = lookup("memory", (uintptr_t)p);
	if (!r) return REFUSE(HSA_STATUS_ERROR_INVALID_ALLOCATION, "%p is not the base of a live allocation", p);
	if (r->resource.of_application && !as_application) return REFUSE(HSA_STATUS_ERROR, "%p is the application's", p);
	if (!check_idle(r)) return HSA_STATUS_ERROR;
	drop_allocation(&r->resource);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t n, const hsa_agent_t *agents, const uint32_t *flags, const void *p) {
	API();
	if (!n || !agents || flags || !p) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	struct area *r = lookup("memory", (uintptr_t)p);
	if (!r) return config.old ? HSA_STATUS_ERROR : HSA_STATUS_ERROR_INVALID_ALLOCATION;
	uint32_t gpus;
	TRY(gpus_of(agents, n, &gpus));
	for (int gpu = 0; gpu < gpu_count; gpu++)
		if (among(gpus, gpu) && access_of(gpu, (struct pool){r->owner, r->tag}) == HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
			return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	if (is_gpu(r->owner)) gpus |= 1u << r->owner;
	if (r->resource.of_application && !as_application && r->gpus & ~gpus)
		violation("it takes access to %p from the application's GPUs", p);
	r->gpus = gpus;
	return HSA_STATUS_SUCCESS;
}

static hsa_amd_pointer_info_t describe(uintptr_t address, uint32_t *gpus) {
	const struct lock *l = userptr_lock_at(address);
	if (l) {
		*gpus = l->gpus;
		return (hsa_amd_pointer_info_t){
			.type = HSA_EXT_POINTER_TYPE_LOCKED,
			.agentBaseAddress = (void *)l->window->base,
			.hostBaseAddress = (void *)l->host,
			.sizeInBytes = l->size,
			.agentOwner = agent_handle(CPU0),
			.global_flags = COARSE,
		};
	}
	const struct area *r = area_at(address);
	if (!r || r->kind == WINDOW_AREA) return (hsa_amd_pointer_info_t){0};
	*gpus = r->gpus;
	bool padding = !config.old && address - r->base >= r->size; // Its other fields are not cleared.
	return (hsa_amd_pointer_info_t){
		.type = padding ? HSA_EXT_POINTER_TYPE_UNKNOWN : HSA_EXT_POINTER_TYPE_HSA,
		.agentBaseAddress = (void *)r->base,
		.hostBaseAddress = (void *)r->base,
		.sizeInBytes = config.old || padding ? round_up(r->size, PAGE) : r->size,
		.agentOwner = agent_handle(r->owner),
		.global_flags = r->tag == EXTENDED ? FINE : r->tag,
	};
}

hsa_status_t hsa_amd_pointer_info(
	const void *p, hsa_amd_pointer_info_t *out, void *(*alloc)(size_t), uint32_t *n, hsa_agent_t **agents) {
	API();
	if (!p || !out || !out->size) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	uint32_t gpus = 0;
	hsa_amd_pointer_info_t info = describe((uintptr_t)p, &gpus);
	info.size = out->size < sizeof info ? out->size : sizeof info;
	memcpy(out, &info, info.size);
	if (!alloc || !n || !agents || !info.agentBaseAddress) return HSA_STATUS_SUCCESS;
	UNLOCKED(*agents = alloc(__builtin_popcount(gpus) * sizeof **agents));
	if (!*agents) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	*n = 0;
	for (int gpu = 0; gpu < gpu_count; gpu++)
		if (among(gpus, gpu)) (*agents)[(*n)++] = agent_handle(gpu);
	return HSA_STATUS_SUCCESS;
}
