// A question about a recording: which samples count, and how they are weighed.
#pragma once
#include "cli/query/catalog.h"
#include "cli/query/window.h"
#include "common/selector.h"

enum mode {
	MODE_ACTIVE, // Elapsed time, less idle waits.
	MODE_CPU,
	MODE_WALL,
	MODE_COUNT,
};
extern const char *const mode_names[MODE_COUNT];

struct pattern {
	const char *text; // As the user gave it, for sources that filter by themselves.
	regex_t regex;
};

// It owns nothing that it points to, so it can be copied and varied.
struct query {
	struct selectors targets; // None means every process.
	struct window window;
	struct pattern *thread, *focus; // Or NULL.
	int tid; // Or 0.
	enum mode mode;
	// If not 0, weights are kept apart for each interval this long. Like buckets, intervals
	// begin at multiples of their length, so the window may shorten the first and the last.
	int64_t interval_us;
	const struct rules *rules;
	// Another database file that may know what is usual for these programs, or NULL.
	struct source *history;
	bool full_names;
	bool no_children; // Otherwise a target includes its descendants, in a database file.
	bool with_tasks; // All the waits of tasks such as goroutines count, not just in requests.
	bool keeps_threads; // Otherwise a fleet may answer with one stand-in for all its threads.
};

// An extended regular expression. Failure is a usage error.
MUST_USE struct error *pattern_new(const char *text, struct pattern **out);
void pattern_free(struct pattern *pattern); // Accepts NULL.
DEFINE_AUTO(struct pattern *, pattern_free)
bool pattern_matches(const struct pattern *pattern, const char *text);

bool query_wants_process(const struct query *query, const struct selectable *process);
bool query_wants_host(const struct query *query); // --host-wide
bool query_wants_thread(const struct query *query, const struct thread *thread);
// Whether `focus` matches. It keeps no cache.
bool query_wants_function(const struct query *query, const struct function *function);
bool query_wants_stack(const struct query *query, const struct stack *stack);
