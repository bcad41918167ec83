// Opening the database. Readers may run beside the writers.
#pragma once
#include "common/store/sql.h"

enum {
	STORE_APPLICATION_ID = 0x706d7064, // "pmpd"
	STORE_VERSION = 2,
};

#define STORE_SYSTEM_PATH "/var/lib/pmp/pmp.db"
// $XDG_STATE_HOME/pmp/pmp.db, or NULL for a user with no home. The caller frees it.
char *store_personal_path(void);
// Where to write when no path is given: $PMP_DB, else the system's for root, else the personal one.
MUST_USE struct error *store_default_path(char **out);

// These two look at the file through a descriptor of their own, and closing that drops every lock
// that the process has on it. So neither may be called while it has a connection to that file.

// Read-only, treating the file as untrusted. The code is ENOENT if there is no such file.
MUST_USE struct error *store_open_reader(const char *path, sqlite3 **out);
// Opens or creates `path`, and upgrades an older format. Any other file is left untouched.
MUST_USE struct error *store_open_writer(const char *path, sqlite3 **out);

// Begins a transaction on a reader, which the caller commits. A file of an older format looks like
// one of today's as of the latest of these, or of its opening.
MUST_USE struct error *store_begin_read(sqlite3 *db);
// Fails if pmpd has overwritten data since then, so that what was read may be wrong. That explains
// any other failure, so it replaces `err`, which is otherwise passed on.
MUST_USE struct error *store_check_read(sqlite3 *db, struct error *err);

// A reader for a process that has the file open already. It sees the file's own format.
MUST_USE struct error *store_open_second_reader(const char *path, sqlite3 **out);
// A new database in memory, with the schema and no rows.
MUST_USE struct error *store_open_memory(sqlite3 **out);
void store_close(sqlite3 *db); // Accepts NULL.
DEFINE_AUTO(sqlite3 *, store_close)
