// What a packet and its kernel arguments must hold.
#include "rocr.h"

enum { MAX_GROUP_SIZE = 64 << 10 };

static uint32_t scope(uint16_t header, int shift) { return header >> shift & 3; }

// The host and the copy engines may read a kernel's results once a signal says so.
static void check_fences(const struct packet *p, bool *unreleased) {
	uint16_t header = p->aql.header;
	uint32_t acquire = scope(header, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE),
			 release = scope(header, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
	if (packet_type(header) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
		if (acquire == HSA_FENCE_SCOPE_NONE) violation("a dispatch without an acquire fence reads stale memory");
		*unreleased = true;
	}
	if (release == HSA_FENCE_SCOPE_SYSTEM) *unreleased = false;
	if (*unreleased && p->completion) violation("a signal completes before a kernel's writes are released to the system");
}

static hsa_status_t read_grid(const hsa_kernel_dispatch_packet_t *d, const struct kernel *k, struct launch *l) {
	const hsa_status_t bad = HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
	const uint32_t threads[] = {d->workgroup_size_x, d->workgroup_size_y, d->workgroup_size_z};
	const uint32_t items[] = {d->grid_size_x, d->grid_size_y, d->grid_size_z};
	if (d->setup < 1 || d->setup > 3) return REFUSE(bad, "a dispatch has %u dimensions", d->setup);
	uint64_t team_size = 1;
	for (int i = 0; i < 3; i++) {
		if (!threads[i] || items[i] < threads[i] || (i >= d->setup && items[i] != 1))
			return REFUSE(bad, "dimension %d of %u has %u work-items in workgroups of %u", i, d->setup, items[i], threads[i]);
		l->dispatch.threads[i] = threads[i];
		l->dispatch.teams[i] = round_up(items[i], threads[i]) / threads[i];
		l->last_threads[i] = items[i] % threads[i];
		team_size *= threads[i];
	}
	if (team_size > k->metadata.max_threads || team_size > 1024)
		return REFUSE(bad, "%s takes workgroups of %u, not %" PRIu64, k->name, k->metadata.max_threads, team_size);
	return HSA_STATUS_SUCCESS;
}

// Returns false for a hidden argument whose value the packet does not decide.
static bool hidden_value(const char *kind, const struct launch *l, uint16_t dimensions, uint64_t *value) {
	size_t n = strlen(kind);
	int axis = kind[n - 2] == '_' ? kind[n - 1] - 'x' : -1;
	if (!strcmp(kind, "hidden_grid_dims")) *value = dimensions;
	else if (!strcmp(kind, "hidden_dynamic_lds_size")) *value = l->dispatch.shared_size;
	else if (axis < 0 || axis > 2) return false;
	else if (strstr(kind, "_block_count_")) *value = l->dispatch.teams[axis] - (l->last_threads[axis] != 0);
	else if (strstr(kind, "_group_size_")) *value = l->dispatch.threads[axis];
	else if (strstr(kind, "_remainder_")) *value = l->last_threads[axis];
	else *value = 0; // the global offset
	return true;
}

static void check_arguments(struct packet *p, const struct kernel *k) {
	for (size_t i = 0; i < k->metadata.arg_count; i++) {
		const struct argument *a = &k->metadata.args[i];
		if (strncmp(a->kind, "hidden_", strlen("hidden_"))) {
			p->launch.dispatch.args_size = a->offset + a->size;
			continue;
		}
		uint64_t got = 0, want;
		memcpy(&got, (char *)p->kernargs + a->offset, a->size < sizeof got ? a->size : sizeof got);
		if (hidden_value(a->kind, &p->launch, p->aql.dispatch.setup, &want)) {
			if (got != want) violation("%s of %s is %" PRIu64 ", but the packet makes it %" PRIu64, a->kind, k->name, got, want);
		} else if (got && a->size == sizeof got && strcmp(a->kind, "hidden_none") && !area_at(got) && !lookup("queue", got)) {
			violation("%s of %s is %#" PRIx64 ", which points to nothing", a->kind, k->name, got);
		}
	}
}

static hsa_status_t read_kernargs(struct packet *p, const struct kernel *k) {
	uintptr_t address = (uintptr_t)p->aql.dispatch.kernarg_address;
	if (!k->kernarg_size) return HSA_STATUS_SUCCESS;
	const struct area *r = area_at(address);
	const char *bytes = area_bytes(r, p->launch.gpu, address, k->kernarg_size);
	if (!bytes || !(r->tag & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) || address % 16)
		return REFUSE((hsa_status_t)HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION,
			"the %u bytes of kernargs at %#" PRIxPTR " are not aligned kernarg memory that the GPU reaches", k->kernarg_size,
			address);
	p->kernargs = duplicate(bytes, k->kernarg_size);
	add_use(&p->kernarg_use, address, k->kernarg_size, "a dispatch");
	check_arguments(p, k);
	return HSA_STATUS_SUCCESS;
}

static hsa_status_t read_dispatch(struct packet *p, int gpu) {
	const hsa_kernel_dispatch_packet_t *d = &p->aql.dispatch;
	if (d->reserved0 || d->reserved2)
		return REFUSE(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "a reserved field of a dispatch is not 0");
	const struct code *code;
	const struct kernel *k = find_kernel_object(gpu, d->kernel_object, &code);
	if (!k)
		return REFUSE(HSA_STATUS_ERROR_INVALID_CODE_OBJECT, "%#" PRIx64 " is no kernel of a frozen executable on GPU %d",
			d->kernel_object, gpu);
	if (d->group_segment_size < k->group_size || d->group_segment_size > MAX_GROUP_SIZE)
		return REFUSE(HSA_STATUS_ERROR_INVALID_ALLOCATION, "%s has %u bytes of static LDS and gets %u in all", k->name,
			k->group_size, d->group_segment_size);
	if (d->private_segment_size < k->private_size + k->dynamic_stack)
		violation("%s needs %s%u bytes of private memory, and gets %u", k->name, k->dynamic_stack ? "more than " : "",
			k->private_size, d->private_segment_size);
	p->launch = (struct launch){
		.dispatch = {.kernel = k->name, .packet = d, .shared_size = d->group_segment_size - k->group_size},
		.gpu = gpu,
		.variables = code->variables,
		.variable_count = code->variable_count,
	};
	TRY(read_grid(d, k, &p->launch));
	TRY(read_kernargs(p, k));
	add_use(&p->code_use, k->object, 1, "a dispatch");
	begin_launch(&p->launch, p->kernargs);
	return HSA_STATUS_SUCCESS;
}

static hsa_status_t read_barrier(struct packet *p) {
	const hsa_barrier_and_packet_t *b = &p->aql.barrier;
	if (b->reserved0 || b->reserved1 || b->reserved2)
		return REFUSE(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "a reserved field of a barrier is not 0");
	for (size_t i = 0; i < COUNT(p->dependencies); i++) {
		if (!b->dep_signal[i].handle) continue;
		if (!(p->dependencies[i] = find_signal(b->dep_signal[i]))) return HSA_STATUS_ERROR_INVALID_PACKET_FORMAT;
		p->dependencies[i]->dependents++;
	}
	return HSA_STATUS_SUCCESS;
}

struct packet *accept_packet(int gpu, const union aql *aql, bool *unreleased) {
	struct packet *p = NEW(struct packet);
	p->aql = *aql;
	int type = packet_type(p->aql.header);
	if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) p->error = read_dispatch(p, gpu);
	else if (type == HSA_PACKET_TYPE_BARRIER_AND || type == HSA_PACKET_TYPE_BARRIER_OR) p->error = read_barrier(p);
	else p->error = REFUSE(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "a packet has the header %#x", p->aql.header);
	if (p->error) return p;
	hsa_signal_t completion = p->aql.dispatch.completion_signal;
	if (completion.handle && (p->completion = find_signal(completion))) add_producer(p->completion);
	check_fences(p, unreleased);
	return p;
}

bool dependencies_met(const struct packet *p) {
	bool all = true, any = false;
	for (size_t i = 0; i < COUNT(p->dependencies); i++) {
		if (!p->dependencies[i]) continue;
		bool met = signal_value(p->dependencies[i]) == 0;
		all &= met;
		any |= met;
	}
	return packet_type(p->aql.header) == HSA_PACKET_TYPE_BARRIER_AND ? all : any;
}

struct fault execute_dispatch(struct packet *p) {
	struct fault fault = run_launch(&p->launch);
	const struct use *u = &p->kernarg_use;
	const char *bytes = p->kernargs ? reach(p->launch.gpu, u->address, u->size) : NULL;
	if (p->kernargs && (!bytes || memcmp(bytes, p->kernargs, u->size)))
		violation("the kernargs of %s changed before the dispatch had ended", p->launch.dispatch.kernel);
	return fault;
}

void free_packet(struct packet *p) {
	if (p->completion) p->completion->producers--;
	for (size_t i = 0; i < COUNT(p->dependencies); i++)
		if (p->dependencies[i]) p->dependencies[i]->dependents--;
	end_launch(&p->launch);
	list_remove(&p->kernarg_use);
	list_remove(&p->code_use);
	list_remove(p);
	free(p->kernargs);
	free(p);
}
