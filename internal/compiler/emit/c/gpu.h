// All that kernels know of AMD's and NVIDIA's hardware. Clang's header tells the two apart.

#include <gpuintrin.h>

#define GPU_KERNEL(name, type, thread) \
  __attribute__((visibility("protected"))) __gpu_kernel void name(type arguments) { thread((ptr)&arguments); }

#define MACHINE_hardwareThread __gpu_thread_id_x()
#define MACHINE_hardwareThreads __gpu_num_threads_x()
#define MACHINE_hardwareTeam __gpu_block_id_x()
#define MACHINE_hardwareTeams __gpu_num_blocks_x()

// The barrier also makes what the team has written visible to it. It does not wait for
// threads that have ended.
#ifdef __AMDGCN__
#define GPU_BARRIER() \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define GPU_ANY_LANE(b) (__builtin_amdgcn_ballot_w64(b) != 0)
#else
#define GPU_BARRIER() __nvvm_barrier_sync(0) // Unlike __syncthreads, it does not need the warp to be whole.
#define GPU_ANY_LANE(b) (b) // From sm_70 on, the lanes of a warp make progress one by one.
#endif

extern __gpu_local u64 omp_team_memory[] __attribute__((visibility("default")));
#define MACHINE_teamMemory ((ptr)omp_team_memory)

// An address among the arguments is one of the device's main memory, which is faster to know.
#define GLOBAL(p) ((ptr)(__gpu_global char *)(p))
