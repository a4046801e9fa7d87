// Streams and events. A stream is never freed, as events and its own work outlive its handle.
#include "driver.h"

struct stream {
	struct resource resource;
	struct link of_process;
	struct channel channel;
	struct context *context;
	bool blocking; // It takes turns with the null stream.
	struct link operations;
	struct operation *running;
	uint64_t submitted, ended;
};

struct event {
	struct resource resource;
	struct point point;
};

static struct link streams; // that have a handle or work
static CUresult error_next;

static struct stream *stream_of(struct link *l) { return CONTAINER(l, struct stream, of_process); }
static struct point end_of(struct stream *s) { return (struct point){s, s->submitted}; }

static bool reached(void *point) {
	const struct point *p = point;
	return !p->stream || p->stream->ended >= p->count;
}

static void finish(struct stream *s, struct operation *op) {
	if (op->release) op->release(op);
	list_remove(op);
	free(op);
	s->ended++;
	ended();
}

static void forget_if_over(struct stream *s) {
	bool destroyed = !s->resource.link.next && s != s->context->null_stream;
	if (destroyed && s->ended == s->submitted) list_remove(&s->of_process);
}

static void drop_work(struct context *c) {
	EACH(struct link, link, &streams) {
		struct stream *s = stream_of(link);
		if (s->context == c)
			EACH(struct operation, op, &s->operations) finish(s, op);
	}
}

static bool no_kernel_runs(void *) { return !kernel_running; }

void abandon_streams(struct context *c) {
	EACH(struct link, link, &streams) {
		struct stream *s = stream_of(link);
		if (s->context == c && s->ended < s->submitted && !c->sticky) violation("the context has work that has not ended");
	}
	drop_work(c);
	idle_until(no_kernel_runs, NULL, FOREVER);
	changed();
}

// After that, nothing in the context can be freed.
static void poison(struct context *c, CUresult error) {
	if (!c->sticky) c->sticky = error;
	excuse_all(c->gpu);
	drop_work(c);
}

static bool step(struct channel *channel) {
	struct stream *s = CONTAINER(channel, struct stream, channel);
	struct operation *op = list_first(&s->operations);
	if (!op) list_remove(channel);
	if (!op || s->running || !reached(&op->after) || (op->is_kernel && kernel_running)) return false;
	list_remove(s->running = op);
	CUresult error = CUDA_SUCCESS;
	if (op->run && error_next) {
		error = error_next;
		error_next = CUDA_SUCCESS;
	} else if (op->run) {
		struct fault fault = op->run(op);
		if (fault.kind) error = fault.kind == TRAPPED ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ILLEGAL_ADDRESS;
	}
	s->running = NULL;
	finish(s, op);
	if (error) poison(s->context, error);
	forget_if_over(s);
	return true;
}

static struct stream *new_stream(struct context *c, bool blocking) {
	struct stream *s = NEW(struct stream);
	*s = (struct stream){.channel.step = step, .context = c, .blocking = blocking};
	list_add(&streams, &s->of_process);
	return s;
}

CUresult find_stream(struct context *c, CUstream handle, struct stream **out) {
	if (handle && handle != CU_STREAM_LEGACY) return find_own(c, "stream", handle, out);
	if (!c->null_stream) c->null_stream = new_stream(c, false);
	*out = c->null_stream;
	return CUDA_SUCCESS;
}

static void append(struct stream *s, struct operation *op) {
	list_add(&s->operations, op);
	s->submitted++;
	submitted(&s->channel);
}

static void hold_until(struct stream *s, struct point p) {
	if (!reached(&p)) append(s, duplicate(&(struct operation){.after = p}, sizeof(struct operation)));
}

struct point enqueue(struct stream *s, struct operation *op) {
	struct stream *null_stream = s->context->null_stream;
	if (s->blocking && null_stream) hold_until(s, end_of(null_stream));
	if (s == null_stream)
		EACH(struct link, link, &streams) {
			struct stream *other = stream_of(link);
			if (other->context == s->context && other->blocking) hold_until(s, end_of(other));
		}
	append(s, op);
	return end_of(s);
}

static CUresult status_of(struct point p) {
	if (p.stream && p.stream->context->sticky) return p.stream->context->sticky;
	return reached(&p) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult wait_for(struct point p) {
	await(reached, &p, FOREVER);
	return status_of(p);
}

static CUresult query(struct point p) {
	if (!reached(&p)) hurry();
	return status_of(p);
}

CUresult wait_for_context(struct context *c) {
	struct point *points = NULL;
	size_t n = 0;
	EACH(struct link, link, &streams) {
		if (stream_of(link)->context == c) *APPEND(points, n) = end_of(stream_of(link));
	}
	for (size_t i = 0; i < n; i++) wait_for(points[i]);
	free(points);
	return c->sticky;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags) {
	IN_CONTEXT();
	if (!out || flags & ~CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
	struct stream *s = new_stream(c, !flags);
	track(&s->resource, "stream", (uintptr_t)s, c->gpu);
	*out = (CUstream)s;
	return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
	IN_CONTEXT(excuse((uintptr_t)handle));
	struct stream *s;
	TRY(find_own(c, "stream", handle, &s));
	untrack(&s->resource);
	forget_if_over(s);
	return CUDA_SUCCESS;
}

// A real wait or query fails only when the work is over, so an injected failure lets it end first.

CUresult cuStreamQuery(CUstream handle) {
	IN_CONTEXT(if (injected_ != CUDA_ERROR_NOT_READY) drain());
	struct stream *s;
	TRY(find_stream(c, handle, &s));
	return query(end_of(s));
}

CUresult cuStreamSynchronize(CUstream handle) {
	IN_CONTEXT(drain());
	struct stream *s;
	TRY(find_stream(c, handle, &s));
	return wait_for(end_of(s));
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
	IN_CONTEXT();
	struct stream *s;
	TRY(find_stream(c, handle, &s));
	struct event *e = lookup("event", (uintptr_t)event); // of any context
	if (!e) return REFUSE(CUDA_ERROR_INVALID_HANDLE, "%p is not a live event", (void *)event);
	if (flags) return CUDA_ERROR_INVALID_VALUE;
	hold_until(s, e->point);
	return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *out, unsigned flags) {
	IN_CONTEXT();
	if (!out || flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) return CUDA_ERROR_INVALID_VALUE;
	struct event *e = NEW(struct event);
	track(&e->resource, "event", (uintptr_t)e, c->gpu);
	*out = (CUevent)e;
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent handle) {
	IN_CONTEXT(excuse((uintptr_t)handle));
	struct event *e;
	TRY(find_own(c, "event", handle, &e));
	untrack(&e->resource);
	retire(e);
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
	IN_CONTEXT();
	struct event *e;
	struct stream *s;
	TRY(find_own(c, "event", handle, &e));
	TRY(find_stream(c, stream, &s));
	e->point = enqueue(s, NEW(struct operation));
	return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
	IN_CONTEXT(if (injected_ != CUDA_ERROR_NOT_READY) drain());
	struct event *e;
	TRY(find_own(c, "event", handle, &e));
	return query(e->point);
}

CUresult cuEventSynchronize(CUevent handle) {
	IN_CONTEXT(drain());
	struct event *e;
	TRY(find_own(c, "event", handle, &e));
	return wait_for(e->point);
}

void standin_sticky_error(CUresult error) {
	CONTROL();
	error_next = error;
}
