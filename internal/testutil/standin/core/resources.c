// The table of live handles, and the report of leaks.
#include "core.h"

struct link live_resources;
static struct resource *buckets[1 << 14];

static struct resource **bucket(uintptr_t handle) { return &buckets[handle * 0x9e3779b97f4a7c15u >> 50]; }

void track(struct resource *r, const char *kind, uintptr_t handle, int context) {
	r->kind = kind;
	r->handle = handle;
	r->context = context;
	r->of_application = as_application;
	r->chain = *bucket(handle);
	*bucket(handle) = r;
	list_add(&live_resources, r);
}

void untrack(struct resource *r) {
	if (!r->link.next) return;
	struct resource **p = bucket(r->handle);
	while (*p != r) p = &(*p)->chain;
	*p = r->chain;
	list_remove(r);
}

void *lookup(const char *kind, uintptr_t handle) {
	struct resource *r = *bucket(handle);
	while (r && (r->handle != handle || strcmp(r->kind, kind))) r = r->chain;
	return r;
}

void excuse(uintptr_t handle) {
	for (struct resource *r = *bucket(handle); r; r = r->chain) r->excused |= r->handle == handle;
}

static bool in_context(const struct resource *r, int context) { return context == ALL_CONTEXTS || r->context == context; }

void excuse_all(int context) {
	EACH(struct resource, r, &live_resources) r->excused |= in_context(r, context);
}

static char *describe_leaks(int context, char separator) {
	sweep();
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	EACH(struct resource, r, &live_resources) {
		if (r->of_application || r->excused || !in_context(r, context)) continue;
		fprintf(out, "%s %#" PRIxPTR, r->kind, r->handle);
		if (r->size) fprintf(out, " of %zu bytes", r->size);
		fputc(separator, out);
	}
	fclose(out);
	return text;
}

void end_context(int context) {
	char *leaks = describe_leaks(context, ';');
	if (*leaks) violation("leaked: %s", leaks);
	free(leaks);
	EACH(struct resource, r, &live_resources) {
		if (!in_context(r, context)) continue;
		untrack(r);
		if (r->drop) r->drop(r);
	}
}

void retire(void *object) {
	static void *retired[4096];
	static size_t next;
	free(retired[next]);
	retired[next] = object;
	next = (next + 1) % COUNT(retired);
}

// Returns a line for each resource that would be a leak now. The caller frees it.
char *standin_live(void) {
	CONTROL();
	return describe_leaks(ALL_CONTEXTS, '\n');
}
