// What a frame's variables held at one look, whether DWARF or a runtime led to them.
#pragma once
#include "common/alloc.h"
#include <stdio.h>

enum {
	READING_LONGEST_STRING = 120, // More is cut, as is a container with more items.
	READING_MOST_ITEMS = 8,
};

enum availability {
	VALUE_KNOWN,
	VALUE_OPTIMISED_OUT,
	VALUE_UNAVAILABLE, // It exists, in a register or in memory that could not be read.
};

struct variable_reading {
	char *name, *inlined_at; // As in struct scope_variable.
	uint64_t line; // Tells it from another of that name. It may be 0.
	bool is_argument;
	enum availability availability;
	uint64_t hash; // Of the value.
	bool is_partial; // The value may change and keep its hash.
	bool may_be_torn; // The thread ran on, so this may be the value of some temporary.
	char *text; // The value for a reader, or NULL. This must never be stored.
};

struct reading_terms {
	bool is_still; // The thread has not run since its stack was read.
	bool with_text; // Otherwise only hashes are wanted, and any text is dropped.
};

// All zero is empty.
struct readings {
	struct variable_reading *items;
	size_t count, capacity;
};

void readings_clear(struct readings *readings);

// Writes text in quotes, with escapes as in C. "..." follows if it `is_cut`.
void readings_print_string(FILE *out, const void *bytes, size_t size, bool is_cut);
// With the fewest digits that give the same float, or the same double.
void readings_print_real(FILE *out, double value, bool is_float);
