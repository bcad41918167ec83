// Allocators that abort when memory runs out, and a growing array.
#pragma once
#include "common/macros.h"
#include <stdarg.h>

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); // NULL gives NULL.
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0) __attribute__((returns_nonnull));

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

// An array that grows. All zero is empty; release it with free(v.items).
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

// Appends a value. Earlier pointers into the array become invalid.
#define PUSH(vec, ...)                                                                             \
	do {                                                                                       \
		__typeof__(vec) vec_ = (vec);                                                      \
		__typeof__(*vec_->items) item_ = __VA_ARGS__;                                      \
		if (vec_->count == vec_->capacity) {                                               \
			vec_->capacity = vec_->capacity ? 2 * vec_->capacity : 8;                  \
			vec_->items = xreallocarray(vec_->items, vec_->capacity, sizeof item_);    \
		}                                                                                  \
		vec_->items[vec_->count++] = item_;                                                \
	} while (0)

// Sorts with a function for qsort(3), which may not be given the NULL of an empty array.
#define SORT(vec, compare)                                                                         \
	do {                                                                                       \
		if ((vec)->count)                                                                  \
			qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)),       \
			      compare);                                                            \
	} while (0)

// Declares `item` as a pointer to each element in turn.
#define FOR_EACH(item, vec)                                                                        \
	for (__typeof__(&*(vec)->items) item = (vec)->items;                                       \
	     item && item < (vec)->items + (vec)->count; item++)
