//go:build linux

// The device routines. Those that return a status give 0 for success and -1 for failure.
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"
#include "libomp.h"

// Kernels ask for the number of devices from all their threads. Caching it here saves each from
// entering Go.
static atomic_int device_count = -1;

void set_device_count(int count) { device_count = count; }

int omp_get_num_devices(void) {
	if (device_count < 0) {
		admit(__func__);
		return goCountDevices();
	}
	return device_count;
}

int __tgt_get_num_devices(void) { return omp_get_num_devices(); } // libomp looks for this name first.
int omp_get_initial_device(void) { return omp_get_num_devices(); }
int omp_get_device_num(void) { return omp_get_num_devices(); }

// ROUTINE defines a routine that only calls a Go function.
#define ROUTINE(type, name, parameters, call) \
	type name parameters {                    \
		admit(__func__);                      \
		return call;                          \
	}

ROUTINE(int, omp_get_device_from_uid, (char *uid), goDeviceFromUID(uid))
ROUTINE(const char *, omp_get_uid_from_device, (int device), goUIDFromDevice(device))
ROUTINE(int, __tgt_print_device_info, (int64_t device), goPrintDevice(device))
ROUTINE(void, __tgt_set_info_flag, (uint32_t flags), goSetInfo(flags))
ROUTINE(void, ompx_dump_mapping_tables, (void), goDumpTables())

ROUTINE(void *, omp_target_alloc, (size_t size, int device), goAllocate(DEVICE_MEMORY, size, device))
ROUTINE(void *, llvm_omp_target_alloc_device, (size_t size, int device), goAllocate(DEVICE_MEMORY, size, device))
ROUTINE(void *, llvm_omp_target_alloc_host, (size_t size, int device), goAllocate(HOST_MEMORY, size, device))
ROUTINE(void *, llvm_omp_target_alloc_shared, (size_t size, int device), goAllocate(SHARED_MEMORY, size, device))
ROUTINE(void, omp_target_free, (void *p, int device), goFree(DEVICE_MEMORY, p, device))
ROUTINE(void, llvm_omp_target_free_device, (void *p, int device), goFree(DEVICE_MEMORY, p, device))
ROUTINE(void, llvm_omp_target_free_host, (void *p, int device), goFree(HOST_MEMORY, p, device))
ROUTINE(void, llvm_omp_target_free_shared, (void *p, int device), goFree(SHARED_MEMORY, p, device))
ROUTINE(void *, llvm_omp_target_lock_mem, (void *p, size_t size, int device), goLock(p, size, device))
ROUTINE(void, llvm_omp_target_unlock_mem, (void *p, int device), goUnlock(p, device))

ROUTINE(int, omp_target_is_present, (void *p, int device), goIsPresent(p, device))
ROUTINE(int, omp_target_is_accessible, (void *p, size_t size, int device), goIsAccessible(p, size, device))
ROUTINE(void *, omp_get_mapped_ptr, (void *p, int device), goMappedPointer(p, device))
ROUTINE(int, omp_target_associate_ptr, (void *host, void *storage, size_t size, size_t offset, int device),
        goAssociate(host, storage, size, offset, device))
ROUTINE(int, omp_target_disassociate_ptr, (void *host, int device), goDisassociate(host, device))

ROUTINE(void *, omp_target_memset, (void *p, int value, size_t size, int device), goMemset(p, value, size, device))
ROUTINE(int, omp_target_memcpy,
        (void *dst, void *src, size_t size, size_t dst_offset, size_t src_offset, int to, int from),
        goCopy(dst, src, size, dst_offset, src_offset, to, from))

// Only a GPU's kernels have dynamic shared memory.
void *llvm_omp_target_dynamic_shared_alloc(void) { return NULL; }

// With both pointers null this returns how many dimensions it can copy.
int omp_target_memcpy_rect(void *dst, void *src, size_t element, int rank, size_t *volume, const size_t *dst_offsets,
                           const size_t *src_offsets, const size_t *dst_shape, const size_t *src_shape, int to,
                           int from) {
	if (!dst && !src)
		return INT_MAX;
	admit(__func__);
	return goCopyRect(&(array_place){dst, dst_offsets, dst_shape, to},
	                  &(array_place){src, src_offsets, src_shape, from}, element, rank, volume);
}

// The asynchronous routines run as tasks of libomp, because taskwait and depend must see them.
// A transfer holds the arguments of one such routine. For a rectangle, its five arrays follow in
// memory.
typedef struct {
	enum { COPY, RECTANGLE, FILL } what;
	void *dst, *src;
	size_t size, dst_offset, src_offset;
	int to, from, rank, value;
} transfer;

enum { RECTANGLE_ARRAYS = 5 };

static int32_t run_transfer(int32_t thread, task *self) {
	transfer *t = self->shared;
	size_t *a = (size_t *)(t + 1), n = t->rank;
	switch (t->what) { // Each reports its own failure.
	case COPY:
		omp_target_memcpy(t->dst, t->src, t->size, t->dst_offset, t->src_offset, t->to, t->from);
		break;
	case RECTANGLE:
		omp_target_memcpy_rect(t->dst, t->src, t->size, n, a, a + n, a + 2 * n, a + 3 * n, a + 4 * n, t->to, t->from);
		break;
	case FILL:
		omp_target_memset(t->dst, t->value, t->size, t->to);
		break;
	}
	return 0;
}

// clang puts the number of a depobj's dependences in the slot before them.
static size_t length_of(const dependence *object) { return object[-1].address; }

// submit makes a task of libomp that runs t after the dependences of the depobj objects.
static int submit(const char *routine, transfer t, const size_t *const *arrays, int count, dependence **objects) {
	admit(routine);
	if (!__kmpc_omp_target_task_alloc)
		fatal("%s needs libomp, which the program has not loaded", routine);
	size_t total = 0, array_size = t.rank * sizeof(size_t);
	for (int i = 0; i < count; i++)
		total += length_of(objects[i]);
	dependence *list = malloc((total + 1) * sizeof *list), *next = list;
	if (!list)
		return -1;
	for (int i = 0; i < count; next += length_of(objects[i++]))
		memcpy(next, objects[i], length_of(objects[i]) * sizeof *list);

	int32_t thread = __kmpc_global_thread_num(NULL);
	task *work = __kmpc_omp_target_task_alloc(NULL, thread, 0, sizeof(task), sizeof t + RECTANGLE_ARRAYS * array_size,
	                                          run_transfer, -1);
	transfer *kept = memcpy(work->shared, &t, sizeof t);
	for (int i = 0; arrays && i < RECTANGLE_ARRAYS; i++)
		memcpy((size_t *)(kept + 1) + i * t.rank, arrays[i], array_size);
	__kmpc_omp_task_with_deps(NULL, thread, work, total, list, 0, NULL);
	free(list);
	return 0;
}

int omp_target_memcpy_async(void *dst, void *src, size_t size, size_t dst_offset, size_t src_offset, int to, int from,
                            int count, dependence **objects) {
	if (!dst || !src)
		return -1;
	return submit(__func__, (transfer){COPY, dst, src, size, dst_offset, src_offset, to, from}, NULL, count, objects);
}

int omp_target_memcpy_rect_async(void *dst, void *src, size_t element, int rank, const size_t *volume,
                                 const size_t *dst_offsets, const size_t *src_offsets, const size_t *dst_shape,
                                 const size_t *src_shape, int to, int from, int count, dependence **objects) {
	if (!dst && !src)
		return INT_MAX;
	if (!dst || !src || element == 0 || rank < 1 || !volume || !dst_offsets || !src_offsets || !dst_shape || !src_shape)
		return -1;
	const size_t *arrays[RECTANGLE_ARRAYS] = {volume, dst_offsets, src_offsets, dst_shape, src_shape};
	return submit(__func__, (transfer){RECTANGLE, dst, src, element, .to = to, .from = from, .rank = rank}, arrays,
	              count, objects);
}

void *omp_target_memset_async(void *p, int value, size_t size, int device, int count, dependence **objects) {
	if (p && size != 0)
		submit(__func__, (transfer){FILL, p, .size = size, .to = device, .value = value}, NULL, count, objects);
	return p;
}
