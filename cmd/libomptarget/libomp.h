// The parts of libomp that this library uses. libomp is LLVM's host runtime, and owns the program's
// tasks and control variables. The references are weak, so that the library builds without LLVM and
// loads without libomp.
#pragma once

#include "abi.h"

typedef struct {
	uintptr_t address;
	size_t size;
	uint8_t kind;
} dependence;

typedef struct task task;
typedef int32_t task_body(int32_t thread, task *self);
struct task {
	void *shared;
	task_body *body;
	int32_t part;
	void *reserved[2];
};

#define WEAK __attribute__((weak))
WEAK int omp_get_default_device(void);
WEAK void omp_set_default_device(int device);
WEAK int32_t __kmpc_global_thread_num(location *at);
WEAK task *__kmpc_omp_target_task_alloc(location *at, int32_t thread, int32_t flags, size_t task_size,
                                        size_t shared_size, task_body *body, int64_t device);
WEAK int32_t __kmpc_omp_task_with_deps(location *at, int32_t thread, task *t, int32_t count, dependence *list,
                                       int32_t unaliased_count, dependence *unaliased);
WEAK void __kmpc_omp_wait_deps(location *at, int32_t thread, int32_t count, dependence *list,
                               int32_t unaliased_count, dependence *unaliased);
