#include "cli/verdict/report.h"
#include "cli/query/local.h"
#include "cli/query/stored_facts.h"
#include "cli/query/watches.h"
#include "cli/verdict/bystanders.h"
#include "cli/verdict/ends.h"
#include "cli/verdict/explain.h"

// The threads in one episode, such as a lock's holder and its waiters, come free at about one time.
#define SAME_MOMENT_US SECOND_US
// A process that was last watched this long before the others is history.
#define LONGEST_ABSENCE_US (15 * MINUTE_US)
#define LONGEST_LOOP_WINDOW_US (5 * MINUTE_US)

static struct error *note_watched(struct report *report, sqlite3 *db, int64_t process,
				  int64_t at_us)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *first = NULL;
	int64_t start_us = at_us;
	struct error *err = sql_prepare(
		db, "SELECT max(min(start_us), 0) FROM watch WHERE process = ?", &first);
	if (err)
		return err;
	sql_bind(first, "i", process);
	err = sql_run(first, &start_us);
	report->watched_us = MAX(report->watched_us, at_us - start_us);
	return err;
}

static bool has_exited(const struct watch *watch, const struct query *query)
{
	return watch->exited && watch->window.until_us <= query->window.until_us;
}

// Each process is judged as of its own last watch.
static void keep_last_watches(struct report *report, const struct query *query,
			      struct watches *watches)
{
	struct map seen = { 0 };
	struct watches last = { 0 };
	report->exited = watches->count;
	for (size_t i = watches->count; i--;) {
		struct watch watch = watches->items[i];
		watch.exited = has_exited(&watch, query);
		watch.window = window_overlap(watch.window, query->window);
		coverage_add(&report->coverage, watch.window);
		if (MAP_FIND(&seen, watch.process))
			continue;
		MAP_ADD(&seen, watch.process, bool);
		PUSH(&last, watch);
		report->at_us = MAX(report->at_us, watch.window.until_us);
		report->exited &= watch.exited;
	}
	map_clear(&seen);
	free(watches->items);
	*watches = last;
}

// A unit or a cgroup takes in processes that the user may never have heard of.
static void mark_named(struct subjects *subjects, const struct selectors *named)
{
	FOR_EACH(subject, subjects) {
		const struct process *process = subject->thread->process;
		struct selectable facts = { process->pid, process->name,
					    .command = process->command };
		FOR_EACH(selector, named)
			subject->is_named |= selector_matches(selector, &facts);
	}
}

static struct error *load_ends(struct report *report, sqlite3 *db, struct lookup *lookup,
			       const struct query *query, struct subjects *past)
{
	struct facts_request request = { lookup, report->catalog, query,
					 .present = &report->subjects };
	struct error *err = ends_load(db, lookup, report->catalog, &report->subjects, 0);
	err = err ? err : ends_load(db, lookup, report->catalog, past, 0);
	return err ? err : bystanders_load(db, &request);
}

static struct error *load_subjects(struct report *report, sqlite3 *db, const struct query *query,
				   const struct report_options *options, struct subjects *past)
{
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(watches_clear) struct watches watches = { 0 };
	struct error *err = lookup_new(db, report->catalog, &lookup);
	if (err)
		return err;
	err = watches_load(db, query, query->window, &watches);
	keep_last_watches(report, query, &watches);
	for (size_t i = 0; i < watches.count && !err; i++) {
		const struct watch *watch = &watches.items[i];
		int64_t at_us = watch->window.until_us;
		bool present = watch->exited
				       ? report->exited && at_us > report->at_us - SAME_MOMENT_US
				       : at_us > report->at_us - LONGEST_ABSENCE_US;
		if (present)
			err = note_watched(report, db, watch->process, at_us);
		if (!err && (present || options->episodes))
			err = stored_facts_load(
				db, &(struct facts_request){ lookup, report->catalog, query,
							     watch->process, at_us, watch->exited,
							     present ? &report->subjects : NULL,
							     options->episodes ? past : NULL,
							     options->thresholds.stuck_us });
	}
	if (options->named)
		mark_named(&report->subjects, options->named);
	return lookup_finish(lookup, err ? err : load_ends(report, db, lookup, query, past));
}

static int latest_first(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;
	return (a->at_us < b->at_us) - (a->at_us > b->at_us);
}

static void split_into_moments(struct report *report, struct subjects *past)
{
	if (past->count)
		qsort(past->items, past->count, sizeof *past->items, latest_first);
	struct subjects *moment = NULL;
	FOR_EACH(subject, past) {
		if (!moment || moment->items->at_us - subject->at_us > SAME_MOMENT_US) {
			PUSH(&report->past, (struct subjects){ 0 });
			moment = &report->past.items[report->past.count - 1];
		}
		PUSH(moment, *subject);
	}
	free(past->items);
}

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

// Findings move when they are joined, so `cause` has to be set again.
static void join(struct findings *all, struct findings *parts, size_t count, struct map *starts)
{
	size_t most = 0;
	for (size_t i = 0; i < count; i++)
		most += parts[i].count;
	*all = (struct findings){ xcalloc(most, sizeof *all->items), 0, most };
	for (struct findings *part = parts; part < parts + count; part++) {
		AUTO(free) struct finding **moved = xcalloc(part->count, sizeof(struct finding *));
		size_t first = all->count;
		FOR_EACH(finding, part) {
			finding->ended = part > parts;
			bool fresh =
				finding_is_stuck(finding) && !is_part_of_later(starts, finding);
			if (finding->ended && !fresh)
				finding_clear(finding);
			else
				*(moved[finding - part->items] = &all->items[all->count++]) =
					*finding;
		}
		for (struct finding *kept = all->items + first; kept < all->items + all->count;
		     kept++)
			kept->cause = kept->cause ? moved[kept->cause - part->items] : NULL;
		free(part->items);
	}
}

static void judge(struct report *report, const struct thresholds *thresholds)
{
	size_t count = 1 + report->past.count;
	AUTO(free) struct findings *parts = xcalloc(count, sizeof *parts);
	for (size_t i = 0; i < count; i++)
		verdict_judge(i ? &report->past.items[i - 1] : &report->subjects, thresholds,
			      &parts[i]);
	struct map starts = { 0 };
	join(&report->findings, parts, count, &starts);
	map_clear(&starts);
}

static bool is_loop(const struct finding *finding)
{
	return finding->verdict == VERDICT_SPINNING || finding->verdict == VERDICT_LONG_CALL;
}

static struct error *explain_loops(struct report *report, struct source *source, struct query query)
{
	AUTO(profile_free) struct profile *profile = NULL;
	query.mode = MODE_WALL;
	query.interval_us = 0;
	FOR_EACH(finding, &report->findings) {
		if (!is_loop(finding))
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
		explain_loop(finding, profile);
	}
	return NULL;
}

static struct error *fill_from_evidence(struct source *source, const struct query *query,
					const struct report_options *options, struct report *report)
{
	struct subjects past = { 0 };
	struct error *err = load_subjects(report, local_db(source), query, options, &past);
	split_into_moments(report, &past);
	if (err)
		return error_wrap(err, "cannot read %s", source->name);
	judge(report, &options->thresholds);
	return options->explain_loops ? explain_loops(report, source, *query) : NULL;
}

struct error *report_load(struct source *source, const struct query *query,
			  const struct report_options *options, struct report **out)
{
	AUTO(report_free) struct report *report = NEW(struct report);
	report->catalog = catalog_new(query->rules, query->full_names);
	struct error *err = (source->fill_report ? source->fill_report : fill_from_evidence)(
		source, query, options, report);
	if (!err)
		*out = TAKE(report);
	return err;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	findings_clear(&report->findings);
	subjects_clear(&report->subjects);
	FOR_EACH(moment, &report->past)
		subjects_clear(moment);
	free(report->past.items);
	free(report->hosts.items);
	free(report->coverage.items);
	catalog_free(report->catalog);
	free(report);
}
