// The stand-in for libcuda.so.1.
#pragma once

#include <cuda.h>

#include "core.h"

// API starts a function that needs cuInit.
#define API(...)                                                                                                                 \
	FALLIBLE(__VA_ARGS__);                                                                                                       \
	TRY(init_status())
// IN_CONTEXT starts a function that needs a current context without a sticky error, and names that context c.
#define IN_CONTEXT(...)                                                                                                          \
	API(__VA_ARGS__);                                                                                                            \
	struct context *c;                                                                                                           \
	TRY(current_context(&c))

// devices.c

extern struct config {
	int arch, version;
	CUresult init_error;
	bool blocking, refuse_shared_pages, alias_registered, round_ranges, pageable_access, managed, peers;
	uint64_t memory;
} config;

enum { MAX_THREADS = 1024, MAX_ARGS = 4096, DEFAULT_SHARED = 48 << 10, MAX_SHARED = 99 << 10, MAX_PITCH = INT32_MAX };

CUresult init_status(void);
static inline bool is_device(CUdevice d) { return d >= 0 && d < gpu_count; }

// contexts.c

// There are primary contexts only.
struct context {
	struct resource retained; // while the plugin has it
	int gpu;
	uint32_t by_plugin, by_application;
	unsigned flags;
	uint32_t peers; // whose memory it reaches
	CUresult sticky;
	uint64_t allocated;
	size_t stack_limit; // or 0 for the default
	struct stream *null_stream;
};

extern struct context contexts[MAX_GPUS];

CUresult current_context(struct context **c);
struct context *find_context(CUcontext handle); // an active one
// Finds a resource that must belong to the current context.
CUresult find_own(const struct context *c, const char *kind, const void *handle, void *out);

// allocations.c

enum allocation_tag { DEVICE_MEMORY, HOST_MEMORY, MANAGED_MEMORY, MODULE_MEMORY };

struct area *new_device_memory(struct context *c, enum allocation_tag tag, size_t size);
void free_device_memory(struct area *r);
void share_memory(const struct context *owner, int gpu, bool shared);

// registrations.c

struct registration {
	struct resource resource;
	struct link link;
	uintptr_t host, device;
	size_t size;
	uint32_t gpus;
	bool read_only;
	struct area *window;
};

const struct registration *registration_at(uintptr_t address); // a host's or a device's
// Tells whether the host's side of a copy is pinned, or why it is refused.
CUresult classify_host(int gpu, uintptr_t address, size_t size, bool written, bool *pinned);

// streams.c

// A point is reached when its stream has ended that many operations.
struct point {
	struct stream *stream;
	uint64_t count;
};

struct operation {
	struct link link;
	struct point after;
	struct fault (*run)(struct operation *); // or null, to wait only
	void (*release)(struct operation *);
	bool is_kernel;
};

CUresult find_stream(struct context *c, CUstream handle, struct stream **out);
struct point enqueue(struct stream *s, struct operation *op); // which it will free
CUresult wait_for(struct point p);
CUresult wait_for_context(struct context *c);
void abandon_streams(struct context *c);

// modules.c

struct parameter {
	uint32_t offset, size;
};

struct kernel {
	char *name;
	struct parameter *parameters;
	size_t parameter_count;
	uint32_t args_size, static_shared, dynamic_limit, max_threads;
	struct module *module;
};

struct module {
	struct resource resource;
	struct link link;
	struct context *context;
	struct kernel *kernels;
	size_t kernel_count;
	struct variable *variables;
	size_t variable_count;
	uint32_t launches; // that have not ended
	char log[256];     // why it did not load
};

// Returns the bytes of a new variable, which are zero, or null for lack of memory.
char *add_variable(struct module *m, const char *name, size_t length, size_t size);
const struct variable *find_variable(const struct module *m, const char *name, size_t length);
struct kernel *add_kernel(struct module *m, const char *name, size_t length);
CUresult find_function(const struct context *c, CUfunction handle, struct kernel **out);

// ptx.c and cubin.c

CUresult load_ptx(struct module *m, const char *text);
CUresult load_cubin(struct module *m, const void *image);
