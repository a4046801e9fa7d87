// What Linux can tell about the host's pages.
#include <errno.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "core.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static size_t whole_pages(uintptr_t address, size_t size) { return round_up(address % PAGE + size, PAGE); }

// Linux can populate pages on request since 5.14.
static bool can_populate(void) { return madvise(NULL, 0, MADV_POPULATE_WRITE) == 0; }

bool pages_mapped(uintptr_t address, size_t size) {
	return msync((void *)page_of(address), whole_pages(address, size), MS_ASYNC) == 0;
}

bool pin_pages(uintptr_t address, size_t size) {
	if (!can_populate()) return pages_mapped(address, size);
	return madvise((void *)page_of(address), whole_pages(address, size), MADV_POPULATE_WRITE) == 0;
}

// Pinning made every page resident. Without swap, one that is gone was unmapped, or
// given back by Go's scavenger.
void check_still_pinned(uintptr_t address, size_t size) {
	struct sysinfo system;
	if (!can_populate() || sysinfo(&system) || system.totalswap) return;
	size_t pages = whole_pages(address, size) / PAGE;
	unsigned char *resident = zeroed(pages);
	bool all = mincore((void *)page_of(address), pages * PAGE, resident) == 0;
	for (size_t i = 0; all && i < pages; i++) all = resident[i] & 1;
	free(resident);
	if (!all) violation("the memory at %#" PRIxPTR " was freed while it was pinned", address);
}

// mlock serves as a mark that munmap removes, and that a later mapping at the same
// address does not have: msync refuses to invalidate a locked page.
bool mark_mapping(uintptr_t page) { return mlock2((void *)page, PAGE, MLOCK_ONFAULT) == 0; }

bool still_marked(uintptr_t page) { return msync((void *)page, PAGE, MS_ASYNC | MS_INVALIDATE) && errno == EBUSY; }
