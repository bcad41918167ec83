#include "daemon/commands/liveness.h"

static bool is_running(const struct match *match, struct sampler *sampler)
{
	struct proc_stat stat;
	// The sampler notices an exit by itself, and knows a zombie whose other threads live on.
	return (sampler && sampler_has(sampler, match->pid)) ||
	       (census_read_stat(match->pid, &stat) && stat.start_ticks == match->start_ticks &&
		stat.state != 'Z');
}

void liveness_update(struct liveness *liveness, const struct choices *choices,
		     struct finder *finder, struct sampler *sampler, struct recorder *recorder)
{
	struct matches news = { 0 };
	if (finder)
		finder_take_matches(finder, !liveness->has_begun, &news);
	bool has_changed = !liveness->has_begun || news.count;
	liveness->has_begun = true;
	FOR_EACH(match, &news) {
		uint64_t key[] = { match->choice, match->pid };
		*MAP_GET(&liveness->matches, key, struct match) = *match;
	}
	free(news.items);

	AUTO(free) pid_t *oldest = xcalloc(choices->count, sizeof *oldest);
	MAP_EACH(struct match, match, &liveness->matches) {
		if (!is_running(match, sampler)) {
			map_remove(&liveness->matches, match);
			has_changed = true;
		} else if (!oldest[match->choice]) {
			oldest[match->choice] = match->pid;
		}
	}
	if (!has_changed)
		return;
	struct target_states states = { 0 };
	for (size_t i = 0; i < choices->count; i++)
		if (choices->items[i].name && !choices->items[i].optional)
			PUSH(&states, { xstrdup(choices->items[i].name), oldest[i] });
	recorder_set_targets(recorder, states);
}

void liveness_clear(struct liveness *liveness)
{
	map_clear(&liveness->matches);
	*liveness = (struct liveness){ 0 };
}
