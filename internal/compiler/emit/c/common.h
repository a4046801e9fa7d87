// Types and macros that the generated code of every target uses.

// The code names every block, parameter, result and vector type, whether or not anything refers to it.
#pragma clang diagnostic ignored "-Wunused-label"
#pragma clang diagnostic ignored "-Wunused-parameter"
#pragma clang diagnostic ignored "-Wunused-variable"
#pragma clang diagnostic ignored "-Wunused-but-set-variable"
#pragma clang diagnostic ignored "-Wunused-local-typedef"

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

// The operations of ir.BuiltinOp. They take scalars and vectors alike.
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

// The operations of ir.AtomicOp, which are sequentially consistent within the device. For PTX, clang drops the
// ordering of some atomics and widens the scope of others to the whole system. So there the atomics are
// relaxed, and explicit fences order them.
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

// This addition orders no other access, and takes floats too.
#define atomic_relaxed_add(p, x) __scoped_atomic_fetch_add(p, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

// These serve flags, and order no other access either. On a GPU a volatile load also sees what the host stores.
#define atomic_relaxed_load(p) (*(volatile __typeof__(*p) *)(p))
#define atomic_relaxed_store(p, x) atomic_relaxed_load(p) = x

// The state of one thread. A thread never traps, because that would end the process or ruin the GPU's context.
// It records its panic here and returns, and so do its callers, unless they catch the panic. The entry point then
// reports the panic to the host.
struct context {
  u32 site; // the number of the panic's fault, or ABORTED, or 0 if there is no panic
  bool fatal; // no deferred call may see the panic
  u64 details[FAULT_ARGS];
  ptr texts[FAULT_ARGS]; // the bytes of each string, whose length is the detail with the same index
  ptr args, host;
  u64 arena[ARENA_WORDS]; // belongs to the kernel runtime
};

#define MACHINE_arena ((ptr)cx->arena)

// ABORTED is the site of a thread that ends because of another's panic.
#define ABORTED ~0u

#define RUNTIME_abort() cx->site = ABORTED
#define RUNTIME_isFatal() cx->fatal

// A saved panic has abi.SavedPanicSize bytes.
#define RUNTIME_savePanic(saved) save_panic(cx, (u64 *)saved)
#define RUNTIME_restorePanic(saved) restore_panic(cx, (u64 *)saved)

INLINE void save_panic(struct context *cx, u64 *saved) {
  saved[0] = cx->site, cx->site = 0;
#pragma unroll
  for (int i = 0; i < FAULT_ARGS; i++)
    saved[1 + 2 * i] = cx->details[i], saved[2 + 2 * i] = (u64)cx->texts[i], cx->texts[i] = 0;
}

INLINE void restore_panic(struct context *cx, const u64 *saved) {
  cx->site = saved[0];
#pragma unroll
  for (int i = 0; i < FAULT_ARGS; i++)
    cx->details[i] = saved[1 + 2 * i], cx->texts[i] = (ptr)saved[2 + 2 * i];
}

// This is abi.FaultRecord.
struct fault {
  u64 site, details[FAULT_ARGS];
  char text[FAULT_TEXT];
};

// Copies a panic to the host's record. details and has_texts are constants at each call, so that the loop
// unrolls and the context can stay in registers.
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
