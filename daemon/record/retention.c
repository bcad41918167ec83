#include "daemon/record/retention.h"
#include "common/clock.h"
#include "common/store/references.h"
#include "common/text.h"
#include "daemon/record/digest.h"
#include "daemon/record/rollup.h"
#include "daemon/record/sweep.h"
#include "daemon/record/upkeep.h"
#include <sys/param.h>

#define DETAIL_US (2 * DAY_US)
// Old history is deleted before detail this recent is given up for space.
#define LEAST_DETAIL_US HOUR_US

enum {
	STEPS_PER_ROUND = 8,
	MAX_ROUNDS = 100,
};

static const char select_oldest[] = "SELECT min(start_us) FROM run";

// A run that has not ended, and whose heartbeat is this recent, is still being written.
#define LIVE_US (5 * SECOND_US)

// In the SQL that deletes, ?1 is the cutoff.
#define OLD_BUCKETS                                                                                \
	"SELECT id FROM bucket WHERE start_us <= ?1 AND start_us + length_us <= ?1"                \
	" ORDER BY start_us, id LIMIT 16"
#define OLD_RUNS "SELECT id FROM run WHERE alive_us <= ?1"
#define BEGUN "run IN (SELECT id FROM run WHERE start_us <= ?1) AND start_us"
#define DELETE_PERIODS                                                                             \
	"DELETE FROM %1$s WHERE (%2$s) IN (SELECT %2$s FROM %1$s WHERE " BEGUN " <= ?1 AND"        \
	" ifnull(nullif(end_us, 0), (SELECT alive_us FROM run WHERE id = run)) <= ?1 LIMIT 10000)"

static const char *const edges[] = {
	"DELETE FROM latest WHERE at_us <= ?1 AND NOT EXISTS (SELECT 1 FROM thread CROSS JOIN watch"
	" ON watch.run = latest.run AND watch.process = thread.process"
	" WHERE id = latest.thread AND (exited_us IS NULL OR exited_us > ?1))",
	"DELETE FROM title WHERE at_us < ?1 AND EXISTS (SELECT 1 FROM title AS next WHERE"
	" next.process = title.process AND next.at_us > title.at_us AND next.at_us <= ?1)",
	"DELETE FROM duration WHERE day_us <= ?1 AND last_us <= ?1",
	// What began earlier now begins here, or it would claim time of which nothing is known.
	"UPDATE OR REPLACE span SET start_us = ?1 WHERE " BEGUN " < ?1",
	"UPDATE OR REPLACE watch SET start_us = ?1 WHERE " BEGUN " < ?1",
	"UPDATE run SET start_mono_us = start_mono_us + ?1 - start_us, start_us = ?1"
	" WHERE start_us < ?1",
};

static int64_t log_allowance(int64_t max_bytes)
{
	return MAX(max_bytes / 16, MIN(max_bytes / 4, 4 * MIB));
}

int64_t retention_step_bytes(int64_t max_bytes)
{
	return max_bytes / 32;
}

// The rest is for the log, for a transaction that begins just within the log's limit, and for what
// arrives until the next look. Under a small cap, one second of samples can be a good part of it.
static int64_t high_water(const struct writer *writer, int64_t max_bytes)
{
	int64_t log_bytes = log_allowance(max_bytes);
	int64_t write_bytes = MIN(writer_largest_write_bytes(writer), log_bytes);
	return max_bytes - log_bytes - MAX(write_bytes * 3 / 2, log_bytes / 2);
}

static int64_t settle(struct upkeep *upkeep, const char *name, int64_t asked, int64_t usual,
		      bool remember)
{
	if (asked && remember)
		upkeep_set(upkeep, name, asked);
	int64_t remembered = upkeep_setting(upkeep, name);
	return asked ? asked : MAX(remembered, usual);
}

bool retention_settle(struct upkeep *upkeep, const struct retention *asked, bool remember,
		      struct retention *out)
{
	if (!upkeep_begin(upkeep))
		return false;
	struct retention limits = {
		settle(upkeep, "keep_us", asked->keep_us, DEFAULT_KEEP_US, remember),
		settle(upkeep, "max_bytes", asked->max_bytes, DEFAULT_MAX_BYTES, remember),
	};
	if (!upkeep_commit(upkeep))
		return false;
	*out = limits;
	writer_limit_log(upkeep->writer, log_allowance(limits.max_bytes));
	return true;
}

bool retention_is_urgent(const struct writer *writer, const struct retention *limits)
{
	return limits->max_bytes &&
	       writer_file_bytes(writer) > high_water(writer, limits->max_bytes);
}

// Within a transaction. True if the statement changed anything.
static bool PRINTF(3, 4) change(struct upkeep *upkeep, int64_t cutoff_us, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(free) char *sql = xvasprintf(format, args);
	va_end(args);
	bool changed = writer_change(upkeep->writer, sql, "i", cutoff_us);
	if (changed)
		sweep_request(upkeep);
	return changed;
}

// Deletes the rows of `owner` that `ids` selects, and the rows that they own.
static bool delete_owners(struct upkeep *upkeep, int64_t cutoff_us, const char *owner,
			  const char *ids)
{
	FOR_EACH(table, references_tables()) {
		const struct reference *reference = references_find(table, owner);
		if (reference && reference->is_owner)
			change(upkeep, cutoff_us, "DELETE FROM %s WHERE %s IN (%s)", table->name,
			       reference->column, ids);
	}
	return change(upkeep, cutoff_us, "DELETE FROM %s WHERE id IN (%s)", owner, ids);
}

// Deletes the history before a point in time. What it alone used is left for sweep_unused().
// Buckets go whole or not at all. `round_up` says which for one that lies across the point.
static void expire_before(struct upkeep *upkeep, int64_t cutoff_us, bool round_up)
{
	if (!upkeep_begin(upkeep))
		return;
	// The cutoff moves to the edge of a bucket, and stays clear of what is being written.
	struct writer *writer = upkeep->writer;
	if (round_up)
		cutoff_us = writer_run(
			writer,
			"SELECT max(?1, ifnull(max(start_us + length_us), 0)) FROM bucket"
			" WHERE start_us < ?1",
			"i", cutoff_us);
	int64_t live_us =
		writer_run(writer, "SELECT min(alive_us) FROM run WHERE NOT ended AND alive_us > ?",
			   "i", clock_us(CLOCK_REALTIME) - LIVE_US);
	if (live_us)
		cutoff_us = MIN(cutoff_us, live_us - 1);
	if (!round_up || live_us)
		cutoff_us = writer_run(
			writer,
			"SELECT ifnull(min(start_us), ?1) FROM bucket"
			" WHERE start_us BETWEEN ?1 - ?2 AND ?1 AND start_us + length_us > ?1",
			"ii", cutoff_us, 2 * ROLLUP_LONG_US);
	upkeep_commit(upkeep);

	for (bool more = true; more && upkeep_begin(upkeep); upkeep_commit(upkeep))
		more = delete_owners(upkeep, cutoff_us, "bucket", OLD_BUCKETS);
	FOR_EACH(table, references_tables())
		for (bool more = references_has_column(table, "end_us");
		     more && upkeep_begin(upkeep); upkeep_commit(upkeep))
			more = change(upkeep, cutoff_us, DELETE_PERIODS, table->name, table->key);
	if (!upkeep_begin(upkeep))
		return;
	delete_owners(upkeep, cutoff_us, "run", OLD_RUNS);
	for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
		change(upkeep, cutoff_us, "%s", edges[i]);
	// What is true of a thread goes with its last capture, even if it never ended.
	FOR_EACH(table, references_tables())
		if (references_has_column(table, "end_us") &&
		    text_equal(table->first_key, "thread"))
			change(upkeep, cutoff_us,
			       "DELETE FROM %s WHERE NOT ifnull(end_us, 0) AND start_us <= ?1"
			       " AND thread NOT IN (SELECT thread FROM latest)",
			       table->name);
	upkeep_commit(upkeep);
}

static int64_t used_bytes(struct upkeep *upkeep)
{
	if (!upkeep_begin(upkeep))
		return 0;
	int64_t pages = writer_run(upkeep->writer, "PRAGMA page_count", "") -
			writer_run(upkeep->writer, "PRAGMA freelist_count", "");
	int64_t bytes = pages * writer_run(upkeep->writer, "PRAGMA page_size", "");
	return upkeep_commit(upkeep) ? bytes : 0;
}

// The time by which this share of all the recording had been done.
static int64_t time_at_share(struct upkeep *upkeep, double share)
{
	if (!upkeep_begin(upkeep))
		return 0;
	int64_t at_us =
		writer_run(upkeep->writer,
			   "SELECT alive_us - (done - ?1 * total) + 1 FROM (SELECT alive_us,"
			   " total(alive_us - start_us) OVER (ORDER BY start_us, id) AS done,"
			   " total(alive_us - start_us) OVER () AS total FROM run)"
			   " WHERE done >= ?1 * total ORDER BY done, alive_us LIMIT 1",
			   "f", share);
	return upkeep_commit(upkeep) ? at_us : 0;
}

// How much a stretch of history holds shows only once its stacks are swept too. So each round
// deletes the share of time that would be enough if all were alike, or less if less will do.
static void delete_oldest(struct upkeep *upkeep, int64_t goal_bytes)
{
	int64_t used = used_bytes(upkeep);
	for (int round = 0; round < MAX_ROUNDS && used > goal_bytes; round++) {
		int64_t before_us = upkeep_read(upkeep, select_oldest);
		double share = MAX((double)(used - goal_bytes) / (double)used, 0.05);
		int64_t cutoffs_us[STEPS_PER_ROUND];
		for (int step = 0; step < STEPS_PER_ROUND; step++)
			cutoffs_us[step] =
				time_at_share(upkeep, share * (step + 1) / STEPS_PER_ROUND);
		for (int step = 0; step < STEPS_PER_ROUND && used_bytes(upkeep) > goal_bytes;
		     step++)
			expire_before(upkeep, cutoffs_us[step], true);
		sweep_unused(upkeep);
		used = upkeep_read(upkeep, select_oldest) == before_us ? 0 : used_bytes(upkeep);
	}
}

// Stops once the database is down to `goal_bytes`, unless that is 0.
static void merge(struct upkeep *upkeep, int64_t period_us, int64_t age_us, int64_t goal_bytes)
{
	int64_t before_us = clock_us(CLOCK_REALTIME) - age_us;
	while ((!goal_bytes || used_bytes(upkeep) > goal_bytes) &&
	       rollup_next(upkeep, period_us, before_us))
		;
}

// True if there were any.
static bool release_free_pages(struct upkeep *upkeep)
{
	bool released = false;
	for (int64_t left = INT64_MAX, before = 0;
	     left && left != before && upkeep_begin(upkeep);) {
		before = writer_run(upkeep->writer, "PRAGMA freelist_count", "");
		writer_run(upkeep->writer, "PRAGMA incremental_vacuum(256)", "");
		left = writer_run(upkeep->writer, "PRAGMA freelist_count", "");
		released |= upkeep_commit(upkeep) && left != before;
	}
	return released;
}

static void check_size(struct upkeep *upkeep, const struct retention *limits, int64_t bytes)
{
	if (bytes <= limits->max_bytes)
		return;
	upkeep->err = error_remedy(
		error_new("the database cannot be made smaller than %s", size_format(bytes).text),
		"Raise --max-size.");
	upkeep->abandoned = true;
}

void retention_apply(struct upkeep *upkeep, const struct retention *limits, bool exact)
{
	int64_t cutoff_us = clock_us(CLOCK_REALTIME) - limits->keep_us;
	int64_t first_us = upkeep_read(upkeep, select_oldest);
	if (first_us && first_us < cutoff_us - (exact ? 0 : limits->keep_us / 100))
		expire_before(upkeep, cutoff_us, false);
	merge(upkeep, ROLLUP_SHORT_US, DETAIL_US, 0);
	merge(upkeep, ROLLUP_LONG_US, 2 * DETAIL_US, 0);
	digest_due(upkeep);
	sweep_unused(upkeep);
	// The shared-memory file is as small as sqlite makes it, and counts too.
	int64_t most_bytes = exact ? limits->max_bytes - 32 * KIB
				   : high_water(upkeep->writer, limits->max_bytes);
	if (used_bytes(upkeep) > most_bytes) {
		// Nothing is deleted for a cap that cannot be met anyway. Every table and index
		// takes a page, and the schema a few more.
		int64_t pages = upkeep_read(
			upkeep, "SELECT count(*) + 4 FROM sqlite_schema WHERE rootpage");
		check_size(upkeep, limits, pages * upkeep_read(upkeep, "PRAGMA page_size"));
		int64_t goal_bytes = most_bytes - most_bytes / 10;
		merge(upkeep, ROLLUP_SHORT_US, LEAST_DETAIL_US, goal_bytes);
		merge(upkeep, ROLLUP_LONG_US, DAY_US, goal_bytes);
		delete_oldest(upkeep, goal_bytes);
	}
	if (release_free_pages(upkeep))
		writer_checkpoint(upkeep->writer);
	check_size(upkeep, limits, used_bytes(upkeep));
}
