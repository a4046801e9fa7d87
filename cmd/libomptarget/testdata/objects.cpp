// What C++ asks of the runtime. The comments name the tests of LLVM, under offload/test, that each case stands for.
#include <dlfcn.h>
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
	for (int i = 0; i < 8; i++)
		CHECK(out[i] == 11 * i);
}

// mapping/lambda_by_value.cpp
CASE(lambda_by_value) {
	int shared[2] = {1, 2}, copied[2] = {30, 40}, same = 0;
	auto add = [&shared, copied] { return shared[1] += copied[1], &shared[0]; };
	copied[1] = 0;
	uintptr_t host = (uintptr_t)shared;
#pragma omp target map(from : same)
	same = add() == &shared[0] && (uintptr_t)shared != host;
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
	int extra = 5, before = 0, seen = 0;
	Cell cell{1, &extra};
	Handle handle{cell};
#pragma omp target map(handle.cell) map(from : before, seen)
	before = handle.cell.value, cell.value = 2, seen = handle.cell.value;
	CHECK(before == 1 && seen == 2 && cell.value == 2);
#pragma omp target map(handle, handle.cell) map(from : before, seen)
	before = handle.cell.value, cell.value = 3, seen = handle.cell.value;
	CHECK(before == 2 && cell.value == 3 && seen == 3 && &handle.cell == &cell);
#pragma omp target map(handle.cell.extra, *handle.cell.extra, cell.extra[0 : 0]) map(from : before, seen)
	before = *handle.cell.extra, *cell.extra = 6, seen = *handle.cell.extra;
	CHECK(before == 5 && seen == 6 && extra == 6 && cell.extra == &extra && !PRESENT(&cell.extra) && !PRESENT(&handle));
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
		CHECK(other.width == 3);
#pragma omp target map(from : other.width)
		other.width = 8;
	}
};
struct Box : Plot<long> {
	using Extent<long>::width, Plot<long>::area;
	long volume = 0;
	void raise() {
#pragma omp target map(volume)
		volume = area * width;
	}
};

// mapping/target_map_for_member_data.cpp
CASE(class_members) {
	Box box;
	Extent<long> other;
	box.measure();
	box.raise();
	box.fill(other);
	CHECK(box.area == 12 && box.volume == 36 && other.width == 8 && other.height == 9);
}

// offloading/target_map_for_member_data.cpp, which reads the extent from a debug build's log
CASE(member_and_section) {
	struct {
		float scale, samples[3];
	} s = {1, {2, 3, 4}};
#pragma omp target data map(s.scale) map(s.samples[ : 2])
	CHECK((char *)MAPPED(&s.samples[1]) - (char *)MAPPED(&s) == 8 && !PRESENT(&s.samples[2]));
#pragma omp target map(s.scale) map(s.samples[ : 2])
	s.samples[1] += s.scale++;
	CHECK(s.scale == 2 && s.samples[0] == 2 && s.samples[1] == 4 && s.samples[2] == 4 && !PRESENT(&s));
}

extern "C" {
void __tgt_push_mapper_component(void *list, void *base, void *begin, int64_t size, int64_t type, void *name);
int64_t __tgt_mapper_num_components(void *list);
void __tgt_rtl_init(void);
void __tgt_rtl_deinit(void);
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
	__tgt_rtl_init(), __tgt_rtl_deinit();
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

// offloading/indirect_fp_mapping.c
CASE(function_pointer) {
	int (*f)(int) = located, (*passed)(int), (*own)(int), result;
#pragma omp target map(from : passed, own, result)
	passed = f, own = located, result = f(7);
	CHECK(result == 7 && passed == own && own != located && MAPPED((void *)located) == (void *)own);
}

// api/omp_indirect_call.c. On the CPU, a mapped pointer is called as it is.
CASE(untyped_function_pointers) {
	void *first = (void *)twice, *second = (void *)negated;
	int x = 4;
#pragma omp target map(to : first, second) map(x)
	x = ((int (*)(int))second)(((int (*)(int))first)(x));
	CHECK(x == -8);
}

static int (*chosen)(int);

// api/omp_indirect_func_basic.c
CASE(global_function_pointer) {
	for (int round = 0; round < 2; round++) {
		int implicit, mapped;
		chosen = round ? twice : negated;
#pragma omp target map(from : implicit)
		implicit = chosen(3) + twice(50);
#pragma omp target map(chosen) map(from : mapped)
		mapped = chosen(3) + twice(50);
		CHECK(implicit == (round ? 106 : 97) && mapped == implicit && chosen == (round ? twice : negated));
	}
}

// api/omp_indirect_func_array.c
CASE(function_arrays) {
	int (*table[2])(int), result[2];
	struct {
		int before, (*table[2])(int);
	} holder;
	for (int i = 0; i < 2; i++) {
		table[i] = holder.table[1 - i] = twice, table[1 - i] = holder.table[i] = negated;
#pragma omp target map(table, table[0 : 2]) map(holder, holder.table[0 : 2]) map(from : result)
		for (int j = 0; j < 2; j++)
			result[j] = table[j](100) + holder.table[j](1);
		CHECK(result[i] == 199 && result[1 - i] == -98 && table[i] == twice && holder.table[i] == negated);
	}
}

struct Pair {
	int before, (*first)(int), (*second)(int);
} global_pair;
struct Operations {
	int before, (*first)(int), (*second)(int);
} global_operations;
#pragma omp declare mapper(Operations o) map(o, o.first, o.second)

// api/omp_indirect_func_struct.c
CASE(function_members) {
	for (int round = 0; round < 2; round++) {
		int (*f)(int) = round ? twice : negated, (*g)(int) = round ? negated : twice, result[4];
		Pair pair = global_pair = {0, f, g};
		Operations operations = global_operations = {0, f, g};
#pragma omp target map(pair, pair.second, pair.first) map(global_pair, global_pair.first, global_pair.second) map(from : result)
		{
			result[0] = pair.first(100) + pair.second(1);
			result[1] = global_pair.first(100) + global_pair.second(1);
			result[2] = operations.first(100) + operations.second(1);
			result[3] = global_operations.first(100) + global_operations.second(1);
		}
		for (int got : result)
			CHECK(got == (round ? 199 : -98));
		CHECK(pair.first == f && global_pair.second == g && operations.first == f && global_operations.second == g);
	}
}

#pragma omp begin declare target
struct Shape {
	virtual int corners() { return 1; }
};
template <int N> struct Trait {
	virtual int grade(int x) { return N * x; }
};
struct Named {
	virtual int letters() { return 2; }
};
struct Square : Shape, virtual Named {
	int side = 2;
	int corners() override { return 4; }
	int letters() override { return 3 * side; }
};
struct Word : Shape, Named {
	int letters() override { return 5; }
};
struct Triangle : Shape, Named {
	int corners() override { return 3; }
};
struct Tile : Shape, Trait<1>, Trait<2>, Trait<3>, Named {
	int corners() override { return 6; }
	int letters() override { return 7; }
};
#pragma omp end declare target

// dispatch returns what an object's corners and letters are on the device, as two digits. They
// must be the same through its own type and its bases, and through pointers and references.
template <typename T> static int dispatch(T &object) {
	T *whole = &object;
	Shape *shape = whole, &as_shape = object;
	Named *named = whole, &as_named = object;
	int got[8];
#define CALLS(to)                                       \
	(to)[0] = 10 * whole->corners() + whole->letters(), \
	(to)[1] = 10 * shape->corners() + named->letters(), \
	(to)[2] = 10 * object.corners() + object.letters(), \
	(to)[3] = 10 * as_shape.corners() + as_named.letters()
#pragma omp target map(got)
	CALLS(got);
#pragma omp target map(got, whole[0 : 0], shape[0 : 0], named[0 : 0], object, as_shape, as_named)
	CALLS(got + 4);
	for (int digits : got)
		CHECK(digits == got[0]);
	return got[0];
}

// api/omp_virtual_func.cpp and api/omp_virtual_func_reference.cpp
CASE(virtual_functions) {
	Shape plain, *base = &plain;
	Square square;
	int result;
#pragma omp target data map(to : plain, square)
	{
		square.side = 0;
		CHECK(dispatch(square) == 46);
#pragma omp target map(from : result)
		{
			Square own;
			Shape *volatile made_here = &own;
			result = 100 * base->corners() + 10 * plain.corners() + made_here->corners();
		}
	}
	CHECK(result == 114);
}

// api/omp_virtual_func_multiple_inheritance_01.cpp
CASE(two_bases) {
	Word word;
	Triangle triangle;
#pragma omp target data map(word, triangle)
	CHECK(dispatch(word) == 15 && dispatch(triangle) == 32);
}

// api/omp_virtual_func_multiple_inheritance_02.cpp
CASE(five_bases) {
	Tile tile;
	Trait<1> *one = &tile;
	Trait<2> &two = tile;
	Trait<3> *three = &tile;
	int result;
#pragma omp target data map(tile)
	{
		CHECK(dispatch(tile) == 67);
#pragma omp target map(from : result)
		result = one->grade(100) + two.grade(10) + three->grade(1);
	}
	CHECK(result == 123);
}

#pragma omp begin declare target
struct Counter {
	int value;
	Counter() : value(70 + where()) {
		if (where() == 1 && getenv("ANNOUNCE"))
			puts("constructed");
		if (where() == 1 && getenv("LOOK_UP"))
			value += omp_target_is_present(this, 0);
		if (where() == 1 && getenv("OFFLOAD"))
			((void (*)())dlsym(RTLD_DEFAULT, "offload"))();
	}
	~Counter() {
		if (where() == 1 && getenv("ANNOUNCE"))
			puts("destroyed");
	}
	static constexpr double ratio = 0.25;
};
Counter counter;
static constexpr double eighth = 0.125;
char large[1 << 20] __attribute__((loader_uninitialized));
#pragma omp end declare target

extern "C" void offload() {
#pragma omp target
	{}
}

// offloading/ctor_dtor.cpp, offloading/global_constructor.cpp,
// offloading/target_constexpr_mapping.cpp and offloading/bug74582.c
CASE(constructors) {
	double result;
#pragma omp target map(from : result)
	large[sizeof large - 1] = 1, result = counter.value + Counter::ratio + eighth;
	CHECK(result == 71.375 && counter.value == 69 && PRESENT(&large[sizeof large - 1]));
}

// offloading/ctor_dtor_api.cpp and offloading/ctor_dtor_lazy.cpp
CASE(constructors_by_routine) {
	CHECK(omp_get_num_devices() == 4);
	if (getenv("ANNOUNCE"))
		puts("counted");
	int value;
	omp_target_memcpy(&value, omp_get_mapped_ptr(&counter, 2), sizeof value, 0, 0, HOST, 2);
	CHECK(value == 71);
}

CASE(constructors_unused) { CHECK(omp_get_default_device() == 0 && counter.value == 69); }
