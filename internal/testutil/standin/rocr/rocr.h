// The stand-in for libhsa-runtime64.so.1.
#pragma once

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "core.h"

// API starts a function that needs an initialised runtime.
#define API(...)                                                                                                                 \
	FALLIBLE(__VA_ARGS__)                                                                                                        \
	if (!init_count) return HSA_STATUS_ERROR_NOT_INITIALIZED

// ANSWER ends a query, which writes exactly the width of its type.
#define ANSWER(type, ...) return memcpy(value, &(type){__VA_ARGS__}, sizeof(type)), HSA_STATUS_SUCCESS

// system.c

enum lock_mode { USERPTR, SVM_LOCKS, IDENTITY };

extern struct config {
	enum lock_mode lock;
	bool old; // release 5.2.3, and not 6.3
	bool xnack, svm, peers, driver;
	uint64_t memory, ticks_per_second;
} config;

extern uint32_t init_count;
extern uint64_t generation; // Handles differ from one hsa_init to the next.

bool reaches_all_host_memory(void);

// isa.c

struct processor {
	const char *name;
	uint32_t mach, wavefront;
	bool xnack, sramecc, in_old_release;
};

extern const struct processor *processor;

void choose_processor(const char *name);
hsa_isa_t agent_isa(void);
hsa_status_t check_target(uint32_t elf_flags);

// agents.c

// Agents are numbered: the GPUs from 0, and then these.
enum { CPU0 = MAX_GPUS, CPU1, AIE, NO_AGENT = -1 };

static inline bool is_gpu(int agent) { return agent >= 0 && agent < MAX_GPUS; }
static inline bool is_cpu(int agent) { return agent == CPU0 || agent == CPU1; }
hsa_agent_t agent_handle(int agent);
int find_agent(hsa_agent_t handle); // A bad handle other than 0 is a violation.
hsa_status_t gpus_of(const hsa_agent_t *agents, uint32_t n, uint32_t *gpus);

// pools.c

extern uint64_t allocated[AIE];

// locks.c

struct lock {
	struct resource resource;
	struct link link;
	uintptr_t host;
	size_t size;
	uint32_t gpus;
	uint32_t by_plugin, by_application;
	struct area *window; // in userptr mode
};

bool locks_cover(int gpu, uintptr_t address, size_t size);
const struct lock *userptr_lock_at(uintptr_t address); // a host's or an agent's

// svm.c

bool svm_covers(int gpu, uintptr_t address, size_t size);
bool svm_overlaps(uintptr_t address, size_t size);

// signals.c

struct signal {
	struct resource resource;
	bool interrupts;
	uint32_t producers, dependents, waiters; // pending work, and blocked threads
	struct queue *doorbell_of;
	amd_signal_t shared; // what the handle points to
};

struct signal *new_signal(hsa_signal_value_t value, const char *kind);
struct signal *find_signal(hsa_signal_t handle); // A bad handle is a violation.
hsa_signal_value_t signal_value(const struct signal *s);
bool satisfied(hsa_signal_value_t value, hsa_signal_condition_t condition, hsa_signal_value_t operand);
void add_producer(struct signal *s);
void complete(struct signal *s);

// events.c

extern uint32_t halted_gpus; // by a memory fault, for good
extern bool fault_next;

void start_event_threads(void);
void end_events(void);
void disarm(const struct signal *s);
void memory_fault(int gpu, uintptr_t address);
void report_queue_error(hsa_queue_t *q, void (*f)(hsa_status_t, hsa_queue_t *, void *), void *data, hsa_status_t status);
bool end_queue_errors(const hsa_queue_t *q); // false where that would deadlock

// copies.c

void abandon_copies(uint32_t gpus);

// metadata.c

struct argument {
	char kind[40];
	uint32_t offset, size;
};

struct kernel_metadata {
	struct argument *args;
	size_t arg_count;
	uint32_t max_threads;
};

bool read_metadata(const void *note, size_t size, const char *symbol, struct kernel_metadata *out);

// loader.c

struct kernel {
	char *name, *symbol;
	uintptr_t object;
	uint32_t group_size, private_size, kernarg_size;
	bool dynamic_stack;
	struct kernel_metadata metadata;
};

struct code {
	struct link link;
	int gpu;
	struct area *area;
	struct kernel *kernels;
	size_t kernel_count;
	struct variable *variables;
	size_t variable_count;
};

hsa_status_t load_code(struct code *c, const void *image, size_t size);
void unload_code(struct code *c);

// executables.c

const struct kernel *find_kernel_object(int gpu, uintptr_t object, const struct code **code);

// packets.c

union aql {
	uint16_t header;
	hsa_kernel_dispatch_packet_t dispatch;
	hsa_barrier_and_packet_t barrier;
};

// A packet is one that its doorbell has announced.
struct packet {
	struct link link;
	union aql aql;
	hsa_status_t error; // that the queue reports when it gets here
	struct signal *completion, *dependencies[5];
	struct launch launch;
	void *kernargs; // as they were
	struct use kernarg_use, code_use;
};

static inline int packet_type(uint16_t header) { return header & 0xff; }
struct packet *accept_packet(int gpu, const union aql *aql, bool *unreleased);
bool dependencies_met(const struct packet *p);
struct fault execute_dispatch(struct packet *p);
void free_packet(struct packet *p);

// queues.c

void ring_doorbell(struct queue *q, uint64_t id);
void abandon_queues(int gpu);
