// A program that knows nothing of OpenMP, as an interpreter that loads an extension.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
	setenv("OMPGO_GENERIC_DEVICES", "2", 1);
	void *plugin = dlopen("libplugin.so", RTLD_NOW);
	if (!plugin)
		return puts(dlerror()), 1;
	int (*count)(void) = (int (*)(void))dlsym(plugin, "omp_get_num_devices");
	return count() != 2;
}
