// The threads that do the devices' work, and waiting for it.
#include <signal.h>
#include <time.h>

#include "core.h"

enum {
	// Work that nobody waits for starts after this many nanoseconds.
	DELAY = 300 * 1000,
	// With forced collections it is later, so that the submitter has dropped whatever it does not keep.
	COLLECT_DELAY = 200 * 1000 * 1000,
	// Blocked work is looked at this often, because a plain store to memory can unblock it.
	POLL = 2000 * 1000,
	// There are two threads so that copies go on while a kernel runs.
	WORKERS = 2,
};

struct waiter {
	struct link link;
	bool (*ready)(void *);
	void *arg;
	bool hurries;
	pthread_cond_t wake;
};

struct link uses;
PER_THREAD bool on_own_thread;

static struct link channels, waiters;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static uint64_t pending, due;
static bool held, eager;

uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static void sleep_on(pthread_cond_t *c, uint64_t deadline) {
	struct timespec t = {deadline / 1000000000, deadline % 1000000000};
	if (deadline == FOREVER) pthread_cond_wait(c, &mutex);
	else pthread_cond_clockwait(c, &mutex, CLOCK_MONOTONIC, &t);
}

static void postpone(void) { due = eager ? 0 : now() + (forces_collections() ? COLLECT_DELAY : DELAY); }

// Once the last waiter has what it wants, other work goes back to being late.
static void wake_waiters(void) {
	bool woken = false, wanted = false;
	EACH(struct waiter, w, &waiters) {
		bool ready = w->ready(w->arg);
		if (ready) pthread_cond_signal(&w->wake);
		woken |= w->hurries && ready;
		wanted |= w->hurries && !ready;
	}
	if (woken && !wanted) postpone();
}

static bool step_any_channel(void) {
	uint32_t n = 0;
	EACH(struct channel, l, &channels) n++;
	// A channel leaves the list when it finds itself empty.
	for (uint32_t turns = random_below(n) + n, i = 0; i < turns && !list_empty(&channels); i++) {
		struct channel *l = list_first(&channels);
		list_remove(l);
		list_add(&channels, l);
		if (turns - i <= n && l->step(l)) return true;
	}
	return false;
}

static void work_forever(void) {
	for (;;) {
		if (held || !pending || collection_runs()) sleep_on(&work, FOREVER);
		else if (due && now() < due) sleep_on(&work, due);
		else if (collect_if_wanted()) continue;
		else if (step_any_channel()) wake_waiters();
		else sleep_on(&work, now() + POLL);
	}
}

static void *thread_main(void *run) {
	on_own_thread = true;
	stack_t signal_stack = {.ss_sp = zeroed(256 << 10), .ss_size = 256 << 10};
	sigaltstack(&signal_stack, NULL);
	pthread_mutex_lock(&mutex);
	((void (*)(void))run)();
	return NULL;
}

void start_thread(void (*run)(void)) {
	pthread_t thread;
	if (pthread_create(&thread, NULL, thread_main, run)) die("pthread_create");
	pthread_detach(thread);
}

void start_engine(void) {
	static bool started;
	if (started) return;
	started = true;
	eager = setting("EAGER", 0);
	catch_faults();
	for (int i = 0; i < WORKERS; i++) start_thread(work_forever);
}

void submitted(struct channel *l) {
	if (!l->link.next) list_add(&channels, l);
	want_collection();
	if (pending++ == 0) postpone();
	if (pending == 1 || due <= now()) pthread_cond_signal(&work);
}

void ended(void) { pending--; }

void hurry(void) {
	if (!pending || held) return;
	due = 0;
	pthread_cond_signal(&work);
}

void changed(void) {
	wake_waiters();
	if (pending) pthread_cond_signal(&work);
}

void share_work(void) {
	if (pending > 1) pthread_cond_signal(&work);
}

static bool wait_as(struct waiter *w, uint64_t deadline) {
	list_add(&waiters, w);
	bool ready;
	while (!(ready = w->ready(w->arg)) && now() < deadline) {
		if (w->hurries) hurry();
		sleep_on(&w->wake, deadline);
	}
	list_remove(w);
	pthread_cond_destroy(&w->wake);
	return ready;
}

bool await(bool (*ready)(void *), void *arg, uint64_t deadline) {
	return wait_as(&(struct waiter){.ready = ready, .arg = arg, .hurries = true, .wake = PTHREAD_COND_INITIALIZER}, deadline);
}

bool idle_until(bool (*ready)(void *), void *arg, uint64_t deadline) {
	return wait_as(&(struct waiter){.ready = ready, .arg = arg, .wake = PTHREAD_COND_INITIALIZER}, deadline);
}

static bool drained(void *) { return held || !pending; }

void drain(void) { await(drained, NULL, FOREVER); }

void add_use(struct use *u, uintptr_t address, size_t size, const char *by) {
	*u = (struct use){.address = address, .size = size, .by = by};
	list_add(&uses, u);
}

bool check_unused(uintptr_t address, size_t size) {
	EACH(struct use, u, &uses) {
		if (overlaps(address, size, u->address, u->size))
			return REFUSE(false, "%s that has not ended uses %#" PRIxPTR, u->by, u->address);
	}
	return true;
}

void standin_hold(bool hold) {
	CONTROL();
	held = hold;
	changed();
}

uint64_t standin_pending(void) {
	CONTROL();
	return pending;
}
