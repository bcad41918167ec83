#include "cli/views/sites.h"
#include "common/times.h"
#include <math.h>

#define LEAST_THREADS 0.05 // On average. A server that is all but idle needs no explaining.
enum {
	MOST_SHOWN = 3,
	LEAST_PERCENT = 5,
};

char *pool_describe(struct pool pool, bool is_long)
{
	long queued = lround(pool.queued);
	AUTO(free) char *busy = NULL;
	AUTO(free) char *queue = NULL;
	if (pool.workers)
		busy = pool.workers == 1 ? xstrdup("the only worker busy")
					 : xasprintf("all %zu workers busy", pool.workers);
	if (queued && is_long)
		queue = xasprintf("%ld connection%s queued on %s", queued, queued == 1 ? "" : "s",
				  pool.address ?: "a socket");
	else if (queued)
		queue = xasprintf("%ld queued", queued);
	return busy && queue ? xasprintf("%s, %s", busy, queue) : xstrdup(busy ?: queue);
}

json_object *pool_json(struct pool pool)
{
	if (!pool.workers && pool.queued <= 0)
		return NULL;
	json_object *object = json_object_new_object();
	document_set(object, "busy_workers", document_id((int64_t)pool.workers));
	document_set(object, "queued_connections", document_number(pool.queued));
	document_set(object, "address", document_text(pool.queued > 0 ? pool.address : NULL));
	return object;
}

void site_set_keys(json_object *object, const struct site *site)
{
	AUTO(free) char *label = site ? site_label(*site) : NULL;
	const struct peer *peer = site ? site->peer : NULL;
	document_set(object, "site", document_text(label));
	document_set(object, "peer", document_text(peer ? peer->address : NULL));
	document_set(object, "peer_name", document_text(peer ? peer->name : NULL));
}

static double threads_of(const struct profile *profile, double weight_us)
{
	return weight_us / MAX(profile_sampled_us(profile), 1);
}

static bool is_service_wait(const struct sample *sample)
{
	return sample->wait.activity != ACTIVITY_RUNNING &&
	       sample->wait.activity != ACTIVITY_IDLE &&
	       (sample->is_serving || sample->wait.activity == ACTIVITY_REPLY);
}

static struct ranking *rank_waits(const struct profile *profile)
{
	bool any = false;
	FOR_EACH(sample, &profile->samples)
		any |= is_service_wait(sample);
	if (!any || profile->query.mode == MODE_CPU)
		return NEW(struct ranking);
	struct ranking *ranking = ranking_new(profile, BY_SITE, ORDER_SELF);
	size_t kept = 0;
	FOR_EACH(row, &ranking->rows)
		if (kept < MOST_SHOWN && is_service_wait(row->sample) &&
		    profile_percent(profile, row->self_us) >= LEAST_PERCENT &&
		    threads_of(profile, row->self_us) >= LEAST_THREADS)
			ranking->rows.items[kept++] = *row;
	ranking->rows.count = kept;
	return ranking;
}

void sites_draw(const struct profile *profile, struct page *page)
{
	AUTO(ranking_free) struct ranking *ranking = rank_waits(profile);
	FOR_EACH(row, &ranking->rows) {
		AUTO(free) char *label = site_label(sample_site(row->sample));
		page_add(page, STYLE_BOLD, "%3.0f%%", profile_percent(profile, row->self_us));
		page_add(page, STYLE_PLAIN, " %6s  ", duration_format(llround(row->self_us)).text);
		page_add_name(page, style_of_activity(row->sample->wait.activity), label, 0);
		page_end_line(page);
	}
	AUTO(free)
	char *pool = profile->interval_count == 1 ? pool_describe(*profile->pools, true) : NULL;
	if (pool)
		page_add_wrapped(page, STYLE_RED, "On average: %s", pool);
}

json_object *sites_json(const struct profile *profile)
{
	AUTO(ranking_free) struct ranking *ranking = rank_waits(profile);
	json_object *list = json_object_new_array();
	FOR_EACH(row, &ranking->rows) {
		json_object *object = json_object_new_object();
		struct site site = sample_site(row->sample);
		site_set_keys(object, &site);
		document_set(object, "seconds", document_seconds(row->self_us));
		document_set(object, "percent",
			     document_number(profile_percent(profile, row->self_us)));
		document_append(list, object);
	}
	return list;
}

static double growth_of(const struct comparison *comparison, const struct change *row)
{
	return threads_of(comparison->profiles[AFTER], row->weight_us[AFTER]) -
	       threads_of(comparison->profiles[BEFORE], row->weight_us[BEFORE]);
}

// Two standard errors of a count, and no less than a fifth, since load is never quite even.
static bool has_changed(const struct comparison *comparison, const struct change *row)
{
	double margin = 0;
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		const struct profile *profile = comparison->profiles[side];
		double sample_us = profile->weight_us / MAX(profile->effective_n, 1);
		margin += threads_of(profile, MAX(2 * sqrt(row->weight_us[side] * sample_us),
						  row->weight_us[side] / 5));
	}
	return fabs(growth_of(comparison, row)) > MAX(margin, LEAST_THREADS);
}

static int by_growth(const void *left, const void *right, void *comparison)
{
	double a = fabs(growth_of(comparison, left)), b = fabs(growth_of(comparison, right));
	return (a < b) - (a > b);
}

static struct comparison *compare_waits(const struct profile *before, const struct profile *after)
{
	struct comparison *comparison = comparison_new(before, after, BY_SITE, ORDER_SELF);
	if (comparison->rows.count)
		qsort_r(comparison->rows.items, comparison->rows.count, sizeof(struct change),
			by_growth, comparison);
	size_t kept = 0;
	FOR_EACH(row, &comparison->rows) {
		if (kept < MOST_SHOWN && after->query.mode != MODE_CPU &&
		    is_service_wait(row->counted) && has_changed(comparison, row))
			comparison->rows.items[kept++] = *row;
		else
			free(row->name);
	}
	comparison->rows.count = kept;
	return comparison;
}

bool sites_draw_changes(const struct profile *before, const struct profile *after,
			struct page *page)
{
	AUTO(comparison_free) struct comparison *comparison = compare_waits(before, after);
	if (!comparison->rows.count)
		return false;
	page_add_wrapped(page, STYLE_CYAN, "Waiting at once, on average");
	FOR_EACH(row, &comparison->rows) {
		page_add(page, growth_of(comparison, row) > 0 ? STYLE_RED : STYLE_GREEN,
			 "%6.2f to %-6.2f ", threads_of(before, row->weight_us[BEFORE]),
			 threads_of(after, row->weight_us[AFTER]));
		page_add_name(page, STYLE_PLAIN, row->name, 0);
		page_end_line(page);
	}
	page_skip_line(page);
	return true;
}

json_object *sites_changes_json(const struct profile *before, const struct profile *after)
{
	AUTO(comparison_free) struct comparison *comparison = compare_waits(before, after);
	json_object *list = json_object_new_array();
	FOR_EACH(row, &comparison->rows) {
		json_object *object = json_object_new_object();
		struct site site = sample_site(row->counted);
		site_set_keys(object, &site);
		document_set(object, "before_threads",
			     document_number(threads_of(before, row->weight_us[BEFORE])));
		document_set(object, "after_threads",
			     document_number(threads_of(after, row->weight_us[AFTER])));
		document_append(list, object);
	}
	return list;
}
