// The findings for a query, from either source.
#pragma once
#include "cli/query/evidence.h"
#include "cli/query/source.h"
#include "cli/verdict/verdict.h"

struct host {
	const char *name;
	int64_t at_us, watched_us; // Its newest observation, and for how long it had been watched.
};

struct report {
	struct catalog *catalog;
	struct evidence evidence;
	struct findings findings;
	// Only a fleet has these. Its healthy threads are counted, and not listed.
	VEC(struct host) hosts;
	size_t unlisted;
};

struct report_options {
	struct thresholds thresholds;
	const struct selectors *named; // The targets that the user gave, or NULL.
	bool episodes;
	bool loops; // Say which lines a loop covers, and which of its variables change.
};

// Any source but a database file holds findings in place of evidence, and begins with this.
struct findings_source {
	struct source source;
	struct error *(*fill)(struct source *source, const struct query *query,
			      const struct report_options *options, struct report *report);
};

MUST_USE struct error *report_load(struct source *source, const struct query *query,
				   const struct report_options *options, struct report **out);
void report_free(struct report *report); // Accepts NULL.
DEFINE_AUTO(struct report *, report_free)
