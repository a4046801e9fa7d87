// The way into every function: the mutex, the call counts and injected failures.
#include "core.h"

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
PER_THREAD bool as_application;
PER_THREAD const char *current_call;

static struct link called;

static struct {
	char function[128]; // or empty for any
	uint64_t countdown;
	int status;
	const char *fired;
} failure;

const char *enter(struct function *f) {
	pthread_mutex_lock(&mutex);
	const char *outer = current_call;
	current_call = f ? f->name : NULL;
	if (f && !as_application && f->calls++ == 0) list_add(&called, f);
	return outer;
}

void leave(const char **outer) {
	current_call = *outer;
	pthread_mutex_unlock(&mutex);
}

int injected_failure(void) {
	if (!failure.countdown || as_application) return 0;
	if (*failure.function && strcmp(failure.function, current_call)) return 0;
	if (--failure.countdown) return 0;
	failure.fired = current_call;
	return failure.status;
}

void plan_failure(const char *name, uint64_t nth, int status) {
	snprintf(failure.function, sizeof failure.function, "%s", name);
	failure.countdown = nth;
	failure.status = status;
	failure.fired = NULL;
}

void standin_fail(const char *name, uint64_t nth, int status) {
	CONTROL();
	plan_failure(name, nth, status);
}

const char *standin_failed(void) {
	CONTROL();
	return failure.fired ? failure.fired : "";
}

// Returns a line for each function that has been called. The caller frees it.
char *standin_calls(void) {
	CONTROL();
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	EACH(struct function, f, &called) fprintf(out, "%s %" PRIu64 "\n", f->name, f->calls);
	fclose(out);
	return text;
}

void standin_free(void *text) { free(text); }
