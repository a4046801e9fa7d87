//go:build linux

// The default device, which libomp keeps for each task.
#include "libomp.h"

#include <stdio.h>
#include <stdlib.h>

static int preset;

int default_device(void) { return omp_get_default_device ? omp_get_default_device() : preset; }

// preset_default_device changes the default device for an MPI rank. libomp reads OMP_DEFAULT_DEVICE
// when it starts, and applies it to all threads, so the variable is set during the call that may
// start libomp. If libomp has started already, only this thread and its teams get the new default.
void preset_default_device(int device) {
	static const char variable[] = "OMP_DEFAULT_DEVICE";
	preset = device;
	if (!omp_get_default_device)
		return;
	char text[16];
	snprintf(text, sizeof text, "%d", device);
	bool lent = !getenv(variable) && setenv(variable, text, 0) == 0;
	if (omp_get_default_device() == 0)
		omp_set_default_device(device);
	if (lent)
		unsetenv(variable);
}
