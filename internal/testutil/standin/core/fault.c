// Turns a signal in a kernel or a copy into a fault of the device. Any other signal
// goes on to the handler that was there before, which is usually Go's.
#include <setjmp.h>
#include <signal.h>

#include "core.h"

struct guard {
	sigjmp_buf out;
	int gpu;
	volatile struct fault fault;
	sigset_t mask;
};

static PER_THREAD struct guard *guard;
static struct sigaction previous[NSIG];

static bool open_for_kernel(uintptr_t address) {
	CONTROL();
	return open_area(guard->gpu, address);
}

static void on_signal(int number, siginfo_t *info, void *context) {
	if (!guard) {
		if (previous[number].sa_flags & SA_SIGINFO) previous[number].sa_sigaction(number, info, context);
		else sigaction(number, &previous[number], NULL); // The instruction faults again.
		return;
	}
	uintptr_t address = (uintptr_t)info->si_addr;
	if (number == SIGSEGV && guard->gpu != ANY_GPU && open_for_kernel(address)) return;
	guard->fault = (struct fault){number == SIGSEGV || number == SIGBUS ? BAD_ADDRESS : TRAPPED, address};
	guard->mask = ((ucontext_t *)context)->uc_sigmask;
	siglongjmp(guard->out, 1);
}

void bad_address(uintptr_t address) {
	guard->fault = (struct fault){BAD_ADDRESS, address};
	pthread_sigmask(SIG_SETMASK, NULL, &guard->mask);
	siglongjmp(guard->out, 1);
}

void catch_faults(void) {
	struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
	for (size_t i = 0; i < COUNT(numbers); i++) {
		sigaction(numbers[i], NULL, &previous[numbers[i]]);
		sigaction(numbers[i], &action, NULL);
	}
}

struct fault guarded(int gpu, void (*f)(void *), void *arg) {
	struct guard g = {.gpu = gpu};
	guard = &g;
	if (sigsetjmp(g.out, 0) == 0) f(arg);
	else pthread_sigmask(SIG_SETMASK, &g.mask, NULL);
	guard = NULL;
	return g.fault;
}

struct copy {
	void *dst;
	const void *src;
	size_t size;
};

static void copy(void *arg) {
	struct copy *c = arg;
	memmove(c->dst, c->src, c->size);
}

struct fault guarded_copy(void *dst, const void *src, size_t size) {
	return guarded(ANY_GPU, copy, &(struct copy){dst, src, size});
}
