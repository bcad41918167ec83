#include "cli/query/past.h"

bool past_needs_names(const struct profile *now)
{
	FOR_EACH(target, &now->query.targets)
		if (target->pid)
			return now->samples.count;
	return false;
}

struct error *past_select_names(const struct profile *now, struct query *query)
{
	struct error *err = NULL;
	query->targets = (struct selectors){ 0 };
	FOR_EACH(sample, &now->samples) {
		struct selectable process = { .name = sample->thread->process->name };
		if (!err && !(query->targets.count && query_wants_process(query, &process)))
			err = selectors_add(&query->targets, SELECT_NAME, process.name);
	}
	return err;
}

static struct profile *load_before(struct source *source, struct query query, int64_t until_us)
{
	struct window extent = { 0 };
	AUTO(profile_free) struct profile *past = NULL;
	AUTO(error_free) struct error *err = source->extent(source, &query, &extent);
	until_us = MIN(until_us, extent.until_us);
	if (err || until_us <= extent.since_us)
		return NULL;
	query.window = (struct window){ until_us - HOUR_US, until_us };
	query.interval_us = 0;
	err = profile_load(source, &query, &past);
	return !err && profile_sampled_us(past) >= WINDOW_RESOLUTION_US ? TAKE(past) : NULL;
}

struct profile *past_load(struct source *source, const struct profile *now)
{
	if (!now->samples.count || now->dumps)
		return NULL;
	struct query query = now->query;
	source = query.history ?: source;
	struct profile *past = load_before(source, query, query.window.since_us);
	if (past || !past_needs_names(now))
		return past;
	AUTO(error_free) struct error *err = past_select_names(now, &query);
	past = err ? NULL : load_before(source, query, query.window.since_us);
	selectors_clear(&query.targets);
	if (past)
		past->query.targets = now->query.targets;
	return past;
}
