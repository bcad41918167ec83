#include "daemon/record/upkeep.h"
#include "common/clock.h"

// Other writers poll for the lock, so they need a gap now and then in which to get it.
#define BUSY_STRETCH_US (100 * MILLISECOND_US)
#define GAP_US (5 * MILLISECOND_US)

bool upkeep_begin(struct upkeep *upkeep)
{
	if (!upkeep->abandoned && upkeep->pause)
		upkeep->abandoned = !upkeep->pause(upkeep->context);
	if (upkeep->abandoned)
		return false;
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (now_us - upkeep->busy_since_us >= BUSY_STRETCH_US) {
		if (upkeep->busy_since_us)
			usleep(GAP_US);
		upkeep->busy_since_us = now_us;
	}
	writer_begin(upkeep->writer);
	return true;
}

bool upkeep_commit(struct upkeep *upkeep)
{
	upkeep->err = writer_commit(upkeep->writer);
	upkeep->abandoned = upkeep->err;
	writer_rows_removed(upkeep->writer);
	return !upkeep->abandoned;
}

int64_t upkeep_read(struct upkeep *upkeep, const char *sql)
{
	if (!upkeep_begin(upkeep))
		return 0;
	int64_t value = writer_run(upkeep->writer, sql, "");
	return upkeep_commit(upkeep) ? value : 0;
}

int64_t upkeep_setting(struct upkeep *upkeep, const char *name)
{
	return writer_run(upkeep->writer, "SELECT value FROM setting WHERE name = ?", "s", name);
}

void upkeep_set(struct upkeep *upkeep, const char *name, int64_t value)
{
	writer_run(upkeep->writer,
		   "INSERT INTO setting(name, value) VALUES(?, ?)"
		   " ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2",
		   "si", name, value);
}
