// The three files of an open database, and what people and logrotate do to them.
//
// sqlite notices none of it. It would drop the log of a file that was moved, and write around the
// hole in one that was emptied, which leaves it malformed for good.
#pragma once
#include "common/store/sql.h"

// Each is worse than the one before.
enum mishap {
	MISHAP_NONE,
	MISHAP_MOVED, // Or deleted or replaced. The connection is still sound.
	MISHAP_LOG_MOVED, // Or its index. Readers no longer see what is written.
	MISHAP_INDEX_EMPTIED, // From here on, nothing more may be written, not even a checkpoint.
	MISHAP_LOG_EMPTIED,
	MISHAP_EMPTIED,
};

struct db_files;

// `lost_pages` is what syscalls_lost_pages() said before `db` was opened.
struct db_files *db_files_open(sqlite3 *db, unsigned lost_pages);
// Only after the connection, whose locks this drops. Removes the files that, after `mishap`, would
// spoil the next connection to the same path. Accepts NULL.
void db_files_close(struct db_files *files, enum mishap mishap);

// `path` is the one that was opened, which may be a symlink.
enum mishap db_files_check(const struct db_files *files, const char *path);
bool db_files_are_deleted(const struct db_files *files);
// With `lagging`, only one counts that is still at an earlier transaction than the last.
bool db_files_have_reader(const struct db_files *files, bool lagging);

// These two accept NULL.
int64_t db_files_main_bytes(const struct db_files *files);
int64_t db_files_log_bytes(const struct db_files *files);
// How much of the log is not in the main file yet.
int64_t db_files_pending_pages(const struct db_files *files);
