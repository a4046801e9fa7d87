// What C++ asks of the runtime. The comments name the tests of LLVM that each case stands for.
#include <stdint.h>

#include "cases.h"

template <typename Body> static void for_each(int n, Body body) {
#pragma omp target parallel for
	for (int i = 0; i < n; i++)
		body(i);
}

// mapping/lambda_mapping.cpp
CASE(lambda_by_reference) {
	int in[8], out[8] = {}, *through = in;
	for (int i = 0; i < 8; i++)
		in[i] = i;
#pragma omp target data map(to : in) map(from : out)
	{
		in[3] = -100;
		for_each(8, [&, through](int i) { out[i] = in[i] + 10 * through[i]; });
		CHECK(out[3] == 0);
	}
	CHECK(out[3] == 33 && out[7] == 77);
}

// mapping/lambda_by_value.cpp
CASE(lambda_by_value) {
	int shared[2] = {1, 2}, copied[2] = {30, 40}, same = 0;
	auto add = [&shared, copied] { return shared[1] += copied[1], &shared[0]; };
	copied[1] = 0;
#pragma omp target map(from : same)
	same = add() == &shared[0];
	CHECK(same && shared[1] == 42);
#pragma omp target firstprivate(add) map(from : same)
	same = add() == &shared[0];
	CHECK(same && shared[1] == 82);
	CHECK(add() == &shared[0]);
}

struct Cell {
	int value;
	int *extra;
};
struct Handle {
	Cell &cell;
};

// mapping/data_member_ref.cpp
CASE(reference_member) {
	int extra = 5, seen = 0;
	Cell cell{1, &extra};
	Handle handle{cell};
#pragma omp target map(handle.cell) map(from : seen)
	cell.value = 2, seen = handle.cell.value;
	CHECK(seen == 2 && cell.value == 2);
#pragma omp target map(handle, handle.cell) map(from : seen)
	cell.value = 3, seen = handle.cell.value;
	CHECK(seen == 3 && &handle.cell == &cell);
#pragma omp target map(handle.cell.extra, *handle.cell.extra, cell.extra[0 : 0]) map(from : seen)
	*cell.extra = 6, seen = *handle.cell.extra;
	CHECK(seen == 6 && extra == 6 && cell.extra == &extra && !PRESENT(&cell.extra) && !PRESENT(&handle));
}

template <typename T> struct Extent {
	T width = 3, height = 4;
};
template <typename T> struct Plot : Extent<T> {
	using Extent<T>::width, Extent<T>::height;
	T area = 0;
	void measure() {
#pragma omp target map(area)
		area = width * height;
	}
	void fill(Extent<T> &other) {
#pragma omp target data map(from : other.height)
#pragma omp target teams num_teams(1)
		other.height = 9;
	}
};

// mapping/target_map_for_member_data.cpp, offloading/target_map_for_member_data.cpp
CASE(class_members) {
	Plot<long> plot;
	Extent<long> other;
	plot.measure();
	plot.fill(other);
	CHECK(plot.area == 12 && other.width == 3 && other.height == 9);
}

// mapping/use_device_addr/target_data_use_device_addr_var_ref_{existing,not_existing}.cpp
CASE(device_address_of_reference) {
	int number, &n = number;
#pragma omp target data use_device_addr(n)
	CHECK(&n == &number);
#pragma omp target data map(n) use_device_addr(n)
	CHECK(&n == MAPPED(&number));
#pragma omp target enter data map(to : n)
#pragma omp target data use_device_addr(n)
	CHECK(&n == MAPPED(&number));
#pragma omp target exit data map(release : n)
	CHECK(!PRESENT(&number));
}

// clang 22 gets the section of a reference right only if that is a member.
struct Rows {
	int (&grid)[4][10];

	void sections() {
		int *host = &grid[0][3];
#pragma omp target data use_device_addr(grid[0][3 : 4])
		CHECK(&grid[0][3] == host);
#pragma omp target enter data map(to : grid[0][3 : 4])
#pragma omp target data use_device_addr(grid[0][4 : 1])
		CHECK(&grid[0][3] == MAPPED(host));
#pragma omp target data use_device_addr(grid[0]) // between the base and the section
		CHECK(&grid[0][3] == MAPPED(host));
#pragma omp target exit data map(release : grid[0][3 : 4])
		CHECK(!PRESENT(host));
	}
};

// mapping/use_device_addr/target_data_use_device_addr_arrsec_ref_{existing,not_existing}.cpp
CASE(device_address_of_section) {
	int grid[4][10];
	Rows{grid}.sections();
}

// mapping/use_device_ptr/target_data_use_device_ptr_ref_{existing,not_existing}.cpp, and _var_ref_fallback.cpp
CASE(device_pointer_of_reference) {
	int row[10], *pointer = row, *&p = pointer;
#pragma omp target data use_device_ptr(p)
	CHECK(p == row);
#pragma omp target data map(p) use_device_ptr(p)
	CHECK(p == row);
#pragma omp target data map(row[3 : 2])
#pragma omp target data use_device_ptr(p)
	CHECK(&p[3] == MAPPED(&row[3]));
	CHECK(pointer == row && !PRESENT(&row[3]));
}

struct Owner {
	int before = 0, plain = 0, *pointer, *&reference, &number;
	Owner(int *&p, int &n) : pointer(p), reference(p), number(n) {}

	void addresses() {
		int *host_plain = &plain, *host_number = &number;
#pragma omp target data use_device_addr(plain, number)
		CHECK(&plain == host_plain && &number == host_number);
#pragma omp target data map(to : before, plain, host_number[0 : 1])
		{
#pragma omp target data use_device_addr(plain)
			CHECK(&plain == MAPPED(host_plain));
#pragma omp target data map(before, plain) use_device_addr(before) // clang 22 asks for the object's address.
			CHECK(&before == MAPPED(this));
#pragma omp target data use_device_addr(number)
			CHECK(&number == MAPPED(host_number));
		}
#pragma omp target data map(number) use_device_addr(number)
		CHECK(PRESENT(host_number));
		CHECK(!PRESENT(host_number) && !PRESENT(this));
	}

	void pointers() {
		int *host = pointer;
#pragma omp target data use_device_ptr(pointer, reference)
		CHECK(pointer == host && reference == host);
#pragma omp target data map(to : host[0 : 1])
		{
#pragma omp target data use_device_ptr(pointer)
			CHECK(pointer == MAPPED(host));
#pragma omp target data use_device_ptr(reference)
			CHECK(reference == MAPPED(host));
#pragma omp target data map(before, pointer[0 : 1]) use_device_ptr(pointer)
			CHECK(pointer == MAPPED(host));
#pragma omp target data map(before, reference[0 : 1]) use_device_ptr(reference)
			CHECK(reference == MAPPED(host));
		}
		CHECK(pointer == host && reference == host && !PRESENT(host) && !PRESENT(this));
	}
};

// mapping/use_device_addr/target_data_use_device_addr_class_member{,_ref}{,_with_map}.cpp
CASE(device_address_of_member) {
	int x, n, *p = &x;
	Owner(p, n).addresses();
}

// mapping/use_device_ptr/target_data_use_device_ptr_class_member{,_ref}{,_with_map,_fallback}.cpp
CASE(device_pointer_of_member) {
	int x, n, *p = &x;
	Owner(p, n).pointers();
}

extern "C" {
void __tgt_target_data_begin(int64_t device, int32_t count, void **bases, void **begins, int64_t *sizes, int64_t *types);
void __tgt_push_mapper_component(void *list, void *base, void *begin, int64_t size, int64_t type, void *name);
int64_t __tgt_mapper_num_components(void *list);
void __tgt_rtl_init(void);
void __tgt_rtl_deinit(void);
}

// mapping/use_device_ptr/*_fallback_{nullify,preserve}.cpp. clang 22 does not pass these modifiers on.
CASE(device_pointer_fallbacks) {
	const int64_t return_param = 0x40, nullify = 0x8000;
	int absent, there;
	void *bases[] = {&absent, &absent, &there}, *begins[] = {&absent, &absent, &there};
	int64_t sizes[3] = {}, types[] = {return_param, return_param | nullify, return_param | nullify};
#pragma omp target enter data map(alloc : there)
	__tgt_target_data_begin(-1, 3, bases, begins, sizes, types);
	CHECK(bases[0] == &absent && bases[1] == nullptr && bases[2] == MAPPED(&there));
}

// mapping/declare_mapper_api.cpp, whose list is an empty std::vector
CASE(mapper_components) {
	void *list[3] = {};
	for (int i = 0; i < 100; i++) {
		CHECK(__tgt_mapper_num_components(list) == i);
		__tgt_push_mapper_component(list, list, list, 8, 1, nullptr);
	}
}

// offloading/runtime_init.c
CASE(init_and_deinit) {
	int x = 1;
#pragma omp target data map(x)
	{
#pragma omp parallel num_threads(4)
		__tgt_rtl_init(), __tgt_rtl_deinit();
#pragma omp target map(present, alloc : x)
		x++;
	}
	CHECK(x == 2);
}

#pragma omp begin declare target indirect
static int where() { return omp_is_initial_device() ? -1 : 1; }
int twice(int x) { return 2 * x; }
int negated(int x) { return -x; }
int located(int x) { return where() * x; }
#pragma omp end declare target

// offloading/indirect_fp_mapping.c, api/omp_indirect_call.c, api/omp_indirect_func_basic.c
CASE(function_pointer) {
	int (*f)(int) = located, (*passed)(int), (*own)(int), result;
#pragma omp target map(from : passed, own, result)
	passed = f, own = located, result = f(7);
	CHECK(result == 7 && passed == own && own != located && MAPPED((void *)located) == (void *)own);
}

struct Operations {
	int (*first)(int), (*second)(int);
};
#pragma omp declare mapper(Operations o) map(o, o.first, o.second)

// api/omp_indirect_func_{array,struct}.c, api/omp_indirect_call_table_manual.c
CASE(function_table) {
	int (*table[])(int) = {twice, negated}, result;
	Operations operations{negated, twice};
#pragma omp target map(to : table) map(from : result)
	result = table[0](table[1](5)) + operations.first(100) + operations.second(1000);
	CHECK(result == 1890 && operations.first == negated);
}

#pragma omp begin declare target
struct Shape {
	virtual int corners() { return 0; }
};
struct Named {
	virtual int letters() { return 0; }
};
struct Square : Shape, virtual Named {
	int side = 2;
	int corners() override { return 4; }
	int letters() override { return 3 * side; }
};
#pragma omp end declare target

// api/omp_virtual_func{,_reference,_multiple_inheritance_01,_multiple_inheritance_02}.cpp
CASE(virtual_functions) {
	Square square;
	Shape *shape = &square, &reference = square;
	Named *named = &square;
	int result;
#pragma omp target data map(to : square)
	{
		square.side = 0;
#pragma omp target map(from : result)
		{
			Square own;
			Shape *volatile made_here = &own;
			result = 1000 * shape->corners() + 100 * reference.corners() + 10 * named->letters() + made_here->corners();
		}
	}
	CHECK(result == 4464);
}

#pragma omp begin declare target
struct Counter {
	int value;
	Counter() : value(70 + where()) {
		if (where() == 1 && getenv("ANNOUNCE"))
			puts("constructed");
	}
	~Counter() {
		if (where() == 1 && getenv("ANNOUNCE"))
			puts("destroyed");
	}
	static constexpr double ratio = 0.25;
};
Counter counter;
char large[1 << 20] __attribute__((loader_uninitialized));
#pragma omp end declare target

// offloading/ctor_dtor.cpp, global_constructor.cpp, target_constexpr_mapping.cpp and bug74582.c
CASE(constructors) {
	double result;
#pragma omp target map(from : result)
	large[sizeof large - 1] = 1, result = counter.value + Counter::ratio;
	CHECK(result == 71.25 && counter.value == 69 && PRESENT(&large[sizeof large - 1]));
}

// offloading/ctor_dtor_api.cpp and ctor_dtor_lazy.cpp
CASE(constructors_by_routine) {
	CHECK(omp_get_num_devices() == 4);
	if (getenv("ANNOUNCE"))
		puts("counted");
	int value;
	omp_target_memcpy(&value, omp_get_mapped_ptr(&counter, 2), sizeof value, 0, 0, HOST, 2);
	CHECK(value == 71);
}
