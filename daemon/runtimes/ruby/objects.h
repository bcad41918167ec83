// The few kinds of Ruby object that frames and threads refer to. Each function checks the type.
#pragma once
#include "daemon/runtimes/remote.h"
#include "daemon/runtimes/ruby/layout.h"

struct ruby_heap {
	struct remote *remote;
	const struct ruby_layout *layout;
	uint64_t symbols; // The variable that has the array of all their names, or 0.
};

bool ruby_is_memo(struct ruby_heap *heap, uint64_t object, unsigned type);
char *ruby_string(struct ruby_heap *heap, uint64_t object); // Or NULL.
uint64_t ruby_item(struct ruby_heap *heap, uint64_t array, size_t index); // Or 0.
// The C structure that an object wraps, if its type has this name; or 0.
uint64_t ruby_data(struct ruby_heap *heap, uint64_t object, const char *type);
int ruby_descriptor(struct ruby_heap *heap, uint64_t io); // Or -1.
char *ruby_symbol(struct ruby_heap *heap, uint64_t id); // Or NULL.
// What a backtrace puts before the name of this method, such as "Array#" or "File."; or NULL.
char *ruby_method_prefix(struct ruby_heap *heap, uint64_t method);
