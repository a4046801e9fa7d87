// The kernels of kernels_test.go, as GPU forms: see device.Launch. They build for amdgcn and
// nvptx, which gives the images, and for the host, which is what the stand-in drivers run.

typedef __INT64_TYPE__ i64;

#if defined(__AMDGCN__) || defined(__NVPTX__)
#include <gpuintrin.h>
#define KERNEL(name, type) __attribute__((visibility("protected"))) __gpu_kernel void name(type args)
#define TEAM __gpu_block_id_x()
#define TEAMS __gpu_num_blocks_x()
#else
#include <standin_kernel.h>
#define KERNEL(name, type)                                                                           \
  static void name##_body(type args, const struct standin_thread *t);                                \
  void name(const void *args, const struct standin_thread *t) { name##_body(*(const type *)args, t); } \
  static void name##_body(type args, const struct standin_thread *t)
#define TEAM t->team[0]
#define TEAMS t->teams[0]
#endif

struct slice {
  i64 *data, len, cap;
};

struct node {
  i64 sum;
  struct slice row, extra;
  struct node *next;
  struct { const char *data; i64 len; } name;
};

struct params {
  struct slice dst, a, b;
  struct node *root;
  i64 n;
};

struct launch {
  struct params *params;
  int device, thread_limit, threads, auto_threads;
  unsigned *failed, *leader_failed;
  void *fault;
  i64 *arena, arena_size;
};

struct arguments {
  struct launch launch;
  struct params p;
};

KERNEL(add, struct arguments) {
  for (i64 i = 0; i < args.p.dst.len; i++)
    args.p.dst.data[i] = args.p.a.data[i] + args.p.b.data[i];
}

KERNEL(visit, struct arguments) {
  struct node *n = args.p.root;
  for (i64 i = 0; i < args.p.n; i++, n = n->next) {
    n->sum = n->row.data[0] + n->name.len + (n->extra.len ? n->extra.data[0] : 0);
    n->row.data[n->row.len - 1] = n->sum;
  }
}

KERNEL(count, struct arguments) {
  __atomic_fetch_add(&args.p.root->row.data[0], args.p.a.data[args.p.n], __ATOMIC_RELAXED);
}

KERNEL(total, struct launch) {
  struct params *p = args.params;
  i64 *own = args.arena + TEAM * args.arena_size / 8;
  own[0] = 0;
  for (i64 i = TEAM; i < p->a.len; i += TEAMS)
    own[0] += p->a.data[i] * p->b.data[0];
  __atomic_fetch_add(&p->dst.data[0], own[0], __ATOMIC_RELAXED);
}
