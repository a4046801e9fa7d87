//go:build linux

// The entry points that clang's output calls.
#include <stdlib.h>

#include "_cgo_export.h"

// The library starts on its first call, and never stops: a destructor may still need it.
void __tgt_rtl_init(void) {}
void __tgt_rtl_deinit(void) {}
void __tgt_init_all_rtls(void) {}

// A child of fork may load libraries and exit, as long as it does not offload.
void __tgt_register_lib(descriptor *library) {
	if (!forked) {
		admit(__func__);
		goRegister(library);
	}
}

void __tgt_unregister_lib(descriptor *library) {
	if (!forked) {
		admit(__func__);
		goUnregister(library);
	}
}

void __tgt_register_requires(int64_t flags) {
	admit(__func__);
	goRequire(flags);
}

// chosen resolves -1, which clang passes for a construct without a device clause.
static inline int64_t chosen(int64_t device) { return device == -1 ? default_device() : device; }

#define ARRAYS int32_t count, uintptr_t *bases, uintptr_t *begins, int64_t *sizes, int64_t *types
#define DEPENDENCES int32_t dependence_count, void *dependences, int32_t unaliased_count, void *unaliased

// clang wraps a nowait construct in a task, which libomp runs once its dependences are met. So the
// nowait entry points have nothing left to wait for, and nothing to gain by returning early.
#define DATA_CONSTRUCT(name, operation)                                                                   \
	void name##_mapper(location *at, int64_t device, ARRAYS, uintptr_t *names, uintptr_t *mappers) {      \
		admit(__func__);                                                                                  \
		goData(operation, at, chosen(device), count, &(map_arrays){bases, begins, sizes, types, names, mappers}); \
	}                                                                                                     \
	void name##_nowait_mapper(location *at, int64_t device, ARRAYS, uintptr_t *names, uintptr_t *mappers, \
	                          DEPENDENCES) {                                                              \
		name##_mapper(at, device, count, bases, begins, sizes, types, names, mappers);                    \
	}                                                                                                     \
	void name(int64_t device, ARRAYS) {                                                                   \
		name##_mapper(NULL, device, count, bases, begins, sizes, types, NULL, NULL);                      \
	}                                                                                                     \
	void name##_nowait(int64_t device, ARRAYS, DEPENDENCES) { name(device, count, bases, begins, sizes, types); }

DATA_CONSTRUCT(__tgt_target_data_begin, DATA_BEGIN)
DATA_CONSTRUCT(__tgt_target_data_end, DATA_END)
DATA_CONSTRUCT(__tgt_target_data_update, DATA_UPDATE)

// Any result but 0 makes the caller run the region on the host.
int __tgt_target_kernel(location *at, int64_t device, int32_t teams, int32_t threads, void *region,
                        kernel_arguments *arguments) {
	admit(__func__);
	return goLaunch(at, chosen(device), (uintptr_t)region, arguments) ? 0 : -1;
}

int __tgt_target_kernel_nowait(location *at, int64_t device, int32_t teams, int32_t threads, void *region,
                               kernel_arguments *arguments, DEPENDENCES) {
	return __tgt_target_kernel(at, device, teams, threads, region, arguments);
}

// libomp calls this to ask whether a task's construct has ended. A null handle means yes.
void __tgt_target_nowait_query(void **handle) { *handle = NULL; }

int64_t __tgt_mapper_num_components(component_list *list) { return list->end - list->begin; }

void __tgt_push_mapper_component(component_list *list, uintptr_t base, uintptr_t begin, int64_t size, int64_t type,
                                 uintptr_t name) {
	if (list->end == list->limit) {
		size_t count = list->end - list->begin, room = count < 16 ? 16 : 2 * count;
		list->begin = realloc(list->begin, room * sizeof(component));
		if (!list->begin)
			fatal("out of memory for the %zu components of a mapper", count);
		list->end = list->begin + count;
		list->limit = list->begin + room;
	}
	*list->end++ = (component){base, begin, size, type, name};
}
