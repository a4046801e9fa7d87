
// Triad and dot as a CUDA programmer writes them, for the same loops with directives to be measured
// against. This file follows the probes' source, and uses its macros.
//
// Every access has 16 bytes and none is checked, so n counts pairs. A team has BLOCK threads.

#define BLOCK 256
typedef double pair __attribute__((vector_size(16)));

#if defined(__AMDGCN__) || defined(__NVPTX__)
static __gpu_local double partial[BLOCK] __attribute__((loader_uninitialized));
#else
static double partial[BLOCK];
#endif

struct streams {
  pair *__restrict out;
  const pair *__restrict x, *__restrict y;
  double scalar;
  u64 n;
};

// It has a thread for each pair.
KERNEL(hand_triad, struct streams) {
  u32 i = TEAM * BLOCK + THREAD;
  if (i < args.n) args.out[i] = args.x[i] + args.scalar * args.y[i];
}

// It has as many teams as fill the GPU. Each leaves its sum in the host's memory, which saves
// both atomics and a copy.
KERNEL(hand_dot, struct streams) {
  u32 n = args.n, stride = TEAMS * BLOCK, i = TEAM * BLOCK + THREAD;
  pair even = {0}, odd = {0};
  for (; i + stride < n; i += 2 * stride) { // Four loads are under way at once.
    even += args.x[i] * args.y[i];
    odd += args.x[i + stride] * args.y[i + stride];
  }
  if (i < n) even += args.x[i] * args.y[i];
  even += odd;
  partial[THREAD] = even[0] + even[1];
  for (u32 half = BLOCK / 2; half > 0; half /= 2) {
    BARRIER;
    if (THREAD < half) partial[THREAD] += partial[THREAD + half];
  }
  if (THREAD == 0) ((double *)args.out)[TEAM] = partial[0];
}
