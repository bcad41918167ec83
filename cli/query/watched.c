#include "cli/query/watched.h"
#include "cli/query/slack.h"
#include "common/map.h"

// The watches of a process up to ?2, latest first. A tick is a hundredth of a second, from boot.
static const char select_history[] =
	"SELECT watch.start_us, min(ifnull(end_us, alive_us), ?2), kind = 'sample', run.start_us,"
	"  run.start_us - start_mono_us + start_ticks * 10000, kind = 'core', min(alive_us, ?3)"
	" FROM watch JOIN run ON run.id = watch.run JOIN process ON process.id = watch.process"
	" WHERE process = ?1 AND watch.start_us BETWEEN 0 AND ?2"
	" ORDER BY watch.run DESC, watch.start_us DESC";

struct stretch {
	struct window window;
	bool is_burst;
	int64_t run_start_us;
};

struct history {
	int64_t since_us, length_us; // Back to the first gap that breaks it.
	int64_t lead_us; // For how long pmpd had been running when it first saw the process.
	int64_t born_us;
	bool is_instant;
	bool was_dropped; // pmpd went on without it, as it does once nobody waits for it.
};

// A hang may have begun in a gap, so what came before counts only if the gap is shorter than what
// has been seen since. The gaps between bursts are how `pmpd sample` works, and count as watched,
// but for one that is both long and out of step with the one before.
static void measure(struct history *history, const struct stretch *stretches, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct window window = stretches[i].window;
		int64_t gap_us = history->since_us - window.until_us;
		int64_t usual_us =
			i + 1 < count ? window.since_us - stretches[i + 1].window.until_us : 0;
		if (i && stretches[i].is_burst && stretches[i - 1].is_burst &&
		    gap_us <= MAX(LONGEST_ABSENCE_US, 2 * usual_us))
			window.until_us = history->since_us;
		else if (gap_us > MAX(history->length_us, SAME_MOMENT_US))
			return;
		window.until_us = MIN(window.until_us, history->since_us);
		history->length_us += window_length_us(window);
		history->since_us = MIN(history->since_us, window.since_us);
	}
	if (count)
		history->lead_us = MAX(history->since_us - stretches[count - 1].run_start_us, 0);
}

static struct error *load_history(sqlite3_stmt *row, const struct watch *last, int64_t newest_us,
				  struct history *out)
{
	VEC(struct stretch) stretches = { 0 };
	struct error *err = NULL;
	out->since_us = last->window.until_us;
	sql_bind(row, "iii", last->process, out->since_us, newest_us);
	while (sql_next(row, &err)) {
		if (!stretches.count) {
			out->born_us = column_bounded(row, 4);
			out->is_instant = sqlite3_column_int(row, 5);
			out->was_dropped = column_bounded(row, 6) > out->since_us + SAME_MOMENT_US;
		}
		PUSH(&stretches, { { column_bounded(row, 0), column_bounded(row, 1) },
				   sqlite3_column_int(row, 2),
				   column_bounded(row, 3) });
	}
	measure(out, stretches.items, stretches.count);
	free(stretches.items);
	return err;
}

struct error *watched_load(sqlite3 *db, struct lookup *lookup, const struct watches *last,
			   struct watched *out)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(free) struct history *histories = xcalloc(last->count, sizeof *histories);
	// By run: since when its best-known process has been watched.
	AUTO(map_clear) struct map starts = { 0 };
	int64_t newest_us = watches_extent(last).until_us;
	*out = (struct watched){ .since_us = newest_us, .is_instant = last->count };
	struct error *err = sql_prepare(db, select_history, &row);
	for (size_t i = 0; i < last->count && !err; i++) {
		const struct history *history = &histories[i];
		err = load_history(row, &last->items[i], newest_us, &histories[i]);
		int64_t *start_us = MAP_GET(&starts, last->items[i].run, int64_t);
		*start_us = *start_us ? MIN(*start_us, history->since_us) : history->since_us;
		out->length_us = MAX(out->length_us, history->length_us);
		out->since_us = MIN(out->since_us, history->since_us);
		out->newest_us = MAX(out->newest_us, history->since_us);
		out->is_instant &= history->is_instant;
	}
	for (size_t i = 0; i < last->count && !err; i++) {
		const struct watch *watch = &last->items[i];
		const struct history *history = &histories[i];
		int64_t known_us = history->length_us + history->lead_us;
		// A new run, as each burst is, hides the lead. The birth then tells a worker.
		int64_t start_us = *MAP_GET(&starts, watch->run, int64_t);
		if ((watch->is_burst || history->lead_us > SAME_MOMENT_US) &&
		    history->born_us > start_us)
			known_us = MAX(known_us, watch->window.until_us - start_us);
		if (known_us < out->length_us && !history->was_dropped) {
			out->length_us = known_us;
			out->least = lookup_process(lookup, watch->process);
		}
	}
	return err;
}
