// Each rank smooths its part of a ring on its default device, and trades halos between steps.
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS = 2, N = 32, STEPS = 40 };

static void *ask_default(void *answer) {
	*(int *)answer = omp_get_default_device();
	return NULL;
}

static int images_loaded(void) {
	char line[512];
	int count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof line, maps))
		count += strstr(line, "omptarget-image") && strstr(line, "r-xp");
	fclose(maps);
	return count;
}

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	unsigned ring[RANKS * N], part[N + 2], next[RANKS * N];
	for (int i = 0; i < RANKS * N; i++)
		ring[i] = i * i;
	memcpy(part + 1, ring + rank * N, N * sizeof *part);

#pragma omp target data map(part)
	for (int step = 0, other = 1 - rank; step < STEPS; step++) {
#pragma omp target update from(part[1 : 2 : N - 1])
		MPI_Sendrecv(&part[1], 1, MPI_UNSIGNED, other, 0, &part[N + 1], 1, MPI_UNSIGNED, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Sendrecv(&part[N], 1, MPI_UNSIGNED, other, 1, &part[0], 1, MPI_UNSIGNED, other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp target update to(part[0 : 2 : N + 1])
#pragma omp target map(alloc : next)
		{
			for (int i = 0; i < N; i++)
				next[i] = part[i] + 3 * part[i + 1] + 5 * part[i + 2];
			for (int i = 0; i < N; i++)
				part[i + 1] = next[i];
		}
	}

	for (int step = 0, n = RANKS * N; step < STEPS; step++) {
		for (int i = 0; i < n; i++)
			next[i] = ring[(i + n - 1) % n] + 3 * ring[i] + 5 * ring[(i + 1) % n];
		memcpy(ring, next, sizeof ring);
	}
	int in_thread;
	pthread_t thread;
	pthread_create(&thread, NULL, ask_default, &in_thread);
	pthread_join(thread, NULL);
	printf("rank %d: %s, device %d, in a new thread %d, images %d\n", rank,
	       memcmp(part + 1, ring + rank * N, N * sizeof *part) ? "wrong" : "right", omp_get_default_device(), in_thread,
	       images_loaded());
	MPI_Finalize();
}
