// Takes the place of the kernel compiler's gpu.h, so that its C for GPUs runs on a stand-in.

#include "standin_kernel.h"

#pragma GCC visibility push(hidden)
// The thread that is running. That is the same for as long as any caller can tell.
__attribute__((const)) const struct standin_thread *gpu_thread(void);
void gpu_run(void (*thread)(char *), const void *args, unsigned long size, const struct standin_thread *t);
void gpu_barrier(void);
unsigned long gpu_microseconds(void);
// The compiler reports each load and store. These report the rest.
void *gpu_access(const volatile void *p, unsigned long size);
void gpu_move(void *to, const void *from, unsigned long size);
void gpu_fill(void *to, int byte, unsigned long size);
#pragma GCC visibility pop

#define GPU_KERNEL(name, type, thread) \
	void name(const void *args, const struct standin_thread *t) { gpu_run(thread, args, sizeof(type), t); }

#define MACHINE_hardwareThread gpu_thread()->thread[0]
#define MACHINE_hardwareThreads gpu_thread()->threads[0]
#define MACHINE_hardwareTeam gpu_thread()->team[0]
#define MACHINE_hardwareTeams gpu_thread()->teams[0]
#define MACHINE_teamMemory ((ptr)gpu_thread()->shared)
#define GPU_ANY_LANE(b) (b)
#define GPU_BARRIER() gpu_barrier()
#define GPU_MICROSECONDS() gpu_microseconds()
#define GLOBAL(p) (p)

#define __builtin_memmove gpu_move
#define __builtin_memset gpu_fill
#define ACCESSED(p) ((__typeof__(p))gpu_access(p, sizeof *(p)))
#define __scoped_atomic_load_n(p, ...) __scoped_atomic_load_n(ACCESSED(p), __VA_ARGS__)
#define __scoped_atomic_store_n(p, ...) __scoped_atomic_store_n(ACCESSED(p), __VA_ARGS__)
#define __scoped_atomic_exchange_n(p, ...) __scoped_atomic_exchange_n(ACCESSED(p), __VA_ARGS__)
#define __scoped_atomic_compare_exchange_n(p, ...) __scoped_atomic_compare_exchange_n(ACCESSED(p), __VA_ARGS__)
#define __scoped_atomic_fetch_add(p, ...) __scoped_atomic_fetch_add(ACCESSED(p), __VA_ARGS__)
#define __scoped_atomic_fetch_and(p, ...) __scoped_atomic_fetch_and(ACCESSED(p), __VA_ARGS__)
#define __scoped_atomic_fetch_or(p, ...) __scoped_atomic_fetch_or(ACCESSED(p), __VA_ARGS__)
