// AQL queues. A packet is looked at as soon as its header is valid, accepted when
// the doorbell rings, and read from the ring again as late as possible: it must be
// the same each time.
#include "rocr.h"

enum { OVERLAP = 8 }; // dispatches that have started and not ended

struct queue {
	struct resource resource;
	hsa_queue_t public;
	struct channel channel;
	int gpu;
	void (*on_error)(hsa_status_t, hsa_queue_t *, void *);
	void *data;
	struct signal *doorbell;
	union aql *ring, *first_seen;
	uint64_t read, accepted, rung, seen, write; // each is one past a packet id
	struct link waiting, started;
	struct packet *executing;
	uint32_t started_count;
	bool stopped, faulted;
	bool stalled;    // The doorbell is ahead of an INVALID slot, which counts as an operation.
	bool unreleased; // A kernel's writes have not been released to the system.
};

static hsa_status_t error_next;
static struct queue *queues[MAX_GPUS][128];

static struct queue *find_queue(const hsa_queue_t *handle) {
	struct queue *q = lookup("queue", (uintptr_t)handle);
	return q ? q : REFUSE(NULL, "%p is not a live queue", (void *)handle);
}

static union aql *slot(struct queue *q, uint64_t id) { return &q->ring[id % q->public.size]; }

static void check_unchanged(struct queue *q, uint64_t id, const union aql *was) {
	if (memcmp(slot(q, id), was, sizeof *was)) violation("packet %" PRIu64 " changed after its header had become valid", id);
}

static void look_at_ring(struct queue *q) {
	if (q->stopped) return;
	for (; q->seen < q->write && q->seen - q->read < q->public.size; q->seen++) {
		union aql *aql = slot(q, q->seen);
		if (packet_type(__atomic_load_n(&aql->header, __ATOMIC_ACQUIRE)) == HSA_PACKET_TYPE_INVALID) break;
		q->first_seen[aql - q->ring] = *aql;
	}
	for (; q->accepted < q->rung && q->accepted < q->seen; q->accepted++) {
		union aql *aql = slot(q, q->accepted);
		check_unchanged(q, q->accepted, &q->first_seen[aql - q->ring]);
		list_add(&q->waiting, accept_packet(q->gpu, aql, &q->unreleased));
		submitted(&q->channel);
	}
	if (q->stalled == (q->accepted < q->rung)) return;
	q->stalled = !q->stalled;
	if (q->stalled) submitted(&q->channel);
	else ended();
}

void ring_doorbell(struct queue *q, uint64_t id) {
	if (id >= q->write) return violation("the doorbell gets %" PRIu64 ", but the write index is only %" PRIu64, id, q->write);
	if (id >= q->read + q->public.size && !q->stopped)
		return violation("packet %" PRIu64 " is written into a full queue, whose read index is %" PRIu64, id, q->read);
	if (id >= q->rung) q->rung = id + 1;
	look_at_ring(q);
}

static void finish(struct packet *p, bool completed) {
	if (completed && p->completion) complete(p->completion);
	free_packet(p);
	ended();
}

// What a stopped queue holds is never completed.
static void stop(struct queue *q) {
	q->stopped = true;
	EACH(struct packet, p, &q->waiting) finish(p, false);
	EACH(struct packet, p, &q->started) finish(p, false);
	if (q->stalled) ended();
	q->stalled = false;
	list_remove(&q->channel);
}

void abandon_queues(int gpu) {
	for (size_t i = 0; i < COUNT(queues[gpu]); i++)
		if (queues[gpu][i]) stop(queues[gpu][i]);
}

static void suspend(struct queue *q, hsa_status_t status) {
	if (!q->stopped) report_queue_error(&q->public, q->on_error, q->data, status);
	stop(q);
}

static bool start_packet(struct queue *q) {
	struct packet *p = list_first(&q->waiting);
	if (!p || q->started_count == OVERLAP) return false;
	if (p->aql.header >> HSA_PACKET_HEADER_BARRIER & 1 && q->started_count) return false;
	if (p->error) return suspend(q, p->error), true;
	bool dispatch = packet_type(p->aql.header) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
	if (!dispatch && !dependencies_met(p)) return false;
	check_unchanged(q, q->read, &p->aql);
	union aql *aql = slot(q, q->read++);
	fill_garbage((char *)aql + sizeof aql->header, sizeof *aql - sizeof aql->header);
	__atomic_store_n(&aql->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
	if (!dispatch) return finish(p, true), true;
	list_remove(p);
	list_add(&q->started, p);
	q->started_count++;
	return true;
}

static bool execute_any(struct queue *q) {
	if (kernel_running || list_empty(&q->started)) return false;
	struct packet *p = list_first(&q->started);
	for (uint32_t i = random_below(q->started_count); i; i--) p = list_after(&q->started, p);
	hsa_status_t error = error_next;
	error_next = HSA_STATUS_SUCCESS;
	if (error) return suspend(q, error), true;
	struct fault fault = {BAD_ADDRESS, p->aql.dispatch.kernel_object};
	list_remove(p);
	q->executing = p;
	if (fault_next) fault_next = false;
	else fault = execute_dispatch(p);
	q->executing = NULL;
	q->started_count--;
	finish(p, !fault.kind && !q->stopped);
	if (fault.kind == TRAPPED) suspend(q, HSA_STATUS_ERROR_EXCEPTION);
	q->faulted = fault.kind == BAD_ADDRESS;
	if (q->faulted) memory_fault(q->gpu, fault.address);
	return true;
}

static bool step(struct channel *channel) {
	struct queue *q = CONTAINER(channel, struct queue, channel);
	look_at_ring(q);
	if (list_empty(&q->waiting) && !q->started_count && !q->stalled) list_remove(channel);
	return start_packet(q) || execute_any(q);
}

static bool not_executing(void *q) { return !((struct queue *)q)->executing; }

static void drop_queue(struct resource *r) {
	struct queue *q = (struct queue *)r;
	stop(q);
	idle_until(not_executing, q, FOREVER);
	untrack(r);
	queues[q->gpu][q->public.id] = NULL;
	retire(q->ring);
	free(q->first_seen);
	retire(q);
}

hsa_status_t hsa_queue_create(hsa_agent_t handle, uint32_t size, hsa_queue_type32_t type,
	void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data, uint32_t private_size, uint32_t, hsa_queue_t **out) {
	API();
	if (!out || !size || size & (size - 1) || type > HSA_QUEUE_TYPE_COOPERATIVE) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	int gpu = find_agent(handle);
	if (gpu == NO_AGENT) return HSA_STATUS_ERROR_INVALID_AGENT;
	if (!is_gpu(gpu) || type == HSA_QUEUE_TYPE_COOPERATIVE) return HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
	if (size < 64) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	size_t id = 0;
	while (id < COUNT(queues[gpu]) && queues[gpu][id]) id++;
	if (id == COUNT(queues[gpu]) || size > 131072 || (private_size != UINT32_MAX && private_size > 262128))
		return HSA_STATUS_ERROR_OUT_OF_RESOURCES;

	struct queue *q = queues[gpu][id] = NEW(struct queue);
	*q = (struct queue){.resource.drop = drop_queue, .channel.step = step, .gpu = gpu, .on_error = on_error, .data = data};
	q->stopped = among(halted_gpus, gpu);
	if (!(q->ring = aligned_alloc(PAGE, size * sizeof *q->ring))) die("aligned_alloc");
	q->first_seen = zeroed(size * sizeof *q->ring);
	for (uint32_t i = 0; i < size; i++) {
		fill_garbage(&q->ring[i], sizeof *q->ring);
		q->ring[i].header = HSA_PACKET_TYPE_INVALID;
	}
	q->doorbell = new_signal(0, "doorbell");
	q->doorbell->doorbell_of = q;
	q->doorbell->shared.kind = AMD_SIGNAL_KIND_DOORBELL;
	q->doorbell->resource.excused = true; // It goes with its queue.
	q->public = (hsa_queue_t){
		.type = type,
		.features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
		.base_address = q->ring,
		.doorbell_signal = {q->doorbell->resource.handle},
		.size = size,
		.id = id,
	};
	track(&q->resource, "queue", (uintptr_t)&q->public, 0);
	*out = &q->public;
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_inactivate(hsa_queue_t *handle) {
	API();
	struct queue *q = find_queue(handle);
	if (!q) return HSA_STATUS_ERROR_INVALID_QUEUE;
	stop(q);
	idle_until(not_executing, q, FOREVER);
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *handle) {
	API(excuse((uintptr_t)handle));
	struct queue *q = find_queue(handle);
	if (!q) return HSA_STATUS_ERROR_INVALID_QUEUE;
	// ROCr's handler leaves a memory fault without saying that it is done.
	if (q->faulted) return REFUSE(HSA_STATUS_ERROR, "it never returns for a queue whose kernel had a memory fault");
	if (!end_queue_errors(handle)) return REFUSE(HSA_STATUS_ERROR, "the handlers' thread would wait for itself");
	if (!q->stopped && (q->read != q->write || q->started_count)) violation("the queue has packets that have not ended");
	untrack(&q->doorbell->resource);
	retire(q->doorbell);
	drop_queue(&q->resource);
	return HSA_STATUS_SUCCESS;
}

static uint64_t load_read_index(const hsa_queue_t *handle) {
	struct queue *q = find_queue(handle);
	if (!q) return 0;
	look_at_ring(q);
	if (q->write - q->read >= q->public.size) hurry();
	return q->read;
}

static uint64_t add_write_index(const hsa_queue_t *handle, uint64_t n) {
	struct queue *q = find_queue(handle);
	return q ? (q->write += n) - n : 0;
}

static void store_write_index(const hsa_queue_t *handle, uint64_t index) {
	struct queue *q = find_queue(handle);
	if (q && index < q->write) violation("the write index goes back from %" PRIu64 " to %" PRIu64, q->write, index);
	else if (q) q->write = index;
}

#define LOAD(name, value)                                                                                                        \
	uint64_t hsa_queue_load_##name(const hsa_queue_t *q) {                                                                       \
		CALL();                                                                                                                  \
		return value;                                                                                                            \
	}
#define ADD(order)                                                                                                               \
	uint64_t hsa_queue_add_write_index_##order(const hsa_queue_t *q, uint64_t n) {                                               \
		CALL();                                                                                                                  \
		return add_write_index(q, n);                                                                                            \
	}
#define STORE(order)                                                                                                             \
	void hsa_queue_store_write_index_##order(const hsa_queue_t *q, uint64_t index) {                                             \
		CALL();                                                                                                                  \
		store_write_index(q, index);                                                                                             \
	}

LOAD(read_index_relaxed, load_read_index(q))
LOAD(read_index_scacquire, load_read_index(q))
LOAD(write_index_relaxed, add_write_index(q, 0))
LOAD(write_index_scacquire, add_write_index(q, 0))
ADD(relaxed)
ADD(screlease)
ADD(scacq_screl)
STORE(relaxed)
STORE(screlease)

void standin_queue_error(hsa_status_t status) {
	CONTROL();
	error_next = status;
}
