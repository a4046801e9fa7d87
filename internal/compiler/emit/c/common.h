// What the generated code of every target uses.

typedef _Bool bool;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef __INT8_TYPE__ s8;
typedef __INT16_TYPE__ s16;
typedef __INT32_TYPE__ s32;
typedef __INT64_TYPE__ s64;
typedef float f32;
typedef double f64;
typedef char *ptr;

#define INLINE static inline __attribute__((always_inline))
#define RARELY(x) __builtin_expect(!!(x), 0)
#define BITS(type, x) __builtin_bit_cast(type, x)

// These take numbers and vectors alike.
#define op_negate(x) (-(x))
#define op_abs __builtin_elementwise_abs
#define op_sqrt __builtin_elementwise_sqrt
#define op_floor __builtin_elementwise_floor
#define op_ceil __builtin_elementwise_ceil
#define op_trunc __builtin_elementwise_trunc
#define op_roundeven __builtin_elementwise_roundeven
#define op_fma __builtin_elementwise_fma
#define op_popcount __builtin_elementwise_popcount
#define op_clz(x) __builtin_elementwise_clzg(x, op_popcount(~(x) | (x)))
#define op_ctz(x) __builtin_elementwise_ctzg(x, op_popcount(~(x) | (x)))

// These are sequentially consistent on the device. Clang drops the order of some for PTX, and
// widens that of others to the whole system, so there fences of our own give it.
#ifdef __NVPTX__
#define ORDER __ATOMIC_RELAXED
#define ORDERED(x) ({ __nvvm_membar_gl(); __auto_type result = x; __nvvm_membar_gl(); result; })
#else
#define ORDER __ATOMIC_SEQ_CST
#define ORDERED(x) x
#endif
#define atomic_load(p) ORDERED(__scoped_atomic_load_n(p, ORDER, __MEMORY_SCOPE_DEVICE))
#define atomic_store atomic_swap
#define atomic_swap(p, x) ORDERED(__scoped_atomic_exchange_n(p, x, ORDER, __MEMORY_SCOPE_DEVICE))
#define atomic_add(p, x) ORDERED(__scoped_atomic_fetch_add(p, x, ORDER, __MEMORY_SCOPE_DEVICE))
#define atomic_and(p, x) ORDERED(__scoped_atomic_fetch_and(p, x, ORDER, __MEMORY_SCOPE_DEVICE))
#define atomic_or(p, x) ORDERED(__scoped_atomic_fetch_or(p, x, ORDER, __MEMORY_SCOPE_DEVICE))
#define atomic_compareandswap(p, old, next) \
  ORDERED(({ __auto_type expected = old; __scoped_atomic_compare_exchange_n(p, &expected, next, 0, ORDER, ORDER, __MEMORY_SCOPE_DEVICE); }))

// This one orders nothing else, and takes floats too.
#define atomic_relaxed_add(p, x) __scoped_atomic_fetch_add(p, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

// A thread never traps: that would end the process, or ruin the GPU's context. It notes its
// panic here and returns, and so do its callers. Its root then hands the panic to the host.
struct context {
  u32 site; // of the panic, or ABORTED, or 0
  u32 stack; // that recursion may have taken
  u64 details[FAULT_ARGS];
  ptr texts[FAULT_ARGS]; // of those details that are the lengths of strings
  ptr args, host;
};

// ABORTED is the site of a thread that ends because of another's panic.
#define ABORTED ~0u

struct fault {
  u64 site, details[FAULT_ARGS];
  char text[FAULT_TEXT];
};

// The numbers are constants, so that the context can stay in registers.
INLINE void record(struct fault *fault, const struct context *cx, int details, int has_texts) {
  u64 used = 0;
  fault->site = cx->site;
#pragma unroll
  for (int i = 0; i < details; i++) {
    fault->details[i] = cx->details[i];
#pragma nounroll
    for (u64 j = 0; has_texts && cx->texts[i] && j < cx->details[i] && used < FAULT_TEXT; j++)
      fault->text[used++] = cx->texts[i][j];
  }
}
