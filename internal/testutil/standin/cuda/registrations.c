// Host memory that is pinned by cuMemHostRegister.
#include "driver.h"

static struct link registrations;

static struct registration *registration_of(struct link *l) { return CONTAINER(l, struct registration, link); }

static struct registration *overlapping(uintptr_t address, size_t size) {
	EACH(struct link, link, &registrations) {
		struct registration *r = registration_of(link);
		if (overlaps(r->host, r->size, address, size)) return r;
	}
	return NULL;
}

const struct registration *registration_at(uintptr_t address) {
	const struct area *window = area_at(address);
	if (window && window->kind == WINDOW_AREA && contains(window->base, window->size, address, 1))
		address = (uintptr_t)window->bytes + (address - window->base);
	return overlapping(address, 1);
}

CUresult classify_host(int gpu, uintptr_t address, size_t size, bool written, bool *pinned) {
	*pinned = true;
	if (in_arena(address)) {
		const struct area *r = area_at(address);
		if (!r || r->kind != HOST_AREA) return REFUSE(CUDA_ERROR_INVALID_VALUE, "%#" PRIxPTR " is not host memory", address);
		return contains(r->base, r->size, address, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
	}
	const struct registration *r = overlapping(address, size);
	*pinned = r && among(r->gpus, gpu);
	if (!*pinned) return CUDA_SUCCESS;
	// A registration that could not be undone still has the pages that it pinned, whatever the host has there now.
	if (r->resource.excused && !r->read_only) check_still_pinned(r->host, r->size);
	if (written && r->read_only) return CUDA_ERROR_INVALID_VALUE;
	uintptr_t start = config.round_ranges ? page_of(r->host) : r->host,
			  end = round_up(r->host + r->size, config.round_ranges ? PAGE : 1);
	return contains(start, end - start, address, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void drop_registration(struct resource *resource) {
	struct registration *r = (struct registration *)resource;
	untrack(resource);
	list_remove(&r->link);
	if (r->window) free_area(r->window);
	free(r);
}

CUresult cuMemHostRegister(void *p, size_t size, unsigned flags) {
	IN_CONTEXT();
	uintptr_t host = (uintptr_t)p;
	bool read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY;
	if (!p || !size || flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY) ||
		in_arena(host))
		return CUDA_ERROR_INVALID_VALUE;
	if (config.refuse_shared_pages ? overlapping(page_of(host), round_up(host % PAGE + size, PAGE)) : overlapping(host, size))
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	if (read_only ? !pages_mapped(host, size) : !pin_pages(host, size)) return CUDA_ERROR_INVALID_VALUE;

	struct registration *r = NEW(struct registration);
	*r = (struct registration){.resource = {.size = size, .drop = drop_registration},
		.host = host,
		.device = host,
		.size = size,
		.read_only = read_only};
	r->gpus = flags & CU_MEMHOSTREGISTER_PORTABLE ? all_gpus() : 1u << c->gpu;
	if (config.alias_registered) {
		r->window = new_window(host, size);
		r->window->gpus = r->gpus;
		r->device = r->window->base;
	}
	track(&r->resource, "lock", host, c->gpu);
	list_add(&registrations, &r->link);
	return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p) {
	IN_CONTEXT(excuse((uintptr_t)p));
	struct registration *r = lookup("lock", (uintptr_t)p);
	if (!r) {
		bool known = area_at((uintptr_t)p) || overlapping((uintptr_t)p, 1);
		return REFUSE(
			known ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "%p is not the start of a registration", p);
	}
	if (r->resource.of_application != as_application) violation("it takes away another's registration of %p", p);
	check_unused(r->host, r->size);
	if (r->window) check_idle(r->window);
	if (!r->read_only) check_still_pinned(r->host, r->size);
	drop_registration(&r->resource);
	return CUDA_SUCCESS;
}

bool standin_locked(uintptr_t address, size_t size) {
	CONTROL();
	const struct registration *r = overlapping(address, size);
	return r && contains(r->host, r->size, address, size);
}
