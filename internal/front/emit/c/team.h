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
  if (atomic_swap((u32 *)GLOBAL(*(ptr *)(args + ARGS_STATE)), 1) == 0 && cx->site != LEFT) \
    record((struct fault *)GLOBAL(*(ptr *)(args + ARGS_FAULT)), cx, details, has_texts)

#define ARGS args
#define STACK (RECURSION_STACK / 2)
#define RUNTIME_barrier() GPU_BARRIER()

// A kernel that meets is a coroutine in a loop, which has its only barrier: see meet in package
// device. Each round gathers the news in one of three words, and clears that of the next but one.
#define ALIVE 1
#define PANICKED 2
#define TEAM_BEGIN                                        \
  u32 resume = 0, news = 0, round = 0;                    \
  if (MACHINE_hardwareThread == 0)                        \
    GPU_ROUNDS[0] = GPU_ROUNDS[1] = GPU_ROUNDS[2] = 0;    \
  GPU_BARRIER();                                          \
  for (;;) {                                              \
    switch (resume) {                                     \
    default: news = 0; goto meet;
#define TEAM_START case 0:; }
#define TEAM_END                                                                                   \
    news = PANICKED;                                                                               \
    goto meet;                                                                                     \
  done:                                                                                            \
    resume = ~0u, news = 0;                                                                        \
  meet:                                                                                            \
    if (news & ~__scoped_atomic_load_n(&GPU_ROUNDS[round], __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP)) \
      __scoped_atomic_fetch_or(&GPU_ROUNDS[round], news, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP); \
    GPU_BARRIER();                                                                                 \
    news = GPU_ROUNDS[round];                                                                      \
    if (MACHINE_hardwareThread == 0)                                                               \
      GPU_ROUNDS[round == 0 ? 2 : round - 1] = 0;                                                  \
    round = round == 2 ? 0 : round + 1;                                                            \
    if ((news & (ALIVE | PANICKED)) != ALIVE)                                                      \
      return;                                                                                      \
  }
