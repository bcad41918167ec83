#include "common/store/store.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/store/locks.h"
#include "common/store/schema.h"
#include "common/store/syscalls.h"
#include "common/text.h"
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#define SYSTEM_FOLDER "/var/lib/pmp/"
#define SYSTEM_GROUP "pmp"

enum {
	BUSY_TIMEOUT_MS = 5000,
	BUSY_RETRY_MS = 10,
	MAX_VALUE_BYTES = 16 << 20,
};

static const char *const companions[] = { "-wal", "-shm" };

char *store_personal_path(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	if (state && state[0] == '/')
		return xasprintf("%s/pmp/pmp.db", state);
	const char *home = getenv("HOME");
	if (!home || home[0] != '/') {
		const struct passwd *user = getpwuid(geteuid());
		home = user ? user->pw_dir : NULL;
	}
	return home ? xasprintf("%s/.local/state/pmp/pmp.db", home) : NULL;
}

struct error *store_default_path(char **out)
{
	const char *given = getenv("PMP_DB");
	if (given && *given)
		*out = xstrdup(given);
	else
		*out = geteuid() == 0 ? xstrdup(STORE_SYSTEM_PATH) : store_personal_path();
	if (!*out)
		return error_remedy(error_new("this user has no home for a database"),
				    "Give a path with --db.");
	return NULL;
}

// Read without sqlite, which would replay the journal of a file that is not ours.
static struct error *check_header(int fd, const char *path)
{
	struct {
		char magic[68];
		uint32_t application_id;
	} header = { 0 };
	ssize_t size = read(fd, &header, sizeof header);
	if (size < 0)
		return file_error(errno, path);
	if (size == 0 || (text_starts_with(header.magic, "SQLite format 3") &&
			  be32toh(header.application_id) == STORE_APPLICATION_ID))
		return NULL;
	struct error *err = error_coded(EBADMSG, "%s is not a pmp database, or is corrupt", path);
	return error_remedy(err, "It was left untouched. Give another path with --db.");
}

static struct error *read_version(sqlite3 *db, int64_t *version)
{
	struct error *err = sql_integer(db, "PRAGMA user_version", version);
	if (err || (*version >= 0 && *version <= STORE_VERSION))
		return err;
	err = error_coded(ENOTSUP, "written by a newer pmp (format %lld; this one knows up to %d)",
			  (long long)*version, STORE_VERSION);
	return error_remedy(err, "Upgrade pmp, or give another path with --db.");
}

// Sets *db even on failure.
static struct error *connect_to(const char *path, const char *parameters, sqlite3 **db)
{
	// Always a URI, so that a file named ":memory:" or "file:x" is just a file.
	AUTO(free) char *uri = xmalloc(sizeof "file://?" + 3 * strlen(path) + strlen(parameters));
	char *end = stpcpy(uri, path[0] == '/' ? "file://" : "file:./");
	for (const char *c = path; *c; c++)
		end += sprintf(end, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
	sprintf(end, "?%s", parameters);
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
	if (sqlite3_open_v2(uri, db, flags, NULL))
		return sql_error(*db);

	// A file from elsewhere must not be able to run anything, or to exhaust memory.
	static const char *modules[] = { "json_each", NULL };
	sqlite3_db_config(*db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(*db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_limit(*db, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
	sqlite3_drop_modules(*db, modules);

	sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
	// Users who cannot write the folder can read only while the -wal and -shm files exist.
	sqlite3_file_control(*db, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
	return sql_exec(*db, "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0");
}

static struct error *explain(struct error *err, const char *path)
{
	if (err && err->code == EBADMSG)
		err = error_remedy(err, "The file is corrupt, and was left untouched. Move it "
					"away to start a new one.");
	return error_wrap(err, "%s", path);
}

static bool lacks(const char *path, const char *suffix)
{
	AUTO(free) char *real = realpath(path, NULL);
	AUTO(free) char *companion = xasprintf("%s%s", real ? real : path, suffix);
	return access(companion, F_OK) && errno == ENOENT;
}

static struct error *try_reader(const char *path, const char *parameters, const char *setup,
				sqlite3 **out)
{
	AUTO(store_close) sqlite3 *db = NULL;
	int64_t version = 0;
	struct error *err = connect_to(path, parameters, &db);
	err = err ? err : sql_exec(db, setup);
	err = err ? err : read_version(db, &version);
	if (!err && version == 0)
		err = error_coded(ENOENT, "nothing has been recorded in it yet");
	if (!err)
		*out = TAKE(db);
	return err;
}

struct error *store_begin_read(sqlite3 *db)
{
	int64_t version = 0;
	// The connection keeps the count in a spare field of its temporary database.
	AUTO(free)
	char *begin = xasprintf("BEGIN; PRAGMA temp.application_id = %d",
				(int)locks_overwrites(sqlite3_db_filename(db, "main")));
	struct error *err = sql_exec(db, begin);
	err = err ? err : read_version(db, &version);
	err = err ? err : schema_overlay(db, version);
	if (err)
		error_free(sql_exec(db, "ROLLBACK"));
	return err;
}

struct error *store_check_read(sqlite3 *db, struct error *err)
{
	int64_t before = 0;
	AUTO(error_free)
	struct error *unknown = sql_integer(db, "PRAGMA temp.application_id", &before);
	if (!unknown && before != (int)locks_overwrites(sqlite3_db_filename(db, "main"))) {
		error_free(err);
		return error_remedy(error_new("pmpd overwrote the data, because a reader was "
					      "holding up the recording"),
				    "Try again.");
	}
	return err ? err : TAKE(unknown);
}

struct error *store_open_reader(const char *path, sqlite3 **out)
{
	struct stat st;
	if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
		return file_error(S_ISDIR(st.st_mode) ? EISDIR : ENXIO, path);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct error *err = fd < 0 ? error_errno(errno, "%s", path) : check_header(fd, path);
	close_auto(&fd);
	if (err && err->code == EACCES && text_starts_with(path, SYSTEM_FOLDER))
		return error_remedy(err, "Use sudo, or join the group: usermod -aG pmp USER");
	if (err)
		return err;

	AUTO(store_close) sqlite3 *db = NULL;
	err = try_reader(path, "mode=ro", "", &db);
	// A copy in a folder where sqlite cannot create its companion files. As they are missing,
	// no writer has it open, and it can be read without locks.
	if (err && err->code == EACCES && (lacks(path, "-wal") || lacks(path, "-shm"))) {
		error_free(err);
		if (lacks(path, "-wal"))
			err = try_reader(path, "mode=ro&immutable=1", "", &db);
		else
			err = try_reader(path, "mode=ro&vfs=unix-none",
					 "PRAGMA locking_mode = EXCLUSIVE", &db);
	}
	err = err ? err : store_begin_read(db);
	err = err ? err : sql_exec(db, "COMMIT");
	if (!err)
		*out = TAKE(db);
	return explain(err, path);
}

struct error *store_open_second_reader(const char *path, sqlite3 **out)
{
	return explain(try_reader(path, "mode=ro", "", out), path);
}

static struct error *create_file(const char *path)
{
	AUTO(free) char *personal = store_personal_path();
	bool system = text_starts_with(path, SYSTEM_FOLDER) && !strstr(path, "/../");
	bool new_folder = system && access(SYSTEM_FOLDER, F_OK);
	struct error *err = NULL;
	if (system || text_equal(path, personal))
		err = file_make_parents(path, 0700);
	if (err)
		return err;
	AUTO(close) int fd = file_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
	if (fd < 0)
		return errno == EEXIST ? NULL : file_error(errno, path);
	// Those of a deleted database may still be in use by its readers.
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		AUTO(free) char *companion = xasprintf("%s%s", path, companions[i]);
		file_remove(companion);
	}
	if (!system)
		return NULL;
	// Without the group, or the right to give files to it, only root can read. That is safe.
	const struct group *group = getgrnam(SYSTEM_GROUP);
	if (!group || file_set_owner(fd, -1, group->gr_gid) == 0)
		file_set_mode(fd, 0640);
	if (new_folder && group && chown(SYSTEM_FOLDER, -1, group->gr_gid) == 0)
		chmod(SYSTEM_FOLDER, S_ISGID | 0750);
	return NULL;
}

// sqlite does not say which of its files it could not open, or why.
static struct error *blame_companion(struct error *err, const char *path)
{
	for (size_t i = 0; err && err->code == EACCES && i < ARRAY_SIZE(companions); i++) {
		AUTO(free) char *companion = xasprintf("%s%s", path, companions[i]);
		AUTO(close) int fd = file_open(companion, O_RDWR, 0);
		if (fd < 0 && errno != ENOENT) {
			int code = errno;
			error_free(err);
			return file_error(code, companion);
		}
	}
	if (err && err->code == EACCES)
		err = error_remedy(err, "pmpd must be able to create files in the same folder.");
	return explain(err, path);
}

static struct error *migrate(sqlite3 *db)
{
	int64_t version = 0;
	// The pragma takes the write lock, and has effect only as the first write to a file.
	struct error *err = sql_exec(db, "BEGIN; PRAGMA auto_vacuum = INCREMENTAL");
	err = err ? err : read_version(db, &version);
	err = err ? err : schema_upgrade(db, version);
	AUTO(free)
	char *commit = xasprintf("PRAGMA application_id = %d;"
				 "PRAGMA user_version = %d; COMMIT",
				 STORE_APPLICATION_ID, STORE_VERSION);
	return err ? err : sql_exec(db, commit);
}

static struct error *try_writer(const char *path, sqlite3 **out)
{
	AUTO(store_close) sqlite3 *db = NULL;
	int64_t version = 0;
	struct error *err = connect_to(path, "mode=rw", &db);
	if (err)
		return err;
	// Until the file proves sound, closing it must not write to it.
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_busy_timeout(db, 0);
	err = read_version(db, &version);
	// A kill in mid-upgrade would otherwise leave a journal that no reader may roll back.
	if (!err && version > 0)
		err = sql_exec(db, "PRAGMA journal_mode = WAL");
	if (!err && version < STORE_VERSION)
		err = migrate(db);
	err = err ? err
		  : sql_exec(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
				 "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 4194304;"
				 "SELECT 1 FROM run LIMIT 1");
	if (err)
		return err;
	// sqlite opens a -wal or -shm that it may not write for reading, and says so only now.
	err = sql_exec(db, "BEGIN IMMEDIATE; ROLLBACK");
	if (err && err->code != EBUSY)
		return err;
	error_free(err);
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
	*out = TAKE(db);
	return NULL;
}

struct error *store_open_writer(const char *path, sqlite3 **out)
{
	struct error *err = NULL;
	int fd = file_open(path, O_RDWR, 0);
	if (fd >= 0) {
		err = check_header(fd, path);
		close(fd);
	} else {
		err = errno == ENOENT ? create_file(path) : file_error(errno, path);
		if (err && !err->remedy)
			err = error_remedy(err,
					   "Give a path that you can write with --db or $PMP_DB.");
		err = error_wrap(err, "cannot write the database");
	}
	if (err)
		return err;
	syscalls_install();
	// sqlite's own retries do not cover two connections that set up one file at once. If the
	// other is root's, the -wal and -shm files are even root's for a moment.
	for (int64_t until_us = clock_us(CLOCK_MONOTONIC) + BUSY_TIMEOUT_MS * MILLISECOND_US;;) {
		err = try_writer(path, out);
		bool may_pass = err && (err->code == EBUSY || err->code == EACCES);
		if (!may_pass || clock_us(CLOCK_MONOTONIC) >= until_us)
			return blame_companion(err, path);
		error_free(err);
		sqlite3_sleep(BUSY_RETRY_MS);
	}
}

struct error *store_open_memory(sqlite3 **out)
{
	AUTO(store_close) sqlite3 *db = NULL;
	struct error *err = sqlite3_open(":memory:", &db) ? sql_error(db) : migrate(db);
	if (!err)
		*out = TAKE(db);
	return err;
}

void store_close(sqlite3 *db)
{
	sqlite3_close_v2(db);
}
