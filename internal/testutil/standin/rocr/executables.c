// Readers, executables and their symbols. An executable here holds one code object.
#include "rocr.h"

// ROCr keeps an image's address and not its bytes, so they must stay as they are.
struct image {
	const char *bytes;
	char *copy;
	size_t size;
};

struct reader {
	struct resource resource;
	struct image image;
};

struct executable {
	struct resource resource;
	struct image image;
	struct code code;
	bool frozen;
};

static struct link all_code;

static struct image keep(const char *bytes, size_t size) { return (struct image){bytes, duplicate(bytes, size), size}; }

static bool check_image(const struct image *image) {
	char *now = zeroed(image->size);
	bool same = !guarded_copy(now, image->bytes, image->size).kind && !memcmp(now, image->copy, image->size);
	free(now);
	return same || REFUSE(false, "the image at %p changed or went away while the runtime held its address", image->bytes);
}

static struct reader *find_reader(hsa_code_object_reader_t handle) {
	struct reader *r = lookup("reader", handle.handle);
	return r ? r : REFUSE(NULL, "%#" PRIx64 " is not a live reader", handle.handle);
}

static struct executable *find_executable(hsa_executable_t handle) {
	struct executable *e = lookup("executable", handle.handle);
	return e ? e : REFUSE(NULL, "%#" PRIx64 " is not a live executable", handle.handle);
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *bytes, size_t size, hsa_code_object_reader_t *out) {
	API();
	if (!bytes || !size || !out) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	struct reader *r = NEW(struct reader);
	r->image = keep(bytes, size);
	track(&r->resource, "reader", out->handle = (uintptr_t)r, 0);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t handle) {
	API(excuse(handle.handle));
	struct reader *r = find_reader(handle);
	if (!r) return HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
	untrack(&r->resource);
	free(r->image.copy);
	retire(r);
	return HSA_STATUS_SUCCESS;
}

static void drop_executable(struct resource *r) {
	struct executable *e = (struct executable *)r;
	untrack(r);
	list_remove(&e->code);
	unload_code(&e->code);
	free(e->image.copy);
	retire(e);
}

hsa_status_t hsa_executable_create_alt(
	hsa_profile_t profile, hsa_default_float_rounding_mode_t rounding, const char *, hsa_executable_t *out) {
	API();
	if (profile > HSA_PROFILE_FULL || rounding > HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR || !out)
		return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	struct executable *e = NEW(struct executable);
	e->resource.drop = drop_executable;
	track(&e->resource, "executable", out->handle = (uintptr_t)e, 0);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_load_agent_code_object(
	hsa_executable_t handle, hsa_agent_t agent, hsa_code_object_reader_t reader, const char *, hsa_loaded_code_object_t *out) {
	API();
	struct executable *e = find_executable(handle);
	if (!e) return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
	struct reader *r = find_reader(reader);
	if (!r) return HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
	if (e->frozen) return HSA_STATUS_ERROR_FROZEN_EXECUTABLE;
	if (e->code.area) die("a second code object in one executable");
	int gpu = find_agent(agent);
	if (!is_gpu(gpu)) return gpu == NO_AGENT ? HSA_STATUS_ERROR_INVALID_AGENT : HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
	if (!check_image(&r->image)) return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
	e->code.gpu = gpu;
	hsa_status_t status = load_code(&e->code, r->image.bytes, r->image.size);
	if (status) return unload_code(&e->code), status;
	e->image = keep(r->image.bytes, r->image.size);
	list_add(&all_code, &e->code);
	if (out) out->handle = (uintptr_t)&e->code;
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t handle, const char *) {
	API();
	struct executable *e = find_executable(handle);
	if (!e) return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
	if (e->frozen) return HSA_STATUS_ERROR_FROZEN_EXECUTABLE;
	if (e->code.area) check_image(&e->image);
	e->frozen = true;
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_validate(hsa_executable_t handle, uint32_t *value) {
	API();
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	if (!find_executable(handle)) return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
	ANSWER(uint32_t, 0);
}

hsa_status_t hsa_executable_destroy(hsa_executable_t handle) {
	API(excuse(handle.handle));
	struct executable *e = find_executable(handle);
	if (!e) return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
	if (e->code.area) {
		check_image(&e->image);
		if (!check_idle(e->code.area)) return HSA_STATUS_ERROR;
	}
	drop_executable(&e->resource);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_get_symbol_by_name(
	hsa_executable_t handle, const char *name, const hsa_agent_t *agent, hsa_executable_symbol_t *value) {
	API();
	if (!name || !value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	struct executable *e = find_executable(handle);
	if (!e) return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
	const struct code *c = &e->code;
	if (!agent || find_agent(*agent) != c->gpu) return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
	for (size_t i = 0; i < c->kernel_count; i++)
		if (!strcmp(c->kernels[i].symbol, name)) ANSWER(const void *, &c->kernels[i]);
	for (size_t i = 0; i < c->variable_count; i++)
		if (c->variables[i].exported && !strcmp(c->variables[i].name, name)) ANSWER(const void *, &c->variables[i]);
	return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

static bool is_frozen(const struct code *c) { return CONTAINER(c, struct executable, code)->frozen; }

// The header defines an address only once the executable is frozen.
static hsa_status_t answer_address(const struct code *c, uintptr_t address, void *value) {
	if (!is_frozen(c)) violation("the executable is not frozen");
	ANSWER(uint64_t, address);
}

static hsa_status_t describe_kernel(
	const struct code *c, const struct kernel *k, hsa_executable_symbol_info_t attribute, void *value) {
	switch (attribute) {
	case HSA_EXECUTABLE_SYMBOL_INFO_TYPE: ANSWER(uint32_t, HSA_SYMBOL_KIND_KERNEL);
	case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: return answer_address(c, k->object, value);
	case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE: ANSWER(uint32_t, k->kernarg_size);
	case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT: ANSWER(uint32_t, 16);
	case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE: ANSWER(uint32_t, k->group_size);
	case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE: ANSWER(uint32_t, k->private_size);
	case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK: ANSWER(bool, k->dynamic_stack && !config.old);
	default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	}
}

static hsa_status_t describe_variable(
	const struct code *c, const struct variable *v, hsa_executable_symbol_info_t attribute, void *value) {
	switch (attribute) {
	case HSA_EXECUTABLE_SYMBOL_INFO_TYPE: ANSWER(uint32_t, HSA_SYMBOL_KIND_VARIABLE);
	case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: return answer_address(c, v->address, value);
	case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: ANSWER(uint32_t, v->size);
	default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	}
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute, void *value) {
	API();
	if (!value) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	EACH(struct code, c, &all_code) {
		if (contains((uintptr_t)c->kernels, c->kernel_count * sizeof *c->kernels, symbol.handle, 1))
			return describe_kernel(c, (struct kernel *)symbol.handle, attribute, value);
		if (contains((uintptr_t)c->variables, c->variable_count * sizeof *c->variables, symbol.handle, 1))
			return describe_variable(c, (struct variable *)symbol.handle, attribute, value);
	}
	return REFUSE(HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL, "%#" PRIx64 " is no symbol of a live executable", symbol.handle);
}

const struct kernel *find_kernel_object(int gpu, uintptr_t object, const struct code **code) {
	EACH(struct code, c, &all_code) {
		if (c->gpu != gpu || !is_frozen(c) || !contains(c->area->base, c->area->size, object, 1)) continue;
		*code = c;
		for (size_t i = 0; i < c->kernel_count; i++)
			if (c->kernels[i].object == object) return &c->kernels[i];
	}
	return NULL;
}
