#include "cli/query/evidence.h"
#include "cli/query/local.h"
#include "cli/query/other_ends.h"
#include "cli/query/slack.h"
#include "common/map.h"

// Each process is judged as of its own last watch.
static void keep_last_watches(struct evidence *evidence, const struct query *query,
			      struct watches *watches)
{
	AUTO(map_clear) struct map seen = { 0 };
	struct watches last = { 0 };
	evidence->exited = watches->count;
	for (size_t i = watches->count; i--;) {
		struct watch watch = watches->items[i];
		watch.exited &= watch.window.until_us <= query->window.until_us;
		watch.window = window_overlap(watch.window, query->window);
		coverage_add(&evidence->coverage, watch.window);
		if (MAP_FIND(&seen, watch.process))
			continue;
		MAP_ADD(&seen, watch.process, bool);
		PUSH(&last, watch);
		evidence->at_us = MAX(evidence->at_us, watch.window.until_us);
		evidence->exited &= watch.exited;
	}
	free(watches->items);
	*watches = last;
}

// A unit or a cgroup takes in processes that the user may never have heard of.
static bool is_named(const struct process *process, const struct selectors *named)
{
	struct selectable facts = { process->pid, process->name, .command = process->command };
	FOR_EACH(selector, named)
		if (selector_matches(selector, &facts))
			return true;
	return false;
}

static int latest_first(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;
	return (a->at_us < b->at_us) - (a->at_us > b->at_us);
}

struct error *evidence_load(const struct source *local, struct catalog *catalog,
			    const struct query *query, const struct selectors *named,
			    int64_t shortest_us, struct evidence *out)
{
	sqlite3 *db = local_db(local);
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(watches_clear) struct watches watches = { 0 };
	AUTO(watches_clear) struct watches present = { 0 };
	struct error *err = lookup_new(db, catalog, &lookup);
	if (err)
		return err;
	err = watches_load(db, query, query->window, &watches);
	keep_last_watches(out, query, &watches);

	struct subjects past = { 0 };
	struct facts_request request = { lookup, catalog, query, .past = shortest_us ? &past : NULL,
					 .shortest_us = shortest_us };
	FOR_EACH(watch, &watches) {
		int64_t absent_us = out->at_us - watch->window.until_us;
		bool is_present = watch->exited ? out->exited && absent_us < SAME_MOMENT_US
						: absent_us < LONGEST_ABSENCE_US;
		if (is_present)
			PUSH(&present, *watch);
		request.process = watch->process;
		request.at_us = watch->window.until_us;
		request.exited = watch->exited;
		request.present = is_present ? &out->subjects : NULL;
		if (!err && (request.present || request.past))
			err = stored_facts_load(db, &request);
	}

	err = err ? err : watched_load(db, lookup, &present, &out->watched);
	FOR_EACH(subject, &out->subjects) {
		subject->is_named = named && is_named(subject->thread->process, named);
		subject->is_instant = out->watched.is_instant;
	}

	if (past.count)
		qsort(past.items, past.count, sizeof *past.items, latest_first);
	size_t episode = 0;
	int64_t ended_us = 0;
	FOR_EACH(subject, &past) {
		if (!episode || ended_us - subject->at_us > SAME_MOMENT_US) {
			episode++;
			ended_us = subject->at_us;
		}
		subject->episode = episode;
		PUSH(&out->subjects, *subject);
	}
	free(past.items);
	request.present = &out->subjects;
	err = err ? err : other_ends_load(db, &request);
	return lookup_finish(lookup, err);
}

void evidence_clear(struct evidence *evidence)
{
	subjects_clear(&evidence->subjects);
	free(evidence->coverage.items);
}
