// What clang makes of a program for an AMD GPU alone, as far as the library looks.
#include <stdio.h>

#include "../abi.h"

void __tgt_register_lib(descriptor *library);
int __tgt_target_kernel(location *at, int64_t device, int32_t teams, int32_t threads, void *region, kernel_arguments *);
int omp_get_num_devices(void);

static unsigned char code[64] = {0x7f, 'E', 'L', 'F', 2, 1, 1, [18] = 224}, region;
static offload_entry entry = {.version = 1, .language = 1, .address = &region, .name = "kernel"};
static device_image image = {code, code + sizeof code, &entry, &entry + 1};
static descriptor library = {1, &image, &entry, &entry + 1};

int main(void) {
	__tgt_register_lib(&library);
	int failed = __tgt_target_kernel(NULL, -1, -1, 0, &region, &(kernel_arguments){.version = 3});
	printf("%d devices, on the %s\n", omp_get_num_devices(), failed ? "host" : "device");
}
