// What gpu.h declares. A kernel may reach its own stack, its team's memory, its constants and
// what the stand-in lets the GPU reach. Like a GPU it must align each access.
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "standin_kernel.h"

#pragma GCC visibility push(hidden)

// Both stand-ins may be running a kernel of this library, each on a thread of its own.
static __thread __attribute__((tls_model("initial-exec"))) const struct standin_thread *running;

extern const char __ehdr_start[], _end[];

const struct standin_thread *gpu_thread(void) { return running; }

void gpu_run(void (*thread)(char *), const void *args, unsigned long size, const struct standin_thread *t) {
	uint64_t own[size / 8];
	memcpy(own, args, size);
	running = t;
	thread((char *)own);
}

void gpu_barrier(void) {
	const struct standin_thread *t = running;
	t->barrier();
	running = t;
}

unsigned long gpu_microseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ul + now.tv_nsec / 1000;
}

static inline bool within(struct standin_range r, uintptr_t p, uintptr_t size) {
	return p - r.base <= r.size && size <= r.size - (p - r.base);
}

static inline void touch(const volatile void *address, uintptr_t size, uintptr_t alignment) {
	uintptr_t p = (uintptr_t)address;
	struct standin_range library = {(uintptr_t)__ehdr_start, _end - __ehdr_start};
	if (p % alignment || !(within(running->stack, p, size) || within(running->guarded, p, size) || within(library, p, size)))
		running->touch(p, size, alignment);
}

void *gpu_access(const volatile void *p, unsigned long size) { return touch(p, size, size), (void *)p; }

void gpu_move(void *to, const void *from, unsigned long size) {
	if (size) touch(from, size, 1), touch(to, size, 1), memmove(to, from, size);
}

void gpu_fill(void *to, int byte, unsigned long size) {
	if (size) touch(to, size, 1), memset(to, byte, size);
}

// Clang calls these under -fsanitize-coverage=trace-loads,trace-stores.
#define TRACE(size)                                                                                                              \
	void __sanitizer_cov_load##size(const void *p) { touch(p, size, size); }                                                     \
	void __sanitizer_cov_store##size(const void *p) { touch(p, size, size); }
TRACE(1)
TRACE(2)
TRACE(4)
TRACE(8)
