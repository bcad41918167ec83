#include "cli/views/sites.h"
#include "common/times.h"
#include <math.h>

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
		    profile_threads(profile, row->self_us) >= LEAST_THREADS)
			ranking->rows.items[kept++] = *row;
	ranking->rows.count = kept;
	return ranking;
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

static struct comparison *compare_waits(const struct profile *before, const struct profile *after)
{
	struct comparison *comparison = comparison_new(before, after, BY_SITE, ORDER_SELF);
	size_t kept = 0;
	comparison_keep_growth(
		comparison, &(struct growth_test){ .slack = UNEVEN_LOAD, .least = LEAST_THREADS });
	FOR_EACH(row, &comparison->rows) {
		if (kept < MOST_SHOWN && after->query.mode != MODE_CPU &&
		    is_service_wait(row->counted))
			comparison->rows.items[kept++] = *row;
		else
			free(row->name);
	}
	comparison->rows.count = kept;
	return comparison;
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
			     document_number(profile_threads(before, row->weight_us[BEFORE])));
		document_set(object, "after_threads",
			     document_number(profile_threads(after, row->weight_us[AFTER])));
		document_append(list, object);
	}
	return list;
}
