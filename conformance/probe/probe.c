// The kernels that CheckPlugin launches. They build for amdgcn and nvptx with
// clang -ffreestanding -nogpulib, and otherwise for the stand-in drivers' host threads.

typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

#if defined(__AMDGCN__) || defined(__NVPTX__)
#include <gpuintrin.h>
#define KERNEL(name, type) __attribute__((visibility("protected"))) __gpu_kernel void name(type args)
#define THREAD __gpu_thread_id_x()
#define THREADS __gpu_num_threads_x()
#define TEAM __gpu_block_id_x()
#define TEAMS __gpu_num_blocks_x()
#define BARRIER __gpu_sync_threads()
#define TEAM_MEMORY probe_team_memory
#define BIAS probe_bias
extern __gpu_local u32 probe_team_memory[] __attribute__((visibility("default")));
__attribute__((visibility("protected"))) u32 probe_bias[2] = {7, 11};
#else
#include <standin_kernel.h>
#define KERNEL(name, type)                                                                    \
  static void name##_body(type args, const struct standin_thread *t);                         \
  void name(const void *args, const struct standin_thread *t) { name##_body(*(const type *)args, t); } \
  static void name##_body(type args, const struct standin_thread *t)
#define THREAD t->thread[0]
#define THREADS t->threads[0]
#define TEAM t->team[0]
#define TEAMS t->teams[0]
#define BARRIER t->barrier()
#define TEAM_MEMORY ((u32 *)t->shared)
#define BIAS ((u32 *)t->variable("probe_bias"))
#endif

struct step {
  u32 *y;
  const u32 *x;
  u32 n, factor;
};

// y = y*factor + x, which tells the order of launches apart.
KERNEL(probe_step, struct step) {
  for (u32 i = TEAM * THREADS + THREAD; i < args.n; i += TEAMS * THREADS)
    args.y[i] = args.y[i] * args.factor + args.x[i];
}

struct shape {
  u32 *out;
};

// Each thread reports the launch size, and the number of the thread opposite in its team
// plus probe_bias[1]. It needs four bytes of team memory for each thread.
KERNEL(probe_shape, struct shape) {
  TEAM_MEMORY[THREAD] = TEAM * THREADS + THREAD;
  BARRIER;
  u32 *out = args.out + 3 * (TEAM * THREADS + THREAD);
  out[0] = TEAMS;
  out[1] = THREADS;
  out[2] = TEAM_MEMORY[THREADS - 1 - THREAD] + BIAS[1];
}
