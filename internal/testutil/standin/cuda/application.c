// What an application does that uses the driver beside the plugin. Each thing that it
// holds keeps the first device's context retained.
#include "driver.h"

static bool retain_and_push(void) {
	CUcontext c;
	return !cuInit(0) && !cuDevicePrimaryCtxRetain(&c, 0) && !cuCtxPushCurrent(c);
}

static void pop_and_release(int releases) {
	cuCtxPopCurrent(NULL);
	while (releases--) cuDevicePrimaryCtxRelease(0);
}

CUdeviceptr standin_app_lock(void *p, size_t size) {
	AS_APPLICATION();
	if (!retain_and_push()) return 0;
	CUdeviceptr device = 0;
	if (!cuMemHostRegister(p, size, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP))
		cuMemHostGetDevicePointer(&device, p, 0);
	pop_and_release(!device);
	return device;
}

void *standin_app_alloc(size_t size) {
	AS_APPLICATION();
	if (!retain_and_push()) return NULL;
	void *p = NULL;
	cuMemHostAlloc(&p, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
	pop_and_release(!p);
	return p;
}

static bool give_back(CUresult (*f)(void *), void *p) {
	AS_APPLICATION();
	if (!retain_and_push()) return false;
	bool done = !f(p);
	pop_and_release(1 + done);
	return done;
}

bool standin_app_unlock(void *p) { return give_back(cuMemHostUnregister, p); }

bool standin_app_free(void *p) { return give_back(cuMemFreeHost, p); }
