#include "cli/query/timeline.h"
#include "common/hash.h"

// Of one function and peer in one interval.
struct tally {
	double threads, on_line;
	const struct sample *heaviest;
};

int64_t timeline_choose_interval_us(int64_t length_us, int count)
{
	static const int64_t round_us[] = {
		WINDOW_RESOLUTION_US, 20 * SECOND_US, 30 * SECOND_US, MINUTE_US,      2 * MINUTE_US,
		5 * MINUTE_US,        10 * MINUTE_US, 15 * MINUTE_US, 30 * MINUTE_US, HOUR_US,
		2 * HOUR_US,          3 * HOUR_US,    6 * HOUR_US,    12 * HOUR_US,
	};
	for (size_t i = 0; i < ARRAY_SIZE(round_us); i++)
		if (length_us / round_us[i] <= count)
			return round_us[i];
	return (length_us / count / DAY_US + 1) * DAY_US;
}

static void add_gap(struct timeline *timeline, int64_t since_us, int64_t until_us)
{
	if (until_us > since_us)
		PUSH(&timeline->periods, (struct period){ { since_us, until_us } });
}

struct timeline *timeline_new(const struct profile *profile)
{
	struct timeline *timeline = NEW(struct timeline);
	// From the index of each sampled interval to that of its period.
	AUTO(map_clear) struct map positions = { 0 };
	int64_t done_us = profile->query.window.since_us;
	FOR_EACH(stretch, &profile->coverage) {
		struct window inside = window_overlap(*stretch, profile->query.window);
		while (MAX(done_us, inside.since_us) < inside.until_us) {
			size_t index = profile_interval_at(profile, MAX(done_us, inside.since_us));
			struct window window = profile_interval(profile, index);
			add_gap(timeline, done_us, window.since_us);
			*MAP_ADD(&positions, index, size_t) = timeline->periods.count;
			PUSH(&timeline->periods,
			     { window, coverage_within_us(&profile->coverage, window),
			       .pool = profile_pool(profile, index) });
			done_us = window.until_us;
		}
	}
	add_gap(timeline, done_us, profile->query.window.until_us);

	AUTO(map_clear) struct map functions = { 0 };
	AUTO(map_clear) struct map lines = { 0 };
	FOR_EACH(sample, &profile->samples) {
		const size_t *position = MAP_FIND(&positions, sample->interval);
		if (!position || !timeline->periods.items)
			continue;
		struct period *period = &timeline->periods.items[*position];
		double threads = sample->weight_us / (double)period->sampled_us;
		period->threads[sample->wait.activity] += threads;
		period->all_threads += threads;
		struct site site = sample_site(sample);
		uintptr_t key[] = { sample->interval,
				    site.frame ? (uintptr_t)site.frame->function : 0,
				    site.peer ? (uintptr_t)site.peer->address : 0 };
		struct tally *tally = MAP_GET(&functions, key, struct tally);
		uint64_t line = HASH((uintptr_t)tally, site.wait.activity,
				     site.frame ? site.frame->line : 0);
		double on_line = *MAP_GET(&lines, line, double) += threads;
		tally->threads += threads;
		if (on_line > tally->on_line) {
			tally->heaviest = sample;
			tally->on_line = on_line;
		}
		// Until the sums are complete, top_percent holds threads.
		if (tally->threads > period->top_percent) {
			period->top = tally->heaviest;
			period->top_percent = tally->threads;
		}
	}
	FOR_EACH(period, &timeline->periods)
		if (period->top)
			period->top_percent *= 100 / period->all_threads;
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (timeline)
		free(timeline->periods.items);
	free(timeline);
}
