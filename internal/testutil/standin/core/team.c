// The threads of a team. One stack runs thread after thread, until one of them
// reaches a barrier and keeps it; then the next stack takes over.
#include <sys/mman.h>

#include "core.h"
#include "standin_kernel.h"

enum { MAX_THREADS = 1024, STACK = 256 << 10, MAX_SHARED = 256 << 10 };

// An order visits each index below count once.
struct order {
	uint64_t count, next, step;
};

struct fiber {
	char *stack;
	void *saved;
	bool at_barrier;
};

// One kernel runs at a time.
static struct {
	const struct launch *launch;
	host_kernel *kernel;
	uint64_t random;
	struct order threads;
	struct standin_range reached; // the host memory that was last touched
	struct standin_thread first; // of the current team
	uint32_t size[3], started, count;
	struct fiber fibers[MAX_THREADS], *running;
	void *scheduler;
} team;

// swapcontext would make a system call for each switch.
void switch_stack(void **save, void *to) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
		"switch_stack:\n"
		"	push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
		"	mov %rsp, (%rdi)\n"
		"	mov %rsi, %rsp\n"
		"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
		"	ret\n"
		".popsection");

static void barrier(void) {
	team.running->at_barrier = true;
	switch_stack(&team.running->saved, team.scheduler);
}

static void *variable(const char *name) {
	const struct launch *l = team.launch;
	for (size_t i = 0; i < l->variable_count; i++)
		if (!strcmp(l->variables[i].name, name)) return (void *)l->variables[i].address;
	pthread_mutex_lock(&mutex);
	violation("%s uses the variable %s, which its image lacks", l->dispatch.kernel, name);
	pthread_mutex_unlock(&mutex);
	__builtin_trap();
}

static void touch(uintptr_t address, uintptr_t size, uintptr_t alignment) {
	const struct launch *l = team.launch;
	bool reached = contains((uintptr_t)team.first.shared, l->dispatch.shared_size, address, size) ||
		contains(team.reached.base, team.reached.size, address, size);
	if (!reached) {
		CONTROL();
		reached = reach(l->gpu, address, size);
		if (reach(l->gpu, page_of(address), PAGE)) team.reached = (struct standin_range){page_of(address), PAGE};
	}
	if (!reached || address % alignment) bad_address(address);
}

static uint64_t shuffled_below(uint64_t n) {
	team.random = team.random * 6364136223846793005u + 1442695040888963407u;
	return (team.random >> 32) % n;
}

static uint64_t gcd(uint64_t a, uint64_t b) { return b ? gcd(b, a % b) : a; }

// Forwards and backwards have the extremes, so they come up often.
static struct order any_order(uint64_t count) {
	uint64_t kind = shuffled_below(4), step = 1 + shuffled_below(count);
	while (gcd(count, step) != 1) step--;
	if (kind == 0) return (struct order){count, 0, 1};
	if (kind == 1) return (struct order){count, count - 1, count - 1};
	return (struct order){count, shuffled_below(count), step};
}

static uint64_t next(struct order *o) {
	uint64_t index = o->next;
	if ((o->next += o->step) >= o->count) o->next -= o->count;
	return index;
}

static void coordinates(uint32_t out[3], uint64_t index, const uint32_t size[3]) {
	for (int d = 0; d < 3; d++) {
		bool last = index < size[d]; // Most launches need no division.
		out[d] = last ? index : index % size[d];
		index = last ? 0 : index / size[d];
	}
}

static void fiber_main(void) {
	struct standin_thread t = team.first;
	t.stack = (struct standin_range){(uintptr_t)team.running->stack, STACK};
	while (team.started < team.count) {
		team.started++;
		coordinates(t.thread, next(&team.threads), team.size);
		team.kernel(team.launch->dispatch.args, &t);
	}
	switch_stack(&team.running->saved, team.scheduler);
}

static bool resume(struct fiber *f) {
	f->at_barrier = false;
	team.running = f;
	switch_stack(&team.scheduler, f->saved);
	return f->at_barrier;
}

static bool start(struct fiber *f) {
	if (!f->stack) {
		f->stack = mmap(NULL, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (f->stack == MAP_FAILED || mprotect(f->stack, PAGE, PROT_NONE)) die("mmap");
	}
	// Six registers, the address that switch_stack returns to, and one for alignment.
	// Stacks that ended alike within a page would share a few lines of the cache.
	void **frame = (void **)(f->stack + STACK - (f - team.fibers) % 16 * 256) - 8;
	frame[6] = fiber_main;
	f->saved = frame;
	return resume(f);
}

static void run_team(void) {
	uint32_t waiting = 0;
	team.threads = any_order(team.count);
	for (team.started = 0; team.started < team.count;) waiting += start(&team.fibers[waiting]);
	for (uint32_t used = waiting; waiting;) {
		struct order round = any_order(used);
		for (uint32_t i = 0; i < used; i++) {
			struct fiber *f = &team.fibers[next(&round)];
			if (f->at_barrier) waiting -= !resume(f);
		}
	}
}

void run_teams(const struct launch *l, host_kernel *kernel, uint32_t seed) {
	static _Alignas(16) char shared[MAX_SHARED];
	const struct dispatch *d = &l->dispatch;
	team.launch = l;
	team.kernel = kernel;
	team.random = seed;
	team.reached = (struct standin_range){0};
	team.first = (struct standin_thread){.shared = shared, .barrier = barrier, .variable = variable,
		.touch = touch, .guarded = {arena_base(), arena_base() ? ARENA : 0}};
	memcpy(team.first.teams, d->teams, sizeof d->teams);
	memcpy(team.first.threads, d->threads, sizeof d->threads);
	uint64_t teams = (uint64_t)d->teams[0] * d->teams[1] * d->teams[2];
	struct order order = any_order(teams);
	for (uint64_t i = 0; i < teams; i++) {
		coordinates(team.first.team, next(&order), d->teams);
		for (int k = 0; k < 3; k++) {
			bool partial = l->last_threads[k] && team.first.team[k] == d->teams[k] - 1;
			team.size[k] = partial ? l->last_threads[k] : d->threads[k];
		}
		team.count = team.size[0] * team.size[1] * team.size[2];
		fill_garbage(shared, d->shared_size);
		run_team();
	}
}
