// A shared library that the program is linked with.
#pragma omp begin declare target
int level = 42;
static int toupper(int step) { return step; } // The program must still get the C library's.
int raised(void) { return level += toupper(1); }
#pragma omp end declare target

#pragma omp begin declare target indirect
int level_here(void) { return level; }
#pragma omp end declare target

void raise_on_device(void) {
#pragma omp target
	raised();
}
