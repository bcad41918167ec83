// The calls on the stack of an execution context, of which each thread and each fiber has one.
#pragma once
#include "daemon/runtimes/ruby/vm.h"

// As for a provider's `calls`.
bool ruby_read_frames(struct ruby *ruby, uint64_t context, int64_t now_us, struct chain *chain);
// An address in the function that runs bytecode, or 0 if the context has no Ruby frame.
uint64_t ruby_find_evaluator(struct ruby *ruby, uint64_t context);
