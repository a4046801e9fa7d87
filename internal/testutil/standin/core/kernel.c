// Runs a launch: by a test's callback, or by the host function of the kernel's name.
#include <dlfcn.h>

#include "core.h"

bool kernel_running;

// It returns false for a trap.
static bool (*callback)(const struct dispatch *);

void standin_on_dispatch(bool (*f)(const struct dispatch *)) {
	CONTROL();
	callback = f;
}

static host_kernel *find_kernel(const char *name) {
	static void *kernels;
	const char *path = text_setting("KERNELS");
	if (!kernels && !*path) return NULL;
	if (!kernels && !(kernels = dlopen(path, RTLD_NOW | RTLD_LOCAL))) die(dlerror());
	void *f = dlsym(kernels, name);
	return f == dlsym(RTLD_DEFAULT, name) ? NULL : f; // not the C library's
}

// Any aligned word of the arguments that points into an area counts as a use of it.
void begin_launch(struct launch *l, const void *args) {
	const uintptr_t *words = l->dispatch.args = duplicate(args, l->dispatch.args_size);
	size_t n = l->dispatch.args_size / sizeof *words;
	l->uses = zeroed(n * sizeof *l->uses);
	for (size_t i = 0; i < n; i++)
		if (area_at(words[i])) add_use(&l->uses[l->use_count++], words[i], 1, "a kernel");
}

void end_launch(struct launch *l) {
	for (size_t i = 0; i < l->use_count; i++) list_remove(&l->uses[i]);
	free(l->uses);
	free((void *)l->dispatch.args);
}

struct run {
	const struct launch *launch;
	host_kernel *kernel;
	uint32_t seed;
};

static void run(void *arg) {
	struct run *r = arg;
	run_teams(r->launch, r->kernel, r->seed);
}

struct fault run_launch(struct launch *l) {
	// The CPU reaches host areas, so a kernel's touch of one cannot be caught.
	for (size_t i = 0; i < l->use_count; i++) {
		uintptr_t address = l->uses[i].address;
		struct area *r = area_at(address);
		if (r && r->kind == HOST_AREA && !among(r->gpus, l->gpu)) {
			violation("%s is given %#" PRIxPTR ", which GPU %d cannot reach", l->dispatch.kernel, address, l->gpu);
			return (struct fault){BAD_ADDRESS, address};
		}
	}
	bool (*instead)(const struct dispatch *) = callback;
	struct run r = {l, instead ? NULL : find_kernel(l->dispatch.kernel), random_below(UINT32_MAX)};
	if (!instead && !r.kernel) {
		violation("the kernel %s has no host function in \"%s\"", l->dispatch.kernel, text_setting("KERNELS"));
		return (struct fault){.kind = TRAPPED};
	}
	struct fault fault = {0};
	kernel_running = true;
	share_work();
	if (instead) UNLOCKED(fault.kind = instead(&l->dispatch) ? NO_FAULT : TRAPPED);
	else UNLOCKED(fault = guarded(l->gpu, run, &r));
	close_areas();
	kernel_running = false;
	return fault;
}
