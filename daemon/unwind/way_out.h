// How a function that has no unwind table returns, read from its code. musl has no tables, nor
// does much assembly, nor the PLT of most linkers.
#pragma once
#include "daemon/arch/rule.h"

// Returns false if the bytes are not all there.
typedef bool code_reader(const void *code, uint64_t address, void *buffer, size_t size);

// Follows the instructions from `pc` to a return, keeping count of SP, and sets *out if it gets
// there. `after_call` says that `pc` is a return address.
bool way_out_find(code_reader *read, const void *code, uint64_t pc, bool after_call,
		  struct rule *out);
// Whether the code at a return address hands the call's result to a function that does not return,
// as in exit(main(...)) and pthread_exit(start(...)), or is the end of a _start that has no unwind
// table. To be asked when there is no way out.
bool way_out_is_exit(code_reader *read, const void *code, uint64_t return_address);
