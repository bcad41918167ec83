#include "cli/views/overview.h"
#include "cli/query/comparison.h"
#include "cli/render/buffer.h"
#include "cli/views/sites.h"
#include "cli/views/summary.h"
#include "common/hash.h"
#include "common/times.h"
#include <ctype.h>
#include <math.h>

enum {
	MOST_NAMED = 2, // In one sentence.
	NOTABLE_PERCENT = 10,
	NOTABLE_THROTTLING_PERCENT = 5,
	ONE_LINE_PERCENT = 75, // Of a function's time, for the line to be named in its place.
};

#define STEADY_LOAD 0.025 // The slack of two recordings that the user chose to compare.

static const char *const doings[ACTIVITY_COUNT] = {
	[ACTIVITY_RUNNING] = "computing",
	[ACTIVITY_THROTTLED] = "throttled by a cgroup's CPU quota",
	[ACTIVITY_CROWDED] = "waiting for a free CPU",
	[ACTIVITY_REPLY] = "waiting for replies",
	[ACTIVITY_LOCK] = "waiting for locks",
	[ACTIVITY_DISK] = "waiting for the disk",
	[ACTIVITY_OTHER] = "waiting",
	[ACTIVITY_STOPPED] = "stopped",
	[ACTIVITY_IDLE] = "idle",
};

static double share_of(const struct profile *profile, enum activity activity)
{
	return profile_percent(profile, profile->activity_us[activity]);
}

// "mostly waiting for locks (70%) and partly computing (28%)"
static void tell_activities(struct buffer *text, const struct profile *profile)
{
	enum activity first = ACTIVITY_RUNNING, second = ACTIVITY_COUNT;
	for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
		first = share_of(profile, i) > share_of(profile, first) ? i : first;
	for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
		if (i != first && share_of(profile, i) >= NOTABLE_PERCENT &&
		    (second == ACTIVITY_COUNT || share_of(profile, i) > share_of(profile, second)))
			second = i;
	// No row shows a quota, and it is the easiest cause to mend.
	if (first != ACTIVITY_THROTTLED &&
	    share_of(profile, ACTIVITY_THROTTLED) >= NOTABLE_THROTTLING_PERCENT)
		second = ACTIVITY_THROTTLED;
	buffer_printf(text, "%s %s (%.0f%%)", share_of(profile, first) > 50 ? "mostly" : "partly",
		      doings[first], share_of(profile, first));
	if (second != ACTIVITY_COUNT)
		buffer_printf(text, " and partly %s (%.0f%%)", doings[second],
			      share_of(profile, second));
}

static void draw_what(struct page *page, const struct profile *profile)
{
	AUTO(buffer_clear) struct buffer text = { 0 };
	bool is_one;
	AUTO(free) char *who = summary_subject(profile, &is_one);
	AUTO(free) char *load = summary_load(profile);
	AUTO(free)
	char *pool =
		profile->interval_count == 1 ? pool_describe(profile_pool(profile, 0), true) : NULL;
	buffer_printf(&text, "%s %s ", who, is_one ? "is" : "are");
	if (profile->query.mode == MODE_CPU) {
		buffer_printf(&text, "using %s", load);
	} else if (summary_is_nearly_idle(profile)) {
		buffer_printf(&text, "nearly idle, with %s, and otherwise ", load);
		tell_activities(&text, profile);
	} else {
		tell_activities(&text, profile);
		buffer_printf(&text, ", with %s", load);
	}
	page_add_wrapped(page, STYLE_BOLD, "%s%s%s.", text.text, pool ? "; " : "", pool ?: "");
}

// A wait on one of the user's lines, or all that one of their functions computes.
struct spot {
	const struct sample *sample; // On the heaviest line.
	double weight_us, line_us, queued_us;
};

static struct map find_spots(const struct profile *profile)
{
	struct map spots = { 0 };
	AUTO(map_clear) struct map lines = { 0 };
	FOR_EACH(sample, &profile->samples) {
		struct site site = sample_site(sample);
		AUTO(free) char *wait = sample_is_waiting(sample) ? site_describe(site) : NULL;
		uint64_t key =
			wait || !site.frame ? hash_text(0, wait) : site.frame->function->index;
		uint64_t line = HASH(key, site.frame ? site.frame->line : 0);
		struct spot *spot = MAP_GET(&spots, key, struct spot);
		double line_us = *MAP_GET(&lines, line, double) += sample->weight_us;
		spot->weight_us += sample->weight_us;
		if (!wait && sample->wait.activity != ACTIVITY_RUNNING)
			spot->queued_us += sample->weight_us;
		if (line_us > spot->line_us) {
			spot->sample = sample;
			spot->line_us = line_us;
		}
	}
	return spots;
}

// "waiting for postgres in report shop.py:39", "computing in parse"
static void tell_site(struct buffer *text, const struct sample *sample, bool with_line)
{
	struct site site = sample_site(sample);
	enum activity activity = sample_is_waiting(sample) ? site.wait.activity : ACTIVITY_RUNNING;
	AUTO(free) char *peer = site.peer ? peer_label(site.peer) : NULL;
	AUTO(free) char *line = site_label((struct site){ site.frame });
	if (peer)
		buffer_printf(text, "waiting for %s", peer);
	else if (activity == ACTIVITY_OTHER && site.wait.traits & TRAIT_SLEEP)
		buffer_printf(text, "sleeping");
	else if (activity == ACTIVITY_OTHER && site.wait.name)
		buffer_printf(text, "waiting (%s)", site.wait.name);
	else if (activity == ACTIVITY_LOCK)
		buffer_printf(text, "waiting for a lock");
	else
		buffer_printf(text, "%s", doings[activity]);
	if (site.frame)
		buffer_printf(text, " in %s", with_line ? line : site.frame->function->label);
}

static void draw_where(struct page *page, const struct profile *profile)
{
	AUTO(buffer_clear) struct buffer text = { 0 };
	AUTO(map_clear) struct map spots = find_spots(profile);
	for (size_t i = 0; i < MOST_NAMED && spots.count; i++) {
		struct spot *top = map_next(&spots, NULL);
		MAP_EACH(struct spot, spot, &spots)
			top = spot->weight_us > top->weight_us ? spot : top;
		bool with_line = top->line_us >= top->weight_us * ONE_LINE_PERCENT / 100;
		double percent =
			profile_percent(profile, with_line ? top->line_us : top->weight_us);
		bool is_notable = profile_percent(profile, top->weight_us) >= NOTABLE_PERCENT;
		if (i && !is_notable)
			break;
		buffer_printf(&text, "%s%.0f%% %s ",
			      i            ? ", and "
			      : is_notable ? ""
					   : "No place stands out: at most ",
			      percent,
			      i                        ? "is"
			      : profile->thread_us > 0 ? "of the threads are"
						       : "of the time is");
		if (2 * top->queued_us > top->weight_us)
			buffer_printf(&text, "waiting for a CPU or ");
		tell_site(&text, top->sample, with_line);
		map_remove(&spots, top);
	}
	page_add_wrapped(page, STYLE_PLAIN, "%s.", text.text);
}

// "from 0.20 to 1.60", "from 2s to 5s"
static void tell_amounts(struct buffer *text, const struct comparison *comparison,
			 const struct growth_test *test, const double weight_us[SIDE_COUNT])
{
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		double amount = growth_amount(test, comparison->profiles[side], weight_us[side]);
		buffer_printf(text, side == BEFORE ? "from " : " to ");
		if (test->in_total)
			buffer_printf(text, "%s", duration_format(llround(amount)).text);
		else
			buffer_printf(text, "%.*f",
				      comparison->profiles[side]->thread_us > 0 ? 0 : 2, amount);
	}
}

// "waiting for a lock in save shop.py:52 rose from 0.02 to 1.60 threads, and ...". It tells of the
// rows that changed in the direction of `sign`, or with 0 of any.
static void tell_changes(struct buffer *text, const struct comparison *comparison,
			 const struct growth_test *test, int sign)
{
	size_t told = 0;
	FOR_EACH(row, &comparison->rows) {
		if (row->growth * sign < 0 || told == MOST_NAMED)
			continue;
		buffer_printf(text, "%s", told ? ", and " : "");
		if (row->frame)
			buffer_printf(text, "computing in %s", row->name);
		else
			tell_site(text, row->sample, true);
		buffer_printf(text, row->growth > 0 ? " rose " : " fell ");
		tell_amounts(text, comparison, test, row->weight_us);
		if (!told++ && !test->in_total)
			buffer_printf(text, " %s", summary_unit(comparison->profiles[AFTER]));
	}
}

static void draw_unusual(struct page *page, const struct profile *profile,
			 const struct profile *past)
{
	AUTO(buffer_clear) struct buffer text = { 0 };
	const double all_us[] = { past->weight_us, profile->weight_us };
	struct growth_test test = { .slack = UNEVEN_LOAD, .least = LEAST_THREADS };
	AUTO(comparison_free)
	struct comparison *comparison = comparison_new(past, profile, BY_PLACE, ORDER_SELF);
	comparison_keep_growth(comparison, &test);
	tell_changes(&text, comparison, &test, 0);
	if (!text.text && comparison_growth(comparison, &test, all_us) != 0) {
		buffer_printf(&text, "the load went ");
		tell_amounts(&text, comparison, &test, all_us);
		buffer_printf(&text, " %s", summary_unit(profile));
	}
	struct window then = window_overlap(past->query.window, coverage_extent(&past->coverage));
	bool is_recent = then.until_us > profile->query.window.since_us - MINUTE_US;
	page_add_wrapped(page, text.text ? STYLE_YELLOW : STYLE_PLAIN, "Against the %s %s%s, %s.",
			 duration_format(window_length_us(then)).text,
			 is_recent ? "before" : "up to ",
			 is_recent ? "" : time_format_local(then.until_us).text,
			 text.text ?: "nothing is unusual");
}

void overview_draw(struct page *page, const struct profile *profile, const struct profile *past)
{
	if (!profile->samples.count)
		return;
	draw_what(page, profile);
	draw_where(page, profile);
	if (past)
		draw_unusual(page, profile, past);
}

// The activity whose share has grown most, beyond the margins; or ACTIVITY_COUNT.
static enum activity find_shift(const struct profile *before, const struct profile *after)
{
	enum activity found = ACTIVITY_COUNT;
	double most = NOTABLE_PERCENT;
	for (enum activity i = 0; i < ACTIVITY_COUNT && before->samples.count; i++) {
		double points = share_of(after, i) - share_of(before, i);
		if (points > MAX(most, profile_margin(before, before->activity_us[i]) +
					       profile_margin(after, after->activity_us[i]))) {
			most = points;
			found = i;
		}
	}
	return found;
}

static void draw_load_change(struct page *page, const struct comparison *comparison,
			     const struct growth_test *test)
{
	const struct profile *before = comparison->profiles[BEFORE];
	const struct profile *after = comparison->profiles[AFTER];
	const struct profile *known = after->samples.count ? after : before;
	const double all_us[] = { before->weight_us, after->weight_us };
	double growth = comparison_growth(comparison, test, all_us);
	AUTO(buffer_clear) struct buffer text = { 0 };
	AUTO(free) char *who = summary_subject(known, NULL);
	buffer_printf(&text, "The %s of %s %s ", test->in_total ? "total time" : "load", who,
		      growth > 0   ? "rose"
		      : growth < 0 ? "fell"
				   : "is about the same,");
	tell_amounts(&text, comparison, test, all_us);
	if (!test->in_total)
		buffer_printf(&text, " %s", summary_unit(known));
	enum activity shift = find_shift(before, after);
	if (shift != ACTIVITY_COUNT)
		buffer_printf(&text, ", and %.0f%% of it is now %s (%.0f%% before)",
			      share_of(after, shift), doings[shift], share_of(before, shift));
	page_add_wrapped(page, STYLE_BOLD, "%s.", text.text);
}

void overview_draw_change(struct page *page, const struct profile *before,
			  const struct profile *after)
{
	if (!before->samples.count && !after->samples.count)
		return;
	struct growth_test test = { .slack = STEADY_LOAD };
	test.in_total = before->is_whole && after->is_whole && !before->dumps && !after->dumps;
	test.least = MAX(growth_amount(&test, before, before->weight_us),
			 growth_amount(&test, after, after->weight_us)) /
		     100;
	AUTO(comparison_free)
	struct comparison *comparison = comparison_new(before, after, BY_PLACE, ORDER_SELF);
	draw_load_change(page, comparison, &test);
	comparison_keep_growth(comparison, &test);
	for (int sign = 1; sign >= -1; sign -= 2) {
		AUTO(buffer_clear) struct buffer text = { 0 };
		tell_changes(&text, comparison, &test, sign);
		if (text.text)
			page_add_wrapped(page, STYLE_PLAIN, "%c%s.", toupper(*text.text),
					 text.text + 1);
	}
	if (!comparison->rows.count)
		page_add_wrapped(page, STYLE_PLAIN,
				 "No function or wait changed by more than its margin of error.");
}
