// One thread, the runner, ticks every process in turn, so a thousand processes cost one thread.
//
// Reading a process can block for as long as it likes: its address space may be locked, or its
// memory or its binary may be on a dead server. So the runner takes a process out of the table,
// works on it with no lock held, and puts it back. While it is out nobody else touches it, and it
// writes to a batch of its own. If the runner does not come back, the main thread starts another,
// which carries on with the rest. The process has a gap until the old runner returns it and exits.
// Opening a process blocks in the same ways, and is done on a short-lived thread.
//
// An idle process gets no ticks, and is in none of the runner's loops, until it wakes.
//
// The runners' mutex guards everything in this file's structs.
#include "daemon/sampler/sampler.h"
#include "common/background.h"
#include "common/log.h"
#include "common/map.h"
#include "daemon/capture/event.h"
#include "daemon/sampler/process.h"
#include "daemon/sampler/runner.h"
#include "daemon/unwind/modules.h"
#include "daemon/waits/resolver.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define BATCH_US SECOND_US
#define SUPERVISE_US (250 * MILLISECOND_US)
#define OPEN_BLOCKED_US (500 * MILLISECOND_US)
#define STALL_US SECOND_US
#define CLOCK_STEP_US (500 * MILLISECOND_US)
#define BUDGET_WINDOW_US (5 * SECOND_US)
#define LOWEST_RATE_HZ 0.5
// On a host: how much of the budget one process may use, over how long that is reckoned, and the
// longest that it is passed over for.
#define LARGEST_SHARE 0.25
#define SHARE_WINDOW_US (30 * SECOND_US)
#define LONGEST_PAUSE_US (10 * SECOND_US)
enum {
	MOST_PROCESSES = 20000,
	FEW_BLOCKED = 2,
};

// A row of the table. Only the current runner removes one.
struct entry {
	struct sampler *sampler;
	pid_t pid;
	struct process *process; // NULL until it is open.
	bool out; // Some thread is opening the process or working on it.
	bool removed, counts_children;
	bool is_idle;
	double rate_hz, credit;
	int64_t paid_us; // When it will have earned the time that was spent on it.
	// For when the process is out.
	size_t threads;
	bool awaits_look_up;
	struct watch_record watch; // Up to what the recorder has been given. It holds a reference.
	bool is_awaited; // sampler_add() is still waiting for it to be opened, and takes `err`.
	struct error *err;
};

struct sampler {
	struct runners runners;
	struct sampler_options options;
	struct recorder *recorder; // NULL once the sampler has been freed, as far as it can be.
	struct resolver *resolver;
	struct map entries; // By pid.
	struct map awake; // Pointers to all of them but those that were idle at the last batch.
	struct idlers idlers;
	bool has_removed; // Some idle entry.
	double highest_rate_hz; // 0 when that has to be worked out again.
	struct entry *current; // The one that the current runner has out.
	pthread_cond_t opened;
	unsigned opening, recalling; // Threads. The latter use the recorder without the mutex.
	uint64_t start_ticks; // As a process's start time is given.

	struct batch *batch; // NULL before the first tick.
	int64_t counters[COUNTER_COUNT], earlier_counters[COUNTER_COUNT]; // This run's, the rest.
	int64_t tick_us, due_us;
	bool stalled, reconfigured, warned_budget;
	double throttle; // What the CPU budget leaves of each rate, from 0 to 1.
	int64_t budget_us, budget_cpu_us; // The start of the budget's window.
};

static bool is_watched(const struct entry *entry)
{
	return entry && !entry->removed && (entry->process || entry->out);
}

static struct process_options options_for_process(const struct sampler *sampler)
{
	return (struct process_options){ sampler->options.route, sampler->options.titles };
}

static double highest_rate(struct sampler *sampler)
{
	double *rate_hz = &sampler->highest_rate_hz;
	if (!*rate_hz)
		MAP_EACH(struct entry, entry, &sampler->entries)
			*rate_hz = fmax(*rate_hz, entry->process ? entry->rate_hz : 0);
	return *rate_hz ? *rate_hz : sampler->options.rate_hz;
}

static int64_t utc_offset_us(void)
{
	return clock_us(CLOCK_REALTIME) - clock_us(CLOCK_MONOTONIC);
}

static int64_t bucket_of(const struct run *run, int64_t at_us)
{
	return (at_us - run->start_mono_us + run->start_us) / BUCKET_US;
}

static void note_watch(struct entry *entry)
{
	identity_unref(entry->watch.process);
	entry->watch = process_watch(entry->process);
	identity_ref(entry->watch.process);
}

static void wake(void *argument, int64_t still_us)
{
	struct entry *entry = argument;
	struct map *awake = &entry->sampler->awake;
	entry->is_idle = false;
	entry->credit = 1;
	process_resume(entry->process, still_us);
	if (MAP_FIND(awake, entry->pid))
		return;
	*MAP_ADD(awake, entry->pid, struct entry *) = entry;
	note_watch(entry);
}

static void submit(struct sampler *sampler, bool ends_run)
{
	struct batch *batch = sampler->batch;
	if (ends_run)
		idlers_wake_all(&sampler->idlers, wake);
	MAP_EACH(struct entry *, listed, &sampler->awake) {
		struct entry *entry = *listed;
		if (entry->out || !entry->process)
			continue;
		process_flush(entry->process, ends_run, batch);
		note_watch(entry);
		if (entry->is_idle)
			map_remove(&sampler->awake, listed);
	}
	sampler->counters[COUNTER_CPU_US] =
		clock_us(CLOCK_PROCESS_CPUTIME_ID) - sampler->earlier_counters[COUNTER_CPU_US];
	memcpy(batch->counters, sampler->counters, sizeof batch->counters);
	batch->end_us = sampler->tick_us;
	batch->ends_run = ends_run;
	sampler->batch = batch_new(&batch->run, sampler->tick_us);
	recorder_submit(sampler->recorder, batch);
}

static void start_run(struct sampler *sampler, int64_t now_us)
{
	if (sampler->batch)
		submit(sampler, true);
	sampler->reconfigured = sampler->stalled = false;
	for (int i = 0; i < COUNTER_COUNT; i++)
		sampler->earlier_counters[i] += sampler->counters[i];
	memset(sampler->counters, 0, sizeof sampler->counters);
	struct run run = { now_us, now_us + utc_offset_us(), highest_rate(sampler),
			   sampler->options.burst ? "sample" : "watch",
			   route_names[sampler->options.route] };
	batch_free(sampler->batch);
	sampler->batch = batch_new(&run, now_us);
	sampler->due_us = now_us;
}

static bool run_is_broken(struct sampler *sampler, int64_t now_us)
{
	const struct run *run = &sampler->batch->run;
	return sampler->stalled || sampler->reconfigured || run->rate_hz != highest_rate(sampler) ||
	       now_us - sampler->due_us > STALL_US ||
	       llabs(utc_offset_us() - (run->start_us - run->start_mono_us)) > CLOCK_STEP_US ||
	       recorder_needs_new_run(sampler->recorder);
}

// Weights are times, so a lower rate widens the margins and biases nothing.
static void keep_to_budget(struct sampler *sampler, int64_t now_us)
{
	if (!sampler->options.max_cpu || now_us - sampler->budget_us < BUDGET_WINDOW_US)
		return;
	int64_t cpu_us = clock_us(CLOCK_PROCESS_CPUTIME_ID);
	double used =
		(double)(cpu_us - sampler->budget_cpu_us) / (double)(now_us - sampler->budget_us);
	double rate_hz = sampler->batch->run.rate_hz, lowest = fmin(1, LOWEST_RATE_HZ / rate_hz);
	if (sampler->budget_us) {
		double factor = fmin(0.9 * sampler->options.max_cpu / used, 2);
		sampler->throttle = fmax(lowest, fmin(1, sampler->throttle * factor));
	}
	if (sampler->throttle < 0.9 && !sampler->warned_budget) {
		sampler->warned_budget = true;
		log_notice("lowering the rate to %.1f Hz to stay within %g%% of a core (--max-cpu)",
			   sampler->throttle * rate_hz, 100 * sampler->options.max_cpu);
	}
	sampler->budget_us = now_us;
	sampler->budget_cpu_us = cpu_us;
}

// Otherwise the costliest process would lower the rate of all, and one that keeps blocking the
// runner would keep leaving them without one.
static void charge(const struct sampler *sampler, struct entry *entry, int64_t cpu_us, bool blocked)
{
	double share = LARGEST_SHARE * (sampler->options.max_cpu ?: 1);
	int64_t paid_us = MAX(entry->paid_us, sampler->tick_us - SHARE_WINDOW_US) +
			  (int64_t)((double)cpu_us / share);
	entry->paid_us = MIN(blocked ? INT64_MAX : paid_us, sampler->tick_us + LONGEST_PAUSE_US);
}

// This and the next three are false if the runner was replaced in the meantime.
static bool work_on(struct sampler *sampler, struct entry *entry,
		    void (*work)(struct process *process, const struct tick_request *request))
{
	int64_t counters[COUNTER_COUNT] = { 0 };
	struct tick_request request = { sampler->tick_us, entry->rate_hz,
					options_for_process(sampler), counters,
					entry->counts_children };
	sampler->current = entry;
	entry->out = true;
	bool is_charged = sampler->options.is_host;
	runners_begin_job(&sampler->runners);
	int64_t start_us = is_charged ? clock_us(CLOCK_THREAD_CPUTIME_ID) : 0;
	work(entry->process, &request);
	bool is_current = runners_end_job(&sampler->runners);
	if (is_charged)
		charge(sampler, entry, clock_us(CLOCK_THREAD_CPUTIME_ID) - start_us, !is_current);
	entry->out = false;
	entry->threads = process_thread_count(entry->process);
	entry->awaits_look_up = process_awaits_look_up(entry->process);
	for (int i = 0; i < COUNTER_COUNT; i++)
		sampler->counters[i] = i == COUNTER_LONGEST_STOP_US
					       ? MAX(sampler->counters[i], counters[i])
					       : sampler->counters[i] + counters[i];
	if (is_current)
		sampler->current = NULL;
	else
		process_forget_watch(entry->process);
	return is_current;
}

// Even closing a file can wait for its server.
static bool release(struct sampler *sampler, struct process *process)
{
	runners_begin_job(&sampler->runners);
	if (process) {
		process_free(process);
	} else {
		modules_sweep();
		events_tidy();
	}
	return runners_end_job(&sampler->runners);
}

static bool drop(struct sampler *sampler, struct entry *entry)
{
	struct process *process = entry->process;
	if (process) {
		process_flush(process, true, sampler->batch);
		recorder_release(sampler->recorder, entry->pid);
		idlers_note_exit(&sampler->idlers, entry->pid);
	}
	identity_unref(entry->watch.process);
	map_remove(&sampler->awake, MAP_FIND(&sampler->awake, entry->pid));
	map_remove(&sampler->entries, entry);
	sampler->highest_rate_hz = 0;
	return !process || release(sampler, process);
}

static bool tick_processes(struct sampler *sampler)
{
	if (sampler->has_removed)
		idlers_wake_all(&sampler->idlers, wake);
	sampler->has_removed = false;
	idlers_poll(&sampler->idlers, sampler->tick_us, wake);
	sampler->counters[COUNTER_KEPT] += (int64_t)sampler->idlers.threads;
	MAP_EACH(struct entry *, listed, &sampler->awake) {
		struct entry *entry = *listed;
		if (entry->out || entry->is_awaited || entry->is_idle)
			continue;
		if (is_watched(entry) && entry->credit >= 0.999 &&
		    entry->paid_us <= sampler->tick_us) {
			entry->credit -= 1;
			if (!work_on(sampler, entry, process_tick))
				return false;
			struct lull lull;
			entry->is_idle = !entry->removed && process_is_idle(entry->process, &lull);
			if (entry->is_idle)
				idlers_add(&sampler->idlers, entry, &lull, sampler->tick_us);
		}
		entry->credit =
			fmin(entry->credit + entry->rate_hz / sampler->batch->run.rate_hz, 2);
		if ((!is_watched(entry) || process_has_exited(entry->process)) &&
		    !drop(sampler, entry))
			return false;
	}
	return true;
}

static int64_t tick(void *argument)
{
	struct sampler *sampler = argument;
	int64_t now_us = clock_us(CLOCK_MONOTONIC), *counters = sampler->counters;
	if (!sampler->batch || run_is_broken(sampler, now_us))
		start_run(sampler, now_us);
	int64_t cpu_us = sampler->earlier_counters[COUNTER_CPU_US] + counters[COUNTER_CPU_US];
	sampler->tick_us = now_us;
	counters[COUNTER_TICKS]++;
	if (!tick_processes(sampler))
		return 0;
	resolver_run(sampler->resolver, now_us);

	const struct batch *batch = sampler->batch;
	int64_t period_us = (int64_t)(SECOND_US / (batch->run.rate_hz * sampler->throttle));
	if (now_us + period_us - batch->start_us > BATCH_US || counters[COUNTER_TICKS] == 2 ||
	    bucket_of(&batch->run, now_us) != bucket_of(&batch->run, batch->start_us)) {
		submit(sampler, false);
		keep_to_budget(sampler, now_us);
		if (!release(sampler, NULL))
			return 0;
	}
	// Being held up in the middle of a tick is a stall too. `cpu_us` is as of the batch before.
	int64_t excess_us = clock_us(CLOCK_MONOTONIC) - now_us - 2 * STALL_US;
	sampler->stalled = excess_us > 0 && excess_us > clock_us(CLOCK_PROCESS_CPUTIME_ID) - cpu_us;

	// Jitter keeps the ticks from falling into step with work that repeats.
	sampler->due_us += (int64_t)((double)period_us * (0.5 + drand48()));
	now_us = clock_us(CLOCK_MONOTONIC);
	if (now_us - sampler->due_us > period_us) {
		counters[COUNTER_LATE_TICKS]++;
		sampler->due_us = now_us;
	}
	return sampler->due_us;
}

static void finish(void *argument)
{
	struct sampler *sampler = argument;
	idlers_wake_all(&sampler->idlers, wake);
	MAP_EACH(struct entry, entry, &sampler->entries)
		if (entry->process && !entry->out && !work_on(sampler, entry, process_settle))
			return;
}

static void foresee(void *argument, const struct stack *stack)
{
	struct sampler *sampler = argument;
	LOCK_SCOPE(&sampler->runners.mutex);
	if (sampler->recorder)
		recorder_foresee(sampler->recorder, stack);
}

static void describe(void *argument, struct scope *scope)
{
	struct sampler *sampler = argument;
	LOCK_SCOPE(&sampler->runners.mutex);
	if (sampler->recorder) {
		struct describer describer = recorder_describer(sampler->recorder);
		describer.ask(describer.context, scope);
	}
}

struct sampler *sampler_new(const struct sampler_options *options, struct recorder *recorder)
{
	struct sampler *sampler = NEW(struct sampler);
	*sampler = (struct sampler){
		.runners = { .work = tick, .finish = finish, .argument = sampler },
		.options = *options,
		.recorder = recorder,
		.resolver = resolver_new(),
		.start_ticks = clock_us(CLOCK_BOOTTIME) * sysconf(_SC_CLK_TCK) / SECOND_US,
		.throttle = 1,
	};
	srand48(clock_us(CLOCK_MONOTONIC));
	return sampler;
}

void sampler_configure(struct sampler *sampler, const struct sampler_options *options)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	sampler->options = *options;
	sampler->throttle = 1;
	sampler->reconfigured = true;
}

// Nothing is known about a process while a read of it is blocked, so its watch ends.
static void replace_blocked_runner(struct sampler *sampler)
{
	if (!runners_blocked(&sampler->runners) || !runners_start(&sampler->runners))
		return;
	sampler->due_us = clock_us(CLOCK_MONOTONIC);
	struct entry *entry = TAKE(sampler->current);
	if (!entry)
		return;
	entry->watch.abandoned = true;
	if (entry->watch.start_us)
		batch_add_watch(sampler->batch, &entry->watch);
	entry->watch.start_us = 0;
	batch_add_notice(sampler->batch, entry->watch.process,
			 "reading this process blocked, and it was not sampled meanwhile");
}

int64_t sampler_step(struct sampler *sampler)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	if (!sampler->runners.started && !runners_start(&sampler->runners))
		log_notice("cannot start the sampling thread");
	replace_blocked_runner(sampler);
	return clock_us(CLOCK_MONOTONIC) + SUPERVISE_US;
}

// False if some thread is still blocked, and will want the sampler again some day.
static bool stop(struct sampler *sampler)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	while (!runners_stop(&sampler->runners))
		replace_blocked_runner(sampler);
	if (sampler->batch)
		submit(sampler, true);
	sampler->recorder = NULL;
	while (sampler->recalling)
		pthread_cond_wait(&sampler->opened, &sampler->runners.mutex);
	return !sampler->runners.alive && !sampler->opening;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler || !stop(sampler))
		return;
	MAP_EACH(struct entry, entry, &sampler->entries) {
		process_free(entry->process);
		identity_unref(entry->watch.process);
	}
	map_clear(&sampler->entries);
	map_clear(&sampler->awake);
	free(sampler->idlers.all.items);
	batch_free(sampler->batch);
	resolver_free(sampler->resolver);
	modules_sweep();
	free(sampler);
}

static void *open_entry(void *argument)
{
	struct entry *entry = argument;
	struct sampler *sampler = entry->sampler;
	pthread_mutex_t *mutex = &sampler->runners.mutex;
	pthread_mutex_lock(mutex);
	struct process_options options = options_for_process(sampler);
	pthread_mutex_unlock(mutex);

	AUTO(process_free) struct process *process = NULL;
	struct process_services services = {
		sampler->resolver, foresee, sampler, { describe, sampler }
	};
	AUTO(error_free)
	struct error *err = process_open(entry->pid, &options, &services, &process);

	LOCK_SCOPE(mutex);
	if (!sampler->recorder)
		return NULL;
	if (!err && !recorder_claim(sampler->recorder, entry->pid)) {
		err = error_new("another pmpd is already recording process %d in this database",
				entry->pid);
		err->code = EBUSY;
		err = error_remedy(err, "Query it with pmp, or end it with `pmpd stop %d`.",
				   entry->pid);
	}
	if (!err) {
		if (process_watch(process).process->start_ticks < sampler->start_ticks) {
			struct recorder *recorder = sampler->recorder;
			sampler->recalling++;
			pthread_mutex_unlock(mutex);
			process_recall(process, recorder);
			pthread_mutex_lock(mutex);
			sampler->recalling--;
		}
		entry->process = TAKE(process);
		sampler->highest_rate_hz = 0;
		note_watch(entry);
	}
	if (entry->is_awaited)
		entry->err = TAKE(err);
	if (!sampler->options.is_host)
		log_error(TAKE(err));
	entry->out = false;
	sampler->opening--;
	pthread_cond_broadcast(&sampler->opened);
	return NULL;
}

// If the reads block, it warns and succeeds, and the process is recorded once they return.
static struct error *open_and_wait(struct sampler *sampler, struct entry *entry)
{
	pthread_t thread;
	struct error *err = background_start("pmpd-open", open_entry, entry, &thread);
	if (err)
		return err;
	entry->out = entry->is_awaited = true;
	sampler->opening++;
	// A dead file server can block hundreds, and the rest of the host is waiting.
	bool is_one_of_many = sampler->options.is_host && sampler->opening > FEW_BLOCKED;
	int64_t patience_us = is_one_of_many ? OPEN_BLOCKED_US / 50 : OPEN_BLOCKED_US;
	// A thread that is merely slow still uses some CPU.
	clockid_t clock = CLOCK_MONOTONIC;
	pthread_getcpuclockid(thread, &clock);
	for (int64_t used_us = -1; entry->out && used_us != clock_us(clock);) {
		used_us = clock_us(clock);
		while (entry->out &&
		       background_wait(&sampler->opened, &sampler->runners.mutex, patience_us))
			;
	}
	pthread_detach(thread);
	entry->is_awaited = false;
	if (entry->out && !is_one_of_many)
		log_notice("reading process %d blocks; it will be recorded once that ends",
			   entry->pid);
	return TAKE(entry->err);
}

struct error *sampler_add(struct sampler *sampler, pid_t pid, double rate_hz, bool counts_children)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	struct entry *entry = MAP_FIND(&sampler->entries, pid);
	if (!entry && sampler->entries.count >= MOST_PROCESSES)
		return error_remedy(
			error_new("cannot watch more than %d processes", MOST_PROCESSES),
			"Narrow the targets, or split them between several pmpd.");
	if (!entry) {
		entry = MAP_ADD(&sampler->entries, pid, struct entry);
		*entry = (struct entry){ sampler, pid, .credit = 1 };
		*MAP_ADD(&sampler->awake, pid, struct entry *) = entry;
	}
	sampler->highest_rate_hz = 0;
	entry->rate_hz = rate_hz ? rate_hz : sampler->options.rate_hz;
	entry->counts_children = counts_children;
	entry->removed = false;
	return is_watched(entry) ? NULL : open_and_wait(sampler, entry);
}

void sampler_remove(struct sampler *sampler, pid_t pid)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	struct entry *entry = MAP_FIND(&sampler->entries, pid);
	if (!entry)
		return;
	entry->removed = true;
	sampler->has_removed |= entry->is_idle;
}

bool sampler_has(struct sampler *sampler, pid_t pid)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	return is_watched(MAP_FIND(&sampler->entries, pid));
}

bool sampler_awaits_look_up(struct sampler *sampler)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	MAP_EACH(struct entry, entry, &sampler->entries)
		if (entry->awaits_look_up)
			return true;
	return false;
}

struct resolver *sampler_resolver(const struct sampler *sampler)
{
	return sampler->resolver;
}

struct sampler_status sampler_status(struct sampler *sampler)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	struct sampler_status status = { .processes = sampler->idlers.all.count,
					 .threads = sampler->idlers.threads };
	MAP_EACH(struct entry *, listed, &sampler->awake) {
		if ((*listed)->is_idle)
			continue;
		status.processes += is_watched(*listed);
		status.threads += (*listed)->threads;
	}
	for (int i = 0; i < COUNTER_COUNT; i++)
		status.counters[i] = sampler->earlier_counters[i] + sampler->counters[i];
	return status;
}
