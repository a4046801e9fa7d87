// The structures that clang 22 hands to the library, and the functions that the C files
// and the Go files share.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The source position of a construct: LLVM's ident_t.
typedef struct {
	int32_t reserved[4];
	const char *position; // ";file;function;line;column;;"
} location;

// A kernel, a variable, or the clauses of a requires directive.
typedef struct {
	uint64_t reserved;
	uint16_t version, language;
	uint32_t flags;
	void *address;
	const char *name;
	uint64_t size, data;
	void *auxiliary;
} offload_entry;

typedef struct {
	void *begin, *end;
	offload_entry *entries, *entries_end;
} device_image;

// Everything that one executable or shared library offloads.
typedef struct {
	int32_t image_count;
	device_image *images;
	offload_entry *entries, *entries_end;
} descriptor;

// The map arguments of a construct, as parallel arrays. Addresses are integers here, because a
// literal value may stand in the place of one. names and mappers may be null.
typedef struct {
	uintptr_t *bases, *begins;
	int64_t *sizes, *types;
	uintptr_t *names, *mappers;
} map_arrays;

// The start of LLVM's KernelArgsTy. The launch sizes that follow are left out, because a kernel for
// the host has them compiled in.
typedef struct {
	uint32_t version, count;
	map_arrays arrays;
} kernel_arguments;

// One axis of a strided update.
typedef struct {
	uint64_t offset, count, stride;
} dimension;

// One map argument that a user's mapper has pushed.
typedef struct {
	uintptr_t base, begin;
	int64_t size, type;
	uintptr_t name;
} component;

// The handle that a mapper is given. All zeros is an empty list.
typedef struct {
	component *begin, *end, *limit;
} component_list;

// A block in a row-major array, for omp_target_memcpy_rect.
typedef struct {
	void *data;
	const size_t *offsets, *shape;
	int device;
} array_place;

typedef enum { DATA_BEGIN, DATA_END, DATA_UPDATE } data_operation;
typedef enum { DEVICE_MEMORY, HOST_MEMORY, SHARED_MEMORY } memory_kind;

// process.c

extern _Thread_local bool admitted __attribute__((tls_model("initial-exec")));
extern bool forked;
void admit_thread(const char *routine);
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print(const char *text);

// admit must be called before every call into Go. On a thread's first call it prepares the thread,
// and in a child of fork it aborts.
static inline void admit(const char *routine) {
	if (!admitted)
		admit_thread(routine);
}

// libomp.c

int default_device(void);
void preset_default_device(int device);

// routines.c

void set_device_count(int count);

// native.c

enum { MAX_KERNEL_WORDS = 1024 };
void call_kernel(uintptr_t kernel, const uintptr_t *words, size_t count);
void call_mapper(uintptr_t mapper, component_list *list, component argument);
uint16_t host_machine(void);
typedef struct {
	void *handle; // null if the image could not be opened
	const char *failure; // why handle is null
	uintptr_t base;
} opened_image;
opened_image open_image(const char *path);
bool is_open(const char *path);
void *find_symbol(void *image, const char *name, size_t *size);
char *object_at(uintptr_t address, uintptr_t *base);
