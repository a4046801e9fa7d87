// The two threads on which ROCr calls back: one for signal handlers and queue errors,
// and one for memory faults.
#include "rocr.h"

// A handler is for a signal or for a queue's error.
struct handler {
	struct link link;
	void *data;

	const struct signal *signal;
	hsa_signal_condition_t condition;
	hsa_signal_value_t operand;
	hsa_amd_signal_handler on_signal;

	hsa_queue_t *queue;
	hsa_status_t status;
	void (*on_error)(hsa_status_t, hsa_queue_t *, void *);
};

struct listener {
	hsa_amd_system_event_callback_t f;
	void *data;
};

uint32_t halted_gpus;
bool fault_next;

static struct link handlers;
static struct handler *running;
static uint64_t handled;
static PER_THREAD bool on_handler_thread;

static struct listener *listeners;
static size_t listener_count;
static hsa_amd_event_t fault_event;
static enum { LISTENING, RAISED, DELIVERED } fault_state; // ROCr reports one fault only.

static bool is_due(const struct handler *h) { return h->queue || satisfied(signal_value(h->signal), h->condition, h->operand); }

static bool any_due(void *) {
	EACH(struct handler, h, &handlers) {
		if (is_due(h)) return true;
	}
	return false;
}

static void run_handlers(void) {
	on_handler_thread = true;
	for (;;) {
		idle_until(any_due, NULL, FOREVER);
		uint32_t due = 0;
		EACH(struct handler, h, &handlers) {
			if (is_due(h) && one_in(++due)) running = h;
		}
		struct handler *h = running;
		if (!h) continue;
		list_remove(h);
		bool again = false;
		hsa_signal_value_t value = h->queue ? 0 : signal_value(h->signal);
		if (h->queue) UNLOCKED(h->on_error(h->status, h->queue, h->data));
		else UNLOCKED(again = h->on_signal(value, h->data));
		if (again && h->signal) list_add(&handlers, h);
		else free(h);
		running = NULL;
		handled++;
		changed();
	}
}

static bool handled_more(void *before) { return handled > *(uint64_t *)before; }
static bool no_handler_runs(void *) { return !running; }

hsa_status_t hsa_amd_signal_async_handler(
	hsa_signal_t handle, hsa_signal_condition_t condition, hsa_signal_value_t operand, hsa_amd_signal_handler f, void *data) {
	API();
	if (!f || !handle.handle) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	struct signal *s = find_signal(handle);
	if (!s || !s->interrupts) return HSA_STATUS_ERROR_INVALID_SIGNAL;
	struct handler *h = NEW(struct handler);
	*h = (struct handler){.data = data, .signal = s, .condition = condition, .operand = operand, .on_signal = f};
	list_add(&handlers, h);
	changed();
	if (one_in(2)) hurry();
	// Sometimes the handler has run before this returns.
	uint64_t before = handled;
	if (!on_handler_thread && is_due(h) && one_in(4)) idle_until(handled_more, &before, now() + 1000000);
	return HSA_STATUS_SUCCESS;
}

void disarm(const struct signal *s) {
	if (running && running->signal == s) running->signal = NULL;
	EACH(struct handler, h, &handlers) {
		if (h->signal != s) continue;
		list_remove(h);
		free(h);
	}
}

void report_queue_error(hsa_queue_t *q, void (*f)(hsa_status_t, hsa_queue_t *, void *), void *data, hsa_status_t status) {
	if (!f) return violation("a queue without an error callback fails with %#x, which aborts the process", status);
	struct handler *h = NEW(struct handler);
	*h = (struct handler){.data = data, .queue = q, .status = status, .on_error = f};
	list_add(&handlers, h);
}

// Destroying a queue takes a turn on the handlers' thread.
bool end_queue_errors(const hsa_queue_t *q) {
	if (on_handler_thread) return false;
	idle_until(no_handler_runs, NULL, FOREVER);
	EACH(struct handler, h, &handlers) {
		if (h->queue != q) continue;
		list_remove(h);
		free(h);
	}
	return true;
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t f, void *data) {
	API();
	if (!f) return REFUSE(HSA_STATUS_ERROR_INVALID_ARGUMENT, "the handler is null");
	*APPEND(listeners, listener_count) = (struct listener){f, data};
	return HSA_STATUS_SUCCESS;
}

// The kernel's driver stops all of the process's queues on that GPU, copy engines too.
void memory_fault(int gpu, uintptr_t address) {
	halted_gpus |= 1u << gpu;
	abandon_queues(gpu);
	abandon_copies(1u << gpu);
	excuse_all(ALL_CONTEXTS);
	if (fault_state != LISTENING) return;
	fault_state = RAISED;
	fault_event = (hsa_amd_event_t){
		.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT,
		.memory_fault = {agent_handle(gpu), page_of(address), HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT},
	};
}

static bool fault_raised(void *) { return fault_state == RAISED; }
static bool no_fault_raised(void *) { return fault_state != RAISED; }

static void deliver_faults(void) {
	for (;;) {
		idle_until(fault_raised, NULL, FOREVER);
		bool survived = false;
		for (size_t i = 0; i < listener_count; i++) {
			struct listener l = listeners[i];
			UNLOCKED(survived |= l.f(&fault_event, l.data) == HSA_STATUS_SUCCESS);
		}
		if (!survived)
			violation("no handler accepts the memory fault at %#" PRIx64 ", which aborts the process",
				fault_event.memory_fault.virtual_address);
		fault_state = DELIVERED;
		changed();
	}
}

void start_event_threads(void) {
	static bool started;
	if (started) return;
	started = true;
	start_thread(run_handlers);
	start_thread(deliver_faults);
}

// Shutting down joins both threads, and forgets every handler.
void end_events(void) {
	idle_until(no_fault_raised, NULL, FOREVER);
	idle_until(no_handler_runs, NULL, FOREVER);
	EACH(struct handler, h, &handlers) {
		list_remove(h);
		free(h);
	}
	listener_count = 0;
	fault_state = LISTENING;
}

void standin_memory_fault(void) {
	CONTROL();
	fault_next = true;
}
