// What has been read about the places that frames are at: an instruction, or a method written in C.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/ruby/objects.h"
#include "daemon/unwind/stack.h"

#define RUBY_BUILT_IN "<built-in>" // The file of a method written in C.

enum {
	RUBY_SCOPES = 3,
	FRAME_IS_METHOD = 0x2, // Its variables are in no other frame's scope.
};

// The start of an rb_control_frame_t.
struct ruby_frame {
	uint64_t pc, sp, iseq, self;
	// Its variables lie below this, then its method, its enclosing scope, and here its flags.
	uint64_t scope;
};

struct ruby_site {
	struct label *label;
	uint64_t signature; // Differs if other code takes over the address.
	int64_t read_us, checked_us;
	int doubts; // How many readings in a row had a scope that was not of its method.
	bool is_valid_pc;
	bool is_built_in; // It is in C, or in the Ruby that is compiled into the interpreter.
	uint32_t argument_count;
	uint32_t local_counts[RUBY_SCOPES]; // Its own, and those of the scopes around a block.
};

// A frame with no `iseq` is taken to be of a C method. NULL if the frame makes no sense. What is in
// `table` is trusted if it was checked at `since_us` or later. Valid until the next call.
const struct ruby_site *ruby_site_find(struct map *table, struct ruby_heap *heap,
				       const struct ruby_frame *frame, int64_t since_us,
				       int64_t now_us);
void ruby_sites_clear(struct map *table);
// The scope around a block's, or 0.
uint64_t ruby_outer_scope(struct remote *remote, uint64_t scope);
