// Modules, with their functions and variables.
#include <elf.h>

#include "driver.h"

static struct link modules;

char *add_variable(struct module *m, const char *name, size_t length, size_t size) {
	struct area *r = new_device_memory(m->context, MODULE_MEMORY, size ? size : 1);
	if (!r) return NULL;
	*APPEND(m->variables, m->variable_count) = (struct variable){strndup(name, length), r->base, size, true};
	return memset(r->bytes, 0, size);
}

const struct variable *find_variable(const struct module *m, const char *name, size_t length) {
	for (size_t i = 0; i < m->variable_count; i++)
		if (strlen(m->variables[i].name) == length && !memcmp(m->variables[i].name, name, length)) return &m->variables[i];
	return NULL;
}

struct kernel *add_kernel(struct module *m, const char *name, size_t length) {
	struct kernel *k = APPEND(m->kernels, m->kernel_count);
	*k = (struct kernel){.name = strndup(name, length), .max_threads = MAX_THREADS, .module = m};
	return k;
}

static void drop_module(struct resource *r) {
	struct module *m = (struct module *)r;
	untrack(r);
	list_remove(&m->link);
	for (size_t i = 0; i < m->kernel_count; i++) {
		free(m->kernels[i].name);
		free(m->kernels[i].parameters);
	}
	for (size_t i = 0; i < m->variable_count; i++) {
		free(m->variables[i].name);
		free_device_memory(area_at(m->variables[i].address));
	}
	free(m->variables);
	retire(m->kernels);
	retire(m);
}

// A size lies in its slot itself, and is overwritten with the amount used.
static void write_log(
	unsigned n, const CUjit_option *keys, void **values, CUjit_option buffer_key, CUjit_option size_key, const char *text) {
	char *buffer = NULL;
	void **size = NULL;
	for (unsigned i = 0; i < n; i++) {
		if (keys[i] == buffer_key) buffer = values[i];
		if (keys[i] == size_key) size = &values[i];
	}
	if (!size) return;
	uintptr_t room = (uintptr_t)*size;
	if (room > UINT32_MAX) return violation("the size of a log is %#" PRIxPTR ", which looks like a pointer", room);
	if (buffer && room) snprintf(buffer, room, "%s", text);
	*size = (void *)(buffer && room ? strlen(buffer) : 0);
}

static CUresult load(struct context *c, CUmodule *out, const char *image, unsigned n, const CUjit_option *keys, void **values) {
	if (!out || !image || (n && (!keys || !values))) return CUDA_ERROR_INVALID_VALUE;
	for (unsigned i = 0; i < n; i++)
		if (keys[i] >= CU_JIT_NUM_OPTIONS) return CUDA_ERROR_INVALID_VALUE;
	struct module *m = NEW(struct module);
	*m = (struct module){.resource.drop = drop_module, .context = c};
	CUresult status = strncmp(image, ELFMAG, SELFMAG) ? load_ptx(m, image) : load_cubin(m, image);
	write_log(n, keys, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
	write_log(n, keys, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, m->log);
	if (status) return drop_module(&m->resource), status;
	for (size_t i = 0; i < m->kernel_count; i++) m->kernels[i].dynamic_limit = DEFAULT_SHARED - m->kernels[i].static_shared;
	track(&m->resource, "module", (uintptr_t)m, c->gpu);
	list_add(&modules, &m->link);
	*out = (CUmodule)m;
	return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *out, const void *image, unsigned n, CUjit_option *keys, void **values) {
	IN_CONTEXT();
	return load(c, out, image, n, keys, values);
}

CUresult cuModuleLoadData(CUmodule *out, const void *image) {
	IN_CONTEXT();
	return load(c, out, image, 0, NULL, NULL);
}

CUresult cuModuleUnload(CUmodule handle) {
	IN_CONTEXT(excuse((uintptr_t)handle));
	struct module *m;
	TRY(find_own(c, "module", handle, &m));
	if (m->launches) return REFUSE(CUDA_ERROR_INVALID_VALUE, "%u launches of the module have not ended", m->launches);
	for (size_t i = 0; i < m->variable_count; i++)
		if (!check_idle(area_at(m->variables[i].address))) return CUDA_ERROR_INVALID_VALUE;
	drop_module(&m->resource);
	return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule handle, const char *name) {
	IN_CONTEXT();
	struct module *m;
	if (!out || !name) return CUDA_ERROR_INVALID_VALUE;
	TRY(find_own(c, "module", handle, &m));
	for (size_t i = 0; i < m->kernel_count; i++)
		if (!strcmp(m->kernels[i].name, name)) return *out = (CUfunction)&m->kernels[i], CUDA_SUCCESS;
	return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name) {
	IN_CONTEXT();
	struct module *m;
	if ((!address && !size) || !name) return CUDA_ERROR_INVALID_VALUE;
	TRY(find_own(c, "module", handle, &m));
	const struct variable *v = find_variable(m, name, strlen(name));
	if (!v) return CUDA_ERROR_NOT_FOUND;
	if (address) *address = v->address;
	if (size) *size = v->size;
	return CUDA_SUCCESS;
}

CUresult find_function(const struct context *c, CUfunction handle, struct kernel **out) {
	EACH(struct link, link, &modules) {
		struct module *m = CONTAINER(link, struct module, link);
		if (!contains((uintptr_t)m->kernels, m->kernel_count * sizeof *m->kernels, (uintptr_t)handle, 1)) continue;
		*out = (struct kernel *)handle;
		return find_own(c, "module", m, &m);
	}
	return REFUSE(CUDA_ERROR_INVALID_HANDLE, "%p is no function of a live module", (void *)handle);
}
