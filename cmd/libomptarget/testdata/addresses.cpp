// use_device_addr and use_device_ptr on references and on members. The comments name the tests of
// LLVM, under offload/test, that each case stands for. What has no storage keeps its host address.
#include <stdint.h>

#include "cases.h"

// UNDER checks a condition in a data region with the given clauses.
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define UNDER(clauses, condition) PRAGMA(omp target data clauses) CHECK(condition)

// twin reports whether device is the device's copy of host.
static bool twin(const void *device, const void *host) { return device && device != host && device == MAPPED(host); }
static bool unmoved(const void *seen, const void *host) { return seen == host && !PRESENT(host); }

static int number, row[10], *start = row, *grid[4][10], cube[2][4][10], (*slabs)[4][10] = cube;

// clang 22 reads a reference to a global pointer as that global, whatever the clauses say. So where
// the pointer's value is translated, it is a local's or the reference is a member.
struct References {
	int *(&cells)[4][10] = grid;
	int (*&slab)[4][10] = slabs;

	References() { grid[0][2] = &number; }

	void mapped_variables() {
		int &n = number, (&r)[10] = row, *&p = start;
#pragma omp target enter data map(to : n, r, p, cells)
		UNDER(use_device_addr(n), twin(&n, &number));
		UNDER(use_device_addr(r), twin(&r, row));
		UNDER(use_device_addr(p), twin(&p, &start));
		UNDER(map(p[1 : 2]) use_device_addr(p), twin(&p, &start));
		UNDER(use_device_addr(cells), twin(&cells, grid));
		UNDER(map(cells[0][2]) use_device_addr(cells), twin(&cells, grid));
		UNDER(map(cells[0][2][0]) use_device_addr(cells), twin(&cells, grid));
#pragma omp target exit data map(release : n, r, p, cells)
		CHECK(!PRESENT(&number) && !PRESENT(row) && !PRESENT(&start) && !PRESENT(grid));
	}

	void new_variables() {
		int &n = number, (&r)[10] = row, *&p = start;
		UNDER(use_device_addr(n), unmoved(&n, &number));
		UNDER(map(n) use_device_addr(n), twin(&n, &number));
		UNDER(use_device_addr(r), unmoved(&r, row));
		UNDER(map(r) use_device_addr(r), twin(&r, row));
		UNDER(use_device_addr(p), unmoved(&p, &start));
		UNDER(map(p) use_device_addr(p), twin(&p, &start));
		UNDER(map(p[0 : 1]) use_device_addr(p), unmoved(&p, &start));
		UNDER(map(p[0 : 1], p) use_device_addr(p), twin(&p, &start));
		UNDER(use_device_addr(cells), unmoved(&cells, grid));
		UNDER(map(cells[0][2][0]) use_device_addr(cells), unmoved(&cells, grid));
		UNDER(map(cells) use_device_addr(cells), twin(&cells, grid));
		UNDER(map(cells[0][2][0]) map(cells) use_device_addr(cells), twin(&cells, grid));
	}

	void mapped_sections() {
		int *held = row, *&p = held;
#pragma omp target enter data map(to : p[3 : 4], cells[0][2 : 5])
		UNDER(use_device_addr(p[3 : 4]), twin(&p[3], &row[3]));
		UNDER(use_device_addr(p[2]), twin(&p[3], &row[3]));
		UNDER(map(p[3 : 2]) use_device_addr(p[4 : 1]), twin(&p[3], &row[3]));
		UNDER(map(p) use_device_addr(p[3 : 4]), twin(&p[3], &row[3]));
		UNDER(use_device_addr(cells[0]), twin(&cells[0][2], &grid[0][2])); // between the base and the section
		UNDER(map(cells[0][3]) use_device_addr(cells[0][2]), twin(&cells[0][2], &grid[0][2]));
		UNDER(map(cells[0][2][0]) use_device_addr(cells[0][2]), twin(&cells[0][2], &grid[0][2]));
#pragma omp target exit data map(release : p[3 : 4], cells[0][2 : 5])
		CHECK(!PRESENT(&row[3]) && !PRESENT(&grid[0][2]));
	}

	void new_sections() {
		int *held = row, *&p = held;
		UNDER(use_device_addr(p[3 : 4]), unmoved(&p[3], &row[3]));
		UNDER(map(p[2 : 3]) use_device_addr(p[3 : 1]), twin(&p[4], &row[4]));
		UNDER(map(p) use_device_addr(p[3 : 4]), unmoved(&p[3], &row[3]));
		UNDER(map(p, p[2 : 5]) use_device_addr(p[3 : 4]), twin(&p[3], &row[3]));
		UNDER(use_device_addr(cells[0]), unmoved(&cells[0][2], &grid[0][2]));
		UNDER(map(cells) use_device_addr(cells[0]), twin(&cells[0][2], &grid[0][2]));
		UNDER(map(cells[0][4]) use_device_addr(cells[0]), twin(&cells[0][4], &grid[0][4]));
		UNDER(map(cells[0][2][0]) use_device_addr(cells[0]), unmoved(&cells[0], grid) && PRESENT(&number));
		UNDER(map(cells[0][2][0]) map(cells[0]) use_device_addr(cells[0][2]), twin(&cells[0][2], &grid[0][2]));
	}

	// The same holds whether or not what they point to was there before.
	void pointers_with_their_sections() {
		int *held = row, *&p = held;
		UNDER(map(p[3 : 2]) use_device_ptr(p), twin(&p[3], &row[3]));
		UNDER(map(p) map(p[3 : 2]) use_device_ptr(p), twin(&p[3], &row[3]));
		UNDER(map(slab[1][0][2]) use_device_ptr(slab), twin(&slab[1][0][2], &cube[1][0][2]));
		UNDER(map(slab) map(slab[1][0][2]) use_device_ptr(slab), twin(&slab[1][0][2], &cube[1][0][2]));
		CHECK(held == row && slabs == cube);
	}

	void mapped_pointers() {
		int *held = row, *&p = held;
#pragma omp target enter data map(to : p[3 : 4], slab[1][0][2 : 5])
		UNDER(use_device_ptr(p), twin(&p[3], &row[3]));
		UNDER(map(p) use_device_ptr(p), twin(&p[3], &row[3]));
		UNDER(use_device_ptr(slab), twin(&slab[1][0][2], &cube[1][0][2]));
		UNDER(map(slab) use_device_ptr(slab), twin(&slab[1][0][2], &cube[1][0][2]));
		pointers_with_their_sections();
#pragma omp target exit data map(release : p[3 : 4], slab[1][0][2 : 5])
		CHECK(!PRESENT(&row[3]) && !PRESENT(&cube[1][0][2]));
	}

	void new_pointers() {
		int *held = row, *&p = held;
		UNDER(use_device_ptr(p), unmoved(p, row));
		UNDER(map(p) use_device_ptr(p), unmoved(p, row));
		UNDER(use_device_ptr(slab), unmoved(slab, cube));
		UNDER(map(slab) use_device_ptr(slab), unmoved(slab, cube));
		pointers_with_their_sections();
	}
};

// mapping/use_device_addr/target_data_use_device_addr_var_ref_existing.cpp
CASE(address_of_mapped_variable) { References().mapped_variables(); }

// mapping/use_device_addr/target_data_use_device_addr_var_ref_not_existing.cpp
CASE(address_of_new_variable) { References().new_variables(); }

// mapping/use_device_addr/target_data_use_device_addr_arrsec_ref_existing.cpp
CASE(address_of_mapped_section) { References().mapped_sections(); }

// mapping/use_device_addr/target_data_use_device_addr_arrsec_ref_not_existing.cpp
CASE(address_of_new_section) { References().new_sections(); }

// mapping/use_device_ptr/target_data_use_device_ptr_ref_existing.cpp
CASE(pointer_to_mapped_section) { References().mapped_pointers(); }

// mapping/use_device_ptr/target_data_use_device_ptr_ref_not_existing.cpp
CASE(pointer_to_new_section) { References().new_pointers(); }

struct Owner {
	intptr_t first = 64;
	int *pointer = row, *&reference = start, plain = 0, &alias = number, last = 0;

	void addresses() {
		int *host = &plain;
		UNDER(use_device_addr(plain, alias), unmoved(&plain, host) && unmoved(&alias, &number));
#pragma omp target data map(to : last, plain)
		{
			// mapping/use_device_addr/target_data_use_device_addr_class_member.cpp
			UNDER(use_device_addr(plain), twin(&plain, host));
			// mapping/use_device_addr/target_data_use_device_addr_class_member_with_map.cpp
			// clang 22 asks for the address of the object, not of its member.
			UNDER(map(last, plain) use_device_addr(plain), (char *)&plain + ((char *)host - (char *)this) == MAPPED(host));
		}
#pragma omp target data map(to : last, alias)
		{
			// mapping/use_device_addr/target_data_use_device_addr_class_member_ref.cpp
			UNDER(use_device_addr(alias), twin(&alias, &number));
			// mapping/use_device_addr/target_data_use_device_addr_class_member_ref_with_map.cpp
			// clang 22 passes the object's first word as the base.
			UNDER(map(last, alias) use_device_addr(alias), (intptr_t)MAPPED(&number) - (intptr_t)&alias == (intptr_t)&number - first);
		}
		CHECK(first == 64 && &alias == &number && !PRESENT(&number) && !PRESENT(&last));
	}

	void pointers() {
#pragma omp target data map(to : pointer[0])
		{
			// mapping/use_device_ptr/target_data_use_device_ptr_class_member.cpp
			UNDER(use_device_ptr(pointer), twin(pointer, row));
			// mapping/use_device_ptr/target_data_use_device_ptr_class_member_with_map.cpp
			UNDER(map(pointer[0], last) use_device_ptr(pointer), twin(pointer, row));
		}
#pragma omp target data map(to : reference[0])
		{
			// mapping/use_device_ptr/target_data_use_device_ptr_class_member_ref.cpp
			UNDER(use_device_ptr(reference), twin(reference, row));
			// mapping/use_device_ptr/target_data_use_device_ptr_class_member_ref_with_map.cpp
			UNDER(map(reference[0], last) use_device_ptr(reference), twin(reference, row));
		}
		CHECK(pointer == row && reference == row && !PRESENT(row) && !PRESENT(&last));
	}

	void fallbacks() {
		int *held = row, *&local = held;
		// mapping/use_device_ptr/target_data_use_device_ptr_class_member_fallback.cpp
		UNDER(use_device_ptr(pointer), pointer == row);
		// mapping/use_device_ptr/target_data_use_device_ptr_class_member_ref_fallback.cpp
		UNDER(use_device_ptr(reference), reference == row);
		// mapping/use_device_ptr/target_data_use_device_ptr_var_ref_fallback.cpp
		UNDER(use_device_ptr(local), local == row);
	}
};

CASE(address_of_member) { Owner().addresses(); }
CASE(pointer_of_member) { Owner().pointers(); }

// The test runs the last two cases with offloading disabled as well.
//
// clang 22 does not know fb_preserve, which only spells out the default.
// mapping/use_device_ptr/target_data_use_device_ptr_class_member_fallback_preserve.cpp
// mapping/use_device_ptr/target_data_use_device_ptr_class_member_ref_fallback_preserve.cpp
// mapping/use_device_ptr/target_data_use_device_ptr_var_ref_fallback_preserve.cpp
CASE(fallback_preserves) { Owner().fallbacks(); }

extern "C" void __tgt_target_data_begin(int64_t device, int32_t count, void **bases, void **begins, int64_t *sizes, int64_t *types);

// Nor does it know fb_nullify, so this passes its bit by hand.
// mapping/use_device_ptr/target_data_use_device_ptr_class_member_fallback_nullify.cpp
// mapping/use_device_ptr/target_data_use_device_ptr_class_member_ref_fallback_nullify.cpp
// mapping/use_device_ptr/target_data_use_device_ptr_var_ref_fallback_nullify.cpp
CASE(fallback_nullifies) {
	const int64_t return_param = 0x40, nullify = 0x8000;
	int absent, there;
	void *bases[] = {&absent, &absent, &there}, *begins[] = {&absent, &absent, &there};
	int64_t sizes[3] = {}, types[] = {return_param, return_param | nullify, return_param | nullify};
#pragma omp target enter data map(alloc : there)
	__tgt_target_data_begin(-1, 3, bases, begins, sizes, types);
	CHECK(bases[0] == &absent && bases[1] == (getenv("OMP_TARGET_OFFLOAD") ? &absent : nullptr) && bases[2] == MAPPED(&there));
}
