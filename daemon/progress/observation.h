// One look at a thread that has run since the look before. It is plain data, borrowed for one step.
#pragma once
#include "daemon/capture/probes.h"
#include "daemon/progress/facts.h"
#include "daemon/runtimes/view.h"

struct observation {
	int64_t now_us;
	struct proc_schedstat counts;
	int64_t stops; // How often pmpd has stopped it, which the kernel counts as sleeps.
	uint32_t caught_signals; // As in struct proc_stat.
	struct state state;
	const struct proc_syscall *call; // NULL if it is running.
	int64_t asleep_us; // With the first look only: the kernel says it has not run since; or 0.

	const struct stack *stack; // Of depth 0 if the capture failed.
	const struct frame *frames; // What that was made of, innermost first.
	size_t frame_count;
	size_t left_out; // From the middle of a very deep stack.
	bool complete; // The frames reach the outermost.
	bool copy_too_short; // They do not, only because too little of the stack was copied.
	uint64_t pc, sp;
	const uint8_t *stack_copy; // From SP up.
	size_t stack_copy_size;
	struct interpreted interpreted;

	struct probe_results probes; // Of what the step before asked for.
	const struct earlier_thread *earlier; // With the first look only; or NULL.
};
