// Functions and their launches.
#include "driver.h"

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
	IN_CONTEXT();
	struct kernel *k;
	if (!value) return CUDA_ERROR_INVALID_VALUE;
	TRY(find_function(c, handle, &k));
	switch (attribute) {
	case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return *value = k->max_threads, CUDA_SUCCESS;
	case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return *value = k->static_shared, CUDA_SUCCESS;
	case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return *value = k->dynamic_limit, CUDA_SUCCESS;
	default: return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
	IN_CONTEXT();
	struct kernel *k;
	TRY(find_function(c, handle, &k));
	if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || (uint32_t)value > MAX_SHARED - k->static_shared)
		return CUDA_ERROR_INVALID_VALUE;
	k->dynamic_limit = value;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
	IN_CONTEXT();
	struct kernel *k;
	TRY(find_function(c, handle, &k));
	if (!offset || index >= k->parameter_count) return CUDA_ERROR_INVALID_VALUE;
	*offset = k->parameters[index].offset;
	if (size) *size = k->parameters[index].size;
	return CUDA_SUCCESS;
}

struct pending_launch {
	struct operation operation;
	struct launch launch;
	struct module *module;
};

static struct fault run(struct operation *op) { return run_launch(&((struct pending_launch *)op)->launch); }

static void release(struct operation *op) {
	struct pending_launch *p = (struct pending_launch *)op;
	p->module->launches--;
	end_launch(&p->launch);
}

static CUresult read_buffer(const struct kernel *k, void **extra, char *args) {
	const void *buffer = NULL;
	const size_t *size = NULL;
	for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
		if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
		else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = extra[1];
		else return CUDA_ERROR_INVALID_VALUE;
	}
	if (!buffer || !size) return CUDA_ERROR_INVALID_VALUE;
	if (*size > k->args_size) return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES; // cuda.h's answer to too many arguments
	if (*size < k->args_size)
		return REFUSE(CUDA_ERROR_INVALID_VALUE, "%s takes %u bytes of arguments, not %zu", k->name, k->args_size, *size);
	memcpy(args, buffer, *size);
	return CUDA_SUCCESS;
}

static CUresult read_arguments(const struct kernel *k, void **pointers, void **extra, char *args) {
	if (pointers && extra) return CUDA_ERROR_INVALID_VALUE;
	if (extra) return read_buffer(k, extra, args);
	for (size_t i = 0; i < k->parameter_count; i++) {
		if (!pointers || !pointers[i]) return CUDA_ERROR_INVALID_VALUE;
		memcpy(args + k->parameters[i].offset, pointers[i], k->parameters[i].size);
	}
	return CUDA_SUCCESS;
}

static bool within(uint64_t n, uint64_t limit) { return n >= 1 && n <= limit; }

CUresult cuLaunchKernel(CUfunction handle, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
	unsigned shared, CUstream stream, void **pointers, void **extra) {
	IN_CONTEXT();
	struct kernel *k;
	struct stream *s;
	TRY(find_function(c, handle, &k));
	TRY(find_stream(c, stream, &s));
	bool grid = within(gx, INT32_MAX) && within(gy, UINT16_MAX) && within(gz, UINT16_MAX);
	bool block = within(bx, MAX_THREADS) && within(by, MAX_THREADS) && within(bz, 64) && bx * by * bz <= k->max_threads;
	if (!grid || !block || shared > k->dynamic_limit) return CUDA_ERROR_INVALID_VALUE;
	char args[MAX_ARGS] = {0};
	TRY(read_arguments(k, pointers, extra, args));

	struct pending_launch *p = NEW(struct pending_launch);
	p->operation = (struct operation){.run = run, .release = release, .is_kernel = true};
	p->module = k->module;
	p->module->launches++;
	p->launch = (struct launch){
		.dispatch =
			{.kernel = k->name, .args_size = k->args_size, .shared_size = shared, .teams = {gx, gy, gz}, .threads = {bx, by, bz}},
		.gpu = c->gpu,
		.variables = p->module->variables,
		.variable_count = p->module->variable_count,
	};
	begin_launch(&p->launch, args);
	enqueue(s, &p->operation);
	return CUDA_SUCCESS;
}
