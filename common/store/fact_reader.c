#include "common/store/fact_reader.h"
#include <stdio.h>
#include <sys/param.h>

#define SET " WHERE thread = ? AND end_us = ? AND start_us <= ?"

struct error *fact_reader_open(struct fact_reader *reader, sqlite3 *db)
{
	static const char calls[] = "SELECT run, start_us, observed_us, stack, depth, frames,"
				    " first_frames FROM call_fact" SET " ORDER BY position";
	static const char wait[] =
		"SELECT run, start_us, observed_us, stack, state, wakes, met_us, wakers"
		" FROM wait_fact" SET;
	static const char awake[] =
		"SELECT run, start_us, observed_us, cpu_us, voluntary_switches,"
		" iif(quiet_start_us <= ?3, quiet_start_us, 0),"
		" iif(repeat_start_us <= ?3, repeat_start_us, 0),"
		" repeat_tests, repeat_matches, repeat_complete, no_io_us"
		" FROM awake_fact WHERE thread = ?1 AND end_us = ?2 AND start_us <= ?3";
	static const char homes[] =
		"SELECT run, start_us, last_us, stack, state, loop_depth, kept_depth, sleeps,"
		" slept_us, found_work FROM home_fact" SET " ORDER BY position";
	static const char retry[] = "SELECT run, start_us, observed_us, last_us, every_us, work,"
				    " kind, syscall, error, subject FROM retry_fact" SET;
	static const char stream[] = "SELECT run, start_us, last_us FROM stream_fact" SET;
	struct error *err = sql_prepare(db, calls, &reader->calls);
	err = err ? err : sql_prepare(db, retry, &reader->retry);
	err = err ? err : sql_prepare(db, stream, &reader->stream);
	err = err ? err : sql_prepare(db, wait, &reader->wait);
	err = err ? err : sql_prepare(db, awake, &reader->awake);
	return err ? err : sql_prepare(db, homes, &reader->homes);
}

void fact_reader_close(struct fact_reader *reader)
{
	sqlite3_finalize(reader->calls);
	sqlite3_finalize(reader->wait);
	sqlite3_finalize(reader->awake);
	sqlite3_finalize(reader->homes);
	sqlite3_finalize(reader->retry);
	sqlite3_finalize(reader->stream);
}

// A database from elsewhere may hold any number.
static int64_t number(sqlite3_stmt *row, int column)
{
	return MAX(0, MIN(sqlite3_column_int64(row, column), INT64_MAX / 8));
}

static int64_t time_at(sqlite3_stmt *row, int column, int64_t offset_us)
{
	return number(row, column) ? number(row, column) + offset_us : 0;
}

static struct retry_fact read_retry(sqlite3_stmt *row, int64_t offset_us)
{
	struct retry_fact retry = {
		time_at(row, 1, offset_us),         time_at(row, 2, offset_us),
		time_at(row, 3, offset_us),         number(row, 4),
		MIN(number(row, 5), WORK_DELIVERS), { MIN(number(row, 6), FAILURE_ERROR) }
	};
	struct failure *failure = &retry.failure;
	snprintf(failure->call, sizeof failure->call, "%s", sql_text(row, 7));
	snprintf(failure->error, sizeof failure->error, "%s", sql_text(row, 8));
	snprintf(failure->subject, sizeof failure->subject, "%s", sql_text(row, 9));
	return retry;
}

int64_t fact_reader_read(struct fact_reader *reader, int64_t thread, int64_t end_us, int64_t at_us,
			 int64_t offset_us, struct facts *out, struct error **err)
{
	int64_t run = 0;
	sqlite3_stmt *row = reader->calls;
	for (sql_bind(row, "iii", thread, end_us, at_us); sql_next(row, err); run = number(row, 0))
		PUSH(&out->calls,
		     (struct call_fact){ time_at(row, 1, offset_us), time_at(row, 2, offset_us),
					 reader->stack(reader->context, number(row, 3)),
					 number(row, 4), number(row, 5), number(row, 6) });
	row = reader->wait;
	for (sql_bind(row, "iii", thread, end_us, at_us); sql_next(row, err); run = number(row, 0))
		out->wait = (struct wait_fact){ time_at(row, 1, offset_us),
						time_at(row, 2, offset_us),
						reader->stack(reader->context, number(row, 3)),
						reader->state(reader->context, number(row, 4)),
						number(row, 5),
						time_at(row, 6, offset_us),
						(unsigned)number(row, 7) };
	row = reader->awake;
	for (sql_bind(row, "iii", thread, end_us, at_us); sql_next(row, err);
	     run = number(row, 0)) {
		out->awake =
			(struct awake_fact){ time_at(row, 1, offset_us), time_at(row, 2, offset_us),
					     number(row, 3), number(row, 4) };
		out->quiet = (struct quiet_fact){ time_at(row, 5, offset_us),
						  time_at(row, 10, offset_us) };
		if (number(row, 6))
			out->repeat =
				(struct repeat_fact){ time_at(row, 6, offset_us), number(row, 7),
						      number(row, 8), number(row, 9) };
	}
	row = reader->homes;
	for (sql_bind(row, "iii", thread, end_us, at_us); sql_next(row, err); run = number(row, 0))
		PUSH(&out->homes,
		     (struct home_fact){ time_at(row, 1, offset_us), time_at(row, 2, offset_us),
					 reader->stack(reader->context, number(row, 3)),
					 reader->state(reader->context, number(row, 4)),
					 number(row, 5), number(row, 6), number(row, 7),
					 number(row, 8), number(row, 9) });
	row = reader->retry;
	for (sql_bind(row, "iii", thread, end_us, at_us); sql_next(row, err); run = number(row, 0))
		out->retry = read_retry(row, offset_us);
	row = reader->stream;
	for (sql_bind(row, "iii", thread, end_us, at_us); sql_next(row, err); run = number(row, 0))
		out->stream = (struct stream_fact){ time_at(row, 1, offset_us),
						    time_at(row, 2, offset_us) };
	return run;
}
