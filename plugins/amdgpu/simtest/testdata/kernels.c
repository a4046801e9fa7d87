// MGPUSim lacks many instructions, so these kernels are small and index with 32 bits.
#include <gpuintrin.h>

#define EXPORT __attribute__((visibility("protected")))
#define AT(type, base, i) (*(type *)((char *)(base) + (uint32_t)((i) * sizeof(type))))

// The two sizes come from the hidden arguments.
#define THREAD __gpu_thread_id_x()
#define THREADS __gpu_num_threads_x()
#define TEAM __gpu_block_id_x()
#define TEAMS (((const __gpu_constant uint32_t *)__builtin_amdgcn_implicitarg_ptr())[0])

struct saxpy {
  float *y;
  const float *x;
  float a;
  uint32_t n;
};

EXPORT __gpu_kernel void saxpy(struct saxpy args) {
  for (uint32_t i = TEAM * THREADS + THREAD; i < args.n; i += TEAMS * THREADS)
    AT(float, args.y, i) += args.a * AT(float, args.x, i);
}

EXPORT uint32_t bias = 7;
extern __gpu_local uint32_t dynamic[] __attribute__((visibility("default")));
static __gpu_local uint32_t fixed[256] __attribute__((loader_uninitialized));

// Each thread takes the value of the one opposite in its team, once through static LDS
// and once through dynamic LDS, and adds the bias. THREADS is a power of two.
EXPORT __gpu_kernel void mirror(uint32_t *values) {
  uint32_t *own = &AT(uint32_t, values, TEAM * THREADS + THREAD);
  fixed[THREAD] = *own;
  dynamic[THREAD] = *own << 1;
  __gpu_sync_threads();
  uint32_t opposite = THREAD ^ (THREADS - 1);
  *own = fixed[opposite] + dynamic[opposite] + bias;
}
