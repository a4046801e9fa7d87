// A member of a static library. Its weak definition gives way to the program's.
__attribute__((weak)) int chosen = 1;
__attribute__((weak)) int only_weak = 2;
#pragma omp declare target enter(chosen, only_weak)

int ordinary = 3;

int sum_on_device(void) {
	int sum;
#pragma omp target map(from : sum)
	sum = chosen + only_weak;
	return sum;
}
