//go:build linux

// Calls of the program's own code, and of the dynamic linker.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

// Every parameter of a kernel is one word, and a function ignores surplus arguments. So three calls
// with fixed numbers of arguments serve all kernels.
#define WORDS4(i) w[i], w[i + 1], w[i + 2], w[i + 3]
#define WORDS16(i) WORDS4(i), WORDS4(i + 4), WORDS4(i + 8), WORDS4(i + 12)
#define WORDS64(i) WORDS16(i), WORDS16(i + 16), WORDS16(i + 32), WORDS16(i + 48)
#define WORDS256(i) WORDS64(i), WORDS64(i + 64), WORDS64(i + 128), WORDS64(i + 192)
#define WORDS1024(i) WORDS256(i), WORDS256(i + 256), WORDS256(i + 512), WORDS256(i + 768)

#define CALLER(name, length, ...)                                                                \
	__attribute__((noinline)) static void name(uintptr_t kernel, const uintptr_t *words, size_t count) { \
		uintptr_t buffer[length];                                                                \
		const volatile uintptr_t *w = memcpy(buffer, words, count * sizeof *words);              \
		((void (*)(uintptr_t, ...))kernel)(__VA_ARGS__);                                         \
	}

CALLER(call_short, 16, WORDS16(0))
CALLER(call_medium, 64, WORDS64(0))
CALLER(call_long, MAX_KERNEL_WORDS, WORDS1024(0))

void call_kernel(uintptr_t kernel, const uintptr_t *words, size_t count) {
	(count <= 16 ? call_short : count <= 64 ? call_medium : call_long)(kernel, words, count);
}

void call_mapper(uintptr_t mapper, component_list *list, component a) {
	typedef void function(component_list *, uintptr_t, uintptr_t, int64_t, int64_t, uintptr_t);
	((function *)mapper)(list, a.base, a.begin, a.size, a.type, a.name);
}

uint16_t host_machine(void) {
	extern const ElfW(Ehdr) __ehdr_start; // The linker's name for this library's own header.
	return __ehdr_start.e_machine;
}

// Each device has its own copy of an image, so RTLD_LOCAL keeps their symbols apart.
opened_image open_image(const char *path) {
	void *image = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
	struct link_map *map;
	if (!image || dlinfo(image, RTLD_DI_LINKMAP, &map) != 0)
		return (opened_image){.failure = dlerror()};
	return (opened_image){image, .base = map->l_addr};
}

bool is_open(const char *path) {
	void *image = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	if (image)
		dlclose(image);
	return image;
}

// find_symbol looks only in the image itself. dlsym alone would also search the libraries that the
// image needs.
void *find_symbol(void *image, const char *name, size_t *size) {
	void *address = dlsym(image, name), *own, *holder;
	ElfW(Sym) *symbol;
	Dl_info about;
	if (!address || dlinfo(image, RTLD_DI_LINKMAP, &own) != 0 || !dladdr1(address, &about, &holder, RTLD_DL_LINKMAP) ||
	    holder != own || !dladdr1(address, &about, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
		return NULL;
	*size = symbol->st_size;
	return address;
}

typedef struct {
	uintptr_t address, base;
	char *name;
} search;

static int visit_object(struct dl_phdr_info *object, size_t size, void *data) {
	search *s = data;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD && s->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			s->base = object->dlpi_addr;
			s->name = strdup(object->dlpi_name);
			return 1;
		}
	}
	return 0;
}

// object_at returns the name of the loaded object that holds an address, for the caller to
// free, or null. Unlike dladdr it does not wait for another thread's constructors.
char *object_at(uintptr_t address, uintptr_t *base) {
	search s = {address};
	dl_iterate_phdr(visit_object, &s);
	*base = s.base;
	return s.name;
}
