// The sampler's table of processes, which its threads share. Private to this folder.
// The runners' mutex guards all of it.
#pragma once
#include "common/map.h"
#include "daemon/sampler/cpu_budget.h"
#include "daemon/sampler/options.h"
#include "daemon/sampler/process.h"
#include "daemon/sampler/runner.h"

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
	bool stalled, reconfigured;
	struct cpu_budget budget;
};

static inline bool entry_is_watched(const struct entry *entry)
{
	return entry && !entry->removed && (entry->process || entry->out);
}

static inline struct process_options sampler_process_options(const struct sampler *sampler)
{
	return (struct process_options){ sampler->options.route, sampler->options.titles };
}

static inline void entry_note_watch(struct entry *entry)
{
	identity_unref(entry->watch.process);
	entry->watch = process_watch(entry->process);
	identity_ref(entry->watch.process);
}
