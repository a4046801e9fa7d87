// A program of cases runs the one that its argument names, or lists them all.
#pragma once

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
	const char *name;
	void (*run)(void);
} cases[64];
static int case_count;

#define CASE(title)                                             \
	static void title(void);                                    \
	__attribute__((constructor)) static void add_##title(void) { \
		cases[case_count].name = #title;                        \
		cases[case_count++].run = title;                        \
	}                                                           \
	static void title(void)

#define CHECK(condition)                                               \
	do {                                                               \
		if (!(condition)) {                                            \
			printf("%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			exit(1);                                                   \
		}                                                              \
	} while (0)

#define HOST omp_get_initial_device()
#define PRESENT(p) omp_target_is_present(p, omp_get_default_device())
#define MAPPED(p) omp_get_mapped_ptr(p, omp_get_default_device())

int main(int argc, char **argv) {
	for (int i = 0; i < case_count; i++) {
		if (argc == 1) {
			puts(cases[i].name);
		} else if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			puts("ok");
			return 0;
		}
	}
	return argc != 1;
}
