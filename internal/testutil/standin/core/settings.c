// The configuration, which is read from the environment when the library is loaded.
#include "core.h"

int gpu_count;
static uint64_t random_state;

const char *text_setting(const char *name) {
	char variable[64];
	snprintf(variable, sizeof variable, "STANDIN_%s_%s", library, name);
	const char *value = getenv(variable);
	return value ? value : "";
}

uint64_t setting(const char *name, uint64_t otherwise) {
	uint64_t value = strtoull(text_setting(name), NULL, 0);
	return value ? value : otherwise;
}

uint32_t random_below(uint32_t n) {
	random_state = random_state * 6364136223846793005u + 1442695040888963407u;
	return (random_state >> 32) * n >> 32;
}

__attribute__((constructor)) static void load(void) {
	gpu_count = setting("GPUS", 1);
	if (gpu_count < 1 || gpu_count > MAX_GPUS) die("the number of GPUs");
	random_state = setting("SEED", 0) * 0x9e3779b97f4a7c15u;
	plan_failure(text_setting("FAIL_FUNCTION"), setting("FAIL_N", 0), setting("FAIL_STATUS", 0));
	configure();
}
