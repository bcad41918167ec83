#include "cli/verdict/stalls.h"
#include "cli/query/local.h"

enum {
	// Every idle sleep of that length has to be judged too, so this bounds the work per thread.
	STALLS_PER_WINDOW = 1800
};

struct error *stalls_load(struct source *source, const struct query *query,
			  const struct criteria *criteria, struct stalls **out)
{
	AUTO(stalls_free) struct stalls *stalls = NEW(struct stalls);
	int64_t share_us = window_length_us(query->window) / STALLS_PER_WINDOW;
	stalls->shortest_us = MIN(MAX(share_us - share_us % SECOND_US, SHORTEST_STALL_US),
				  criteria->options.thresholds.stuck_us);
	struct criteria brief = {
		.options = { { stalls->shortest_us }, criteria->options.named, .episodes = true },
		.ignore = criteria->ignore
	};
	if (local_is(source)) {
		struct error *err = assessment_load(source, query, &brief, &stalls->assessment);
		if (err)
			return err;
		stalls->incidents =
			incidents_find(&stalls->assessment->past, &stalls->assessment->stuck);
	}
	*out = TAKE(stalls);
	return NULL;
}

void stalls_free(struct stalls *stalls)
{
	if (!stalls)
		return;
	incidents_clear_auto(&stalls->incidents);
	assessment_free(stalls->assessment);
	free(stalls);
}
