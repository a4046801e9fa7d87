// Copies and fills. Each is rows of bytes, and most have one row.
#include "driver.h"

struct side {
	uintptr_t address;
	size_t pitch;
	int gpu; // that must reach it, or HOST
};

enum { HOST = -2 };

struct shape {
	size_t width, rows;
};

struct copy {
	struct operation operation;
	struct side dst, src;
	struct shape shape;
	struct use uses[2];
	char *staged; // the source, if it was read during the call
};

// A synchronous function waits only where the host's memory would be in danger.
enum mode { ASYNCHRONOUS, SYNCHRONOUS };

static size_t extent(struct side s, struct shape shape) { return (shape.rows - 1) * s.pitch + shape.width; }

static char *bytes_of(struct side s, struct shape shape) {
	return s.gpu == HOST ? (char *)s.address : reach(s.gpu, s.address, extent(s, shape));
}

static struct fault run_copy(struct operation *op) {
	struct copy *c = (struct copy *)op;
	char *dst = bytes_of(c->dst, c->shape), *src = c->staged ? c->staged : bytes_of(c->src, c->shape);
	struct fault fault = {dst && src ? NO_FAULT : BAD_ADDRESS, dst ? c->src.address : c->dst.address};
	bool freed = !fault.kind && !(check_not_collected(dst, c->shape.width) && check_not_collected(src, c->shape.width));
	for (size_t row = 0; row < c->shape.rows && !fault.kind && !freed; row++)
		fault = guarded_copy(dst + row * c->dst.pitch, src + row * c->src.pitch, c->shape.width);
	if (fault.kind) violation("a copy cannot touch %#" PRIxPTR, fault.address);
	return fault;
}

static void release_copy(struct operation *op) {
	struct copy *c = (struct copy *)op;
	list_remove(&c->uses[0]);
	list_remove(&c->uses[1]);
	free(c->staged);
}

static CUresult check_side(const struct context *c, struct side s, struct shape shape, bool written, bool *pinned) {
	*pinned = true;
	if (!s.address) return CUDA_ERROR_INVALID_VALUE;
	if (s.gpu == HOST) return classify_host(c->gpu, s.address, extent(s, shape), written, pinned);
	return bytes_of(s, shape) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult copy(struct context *c, CUstream stream, struct side dst, struct side src, struct shape shape, enum mode mode) {
	struct stream *s;
	TRY(find_stream(c, stream, &s));
	if (!shape.width || !shape.rows) return CUDA_SUCCESS;
	bool dst_pinned, src_pinned;
	TRY(check_side(c, dst, shape, true, &dst_pinned));
	TRY(check_side(c, src, shape, false, &src_pinned));
	if (shape.rows == 1 && overlaps(dst.address, shape.width, src.address, shape.width))
		violation("the source and the destination overlap");

	struct copy *op = NEW(struct copy);
	*op = (struct copy){.operation = {.run = run_copy, .release = release_copy}, .dst = dst, .src = src, .shape = shape};
	if (dst_pinned) add_use(&op->uses[0], dst.address, extent(dst, shape), "a copy");
	if (src_pinned) add_use(&op->uses[1], src.address, extent(src, shape), "a copy");
	bool waits =
		mode == SYNCHRONOUS ? dst.gpu == HOST || (src.gpu == HOST && src_pinned) : config.blocking && !(dst_pinned && src_pinned);
	if (mode == SYNCHRONOUS && !src_pinned) op->staged = duplicate((void *)src.address, extent(src, shape));
	struct point end = enqueue(s, &op->operation);
	return waits ? wait_for(end) : CUDA_SUCCESS;
}

static struct side host(const void *p) { return (struct side){(uintptr_t)p, 0, HOST}; }
static struct side device(const struct context *c, CUdeviceptr p) { return (struct side){p, 0, c->gpu}; }
static struct shape row(size_t size) { return (struct shape){size, 1}; }

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
	IN_CONTEXT();
	return copy(c, stream, device(c, dst), host(src), row(size), ASYNCHRONOUS);
}

CUresult cuMemcpyDtoHAsync(void *dst, CUdeviceptr src, size_t size, CUstream stream) {
	IN_CONTEXT();
	return copy(c, stream, host(dst), device(c, src), row(size), ASYNCHRONOUS);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
	IN_CONTEXT();
	return copy(c, stream, device(c, dst), device(c, src), row(size), ASYNCHRONOUS);
}

CUresult cuMemcpyHtoD(CUdeviceptr dst, const void *src, size_t size) {
	IN_CONTEXT();
	return copy(c, NULL, device(c, dst), host(src), row(size), SYNCHRONOUS);
}

CUresult cuMemcpyDtoH(void *dst, CUdeviceptr src, size_t size) {
	IN_CONTEXT();
	return copy(c, NULL, host(dst), device(c, src), row(size), SYNCHRONOUS);
}

CUresult cuMemcpyDtoD(CUdeviceptr dst, CUdeviceptr src, size_t size) {
	IN_CONTEXT();
	return copy(c, NULL, device(c, dst), device(c, src), row(size), SYNCHRONOUS);
}

// It needs no peer access: without that, the driver goes through the host.
CUresult cuMemcpyPeerAsync(
	CUdeviceptr dst, CUcontext dst_handle, CUdeviceptr src, CUcontext src_handle, size_t size, CUstream stream) {
	IN_CONTEXT();
	struct context *to = find_context(dst_handle), *from = find_context(src_handle);
	if (!to || !from) return CUDA_ERROR_INVALID_CONTEXT;
	TRY(to->sticky);
	TRY(from->sticky);
	return copy(c, stream, device(to, dst), device(from, src), row(size), ASYNCHRONOUS);
}

static CUresult side_2d(
	const struct context *c, CUmemorytype type, const void *on_host, CUdeviceptr on_device, size_t pitch, struct side *out) {
	if (type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_DEVICE) return CUDA_ERROR_INVALID_VALUE;
	*out = type == CU_MEMORYTYPE_HOST ? host(on_host) : device(c, on_device);
	out->pitch = pitch;
	return pitch > MAX_PITCH ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *m, CUstream stream) {
	IN_CONTEXT();
	struct side dst, src;
	if (!m || m->dstPitch < m->dstXInBytes + m->WidthInBytes || m->srcPitch < m->srcXInBytes + m->WidthInBytes)
		return CUDA_ERROR_INVALID_VALUE;
	TRY(side_2d(c, m->dstMemoryType, m->dstHost, m->dstDevice, m->dstPitch, &dst));
	TRY(side_2d(c, m->srcMemoryType, m->srcHost, m->srcDevice, m->srcPitch, &src));
	dst.address += m->dstY * dst.pitch + m->dstXInBytes;
	src.address += m->srcY * src.pitch + m->srcXInBytes;
	return copy(c, stream, dst, src, (struct shape){m->WidthInBytes, m->Height}, ASYNCHRONOUS);
}

struct fill {
	struct operation operation;
	struct use use;
	int gpu;
	unsigned char value;
};

static struct fault run_fill(struct operation *op) {
	struct fill *f = (struct fill *)op;
	char *bytes = reach(f->gpu, f->use.address, f->use.size);
	if (bytes) memset(bytes, f->value, f->use.size);
	return (struct fault){bytes ? NO_FAULT : BAD_ADDRESS, f->use.address};
}

static void release_fill(struct operation *op) { list_remove(&((struct fill *)op)->use); }

static CUresult fill(struct context *c, CUstream stream, CUdeviceptr dst, unsigned char value, size_t size) {
	struct stream *s;
	TRY(find_stream(c, stream, &s));
	if (!size) return CUDA_SUCCESS;
	if (!dst || !reach(c->gpu, dst, size)) return CUDA_ERROR_INVALID_VALUE;
	struct fill *f = NEW(struct fill);
	*f = (struct fill){.operation = {.run = run_fill, .release = release_fill}, .gpu = c->gpu, .value = value};
	add_use(&f->use, dst, size, "a fill");
	enqueue(s, &f->operation);
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t size, CUstream stream) {
	IN_CONTEXT();
	return fill(c, stream, dst, value, size);
}

CUresult cuMemsetD8(CUdeviceptr dst, unsigned char value, size_t size) {
	IN_CONTEXT();
	return fill(c, NULL, dst, value, size);
}
