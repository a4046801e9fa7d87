//go:build linux

// The interop construct. The CPU devices have no foreign runtime, and for that case the
// specification makes every object omp_interop_none. The construct's dependences still order tasks.
#include "libomp.h"

static void await(location *at, int32_t thread, int32_t count, dependence *list) {
	if (count > 0)
		__kmpc_omp_wait_deps(at, thread, count, list, 0, NULL);
}

void __tgt_interop_init(location *at, int32_t thread, void **object, int32_t type, int32_t device, int32_t count,
                        dependence *list, int32_t nowait) {
	await(at, thread, count, list);
	*object = NULL;
}

void __tgt_interop_use(location *at, int32_t thread, void **object, int32_t device, int32_t count, dependence *list,
                       int32_t nowait) {
	await(at, thread, count, list);
}

void __tgt_interop_destroy(location *at, int32_t thread, void **object, int32_t device, int32_t count,
                           dependence *list, int32_t nowait) {
	await(at, thread, count, list);
	*object = NULL;
}

enum { IRC_EMPTY = -1 };

static intptr_t no_property(int *code) {
	if (code)
		*code = IRC_EMPTY;
	return 0;
}

intptr_t omp_get_interop_int(void *object, int property, int *code) { return no_property(code); }
void *omp_get_interop_ptr(void *object, int property, int *code) { return (void *)no_property(code); }
const char *omp_get_interop_str(void *object, int property, int *code) { return (char *)no_property(code); }
const char *omp_get_interop_name(void *object, int property) { return NULL; }
const char *omp_get_interop_type_desc(void *object, int property) { return NULL; }
