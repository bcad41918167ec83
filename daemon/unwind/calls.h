// The call instruction behind a return address.
#pragma once
#include "daemon/arch/instructions.h"
#include "daemon/unwind/space.h"

enum call_fit {
	CALL_NONE, // No call ends there.
	CALL_ELSEWHERE, // It names a function that is not known to lead to the callee.
	CALL_POSSIBLE, // It goes through a pointer.
	CALL_CERTAIN,
};

struct call_instruction calls_find(const struct space *space, uint64_t return_address);
// Whether the kernel put it there, for a signal handler to return to.
bool calls_into_handler(const struct space *space, uint64_t return_address);
// Whether the thread is in a system call or has just left one. If so, PC follows that instruction.
bool calls_after_syscall(const struct space *space, const struct registers *registers);
// How well that call explains being at `callee_pc`.
enum call_fit calls_check(const struct space *space, uint64_t return_address, uint64_t callee_pc);
// Where the call instruction starts, or 0 if that is not certain.
uint64_t calls_address(const struct space *space, uint64_t return_address);
