// SVM ranges. No call ends one: it lasts until its memory is unmapped.
#include "rocr.h"

struct range {
	struct resource resource;
	struct link link;
	uintptr_t base, mark; // The mark is a page, or 0 if none could be marked.
	size_t size;
	uint32_t gpus;
};

static struct link ranges;

static struct range *range_of(struct link *l) { return CONTAINER(l, struct range, link); }

static void drop_range(struct resource *r) {
	untrack(r);
	list_remove(&((struct range *)r)->link);
	free(r);
}

static bool drop_if_unmapped(struct range *r) {
	if (r->mark ? still_marked(r->mark) : pages_mapped(r->base, r->size)) return false;
	drop_range(&r->resource);
	return true;
}

void sweep(void) {
	EACH(struct link, link, &ranges) drop_if_unmapped(range_of(link));
}

bool svm_overlaps(uintptr_t address, size_t size) {
	bool found = false;
	EACH(struct link, link, &ranges) {
		struct range *r = range_of(link);
		found |= overlaps(r->base, r->size, address, size) && !drop_if_unmapped(r);
	}
	return found;
}

bool svm_covers(int gpu, uintptr_t address, size_t size) {
	EACH(struct link, link, &ranges) {
		struct range *r = range_of(link);
		if (contains(r->base, r->size, address, size) && !drop_if_unmapped(r) && among(r->gpus, gpu)) return true;
	}
	return false;
}

static hsa_status_t read_attributes(const hsa_amd_svm_attribute_pair_t *pairs, size_t n, uint32_t *allowed, uint32_t *denied) {
	uint32_t attributes = 0, agents = 0;
	for (size_t i = 0; i < n; i++) {
		uint64_t attribute = pairs[i].attribute, value = pairs[i].value;
		if (attribute >= HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE && attribute <= HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS) {
			int agent = find_agent((hsa_agent_t){value});
			if (agent == NO_AGENT) return HSA_STATUS_ERROR_INVALID_AGENT;
			if (among(agents, agent)) return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
			agents |= 1u << agent;
			if (is_gpu(agent)) *(attribute == HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS ? denied : allowed) |= 1u << agent;
			continue;
		}
		if (attribute > HSA_AMD_SVM_ATTRIB_GPU_EXEC || attribute == HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION)
			return HSA_STATUS_ERROR_INVALID_ARGUMENT;
		if (among(attributes, attribute)) return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
		attributes |= 1u << attribute;
		if (attribute == HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG && value > HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED)
			return HSA_STATUS_ERROR_INVALID_ARGUMENT;
		if (attribute == HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION && value && find_agent((hsa_agent_t){value}) == NO_AGENT)
			return HSA_STATUS_ERROR_INVALID_AGENT;
	}
	return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_svm_attributes_set(void *p, size_t size, hsa_amd_svm_attribute_pair_t *pairs, size_t n) {
	API();
	uint32_t allowed = 0, denied = 0;
	TRY(read_attributes(pairs, n, &allowed, &denied));
	uintptr_t base = page_of((uintptr_t)p);
	size = round_up((uintptr_t)p + size, PAGE) - base;
	if (!config.svm || !size || in_arena(base) || !pages_mapped(base, size)) return HSA_STATUS_ERROR;
	svm_overlaps(base, size); // A new mark must not revive an old range.
	struct range *r = lookup("svm", base);
	if (!r || r->size != size) {
		r = NEW(struct range);
		// The middle page outlasts a trim of both ends.
		uintptr_t mark = page_of(base + size / 2);
		*r = (struct range){
			.resource = {.size = size, .drop = drop_range}, .base = base, .size = size, .mark = mark_mapping(mark) ? mark : 0};
		track(&r->resource, "svm", base, 0);
		list_add(&ranges, &r->link);
	}
	r->gpus = (r->gpus | allowed) & ~denied;
	return HSA_STATUS_SUCCESS;
}

bool standin_svm(uintptr_t address) {
	CONTROL();
	for (int gpu = 0; gpu < gpu_count; gpu++)
		if (!svm_covers(gpu, address, 1)) return false;
	return true;
}
