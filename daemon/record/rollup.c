// A reader spreads a bucket evenly over its length. So a process's rows go into a bucket that is
// only as long as the process was seen, and a window around its life still gets all of them.
#include "daemon/record/rollup.h"
#include "daemon/record/digest.h"

#define ADD_UP                                                                                     \
	" ON CONFLICT DO UPDATE SET n = n + excluded.n, wall_us = wall_us + excluded.wall_us,"     \
	" cpu_us = cpu_us + excluded.cpu_us, run = max(run, excluded.run),"                        \
	" start_us = min(start_us, excluded.start_us), end_us = max(end_us, excluded.end_us)"
#define BUCKETS "SELECT id FROM bucket WHERE start_us >= ?1 AND start_us < ?2"
#define RUNS "SELECT id FROM run WHERE start_us < ?2 AND alive_us >= ?1"
#define SPAN_IS_WITHIN "span.run IN (" RUNS ") AND span.start_us BETWEEN ?1 AND ?2 AND end_us <= ?2"

// ?1 and ?2 are the start and the end of the period.
static const char *const steps[] = {
	"CREATE TEMP TABLE IF NOT EXISTS merged(thread INTEGER, stack INTEGER, state INTEGER,"
	" n INTEGER, wall_us, cpu_us, run, start_us, end_us,"
	" PRIMARY KEY(thread, stack, state)) WITHOUT ROWID",
	"CREATE TEMP TABLE IF NOT EXISTS extent(process INTEGER PRIMARY KEY, run,"
	" start_us INTEGER, length_us INTEGER, bucket)",

	"INSERT INTO merged SELECT thread, stack, state, n, wall_us, cpu_us, run, start_us,"
	" start_us + length_us FROM bucket CROSS JOIN sample ON bucket = id"
	" WHERE start_us >= ?1 AND start_us < ?2" ADD_UP,
	"INSERT INTO merged SELECT thread, stack, state, (end_us - span.start_us) * rate_hz / 1e6,"
	" end_us - span.start_us, 0, run, span.start_us, end_us"
	" FROM span CROSS JOIN run ON run.id = span.run"
	" WHERE " SPAN_IS_WITHIN " AND end_us > span.start_us" ADD_UP,
	"DELETE FROM sample WHERE bucket IN (" BUCKETS ")",
	"DELETE FROM digest WHERE bucket IN (" BUCKETS ")",
	"DELETE FROM bucket WHERE id IN (" BUCKETS ")",
	"DELETE FROM span WHERE " SPAN_IS_WITHIN,

	"INSERT INTO extent SELECT ifnull(process, 0), max(run), min(start_us),"
	" max(min(max(end_us), ifnull(process.exited_us, max(end_us))) - min(start_us), 1), NULL"
	" FROM (SELECT process, run, start_us, end_us FROM merged LEFT JOIN thread ON id = thread)"
	" LEFT JOIN process ON process.id = process GROUP BY 1",
	"INSERT INTO bucket(run, start_us, length_us)"
	" SELECT max(run), start_us, length_us FROM extent GROUP BY start_us, length_us",
	"UPDATE extent SET bucket = (SELECT max(id) FROM bucket"
	" WHERE start_us = extent.start_us AND length_us = extent.length_us)",
	"INSERT INTO sample(bucket, thread, stack, state, n, wall_us, cpu_us)"
	" SELECT bucket, thread, stack, state, n, wall_us, cpu_us FROM merged"
	" LEFT JOIN thread ON thread.id = thread"
	" CROSS JOIN extent ON extent.process = ifnull(thread.process, 0) ORDER BY 1, 2, 3, 4",

	"DELETE FROM merged",
	"DELETE FROM extent",
};

bool rollup_next(struct upkeep *upkeep, int64_t period_us, int64_t before_us)
{
	if (!upkeep_begin(upkeep))
		return false;
	const char *setting =
		period_us == ROLLUP_SHORT_US ? "merged_until_us" : "merged_long_until_us";
	int64_t merged_us = upkeep_setting(upkeep, setting);
	// The clock was wrong, then or now. To merge something twice does no harm.
	if (merged_us > clock_us(CLOCK_REALTIME))
		merged_us = 0;
	// 0 if there is nothing left to merge.
	int64_t start_us = writer_run(
		upkeep->writer, "SELECT max(min(start_us), ?1, ?2) FROM run WHERE alive_us >= ?1",
		"ii", merged_us, period_us);
	start_us -= start_us % period_us;
	bool due = start_us && start_us <= before_us - period_us;
	for (size_t i = 0; due && i < ARRAY_SIZE(steps); i++)
		writer_run(upkeep->writer, steps[i], "ii", start_us, start_us + period_us);
	int64_t end_us = start_us + period_us;
	if (due)
		upkeep_set(upkeep, setting, end_us);
	if (due && end_us % HOUR_US == 0)
		digest_hour(upkeep, end_us - HOUR_US);
	return upkeep_commit(upkeep) && due;
}
