//go:build linux

// The remaining symbols that LLVM's library exports. They exist so that a program which refers to
// them still starts, and they abort if called.
#include "abi.h"

#define UNSUPPORTED(name, why) \
	void name(void) { fatal("%s is not supported: %s", #name, why); }

#define OLD "it is for programs of an older clang"
UNSUPPORTED(__kmpc_push_target_tripcount, OLD)
UNSUPPORTED(__kmpc_push_target_tripcount_mapper, OLD)
UNSUPPORTED(__tgt_target, OLD)
UNSUPPORTED(__tgt_target_mapper, OLD)
UNSUPPORTED(__tgt_target_nowait, OLD)
UNSUPPORTED(__tgt_target_nowait_mapper, OLD)
UNSUPPORTED(__tgt_target_teams, OLD)
UNSUPPORTED(__tgt_target_teams_mapper, OLD)
UNSUPPORTED(__tgt_target_teams_nowait, OLD)
UNSUPPORTED(__tgt_target_teams_nowait_mapper, OLD)

#define REPLAY "this library does not record kernels"
UNSUPPORTED(__tgt_activate_record_replay, REPLAY)
UNSUPPORTED(__tgt_target_kernel_replay, REPLAY)

#define KERNEL_LANGUAGE "it is for CUDA and HIP programs"
UNSUPPORTED(__llvmPopCallConfiguration, KERNEL_LANGUAGE)
UNSUPPORTED(__llvmPushCallConfiguration, KERNEL_LANGUAGE)
UNSUPPORTED(llvmLaunchKernel, KERNEL_LANGUAGE)

#define INTEROP "the CPU devices have no foreign runtime"
UNSUPPORTED(__tgt_interop_get, INTEROP)
UNSUPPORTED(__tgt_interop_release, INTEROP)
UNSUPPORTED(__tgt_interop_use60, INTEROP)
UNSUPPORTED(__tgt_target_sync, INTEROP)
UNSUPPORTED(ompx_interop_add_completion_callback, INTEROP)
