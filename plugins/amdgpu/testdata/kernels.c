// Kernels whose packets and arguments the tests look at. They are never run.
#include <gpuintrin.h>

#define VISIBLE __attribute__((visibility("protected")))
#define KERNEL VISIBLE __gpu_kernel void

VISIBLE int table[5] = {2, 3, 5, 7, 11};

KERNEL bare(void) {}

// It has no hidden arguments, so its segment ends after 12 bytes.
KERNEL plain(int *p, int n) { *p = n; }

extern __gpu_local int dynamic[] __attribute__((visibility("default")));
static __gpu_local int fixed[100] __attribute__((loader_uninitialized));

KERNEL shaped(int *p) {
  fixed[__gpu_thread_id_x()] = __gpu_num_blocks_x();
  dynamic[__gpu_thread_id_x()] = __gpu_num_threads_x();
  __gpu_sync_threads();
  *p = fixed[*p] + dynamic[*p];
}

__attribute__((noinline)) static int depth(volatile int *p) { return *p ? depth(p + 1) * depth(p + 2) : 0; }
KERNEL recursive(int *p) { *p = depth(p); }

__attribute__((amdgpu_flat_work_group_size(1, 128))) KERNEL narrow(void) {}

struct wide {
  char bytes[3000];
};
KERNEL wide(struct wide w) { table[0] = w.bytes[__gpu_thread_id_x()]; }

#ifdef STRUCTORS
VISIBLE volatile int state;
__attribute__((constructor)) static void begin(void) { state = 1; }
__attribute__((destructor)) static void end(void) { state = 2; }
#endif
