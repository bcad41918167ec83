#include "daemon/record/writer.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/map.h"
#include "common/sizes.h"
#include "common/store/syscalls.h"
#include "daemon/record/db_files.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define USUAL_LOG_BYTES (4 * MIB)
#define PAGE_BYTES (4 * KIB)
// A copy of the main file alone, as logrotate or a move to another disk makes, lacks at most this.
#define CHECKPOINT_INTERVAL_US (10 * SECOND_US)
// Less than the backlog holds.
#define READER_PATIENCE_US (15 * SECOND_US)

enum {
	BUSY_TIMEOUT_MS = 1000
};

struct writer {
	char *path;
	struct locks *locks;
	sqlite3 *db; // NULL while the path cannot be opened.
	struct db_files *files; // Likewise.
	struct map statements; // By their text.
	struct error *failure;
	int64_t data_version, max_log_bytes, largest_write_bytes;
	int64_t checkpoint_us, blocked_since_us; // The second by a reader, or 0.
	uint64_t epoch;
	bool corrupt, warned_of_reader;
};

static void keep_failure(struct writer *writer, struct error *err)
{
	if (writer->failure)
		error_free(err);
	else
		writer->failure = err;
}

static int64_t usual_log_bytes(const struct writer *writer)
{
	return MIN(writer->max_log_bytes / 2, USUAL_LOG_BYTES);
}

void writer_limit_log(struct writer *writer, int64_t max_bytes)
{
	writer->max_log_bytes = max_bytes;
	AUTO(free)
	char *sql = xasprintf("PRAGMA journal_size_limit = %d", (int)usual_log_bytes(writer));
	if (writer->db)
		error_free(sql_exec(writer->db, sql));
}

// Since it was last called.
static int64_t take_written_bytes(struct writer *writer)
{
	int pages = 0, unused;
	if (writer->db)
		sqlite3_db_status(writer->db, SQLITE_DBSTATUS_CACHE_WRITE, &pages, &unused, true);
	return pages * PAGE_BYTES;
}

static struct error *connect_to_path(struct writer *writer)
{
	if (writer->db)
		return NULL;
	unsigned lost_pages = syscalls_lost_pages();
	struct error *err = store_open_writer(writer->path, &writer->db);
	if (err)
		return err;
	writer->files = db_files_open(writer->db, lost_pages);
	writer->corrupt = false;
	writer->epoch++;
	take_written_bytes(writer); // Making the tables says nothing of what batches will need.
	writer->checkpoint_us = clock_us(CLOCK_MONOTONIC);
	// A checkpoint needs the write lock, and a look at the files first.
	sqlite3_db_config(writer->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_wal_autocheckpoint(writer->db, 0);
	sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
	writer_limit_log(writer, writer->max_log_bytes);
	return NULL;
}

static void disconnect(struct writer *writer, enum mishap mishap)
{
	MAP_EACH(sqlite3_stmt *, stmt, &writer->statements)
		sqlite3_finalize(*stmt);
	map_clear(&writer->statements);
	store_close(TAKE(writer->db));
	db_files_close(TAKE(writer->files), mishap);
}

struct error *writer_open(const char *path, struct writer **out)
{
	AUTO(writer_close) struct writer *writer = NEW(struct writer);
	writer->path = xstrdup(path);
	writer->max_log_bytes = INT64_MAX;
	struct error *err = locks_check_older_recorder(path);
	err = err ? err : connect_to_path(writer);
	err = err ? err : locks_open(path, &writer->locks);
	if (!err)
		*out = TAKE(writer);
	return err;
}

void writer_close(struct writer *writer)
{
	if (!writer)
		return;
	// So that a copy of the main file alone is complete.
	if (writer->locks)
		writer_checkpoint(writer);
	disconnect(writer, MISHAP_NONE);
	locks_close(writer->locks);
	error_free(writer->failure);
	free(writer->path);
	free(writer);
}

// Fails after a mishap that is worse than `bearable`.
static struct error *check_usable(const struct writer *writer, enum mishap bearable)
{
	bool is_gone = !writer->db || db_files_check(writer->files, writer->path) > bearable;
	if (!is_gone && !writer->corrupt)
		return NULL;
	return is_gone ? error_coded(ENOENT, "database is gone")
		       : error_coded(EBADMSG, "database is corrupt");
}

// With the write lock. It waits for no reader, since one may never finish, and copies all of the
// log or none: a part would leave the main file malformed if the log were then lost.
static struct error *checkpoint(struct writer *writer, int mode, bool ignore_readers)
{
	struct error *err = check_usable(writer, MISHAP_LOG_MOVED);
	if (err)
		return err;
	if (!ignore_readers && db_files_have_reader(writer->files, true))
		return error_errno(EBUSY, "a reader has not finished");
	sqlite3_busy_timeout(writer->db, 0);
	syscalls_ignore_readers(ignore_readers);
	if (sqlite3_wal_checkpoint_v2(writer->db, "main", mode, NULL, NULL))
		err = sql_error(writer->db);
	syscalls_ignore_readers(false);
	sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
	writer->checkpoint_us = clock_us(CLOCK_MONOTONIC);
	return err;
}

// For when recording cannot go on otherwise. Whoever may read the database could stop it for good.
static struct error *empty_log(struct writer *writer)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	struct error *err = checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE, false);
	if (!err || err->code != EBUSY)
		return err;
	writer->blocked_since_us = writer->blocked_since_us ? writer->blocked_since_us : now_us;
	if (now_us - writer->blocked_since_us < READER_PATIENCE_US)
		return err;
	error_free(err);
	if (!writer->warned_of_reader)
		log_notice(
			"%s: no longer waiting for a reader, whose results cannot be trusted now",
			writer->path);
	writer->warned_of_reader = true;
	err = locks_count_overwrite(writer->locks);
	err = err ? err : checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE, true);
	return err ? err : locks_count_overwrite(writer->locks);
}

struct error *writer_follow_path(struct writer *writer, bool *replaced)
{
	static const char *const news[] = {
		[MISHAP_MOVED] = " was moved, deleted or replaced; starting again at that path",
		[MISHAP_LOG_MOVED] = "-wal or -shm was moved or deleted; making it again",
		[MISHAP_INDEX_EMPTIED] = "-shm was emptied; making it again",
		[MISHAP_LOG_EMPTIED] =
			"-wal was emptied, and the last seconds are lost; carrying on",
		[MISHAP_EMPTIED] = " was emptied; starting again",
	};
	*replaced = false;
	if (!writer->db || !db_files_check(writer->files, writer->path))
		return writer->db ? locks_renew(writer->locks) : NULL;
	struct error *err = locks_begin_write(writer->locks);
	if (err)
		return err;
	enum mishap mishap = db_files_check(writer->files, writer->path);
	// It stays with files whose log holds samples that cannot be saved yet.
	AUTO(error_free) struct error *unsaved = NULL;
	if (mishap && mishap <= MISHAP_LOG_MOVED && !writer->corrupt &&
	    !db_files_are_deleted(writer->files))
		unsaved = empty_log(writer);
	*replaced = mishap && (!unsaved || unsaved->code == EBADMSG);
	if (*replaced) {
		log_notice("%s%s", writer->path, news[mishap]);
		disconnect(writer, mishap);
		err = connect_to_path(writer);
	}
	locks_end_write(writer->locks);
	return err ? err : locks_renew(writer->locks);
}

// NULL after a failure.
static sqlite3_stmt *bound(struct writer *writer, const char *sql, const char *types, va_list *args)
{
	if (writer->failure)
		return NULL;
	sqlite3_stmt **known = map_get(&writer->statements, sql, strlen(sql), sizeof(void *));
	if (!*known)
		writer->failure = sql_prepare(writer->db, sql, known);
	if (*known)
		sql_vbind(*known, types, args);
	return *known;
}

// The statement `sql`, bound to the variable arguments of the calling function.
#define BOUND(writer, sql, types)                                                                  \
	({                                                                                         \
		va_list args_;                                                                     \
		va_start(args_, types);                                                            \
		sqlite3_stmt *stmt_ = bound(writer, sql, types, &args_);                           \
		va_end(args_);                                                                     \
		stmt_;                                                                             \
	})

static int64_t finish(struct writer *writer, sqlite3_stmt *stmt)
{
	int64_t value = 0;
	if (stmt)
		keep_failure(writer, sql_run(stmt, &value));
	return value;
}

int64_t writer_run(struct writer *writer, const char *sql, const char *types, ...)
{
	return finish(writer, BOUND(writer, sql, types));
}

int64_t writer_insert(struct writer *writer, const char *select, const char *insert,
		      const char *types, ...)
{
	int64_t id = select ? finish(writer, BOUND(writer, select, types)) : 0;
	if (id)
		return id;
	finish(writer, BOUND(writer, insert, types));
	return writer->failure ? 0 : sqlite3_last_insert_rowid(writer->db);
}

int64_t writer_change(struct writer *writer, const char *sql, const char *types, ...)
{
	finish(writer, BOUND(writer, sql, types));
	return writer->failure ? 0 : sqlite3_changes(writer->db);
}

sqlite3_stmt *writer_query(struct writer *writer, const char *sql, const char *types, ...)
{
	return BOUND(writer, sql, types);
}

bool writer_next(struct writer *writer, sqlite3_stmt *rows)
{
	if (rows && !writer->failure)
		return sql_next(rows, &writer->failure);
	sqlite3_reset(rows);
	return false;
}

static struct error *bound_log(struct writer *writer)
{
	if (writer->blocked_since_us && !db_files_have_reader(writer->files, false)) {
		writer->blocked_since_us = 0;
		writer->warned_of_reader = false;
	}
	if (db_files_log_bytes(writer->files) <= writer->max_log_bytes) {
		if (db_files_pending_pages(writer->files) * PAGE_BYTES > usual_log_bytes(writer) ||
		    clock_us(CLOCK_MONOTONIC) > writer->checkpoint_us + CHECKPOINT_INTERVAL_US)
			error_free(checkpoint(writer, SQLITE_CHECKPOINT_PASSIVE, false));
		return NULL;
	}
	struct error *err = empty_log(writer);
	if (!err || err->code != EBUSY)
		return err;
	error_free(err);
	err = error_coded(EFBIG,
			  "a reader has not finished, and the log has grown to its limit of %s",
			  size_format(writer->max_log_bytes).text);
	return error_remedy(err, "End that reader. `fuser %s` lists who has it open.",
			    writer->path);
}

void writer_begin(struct writer *writer)
{
	struct error *err = locks_begin_write(writer->locks);
	err = err ? err : connect_to_path(writer);
	err = err ? err : check_usable(writer, MISHAP_MOVED);
	keep_failure(writer, err ? err : bound_log(writer));
	writer_run(writer, "BEGIN IMMEDIATE", "");
	// Another writer may have pruned.
	int64_t version = writer_run(writer, "PRAGMA data_version", "");
	writer->epoch += version != writer->data_version;
	writer->data_version = version;
}

struct error *writer_commit(struct writer *writer)
{
	keep_failure(writer, check_usable(writer, MISHAP_LOG_MOVED));
	writer_run(writer, "COMMIT", "");
	int64_t written_bytes = take_written_bytes(writer);
	writer->largest_write_bytes = MAX(writer->largest_write_bytes, written_bytes);

	struct error *err = TAKE(writer->failure);
	if (err && writer->db) {
		writer->epoch++;
		if (!sqlite3_get_autocommit(writer->db))
			error_free(sql_exec(writer->db, "ROLLBACK"));
		writer->corrupt |= err->code == EBADMSG;
		if (err->code == EBADMSG)
			err = error_remedy(
				err, "pmpd will not write to it. Move it away to start a new one.");
		err = error_wrap(err, "%s", writer->path);
	}
	if (err && err->code == ENOSPC) {
		error_free(checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE, false));
		err = error_remedy(err, "Free some space, or lower the cap with --max-size.");
	}
	locks_end_write(writer->locks);
	return err;
}

uint64_t writer_epoch(const struct writer *writer)
{
	return writer->epoch;
}

void writer_rows_removed(struct writer *writer)
{
	writer->epoch++;
}

void writer_checkpoint(struct writer *writer)
{
	struct error *err = locks_begin_write(writer->locks);
	error_free(err ? err : checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE, false));
	locks_end_write(writer->locks);
}

void writer_empty_cache(struct writer *writer)
{
	if (writer->db)
		sqlite3_db_release_memory(writer->db);
}

int64_t writer_file_bytes(const struct writer *writer)
{
	return db_files_main_bytes(writer->files);
}

int64_t writer_disk_bytes(const struct writer *writer)
{
	return db_files_main_bytes(writer->files) + db_files_log_bytes(writer->files);
}

int64_t writer_largest_write_bytes(const struct writer *writer)
{
	return writer->largest_write_bytes;
}

struct locks *writer_locks(const struct writer *writer)
{
	return writer->locks;
}
