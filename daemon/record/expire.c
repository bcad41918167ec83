#include "daemon/record/expire.h"
#include "common/clock.h"
#include "common/store/references.h"
#include "common/text.h"
#include "daemon/record/rollup.h"
#include "daemon/record/sweep.h"
#include <sys/param.h>

// A run that has not ended, and whose heartbeat is this recent, is still being written.
#define LIVE_US (5 * SECOND_US)

// In all the SQL here, ?1 is the cutoff.
#define OLD_BUCKETS                                                                                \
	"SELECT id FROM bucket WHERE start_us <= ?1 AND start_us + length_us <= ?1"                \
	" ORDER BY start_us, id LIMIT 16"
#define OLD_RUNS "SELECT id FROM run WHERE alive_us <= ?1"
#define BEGUN "run IN (SELECT id FROM run WHERE start_us <= ?1) AND start_us"

static const char *const edges[] = {
	"DELETE FROM latest WHERE at_us <= ?1 AND NOT EXISTS (SELECT 1 FROM thread CROSS JOIN watch"
	" ON watch.run = latest.run AND watch.process = thread.process"
	" WHERE id = latest.thread AND (exited_us IS NULL OR exited_us > ?1))",
	"DELETE FROM title WHERE at_us < ?1 AND EXISTS (SELECT 1 FROM title AS next WHERE"
	" next.process = title.process AND next.at_us > title.at_us AND next.at_us <= ?1)",
	// What began earlier now begins here, or it would claim time of which nothing is known.
	"UPDATE OR REPLACE span SET start_us = ?1 WHERE " BEGUN " < ?1",
	"UPDATE OR REPLACE watch SET start_us = ?1 WHERE " BEGUN " < ?1",
	"UPDATE run SET start_mono_us = start_mono_us + ?1 - start_us, start_us = ?1"
	" WHERE start_us < ?1",
};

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

static void delete_periods(struct upkeep *upkeep, int64_t cutoff_us,
			   const struct stored_table *table)
{
	for (bool more = true; more && upkeep_begin(upkeep); upkeep_commit(upkeep))
		more = change(upkeep, cutoff_us,
			      "DELETE FROM %1$s WHERE (%2$s) IN (SELECT %2$s FROM %1$s WHERE " BEGUN
			      " <= ?1 AND ifnull(nullif(end_us, 0),"
			      " (SELECT alive_us FROM run WHERE id = run)) <= ?1 LIMIT 10000)",
			      table->name, table->key);
}

static int64_t settle(struct writer *writer, int64_t cutoff_us, bool round_up)
{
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
	if (round_up && !live_us)
		return cutoff_us;
	return writer_run(
		writer,
		"SELECT ifnull(min(start_us), ?1) FROM bucket WHERE start_us BETWEEN ?1 - ?2"
		" AND ?1 AND start_us + length_us > ?1",
		"ii", cutoff_us, 2 * ROLLUP_LONG_US);
}

void expire_before(struct upkeep *upkeep, int64_t cutoff_us, bool round_up)
{
	if (!upkeep_begin(upkeep))
		return;
	cutoff_us = settle(upkeep->writer, cutoff_us, round_up);
	upkeep_commit(upkeep);
	for (bool more = true; more && upkeep_begin(upkeep); upkeep_commit(upkeep))
		more = delete_owners(upkeep, cutoff_us, "bucket", OLD_BUCKETS);
	FOR_EACH(table, references_tables())
		if (references_has_column(table, "end_us"))
			delete_periods(upkeep, cutoff_us, table);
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
