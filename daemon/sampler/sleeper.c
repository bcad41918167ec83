// Captures a sleeping thread, from /proc and a copy of its stack.
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/sampler/thread_parts.h"
#include "daemon/target/sleep_age.h"
#include "daemon/waits/futex.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>

static void adopt_sleep(struct thread *thread, enum state_kind kind,
			const struct proc_syscall *call)
{
	struct tick *tick = &thread->group->tick;
	struct state state = thread->state;
	bool same_stack = thread->stack && thread->stack->hash == thread->snapshot.stack->hash;
	bool same_wait = same_stack && kind == STATE_SLEEPING && state.kind == kind &&
			 call->number == thread->call.number &&
			 call->arguments[0] == thread->call.arguments[0];
	if (!same_wait)
		state_read(&thread->task, kind, call, same_stack ? &thread->state : NULL, &state);
	if (futex_is_candidate(call) && !state.object[0])
		snprintf(state.object, sizeof state.object, "%s",
			 futex_object(call, &tick->program->space));
	state.peer = peers_of_call(&thread->group->peers, thread->task.tid, call, &state,
				   thread->snapshot.stack, tick->now_us);
	delivery_adopt(thread, &state);
	thread->call = *call;
	if (thread->is_newborn)
		thread->group->short_threads.cpu_us += account_skip_cpu(&thread->account, 0);
	thread->is_newborn = false;
	tick->counters[thread->stack->depth ? COUNTER_ASLEEP : COUNTER_LOST]++;
	account_sleep(&thread->account, tick, thread->stack, &state);
	history_add_sleep(&thread->running.history, call, text_equal(state.object, "socket"),
			  tick->now_us);
	delivery_to_progress(thread);
}

// Nothing keeps a thread asleep while it is read. Equal syscall lines could hide a wake and a
// second sleep, so they are compared only on kernels that do not count switches.
static bool is_in_same_sleep(struct thread *thread, const struct proc_syscall *call)
{
	struct proc_schedstat after;
	struct proc_syscall again;
	uint64_t switches = thread->counts.switches;
	bool same =
		switches ? task_read_schedstat(&thread->task, &after) && after.switches == switches
			 : task_read_syscall(&thread->task, &again) &&
				   !memcmp(&again, call, sizeof again);
	errno = EAGAIN;
	return same;
}

bool sleeper_capture(struct thread *thread, enum state_kind kind)
{
	struct tick *tick = &thread->group->tick;
	struct proc_syscall call;
	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		if (!task_read_syscall(&thread->task, &call))
			return false;
		tick->capture.registers = (struct registers){ 0 };
		tick->capture.hidden_hash = 0;
		registers_set(&tick->capture.registers, REGISTER_SP, call.sp);
		registers_set(&tick->capture.registers, REGISTER_PC, call.pc);
		if (call.number >= 0)
			registers_set_syscall(&tick->capture.registers, call.number,
					      call.arguments);
		capture_copy(&tick->capture, tick->program->target, &thread->plan);
		if (!is_in_same_sleep(thread, &call))
			return false;
		snapshot_take(tick->program, &thread->snapshot,
			      &(struct moment){ &tick->capture, &call, .still = true },
			      &thread->group->model, tick->now_us);
		if (!trace_adjust_plan(&thread->snapshot.trace, &tick->capture, &thread->plan))
			break;
	}
	if (thread->snapshot.view.interpreted.present && !is_in_same_sleep(thread, &call))
		return false;
	adopt_sleep(thread, thread->group->frozen ? STATE_FROZEN : kind, &call);

	// A thread that works in short bursts is seldom seen running, yet its CPU time is spent
	// somewhere. An interpreter's frames would have moved on by the time that capture was
	// collected.
	if (!account_owes_cpu(&thread->account, tick) || thread->snapshot.view.interpreted.present)
		return true;
	if (running_catch_next(&thread->running, tick))
		delivery_collect(thread);
	else if (tick->route != ROUTE_PTRACE) // There, the next stop will say where.
		delivery_add_sample(thread, NULL);
	return true;
}

bool sleeper_capture_kernel_thread(struct thread *thread, const struct proc_stat *stat)
{
	const struct tick *tick = &thread->group->tick;
	const struct proc_syscall call = { .number = -1 };
	if (proc_read_kernel_wait(thread->task.pid) != tick->identity->image)
		return false;
	thread->identified = true;
	thread->account.thread.start_ticks = stat->start_ticks;
	memcpy(thread->name, stat->name, sizeof thread->name);
	thread->asleep_us = sleep_age_since_us(&thread->task, stat);
	struct state state;
	state_read(&thread->task, STATE_DISK, &call, NULL, &state);
	AUTO(module_unref) struct module *kernel = module_named("[kernel]");
	AUTO(label_unref)
	struct label *label = label_new(*state.wchan ? state.wchan : "schedule", NULL, 0);
	stack_unref(thread->snapshot.stack);
	thread->snapshot.stack = stack_new(&(struct place){ kernel, label->hash, label }, 1, false);
	thread->snapshot.view.frames.count = 0;
	PUSH(&thread->snapshot.view.frames, { .place = thread->snapshot.stack->places[0] });
	adopt_sleep(thread, STATE_DISK, &call);
	return true;
}
