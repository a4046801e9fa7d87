// hsa_amd_memory_lock in its three implementations. The real library keeps records
// only in userptr mode. Here all modes do, to catch what the header leaves undefined.
#include "rocr.h"

static struct link locks;

static struct lock *lock_of(struct link *l) { return CONTAINER(l, struct lock, link); }
static uint32_t *own_count(struct lock *l) { return as_application ? &l->by_application : &l->by_plugin; }

bool locks_cover(int gpu, uintptr_t address, size_t size) {
	for (uintptr_t end = address + size, before = 0; address != before;) {
		before = address;
		EACH(struct link, link, &locks) {
			struct lock *l = lock_of(link);
			if (l->window || !among(l->gpus, gpu) || !contains(l->host, l->size, address, 1)) continue;
			address = l->host + l->size;
			if (address >= end) return true;
		}
	}
	return false;
}

// Among overlapping locks, the one that starts nearest below is reported.
const struct lock *userptr_lock_at(uintptr_t address) {
	const struct lock *best = NULL;
	EACH(struct link, link, &locks) {
		struct lock *l = lock_of(link);
		if (!l->window) continue;
		if (contains(l->window->base, l->size, address, 1)) return l;
		if (contains(l->host, l->size, address, 1) && (!best || l->host > best->host)) best = l;
	}
	return best;
}

static void drop_lock(struct resource *r) {
	struct lock *l = (struct lock *)r;
	untrack(r);
	list_remove(&l->link);
	if (l->window) free_area(l->window);
	free(l);
}

static struct lock *find_or_add(uintptr_t host, size_t size, bool userptr) {
	EACH(struct link, link, &locks) {
		struct lock *l = lock_of(link);
		if (l->host == host && l->size == size && !!l->window == userptr && !l->resource.excused) return l;
	}
	struct lock *l = NEW(struct lock);
	*l = (struct lock){.resource = {.size = size, .drop = drop_lock}, .host = host, .size = size};
	if (userptr) {
		l->window = new_window(host, size);
		l->gpus = l->window->gpus = all_gpus(); // whatever the list says
	}
	track(&l->resource, "lock", host, 0);
	list_add(&locks, &l->link);
	return l;
}

hsa_status_t hsa_amd_memory_lock(void *p, size_t size, hsa_agent_t *agents, int n, void **out) {
	API();
	if (!p || !size || !out) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	*out = NULL;
	if (!agents != !n) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	uintptr_t host = (uintptr_t)p;
	uint32_t gpus = all_gpus();
	if (n) TRY(gpus_of(agents, n, &gpus));
	if (in_arena(host)) return REFUSE(HSA_STATUS_ERROR, "%p is pool memory or an agent pointer", p);
	bool userptr = config.lock == USERPTR && gpus;
	if (config.lock == SVM_LOCKS && svm_overlaps(host, size)) violation("it makes the SVM range at %p coarse-grained", p);
	if (userptr ? !pin_pages(host, size) : config.lock == SVM_LOCKS && !pages_mapped(host, size)) return HSA_STATUS_ERROR;
	struct lock *l = find_or_add(host, size, userptr);
	l->gpus |= gpus;
	++*own_count(l);
	l->resource.of_application = !l->by_plugin;
	*out = userptr ? (void *)l->window->base : p;
	return HSA_STATUS_SUCCESS;
}

// Returns the record that an unlock releases, or null after a violation.
static struct lock *match_unlock(uintptr_t p) {
	struct lock *own = NULL, *other = NULL, *excused = NULL;
	int userptr_records = 0;
	EACH(struct link, link, &locks) {
		struct lock *l = lock_of(link);
		if (l->window && l->window->base == p) return REFUSE(l, "%#" PRIxPTR " is an agent pointer, not the host's", p);
		if (l->host != p) continue;
		if (!*own_count(l)) other = l;
		else if (l->resource.excused) excused = l;
		else own = l;
		userptr_records += l->window && !l->resource.excused;
	}
	if (userptr_records > 1)
		return REFUSE(NULL, "%#" PRIxPTR " is locked with different sizes, so none of its locks is released", p);
	if (own || excused) return own ? own : excused;
	if (other) return REFUSE(other->window ? other : NULL, "it takes away another's lock of %#" PRIxPTR, p);
	return REFUSE(NULL, "%#" PRIxPTR " is not the start of a lock", p);
}

static void check_uses_covered(uintptr_t host, size_t size) {
	EACH(struct use, u, &uses) {
		if (overlaps(host, size, u->address, u->size) && !reach(ANY_GPU, u->address, u->size))
			violation("%s that has not ended uses %#" PRIxPTR, u->by, u->address);
	}
}

hsa_status_t hsa_amd_memory_unlock(void *p) {
	API(excuse((uintptr_t)p));
	struct area *pooled = lookup("memory", (uintptr_t)p);
	if (pooled) {
		pooled->gpus = 0;
		return REFUSE(HSA_STATUS_SUCCESS, "%p is pool memory, which loses its GPU mapping", p);
	}
	struct lock *l = match_unlock((uintptr_t)p);
	if (!l) return HSA_STATUS_SUCCESS;
	--*(*own_count(l) ? own_count(l) : l->by_plugin ? &l->by_plugin : &l->by_application);
	l->resource.of_application = !l->by_plugin;
	if (l->by_plugin || l->by_application) return HSA_STATUS_SUCCESS;
	uintptr_t host = l->host;
	size_t size = l->size;
	bool userptr = l->window;
	if (userptr) {
		check_idle(l->window);
		check_still_pinned(host, size);
	}
	drop_lock(&l->resource);
	if (!userptr) check_uses_covered(host, size);
	return HSA_STATUS_SUCCESS;
}

bool standin_locked(uintptr_t address, size_t size) {
	CONTROL();
	EACH(struct link, link, &locks) {
		if (contains(lock_of(link)->host, lock_of(link)->size, address, size)) return true;
	}
	return false;
}
