// Signals. A handle points to an amd_signal_t, as the real ones do.
#include "rocr.h"

struct signal *new_signal(hsa_signal_value_t value, const char *kind) {
	struct signal *s = aligned_alloc(_Alignof(struct signal), sizeof *s);
	if (!s) die("aligned_alloc");
	*s = (struct signal){.interrupts = true, .shared = {.kind = AMD_SIGNAL_KIND_USER, .value = value}};
	track(&s->resource, kind, (uintptr_t)&s->shared, 0);
	return s;
}

struct signal *find_signal(hsa_signal_t handle) {
	struct signal *s = lookup("signal", handle.handle);
	return s ? s : REFUSE(NULL, "%#" PRIx64 " is not a live signal", handle.handle);
}

hsa_signal_value_t signal_value(const struct signal *s) { return __atomic_load_n(&s->shared.value, __ATOMIC_ACQUIRE); }

bool satisfied(hsa_signal_value_t value, hsa_signal_condition_t condition, hsa_signal_value_t operand) {
	switch (condition) {
	case HSA_SIGNAL_CONDITION_EQ: return value == operand;
	case HSA_SIGNAL_CONDITION_NE: return value != operand;
	case HSA_SIGNAL_CONDITION_LT: return value < operand;
	case HSA_SIGNAL_CONDITION_GTE: return value >= operand;
	}
	return REFUSE(true, "%u is no condition", condition);
}

void add_producer(struct signal *s) {
	if (signal_value(s) <= s->producers++)
		violation("the completion signal %#" PRIxPTR " is at %" PRId64 ", too low for its pending work", s->resource.handle,
			signal_value(s));
}

void complete(struct signal *s) { __atomic_sub_fetch(&s->shared.value, 1, __ATOMIC_RELEASE); }

static hsa_status_t create(
	hsa_signal_value_t value, uint32_t n, const hsa_agent_t *consumers, uint64_t attributes, hsa_signal_t *out) {
	if (!out || (n && !consumers)) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	uint32_t seen = 0;
	for (uint32_t i = 0; i < n; i++) {
		int agent = find_agent(consumers[i]);
		if (agent == NO_AGENT || among(seen, agent)) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
		seen |= 1u << agent;
	}
	struct signal *s = new_signal(value, "signal");
	s->interrupts = !attributes && (!n || among(seen, CPU0) || among(seen, CPU1));
	out->handle = s->resource.handle;
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t n, const hsa_agent_t *consumers, hsa_signal_t *out) {
	API();
	return create(value, n, consumers, 0, out);
}

hsa_status_t hsa_amd_signal_create(
	hsa_signal_value_t value, uint32_t n, const hsa_agent_t *consumers, uint64_t attributes, hsa_signal_t *out) {
	API();
	return create(value, n, consumers, attributes, out);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t handle) {
	API(excuse(handle.handle));
	if (!handle.handle) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	struct signal *s = find_signal(handle);
	if (!s) return HSA_STATUS_ERROR_INVALID_SIGNAL;
	if (s->producers || s->dependents || s->waiters)
		return REFUSE(HSA_STATUS_ERROR,
			"%#" PRIx64 " is in use: %u operations will complete it, %u depend on it and %u threads wait for it", handle.handle,
			s->producers, s->dependents, s->waiters);
	disarm(s);
	untrack(&s->resource);
	retire(s);
	return HSA_STATUS_SUCCESS;
}

static hsa_signal_value_t load(hsa_signal_t handle) {
	struct signal *s = find_signal(handle);
	if (s && s->producers) hurry();
	return s ? signal_value(s) : 0;
}

static void set(struct signal *s, hsa_signal_value_t value) {
	if (s->dependents && signal_value(s) == 0 && value != 0)
		violation("%#" PRIxPTR " is reset before the work that depends on it has seen it at 0", s->resource.handle);
	__atomic_store_n(&s->shared.value, value, __ATOMIC_RELEASE);
	changed();
}

static void store(hsa_signal_t handle, hsa_signal_value_t value) {
	struct signal *s = lookup("doorbell", handle.handle);
	if (s) return ring_doorbell(s->doorbell_of, value);
	if (!(s = find_signal(handle))) return;
	if (s->producers) violation("%#" PRIx64 " is overwritten while pending work will complete it", handle.handle);
	set(s, value);
}

static void add(hsa_signal_t handle, hsa_signal_value_t n) {
	struct signal *s = find_signal(handle);
	if (s) set(s, signal_value(s) + n);
}

struct wait {
	const struct signal *signal;
	hsa_signal_condition_t condition;
	hsa_signal_value_t operand;
};

static bool wait_over(void *arg) {
	struct wait *w = arg;
	return satisfied(signal_value(w->signal), w->condition, w->operand);
}

static hsa_signal_value_t wait(
	hsa_signal_t handle, hsa_signal_condition_t condition, hsa_signal_value_t operand, uint64_t ticks, hsa_wait_state_t state) {
	struct signal *s = find_signal(handle);
	if (!s) return 0;
	if (state > HSA_WAIT_STATE_ACTIVE) violation("%u is no wait state", state);
	if (one_in(8)) return signal_value(s); // A wait may end early.
	unsigned __int128 deadline = now() + (unsigned __int128)ticks * 1000000000 / config.ticks_per_second;
	if (s->producers) hurry();
	s->waiters++;
	await(wait_over, &(struct wait){s, condition, operand}, deadline > INT64_MAX ? FOREVER : (uint64_t)deadline);
	s->waiters--;
	return signal_value(s);
}

#define LOAD(order)                                                                                                              \
	hsa_signal_value_t hsa_signal_load_##order(hsa_signal_t s) {                                                                 \
		CALL();                                                                                                                  \
		return load(s);                                                                                                          \
	}
#define WAIT(order)                                                                                                              \
	hsa_signal_value_t hsa_signal_wait_##order(                                                                                  \
		hsa_signal_t s, hsa_signal_condition_t c, hsa_signal_value_t v, uint64_t t, hsa_wait_state_t w) {                        \
		CALL();                                                                                                                  \
		return wait(s, c, v, t, w);                                                                                              \
	}
#define WRITE(name, action)                                                                                                      \
	void hsa_signal_##name(hsa_signal_t s, hsa_signal_value_t v) {                                                               \
		CALL();                                                                                                                  \
		action;                                                                                                                  \
	}

LOAD(relaxed)
LOAD(scacquire)
WAIT(relaxed)
WAIT(scacquire)
WRITE(store_relaxed, store(s, v))
WRITE(store_screlease, store(s, v))
WRITE(silent_store_relaxed, store(s, v))
WRITE(silent_store_screlease, store(s, v))
WRITE(add_relaxed, add(s, v))
WRITE(add_screlease, add(s, v))
WRITE(subtract_relaxed, add(s, -v))
WRITE(subtract_screlease, add(s, -v))
