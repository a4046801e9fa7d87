// Violations. Go runs no exit handlers, so each ends the process at once.
#include <stdarg.h>
#include <unistd.h>

#include "core.h"

static FILE *collected;
static char *collected_text;
static size_t collected_size;

void violation(const char *format, ...) {
	char message[2048];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	const char *where = current_call ? current_call : "on the device";
	if (collected) {
		fprintf(collected, "%s: %s\n", where, message);
		return;
	}
	fprintf(stderr, "%s stand-in: VIOLATION: %s: %s\n", library, where, message);
	if (on_own_thread) _exit(97);
	abort(); // Go then prints the caller's stack.
}

void die(const char *what) {
	fprintf(stderr, "%s stand-in: cannot go on: %s (%m)\n", library, what);
	_exit(98);
}

void standin_collect(void) {
	CONTROL();
	collected = open_memstream(&collected_text, &collected_size);
}

// Ends the collecting, and returns a line for each violation. The caller frees it.
char *standin_collected(void) {
	CONTROL();
	fclose(collected);
	collected = NULL;
	return collected_text;
}
