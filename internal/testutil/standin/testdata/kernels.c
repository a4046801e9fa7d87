// Kernels for the stand-ins' own tests. A GPU's form gives only the signature.
#if defined(__AMDGCN__) || defined(__NVPTX__)
#include <gpuintrin.h>

#define EXPORT __attribute__((visibility("protected")))
#define KERNEL(name)                                                                                                             \
	EXPORT __gpu_kernel void name(uint32_t *p, uint32_t n) { p[__gpu_num_blocks_x()] = n + __gpu_num_threads_x(); }
KERNEL(append)
KERNEL(rotate)
KERNEL(trap)
KERNEL(orphan)

__attribute__((noinline)) static uint32_t walk(uint32_t *p, uint32_t n) { return n < 2 ? p[n] : walk(p, n - 1) * walk(p, n - 2); }
EXPORT __gpu_kernel void recurse(uint32_t *p, uint32_t n) { *p = walk(p, n); }

EXPORT uint32_t bias[2] = {7, 11};
EXPORT uint32_t *bias_address = &bias[1];
__attribute__((used)) static uint32_t local = 3;
#else
#include <standin_kernel.h>

struct args {
	uint32_t *p, n;
};

// Appends a decimal digit to *p.
void append(const struct args *a, const struct standin_thread *t) { *a->p = *a->p * 10 + a->n; }

// Each thread takes the value of the next one in its team, and adds bias[1].
void rotate(const struct args *a, const struct standin_thread *t) {
	uint32_t *shared = t->shared, *own = &a->p[t->team[0] * t->threads[0] + t->thread[0]];
	shared[t->thread[0]] = *own;
	t->barrier();
	*own = shared[(t->thread[0] + 1) % t->threads[0]] + ((uint32_t *)t->variable("bias"))[1];
}

void trap(const struct args *a, const struct standin_thread *t) { __builtin_trap(); }
#endif
