// The answer to a query, in memory: how much time each thread spent in each stack and state.
// Every report is computed from one of these.
#pragma once
#include "cli/query/pool.h"
#include "cli/query/source.h"
#include "common/map.h"

struct profile {
	struct query query;
	struct catalog *catalog;
	// Those that pass the filters. Stacks that differ only in addresses are still apart.
	VEC(struct sample) samples;
	struct coverage coverage;
	VEC(const char *) notices; // What pmpd wants the reader to know about the processes.
	size_t interval_count; // At least 1.
	struct map pools; // For profile_pool().
	double weight_us, n; // Sums over the samples.
	double activity_us[ACTIVITY_COUNT]; // The parts of that weight.
	double effective_n; // How many samples of equal weight would be as precise.
	double idle_us; // Elapsed time that passed the filters and was idle, whatever the mode.
	int64_t resolution_us; // The longest bucket that was shared out in proportion, or 0.
	bool is_whole; // It is of processes that have ended, or is another tool's whole profile.
	bool is_host; // It is of a whole host, and no process was asked for.
	int64_t dumps; // How many of other tools' dumps it is made from.
	// If it is a single dump, and so a count of threads: what each of them weighs. Otherwise 0.
	double thread_us;

	// Private, while it is being filled.
	struct map slots;
	VEC(signed char) focus_by_function;
};

// What the query points to must outlive the profile.
MUST_USE struct error *profile_load(struct source *source, const struct query *query,
				    struct profile **out);
void profile_free(struct profile *profile); // Accepts NULL.
DEFINE_AUTO(struct profile *, profile_free)

struct window profile_interval(const struct profile *profile, size_t index);
struct pool profile_pool(const struct profile *profile, size_t interval);
size_t profile_interval_at(const struct profile *profile, int64_t at_us); // Within the window.
double profile_sampled_us(const struct profile *profile); // How much of the window was.
// How many threads that weight amounts to, on average.
double profile_threads(const struct profile *profile, double weight_us);
#define LEAST_THREADS 0.05 // Fewer need no explaining: a server is then all but idle.
// The share of the profile's weight, and how far its Wilson 95% interval reaches, in percent.
double profile_percent(const struct profile *profile, double weight_us);
double profile_margin(const struct profile *profile, double weight_us);

// For sources, which choose the processes, add to `coverage` when those were observed, and then
// pass the rest through here. The profile applies the other filters and the mode.
struct observation {
	const struct thread *thread; // These three are from the profile's catalog.
	const struct stack *stack;
	const struct state *state;
	struct window window; // The amount is spread evenly over it, and clipped to the query's.
	bool is_span; // It really was even, so clipping is exact.
	struct amount amount;
};

void profile_add(struct profile *profile, const struct observation *seen);
void profile_add_notice(struct profile *profile, const char *text); // Drops repeats.
