#include "daemon/sampler/sampler.h"
#include "common/log.h"
#include "daemon/sampler/opener.h"
#include "daemon/sampler/runner.h"
#include "daemon/target/turn.h"
#include "daemon/unwind/modules.h"
#include <errno.h>
#include <math.h>
#include <sys/param.h>

#define BATCH_US SECOND_US
#define SUPERVISE_US (250 * MILLISECOND_US)
#define STALL_US SECOND_US
#define CLOCK_STEP_US (500 * MILLISECOND_US)
#define BUDGET_WINDOW_US (5 * SECOND_US)
#define LOWEST_RATE_HZ 0.5
enum {
	MOST_PROCESSES = 10000
};

struct sampler {
	struct sampler_options options;
	struct session session;
	struct runners runners;
	struct opener opener;
	struct process *processes; // By pid.
	struct process *current; // The one that the current runner is in the middle of.
	int64_t earlier_counters[COUNTER_COUNT]; // Of the runs before this one.
	uint64_t start_ticks; // As a process's start time is given.
	int64_t tick_us, due_us;
	bool stalled, reconfigured, warned_budget;
	double throttle; // What the CPU budget leaves of each rate, from 0 to 1.
	int64_t budget_us, budget_cpu_us; // The start of the budget's window.
};

static double highest_rate(const struct sampler *sampler)
{
	double rate_hz = 0;
	for (const struct process *process = sampler->processes; process;
	     process = process->hh.next)
		rate_hz = fmax(rate_hz, process->rate_hz);
	return rate_hz ? rate_hz : sampler->options.rate_hz;
}

static int64_t utc_offset_us(void)
{
	return clock_us(CLOCK_REALTIME) - clock_us(CLOCK_MONOTONIC);
}

static int64_t bucket_of(const struct run *run, int64_t at_us)
{
	return (at_us - run->start_mono_us + run->start_us) / BUCKET_US;
}

static void count_own_cpu(struct sampler *sampler)
{
	sampler->session.counters[COUNTER_CPU_US] =
		clock_us(CLOCK_PROCESS_CPUTIME_ID) - sampler->earlier_counters[COUNTER_CPU_US];
}

static void submit(struct sampler *sampler, bool ends_run)
{
	struct session *session = &sampler->session;
	for (struct process *process = sampler->processes; process; process = process->hh.next)
		(ends_run ? process_end_watch : process_flush)(process);
	count_own_cpu(sampler);
	struct batch *batch = session->batch;
	memcpy(batch->counters, session->counters, sizeof batch->counters);
	batch->end_us = sampler->tick_us;
	batch->ends_run = ends_run;
	session->batch = batch_new(&batch->run, sampler->tick_us);
	recorder_submit(sampler->session.recorder, batch);
	modules_sweep();
	events_tidy();
}

static void start_run(struct sampler *sampler, int64_t now_us)
{
	struct session *session = &sampler->session;
	if (session->batch)
		submit(sampler, true);
	sampler->reconfigured = false;
	for (int i = 0; i < COUNTER_COUNT; i++)
		sampler->earlier_counters[i] += session->counters[i];
	memset(session->counters, 0, sizeof session->counters);
	struct run run = { now_us, now_us + utc_offset_us(), highest_rate(sampler),
			   sampler->options.burst ? "sample" : "watch",
			   route_names[session->route] };
	batch_free(session->batch);
	session->batch = batch_new(&run, now_us);
}

static bool run_is_broken(struct sampler *sampler, int64_t now_us)
{
	const struct run *run = &sampler->session.batch->run;
	return sampler->stalled || sampler->reconfigured || run->rate_hz != highest_rate(sampler) ||
	       now_us - sampler->due_us > STALL_US ||
	       llabs(utc_offset_us() - (run->start_us - run->start_mono_us)) > CLOCK_STEP_US ||
	       recorder_needs_new_run(sampler->session.recorder);
}

// Weights are times, so a lower rate widens the margins and biases nothing.
static void keep_to_budget(struct sampler *sampler, int64_t now_us)
{
	if (!sampler->options.max_cpu || now_us - sampler->budget_us < BUDGET_WINDOW_US)
		return;
	int64_t cpu_us = clock_us(CLOCK_PROCESS_CPUTIME_ID);
	double used =
		(double)(cpu_us - sampler->budget_cpu_us) / (double)(now_us - sampler->budget_us);
	double before = sampler->throttle, lowest = fmin(1, LOWEST_RATE_HZ / highest_rate(sampler));
	if (sampler->budget_us) {
		double factor = fmin(0.9 * sampler->options.max_cpu / used, 2);
		sampler->throttle = fmax(lowest, fmin(1, before * factor));
	}
	if (sampler->throttle < 0.9 && !sampler->warned_budget) {
		sampler->warned_budget = true;
		log_notice("lowering the rate to %.1f Hz to stay within %g%% of a core (--max-cpu)",
			   sampler->throttle * highest_rate(sampler),
			   100 * sampler->options.max_cpu);
	}
	sampler->budget_us = now_us;
	sampler->budget_cpu_us = cpu_us;
}

static void drop(struct sampler *sampler, struct process *process)
{
	if (sampler->session.batch)
		process_end_watch(process);
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot follow uthash's links.
	HASH_DEL(sampler->processes, process);
	recorder_release(sampler->session.recorder, process->pid);
	process_free(process);
}

// False if this runner was replaced while it was in the process.
static bool tick_process(struct sampler *sampler, struct process *process, unsigned runner)
{
	sampler->current = process;
	process->busy = true;
	process_tick(process, sampler->tick_us);
	process->busy = false;
	if (sampler->runners.current != runner)
		return false;
	sampler->current = NULL;
	return true;
}

static bool tick_processes(struct sampler *sampler, unsigned runner)
{
	double rate_hz = highest_rate(sampler);
	for (struct process *process = sampler->processes, *next; process; process = next) {
		if (!process->busy && !process->removed && process->credit >= 0.999) {
			process->credit -= 1;
			if (!tick_process(sampler, process, runner))
				return false;
		}
		process->credit = fmin(process->credit + process->rate_hz / rate_hz, 2);
		next = process->hh.next;
		if (!process->busy && (process->exited || process->removed))
			drop(sampler, process);
	}
	return true;
}

// Jitter keeps the ticks from falling into step with work that repeats.
static void schedule(struct sampler *sampler)
{
	double period_us = SECOND_US / (highest_rate(sampler) * sampler->throttle);
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	sampler->due_us += (int64_t)(period_us * (0.5 + drand48()));
	if ((double)(now_us - sampler->due_us) > period_us) {
		sampler->session.counters[COUNTER_LATE_TICKS]++;
		sampler->due_us = now_us;
	}
}

// Being held up in the middle of a tick is a stall too. The CPU time is as of the batch before.
static bool was_held_up(int64_t began_us, int64_t cpu_us)
{
	int64_t excess_us = clock_us(CLOCK_MONOTONIC) - began_us - 2 * STALL_US;
	return excess_us > 0 && excess_us > clock_us(CLOCK_PROCESS_CPUTIME_ID) - cpu_us;
}

static int64_t tick(void *argument, unsigned runner)
{
	struct sampler *sampler = argument;
	struct session *session = &sampler->session;
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (!session->batch || run_is_broken(sampler, now_us)) {
		start_run(sampler, now_us);
		sampler->due_us = now_us;
	}
	int64_t cpu_us =
		sampler->earlier_counters[COUNTER_CPU_US] + session->counters[COUNTER_CPU_US];
	sampler->tick_us = now_us;
	session->counters[COUNTER_TICKS]++;
	if (!tick_processes(sampler, runner))
		return 0;
	resolver_run(session->resolver, now_us);
	const struct batch *batch = session->batch;
	int64_t period_us = (int64_t)(SECOND_US / (highest_rate(sampler) * sampler->throttle));
	if (now_us + period_us - batch->start_us > BATCH_US ||
	    session->counters[COUNTER_TICKS] == 2 ||
	    bucket_of(&batch->run, now_us) != bucket_of(&batch->run, batch->start_us)) {
		submit(sampler, false);
		keep_to_budget(sampler, now_us);
	}
	sampler->stalled = was_held_up(now_us, cpu_us);
	schedule(sampler);
	return sampler->due_us;
}

static void settle(void *argument)
{
	struct sampler *sampler = argument;
	for (struct process *process = sampler->processes; process; process = process->hh.next)
		if (!process->busy && process->watched_us)
			process_settle(process);
}

static void recall(const struct sampler *sampler, struct process *process)
{
	MAY_BLOCK;
	if (process->start_ticks < sampler->start_ticks)
		recorder_recall(sampler->session.recorder, process->identity, &process->earlier);
}

static struct error *admit(void *argument, struct process *process)
{
	struct sampler *sampler = argument;
	pid_t pid = process->pid;
	if (!recorder_claim(sampler->session.recorder, pid)) {
		process_free(process);
		struct error *err = error_new(
			"another pmpd is already recording process %d in this database", pid);
		err->code = EBUSY;
		return error_remedy(err, "Query it with pmp, or end it with `pmpd stop %d`.", pid);
	}
	recall(sampler, process);
	HASH_ADD(hh, sampler->processes, pid, sizeof pid, process);
	return NULL;
}

struct sampler *sampler_new(const struct sampler_options *options, struct recorder *recorder)
{
	struct sampler *sampler = NEW(struct sampler);
	*sampler = (struct sampler){
		.options = *options,
		.session = { .route = options->route,
			     .titles = options->titles,
			     .recorder = recorder,
			     .resolver = resolver_new() },
		.runners = { .work = tick, .finish = settle, .argument = sampler },
		.opener = { .session = &sampler->session, .accept = admit, .argument = sampler },
		.start_ticks = clock_us(CLOCK_BOOTTIME) * sysconf(_SC_CLK_TCK) / SECOND_US,
		.throttle = 1,
	};
	srand48(clock_us(CLOCK_MONOTONIC));
	return sampler;
}

void sampler_configure(struct sampler *sampler, const struct sampler_options *options)
{
	turn_take();
	sampler->options = *options;
	sampler->session.route = options->route;
	sampler->session.titles = options->titles;
	sampler->throttle = 1;
	sampler->reconfigured = true;
	turn_give();
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	turn_take();
	bool all_stopped = runners_stop(&sampler->runners) && !sampler->opener.pending;
	if (sampler->session.batch)
		submit(sampler, true);
	// A blocked runner must never come back, so it is denied the turn until pmpd exits.
	if (!all_stopped) {
		turn_abandon();
		return;
	}
	while (sampler->processes)
		drop(sampler, sampler->processes); // NOLINT(clang-analyzer-unix.Malloc)
	batch_free(sampler->session.batch);
	resolver_free(sampler->session.resolver);
	modules_sweep();
	turn_give();
	free(sampler);
}

static struct process *find(const struct sampler *sampler, pid_t pid)
{
	struct process *process;
	HASH_FIND(hh, sampler->processes, &pid, sizeof pid, process);
	return process;
}

static struct error *add(struct sampler *sampler, pid_t pid, double rate_hz)
{
	struct process *process = find(sampler, pid);
	if (process) {
		process->rate_hz = rate_hz;
		process->removed = false;
		return NULL;
	}
	if (HASH_COUNT(sampler->processes) + sampler->opener.pending_count >= MOST_PROCESSES)
		return error_remedy(
			error_new("cannot watch more than %d processes", MOST_PROCESSES),
			"Narrow the targets, or split them between several pmpd.");
	return opener_open(&sampler->opener, pid, rate_hz);
}

struct error *sampler_add(struct sampler *sampler, pid_t pid, double rate_hz)
{
	turn_take();
	struct error *err = add(sampler, pid, rate_hz ? rate_hz : sampler->options.rate_hz);
	turn_give();
	return err;
}

void sampler_remove(struct sampler *sampler, pid_t pid)
{
	turn_take();
	struct process *process = find(sampler, pid);
	if (process)
		process->removed = true;
	turn_give();
}

struct resolver *sampler_resolver(const struct sampler *sampler)
{
	return sampler->session.resolver;
}

bool sampler_has(const struct sampler *sampler, pid_t pid)
{
	turn_take();
	const struct process *process = find(sampler, pid);
	bool has = process ? !process->removed : opener_is_pending(&sampler->opener, pid);
	turn_give();
	return has;
}

// Nothing is known about a process while a read of it is blocked, so its watch ends.
static void leave_blocked(struct sampler *sampler)
{
	struct process *process = sampler->current;
	if (!process || !runners_start(&sampler->runners))
		return;
	sampler->current = NULL;
	process_end_watch(process);
	batch_add_notice(sampler->session.batch, process->identity,
			 "reading this process blocked, and it was not sampled meanwhile");
}

int64_t sampler_step(struct sampler *sampler)
{
	turn_take();
	if (!sampler->runners.current && !runners_start(&sampler->runners))
		log_notice("cannot start the sampling thread");
	else if (runners_blocked(&sampler->runners))
		leave_blocked(sampler);
	turn_give();
	return clock_us(CLOCK_MONOTONIC) + SUPERVISE_US;
}

void sampler_status(const struct sampler *sampler, struct sampler_status *out)
{
	turn_take();
	*out = (struct sampler_status){ .processes = HASH_COUNT(sampler->processes) +
						     sampler->opener.pending_count };
	for (const struct process *process = sampler->processes; process;
	     process = process->hh.next)
		out->threads += HASH_COUNT(process->threads);
	for (int i = 0; i < COUNTER_COUNT; i++)
		out->counters[i] = sampler->earlier_counters[i] + sampler->session.counters[i];
	turn_give();
}
