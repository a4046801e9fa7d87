#include "core.h"

void *zeroed(size_t size) {
	void *p = calloc(1, size ? size : 1);
	if (!p) die("calloc");
	return p;
}

void *duplicate(const void *bytes, size_t size) { return size ? memcpy(zeroed(size), bytes, size) : zeroed(0); }

void *grow(void *array, size_t n, size_t size) {
	bool full = (n & (n - 1)) == 0; // The capacity is a power of two.
	if (full && !(array = realloc(array, (n ? 2 * n : 1) * size))) die("realloc");
	memset((char *)array + n * size, 0, size);
	return array;
}
