// One visit to a thread: whether it has run, what state it is in, and which capture that calls for.
#include "common/log.h"
#include "daemon/sampler/thread.h"
#include "daemon/sampler/thread_parts.h"
#include "daemon/target/access.h"
#include "daemon/target/sleep_age.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define SETTLE_STEP_US 500
enum {
	BRIEF_PARTS = 1000,
	SETTLE_STEPS = 10,
	SETTLE_STEPS_FOR_FIRST = 100,
};

// For when a read has just failed.
static void note_failure(struct visit *visit)
{
	visit->unread = proc_is_shortage(errno);
	visit->gone = !visit->unread;
}

// False if the thread changed state in the middle, and needs another look.
static bool look(struct thread *thread, bool last_try, struct visit *visit)
{
	struct group *group = thread->group;
	uint64_t *start_ticks = &thread->account.thread.start_ticks;
	struct proc_stat stat;
	if (!task_read_stat(&thread->task, &stat)) {
		note_failure(visit);
		return true;
	}
	visit->gone = stat.state == 'Z' || stat.state == 'X';
	if (stat.is_kernel) {
		visit->gone |= !sleeper_capture_kernel_thread(thread, &stat);
		return true;
	}
	if (!visit->gone && stat.image && stat.image != group->tick.identity->image) {
		group->new_image = true;
		// These may be another thread's counters. If not, the next program takes up the
		// rest.
		group->exec_cpu_us = (int64_t)thread->counts.cpu_ns / 1000 -
				     account_skip_cpu(&thread->account, 0);
	}
	if (visit->gone || group->new_image || (!stat.image && !stat.denied && !stat.is_exiting))
		return true; // It is in exec, or past it.
	visit->gone = thread->identified && stat.start_ticks != *start_ticks;
	if (visit->gone)
		return true;
	thread->identified = true;
	*start_ticks = stat.start_ticks;
	thread->caught_signals = stat.caught_signals;
	memcpy(thread->name, stat.name, sizeof thread->name);
	if (stat.is_exiting && !stat.image)
		return true;

	enum state_kind kind = state_kind_of(stat.state);
	struct tick *tick = &group->tick;
	if (!stat.denied && (kind == STATE_RUNNING || last_try)) {
		enum outcome outcome =
			running_capture(&thread->running, tick, thread->account.owed_wall_us);
		if (outcome == OUTCOME_MOVED_ON)
			return false;
		account_running(&thread->account, tick);
		delivery_make(thread, outcome);
		return true;
	}
	// A thread that has started since the first tick has no past. The capture checks that this
	// is still the same sleep.
	bool has_past = !thread->stack && tick->number == 1;
	thread->asleep_us = has_past ? sleep_age_since_us(&thread->task, &stat) : 0;
	if (!stat.denied && sleeper_capture(thread, kind))
		return true;
	if (!stat.denied && errno != EPERM && errno != EACCES)
		return false;

	// The process has become off limits, by changing its user or by a set-user-ID exec.
	snapshot_take(tick->program, &thread->snapshot, &(struct moment){ 0 }, NULL, tick->now_us);
	delivery_adopt(thread, &(struct state){ kind });
	observer_clear(&thread->observer);
	thread->is_newborn = false;
	thread->held_us = 0;
	account_running(&thread->account, tick);
	account_sample(&thread->account, tick, thread->stack, &thread->state);
	tick->counters[COUNTER_LOST]++;
	if (!group->warned_denied)
		log_error(access_explain(thread->task.pid, thread->task.tid, EPERM));
	group->warned_denied = true;
	return true;
}

// How much of the CPU time of a thread that is seen for the first time was used during the watch.
static int64_t unrecorded_us(const struct thread *thread)
{
	const struct group *group = thread->group;
	int64_t since_exec_us = (int64_t)thread->counts.cpu_ns / 1000 - group->exec_cpu_us;
	if (thread->task.tid == thread->task.pid && group->exec_cpu_us && since_exec_us >= 0 &&
	    since_exec_us < SECOND_US)
		return since_exec_us;
	bool is_our_command =
		group->tick.number == 1 && group->tick.identity->parent_pid == getpid();
	return thread->is_newborn || is_our_command ? SECOND_US
						    : group->tick.now_us - group->tick.previous_us;
}

// True if the thread has been given a CPU since the last look.
static bool update_counts(struct thread *thread, const struct proc_schedstat *counts,
			  struct visit *visit)
{
	struct tick *tick = &thread->group->tick;
	int64_t ran_ns = (int64_t)(counts->cpu_ns - thread->counts.cpu_ns);
	uint64_t switches = counts->switches - thread->counts.switches;
	visit->ran_ns += ran_ns;
	thread->counts = *counts;
	account_count(&thread->account, tick, counts);
	if (account_is_queued(&thread->account, tick))
		tick->queue = quota_explain(&thread->group->quota, thread->task.pid, tick->now_us);
	// Counters go back when another thread takes over the id, as one that execs does.
	if (!thread->identified || ran_ns < 0) {
		account_skip_cpu(&thread->account, unrecorded_us(thread));
		return true;
	}
	if (!ran_ns && !switches && counts->switches)
		return false;
	int64_t elapsed_us = tick->now_us - thread->active_us;
	timer_note_run(&thread->running.timer, ran_ns, switches, elapsed_us);
	thread->ran_briefly = thread->active_us && ran_ns / 1000 * BRIEF_PARTS < elapsed_us;
	thread->active_us = tick->now_us;
	thread->group->ran = true;
	return true;
}

struct visit thread_visit(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	struct visit visit = { 0 };
	tick->program->target->tid = thread->task.tid;
	for (int attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
		struct proc_schedstat counts;
		if (!task_read_schedstat(&thread->task, &counts)) {
			note_failure(&visit);
			break;
		}
		if (attempt == 1)
			delivery_come_of_age(thread);
		bool ran = update_counts(thread, &counts, &visit);
		if (thread->account.asleep)
			thread->held_us = tick->previous_us;
		delivery_collect(thread);
		if (!ran && thread->account.asleep)
			break;
		account_wake(&thread->account, tick);
		visit.looked = true;
		if (look(thread, attempt == MOST_ATTEMPTS, &visit))
			break;
	}
	bool asleep = thread->account.asleep;
	if (visit.gone) {
		delivery_collect(thread); // A capture outlives its thread.
		account_wake(&thread->account, tick); // This tick did not find it asleep.
		if (thread->identified && !thread->is_newborn && !thread->stack)
			delivery_make(thread, running_give_up(&thread->running, tick));
		thread_end_watch(thread, true);
	} else if (!asleep || thread->captured_us == tick->now_us) {
		delivery_to_waits(thread);
	}
	visit.active = !asleep || thread->active_us == tick->now_us;
	visit.dozing = asleep && thread->ran_briefly && !thread->running.timer.armed_us;
	visit.never_ran = asleep && !thread->active_us;
	return visit;
}

void thread_settle(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	tick->program->target->tid = thread->task.tid;
	for (int step = 0; thread->identified && !thread->account.asleep; step++) {
		delivery_collect(thread);
		if (thread->stack && (!thread->running.timer.armed_us || step == SETTLE_STEPS))
			return;
		if (step == SETTLE_STEPS_FOR_FIRST) {
			delivery_make(thread, running_give_up(&thread->running, tick));
			return;
		}
		if (!thread->stack && thread_visit(thread).gone)
			return;
		usleep(SETTLE_STEP_US);
	}
}
