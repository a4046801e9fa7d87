// Primary contexts, and each OS thread's stack of current ones.
#include "driver.h"

struct context contexts[MAX_GPUS];

static PER_THREAD struct context *stack[16];
static PER_THREAD size_t depth;

static bool is_active(const struct context *c) { return c->by_plugin || c->by_application; }

static struct context *any_context(CUcontext handle) {
	for (int gpu = 0; gpu < gpu_count; gpu++)
		if ((CUcontext)&contexts[gpu] == handle) return &contexts[gpu];
	return handle ? REFUSE(NULL, "%p is no context", (void *)handle) : NULL;
}

struct context *find_context(CUcontext handle) {
	struct context *c = any_context(handle);
	return !c || is_active(c) ? c : REFUSE(NULL, "the context of device %d has been released", c->gpu);
}

CUresult current_context(struct context **c) {
	if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
	*c = stack[depth - 1];
	if (!is_active(*c)) return REFUSE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been released");
	return (*c)->sticky;
}

CUresult find_own(const struct context *c, const char *kind, const void *handle, void *out) {
	struct resource *r = lookup(kind, (uintptr_t)handle);
	if (!r) return REFUSE(CUDA_ERROR_INVALID_HANDLE, "%p is not a live %s", handle, kind);
	if (r->context != c->gpu)
		return REFUSE(CUDA_ERROR_INVALID_HANDLE, "the %s is of device %d, but the context of device %d is current", kind,
			r->context, c->gpu);
	memcpy(out, &r, sizeof r);
	return CUDA_SUCCESS;
}

static uint32_t *own_count(struct context *c) { return as_application ? &c->by_application : &c->by_plugin; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice d) {
	API();
	if (!out) return CUDA_ERROR_INVALID_VALUE;
	if (!is_device(d)) return CUDA_ERROR_INVALID_DEVICE;
	struct context *c = &contexts[d];
	TRY(c->sticky);
	c->gpu = d;
	if (++*own_count(c) == 1 && !as_application) track(&c->retained, "context", (uintptr_t)c, d);
	*out = (CUcontext)c;
	return CUDA_SUCCESS;
}

// The last release destroys all that the context made, and unbinds no thread.
CUresult cuDevicePrimaryCtxRelease(CUdevice d) {
	API(if (is_device(d)) excuse((uintptr_t)&contexts[d]));
	if (!is_device(d)) return CUDA_ERROR_INVALID_DEVICE;
	struct context *c = &contexts[d];
	if (!*own_count(c)) return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "a release without a retain");
	--*own_count(c);
	if (!c->by_plugin) untrack(&c->retained);
	if (is_active(c)) return CUDA_SUCCESS;
	abandon_streams(c);
	end_context(d);
	c->peers = 0;
	c->stack_limit = 0;
	for (int gpu = 0; gpu < gpu_count; gpu++) contexts[gpu].peers &= ~(1u << d);
	for (int gpu = 0; gpu < gpu_count; gpu++) share_memory(&contexts[gpu], d, gpu == d);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice) {
	API();
	return REFUSE(CUDA_ERROR_NOT_SUPPORTED, "the context is shared with other libraries");
}

CUresult cuDevicePrimaryCtxGetState(CUdevice d, unsigned *flags, int *active) {
	API();
	if (!flags || !active) return CUDA_ERROR_INVALID_VALUE;
	if (!is_device(d)) return CUDA_ERROR_INVALID_DEVICE;
	*flags = contexts[d].flags;
	*active = is_active(&contexts[d]);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice d, unsigned flags) {
	API();
	if (flags & ~CU_CTX_FLAGS_MASK) return CUDA_ERROR_INVALID_VALUE;
	if (!is_device(d)) return CUDA_ERROR_INVALID_DEVICE;
	if (contexts[d].by_application && !as_application) violation("it overwrites the application's flags");
	contexts[d].flags = flags;
	return CUDA_SUCCESS;
}

// A caller that cannot make a context current can neither wait for work nor free anything.
static void cannot_bind(void) {
	drain();
	excuse_all(ALL_CONTEXTS);
}

CUresult cuCtxSetCurrent(CUcontext handle) {
	API(cannot_bind());
	struct context *c = any_context(handle);
	if (handle && !c) return CUDA_ERROR_INVALID_CONTEXT;
	if (depth) depth--;
	if (c) stack[depth++] = c;
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext handle) {
	API(cannot_bind());
	struct context *c = find_context(handle);
	if (!c) return CUDA_ERROR_INVALID_CONTEXT;
	if (depth == COUNT(stack)) return REFUSE(CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and not popped");
	stack[depth++] = c;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *out) {
	API();
	if (!depth) return REFUSE(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context to pop");
	depth--;
	if (out) *out = (CUcontext)stack[depth];
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *out) {
	API(cannot_bind());
	if (!out) return CUDA_ERROR_INVALID_VALUE;
	*out = depth ? (CUcontext)stack[depth - 1] : NULL;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *d) {
	IN_CONTEXT();
	if (!d) return CUDA_ERROR_INVALID_VALUE;
	*d = c->gpu;
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
	IN_CONTEXT(drain());
	return wait_for_context(c);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
	IN_CONTEXT();
	if (!value) return CUDA_ERROR_INVALID_VALUE;
	if (limit != CU_LIMIT_STACK_SIZE) return CUDA_ERROR_UNSUPPORTED_LIMIT;
	*value = c->stack_limit ? c->stack_limit : 1024;
	return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
	IN_CONTEXT();
	if (limit != CU_LIMIT_STACK_SIZE) return CUDA_ERROR_UNSUPPORTED_LIMIT;
	c->stack_limit = value;
	return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
	IN_CONTEXT();
	struct context *peer = find_context(handle);
	if (flags) return CUDA_ERROR_INVALID_VALUE;
	if (!peer || peer == c) return CUDA_ERROR_INVALID_CONTEXT;
	if (!config.peers) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
	if (among(c->peers, peer->gpu)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
	c->peers |= 1u << peer->gpu;
	share_memory(peer, c->gpu, true);
	return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
	IN_CONTEXT();
	struct context *peer = find_context(handle);
	if (!peer) return CUDA_ERROR_INVALID_CONTEXT;
	if (!among(c->peers, peer->gpu)) return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
	c->peers &= ~(1u << peer->gpu);
	share_memory(peer, c->gpu, false);
	return CUDA_SUCCESS;
}
