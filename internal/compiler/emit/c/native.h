// Macros for native code. The host calls a kernel to run one thread in each of a range of teams. In vectorised
// code, that thread spreads its iterations over SIMD lanes. host points to an abi.Host.

#include "common.h"

#define THREAD(name) static __attribute__((noinline)) void name(ptr args, ptr host)
#define HOST_WORD(offset) *(u64 *)(host + offset)
#define KERNEL(name)                                                                        \
  THREAD(name##_thread);                                                                     \
  __attribute__((visibility("default"))) void name(ptr host) {                              \
    do name##_thread((ptr)HOST_WORD(HOST_LAUNCH), host);                                    \
    while (!HOST_WORD(HOST_FAULT) && ++HOST_WORD(HOST_TEAM) < HOST_WORD(HOST_END_TEAM));    \
  }                                                                                         \
  THREAD(name##_thread)
#define CONTEXT struct context context = {.host = host}, *const cx = &context
#define CALLEE ptr args = cx->args, host = cx->host
#define RECORD(details, has_texts) if (cx->site != ABORTED) record((struct fault *)(host + HOST_FAULT), cx, details, has_texts)

#define ARGS args
#define GLOBAL(p) p
#define MACHINE_host host
#define RUNTIME_callHost(request, a, b) (*(u64(**)(ptr, u64, u64, u64))host)(host, request, a, b)

// This marks a loop that seldom runs. The empty asm keeps clang from spending time and space on vectorising it.
#define RUNTIME_cold() __asm__ volatile("")

// Clang may compute a loop's trip count or final values in more than 64 bits. It then divides through these
// functions of its runtime library, which is not linked.
typedef unsigned __int128 u128;
static __attribute__((noinline)) u128 divide_wide(u128 n, u128 d, bool wants_rest) {
  if (!(n >> 64 | d >> 64)) return wants_rest ? (u64)n % (u64)d : (u64)n / (u64)d;
  u128 quotient = 0;
#pragma nounroll
  for (int shift = 127; shift >= 0; shift--)
    if (n >> shift >= d) n -= d << shift, quotient |= (u128)1 << shift;
  return wants_rest ? n : quotient;
}
INLINE u128 negate_if(bool negative, u128 x) { return negative ? -x : x; }
u128 __udivti3(u128 n, u128 d) { return divide_wide(n, d, 0); }
u128 __umodti3(u128 n, u128 d) { return divide_wide(n, d, 1); }
u128 __divti3(u128 n, u128 d) { return negate_if((n ^ d) >> 127, __udivti3(negate_if(n >> 127, n), negate_if(d >> 127, d))); }
u128 __modti3(u128 n, u128 d) { return negate_if(n >> 127, __umodti3(negate_if(n >> 127, n), negate_if(d >> 127, d))); }

// The stack that recursion may use. Go's OS threads have the system's default stack, of which this is a safe
// part.
#define STACK (1 << 20)

// The number of lanes: WIDE for kernels that mostly use 64-bit values, and NARROW for 32-bit ones. Either fills
// two hardware vectors, which hides the latency of each operation.
#if defined(__AVX512F__)
#define WIDE 16
#elif defined(__AVX2__)
#define WIDE 8
#else
#define WIDE 4
#endif
#define NARROW (2 * WIDE)

// LANES declares the vector types for n lanes, the vector IOTA = {0, 1, 2, ...}, and the masks NONE and ALL.
#define VECTOR(type, name) typedef type __attribute__((ext_vector_type(lanes))) name
#define LANES(n)                                                        \
  enum { lanes = n };                                                   \
  VECTOR(bool, mask);                                                   \
  VECTOR(u8, vu8); VECTOR(u16, vu16); VECTOR(u32, vu32); VECTOR(u64, vu64); \
  VECTOR(s8, vs8); VECTOR(s16, vs16); VECTOR(s32, vs32); VECTOR(s64, vs64); \
  VECTOR(f32, vf32); VECTOR(f64, vf64);                                 \
  vu64 IOTA = 0;                                                        \
  FOR_ALL IOTA[i] = i;                                                  \
  const mask NONE = CONVERT(mask, (vu8)0), ALL = ~NONE

#define MACHINE_lanes lanes
#define MACHINE_lane 0
#define CONVERT(type, x) __builtin_convertvector(x, type)
#define ANY(m) __builtin_reduce_or(m)
#define HAS(m, i) (bool)CONVERT(vu8, m)[i]
#define FIRST(m) ({ int first = 0; while (!HAS(m, first)) first++; first; })
#define FOR_ALL for (int i = 0; i < lanes; i++)
#define FOR_EACH(m) FOR_ALL if (HAS(m, i))

#define LOAD(type, p) ({ type loaded; __builtin_memcpy(&loaded, p, sizeof loaded); loaded; })
#define STORE(type, p, x) ({ type stored = x; __builtin_memcpy(p, &stored, sizeof stored); })
#define LOAD_SOME(type, element, p, m) __builtin_masked_load(m, (element *)(p), (type)0)
#define STORE_SOME(element, p, x, m) __builtin_masked_store(m, x, (element *)(p))

// CONTIGUOUS tests whether the lanes' addresses are those of consecutive elements. WITHIN tests whether the
// indices first, first + step, ... of all lanes are below length.
#define CONTIGUOUS(addresses, size) !ANY(CONVERT(mask, addresses != addresses[0] + IOTA * size))
#define WITHIN(first, step, length) (length > (lanes - 1) * step && first < length - (lanes - 1) * step)

// The high 64 bits of each unsigned product, from four multiplications of 32-bit halves.
#define MUL_HIGH(x, y) ({                                      \
  vu64 a = x, b = y, low = 0xffffffff;                         \
  vu64 middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32); \
  (a >> 32) * (b >> 32) + (middle >> 32) + (((a & low) * (b >> 32) + (middle & low)) >> 32); })
