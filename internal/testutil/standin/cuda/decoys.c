// Names that the real library exports, but that cuda.h never gives a program: the
// older ABIs, and later versions with other parameters.
#include "core.h"

enum { NOT_SUPPORTED = 801 };

#define DECOY(name)                                                                                                              \
	int name(void) {                                                                                                             \
		CALL();                                                                                                                  \
		return REFUSE(NOT_SUPPORTED, "cuda.h substitutes another symbol for this one");                                          \
	}

DECOY(cuCtxPopCurrent)
DECOY(cuCtxPushCurrent)
DECOY(cuDevicePrimaryCtxRelease)
DECOY(cuDevicePrimaryCtxReset)
DECOY(cuDevicePrimaryCtxSetFlags)
DECOY(cuDeviceTotalMem)
DECOY(cuEventDestroy)
DECOY(cuMemAlloc)
DECOY(cuMemAllocHost)
DECOY(cuMemFree)
DECOY(cuMemGetAddressRange)
DECOY(cuMemGetInfo)
DECOY(cuMemHostGetDevicePointer)
DECOY(cuMemHostRegister)
DECOY(cuMemcpy2DAsync)
DECOY(cuMemcpyDtoD)
DECOY(cuMemcpyDtoDAsync)
DECOY(cuMemcpyDtoH)
DECOY(cuMemcpyDtoHAsync)
DECOY(cuMemcpyHtoD)
DECOY(cuMemcpyHtoDAsync)
DECOY(cuMemsetD8)
DECOY(cuModuleGetGlobal)
DECOY(cuStreamDestroy)
DECOY(cuCtxGetDevice_v2)
DECOY(cuCtxSynchronize_v2)
DECOY(cuLaunchHostFunc_v2)
