// Hands a thread's captures to its account, to the progress stage and to the process's waits.
#include "common/hash.h"
#include "common/log.h"
#include "daemon/locals/transcript.h"
#include "daemon/sampler/thread_parts.h"
#include "daemon/target/access.h"
#include <sys/param.h>

static const struct state running_state = { STATE_RUNNING };

static const struct proc_syscall *call_of(const struct thread *thread)
{
	return thread->account.asleep ? &thread->call : NULL;
}

void delivery_adopt(struct thread *thread, const struct state *state)
{
	struct group *group = thread->group;
	struct tick *tick = &group->tick;
	struct stack *stack = stack_ref(thread->snapshot.stack);
	for (const char *notice; (notice = runtimes_take_notice(tick->program->runtimes));)
		batch_add_notice(tick->batch, tick->identity, notice);
	if (tick->number == 1)
		group->foresee(group->argument, stack);
	stack_unref(thread->stack);
	thread->stack = stack;
	thread->state = *state;
	thread->captured_us = tick->now_us;
	thread->changed = true;
	group->is_interpreted |= thread->snapshot.view.interpreted.present;
	tick->counters[COUNTER_CUT] += stack->depth && stack->cut;
}

static void observe_variables(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	struct sighting seen = { tick->program, &thread->snapshot, &tick->capture, call_of(thread),
				 tick->now_us };
	bool wants_cpu = !seen.is_still || thread->snapshot.view.interpreted.awaits_lock;
	changes_observe(&thread->group->changes, &seen, tick->number, wants_cpu,
			thread->observer.may_be_looping);
	transcript_add(&seen);
}

void delivery_to_progress(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	struct observation seen = {
		.now_us = tick->now_us,
		.counts = thread->counts,
		.stops = thread->running.stops,
		.caught_signals = thread->caught_signals,
		.state = thread->state,
		.call = call_of(thread),
		.asleep_us = call_of(thread) ? thread->asleep_us : 0,
		.stack = thread->stack,
		.earlier = earlier_threads_find(&thread->group->earlier, thread->task.tid,
						thread->account.thread.start_ticks),
	};
	thread->group->still_us = MAX(thread->group->still_us, seen.asleep_us ?: tick->now_us);
	thread->asleep_us = 0;
	if (!observer_look(&thread->observer, &seen, &thread->task, &tick->program->space,
			   &tick->capture, &thread->snapshot.trace, &thread->snapshot.view))
		tick->counters[COUNTER_WATCHES_REFUSED]++;
	observe_variables(thread);
	progress_count(thread->observer.progress, &seen, thread->held_us,
		       &thread->group->timings.finished);
	thread->held_us = tick->now_us;
	struct probes *probes = &thread->observer.probes;
	thread->running.had_breakpoint |= probes->has_armed;
	if (!seen.call && probes_want_stop(probes, thread->counts.cpu_ns) &&
	    running_stop_for_spin(&thread->running, tick, probes->request.quiet))
		probes_add_stop(probes, &thread->task, tick->capture.hidden_hash);
}

void delivery_to_waits(struct thread *thread)
{
	struct wait_thread seen = {
		thread->task.tid, thread->account.thread.start_ticks,      call_of(thread),
		&thread->state,   thread->stack ? thread->stack->hash : 0, &thread->snapshot
	};
	waits_observe(thread->group->waits, &seen, thread->group->tick.now_us);
}

void delivery_add_sample(struct thread *thread, struct stack *stack)
{
	struct group *group = thread->group;
	bool is_lost = !stack || !stack->depth;
	account_sample(&thread->account, &group->tick, stack, &running_state);
	group->tick.counters[COUNTER_LOST] += is_lost;
	group->stackless_samples += is_lost;
	group->samples++;
}

void delivery_make(struct thread *thread, enum outcome outcome)
{
	struct group *group = thread->group;
	if (outcome == OUTCOME_EXPIRED)
		account_unclaimed(&thread->account, &group->tick);
	if (outcome == OUTCOME_PENDING || outcome == OUTCOME_EXPIRED)
		return;
	if (outcome == OUTCOME_TRACED && !group->warned_traced) {
		struct error *err = access_check_untraced(thread->task.pid, thread->task.tid);
		group->warned_traced = err;
		log_error(error_wrap(err, "cannot capture running threads"));
	}
	account_wake(&thread->account, &group->tick);
	delivery_adopt(thread, &running_state);
	const struct registers *registers = &group->tick.capture.registers;
	thread->registers_hash = hash_bytes(0, registers->value, sizeof registers->value);
	if (!thread->is_newborn)
		delivery_add_sample(thread, outcome == OUTCOME_LATE ? NULL : thread->stack);
	delivery_to_progress(thread);
}

void delivery_collect(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	delivery_make(thread, running_collect(&thread->running, tick, thread->account.asleep));
	// Such a capture was taken some time since the last tick.
	thread->held_us = MIN(thread->held_us, tick->previous_us);
}

void delivery_come_of_age(struct thread *thread)
{
	if (!thread->is_newborn || !thread->identified)
		return;
	thread->is_newborn = false;
	account_from_birth(&thread->account);
	if (thread->stack)
		delivery_add_sample(thread, thread->stack);
}
