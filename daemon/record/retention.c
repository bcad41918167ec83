#include "daemon/record/retention.h"
#include "daemon/record/expire.h"
#include "daemon/record/rollup.h"
#include "daemon/record/sweep.h"
#include <sys/param.h>

#define DETAIL_US (2 * DAY_US)
// Old history is deleted before detail this recent is given up for space.
#define LEAST_DETAIL_US HOUR_US

enum {
	STEPS_PER_ROUND = 8,
	MAX_ROUNDS = 100,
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

static int64_t used_bytes(struct upkeep *upkeep)
{
	if (!upkeep_begin(upkeep))
		return 0;
	int64_t pages = writer_run(upkeep->writer, "PRAGMA page_count", "") -
			writer_run(upkeep->writer, "PRAGMA freelist_count", "");
	int64_t bytes = pages * writer_run(upkeep->writer, "PRAGMA page_size", "");
	return upkeep_commit(upkeep) ? bytes : 0;
}

static int64_t oldest_us(struct upkeep *upkeep)
{
	return upkeep_read(upkeep, "SELECT min(start_us) FROM run");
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

static void delete_share(struct upkeep *upkeep, double share, int64_t goal_bytes)
{
	int64_t cutoffs_us[STEPS_PER_ROUND];
	for (int step = 0; step < STEPS_PER_ROUND; step++)
		cutoffs_us[step] = time_at_share(upkeep, share * (step + 1) / STEPS_PER_ROUND);
	for (int step = 0; step < STEPS_PER_ROUND && used_bytes(upkeep) > goal_bytes; step++)
		expire_before(upkeep, cutoffs_us[step], true);
	sweep_unused(upkeep);
}

// How much a stretch of history holds shows only once its stacks are swept too. So each round
// deletes the share of time that would be enough if all were alike, or less if less will do.
static void delete_oldest(struct upkeep *upkeep, int64_t goal_bytes)
{
	int64_t used = used_bytes(upkeep);
	for (int round = 0; round < MAX_ROUNDS && used > goal_bytes; round++) {
		int64_t before_us = oldest_us(upkeep);
		delete_share(upkeep, MAX((double)(used - goal_bytes) / (double)used, 0.05),
			     goal_bytes);
		used = oldest_us(upkeep) == before_us ? 0 : used_bytes(upkeep);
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

static void shrink(struct upkeep *upkeep, int64_t goal_bytes)
{
	merge(upkeep, ROLLUP_SHORT_US, LEAST_DETAIL_US, goal_bytes);
	merge(upkeep, ROLLUP_LONG_US, DAY_US, goal_bytes);
	delete_oldest(upkeep, goal_bytes);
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

// Every table and index takes a page, and the schema a few more.
static int64_t empty_bytes(struct upkeep *upkeep)
{
	return upkeep_read(upkeep, "SELECT count(*) + 4 FROM sqlite_schema WHERE rootpage") *
	       upkeep_read(upkeep, "PRAGMA page_size");
}

void retention_apply(struct upkeep *upkeep, const struct retention *limits, bool exact)
{
	int64_t cutoff_us = clock_us(CLOCK_REALTIME) - limits->keep_us;
	int64_t first_us = oldest_us(upkeep);
	if (first_us && first_us < cutoff_us - (exact ? 0 : limits->keep_us / 100))
		expire_before(upkeep, cutoff_us, false);
	merge(upkeep, ROLLUP_SHORT_US, DETAIL_US, 0);
	merge(upkeep, ROLLUP_LONG_US, 2 * DETAIL_US, 0);
	sweep_unused(upkeep);
	// The shared-memory file is as small as sqlite makes it, and counts too.
	int64_t most_bytes = exact ? limits->max_bytes - 32 * KIB
				   : high_water(upkeep->writer, limits->max_bytes);
	if (used_bytes(upkeep) > most_bytes) {
		// Nothing is deleted for a cap that cannot be met anyway.
		check_size(upkeep, limits, empty_bytes(upkeep));
		shrink(upkeep, most_bytes - most_bytes / 10);
	}
	if (release_free_pages(upkeep))
		writer_checkpoint(upkeep->writer);
	check_size(upkeep, limits, used_bytes(upkeep));
}
