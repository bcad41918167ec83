// One thread, the runner, ticks every process in turn, so a thousand processes cost one thread.
//
// Reading a process can block for as long as it likes: its address space may be locked, or its
// memory or its binary may be on a dead server. So the runner takes a process out of the table,
// works on it with no lock held, and puts it back. While it is out nobody else touches it, and it
// writes to a batch of its own. If the runner does not come back, the main thread starts another,
// which carries on with the rest. The process has a gap until the old runner returns it and exits.
//
// An idle process gets no ticks, and is in none of the runner's loops, until it wakes.
#include "daemon/sampler/loop.h"
#include "daemon/capture/event.h"
#include "daemon/unwind/modules.h"
#include "daemon/waits/resolver.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define BATCH_US SECOND_US
#define STALL_US SECOND_US
#define CLOCK_STEP_US (500 * MILLISECOND_US)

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
	entry_note_watch(entry);
}

void loop_submit(struct sampler *sampler, bool ends_run)
{
	struct batch *batch = sampler->batch;
	if (ends_run)
		idlers_wake_all(&sampler->idlers, wake);
	MAP_EACH(struct entry *, listed, &sampler->awake) {
		struct entry *entry = *listed;
		if (entry->out || !entry->process)
			continue;
		process_flush(entry->process, ends_run, batch);
		entry_note_watch(entry);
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
		loop_submit(sampler, true);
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

// This and the next three are false if the runner was replaced in the meantime.
static bool work_on(struct sampler *sampler, struct entry *entry,
		    void (*work)(struct process *process, const struct tick_request *request))
{
	int64_t counters[COUNTER_COUNT] = { 0 };
	struct tick_request request = { sampler->tick_us, entry->rate_hz,
					sampler_process_options(sampler), counters,
					entry->counts_children };
	sampler->current = entry;
	entry->out = true;
	bool is_charged = sampler->options.is_host;
	runners_begin_job(&sampler->runners);
	int64_t start_us = is_charged ? clock_us(CLOCK_THREAD_CPUTIME_ID) : 0;
	work(entry->process, &request);
	bool is_current = runners_end_job(&sampler->runners);
	if (is_charged)
		cpu_budget_charge(&sampler->budget, &entry->paid_us,
				  clock_us(CLOCK_THREAD_CPUTIME_ID) - start_us, !is_current,
				  sampler->tick_us);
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
	idlers_poll(&sampler->idlers, sampler->tick_us, sampler->budget.throttle, wake);
	sampler->counters[COUNTER_KEPT] += (int64_t)sampler->idlers.threads;
	MAP_EACH(struct entry *, listed, &sampler->awake) {
		struct entry *entry = *listed;
		if (entry->out || entry->is_awaited || entry->is_idle)
			continue;
		if (entry_is_watched(entry) && entry->credit >= 0.999 &&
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
		if ((!entry_is_watched(entry) || process_has_exited(entry->process)) &&
		    !drop(sampler, entry))
			return false;
	}
	return true;
}

int64_t loop_tick(void *argument)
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
	int64_t period_us = (int64_t)(SECOND_US / (batch->run.rate_hz * sampler->budget.throttle));
	if (now_us + period_us - batch->start_us > BATCH_US || counters[COUNTER_TICKS] == 2 ||
	    bucket_of(&batch->run, now_us) != bucket_of(&batch->run, batch->start_us)) {
		loop_submit(sampler, false);
		cpu_budget_keep(&sampler->budget, sampler->batch->run.rate_hz, now_us);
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

void loop_finish(void *argument)
{
	struct sampler *sampler = argument;
	idlers_wake_all(&sampler->idlers, wake);
	MAP_EACH(struct entry, entry, &sampler->entries)
		if (entry->process && !entry->out && !work_on(sampler, entry, process_settle))
			return;
}
