// Asynchronous copies. A DMA engine waits for dependencies in order, so a blocked copy
// holds back all behind it. Those in front of it run in any order.
#include "rocr.h"

enum { TO_GPU, FROM_GPU, WITHIN_GPU, ENGINES };
enum { REORDER = 8, SMALL_COPY = 1 << 20 };

struct shape {
	size_t width, rows, dst_pitch, src_pitch;
};

struct copy {
	struct link link;
	struct use dst, src;
	struct shape shape;
	struct signal *completion;
	bool reported; // A violation has been reported for it.
	uint32_t seen, dependency_count;
	struct signal *dependencies[];
};

static struct engine {
	struct channel channel;
	int agent;
	struct link copies;
} engines[CPU0 + 1][ENGINES];

static bool fail_next;

static void free_copy(struct copy *c) {
	for (uint32_t i = c->seen; i < c->dependency_count; i++) c->dependencies[i]->dependents--;
	c->completion->producers--;
	list_remove(&c->dst);
	list_remove(&c->src);
	list_remove(c);
	free(c);
	ended();
}

void abandon_copies(uint32_t agents) {
	for (int agent = 0; agent <= CPU0; agent++)
		for (int i = 0; i < ENGINES && among(agents, agent); i++)
			EACH(struct copy, c, &engines[agent][i].copies) free_copy(c);
}

static char *agent_bytes(int agent, struct copy *c, const struct use *u) {
	const struct area *r = area_at(u->address);
	char *bytes = (char *)u->address;
	if (is_gpu(agent)) bytes = reach(agent, u->address, u->size);
	else if (in_arena(u->address) && !(r && r->kind == HOST_AREA && contains(r->base, r->size, u->address, u->size)))
		bytes = NULL;
	if (!bytes && !c->reported) {
		c->reported = true;
		violation("the %s that does a copy cannot reach its %s, %zu bytes at %#" PRIxPTR, is_gpu(agent) ? "GPU" : "CPU",
			u == &c->dst ? "destination" : "source", u->size, u->address);
	}
	return bytes;
}

static void run_copy(int agent, struct copy *c) {
	char *dst = agent_bytes(agent, c, &c->dst), *src = agent_bytes(agent, c, &c->src);
	struct fault fault = {BAD_ADDRESS, src ? c->dst.address : c->src.address};
	if (fault_next && is_gpu(agent)) {
		fault_next = false;
	} else if (fail_next) {
		fail_next = false;
		__atomic_store_n(&c->completion->shared.value, -1, __ATOMIC_RELEASE);
		return free_copy(c);
	} else if (dst && src) {
		fault = (struct fault){0};
		bool freed = !check_not_collected(dst, c->shape.width) || !check_not_collected(src, c->shape.width);
		for (size_t i = 0; i < c->shape.rows && !fault.kind && !freed; i++)
			fault = guarded_copy(dst + i * c->shape.dst_pitch, src + i * c->shape.src_pitch, c->shape.width);
		if (fault.kind) violation("a copy touches %#" PRIxPTR ", which is unmapped or read-only", fault.address);
	}
	if (!fault.kind) complete(c->completion);
	free_copy(c);
	if (fault.kind && is_gpu(agent)) memory_fault(agent, fault.address);
}

static bool is_ready(struct copy *c) {
	while (c->seen < c->dependency_count && signal_value(c->dependencies[c->seen]) == 0) c->dependencies[c->seen++]->dependents--;
	return c->seen == c->dependency_count;
}

static bool step(struct channel *channel) {
	struct engine *e = (struct engine *)channel;
	struct copy *chosen = NULL;
	uint32_t ready = 0;
	EACH(struct copy, c, &e->copies) {
		if (is_ready(c)) {
			if (one_in(++ready)) chosen = c;
			if (ready == REORDER) break;
		} else if (is_gpu(e->agent)) {
			break; // The CPU has a thread for each copy.
		}
	}
	if (chosen) run_copy(e->agent, chosen);
	if (list_empty(&e->copies)) list_remove(channel);
	return chosen;
}

static struct engine *choose_engine(int dst, int src, size_t size) {
	int agent = is_gpu(src) ? src : is_gpu(dst) ? dst : CPU0;
	struct engine *e = &engines[agent][!is_gpu(src) ? TO_GPU : src == dst && size >= SMALL_COPY ? WITHIN_GPU : FROM_GPU];
	e->agent = agent;
	e->channel.step = step;
	return e;
}

static void check_order(const struct engine *e, const struct signal *completion) {
	if (!completion->dependents || !is_gpu(e->agent)) return;
	EACH(struct copy, c, &e->copies) {
		for (uint32_t i = c->seen; i < c->dependency_count; i++)
			if (c->dependencies[i] == completion) violation("deadlock: an earlier copy on the same engine waits for this one");
	}
}

static hsa_status_t submit(uintptr_t dst, hsa_agent_t dst_handle, uintptr_t src, hsa_agent_t src_handle, struct shape shape,
	uint32_t n, const hsa_signal_t *after, hsa_signal_t done) {
	size_t size = shape.width * shape.rows;
	size_t dst_size = (shape.rows - 1) * shape.dst_pitch + shape.width, src_size = (shape.rows - 1) * shape.src_pitch + shape.width;
	if (!dst || !src || !n != !after) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	int dst_agent = find_agent(dst_handle), src_agent = find_agent(src_handle);
	if (dst_agent == NO_AGENT || src_agent == NO_AGENT || dst_agent == AIE || src_agent == AIE)
		return HSA_STATUS_ERROR_INVALID_AGENT;
	for (uint32_t i = 0; i <= n; i++) {
		hsa_signal_t s = i < n ? after[i] : done;
		if (!s.handle) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
		if (!find_signal(s)) return HSA_STATUS_ERROR_INVALID_SIGNAL;
	}
	if (!size) return REFUSE(HSA_STATUS_SUCCESS, "a copy of 0 bytes never completes its signal");
	if (overlaps(dst, dst_size, src, src_size)) violation("the source and the destination overlap");
	struct engine *e = choose_engine(dst_agent, src_agent, size);
	if (among(halted_gpus, e->agent)) return HSA_STATUS_SUCCESS;

	struct copy *c = zeroed(sizeof *c + n * sizeof *c->dependencies);
	c->shape = shape;
	c->completion = find_signal(done);
	// Without platform atomics, the engine stores a value that was computed here.
	if (c->completion->producers) violation("other pending work has the same completion signal");
	add_producer(c->completion);
	for (; c->dependency_count < n; c->dependency_count++)
		(c->dependencies[c->dependency_count] = find_signal(after[c->dependency_count]))->dependents++;
	add_use(&c->dst, dst, dst_size, "a copy");
	add_use(&c->src, src, src_size, "a copy");
	list_add(&e->copies, c);
	check_order(e, c->completion);
	if (!n) { // It could start now, and here the report has the caller's stack.
		agent_bytes(e->agent, c, &c->dst);
		agent_bytes(e->agent, c, &c->src);
	}
	submitted(&e->channel);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_async_copy(void *dst, hsa_agent_t dst_agent, const void *src, hsa_agent_t src_agent, size_t size,
	uint32_t n, const hsa_signal_t *after, hsa_signal_t done) {
	API();
	return submit((uintptr_t)dst, dst_agent, (uintptr_t)src, src_agent, (struct shape){size, 1, 0, 0}, n, after, done);
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void *dst, hsa_agent_t dst_agent, const void *src, hsa_agent_t src_agent,
	size_t size, uint32_t n, const hsa_signal_t *after, hsa_signal_t done, hsa_amd_sdma_engine_id_t engine, bool) {
	API();
	if (engine != HSA_AMD_SDMA_ENGINE_0 && engine != HSA_AMD_SDMA_ENGINE_1) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	return submit((uintptr_t)dst, dst_agent, (uintptr_t)src, src_agent, (struct shape){size, 1, 0, 0}, n, after, done);
}

static bool fits(const hsa_pitched_ptr_t *p, const hsa_dim3_t *offset, const hsa_dim3_t *range) {
	return p && offset && ((uintptr_t)p->base | p->pitch | p->slice) % 4 == 0 && (uint64_t)offset->x + range->x <= p->pitch;
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t *dst, const hsa_dim3_t *dst_offset, const hsa_pitched_ptr_t *src,
	const hsa_dim3_t *src_offset, const hsa_dim3_t *range, hsa_agent_t gpu, hsa_amd_copy_direction_t direction, uint32_t n,
	const hsa_signal_t *after, hsa_signal_t done) {
	API();
	if (!is_gpu(find_agent(gpu))) return HSA_STATUS_ERROR_INVALID_AGENT;
	if (setting("NO_SDMA", 0)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
	if (!range || !fits(dst, dst_offset, range) || !fits(src, src_offset, range))
		return REFUSE(HSA_STATUS_ERROR_INVALID_ARGUMENT, "a base or a pitch is not aligned, or a row passes its pitch");
	if (range->z != 1 || dst->slice || src->slice || dst_offset->y || dst_offset->z || src_offset->y || src_offset->z ||
		(direction != hsaHostToDevice && direction != hsaDeviceToHost))
		return REFUSE(HSA_STATUS_ERROR_INVALID_ARGUMENT, "the stand-in copies only rows of one plane, to or from the host");
	hsa_agent_t host = agent_handle(CPU0);
	bool up = direction == hsaHostToDevice;
	return submit((uintptr_t)dst->base + dst_offset->x, up ? gpu : host, (uintptr_t)src->base + src_offset->x, up ? host : gpu,
		(struct shape){range->x, range->y, dst->pitch, src->pitch}, n, after, done);
}

void standin_fail_copy(void) {
	CONTROL();
	fail_next = true;
}
