// A GPU's threads, on what "gpu.h" says of the hardware.

#include "common.h"
#include <gpu.h>

// Its arguments are a struct of as many words.
#define KERNEL(name, words)                                \
  struct name##_arguments { u64 word[words]; };            \
  INLINE void name##_thread(ptr args);                     \
  GPU_KERNEL(name, struct name##_arguments, name##_thread) \
  INLINE void name##_thread(ptr args)
#define CONTEXT struct context context = {0}, *const cx = &context
#define CALLEE ptr args = cx->args

// The first panic of a launch is the one that the host sees.
#define RECORD(details, has_texts)                                                   \
  if (atomic_swap((u32 *)GLOBAL(*(ptr *)(args + ARGS_STATE)), 1) == 0 && cx->site != ABORTED) \
    record((struct fault *)GLOBAL(*(ptr *)(args + ARGS_FAULT)), cx, details, has_texts)

#define ARGS args
#define STACK (RECURSION_STACK / 2)
#define RUNTIME_barrier() GPU_BARRIER()
#define RUNTIME_anyLane GPU_ANY_LANE
#define MACHINE_opaqueTrue 1
