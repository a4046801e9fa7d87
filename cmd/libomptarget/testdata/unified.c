#include "cases.h"

#pragma omp requires unified_shared_memory

int level = 1;
#pragma omp declare target enter(level)

CASE(host_memory_in_place) {
	int x = 0, *seen[2];
	level = 2;
#pragma omp target map(to : x) map(from : seen)
	x = level++, seen[0] = &x, seen[1] = &level;
	CHECK(x == 2 && level == 3 && seen[0] == &x && seen[1] == &level);
#pragma omp target map(close, to : x)
	x = 9;
	CHECK(x == 2 && omp_target_is_accessible(&x, sizeof x, 0));
}
