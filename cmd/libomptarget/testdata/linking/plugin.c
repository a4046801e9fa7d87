// A shared library that the program opens and closes. It offloads from its constructor,
// and from a destructor that runs after it has unregistered.
#include <stdio.h>

int calls = 10, *report;
#pragma omp declare target enter(calls)

int call(void) {
	int result;
#pragma omp target map(from : result)
	result = ++calls;
	return result;
}

__attribute__((constructor)) static void opened(void) { call(); }

__attribute__((destructor(101))) static void closed(void) {
	int result = call();
	if (report)
		*report = result;
	else
		puts(result == 12 ? "ok" : "the device has forgotten the library");
}
