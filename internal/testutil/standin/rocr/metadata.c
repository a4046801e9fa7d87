// Reads a kernel's entry in a code object's MessagePack note.
#include "rocr.h"

struct reader {
	const uint8_t *p, *end;
	bool bad;
};

struct item {
	enum { NUMBER, STRING, ARRAY, MAP } type;
	uint64_t n; // the value, or the length
	const char *text;
};

static const uint8_t *take(struct reader *r, uint64_t n) {
	r->bad |= n > (uint64_t)(r->end - r->p);
	return r->bad ? NULL : (r->p += n) - n;
}

static uint64_t big_endian(struct reader *r, int size) {
	uint64_t n = 0;
	const uint8_t *p = take(r, size);
	for (int i = 0; p && i < size; i++) n = n << 8 | p[i];
	return n;
}

static struct item next(struct reader *r) {
	struct item it = {0};
	uint8_t tag = big_endian(r, 1);
	if (tag < 0x80 || tag >= 0xe0) it.n = tag;
	else if (tag < 0x90) it = (struct item){MAP, tag & 15, NULL};
	else if (tag < 0xa0) it = (struct item){ARRAY, tag & 15, NULL};
	else if (tag < 0xc0) it = (struct item){STRING, tag & 31, NULL};
	else if (tag <= 0xc3) it.n = tag == 0xc3;
	else if (tag >= 0xcc && tag <= 0xd3) it.n = big_endian(r, 1 << (tag & 3));
	else if (tag >= 0xd9 && tag <= 0xdb) it = (struct item){STRING, big_endian(r, 1 << (tag - 0xd9)), NULL};
	else if (tag >= 0xdc) it = (struct item){tag < 0xde ? ARRAY : MAP, big_endian(r, 2 << (tag & 1)), NULL};
	else r->bad = true;
	if (it.type == STRING) it.text = (const char *)take(r, it.n);
	return r->bad ? (struct item){0} : it;
}

static void skip(struct reader *r) {
	for (uint64_t left = 1; left && !r->bad; left--) {
		struct item it = next(r);
		left += it.type == MAP ? 2 * it.n : it.type == ARRAY ? it.n : 0;
	}
}

static bool is(struct item it, const char *text) {
	return it.type == STRING && it.n == strlen(text) && !memcmp(it.text, text, it.n);
}

// Returns a reader at the value of a key, in the map that r is at.
static struct reader field(struct reader r, const char *key) {
	for (uint64_t n = next(&r).n; n && !r.bad; n--) {
		if (is(next(&r), key)) return r;
		skip(&r);
	}
	r.bad = true;
	return r;
}

static struct item value(struct reader map, const char *key) {
	struct reader r = field(map, key);
	return next(&r);
}

bool read_metadata(const void *note, size_t size, const char *symbol, struct kernel_metadata *out) {
	struct reader kernel = field((struct reader){note, (const uint8_t *)note + size, false}, "amdhsa.kernels");
	uint64_t n = next(&kernel).n;
	for (; n && !kernel.bad && !is(value(kernel, ".symbol"), symbol); n--) skip(&kernel);
	if (!n || kernel.bad) return false;
	out->max_threads = value(kernel, ".max_flat_workgroup_size").n;
	struct reader arg = field(kernel, ".args");
	for (n = next(&arg).n; n; n--, skip(&arg)) {
		struct item kind = value(arg, ".value_kind");
		struct argument *a = APPEND(out->args, out->arg_count);
		if (kind.type != STRING || kind.n >= sizeof a->kind) return false;
		memcpy(a->kind, kind.text, kind.n);
		a->offset = value(arg, ".offset").n;
		a->size = value(arg, ".size").n;
	}
	return true;
}
