// Cases whose output and exit matter. The test has each one's, and knows some by their lines.
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>
#include "cases.h"

void __tgt_activate_record_replay(void);
void __tgt_register_requires(int64_t flags);
void __tgt_set_info_flag(uint32_t flags);
void ompx_dump_mapping_tables(void);
void *llvm_omp_target_alloc_shared(size_t size, int device);
void llvm_omp_target_free_host(void *p, int device);

static int samples[8];

CASE(extension) {
#pragma omp target enter data map(to : samples[0 : 4])
#pragma omp target map(samples[2 : 4])
	samples[2]++;
}

CASE(absent) {
#pragma omp target enter data map(present, to : samples)
}

CASE(absent_in_update) {
#pragma omp target update to(present : samples)
}

CASE(no_such_device) {
#pragma omp target device(7)
	{}
}

CASE(no_such_device_in_routine) { omp_target_alloc(1, -3); }

CASE(no_room) {
	char *large = calloc(1, 2 << 20);
#pragma omp target enter data map(to : large[0 : 2 << 20])
}

CASE(bad_address) {
	char *wild = (char *)0x7000;
#pragma omp target enter data map(to : wild[0 : 8])
}

// The cores share a large copy, and only the last one's part is bad.
CASE(bad_address_in_large_copy) {
	enum { SIZE = 64 << 20 };
	char *large = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(mprotect(large, SIZE / 2, PROT_READ) == 0);
#pragma omp target enter data map(to : large[0 : SIZE])
}

CASE(kernel_crashes) {
	volatile int *wild = (int *)0x7000;
#pragma omp target
	*wild = 1;
}

// As in "program | head".
CASE(kernel_writes_to_closed_pipe) {
	int ends[2];
	CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
#pragma omp target
	write(ends[1], "x", 1);
}

CASE(strides_of_two_members) {
	struct {
		int before, a[8], b[8];
	} s;
#pragma omp target update to(s.a[0 : 2 : 2], s.b[0 : 2 : 2])
}

CASE(double_free) {
	void *p = omp_target_alloc(8, 0);
	omp_target_free(p, 0);
	omp_target_free(p, 0);
}

CASE(copy_to_freed) {
	void *p = omp_target_alloc(8, 0);
	omp_target_free(p, 0);
	CHECK(omp_target_memcpy(p, samples, 8, 0, 0, 0, HOST) == -1);
}

// sanitizer/free_wrong_ptr_kind.cpp
CASE(free_of_another_kind) { llvm_omp_target_free_host(llvm_omp_target_alloc_shared(8, 0), 0); }

CASE(unsupported) { __tgt_activate_record_replay(); }

CASE(requirements_differ) {
	__tgt_register_requires(0x8);
	__tgt_register_requires(0x1);
}

CASE(where) {
	int on_host = 1;
#pragma omp target map(from : on_host)
	on_host = omp_is_initial_device();
	printf("%d devices, default %d, on the %s\n", omp_get_num_devices(), omp_get_default_device(), on_host ? "host" : "device");
}

CASE(tables) {
	puts("first");
	__tgt_set_info_flag(0x1);
#pragma omp target enter data map(to : samples[1 : 2])
	ompx_dump_mapping_tables();
}
