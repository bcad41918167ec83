#include "daemon/record/departures.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/select/census.h"
#include <errno.h>
#include <signal.h>
#include <sys/utsname.h>

// One that is being watched is left to its pmpd, which may be in another PID namespace.
#define LIVE_US (5 * SECOND_US)

// Each with the latest run that watched it, and whether it is known to have executed since.
static const char select_unaccounted[] =
	"SELECT p.id, p.boot_id, p.pid, start_ticks, EXISTS (SELECT 1 FROM process AS next"
	"  WHERE next.boot_id = p.boot_id AND next.pid = p.pid AND next.start_ticks = p.start_ticks"
	"  AND next.id > p.id)"
	" FROM process AS p"
	" CROSS JOIN run ON run.id = (SELECT max(run) FROM watch WHERE process = p.id)"
	" WHERE exited_us IS NULL AND host = ? AND kind NOT IN ('import', 'core')"
	" AND (ended OR alive_us < ?)";

static bool is_gone(pid_t pid, uint64_t start_ticks)
{
	struct proc_stat stat;
	// hidepid can hide a process that exists.
	if (!census_read_stat(pid, &stat))
		return pid <= 0 || (kill(pid, 0) && errno == ESRCH);
	return stat.start_ticks != start_ticks;
}

struct error *departures_note(struct writer *writer)
{
	struct utsname host;
	uname(&host);
	struct boot_id boot = census_boot_id();
	int64_t now_us = clock_us(CLOCK_REALTIME);
	VEC(int64_t) gone = { 0 };
	writer_begin(writer);
	sqlite3_stmt *row =
		writer_query(writer, select_unaccounted, "si", host.nodename, now_us - LIVE_US);
	while (writer_next(writer, row))
		if (!text_equal(sql_text(row, 1), boot.text) || sqlite3_column_int(row, 4) ||
		    is_gone(sqlite3_column_int(row, 2), sqlite3_column_int64(row, 3)))
			PUSH(&gone, sqlite3_column_int64(row, 0));
	FOR_EACH(id, &gone)
		writer_run(writer, "UPDATE process SET exited_us = ? WHERE id = ?", "ii", now_us,
			   *id);
	free(gone.items);
	return writer_commit(writer);
}
