// The memory that a stand-in hands out. All of it is one file, mapped twice: callers
// get addresses in the front view, which faults unless they may touch it, and the
// stand-in works through the back view.
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

enum {
	GARBAGE_LIMIT = 1 << 20, // A larger allocation has garbage only at its two ends.
	KEEP_LIMIT = 4 << 20,    // and gives its pages back when it is freed
};

static char *front, *back;
static size_t used;
static void *tree;

// Blocks are powers of two, and the last one freed is the next one used.
static struct {
	size_t *offsets, count;
} free_blocks[40];

static struct area **opened;
static size_t opened_count;

static void map_arena(void) {
	int fd = memfd_create("stand-in", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, ARENA)) die("memfd_create");
	front = mmap(NULL, ARENA, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	back = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	if (front == MAP_FAILED || back == MAP_FAILED) die("mmap");
	madvise(front, ARENA, MADV_DONTDUMP);
	madvise(back, ARENA, MADV_DONTDUMP);
	close(fd);
}

static size_t span(const struct area *r) { return round_up(r->base % PAGE + r->size, PAGE); }
static char *behind(uintptr_t address) { return back + (address - (uintptr_t)front); }

// A block has room for a page that always faults.
static int block_order(const struct area *r) { return 64 - __builtin_clzl(span(r) + PAGE - 1); }

static int compare(const void *x, const void *y) {
	const struct area *a = x, *b = y;
	if (overlaps(page_of(a->base), span(a), page_of(b->base), span(b))) return 0;
	return a->base < b->base ? -1 : 1;
}

static void protect(const struct area *r, int access) {
	if (mprotect((void *)page_of(r->base), span(r), access)) die("mprotect");
}

void fill_garbage(void *bytes, size_t size) {
	size_t head = size < GARBAGE_LIMIT ? size : GARBAGE_LIMIT, tail = size - head < PAGE ? size - head : PAGE;
	memset(bytes, 0xcb, head);
	memset((char *)bytes + size - tail, 0xcb, tail);
}

struct area *new_area(enum area_kind kind, size_t size, size_t page_offset) {
	if (!front) map_arena();
	if (size > ARENA / 4) return NULL;
	struct area r = {.resource.size = size, .kind = kind, .base = page_offset, .size = size};
	int order = block_order(&r);
	size_t offset = used;
	if (free_blocks[order].count) offset = free_blocks[order].offsets[--free_blocks[order].count];
	else if (((size_t)1 << order) <= ARENA - used) used += (size_t)1 << order;
	else return NULL;
	r.base += (uintptr_t)front + offset;
	r.bytes = behind(r.base);
	if (kind != WINDOW_AREA) fill_garbage(r.bytes, size);
	if (kind == HOST_AREA) protect(&r, PROT_READ | PROT_WRITE);
	struct area *kept = duplicate(&r, sizeof r);
	if (!tsearch(kept, &tree, compare)) die("tsearch");
	return kept;
}

struct area *new_window(uintptr_t host, size_t size) {
	struct area *r = new_area(WINDOW_AREA, size, host % PAGE);
	if (!r) die("no room for a window");
	r->bytes = (char *)host;
	return r;
}

void free_area(struct area *r) {
	untrack(&r->resource);
	tdelete(r, &tree, compare);
	for (size_t i = 0; i < opened_count; i++)
		if (opened[i] == r) opened[i] = opened[--opened_count];
	if (r->kind == HOST_AREA || r->open) protect(r, PROT_NONE);
	if (r->size > KEEP_LIMIT) madvise(behind(page_of(r->base)), span(r), MADV_REMOVE);
	int order = block_order(r);
	*APPEND(free_blocks[order].offsets, free_blocks[order].count) = page_of(r->base) - (uintptr_t)front;
	free(r->snapshot);
	free(r);
}

uintptr_t arena_base(void) { return (uintptr_t)front; }

bool in_arena(uintptr_t address) { return front && address - (uintptr_t)front < ARENA; }

struct area *area_at(uintptr_t address) {
	if (!in_arena(address)) return NULL;
	struct area **found = tfind(&(struct area){.base = address, .size = 1}, &tree, compare);
	return found ? *found : NULL;
}

char *area_bytes(const struct area *r, int gpu, uintptr_t address, size_t size) {
	return r && among(r->gpus, gpu) && contains(r->base, r->size, address, size) ? r->bytes + (address - r->base) : NULL;
}

bool check_idle(const struct area *r) {
	if (r->open) return REFUSE(false, "a running kernel uses %#" PRIxPTR, r->base);
	return check_unused(r->base, r->size);
}

// A kernel's first touch of an area faults, and opens it until the kernel ends. The
// host's memory cannot be mapped at a second address, so a window gets a copy, and
// the kernel's changes go back at its end: coarse-grained memory promises no more.
bool open_area(int gpu, uintptr_t address) {
	struct area *r = area_at(address);
	if (!r || r->open || r->kind == HOST_AREA || !among(r->gpus, gpu)) return false;
	if (r->kind == WINDOW_AREA) {
		r->snapshot = duplicate(r->bytes, r->size);
		memcpy(behind(r->base), r->snapshot, r->size);
	}
	protect(r, PROT_READ | PROT_WRITE);
	r->open = true;
	*APPEND(opened, opened_count) = r;
	return true;
}

static void write_back(struct area *r) {
	const char *written = behind(r->base);
	if (memcmp(written, r->snapshot, r->size))
		for (size_t i = 0; i < r->size; i++)
			if (written[i] != r->snapshot[i]) r->bytes[i] = written[i];
	free(r->snapshot);
	r->snapshot = NULL;
}

void close_areas(void) {
	while (opened_count) {
		struct area *r = opened[--opened_count];
		if (r->snapshot) write_back(r);
		protect(r, PROT_NONE);
		r->open = false;
	}
}

// Copies to or from any memory that some GPU reaches.
bool standin_access(uintptr_t address, void *buffer, size_t size, bool write) {
	CONTROL();
	char *bytes = reach(ANY_GPU, address, size);
	return bytes && !(write ? guarded_copy(bytes, buffer, size) : guarded_copy(buffer, bytes, size)).kind;
}
