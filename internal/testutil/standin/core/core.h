// What both stand-ins share. One mutex guards everything, and a function here is
// called with it held unless its comment says otherwise.
#pragma once

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "list.h"

// A signal handler can read such a variable without allocating.
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

#define ARENA ((size_t)1 << 38)

enum { PAGE = 4096, MAX_GPUS = 8, ANY_GPU = -1 };

static inline uintptr_t round_up(uintptr_t n, uintptr_t unit) { return (n + unit - 1) / unit * unit; }
static inline uintptr_t page_of(uintptr_t address) { return address / PAGE * PAGE; }
static inline bool overlaps(uintptr_t a, size_t n, uintptr_t b, size_t m) { return a < b + m && b < a + n; }
static inline bool contains(uintptr_t base, size_t size, uintptr_t p, size_t n) {
	return p >= base && p - base <= size && n <= size - (p - base);
}
static inline bool among(uint32_t gpus, int gpu) { return gpu == ANY_GPU ? gpus != 0 : gpus >> gpu & 1; }

// Each library defines these.

extern const char library[]; // "ROCR" or "CUDA"
void configure(void);
// Returns where the stand-in finds a range of a GPU's addresses, or null if the GPU cannot reach it.
char *reach(int gpu, uintptr_t address, size_t size);
// Forgets the resources that ended without a call.
void sweep(void);

// settings.c

extern int gpu_count;
const char *text_setting(const char *name); // STANDIN_<library>_<name>, or ""
uint64_t setting(const char *name, uint64_t otherwise);
uint32_t random_below(uint32_t n);
static inline bool one_in(uint32_t n) { return random_below(n) == 0; }
static inline uint32_t all_gpus(void) { return (1u << gpu_count) - 1; }

// calls.c

extern pthread_mutex_t mutex;
// Set while a test acts as an application that calls the driver itself. Such calls are neither counted nor failed.
extern PER_THREAD bool as_application;
extern PER_THREAD const char *current_call;

struct function {
	struct link link;
	const char *name;
	uint64_t calls;
};

const char *enter(struct function *f); // takes the mutex; f is null for a control
void leave(const char **outer);
int injected_failure(void);
void plan_failure(const char *name, uint64_t nth, int status);

// AS_APPLICATION makes the calls in the rest of the function the application's.
static inline void stop_acting(const bool *) { as_application = false; }
#define AS_APPLICATION() const bool acting_ __attribute__((cleanup(stop_acting))) = as_application = true
// CONTROL starts a function for tests, and holds the mutex until it returns.
#define CONTROL() const char *outer_ __attribute__((cleanup(leave))) = enter(NULL)
// CALL starts a function of the vendor's API: it takes the mutex, and counts the call.
#define CALL()                                                                                                                   \
	static struct function function_ = {.name = __func__};                                                                       \
	const char *outer_ __attribute__((cleanup(leave))) = enter(&function_)
// FALLIBLE is CALL for a function that returns a status. Its arguments run when a test makes it fail.
#define FALLIBLE(...)                                                                                                            \
	CALL();                                                                                                                      \
	for (int injected_ = injected_failure(); injected_;) {                                                                       \
		__VA_ARGS__;                                                                                                             \
		return injected_;                                                                                                        \
	}
// UNLOCKED releases the mutex around code that is not the stand-in's own, such as a kernel or a callback.
#define UNLOCKED(...)                                                                                                            \
	do {                                                                                                                         \
		pthread_mutex_unlock(&mutex);                                                                                            \
		__VA_ARGS__;                                                                                                             \
		pthread_mutex_lock(&mutex);                                                                                              \
	} while (0)
#define TRY(call)                                                                                                                \
	do {                                                                                                                         \
		int status_ = (call);                                                                                                    \
		if (status_) return status_;                                                                                             \
	} while (0)

// violation.c

// Ends the process, unless a test is collecting violations.
void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REFUSE(status, ...) (violation(__VA_ARGS__), (status))
_Noreturn void die(const char *what); // for a failure of the stand-in itself

// resources.c

// A resource is something that its creator must give back.
struct resource {
	struct link link;
	struct resource *chain;
	const char *kind;
	uintptr_t handle;
	size_t size;
	int context; // the context whose end destroys it
	bool of_application;
	bool excused;                    // A failure kept its creator from giving it back, so it is no leak.
	void (*drop)(struct resource *); // destroys it, if untracking is not enough
};

enum { ALL_CONTEXTS = -1 };

extern struct link live_resources;

void track(struct resource *r, const char *kind, uintptr_t handle, int context);
void untrack(struct resource *r);
void *lookup(const char *kind, uintptr_t handle);
void excuse(uintptr_t handle);
void excuse_all(int context);
void end_context(int context); // reports the leaks, and destroys everything
void retire(void *object);     // frees late, so that a stale handle stays invalid

// engine.c

// A channel is a queue of device work: a stream, an AQL queue or a DMA engine. The channels advance in a random order,
// on the stand-in's own threads, and not before someone waits or a delay has passed.
struct channel {
	struct link link;
	// Does one piece of work, or returns false without having released the mutex.
	bool (*step)(struct channel *);
};

// A use is memory that pending work will touch.
struct use {
	struct link link;
	uintptr_t address;
	size_t size;
	const char *by;
};

#define FOREVER UINT64_MAX

extern struct link uses;
extern PER_THREAD bool on_own_thread;

uint64_t now(void); // in nanoseconds
void start_thread(void (*run)(void));
void start_engine(void);
void submitted(struct channel *l); // counts a new operation, and lists its channel among those with work
void ended(void);               // counts an operation as ended
void hurry(void);               // starts delayed work at once, because someone waits for it
void changed(void);             // lets waiters and the engine look again
void share_work(void);          // wakes the other thread, before a step that releases the mutex for long
void drain(void);               // waits for all work, unless it is held
// Both release the mutex until ready is true or the deadline has passed. Only await calls hurry.
bool await(bool (*ready)(void *), void *arg, uint64_t deadline);
bool idle_until(bool (*ready)(void *), void *arg, uint64_t deadline);
void add_use(struct use *u, uintptr_t address, size_t size, const char *by);
bool check_unused(uintptr_t address, size_t size);

// collect.c

bool forces_collections(void);
void want_collection(void); // notes that work was submitted since the last collection began
bool collection_runs(void);
bool collect_if_wanted(void); // releases the mutex while it collects
// Reports a violation, and returns false, if a side of a copy lies in memory that the collector has freed.
bool check_not_collected(const char *bytes, size_t size);

// memory.c

// An area is a range of addresses that the stand-in has handed out. All areas lie in one mapping, the arena.
enum area_kind {
	DEVICE_AREA, // faults for the CPU
	HOST_AREA,
	WINDOW_AREA, // a GPU's own address for pinned host memory; faults for the CPU
};

struct area {
	struct resource resource; // tracked by the library, if at all
	enum area_kind kind;
	uintptr_t base;
	size_t size;
	char *bytes;    // where the stand-in finds them
	uint32_t gpus;  // a bit for each GPU that can reach it
	int owner, tag; // free for each library's own use
	char *snapshot; // a window's bytes at the running kernel's first touch
	bool open;      // The running kernel has touched it, and it is accessible until the kernel ends.
};

struct area *new_area(enum area_kind kind, size_t size, size_t page_offset); // or null
struct area *new_window(uintptr_t host, size_t size);
void free_area(struct area *r);
struct area *area_at(uintptr_t address); // the area whose pages hold the address, or null
char *area_bytes(const struct area *r, int gpu, uintptr_t address, size_t size);
bool in_arena(uintptr_t address);
uintptr_t arena_base(void);
bool check_idle(const struct area *r);
bool open_area(int gpu, uintptr_t address);
void close_areas(void);
void fill_garbage(void *bytes, size_t size);

// pages.c

bool pages_mapped(uintptr_t address, size_t size);
bool pin_pages(uintptr_t address, size_t size); // false unless all can be written
void check_still_pinned(uintptr_t address, size_t size);
bool mark_mapping(uintptr_t page);
bool still_marked(uintptr_t page);

// fault.c

struct fault {
	enum { NO_FAULT, BAD_ADDRESS, TRAPPED } kind;
	uintptr_t address;
};

void catch_faults(void);
// Runs f, with or without the mutex. Unless gpu is ANY_GPU, f runs without it, and can reach what that GPU can.
struct fault guarded(int gpu, void (*f)(void *), void *arg);
_Noreturn void bad_address(uintptr_t address); // ends what guarded runs
struct fault guarded_copy(void *dst, const void *src, size_t size);

// kernel.c

struct variable {
	char *name;
	uintptr_t address;
	size_t size;
	bool exported;
};

// The part of a launch that a test's callback sees. dispatch.go has the same layout.
struct dispatch {
	const char *kernel;
	const void *packet; // null on CUDA
	const void *args;
	uint32_t args_size, shared_size;
	uint32_t teams[3], threads[3];
};

struct launch {
	struct dispatch dispatch;
	int gpu;
	uint32_t last_threads[3]; // of the last team, where that is smaller
	const struct variable *variables;
	size_t variable_count;
	struct use *uses;
	size_t use_count;
};

extern bool kernel_running;

void begin_launch(struct launch *l, const void *args); // copies the arguments, and notes what they point to
struct fault run_launch(struct launch *l);             // releases the mutex meanwhile
void end_launch(struct launch *l);

// team.c

struct standin_thread;
typedef void host_kernel(const void *args, const struct standin_thread *);

// Runs every thread of a launch, without the mutex, in an order that the seed decides.
void run_teams(const struct launch *l, host_kernel *kernel, uint32_t seed);
