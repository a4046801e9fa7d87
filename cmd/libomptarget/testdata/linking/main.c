// Programs of several files. The comments name the tests of LLVM, under offload/test, that each case stands for.
#include <ctype.h>
#include <dlfcn.h>

#include "../cases.h"

int chosen = 100;
extern int level, only_weak, ordinary;
int raised(void), level_here(void), sum_on_device(void);
void raise_on_device(void);
#pragma omp declare target enter(chosen, only_weak, level, raised)

// offloading/static_linking.c, offloading/weak.c and offloading/extern.c
CASE(static_library) {
	chosen = only_weak = 0;
	CHECK(sum_on_device() == 102);
#pragma omp target update from(chosen, only_weak)
	CHECK(chosen == 100 && only_weak == 2);
	int seen;
#pragma omp target map(from : seen)
	seen = ordinary;
	CHECK(seen == 3);
	ordinary = 4;
#pragma omp target update to(ordinary)
#pragma omp target map(from : seen)
	seen = ordinary;
	CHECK(seen == 4);
}

// offloading/dynamic_module.c and offloading/shared_lib_fp_mapping.c
CASE(shared_library) {
	int (*f)(void) = level_here, seen;
	raise_on_device();
#pragma omp target map(from : seen)
	seen = f();
	CHECK(seen == 43 && f() == 42);
}

// offloading/shared_lib_global_var.c
CASE(variable_of_shared_library) {
	int first;
	level = 0;
#pragma omp target map(from : first)
	first = level;
	CHECK(first == 42);
	for (int device = 0; device < 2; device++) {
		level = 1000 * device;
#pragma omp target update to(level) device(device)
	}
	level = -1;
#pragma omp target device(1)
	level += toupper('a') == 'A' ? 10 : 0, raised();
	CHECK(level == -1);
#pragma omp target update from(level) device(1)
	CHECK(level == 1011);
#pragma omp target update from(level) device(0)
	CHECK(level == 0);
}

// offloading/dynamic_module_load.c
CASE(opened_and_closed) {
	CHECK(sum_on_device() == 102); // The device is in use before the library comes.
	for (int round = 0; round < 4; round++) {
		void *plugin = dlopen("libplugin.so", RTLD_NOW);
		CHECK(plugin);
		int last = 0, *calls = dlsym(plugin, "calls"), (*call)(void) = dlsym(plugin, "call");
		*(int **)dlsym(plugin, "report") = &last;
		CHECK(call() == 12 && *calls == 10 && PRESENT(calls));
		CHECK(dlclose(plugin) == 0 && last == 13);
		if (round % 2 == 0) // Otherwise it comes back before anything has seen it gone.
			CHECK(!PRESENT(calls) && sum_on_device() == 102);
	}
}

CASE(open_at_exit) {
	CHECK(dlopen("libplugin.so", RTLD_NOW));
	exit(0); // The library's destructor has the last word.
}
