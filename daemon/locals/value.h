// Finds the bytes of a variable, by its location in a scope.
#pragma once
#include "daemon/runtimes/readings.h"
#include "daemon/symbols/scope.h"
#include "daemon/target/capture.h"

enum {
	VALUE_MOST_BYTES = 256, // Of one that is not in memory.
};

// What a location is worked out from.
struct value_frame {
	struct registers registers;
	uint64_t cfa, bias;
	// The stack as it was at the capture. Other memory is read from the target as it is now.
	const struct range *stack;
	// What a function that calls no other keeps below SP. It is read after the capture.
	const struct range *red_zone;
	bool red_zone_is_late; // The thread had run on by then.
	struct target *target;
};

struct value {
	struct value_frame frame;
	bool is_in_memory;
	uint64_t address;
	// Otherwise it has been put together from pieces.
	uint8_t bytes[VALUE_MOST_BYTES];
	uint8_t availability[VALUE_MOST_BYTES];
};

struct value value_find(const struct value_frame *frame, const struct scope *scope,
			const struct scope_variable *variable);
struct value value_at(const struct value_frame *frame, uint64_t address);
// Copies a part of it. Accepts any offset.
enum availability value_read(const struct value *value, uint64_t offset, void *out, size_t size);

// The elements that a string, a slice or a vector points to.
struct elements {
	struct value first;
	uint64_t count, size; // Of each.
};

// `type` is of one of those kinds, and is at `offset` in the value.
enum availability value_elements(const struct value *value, uint64_t offset,
				 const struct scope *scope, const struct scope_type *type,
				 struct elements *out);

static inline bool type_has_elements(const struct scope_type *type)
{
	return type->kind >= TYPE_STRING && type->kind <= TYPE_VECTOR && type->member_count == 2;
}
