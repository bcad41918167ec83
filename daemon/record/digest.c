#include "daemon/record/digest.h"
#include "common/clock.h"

#define DONE_UNTIL "digested_until_us"
// Well beyond how far a writer can lag.
#define SETTLED_US (5 * MINUTE_US)

// ?1 and ?2 are the start and the end of the hour.
#define IN_HOUR " WHERE start_us >= ?1 AND start_us < ?2"

static const char delete[] =
	"DELETE FROM digest WHERE bucket IN (SELECT id FROM bucket" IN_HOUR ")";
// One that would have over a third as many rows as its hour is not worth its space.
static const char insert[] =
	"WITH sums AS MATERIALIZED (SELECT thread, stack, state, total(n) AS n,"
	"  total(wall_us) AS wall_us, total(cpu_us) AS cpu_us, count(*) AS merged"
	"  FROM bucket CROSS JOIN sample ON bucket = id" IN_HOUR " GROUP BY 1, 2, 3)"
	" INSERT INTO digest SELECT newest, covered_us, thread, stack, state, n, wall_us, cpu_us"
	" FROM (SELECT max(id) AS newest, total(max(length_us, 1)) AS covered_us FROM "
	"bucket" IN_HOUR "), sums WHERE (SELECT avg(merged) >= 3 FROM sums)";

void digest_hour(struct upkeep *upkeep, int64_t start_us)
{
	writer_run(upkeep->writer, delete, "ii", start_us, start_us + HOUR_US);
	writer_run(upkeep->writer, insert, "ii", start_us, start_us + HOUR_US);
}

void digest_due(struct upkeep *upkeep)
{
	int64_t before_us = clock_us(CLOCK_REALTIME) - SETTLED_US;
	for (bool due = true; due && upkeep_begin(upkeep); upkeep_commit(upkeep)) {
		int64_t done_us = upkeep_setting(upkeep, DONE_UNTIL);
		// The clock was wrong, then or now.
		if (done_us > before_us)
			done_us = 0;
		int64_t start_us = writer_run(
			upkeep->writer, "SELECT min(start_us) FROM bucket WHERE start_us >= ?", "i",
			done_us);
		start_us -= start_us % HOUR_US;
		due = start_us && start_us <= before_us - HOUR_US;
		if (due) {
			digest_hour(upkeep, start_us);
			upkeep_set(upkeep, DONE_UNTIL, start_us + HOUR_US);
		}
	}
}
