// Intrusive lists and growing arrays.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A link is a list's head, or the first member of an element. A zero link is an
// empty list, or an element that is in none.
struct link {
	struct link *next, *prev;
};

static inline bool list_empty(const struct link *head) { return !head->next || head->next == head; }

static inline void *list_first(const struct link *head) { return list_empty(head) ? NULL : head->next; }

static inline void *list_after(const struct link *head, const void *element) {
	const struct link *l = element;
	return !l || l->next == head ? NULL : l->next;
}

static inline void list_add(struct link *head, void *element) {
	struct link *l = element;
	if (!head->next) head->next = head->prev = head;
	*l = (struct link){head, head->prev};
	head->prev = head->prev->next = l;
}

static inline void list_remove(void *element) {
	struct link *l = element;
	if (!l->next) return;
	l->prev->next = l->next;
	l->next->prev = l->prev;
	*l = (struct link){0};
}

// EACH visits a list. Its body may remove the element that it is given.
#define EACH(type, v, head)                                                                                                      \
	for (type *v = list_first(head), *v##_next = list_after(head, v); v; v = v##_next, v##_next = list_after(head, v))

#define CONTAINER(p, type, member) ((type *)((char *)(p) - offsetof(type, member)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

// APPEND adds a zero element to an array on the heap, and returns its address.
#define APPEND(array, n) ((array) = grow(array, n, sizeof *(array)), &(array)[(n)++])
void *grow(void *array, size_t n, size_t size);

// NEW returns zeros on the heap. It does not fail.
#define NEW(type) ((type *)zeroed(sizeof(type)))
void *zeroed(size_t size);
void *duplicate(const void *bytes, size_t size);
