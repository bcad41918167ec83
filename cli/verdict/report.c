#include "cli/verdict/report.h"
#include "cli/query/local.h"
#include "cli/query/slack.h"
#include "common/map.h"

#define LONGEST_LOOP_WINDOW_US (5 * MINUTE_US)

// Evidence is kept whenever a part of it ends, so one episode can show up at several moments.
static bool is_part_of_later(struct map *starts, const struct finding *finding)
{
	int64_t thread = finding->subject->thread->id;
	int64_t *start_us = MAP_FIND(starts, thread);
	if (start_us && finding->window.until_us > *start_us + SAME_MOMENT_US)
		return true;
	*(start_us ? start_us : MAP_ADD(starts, thread, int64_t)) = finding->window.since_us;
	return false;
}

// `all` has room for them. Findings move when they are joined, so `cause` has to be set again.
static void add_findings(struct findings *all, struct findings *part, bool ended,
			 struct map *starts)
{
	AUTO(free) struct finding **moved = xcalloc(part->count, sizeof(struct finding *));
	struct finding *first = all->items + all->count;
	FOR_EACH(finding, part) {
		finding->ended = ended;
		bool is_fresh = finding_is_stuck(finding) && !is_part_of_later(starts, finding);
		if (ended && !is_fresh)
			finding_clear(finding);
		else
			*(moved[finding - part->items] = &all->items[all->count++]) = *finding;
	}
	for (struct finding *kept = first; kept < all->items + all->count; kept++)
		kept->cause = kept->cause ? moved[kept->cause - part->items] : NULL;
	free(part->items);
}

static void judge_moments(struct report *report, const struct thresholds *thresholds)
{
	const struct evidence *evidence = &report->evidence;
	size_t most = evidence->subjects.count;
	FOR_EACH(moment, &evidence->past)
		most += moment->count;
	report->findings = (struct findings){ xcalloc(most, sizeof(struct finding)), 0, most };
	struct map starts = { 0 };
	for (size_t i = 0; i <= evidence->past.count; i++) {
		struct findings part;
		verdict_judge(i ? &evidence->past.items[i - 1] : &evidence->subjects, thresholds,
			      &part);
		add_findings(&report->findings, &part, i > 0, &starts);
	}
	map_clear(&starts);
}

static struct error *find_loops(struct report *report, struct source *source, struct query query)
{
	AUTO(profile_free) struct profile *profile = NULL;
	query.mode = MODE_WALL;
	query.interval_us = 0;
	FOR_EACH(finding, &report->findings) {
		if (!finding->call)
			continue;
		struct window window = finding->window;
		window.since_us = MAX(window.since_us, window.until_us - LONGEST_LOOP_WINDOW_US);
		if (!profile || llabs(window.until_us - query.window.until_us) > SAME_MOMENT_US) {
			profile_free(TAKE(profile));
			query.window = window;
			struct error *err = profile_load(source, &query, &profile);
			if (err)
				return err;
		}
		finding->loop = loop_find(profile, report->catalog, finding->subject->thread,
					  finding->stack, finding->blamed);
	}
	return NULL;
}

static struct error *fill_from_evidence(struct source *source, const struct query *query,
					const struct report_options *options, struct report *report)
{
	struct error *err = evidence_load(local_db(source), report->catalog, query, options->named,
					  options->episodes ? options->thresholds.stuck_us : 0,
					  &report->evidence);
	if (err)
		return error_wrap(err, "cannot read %s", source->name);
	judge_moments(report, &options->thresholds);
	return options->loops ? find_loops(report, source, *query) : NULL;
}

struct error *report_load(struct source *source, const struct query *query,
			  const struct report_options *options, struct report **out)
{
	AUTO(report_free) struct report *report = NEW(struct report);
	report->catalog = catalog_new(query->rules, query->full_names);
	struct error *err =
		local_db(source)
			? fill_from_evidence(source, query, options, report)
			: ((struct findings_source *)source)->fill(source, query, options, report);
	if (!err)
		*out = TAKE(report);
	return err;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	findings_clear(&report->findings);
	evidence_clear(&report->evidence);
	free(report->hosts.items);
	catalog_free(report->catalog);
	free(report);
}
