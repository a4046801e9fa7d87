// Forced garbage collections, which expose Go memory that was given to a device and not kept alive.
#include "core.h"

// With GODEBUG=clobberfree=1, Go fills each object that it frees with this word.
#define CLOBBERED 0xdeadbeef

static void (*collect)(void); // runs Go's collector; null unless the test has asked for collections
static bool wanted, collecting;

void standin_on_collect(void (*f)(void)) {
	CONTROL();
	collect = f;
}

bool forces_collections(void) { return collect; }

void want_collection(void) { wanted = collect; }

bool collection_runs(void) { return collecting; }

bool collect_if_wanted(void) {
	if (!wanted) return false;
	wanted = false;
	collecting = true;
	UNLOCKED(collect());
	collecting = false;
	return true;
}

bool check_not_collected(const char *bytes, size_t size) {
	uint32_t words[2] = {CLOBBERED, CLOBBERED};
	size_t skipped = round_up((uintptr_t)bytes, sizeof *words) - (uintptr_t)bytes;
	if (!collect || size < skipped + sizeof *words) return true;
	size_t compared = size - skipped < sizeof words ? sizeof *words : sizeof words;
	if (guarded_copy(words, bytes + skipped, compared).kind) return true; // The copy itself reports a bad address.
	if (words[0] != CLOBBERED || words[1] != CLOBBERED) return true;
	return REFUSE(false, "a copy touches %p, which Go's collector has freed", (const void *)bytes);
}
