// Constructs and routines whose arguments the library must decode.
#include <limits.h>
#include <stdint.h>

#include "cases.h"

int counter = 5, linked[4] = {1, 2, 3, 4};
#pragma omp declare target enter(counter) link(linked)

CASE(variables_of_each_device) {
	counter = 0;
	for (int device = 0; device < 2; device++) {
#pragma omp target device(device)
		counter += device + 1;
	}
#pragma omp target exit data map(delete : counter)
	CHECK(omp_target_disassociate_ptr(&counter, 0) == -1);
	for (int device = 0; device < 3; device++) {
#pragma omp target update from(counter) device(device)
		CHECK(counter == (device < 2 ? 6 + device : 5));
	}
}

CASE(link_variable) {
	CHECK(!PRESENT(linked));
#pragma omp target map(linked[1 : 2])
	linked[1] += linked[2];
	CHECK(linked[1] == 5 && !PRESENT(&linked[1]));
}

CASE(host_as_device) {
	int on_host = 0;
#pragma omp target map(from : on_host) device(HOST)
	on_host = omp_is_initial_device();
	CHECK(on_host && omp_get_num_devices() == HOST && omp_get_device_num() == HOST);
	omp_set_default_device(3);
#pragma omp target enter data map(to : on_host)
	CHECK(omp_target_is_present(&on_host, 3) && !omp_target_is_present(&on_host, 0) && omp_target_is_present(&counter, -1));
	CHECK(omp_get_device_from_uid(omp_get_uid_from_device(3)) == 3 && omp_get_device_from_uid("HOST") == HOST);
	CHECK(omp_get_device_from_uid("none") == omp_invalid_device && !omp_get_mapped_ptr(&on_host, HOST + 1));
}

#define TEN(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7) f(p##8) f(p##9)
#define THIRTY(f, p) TEN(f, p##0) TEN(f, p##1) TEN(f, p##2)
#define DECLARE(n) volatile long v##n = n;
#define HASH(n) hash = 31 * hash + v##n;

CASE(many_parameters) {
	THIRTY(DECLARE, 1) THIRTY(DECLARE, 2) THIRTY(DECLARE, 3)
	unsigned long hash = 0;
#pragma omp target map(hash)
	{ THIRTY(HASH, 1) }
#pragma omp target map(hash)
	{ THIRTY(HASH, 1) THIRTY(HASH, 2) THIRTY(HASH, 3) }
	unsigned long got = hash;
	hash = 0;
	THIRTY(HASH, 1) THIRTY(HASH, 1) THIRTY(HASH, 2) THIRTY(HASH, 3)
	CHECK(got == hash);
}

CASE(pointers_to_nowhere) {
	char *small = (char *)8, *none = NULL, *seen[2];
#pragma omp target map(from : seen)
	seen[0] = small, seen[1] = none;
	CHECK(seen[0] == small && !seen[1]);
}

static struct {
	int before, grid[6][8], row[12];
} s;

// moved returns a bit for each of n elements that is 1, and clears them.
static uint64_t moved(int *first, int n) {
	uint64_t bits = 0;
	for (int i = 0; i < n; i++)
		bits |= (uint64_t)first[i] << i, first[i] = 0;
	return bits;
}

CASE(strided_sections) {
	int (*grid)[8] = s.grid, *row = s.row;
	volatile int three = 3;
#pragma omp target enter data map(alloc : s)
#pragma omp target
	for (int i = 0; i < 48; i++)
		s.grid[i / 8][i % 8] = s.row[i % 12] = 1;

#pragma omp target update from(grid[1 : 2][1 : 3 : 2])
	CHECK(moved(grid[0], 48) == 0x2a2a00);
#pragma omp target update from(grid[0 : 3 : 2][7])
	CHECK(moved(grid[0], 48) == 0x8000800080);
#pragma omp target update from(grid[1 : 2 : 3]) // whole rows
	CHECK(moved(grid[0], 48) == 0xff0000ff00);
#pragma omp target update from(row[2 : three : 4])
	CHECK(moved(row, 12) == 0x444);
#pragma omp target update from(grid[4 : 2][0 : three : 2])
	CHECK(moved(grid[0], 48) == 0x151500000000);
#pragma omp target update from(s.row[1 : 2 : 5])
	CHECK(moved(row, 12) == 0x42 && moved(grid[0], 48) == 0);
}

typedef struct {
	int n, *values;
} list;
typedef struct {
	char tag;
	list inner;
} record;
#pragma omp declare mapper(list l) map(l, l.values[0 : l.n])
#pragma omp declare mapper(record r) map(r.tag, r.inner)

CASE(strided_mapper) {
	int values[4] = {};
	list lists[4];
	for (int i = 0; i < 4; i++)
		lists[i] = (list){1, &values[i]};
#pragma omp target enter data map(to : lists)
#pragma omp target
	for (int i = 0; i < 4; i++)
		lists[i].values[0] = 1;
#pragma omp target update from(lists[1 : 2 : 2])
	CHECK(moved(values, 4) == 0xa);
}

// MEMBER_OF overflows many times over, in a mapper that calls another.
CASE(nested_mappers_of_many_records) {
	enum { N = 70000 };
	record *records = malloc(N * sizeof *records);
	int *values = calloc(2 * N, sizeof *values);
	for (int i = 0; i < N; i++)
		records[i] = (record){i % 100, {i % 2 + 1, &values[2 * i]}};
#pragma omp target map(records[0 : N])
	for (int i = 0; i < N; i++)
		records[i].inner.values[records[i].inner.n - 1] = i + records[i].tag++;
	for (int i = 0; i < N; i++) {
		CHECK(records[i].inner.values == &values[2 * i] && records[i].tag == i % 100 + 1);
		CHECK(values[2 * i + i % 2] == i + i % 100 && !PRESENT(&records[i]) && !PRESENT(&values[2 * i]));
	}
}

CASE(copies) {
	char text[] = "abcdef", *one = omp_target_alloc(6, 0), *two = omp_target_alloc(6, 1), *own = omp_target_alloc(7, HOST);
	CHECK(!omp_target_alloc(0, 0) && !omp_target_alloc((size_t)1 << 60, 0) && !omp_target_alloc((size_t)1 << 60, HOST));
	CHECK(omp_target_memset(two, 0x100 + '-', 6, 1) == two && omp_target_memset(own, 0, 7, HOST) == own);
	CHECK(omp_target_memcpy(one, text, 4, 1, 2, 0, HOST) == 0 && omp_target_memcpy(two, one, 3, 2, 1, 1, 0) == 0);
	CHECK(omp_target_memcpy(own, two, 6, 0, 0, HOST, 1) == 0 && strcmp(own, "--cde-") == 0);
	CHECK(omp_target_memcpy(NULL, NULL, 0, 0, 0, 99, 99) == 0 && omp_target_memcpy(NULL, text, 1, 0, 0, 0, HOST) == -1);
	omp_target_free(one, 0), omp_target_free(two, 1), omp_target_free(own, HOST), omp_target_free(NULL, 0);
}

CASE(rectangles) {
	short in[2][3][4], out[2][2][2] = {}, *there = omp_target_alloc(sizeof in, 0);
	for (int i = 0; i < 24; i++)
		in[i / 12][i / 4 % 3][i % 4] = i;
	size_t large[] = {2, 3, 4}, small[] = {2, 2, 2}, origin[3] = {}, volume[] = {2, 1, 2}, from[] = {0, 2, 1}, to[] = {0, 1, 0};
	CHECK(omp_target_memcpy_rect(there, in, 2, 3, large, origin, origin, large, large, 0, HOST) == 0);
	CHECK(omp_target_memcpy_rect(out, there, 2, 3, volume, to, from, small, large, HOST, 0) == 0);
	CHECK(memcmp(out, (short[]){0, 0, 9, 10, 0, 0, 21, 22}, sizeof out) == 0);
	CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, 0) == INT_MAX);
	CHECK(omp_target_memcpy_rect(out, there, 2, 0, volume, to, from, small, large, HOST, 0) == -1);
}

// An event holds the first task back, so a copy that ignored its dependence would be early.
CASE(asynchronous_copies) {
	int in[2] = {}, out[2] = {}, token, *there = omp_target_alloc(sizeof in, 0);
	omp_depend_t order;
	omp_event_handle_t event;
#pragma omp depobj(order) depend(inout : token)
#pragma omp parallel num_threads(2)
#pragma omp single
	{
#pragma omp task depend(out : token) detach(event)
		{}
		size_t one[] = {1}, two[] = {2}, zero[] = {0};
		CHECK(omp_target_memset_async(there, 0xff, sizeof in, 0, 1, &order) == there);
		CHECK(omp_target_memcpy_rect_async(there, in, sizeof *in, 1, one, one, zero, two, two, 0, HOST, 1, &order) == 0);
		CHECK(omp_target_memcpy_async(out, there, sizeof in, 0, 0, HOST, 0, 1, &order) == 0);
		one[0] = 1000, in[0] = 7;
		omp_fulfill_event(event);
#pragma omp taskwait
	}
	CHECK(out[0] == -1 && out[1] == 7);
	CHECK(omp_target_memcpy_async(NULL, in, 0, 0, 0, 0, HOST, 0, NULL) == -1);
}

// The device's memory need not be the runtime's, and may be freed while it is associated.
CASE(associations) {
	int host = 1, foreign[2] = {0, 20}, other, *own = omp_target_alloc(sizeof *own, 0);
	CHECK(omp_target_associate_ptr(&host, foreign, sizeof host, sizeof host, 0) == 0 && MAPPED(&host) == &foreign[1]);
#pragma omp target map(always, from : host)
	host++;
	CHECK(host == 21 && omp_target_disassociate_ptr(&host, 0) == 0 && !PRESENT(&host));
	CHECK(omp_target_associate_ptr(&host, foreign, 0, 0, 0) == -1 && omp_target_associate_ptr(&host, foreign, 4, 0, HOST) == -1);
	CHECK(omp_target_associate_ptr(&other, own, sizeof other, 0, 0) == 0);
	omp_target_free(own, 0);
	CHECK(omp_target_disassociate_ptr(&other, 0) == 0);
}

void *llvm_omp_target_alloc_host(size_t size, int device);
void *llvm_omp_target_lock_mem(void *p, size_t size, int device);
void llvm_omp_target_unlock_mem(void *p, int device);

CASE(host_and_shared_memory) {
	int *shared = omp_alloc(sizeof *shared, llvm_omp_target_shared_mem_alloc), *pinned = llvm_omp_target_alloc_host(4, 0), locked[4];
	*pinned = 8;
#pragma omp target is_device_ptr(shared) map(to : pinned[0 : 1])
	*shared = *pinned;
	CHECK(*shared == 8 && omp_target_is_accessible(shared, 4, 0) && !omp_target_is_accessible(locked, 4, 0));
	CHECK(llvm_omp_target_lock_mem(locked, sizeof locked, 0) == locked && !llvm_omp_target_lock_mem(&locked[2], sizeof locked, 0));
	llvm_omp_target_unlock_mem(locked, 0);
	omp_set_default_device(1);
	omp_free(shared, llvm_omp_target_shared_mem_alloc);
	omp_target_free(pinned, 0);
}

CASE(tasks_and_interop) {
	int x = 1, code;
	omp_interop_t object;
#pragma omp interop init(targetsync : object)
#pragma omp target enter data map(to : x) nowait depend(out : x)
	for (int i = 0; i < 20; i++) {
#pragma omp target map(x) nowait depend(inout : x)
		x = 2 * x + i % 2;
	}
#pragma omp target exit data map(from : x) nowait depend(inout : x)
#pragma omp interop use(object) depend(in : x)
	CHECK(x == 0x155555 && object == omp_interop_none);
	CHECK(omp_get_interop_int(object, omp_ipr_device_num, &code) == 0 && code == omp_irc_empty);
#pragma omp interop destroy(object)
}

struct Later;
static struct Later *later;
static void enter_later(void) {
#pragma omp target enter data map(alloc : later)
}
struct Later {
	int value;
};

// offloading/target_map_incomplete_type.cpp of LLVM's tests. As C++ it crashes clang 22.
CASE(incomplete_type) {
	struct Later all[2] = {{1}, {2}};
	later = all;
	enter_later();
#pragma omp target map(later[0 : 2])
	later[1].value += later[0].value;
	CHECK(all[1].value == 3 && later == all && PRESENT(&later));
#pragma omp target exit data map(delete : later)
	CHECK(!PRESENT(&later) && !PRESENT(all));
}

#pragma omp begin declare target
int add_one(int x) { return x + 1; }
int add_side(int x) { return x + (omp_is_initial_device() ? 10 : 20); }
#pragma omp end declare target

typedef int (*method)(int);
method methods[] = {add_one, add_side};
#pragma omp begin declare target device_type(nohost)
method device_methods[] = {add_one, add_side}, *device_methods_address = device_methods;
#pragma omp end declare target

// The entry of a vtable, which names the device's pointer to its own.
__attribute__((weak, section("llvm_offload_entries"), aligned(8))) const struct {
	uint64_t reserved;
	uint16_t version, language;
	uint32_t flags;
	const void *address, *name;
	uint64_t size, unused[2];
} methods_entry = {0, 1, 1, 0x20, methods, "device_methods_address", sizeof methods};

// api/omp_indirect_call_table_manual.c of LLVM's tests
CASE(table_of_functions) {
	struct {
		method *table;
	} object = {&methods[1]};
	method *translated = &methods[1];
	int as_it_is, looked_up;
#pragma omp target map(to : object) map(from : as_it_is, looked_up)
	as_it_is = object.table[0](object.table[-1](0)), looked_up = translated[0](translated[-1](0));
	CHECK(as_it_is == 11 && looked_up == 21);
}

CASE(mapper_with_modifiers) {
	int values[2] = {1, 2}, seen;
	list lists[3] = {{1, &values[0]}, {0, NULL}, {1, &values[1]}}, *one = &lists[2];
#pragma omp target enter data map(to : lists)
#pragma omp target enter data map(to : lists)
	values[1] = 5;
#pragma omp target map(always, to : one[0 : 1]) map(from : seen)
	seen = one->values[0]++ + (one[-1].values ? 100 : 0);
	CHECK(seen == 5 && values[1] == 5);
#pragma omp target update from(lists)
	CHECK(values[1] == 6 && lists[2].values == &values[1]);
#pragma omp target exit data map(delete : lists)
	CHECK(!PRESENT(lists) && !PRESENT(&values[0]) && !PRESENT(&values[1]));
}
