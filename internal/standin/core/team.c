// The threads of a team. One stack runs thread after thread, until one of them
// reaches a barrier and keeps it; then the next stack takes over.
#include <sys/mman.h>

#include "core.h"
#include "standin_kernel.h"

enum { MAX_THREADS = 1024, STACK = 256 << 10, MAX_SHARED = 256 << 10 };

struct fiber {
	char *stack;
	void *saved;
	bool at_barrier;
};

// One kernel runs at a time.
static struct {
	const struct launch *launch;
	host_kernel *kernel;
	bool backwards;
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

static void coordinates(uint32_t out[3], uint64_t index, uint64_t count, const uint32_t size[3]) {
	if (team.backwards) index = count - 1 - index;
	for (int d = 0; d < 3; d++) {
		bool last = index < size[d]; // Most launches need no division.
		out[d] = last ? index : index % size[d];
		index = last ? 0 : index / size[d];
	}
}

static void fiber_main(void) {
	struct standin_thread t = team.first;
	while (team.started < team.count) {
		coordinates(t.thread, team.started++, team.count, team.size);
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
	void **frame = (void **)(f->stack + STACK) - 8;
	frame[6] = fiber_main;
	f->saved = frame;
	return resume(f);
}

static void run_team(void) {
	uint32_t waiting = 0;
	for (team.started = 0; team.started < team.count;) waiting += start(&team.fibers[waiting]);
	for (uint32_t used = waiting; waiting;)
		for (uint32_t i = 0; i < used; i++)
			if (team.fibers[i].at_barrier) waiting -= !resume(&team.fibers[i]);
}

void run_teams(const struct launch *l, host_kernel *kernel, bool backwards) {
	static _Alignas(16) char shared[MAX_SHARED];
	const struct dispatch *d = &l->dispatch;
	team.launch = l;
	team.kernel = kernel;
	team.backwards = backwards;
	team.first = (struct standin_thread){.shared = shared, .barrier = barrier, .variable = variable};
	memcpy(team.first.teams, d->teams, sizeof d->teams);
	memcpy(team.first.threads, d->threads, sizeof d->threads);
	uint64_t teams = (uint64_t)d->teams[0] * d->teams[1] * d->teams[2];
	for (uint64_t i = 0; i < teams; i++) {
		coordinates(team.first.team, i, teams, d->teams);
		for (int k = 0; k < 3; k++) {
			bool partial = l->last_threads[k] && team.first.team[k] == d->teams[k] - 1;
			team.size[k] = partial ? l->last_threads[k] : d->threads[k];
		}
		team.count = team.size[0] * team.size[1] * team.size[2];
		fill_garbage(shared, d->shared_size);
		run_team();
	}
}
