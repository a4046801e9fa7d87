// A C program must not notice that Go's runtime is in its process.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static int incremented(int x) {
#pragma omp target map(x)
	x++;
	return x;
}

// Another thread that had the signal unblocked would die of it.
CASE(sigwait_gets_the_signal) {
	sigset_t set;
	int got;
	CHECK(incremented(1) == 2);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &set) == 0 && !sigismember(&set, SIGTERM));
	sigemptyset(&set), sigaddset(&set, SIGTERM), sigprocmask(SIG_BLOCK, &set, NULL);
	kill(getpid(), SIGTERM);
	CHECK(incremented(2) == 3 && sigwait(&set, &got) == 0 && got == SIGTERM);
}

static atomic_int handled;
static pthread_t main_thread;

static void use_stack(int number) {
	volatile char room[64 << 10];
	for (size_t i = 0; i < sizeof room; i += 8)
		room[i] = 0x5a;
	handled++;
}

static void *pester(void *unused) {
	while (handled < 300) {
		pthread_kill(main_thread, SIGUSR1);
		usleep(20);
	}
	return NULL;
}

typedef struct {
	int *value;
} box;
#pragma omp declare mapper(box b) map(b, b.value[0 : 1])

// The deep copies keep the thread in Go, and make the collector run.
CASE(handler_without_its_own_stack) {
	enum { N = 30000 };
	static int values[2 * N];
	static box boxes[N];
	for (int i = 0; i < N; i++)
		boxes[i].value = &values[2 * i];
	pthread_t other;
	int rounds = 0;
	main_thread = pthread_self();
	signal(SIGUSR1, use_stack);
	pthread_create(&other, NULL, pester, NULL);
	for (; rounds < 4 || handled < 300; rounds++) {
#pragma omp target map(boxes)
		++*boxes[N - 1].value;
	}
	pthread_join(other, NULL);
	CHECK(values[2 * N - 2] == rounds);
}

static void *offload_often(void *result) {
	for (int i = 0; i < 50; i++)
		*(int *)result = incremented(*(int *)result);
	return NULL;
}

CASE(threads_come_and_go) {
	int results[12] = {};
	pthread_t threads[12];
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 12; i++)
			pthread_create(&threads[i], NULL, offload_often, &results[i]);
		for (int i = 0; i < 12; i++)
			pthread_join(threads[i], NULL);
	}
	for (int i = 0; i < 12; i++)
		CHECK(results[i] == 150);
}

CASE(child_that_does_not_offload) {
	int status;
	CHECK(incremented(1) == 2);
	if (fork() == 0)
		exit(omp_get_num_devices());
	CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 4 && incremented(2) == 3);
}

// The image of the second device gets the number of the first one's descriptor.
int total;
#pragma omp declare target enter(total)

CASE(descriptors_closed) {
	for (int device = 0; device < 2; device++) {
#pragma omp target device(device)
		total++;
		closefrom(3);
	}
#pragma omp target update from(total) device(1)
	CHECK(total == 1);
}

CASE(exit_in_a_kernel) {
#pragma omp target
	puts(omp_is_initial_device() ? "on the host" : "ok"), exit(0);
	CHECK(!"reached");
}
