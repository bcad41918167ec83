#include "daemon/sampler/thread.h"
#include "common/log.h"
#include "daemon/arch/syscalls.h"
#include "daemon/capture/asleep.h"
#include "daemon/sampler/account.h"
#include "daemon/sampler/evidence.h"
#include "daemon/sampler/running.h"
#include "daemon/target/access.h"
#include "daemon/target/turn.h"
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

enum {
	MOST_ATTEMPTS = 6,
	COSTLY_BURST_NS = 1000000,
	LEAST_OWED_US = 10000, // More than the kernel's count can lag.
	BUSTLING_SWITCHES_HZ = 5000, // Above this, any open perf event slows the thread.
	SETTLE_STEPS = 100,
};

bool thread_snapshot(struct thread *thread, const struct moment *moment, bool *more)
{
	struct process *process = thread->process;
	const struct trace *trace = &thread->snapshot.trace;
	thread->snapshot.tid = thread->task.tid;
	bool taken = snapshot_take(process->program, &thread->snapshot, moment,
				   process->resting ? &process->resting->snapshot : NULL,
				   process->now_us);
	if (trace->copy_too_short)
		capture_check_end(&process->capture, thread->task.tid);
	*more = moment->capture && trace_adjust_plan(trace, moment->capture, &thread->plan);
	return taken;
}

void thread_adopt(struct thread *thread, bool has_trace, const struct proc_syscall *call,
		  enum counter route)
{
	struct process *process = thread->process;
	if (!has_trace)
		thread_snapshot(thread, &(struct moment){ 0 }, &(bool){ false });
	struct stack *stack = stack_ref(thread->snapshot.stack);
	for (const char *notice; (notice = runtimes_take_notice(process->program->runtimes));)
		batch_add_notice(process->session->batch, process->identity, notice);
	if (process->tick == 1)
		recorder_foresee(process->session->recorder, stack);
	stack_unref(thread->stack);
	thread->stack = stack;
	thread->captured_us = process->now_us;
	thread->changed = true;
	if (!stack->depth || stack->cut)
		thread_count(thread, stack->depth ? COUNTER_CUT : COUNTER_LOST);
	if (stack->depth && route != COUNTER_COUNT)
		thread_count(thread, route);
}

// A stop cannot harm any other wait, such as a page fault.
static void note_sleep_in_call(struct thread *thread)
{
	if (thread->asleep && thread->call.number >= 0)
		thread->slept_us = thread->process->now_us;
}

static void adopt_sleep(struct thread *thread, enum state_kind kind,
			const struct proc_syscall *call)
{
	struct process *process = thread->process;
	uint64_t hash_before = thread->stack ? thread->stack->hash : 0;
	thread_adopt(thread, true, call, COUNTER_ASLEEP);
	struct state before = thread->state;
	bool same_stack = thread->stack->hash == hash_before;
	bool same_wait = same_stack && kind == STATE_SLEEPING && before.kind == kind &&
			 call->number == thread->call.number &&
			 call->arguments[0] == thread->call.arguments[0];
	if (!same_wait) {
		struct state state;
		state_read(&thread->task, kind, call, same_stack ? &before : NULL, &state);
		thread->state = state;
	}
	if (futex_is_candidate(call) && !thread->state.object[0])
		snprintf(thread->state.object, sizeof thread->state.object, "%s",
			 futex_object(call, &process->program->space));
	thread->call = *call;
	thread->asleep = true;
	note_sleep_in_call(thread);
	if (syscall_is_large_transfer(call->number, call->arguments))
		thread->transfer_us = process->now_us;
	evidence_observe(thread);
}

// False, with errno set, if no capture was made.
static bool capture_sleeper(struct thread *thread, enum state_kind kind)
{
	struct process *process = thread->process;
	struct proc_syscall call;
	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		if (!asleep_capture(&thread->task, &thread->counts, &thread->plan, &call,
				    &process->capture))
			return false;
		bool more;
		thread_snapshot(thread, &(struct moment){ &process->capture, &call, true }, &more);
		if (!more)
			break;
	}
	if (thread->snapshot.view.interpreted.present &&
	    !asleep_still(&thread->task, &thread->counts, &call))
		return false;
	adopt_sleep(thread, process->frozen ? STATE_FROZEN : kind, &call);
	return true;
}

// The process may have become off limits, by changing its user or by a set-user-ID exec.
static void note_denied(struct thread *thread, enum state_kind kind)
{
	struct process *process = thread->process;
	thread->state = (struct state){ .kind = kind };
	thread_adopt(thread, false, NULL, COUNTER_LOST);
	observer_clear(&thread->observer);
	account_running(thread);
	account_capture(thread);
	if (!process->warned_denied)
		log_error(access_explain(process->pid, thread->task.tid, EPERM));
	process->warned_denied = true;
}

// True if the thread has been given a CPU since the last look.
static bool update_counts(struct thread *thread, const struct proc_schedstat *counts)
{
	uint64_t ran_ns = counts->cpu_ns - thread->counts.cpu_ns;
	uint64_t switches = counts->switches - thread->counts.switches;
	thread->process->explained_ns += (int64_t)ran_ns;
	thread->counts = *counts;
	// Counters go back when another thread takes over the id, as one that execs does.
	if (!thread->start_ticks || (int64_t)ran_ns < 0) {
		account_skip_cpu(thread, thread->process->now_us - thread->process->previous_us);
		return true;
	}
	if (!ran_ns && !switches && counts->switches)
		return false;
	// Averaged over the last few bursts, of which a tick may see thousands or none.
	uint64_t weight = MIN(switches, 8),
		 burst_ns = (thread->unswitched_ns + ran_ns) / MAX(switches, 1);
	thread->unswitched_ns = switches ? 0 : burst_ns;
	thread->burst_ns = switches ? (thread->burst_ns * (8 - weight) + burst_ns * weight) / 8
				    : MAX(thread->burst_ns, burst_ns);
	thread->timer_is_costly = thread->burst_ns < COSTLY_BURST_NS;
	thread->bustling = (int64_t)switches * SECOND_US >
			   BUSTLING_SWITCHES_HZ * (thread->process->now_us - thread->active_us);
	thread->active_us = thread->process->now_us;
	thread->process->ran = true;
	return true;
}

// A thread that works in short bursts is seldom seen running, yet its CPU time is spent somewhere.
static bool owes_a_sample(const struct thread *thread)
{
	double enough_us = MAX(SECOND_US / thread->process->rate_hz, LEAST_OWED_US);
	// An interpreter's frames would have moved on by the time that capture was collected.
	return (double)account_owed_cpu_us(thread) >= enough_us &&
	       !thread->snapshot.view.interpreted.present;
}

// For when a read has just failed.
static bool is_gone(struct thread *thread)
{
	bool shortage = proc_is_shortage(errno);
	thread->process->unread |= shortage;
	return !shortage;
}

enum look {
	LOOK_DONE,
	LOOK_AGAIN,
	LOOK_GONE
};

static enum look look(struct thread *thread, bool last_try)
{
	struct process *process = thread->process;
	struct proc_stat stat;
	if (!task_read_stat(&thread->task, &stat))
		return is_gone(thread) ? LOOK_GONE : LOOK_DONE;
	if (stat.state == 'Z' || stat.state == 'X')
		return LOOK_GONE;
	if (stat.image && stat.image != process->identity->image) {
		process->new_image = true;
		account_skip_cpu(thread, 0); // These may be the counters of another thread.
	}
	if (process->new_image || (!stat.image && !stat.denied && !stat.is_exiting))
		return LOOK_DONE; // It is in exec, or past it.
	if (thread->start_ticks && stat.start_ticks + 1 != thread->start_ticks)
		return LOOK_GONE;
	thread->start_ticks = stat.start_ticks + 1;
	memcpy(thread->name, stat.name, sizeof thread->name);

	enum state_kind kind = state_kind_of(stat.state);
	if (stat.is_exiting && !stat.image)
		return LOOK_DONE;
	if (stat.denied) {
		note_denied(thread, kind);
		return LOOK_DONE;
	}
	if (kind == STATE_RUNNING || last_try)
		return running_capture(thread) ? LOOK_DONE : LOOK_AGAIN;
	if (capture_sleeper(thread, kind)) {
		if (owes_a_sample(thread))
			running_catch_next(thread);
		return LOOK_DONE;
	}
	if (errno != EPERM && errno != EACCES)
		return LOOK_AGAIN;
	note_denied(thread, kind);
	return LOOK_DONE;
}

bool thread_tick(struct thread *thread)
{
	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		struct proc_schedstat counts;
		if (!task_read_schedstat(&thread->task, &counts))
			return !is_gone(thread);
		bool ran = update_counts(thread, &counts);
		note_sleep_in_call(thread);
		running_collect(thread);
		if (!ran && thread->asleep)
			return true;
		account_wake(thread);
		thread->process->looked_at += !attempt;
		enum look outcome = look(thread, attempt == MOST_ATTEMPTS - 1);
		if (outcome != LOOK_AGAIN)
			return outcome == LOOK_DONE;
	}
	return true;
}

void thread_settle(struct thread *thread)
{
	for (int step = 0; !thread->asleep && thread->timer_armed_us && step < SETTLE_STEPS;
	     step++) {
		if (running_collect(thread))
			return;
		if (!thread->timer_armed_us) { // perf's copy was too short.
			running_capture(thread);
			continue;
		}
		MAY_BLOCK;
		usleep(thread->stack && step > 10 ? 0 : 500);
	}
	if (!thread->stack && thread->start_ticks)
		thread_tick(thread);
}
