#include "daemon/record/writer.h"
#include "common/clock.h"
#include "common/map.h"
#include "common/sizes.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define TURN_TIMEOUT_US (3 * SECOND_US)
#define USUAL_LOG_BYTES (4 * MIB)
#define PAGE_BYTES (4 * KIB)

enum {
	BUSY_TIMEOUT_MS = 1000
};

struct writer {
	char *path, *log_path;
	struct locks *locks;
	sqlite3 *db; // NULL while the path cannot be opened.
	struct stat file;
	struct map statements; // By their text.
	struct error *failure;
	int64_t data_version, max_log_bytes, largest_write_bytes;
	uint64_t epoch;
	bool corrupt;
};

static int64_t file_bytes(const char *path)
{
	struct stat st;
	return path && stat(path, &st) == 0 ? st.st_size : 0;
}

static void keep_failure(struct writer *writer, struct error *err)
{
	if (writer->failure)
		error_free(err);
	else
		writer->failure = err;
}

static void apply_log_limit(struct writer *writer)
{
	int64_t half = writer->max_log_bytes / 2;
	int64_t bytes = half < USUAL_LOG_BYTES ? half : USUAL_LOG_BYTES;
	AUTO(free) char *sql = xasprintf("PRAGMA journal_size_limit = %d", (int)bytes);
	error_free(sql_exec(writer->db, sql));
	sqlite3_wal_autocheckpoint(writer->db, (int)(bytes / PAGE_BYTES) + 1);
}

static struct error *connect_to_path(struct writer *writer)
{
	struct error *err = store_open_writer(writer->path, &writer->db);
	if (err)
		return err;
	stat(writer->path, &writer->file);
	free(writer->log_path);
	writer->log_path = xasprintf("%s-wal", sqlite3_db_filename(writer->db, "main"));
	writer->corrupt = false;
	writer->epoch++;
	// A checkpoint needs the turn.
	sqlite3_db_config(writer->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
	apply_log_limit(writer);
	return NULL;
}

static void disconnect(struct writer *writer)
{
	MAP_EACH(sqlite3_stmt *, stmt, &writer->statements)
		sqlite3_finalize(*stmt);
	map_clear(&writer->statements);
	store_close(TAKE(writer->db));
}

struct error *writer_open(const char *path, struct writer **out)
{
	AUTO(writer_close) struct writer *writer = NEW(struct writer);
	writer->path = xstrdup(path);
	writer->max_log_bytes = INT64_MAX;
	struct error *err = connect_to_path(writer);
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
	disconnect(writer);
	locks_close(writer->locks);
	error_free(writer->failure);
	free(writer->path);
	free(writer->log_path);
	free(writer);
}

static bool still_named(const struct writer *writer)
{
	struct stat st;
	if (stat(writer->path, &st))
		return errno != ENOENT && errno != ENOTDIR;
	return st.st_dev == writer->file.st_dev && st.st_ino == writer->file.st_ino;
}

struct error *writer_follow_path(struct writer *writer, bool *replaced)
{
	*replaced = writer->db && !still_named(writer);
	if (*replaced)
		disconnect(writer);
	struct error *err = writer->db ? NULL : connect_to_path(writer);
	return err ? err : locks_renew(writer->locks);
}

static sqlite3_stmt *prepared(struct writer *writer, const char *sql)
{
	sqlite3_stmt **known = map_find(&writer->statements, sql, strlen(sql));
	if (!known)
		known = map_add(&writer->statements, sql, strlen(sql), sizeof(sqlite3_stmt *));
	if (!*known)
		keep_failure(writer, sql_prepare(writer->db, sql, known));
	return *known;
}

// The statement `sql`, bound to the variable arguments of the calling function. NULL on failure.
#define BOUND(writer, sql, types)                                                                  \
	({                                                                                         \
		sqlite3_stmt *stmt_ = (writer)->failure ? NULL : prepared(writer, sql);            \
		va_list args_;                                                                     \
		va_start(args_, types);                                                            \
		if (stmt_)                                                                         \
			sql_vbind(stmt_, types, &args_);                                           \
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

int64_t writer_insert(struct writer *writer, const char *sql, const char *types, ...)
{
	finish(writer, BOUND(writer, sql, types));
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

// Waits for no reader: one that is in the way may never finish.
static int empty_log(struct writer *writer)
{
	sqlite3_busy_timeout(writer->db, 0);
	int result =
		sqlite3_wal_checkpoint_v2(writer->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	sqlite3_busy_timeout(writer->db, BUSY_TIMEOUT_MS);
	return result;
}

static struct error *check_log(struct writer *writer)
{
	if (file_bytes(writer->log_path) <= writer->max_log_bytes || empty_log(writer) == SQLITE_OK)
		return NULL;
	struct error *err = sql_error(writer->db);
	if (err->code != EBUSY)
		return err;
	error_free(err);
	err = error_new("a reader has not finished, and the log has grown to its limit of %s",
			size_format(writer->max_log_bytes).text);
	err->code = EFBIG;
	return error_remedy(err, "End that reader. `fuser %s` lists who has it open.",
			    writer->path);
}

static struct error *check_usable(const struct writer *writer)
{
	if (writer->db && !writer->corrupt)
		return NULL;
	struct error *err = error_new(writer->db ? "database is corrupt" : "database is gone");
	err->code = writer->db ? EBADMSG : ENOENT;
	return err;
}

void writer_begin(struct writer *writer)
{
	struct error *err = check_usable(writer);
	err = err ? err : locks_begin_turn(writer->locks, TURN_TIMEOUT_US);
	keep_failure(writer, err ? err : check_log(writer));
	writer_run(writer, "BEGIN IMMEDIATE", "");
	// Another writer may have pruned.
	int64_t version = writer_run(writer, "PRAGMA data_version", "");
	writer->epoch += version != writer->data_version;
	writer->data_version = version;
}

static struct error *roll_back(struct writer *writer, struct error *err)
{
	writer->epoch++;
	if (writer->db && !sqlite3_get_autocommit(writer->db))
		error_free(sql_exec(writer->db, "ROLLBACK"));
	if (err->code == EBADMSG) {
		writer->corrupt = true;
		err = error_remedy(err,
				   "pmpd will not write to it. Move it away to start a new one.");
	} else if (err->code == ENOSPC) {
		empty_log(writer);
		err = error_remedy(err, "Free some space, or lower the cap with --max-size.");
	}
	return error_wrap(err, "%s", writer->path);
}

static void note_write(struct writer *writer)
{
	int pages = 0, unused;
	if (writer->db)
		sqlite3_db_status(writer->db, SQLITE_DBSTATUS_CACHE_WRITE, &pages, &unused, true);
	writer->largest_write_bytes = MAX(writer->largest_write_bytes, pages * PAGE_BYTES);
}

struct error *writer_commit(struct writer *writer)
{
	writer_run(writer, "COMMIT", "");
	note_write(writer);
	struct error *err = writer->failure ? roll_back(writer, TAKE(writer->failure)) : NULL;
	locks_end_turn(writer->locks);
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

void writer_limit_log(struct writer *writer, int64_t max_bytes)
{
	bool changed = writer->max_log_bytes != max_bytes;
	writer->max_log_bytes = max_bytes;
	if (writer->db && changed)
		apply_log_limit(writer);
}

void writer_checkpoint(struct writer *writer)
{
	AUTO(error_free) struct error *err = check_usable(writer);
	if (err || (err = locks_begin_turn(writer->locks, TURN_TIMEOUT_US)))
		return;
	empty_log(writer);
	locks_end_turn(writer->locks);
}

int64_t writer_file_bytes(const struct writer *writer)
{
	return file_bytes(writer->path);
}

int64_t writer_disk_bytes(const struct writer *writer)
{
	return file_bytes(writer->path) + file_bytes(writer->log_path);
}

int64_t writer_largest_write_bytes(const struct writer *writer)
{
	return writer->largest_write_bytes;
}

struct locks *writer_locks(const struct writer *writer)
{
	return writer->locks;
}
