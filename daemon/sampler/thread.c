#include "daemon/sampler/thread.h"
#include "common/hash.h"
#include "common/log.h"
#include "daemon/arch/syscalls.h"
#include "daemon/locals/transcript.h"
#include "daemon/sampler/account.h"
#include "daemon/sampler/observer.h"
#include "daemon/sampler/running.h"
#include "daemon/target/access.h"
#include "daemon/target/sleep_age.h"
#include "daemon/waits/futex.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define SHORTEST_SPAN_US (2 * SECOND_US)
#define TOO_YOUNG_US (400 * MILLISECOND_US) // For a busy thread's facts to be worth storing.
#define SETTLE_STEP_US 500
enum {
	MOST_ATTEMPTS = 6,
	SETTLE_STEPS = 10,
	SETTLE_STEPS_FOR_FIRST = 100,
};

struct thread {
	struct group *group;
	struct task task;
	bool identified; // Its key has its start time.
	bool is_newborn; // See thread_has_account().
	char name[64];
	struct proc_schedstat counts;
	int64_t active_us; // When it was last seen to have run.

	struct capture_plan plan;
	struct snapshot snapshot; // Of the last attempt, which may have been dropped.
	// The newest capture.
	struct stack *stack; // NULL before the first.
	struct state state;
	struct proc_syscall call; // If it was not running.
	uint64_t registers_hash; // If it was.
	int64_t captured_us;
	uint32_t caught_signals;
	int64_t asleep_us; // If it is the first: since when the thread had not run then, or 0.
	int64_t held_us; // The last moment at which it is known to have been true, or 0.
	bool changed; // Since the last batch.

	struct account account;
	struct running running;
	struct observer observer;
};

static const struct state running_state = { STATE_RUNNING };

struct thread *thread_new(struct group *group, pid_t tid)
{
	struct thread *thread = NEW(struct thread);
	thread->group = group;
	thread->plan.bytes = CAPTURE_USUAL_BYTES;
	thread->snapshot.tid = tid;
	thread->is_newborn =
		group->tick.previous_us < group->tick.now_us && tid != group->tick.identity->pid;
	thread->held_us = group->tick.number > 1 ? group->tick.previous_us : 0;
	thread->account.thread = (struct thread_key){ group->tick.identity, tid };
	task_init(&thread->task, group->directory, group->tick.identity->pid, tid);
	thread->running = (struct running){ &thread->task, &thread->snapshot, &thread->plan };
	account_start(&thread->account, &group->tick);
	return thread;
}

void thread_free(struct thread *thread)
{
	waits_remove(thread->group->waits, thread->task.tid, thread->group->tick.now_us);
	running_rest(&thread->running);
	observer_clear(&thread->observer);
	account_clear(&thread->account);
	snapshot_clear(&thread->snapshot);
	stack_unref(thread->stack);
	task_close(&thread->task);
	free(thread);
}

static const struct proc_syscall *call_of(const struct thread *thread)
{
	return thread->account.asleep ? &thread->call : NULL;
}

// Makes the snapshot the thread's newest capture.
static void adopt(struct thread *thread, const struct state *state)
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

static void observe_progress(struct thread *thread)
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
	if (!seen.call && probes_want_stop(probes, thread->counts.cpu_ns) &&
	    running_stop_for_spin(&thread->running, tick))
		probes_add_stop(probes, &thread->task, tick->capture.hidden_hash);
}

static void observe_wait(struct thread *thread)
{
	struct wait_thread seen = {
		thread->task.tid, thread->account.thread.start_ticks,      call_of(thread),
		&thread->state,   thread->stack ? thread->stack->hash : 0, &thread->snapshot
	};
	waits_observe(thread->group->waits, &seen, thread->group->tick.now_us);
}

// `stack` is NULL if the time has none.
static void add_sample(struct thread *thread, struct stack *stack)
{
	struct group *group = thread->group;
	bool is_lost = !stack || !stack->depth;
	account_sample(&thread->account, &group->tick, stack, &running_state);
	group->tick.counters[COUNTER_LOST] += is_lost;
	group->stackless_samples += is_lost;
	group->samples++;
}

static void deliver(struct thread *thread, enum outcome outcome)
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
	adopt(thread, &running_state);
	const struct registers *registers = &group->tick.capture.registers;
	thread->registers_hash = hash_bytes(0, registers->value, sizeof registers->value);
	if (!thread->is_newborn)
		add_sample(thread, outcome == OUTCOME_LATE ? NULL : thread->stack);
	observe_progress(thread);
}

bool thread_has_account(const struct thread *thread)
{
	return !thread->is_newborn;
}

static void come_of_age(struct thread *thread)
{
	if (!thread->is_newborn || !thread->identified)
		return;
	thread->is_newborn = false;
	account_from_birth(&thread->account);
	if (thread->stack)
		add_sample(thread, thread->stack);
}

// What it used after the last tick is known only from the process's clock.
static void leave_to_tally(struct thread *thread)
{
	struct group *group = thread->group;
	struct tick *tick = &group->tick;
	struct tally *tally = &group->short_threads;
	bool is_seen_running = thread->stack && thread->state.kind == STATE_RUNNING;
	if (is_seen_running && thread->task.tid != thread->task.pid &&
	    (group->is_interpreted || !group->has_offspring))
		tally_add(tally, "", thread->stack, 1);
	// If it has samples, this is what they were given in advance.
	tally->cpu_us += account_skip_cpu(&thread->account, 0);
	if (thread->is_newborn && thread->identified && !thread->counts.switches) {
		tally->queued_us += tick->now_us - tick->previous_us; // It was yet to get a CPU.
		tick->queue = quota_explain(&group->quota, thread->task.pid, tick->now_us);
	}
}

static void collect(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	deliver(thread, running_collect(&thread->running, tick, thread->account.asleep));
	// Such a capture was taken some time since the last tick.
	thread->held_us = MIN(thread->held_us, tick->previous_us);
}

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
	adopt(thread, &state);
	thread->call = *call;
	if (thread->is_newborn)
		thread->group->short_threads.cpu_us += account_skip_cpu(&thread->account, 0);
	thread->is_newborn = false;
	tick->counters[thread->stack->depth ? COUNTER_ASLEEP : COUNTER_LOST]++;
	account_sleep(&thread->account, tick, thread->stack, &state);
	history_add_sleep(&thread->running.history, call, tick->now_us);
	observe_progress(thread);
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

// Does not wake it, so only SP and PC are known. False, with errno set, if no capture was made.
static bool capture_sleeper(struct thread *thread, enum state_kind kind)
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
			registers_set_syscall_arguments(&tick->capture.registers, call.arguments);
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
		collect(thread);
	else if (tick->route != ROUTE_PTRACE) // There, the next stop will say where.
		add_sample(thread, NULL);
	return true;
}

// Its one frame is the function that it waits in. False once that wait is over.
static bool capture_kernel_thread(struct thread *thread, const struct proc_stat *stat)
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
		visit->gone |= !capture_kernel_thread(thread, &stat);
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
		deliver(thread, outcome);
		return true;
	}
	// A thread that has started since the first tick has no past. The capture checks that this
	// is still the same sleep.
	bool has_past = !thread->stack && tick->number == 1;
	thread->asleep_us = has_past ? sleep_age_since_us(&thread->task, &stat) : 0;
	if (!stat.denied && capture_sleeper(thread, kind))
		return true;
	if (!stat.denied && errno != EPERM && errno != EACCES)
		return false;

	// The process has become off limits, by changing its user or by a set-user-ID exec.
	snapshot_take(tick->program, &thread->snapshot, &(struct moment){ 0 }, NULL, tick->now_us);
	adopt(thread, &(struct state){ kind });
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
	timer_note_run(&thread->running.timer, ran_ns, switches, tick->now_us - thread->active_us);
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
			come_of_age(thread);
		bool ran = update_counts(thread, &counts, &visit);
		if (thread->account.asleep)
			thread->held_us = tick->previous_us;
		collect(thread);
		if (!ran && thread->account.asleep)
			break;
		account_wake(&thread->account, tick);
		visit.looked = true;
		if (look(thread, attempt == MOST_ATTEMPTS, &visit))
			break;
	}
	bool asleep = thread->account.asleep;
	if (visit.gone) {
		collect(thread); // A capture outlives its thread.
		account_wake(&thread->account, tick); // This tick did not find it asleep.
		if (thread->identified && !thread->is_newborn && !thread->stack)
			deliver(thread, running_give_up(&thread->running, tick));
		thread_end_watch(thread, true);
	} else if (!asleep || thread->captured_us == tick->now_us) {
		observe_wait(thread);
	}
	visit.active = !asleep || thread->active_us == tick->now_us;
	visit.never_ran = asleep && !thread->active_us;
	return visit;
}

void thread_settle(struct thread *thread)
{
	struct tick *tick = &thread->group->tick;
	tick->program->target->tid = thread->task.tid;
	for (int step = 0; thread->identified && !thread->account.asleep; step++) {
		collect(thread);
		if (thread->stack && (!thread->running.timer.armed_us || step == SETTLE_STEPS))
			return;
		if (step == SETTLE_STEPS_FOR_FIRST) {
			deliver(thread, running_give_up(&thread->running, tick));
			return;
		}
		if (!thread->stack && thread_visit(thread).gone)
			return;
		usleep(SETTLE_STEP_US);
	}
}

void thread_add_carrier(struct thread *thread, struct map *carriers)
{
	struct target *target = thread->group->tick.program->target;
	pid_t *inner_tid = &thread->snapshot.runtimes.inner_tid;
	if (!thread->stack)
		return;
	*inner_tid = *inner_tid ?: target->ops->inner_id(target, thread->task.tid);
	const struct frames *frames = &thread->snapshot.view.frames;
	bool is_fresh = thread->captured_us >= thread->group->tick.previous_us;
	*MAP_GET(carriers, *inner_tid, struct carrier) =
		(struct carrier){ thread->task.tid,
				  thread->stack,
				  frames->count ? frames->items[frames->count - 1].sp : 0,
				  thread->account.asleep,
				  is_fresh && !thread->account.asleep ? thread->registers_hash : 0,
				  thread->observer.io_bytes,
				  frames };
}

static void add_record(struct thread *thread, int64_t exited_us)
{
	struct thread_record record = {
		.thread = thread->account.thread,
		.stack = thread->stack,
		.state = thread->state,
		.at_us = thread->captured_us,
		.exited_us = exited_us,
		.cpu_ns = thread->counts.cpu_ns,
		.switches = thread->counts.switches,
		.io_bytes = thread->observer.io_bytes,
	};
	const char *own_name = thread->snapshot.view.name;
	snprintf(record.name, sizeof record.name, "%s", *own_name ? own_name : thread->name);
	batch_add_thread(thread->group->tick.batch, &record);
	thread->changed = false;
}

static void flush(struct thread *thread, bool all_facts)
{
	const struct tick *tick = &thread->group->tick;
	int64_t idle_us = thread->active_us ? tick->now_us - thread->active_us : INT64_MAX;
	if (thread->changed)
		add_record(thread, 0);
	observer_flush(&thread->observer, tick->batch, thread->account.thread,
		       all_facts || idle_us > TOO_YOUNG_US ? INT64_MAX / 8
							   : tick->now_us - TOO_YOUNG_US);
	account_flush(&thread->account, tick, idle_us >= SHORTEST_SPAN_US);
}

bool thread_flush(struct thread *thread)
{
	if (thread->stack && !thread->is_newborn)
		flush(thread, false);
	return thread->account.in_span && !thread->running.timer.armed_us;
}

void thread_start_watch(struct thread *thread)
{
	const struct tick *tick = &thread->group->tick;
	account_start(&thread->account, tick);
	observer_note_gap(&thread->observer, tick->now_us);
	observe_wait(thread);
	thread->changed = true;
}

void thread_end_watch(struct thread *thread, bool exited)
{
	const struct tick *tick = &thread->group->tick;
	if (!exited)
		come_of_age(thread);
	if (thread->stack && !thread->is_newborn) {
		flush(thread, !exited);
		account_close(&thread->account, tick);
		if (exited)
			add_record(thread, tick->now_us);
	}
	if (exited)
		leave_to_tally(thread);
	if (exited)
		observer_count_exit(&thread->observer, tick->now_us,
				    &thread->group->timings.exiting);
}

// There may be thousands of sleepers, and they need no room to grow.
static void shrink(struct frames *frames)
{
	if (!frames->count)
		free(TAKE(frames->items));
	else if (frames->count < frames->capacity)
		frames->items = xreallocarray(frames->items, frames->count, sizeof *frames->items);
	frames->capacity = frames->count;
}

void thread_rest(struct thread *thread)
{
	struct snapshot *snapshot = &thread->snapshot;
	// One that has run may have shown frame pointers, which a sleeper does not.
	if (!thread->active_us)
		snapshot_give_trace(snapshot, &thread->group->model);
	if (!runtimes_need_views(thread->group->tick.program->runtimes))
		snapshot->view.frames.count = 0;
	shrink(&snapshot->trace.frames);
	shrink(&snapshot->view.frames);
	observer_rest(&thread->observer);
	running_rest(&thread->running);
	task_rest(&thread->task);
}

void thread_doubt_sleep(struct thread *thread)
{
	account_wake(&thread->account, &thread->group->tick);
}
