// What a kernel that was built for the host gets from a stand-in. For each thread
// of a launch, the stand-in calls the function of the kernel's name:
//
//	void NAME(const void *args, const struct standin_thread *t);
//
// args are the explicit arguments, laid out as on the GPU. Device addresses can be
// used as they are. A bad one, or __builtin_trap, ends the launch as it would there.
//
// Teams run one after another, in no promised order, and so do the threads of a team
// between two barriers. So a static variable serves as static shared memory, and a
// thread that spins for another never ends.
#pragma once

#include <stdint.h>

struct standin_range {
	uintptr_t base, size;
};

struct standin_thread {
	uint32_t thread[3], threads[3]; // the index in the team, and the team's size
	uint32_t team[3], teams[3];     // the team's index, and the number of teams
	// The team's dynamic shared memory, which starts as garbage.
	void *shared;
	// Waits for the team's other threads that have not ended.
	void (*barrier)(void);
	// Returns the device's copy of a variable of the launched image.
	void *(*variable)(const char *name);
	// The CPU reaches more than a GPU. This ends the launch if a GPU's thread could not make
	// an access. An aligned one to the thread's stack, or to what faults by itself, needs no call.
	void (*touch)(uintptr_t address, uintptr_t size, uintptr_t alignment);
	struct standin_range stack, guarded;
};
