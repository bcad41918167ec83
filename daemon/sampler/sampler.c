// The main thread's side: it changes the table, and replaces a runner that is blocked.
#include "daemon/sampler/sampler.h"
#include "common/background.h"
#include "common/log.h"
#include "daemon/sampler/loop.h"
#include "daemon/sampler/opener.h"
#include "daemon/unwind/modules.h"
#include "daemon/waits/resolver.h"

#define SUPERVISE_US (250 * MILLISECOND_US)
enum {
	MOST_PROCESSES = 20000
};

struct sampler *sampler_new(const struct sampler_options *options, struct recorder *recorder)
{
	struct sampler *sampler = NEW(struct sampler);
	*sampler = (struct sampler){
		.runners = { .work = loop_tick, .finish = loop_finish, .argument = sampler },
		.options = *options,
		.recorder = recorder,
		.resolver = resolver_new(),
		.start_ticks = clock_us(CLOCK_BOOTTIME) * sysconf(_SC_CLK_TCK) / SECOND_US,
		.budget = { options->max_cpu, .throttle = 1 },
	};
	srand48(clock_us(CLOCK_MONOTONIC));
	return sampler;
}

void sampler_configure(struct sampler *sampler, const struct sampler_options *options)
{
	LOCK_SCOPE(&sampler->runners.mutex);
	sampler->options = *options;
	sampler->budget.max_cpu = options->max_cpu;
	sampler->budget.throttle = 1;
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
		loop_submit(sampler, true);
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
	return entry_is_watched(entry) ? NULL : opener_open(sampler, entry);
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
	return entry_is_watched(MAP_FIND(&sampler->entries, pid));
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
		status.processes += entry_is_watched(*listed);
		status.threads += (*listed)->threads;
	}
	for (int i = 0; i < COUNTER_COUNT; i++)
		status.counters[i] = sampler->earlier_counters[i] + sampler->counters[i];
	return status;
}
