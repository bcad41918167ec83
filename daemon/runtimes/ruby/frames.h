// The calls on the stack of an execution context, of which each thread and each fiber has one.
#pragma once
#include "daemon/runtimes/ruby/vm.h"

// As for a provider's `calls`.
bool ruby_read_frames(struct ruby *ruby, const struct host *host, uint64_t context,
		      struct chain *chain);
// One of the arguments of a call that has just been read and is in Ruby; or 0.
uint64_t ruby_argument(struct ruby_heap *heap, const struct interpreted_call *call, size_t index);
// An address in the function that runs bytecode, or 0 if the context has no Ruby frame.
uint64_t ruby_find_evaluator(struct ruby *ruby, uint64_t context);
