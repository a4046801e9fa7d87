// Everything that kernels know of AMD's and NVIDIA's hardware. Clang's gpuintrin.h hides most differences. A
// stand-in replaces this file.

#include <gpuintrin.h>

#define GPU_KERNEL(name, type, thread) \
  __attribute__((visibility("protected"))) __gpu_kernel void name(type arguments) { thread((ptr)&arguments); }

#define MACHINE_hardwareThread __gpu_thread_id_x()
#define MACHINE_hardwareThreads __gpu_num_threads_x()
#define MACHINE_hardwareTeam __gpu_block_id_x()
#define MACHINE_hardwareTeams __gpu_num_blocks_x()

// The barrier also makes the writes of each thread visible to its team. It does not wait for threads that have
// ended.
#ifdef __AMDGCN__
#define GPU_BARRIER() \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define GPU_ANY_LANE(b) (__builtin_amdgcn_ballot_w64(b) != 0)
#else
#define GPU_BARRIER() __nvvm_barrier_sync(0) // Unlike __syncthreads, it allows a divergent wave.
#define GPU_ANY_LANE(b) (b) // From sm_70 on, the lanes of a wave make progress independently.
#endif

// A clock that counts microseconds, to within a factor of two.
#ifdef __AMDGCN__
#define GPU_MICROSECONDS() (__builtin_readsteadycounter() >> 7) // It runs at 100 MHz.
#else
#define GPU_MICROSECONDS() (__builtin_readcyclecounter() >> 10)
#endif

extern __gpu_local u64 omp_team_memory[] __attribute__((visibility("default")));
#define MACHINE_teamMemory ((ptr)omp_team_memory)

// An address among the arguments points to global memory. Saying so avoids slower generic accesses.
#define GLOBAL(p) ((ptr)(__gpu_global char *)(p))
