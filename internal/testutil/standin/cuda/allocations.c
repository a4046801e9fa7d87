// Device, host and managed memory, and what the driver says about a pointer.
#include "driver.h"

enum { ALIGNMENT = 256 };

void sweep(void) {}

char *reach(int gpu, uintptr_t address, size_t size) {
	if (in_arena(address)) return area_bytes(area_at(address), gpu, address, size);
	const struct registration *r = registration_at(address);
	bool registered = r && among(r->gpus, gpu) && contains(r->device, r->size, address, size);
	return registered || config.pageable_access ? (char *)address : NULL;
}

struct area *new_device_memory(struct context *c, enum allocation_tag tag, size_t size) {
	if (size > config.memory - c->allocated) return NULL;
	struct area *r = new_area(DEVICE_AREA, size, random_below(4) * ALIGNMENT);
	if (!r) return NULL;
	c->allocated += size;
	r->owner = c->gpu;
	r->tag = tag;
	for (int gpu = 0; gpu < gpu_count; gpu++)
		if (gpu == c->gpu || among(contexts[gpu].peers, c->gpu)) r->gpus |= 1u << gpu;
	return r;
}

void free_device_memory(struct area *r) {
	if (r->kind == DEVICE_AREA) contexts[r->owner].allocated -= r->size;
	free_area(r);
}

static void drop_allocation(struct resource *r) { free_device_memory((struct area *)r); }

void share_memory(const struct context *owner, int gpu, bool shared) {
	EACH(struct area, r, &live_resources) {
		if (strcmp(r->resource.kind, "memory") || r->kind != DEVICE_AREA || &contexts[r->owner] != owner) continue;
		r->gpus = (r->gpus & ~(1u << gpu)) | shared << gpu;
	}
}

static CUresult allocate(struct context *c, enum allocation_tag tag, size_t size, void *out) {
	if (!out || !size) return CUDA_ERROR_INVALID_VALUE;
	struct area *r =
		tag == DEVICE_MEMORY ? new_device_memory(c, tag, size) : new_area(HOST_AREA, size, random_below(4) * ALIGNMENT);
	if (!r) return CUDA_ERROR_OUT_OF_MEMORY;
	r->owner = c->gpu;
	r->tag = tag;
	if (tag != DEVICE_MEMORY) r->gpus = all_gpus(); // Unified addressing makes all of it portable.
	r->resource.drop = drop_allocation;
	track(&r->resource, "memory", r->base, c->gpu);
	memcpy(out, &r->base, sizeof r->base);
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size) {
	IN_CONTEXT();
	return allocate(c, DEVICE_MEMORY, size, out);
}

CUresult cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags) {
	IN_CONTEXT();
	if (!config.managed) return CUDA_ERROR_NOT_SUPPORTED;
	if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST) return CUDA_ERROR_INVALID_VALUE;
	return allocate(c, MANAGED_MEMORY, size, out);
}

CUresult cuMemAllocHost(void **out, size_t size) {
	IN_CONTEXT();
	return allocate(c, HOST_MEMORY, size, out);
}

CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags) {
	IN_CONTEXT();
	if (flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED))
		return CUDA_ERROR_INVALID_VALUE;
	return allocate(c, HOST_MEMORY, size, out);
}

// A free may wait for pending work, but does not promise to.
static CUresult release(const struct context *c, uintptr_t p, bool host) {
	if (!p) return CUDA_SUCCESS;
	struct area *r = lookup("memory", p);
	if (!r || (r->tag == HOST_MEMORY) != host)
		return REFUSE(CUDA_ERROR_INVALID_VALUE, "%#" PRIxPTR " is not the base of a live allocation of that kind", p);
	if (r->resource.of_application && !as_application)
		return REFUSE(CUDA_ERROR_INVALID_VALUE, "%#" PRIxPTR " is the application's", p);
	if (r->tag == DEVICE_MEMORY && r->owner != c->gpu)
		violation("the memory is of device %d, but the context of device %d is current", r->owner, c->gpu);
	if (!check_idle(r)) return CUDA_ERROR_INVALID_VALUE;
	free_device_memory(r);
	return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr p) {
	IN_CONTEXT(excuse(p));
	return release(c, p, false);
}

CUresult cuMemFreeHost(void *p) {
	IN_CONTEXT(excuse((uintptr_t)p));
	return release(c, (uintptr_t)p, true);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
	IN_CONTEXT();
	if (free) *free = config.memory - c->allocated;
	if (total) *total = config.memory;
	return CUDA_SUCCESS;
}

// All zeros stand for memory that the driver does not know.
struct pointer {
	struct context *context;
	uint32_t type, managed;
	uintptr_t device, host, start;
	size_t size;
};

static struct pointer describe(uintptr_t p) {
	const struct registration *g = registration_at(p);
	if (g) {
		uintptr_t base = contains(g->host, g->size, p, 1) ? g->host : g->device, offset = p - base;
		uintptr_t start = config.round_ranges ? page_of(base) : base;
		size_t size = config.round_ranges ? round_up(base + g->size, PAGE) - start : g->size;
		return (struct pointer){
			&contexts[g->resource.context], CU_MEMORYTYPE_HOST, 0, g->device + offset, g->host + offset, start, size};
	}
	const struct area *r = area_at(p);
	if (!r || !contains(r->base, r->size, p, 1)) return (struct pointer){0};
	uint32_t type = r->tag == HOST_MEMORY ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
	return (struct pointer){
		&contexts[r->owner], type, r->tag == MANAGED_MEMORY, p, r->kind == HOST_AREA ? p : 0, r->base, r->size};
}

static CUresult answer(const struct pointer *p, CUpointer_attribute attribute, void *out) {
	if (!out) return CUDA_ERROR_INVALID_VALUE;
#define IS(name, type, value)                                                                                                    \
	case CU_POINTER_ATTRIBUTE_##name: return memcpy(out, &(type){value}, sizeof(type)), CUDA_SUCCESS
	switch ((int)attribute) {
		IS(CONTEXT, void *, p->context);
		IS(MEMORY_TYPE, uint32_t, p->type);
		IS(DEVICE_POINTER, uintptr_t, p->device);
		IS(HOST_POINTER, uintptr_t, p->host);
		IS(IS_MANAGED, uint32_t, p->managed);
		IS(DEVICE_ORDINAL, int, p->context ? p->context->gpu : CU_DEVICE_INVALID);
		IS(RANGE_START_ADDR, uintptr_t, p->start);
		IS(RANGE_SIZE, size_t, p->size);
	}
	return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address) {
	API();
	struct pointer p = describe(address);
	if (!p.type || (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !p.host)) return CUDA_ERROR_INVALID_VALUE;
	return answer(&p, attribute, out);
}

CUresult cuPointerGetAttributes(unsigned n, CUpointer_attribute *attributes, void **out, CUdeviceptr address) {
	API();
	if (!n || !attributes || !out) return CUDA_ERROR_INVALID_VALUE;
	struct pointer p = describe(address);
	for (unsigned i = 0; i < n; i++) TRY(answer(&p, attributes[i], out[i]));
	return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
	IN_CONTEXT();
	struct pointer p = describe(address);
	if (!p.type) return CUDA_ERROR_NOT_FOUND;
	if (base) *base = p.start;
	if (size) *size = p.size;
	return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *out, void *host, unsigned flags) {
	IN_CONTEXT();
	struct pointer p = describe((uintptr_t)host);
	if (!out || flags || p.type != CU_MEMORYTYPE_HOST || !reach(c->gpu, p.device, 1)) return CUDA_ERROR_INVALID_VALUE;
	*out = p.device;
	return CUDA_SUCCESS;
}
