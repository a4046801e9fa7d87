// Macros for the GPU form of kernels, built on what gpu.h says of the hardware.

#include "common.h"
#include <gpu.h>

// KERNEL starts the definition of a kernel whose arguments are a struct of that many 64-bit words.
#define KERNEL(name, words)                                \
  struct name##_arguments { u64 word[words]; };            \
  INLINE void name##_thread(ptr args);                     \
  GPU_KERNEL(name, struct name##_arguments, name##_thread) \
  INLINE void name##_thread(ptr args)
#define CONTEXT struct context context = {0}, *const cx = &context
#define CALLEE ptr args = cx->args

// RECORD sets abi.State.Failed. Only the first thread of the launch to set it reports its panic to the host.
#define RECORD(details, has_texts)                                                   \
  if (atomic_swap((u32 *)GLOBAL(*(ptr *)(args + ARGS_STATE)), 1) == 0 && cx->site != ABORTED) \
    record((struct fault *)GLOBAL(*(ptr *)(args + ARGS_FAULT)), cx, details, has_texts)

#define ARGS args
#define STACK (RECURSION_STACK / 2)
#define RUNTIME_barrier() GPU_BARRIER()
#define RUNTIME_anyLane GPU_ANY_LANE
#define RUNTIME_clock() (u32)GPU_MICROSECONDS()
