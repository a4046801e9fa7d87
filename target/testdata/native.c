// Native kernels that are written by hand against package abi.
typedef unsigned long word;
double cbrt(double);

struct launch { struct params *params; int device, limit, gpu[2]; word more[5]; struct { long *data, len; } variables[]; };
struct params { long *s, len, cap, *sum, n; };
struct record { long *dst, value; };
struct host {
  word (*ask)(struct host *, word, word, word);
  struct launch *launch;
  long team, end_team, teams, thread, threads;
  struct launch *region;
  struct record *results;
  word results_size;
  char *log;
  word log_size, log_cap, site, args[8];
  char text[184];
};
enum { BARRIER, COMBINE, PARALLEL, LOCK, UNLOCK, ALLOCATE, RELEASE, GROW_LOG };

#define KERNEL(name) \
  static void name##_thread(struct launch *l, struct host *h); \
  void name(struct host *h) { do name##_thread(h->launch, h); while (!h->site && ++h->team < h->end_team); } \
  static void name##_thread(struct launch *l, struct host *h)
#define P (l->params)
#define ME (h->team * h->threads + h->thread)

static void hand_in(struct host *h, long *dst, long value) {
  if (h->log_cap - h->log_size < sizeof(struct record) && h->ask(h, GROW_LOG, sizeof(struct record), 0)) return;
  *(struct record *)(h->log + h->log_size) = (struct record){dst, value};
  h->log_size += sizeof(struct record);
}

// Its operator is sensitive to the order, and fails at a negative value.
KERNEL(jobs) {
  if (h->region) {
    if (h->thread == P->n) h->site = 1;
    else if (!h->ask(h, BARRIER, 0, 0)) hand_in(h, P->sum, h->thread + 1);
    return;
  }
  for (struct record *r = h->results; r < h->results + h->results_size / sizeof *r; r++) {
    if (r->value < 0) h->site = 1;
    *r->dst = (word)*r->dst * 10 + r->value;
  }
}

KERNEL(roots) { for (long i = ME; i < P->len; i += h->teams * h->threads) P->s[i] = cbrt(P->s[i]) + 0.5; }

KERNEL(reduce) { for (long i = 0; i < P->len; i++) hand_in(h, P->sum, P->s[i] + ME); }

KERNEL(combine) {
  hand_in(h, P->sum, h->thread + 1);
  if (!h->ask(h, COMBINE, 0, 0)) P->s[h->thread] = *P->sum;
}

KERNEL(fork_three) { if (!h->ask(h, PARALLEL, 3, (word)l)) P->s[0] = *P->sum; }

KERNEL(critical) {
  for (int i = 0; i < 50; i++) {
    if (h->ask(h, LOCK, 0, 0)) return;
    long seen = *(volatile long *)P->sum;
    if (seen == P->n) { h->site = 1; return; }
    h->ask(h, RELEASE, 0, 0); // lets others run
    *P->sum = seen + 1;
    h->ask(h, UNLOCK, 0, 0);
  }
}

// It counts the rounds in which it gets clean memory of n bytes.
KERNEL(allocate) {
  for (int round = 0; round < 3; round++) {
    char *p = (char *)h->ask(h, ALLOCATE, P->n, 0), *q = (char *)h->ask(h, ALLOCATE, 1, 0);
    if (!p) return;
    *P->sum += (word)p % 16 == 0 && (word)(q - p) >= P->n && !p[0] && !p[P->n - 1];
    p[0] = p[P->n - 1] = 1;
    h->ask(h, RELEASE, 0, 0);
  }
}

KERNEL(variables) { for (long i = 0; i < P->len; i++) P->s[i] = l->variables[i].data ? *l->variables[i].data + l->variables[i].len : -1; }
