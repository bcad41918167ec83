// What a database holds, and what it cost to record: the facts behind `pmp status`.
#pragma once
#include "cli/query/local.h"

struct recorded_process {
	const struct process *process;
	struct window window; // From its first observation to its last.
	int64_t watched_us;
	bool is_live, exited;
};

// pmpd's counters, summed over the runs that watched one of the processes.
struct effort {
	int64_t runs, run_us;
	int64_t ticks, late_ticks;
	int64_t kept, asleep, perf, ptrace; // Samples, by route.
	int64_t lost, cut;
	int64_t dropped; // Taken, but the database could not store them.
	int64_t stopped_us, longest_stop_us, cpu_us;
};

struct recorder {
	pid_t pid;
	const char *capture;
	double rate_hz;
	int64_t start_us;
	bool is_host;
};

struct inventory {
	struct catalog *catalog;
	VEC(struct recorded_process) processes; // Live ones first, then the most recent.
	VEC(struct recorder) recorders; // Those that are running.
	struct coverage coverage;
	struct effort effort;
	bool any_recorder; // Of these processes or others.
	struct recording_failure failure;
};

// For the query's targets and window.
MUST_USE struct error *inventory_load(const struct source *local, const struct query *query,
				      struct inventory **out);
void inventory_free(struct inventory *inventory); // Accepts NULL.
DEFINE_AUTO(struct inventory *, inventory_free)
