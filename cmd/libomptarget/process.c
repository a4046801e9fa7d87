//go:build linux

// Signals, threads and fork: what Go's runtime needs in order to live in a C program. See also
// process.go.
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "_cgo_export.h"

_Thread_local bool admitted;
bool forked;

static atomic_int threads; // how many admitted threads are alive
static pthread_key_t departure;
static sigset_t program_mask;

static void depart(void *unused) {
	admitted = false;
	threads--;
}

static void note_fork(void) {
	forked = true;
	admitted = false;
}

// crash performs a signal's default action. Go forwards a signal in C code to the handler that was
// installed before Go started. If there were none, Go would treat a kernel's fault as its own, and
// ignore a kernel's SIGPIPE.
static void crash(int number) {
	signal(number, SIG_DFL);
	raise(number);
}

static void catch_faults(void) {
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGPIPE};
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
		struct sigaction old;
		if (sigaction(faults[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			signal(faults[i], crash);
	}
}

// Go's runtime starts between these two constructors, and its threads keep the signal mask of that
// moment, which blocks everything. So a signal sent to the process goes to one of the program's own
// threads, or waits for the program's sigwait.
__attribute__((constructor(101))) static void before_go(void) {
	catch_faults();
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &program_mask);
}

__attribute__((constructor)) static void after_go(void) {
	pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
	if (pthread_key_create(&departure, depart) != 0 || pthread_atfork(NULL, NULL, note_fork) != 0)
		fatal("cannot start: the process has no room for a thread key or a fork handler");
}

void admit_thread(const char *routine) {
	if (forked)
		fatal("%s was called in a child of fork, where this library cannot run; call exec first", routine);
	admitted = true;
	pthread_setspecific(departure, &departure); // Any value but null will do.
	sigset_t all, mask; // No handler may run until the goroutine's stack has grown.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	goArrive(++threads);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void fatal(const char *format, ...) {
	char text[512];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	dprintf(2, "omptarget fatal error 1: %s\n", text); // After fork, stderr may be locked for good.
	abort();
}

// print writes through stdio, so that its text stays in order with the program's buffered output.
void print(const char *text) { fputs(text, stdout); }
